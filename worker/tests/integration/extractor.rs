//! The grammar against model-labelled requests. It needs no server.

use chrono::NaiveDate;
use waypost_shared::{case::Case, plan::PlanReply};
use waypost_worker::planning::{extract::extract, request};

const CASES: &str = include_str!("../data/plan-requests.jsonl");
/// Long and untidy, each with a `today` of its own.
const LONG_CASES: &str = include_str!("../data/long-requests.jsonl");
/// The day that the other cases' dates count from.
const TODAY: NaiveDate = NaiveDate::from_ymd_opt(2027, 6, 1).unwrap();
/// The seeded catalog's regions.
const ON_SALE: [&str; 6] = ["서울", "부산", "제주", "강릉", "경주", "여수"];

fn cases(lines: &str) -> Vec<Case> {
    lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn misses(case: &Case) -> Vec<String> {
    let today = case.today.unwrap_or(TODAY);
    let reading = extract(&case.text, today, &[]);
    let reply = PlanReply {
        refusal: request::refusal(&case.text, &reading, today, &ON_SALE),
        conditions: reading.conditions,
        ..PlanReply::default()
    };
    case.misses(&reply, today)
}

/// `REQUESTS=file` scores another file in the same format.
#[test]
fn every_labelled_request_is_read_wholly_right() {
    let cases = match std::env::var("REQUESTS") {
        Ok(path) => cases(&std::fs::read_to_string(path).unwrap()),
        Err(_) => cases(&format!("{CASES}{LONG_CASES}")),
    };

    let mut missed = Vec::new();
    for case in &cases {
        let misses = misses(case);
        if !misses.is_empty() {
            missed.push(format!("{}\n    {}", case.text, misses.join("; ")));
        }
    }
    assert!(
        missed.is_empty(),
        "{} of {} were misread:\n{}",
        missed.len(),
        cases.len(),
        missed.join("\n")
    );
}

#[test]
fn every_labelled_request_expects_something() {
    for case in cases(CASES) {
        assert!(!case.expect.is_empty(), "{}", case.text);
    }
}

#[test]
fn what_is_not_understood_is_quoted_and_what_is_missing_is_assumed() {
    let reading = extract(
        "부산 가고 싶어요, 반려견 동반 가능, 오이는 빼고",
        TODAY,
        &[],
    );
    assert_eq!(reading.unread, ["반려견"]);
    assert_eq!(reading.conditions.exclude, ["오이"]);
    assert_eq!(reading.assumed, ["start_date", "days", "adults", "pace"]);
}

#[test]
fn no_shuffle_of_real_requests_makes_it_panic() {
    // The number fits no integer, and the letter grows longer in lower case.
    let mut letters = Vec::new();
    for case in cases(&format!("{CASES}{LONG_CASES}")) {
        letters.extend(case.text.chars());
        letters.extend(" 99999999999999999999 İ".chars());
    }

    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..300 {
        let mut text = String::new();
        for _ in 0..random.usize(8..60) {
            let from = random.usize(..letters.len());
            let length = random.usize(..12);
            text.extend(letters[from..].iter().take(length));
        }
        assert!(extract(&text, TODAY, &[]).conditions.days > 0, "{text}");
    }
}
