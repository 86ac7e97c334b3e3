use serde_json::json;
use waypost::state::{Event, Purpose, View};
use waypost_shared::command::{Command, Permission};

use crate::fixture::{Console, hold};

fn list(console: &mut Console, holds: &[u8]) {
    let holds: Vec<_> = holds.iter().map(|number| hold(*number, "buyer")).collect();
    let command = Command::Holds {
        filter: String::new(),
        offset: 0,
        limit: 200,
    };
    console.feed(Event::Answer {
        purpose: Purpose::List(View::Holds),
        command,
        result: Ok(json!({"total": holds.len(), "holds": holds})),
    });
}

#[test]
fn a_selection_and_a_dialog_keep_their_target_as_rows_move() {
    let mut console = Console::new(80, 24, Permission::Operate);
    console.press("3↓↓");
    list(&mut console, &[14, 3, 2]);
    console.press("x");
    list(&mut console, &[14, 3]);
    console.press("yes⏎release⏎asked to⏎");
    let hold_id = hold(2, "")["hold_id"].as_str().unwrap().parse().unwrap();
    assert_eq!(
        console.sent,
        [(Command::ReleaseHold { hold_id }, Some("asked to".into()))]
    );
    list(&mut console, &[14, 3]);
    console.press("x⏎");
    assert_eq!(
        console.sent.len(),
        1,
        "a row that has gone must not pass the selection to its neighbour"
    );
}

#[test]
fn actions_can_be_reached_with_digits_arrows_and_punctuation_alone() {
    let mut console = Console::new(80, 24, Permission::Operate);
    assert!(
        console
            .press("4↓↓.1")
            .screen()
            .contains("Retry 1 dead letters?")
    );
    console.press("⏎5.⏎⏎");
    assert!(matches!(
        console.sent[..],
        [(Command::Retry { .. }, None), (Command::Reindex, None)]
    ));
}

#[test]
fn a_viewer_is_offered_nothing_it_may_not_do() {
    let mut console = Console::new(80, 24, Permission::View);
    assert!(!console.press("5r⏎").screen().contains("reindex"));
    assert!(
        console
            .press("⎋:reindex⏎")
            .screen()
            .contains("needs the operate permission")
    );
    assert_eq!(console.sent, []);
}

#[test]
fn a_pasted_id_is_traced_and_never_taken_for_keys() {
    let mut console = Console::new(80, 24, Permission::Operate);
    console.feed(Event::Paste("5ry-q\n".into()));
    assert_eq!(
        console.press("⏎").sent,
        [(
            Command::Trace {
                id: "5ry-q".into(),
                seat: None
            },
            None
        )]
    );
}

#[test]
fn one_answer_covers_every_marked_row_and_no_other() {
    let mut console = Console::new(80, 24, Permission::Operate);
    assert!(
        console
            .press("3↓ ↓ x")
            .screen()
            .contains("all 2 marked rows")
    );
    let release = |number| Command::ReleaseHold {
        hold_id: hold(number, "")["hold_id"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap(),
    };
    assert_eq!(
        console.press("해제⏎bots⏎").sent,
        [1, 14].map(|number| (release(number), Some("bots".into())))
    );
}

#[test]
fn the_prompt_refuses_options_that_would_name_another_environment() {
    let mut console = Console::new(80, 24, Permission::Operate);
    assert!(
        console
            .press(":pause indexer --context staging⏎")
            .screen()
            .contains("unexpected argument '--context'")
    );
    assert_eq!(console.sent, []);
}
