//! The grammar against model-labelled requests, read with today as 2027-06-01.

use serde_json::Value;
use waypost_shared::{
    case::Case,
    plan::{PlanReply, Refusal},
};
use waypost_worker::planning::extract::extract;

fn misses(case: &Case) -> Vec<String> {
    let today = "2027-06-01".parse().unwrap();
    let reading = extract(&case.text, today, &[]);
    let code = reading
        .contradiction
        .map(|parts| format!("contradiction {parts:?}"))
        .or(reading.impossible_date);
    let refusal = code.map(|code| Refusal {
        code,
        reason: String::new(),
        suggestions: Vec::new(),
    });
    case.misses(
        &PlanReply {
            conditions: reading.conditions,
            refusal,
            ..PlanReply::default()
        },
        today,
    )
}

/// `REQUESTS=file` scores another file in the same format.
#[test]
fn every_labelled_request_is_read_wholly_right() {
    let path = std::env::var("REQUESTS").unwrap_or_else(|_| {
        concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/data/plan-requests.jsonl"
        )
        .into()
    });
    let cases: Vec<Case> = std::fs::read_to_string(path)
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let report = |case: &Case| {
        Some(misses(case))
            .filter(|misses| !misses.is_empty())
            .map(|misses| format!("{}\n    {}", case.text, misses.join("; ")))
    };
    let missed: Vec<_> = cases.iter().filter_map(report).collect();
    assert!(
        missed.is_empty(),
        "{} of {} were misread:\n{}",
        missed.len(),
        cases.len(),
        missed.join("\n")
    );
}

#[test]
fn what_is_not_understood_is_quoted_and_what_is_missing_is_assumed() {
    let reading = extract(
        "부산 가고 싶어요, 휠체어 접근 가능, 오이는 빼고",
        "2027-06-01".parse().unwrap(),
        &[],
    );
    assert_eq!(reading.unread, ["휠체어 접근 가능"]);
    assert_eq!(reading.conditions.exclude, ["오이"]);
    assert_eq!(reading.assumed, ["start_date", "days", "adults", "pace"]);
}

#[test]
fn no_shuffle_of_real_requests_makes_it_panic() {
    let cases = include_str!("../data/plan-requests.jsonl")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let letters: Vec<char> = cases
        .map(|case| format!("{} 99999999999999999999 İ", case["text"].as_str().unwrap()))
        .collect::<String>()
        .chars()
        .collect();
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..300 {
        let text: String = (0..8)
            .flat_map(|_| {
                letters
                    .iter()
                    .skip(random.usize(..letters.len()))
                    .take(random.usize(..12))
            })
            .collect();
        let reading = extract(&text, "2027-06-01".parse().unwrap(), &[]);
        assert!(reading.conditions.days > 0, "{text}");
    }
}
