//! What the console sends, and does not send, as keys are pressed.

use serde_json::json;
use waypost::state::{Event, Purpose, View};
use waypost_shared::command::{Command, Permission};

use crate::{
    fixture::{Console, Sent},
    samples::{hold, hold_id},
};

/// Refreshes the holds view with the holds of these numbers.
fn list(console: &mut Console, numbers: &[u8]) {
    let holds: Vec<_> = numbers
        .iter()
        .map(|&number| hold(number, "buyer"))
        .collect();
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

fn release(number: u8, reason: &str) -> Sent {
    Sent {
        command: Command::ReleaseHold {
            hold_id: hold_id(number).parse().unwrap(),
        },
        reason: Some(reason.into()),
    }
}

#[test]
fn a_selection_and_a_dialog_keep_their_target_as_rows_move() {
    let mut console = Console::new(80, 24, Permission::Operate);

    // Hold 2 is selected. It moves before the dialog opens, and goes while that is open.
    console.press("3↓↓");
    list(&mut console, &[14, 3, 2]);
    console.press("x");
    list(&mut console, &[14, 3]);
    console.press("yes⏎release⏎asked to⏎");
    assert_eq!(console.sent, [release(2, "asked to")]);

    // A row that has gone must not pass the selection to its neighbour.
    list(&mut console, &[14, 3]);
    console.press("x⏎");
    assert_eq!(console.sent.len(), 1);
}

#[test]
fn actions_can_be_reached_with_digits_arrows_and_punctuation_alone() {
    let mut console = Console::new(80, 24, Permission::Operate);
    console.press("4↓↓.1").assert_shows("Retry 1 dead letters?");
    console.press("⏎5.⏎⏎");

    let [retry, reindex] = &console.sent[..] else {
        panic!("two commands were to be sent, not {:?}", console.sent);
    };
    assert!(matches!(retry.command, Command::Retry { .. }));
    assert_eq!(retry.reason, None);
    assert_eq!(reindex.command, Command::Reindex);
    assert_eq!(reindex.reason, None);
}

#[test]
fn a_viewer_is_offered_nothing_it_may_not_do() {
    let mut console = Console::new(80, 24, Permission::View);
    console.press("5r⏎").assert_hides("reindex");
    console.press("⎋:reindex⏎");
    console.assert_shows("needs the operate permission");
    assert_eq!(console.sent, []);
}

#[test]
fn a_pasted_id_is_traced_and_never_taken_for_keys() {
    let mut console = Console::new(80, 24, Permission::Operate);
    console.feed(Event::Paste("5ry-q\n".into()));
    console.press("⏎");

    let trace = Sent {
        command: Command::Trace {
            id: "5ry-q".into(),
            seat: None,
        },
        reason: None,
    };
    assert_eq!(console.sent, [trace]);
}

#[test]
fn one_answer_covers_every_marked_row_and_no_other() {
    let mut console = Console::new(80, 24, Permission::Operate);
    console.press("3↓ ↓ x").assert_shows("all 2 marked rows");
    console.press("해제⏎bots⏎");
    assert_eq!(console.sent, [release(1, "bots"), release(14, "bots")]);
}

#[test]
fn the_prompt_refuses_options_that_would_name_another_environment() {
    let mut console = Console::new(80, 24, Permission::Operate);
    console.press(":pause indexer --context staging⏎");
    console.assert_shows("unexpected argument '--context'");
    assert_eq!(console.sent, []);
}
