use waypost::state::Event;
use waypost_shared::command::Permission;

use crate::fixture::Console;

#[test]
fn each_view_looks_as_it_should_at_two_sizes() {
    for (width, height) in [(80, 24), (160, 48)] {
        let screens = ["1", "2", "3↓", "4", "5", "6부산⏎", "7", "3↓x해제⏎왜"].map(|keys| {
            Console::new(width, height, Permission::Operate)
                .press(keys)
                .screen()
        });
        let mut lines: Vec<_> = screens
            .iter()
            .flat_map(|screen| screen.lines().chain(["----"]))
            .collect();
        lines.dedup_by(|a, b| a.is_empty() && b.is_empty());
        insta::assert_snapshot!(format!("{width}x{height}"), lines.join("\n"));
    }
}

#[test]
fn each_view_looks_as_it_should_with_nothing_in_it_and_once_its_data_is_stale() {
    for (width, height) in [(80, 24), (160, 48)] {
        let screens = |mut console: Console| {
            "1234567"
                .chars()
                .map(|view| console.press(&format!("⎋{view}")).screen())
                .collect::<Vec<_>>()
                .join("\n----\n")
        };
        let mut stale = Console::new(width, height, Permission::Operate);
        stale.state.local_now += chrono::Duration::seconds(30);
        let all = screens(Console::idle(width, height)) + "\n----\n" + &screens(stale);
        insta::assert_snapshot!(
            format!("quiet-{width}x{height}"),
            all.lines()
                .filter(|line| !line.is_empty())
                .collect::<Vec<_>>()
                .join("\n")
        );
    }
}

#[test]
fn no_worker_stale_data_and_no_redis_each_say_so_and_leave_no_ghost_rows() {
    assert!(
        Console::empty(80, 24, Permission::View)
            .screen()
            .contains("No worker is running")
    );
    let mut console = Console::new(80, 24, Permission::View);
    assert!(console.press("3").screen().contains("guest"));
    console.state.local_now += chrono::Duration::seconds(30);
    let stale = console.screen();
    assert!(
        stale.contains("data 30s old · NO WORKER") && !stale.contains("guest"),
        "{stale}"
    );
    console.feed(Event::Disconnected("Redis is unreachable".into()));
    assert!(console.screen().contains("REDIS UNREACHABLE"));
}

#[test]
fn the_real_cursor_is_at_the_caret_after_wide_characters() {
    let mut terminal = Console::new(80, 24, Permission::Support)
        .press("8월에 부")
        .draw();
    terminal.backend_mut().assert_cursor_position((8 + 8, 2));
}

#[test]
fn no_run_of_keys_and_sizes_makes_it_panic() {
    let keys: Vec<_> = "1234567↓↓↓↑⇟⏎⏎⎋⎋\t./:?[] npytsexzrocwhba한ㅓ\u{1b}"
        .chars()
        .collect();
    let (mut random, mut console) = (
        fastrand::Rng::with_seed(11),
        Console::new(80, 24, Permission::Operate),
    );
    for _ in 0..4000 {
        if random.u8(..20) == 0 {
            console.feed(Event::Resize(random.u16(..130), random.u16(..30)));
        }
        assert!(
            !console
                .press(&keys[random.usize(..keys.len())].to_string())
                .screen()
                .contains('\u{1b}')
        );
    }
}
