//! Changing a plan, and sending it.

use serde_json::json;
use waypost::state::Effect;
use waypost_shared::{command::Command, plan::FollowUp};

use crate::{fixture::Console, samples};

fn with_plans() -> Console {
    let mut console = Console::small();
    console.press("6부산⏎");
    console
}

fn last_follow_up(console: &Console) -> &FollowUp {
    let follow_up = console
        .asked
        .iter()
        .rev()
        .find_map(|command| match command {
            Command::Revise { follow_up, .. } => Some(follow_up),
            _ => None,
        });
    follow_up.unwrap()
}

#[test]
fn an_item_is_swapped_pinned_or_dropped_by_its_id() {
    assert_eq!(
        last_follow_up(with_plans().press("↓↓s")).swap,
        ["food-1-0814"]
    );
    assert_eq!(
        last_follow_up(with_plans().press("↓↓i")).pin,
        ["food-1-0814"]
    );
    assert_eq!(
        last_follow_up(with_plans().press("↓↓↓d")).drop,
        ["lodging-1-0814"]
    );
}

#[test]
fn a_follow_up_shows_its_price_and_can_be_undone() {
    let mut console = with_plans();
    console.answer(|command| {
        let mut reply = samples::busy_answer(command);
        *reply.pointer_mut("/plans/0/total")? = json!(60_000);
        Some(reply)
    });

    console.press("↓더 싸게⏎").assert_shows("-₩6,000");
    assert_eq!(last_follow_up(&console).text, "더 싸게");
    console.press("⎋u").assert_hides("₩60,000");
}

#[test]
fn the_last_sentence_can_be_added_to() {
    assert_eq!(with_plans().press(" 1박⏎").trips(), ["부산", "부산 1박"]);
}

#[test]
fn one_key_copies_a_plan_and_another_saves_the_same_words() {
    let mut console = with_plans();
    let [Effect::Copy(copied), Effect::Save { contents, .. }] = &console.press("⎋me").effects[..]
    else {
        panic!("the plan was to be copied and saved");
    };
    assert!(copied.contains("돼지국밥") && !copied.contains('\u{1b}'));
    assert_eq!(
        String::from_utf8_lossy(contents).trim_end(),
        copied.trim_end()
    );
}

#[test]
fn a_name_that_fits_several_products_gives_a_picker() {
    let mut console = with_plans();
    console.answer(|command| {
        let aquarium =
            |id| json!({"kind": "product", "id": id, "detail": format!("{id} 아쿠아리움")});
        matches!(command, Command::Why { product, .. } if product == "아쿠아리움")
            .then(|| json!({"matches": [aquarium("east"), aquarium("west")]}))
    });
    console
        .press("⎋w아쿠아리움⏎")
        .assert_shows("Which product?");

    let is_of_the_second =
        |it: &Command| matches!(it, Command::Why { product, .. } if product == "west");
    assert!(console.press("2").asked.iter().any(is_of_the_second));
}
