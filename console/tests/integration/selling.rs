//! A showing's seat map, and payments.

use serde_json::json;
use waypost::state::Effect;
use waypost_shared::command::{Command, Permission};

use crate::{fixture::Console, sale};

fn show_hall(console: &mut Console, seats: usize, sold: usize) {
    console.answer(move |it| matches!(it, Command::Hall { .. }).then(|| sale::hall(seats, sold)));
}

#[test]
fn an_open_map_follows_the_sale() {
    let sold_marks = |console: &Console| console.screen().matches('■').count();
    let mut console = Console::small();
    let before = sold_marks(console.press("0"));

    show_hall(&mut console, 120, 75);
    console.wait(1).assert_shows("75 sold 6 held 39 free");
    assert_eq!(sold_marks(&console), before + 45);
}

#[test]
fn the_cursor_names_who_has_a_seat() {
    let mut console = Console::small();
    console
        .press("0→→↓")
        .assert_shows("B-3: sold to 회원-7, order ORD-7");
    console.press("/F-20⏎").assert_shows("F-20: free");
}

#[test]
fn every_block_of_a_stadium_fits_the_screen_until_it_is_zoomed_in() {
    const SEATS: usize = 50_000;

    for (width, height) in [(80, 24), (160, 45)] {
        let mut console = Console::new(width, height, Permission::Operate);
        show_hall(&mut console, SEATS, 9000);
        let name = |seat| {
            format!(
                "Z{}-{}-{}",
                seat / 2500 + 1,
                seat % 2500 / 50 + 1,
                seat % 50 + 1
            )
        };
        console.answer(move |it| {
            matches!(it, Command::SeatNames { .. }).then(|| sale::names(SEATS, name))
        });

        console.press("0").assert_shows("Z20");
        console.assert_hides("■■");
        console.press("+").assert_shows("■■");
    }
}

#[test]
fn a_viewer_never_asks_who_bought_a_seat() {
    let mut console = Console::new(80, 24, Permission::View);
    console.press("0→89").wait(5);
    let mut needed = console.asked.iter().map(Command::permission);
    assert!(needed.all(|it| it == Permission::View));
}

#[test]
fn a_refund_is_marked_only_after_its_order_is_shown() {
    let mut console = Console::small();
    console.press("8↓m").assert_shows("Mark 1 refund");
    assert_eq!(console.sent, []);

    console.press("⏎");
    assert!(
        console
            .asked
            .contains(&Command::MarkRefunded { ids: vec![4] })
    );
}

#[test]
fn an_export_has_every_page_and_no_formula() {
    let mut console = Console::small();
    console.answer(|command| {
        let Command::Payments { cursor: None, .. } = command else {
            return None;
        };
        Some(json!({"payments": [{"order_no": "ORD-9"}], "next": "more"}))
    });

    let [Effect::Save { name, contents }] = &console.press("8e").effects[..] else {
        panic!("one file was to be saved");
    };
    let csv = String::from_utf8_lossy(contents);
    assert_eq!(name, "payments-20270801-120000.csv");
    assert_eq!(csv.lines().count(), 4, "{csv}");
    assert!(csv.contains("'=회원-1"), "{csv}");
}
