//! What the console draws.

use waypost::{link::LinkError, state::Event};
use waypost_shared::command::Permission;

use crate::fixture::Console;

const SIZES: [(u16, u16); 2] = [(80, 24), (160, 45)];
const BETWEEN_SCREENS: &str = "----";

#[test]
fn each_view_looks_as_it_should_at_two_sizes() {
    // The ten views, a pane of details, and a dialog with a reason half typed.
    let visits = [
        "1",
        "2",
        "3↓",
        "4",
        "5",
        "6부산⏎",
        "7",
        "8",
        "9",
        "0",
        "9,⏎",
        "3↓x해제⏎왜",
    ];
    for (width, height) in SIZES {
        let screens = visits.map(|keys| {
            let mut console = Console::new(width, height, Permission::Operate);
            console.press(keys).screen()
        });
        let mut lines: Vec<_> = screens
            .iter()
            .flat_map(|screen| screen.lines().chain([BETWEEN_SCREENS]))
            .collect();
        lines.dedup_by(|line, previous| line.is_empty() && previous.is_empty());
        insta::assert_snapshot!(format!("{width}x{height}"), lines.join("\n"));
    }
}

fn every_view(mut console: Console) -> Vec<String> {
    let visit = |view| console.press(&format!("⎋{view}")).screen();
    (0..=9).map(visit).collect()
}

#[test]
fn each_view_looks_as_it_should_with_nothing_in_it_and_once_its_data_is_stale() {
    for (width, height) in SIZES {
        let idle = Console::idle(width, height);
        let mut stale = Console::new(width, height, Permission::Operate);
        stale.go_stale();

        let screens = [every_view(idle), every_view(stale)].concat();
        let all = screens.join(&format!("\n{BETWEEN_SCREENS}\n"));
        let lines: Vec<_> = all.lines().filter(|line| !line.is_empty()).collect();
        insta::assert_snapshot!(format!("quiet-{width}x{height}"), lines.join("\n"));
    }
}

#[test]
fn no_worker_stale_data_and_no_redis_each_say_so_and_leave_no_ghost_rows() {
    Console::empty(80, 24, Permission::View).assert_shows("No worker is running");

    let mut console = Console::new(80, 24, Permission::View);
    console.press("3").assert_shows("guest");
    console.go_stale();
    console.assert_shows("data 30s old · NO WORKER");
    console.assert_hides("guest");

    console.feed(Event::Disconnected(LinkError::Unreachable(
        "no answer".into(),
    )));
    console.assert_shows("REDIS UNREACHABLE");
}

#[test]
fn the_real_cursor_is_at_the_caret_after_wide_characters() {
    let mut console = Console::new(80, 24, Permission::Support);
    let mut terminal = console.press("8월에 부").draw();

    // The prompt takes eight columns, and these five characters take eight more.
    terminal.backend_mut().assert_cursor_position((8 + 8, 2));
}

#[test]
fn no_run_of_keys_and_sizes_makes_it_panic() {
    let keys = "1234567890↓↓↓↑←→⇟⏎⏎⎋⎋⎋⎋\t.,/:?[]<>*+- npytsexzrocwhbamidufgv한ㅓ\u{1b}";
    let keys: Vec<_> = keys.chars().map(String::from).collect();
    let mut random = fastrand::Rng::with_seed(11);
    let mut console = Console::new(80, 24, Permission::Operate);

    for _ in 0..4000 {
        if random.u8(..20) == 0 {
            console.feed(Event::Resize(random.u16(..170), random.u16(..50)));
        }
        if random.u8(..50) == 0 {
            console.wait(1);
        }
        let key = &keys[random.usize(..keys.len())];
        console.press(key).assert_hides("\u{1b}");
    }
}
