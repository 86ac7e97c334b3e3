//! Text that is typed or pasted where keys were expected, and the prompt.

use serde_json::json;
use waypost::state::{Effect, Event};
use waypost_shared::command::Command;

use crate::{fixture::Console, samples::SKU};

const SENTENCES: [&str; 4] = [
    "7월에 부산 1박2일",
    "12월 24일 제주 둘이",
    "8/13 밤 도착 8/16 출발",
    "부산 2박3일",
];

fn finds(text: &str) -> Command {
    Command::Find {
        text: text.into(),
        customers: true,
    }
}

#[test]
fn a_sentence_arrives_whole_however_it_is_entered() {
    for sentence in SENTENCES {
        let mut consoles = [(); 3].map(|()| Console::small());
        consoles[0].press(sentence);
        consoles[1].burst(sentence);
        consoles[2].feed(Event::Paste(sentence.into()));
        for console in &mut consoles {
            assert_eq!(console.press("⏎").trips(), [sentence]);
        }
    }
}

#[test]
fn the_digit_that_opens_plans_is_no_part_of_the_request() {
    assert_eq!(Console::small().press("6일본 여행⏎").trips(), ["일본 여행"]);
}

#[test]
fn a_request_that_begins_with_q_does_not_quit() {
    for keys in ["6quiet trip⏎", "6⎋quiet trip⏎"] {
        let mut console = Console::small();
        assert_eq!(console.press(keys).trips(), ["quiet trip"]);
        assert_eq!(console.effects, []);
    }
    assert_eq!(Console::small().press("6⎋qq").effects, [Effect::Quit]);
}

#[test]
fn a_pasted_id_is_looked_for_and_never_taken_for_keys() {
    let mut console = Console::small();
    console.feed(Event::Paste("5ry-q\n".into()));
    assert!(console.press("⏎").asked.contains(&finds("5ry-q")));
    assert_eq!(console.sent, []);
}

#[test]
fn a_paste_does_not_answer_a_question() {
    let mut console = Console::small();
    console.press("5r").feed(Event::Paste("y\n".into()));
    console.assert_shows("never taken for keys");
    assert_eq!(console.sent, []);
}

#[test]
fn the_prompt_completes_recalls_and_keeps_quoted_words_together() {
    let mut console = Console::small();
    console
        .press(":release-holde\t")
        .assert_shows(":release-holder");

    console.press("⎋:holder '김 철수'⏎");
    let is_of_the_holder =
        |it: &Command| matches!(it, Command::Holder { holder, .. } if holder == "김 철수");
    assert!(console.asked.iter().any(is_of_the_holder));
    console.press("⎋:↑").assert_shows(":holder '김 철수'");
}

#[test]
fn one_match_opens_and_several_give_a_picker() {
    let mut console = Console::small();
    console.answer(|command| {
        let showing = json!({"kind": "showing", "id": SKU, "detail": "a show"});
        let holder = json!({"kind": "holder", "id": "가족-1", "detail": "a buyer"});
        match command {
            Command::Find { text, .. } if text == SKU => Some(json!({"matches": [showing]})),
            Command::Find { .. } => Some(json!({"matches": [holder, showing]})),
            _ => None,
        }
    });
    console
        .press(&format!(":{SKU}⏎"))
        .assert_shows("[0 Showing]");
    console.press("1:가족⏎").assert_shows("2 match 가족");
    console.press("2").assert_shows("[0 Showing]");
}
