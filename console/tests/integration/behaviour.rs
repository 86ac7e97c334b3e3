//! What the console sends, and does not send, as keys are pressed.

use serde_json::json;
use waypost_shared::command::{Command, Permission};

use crate::{
    fixture::{Console, Sent},
    samples::{self, NOW, hold, hold_id},
};

/// Refreshes the holds view with the holds of these numbers.
fn list(console: &mut Console, numbers: &[u8]) {
    let holds: Vec<_> = numbers
        .iter()
        .map(|&number| hold(number, "buyer"))
        .collect();
    let page = json!({"total": holds.len(), "holds": holds});
    console.answer(move |command| matches!(command, Command::Holds { .. }).then(|| page.clone()));
    console.wait(2);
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
    let mut console = Console::small();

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
    let mut console = Console::small();
    console.press("4↓↓.1").assert_shows("Retry 1 dead letter?");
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
    console.press("5").assert_hides("reindex");
    console
        .press("r")
        .assert_shows("needs the operate permission");
    console.press("⎋:reindex⏎");
    console.assert_shows("needs the operate permission");
    assert_eq!(console.sent, []);
}

#[test]
fn one_answer_covers_every_marked_row_and_no_other() {
    let mut console = Console::small();
    console.press("3↓ ↓ x").assert_shows("Release 2 holds?");
    console.assert_shows(&hold_id(1));
    console.assert_shows(&hold_id(14));
    console.assert_hides(&hold_id(2));
    console.press("해제⏎bots⏎");
    assert_eq!(console.sent, [release(1, "bots"), release(14, "bots")]);
}

#[test]
fn the_prompt_refuses_options_that_would_name_another_environment() {
    let mut console = Console::small();
    console.press(":pause indexer --context staging⏎");
    console.assert_shows("unexpected argument '--context'");
    assert_eq!(console.sent, []);
}

#[test]
fn a_discard_names_the_key_and_what_waits_behind_it() {
    let mut console = Console::small();
    console.press("4↓↓↓x").assert_shows("cannot be undone");
    let screen = console.screen();
    let in_dialog = |text| {
        screen
            .lines()
            .any(|it| it.contains('║') && it.contains(text))
    };
    assert!(in_dialog("주문-9") && in_dialog("12"), "{screen}");
}

#[test]
fn a_letter_that_comes_back_after_a_retry_has_failed_again() {
    let mut console = Console::small();
    console.press("4↓↓↓r⏎").assert_hides("failed again");

    let mut back = samples::dead_letters();
    back["letters"][0]["parked_at"] = NOW.into();
    console.answer(move |it| matches!(it, Command::DeadLetters { .. }).then(|| back.clone()));
    console
        .wait(2)
        .assert_shows("failed again: too_large: refused");
}

#[test]
fn a_late_answer_to_an_earlier_filter_is_not_shown() {
    let mut console = Console::small();
    console.answer(|command| match command {
        Command::Holds { filter, .. } => {
            Some(json!({"total": 1, "holds": [hold(1, &format!("found-{filter}"))]}))
        }
        _ => None,
    });
    console.delayed = Some(Vec::new());
    console.press("3/old⏎/⌫⌫⌫new⏎");

    for (ticket, ask) in console.delayed.take().unwrap().into_iter().rev() {
        console.serve(ticket, ask);
    }
    console.assert_shows("found-new");
    console.assert_hides("found-old");
}

#[test]
fn a_pane_whose_answers_stop_shows_its_own_age() {
    let mut console = Console::small();
    console.press("3").delayed = Some(Vec::new());
    console.wait(20).assert_shows("data 0s old");
    console.assert_shows("20s old");
}

#[test]
fn rows_are_sorted_and_grouped() {
    let order = |console: &Console| {
        let screen = console.screen();
        let mut holders = ["회원-1", "회원-2", "guest"];
        holders.sort_by_key(|holder| screen.find(holder));
        holders
    };
    let mut console = Console::small();
    assert_eq!(order(console.press("3")), ["회원-1", "회원-2", "guest"]);
    assert_eq!(order(console.press("><")), ["guest", "회원-2", "회원-1"]);
    console.press("g").assert_shows("by holder");
}

#[test]
fn a_key_that_cannot_act_says_why_and_the_help_is_of_the_pane() {
    let mut console = Console::small();
    console.press("3x").assert_shows("Select a hold");
    console
        .press("z")
        .assert_shows("z does nothing in this pane");
    console
        .press("8?")
        .assert_shows("Payments that became orders");
}

#[test]
fn a_problem_leads_to_what_it_is_about() {
    Console::small().press("↓⏎").assert_shows("[4 Queues]");
}
