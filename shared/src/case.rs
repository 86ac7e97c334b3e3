//! A request saved with how it should be read: one line of a cases file.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::plan::{Conditions, DayWish, PlanReply, RefusalCode};

/// The fields that [`Case::new`] saves, where the request stated them.
const SAVED_FIELDS: [&str; 19] = [
    "region",
    "start_date",
    "start_between",
    "days",
    "adults",
    "children",
    "child_age",
    "pace",
    "budget",
    "area",
    "lodging_area",
    "own_lodging",
    "arrive",
    "depart",
    "transport",
    "day_wishes",
    "low_effort",
    "indoors",
    "cheapest_first",
];

/// A request, and what is expected of its reading.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Case {
    pub text: String,
    /// What relative dates count from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub today: Option<NaiveDate>,
    /// Fields of [`Conditions`], and three more: `party`, `child_age` for the youngest child's,
    /// and `refusal` for the code that the request must be refused with.
    #[serde(default)]
    pub expect: Map<String, Value>,
    /// Everything that must be excluded, in any order.
    pub exclude: Option<Vec<String>>,
    /// Everything that must be required, in any order.
    pub must: Option<Vec<String>>,
    /// Things that must be wished for, whether as tastes or more strongly.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub likes: Vec<String>,
    /// If false, the request may be refused, and its wishes are not compared.
    pub feasible: Option<bool>,
}

impl Case {
    /// Expects what this reply read, leaving out what it only assumed.
    pub fn new(text: &str, today: NaiveDate, reply: &PlanReply) -> Self {
        let read = fields(reply);
        let mut expect = Map::new();
        for name in SAVED_FIELDS {
            let is_assumed = reply.assumed.iter().any(|assumed| assumed == name);
            if !is_assumed && !read[name].is_null() {
                expect.insert(name.into(), read[name].clone());
            }
        }
        Self {
            text: text.into(),
            today: Some(today),
            expect,
            exclude: Some(reply.conditions.exclude.clone()),
            must: Some(reply.conditions.include.clone()),
            likes: reply.conditions.tastes.clone(),
            feasible: Some(reply.refusal.is_none()),
        }
    }

    /// How a reading differs from what is expected.
    pub fn misses(&self, reply: &PlanReply, today: NaiveDate) -> Vec<String> {
        let conditions = &reply.conditions;
        let read = fields(reply);

        let mut misses = Vec::new();
        for (name, expected) in &self.expect {
            let is_met = match name.as_str() {
                "start_between" => starts_within(conditions, expected, today),
                "area" | "lodging_area" => match (read[name].as_str(), expected.as_str()) {
                    (Some(found), Some(expected)) => is_same_wish(found, expected),
                    _ => read[name] == *expected,
                },
                "day_wishes" => has_day_wishes(conditions, expected),
                _ => read[name] == *expected,
            };
            if !is_met {
                misses.push(format!("{name} is {}, not {expected}", read[name]));
            }
        }
        if self.feasible == Some(false) {
            return misses;
        }

        misses.extend(wishes_miss(
            "exclude",
            self.exclude.as_deref(),
            &conditions.exclude,
        ));
        misses.extend(wishes_miss(
            "must",
            self.must.as_deref(),
            &conditions.include,
        ));

        for like in &self.likes {
            if !wished_for(conditions).any(|wish| is_same_wish(wish, like)) {
                misses.push(format!("{like:?} is not wished for"));
            }
        }

        // What is on sale is no part of reading, and an expected refusal was compared above.
        if let Some(refusal) = &reply.refusal
            && !refusal.is(RefusalCode::UnknownRegion)
            && !self.expect.contains_key("refusal")
        {
            misses.push(format!("it is refused as {}", refusal.code));
        }
        misses
    }
}

/// Everything that `expect` may name.
fn fields(reply: &PlanReply) -> Value {
    let conditions = &reply.conditions;
    let mut fields = json!(conditions);
    fields["party"] = json!(conditions.party());
    fields["child_age"] = json!(conditions.child_ages.iter().min());
    fields["refusal"] = json!(reply.refusal.as_ref().map(|refusal| &refusal.code));
    fields
}

/// Whether every start that the planner could choose is between the two expected dates.
fn starts_within(conditions: &Conditions, expected: &Value, today: NaiveDate) -> bool {
    let Ok([from, to]) = <[NaiveDate; 2]>::deserialize(expected) else {
        return false;
    };
    let exact = conditions.start_date.map(|date| [date; 2]);
    let Some([first, last]) = conditions.start_between.or(exact) else {
        return false;
    };
    let tomorrow = today.succ_opt().unwrap_or(today);
    first.max(tomorrow) >= from && last <= to
}

fn wishes_miss(name: &str, expected: Option<&[String]>, found: &[String]) -> Option<String> {
    let expected = expected?;
    let is_in = |wish: &String, all: &[String]| all.iter().any(|it| is_same_wish(it, wish));
    let is_same = found.iter().all(|wish| is_in(wish, expected))
        && expected.iter().all(|wish| is_in(wish, found));
    (!is_same).then(|| format!("{name} is {found:?}, not {expected:?}"))
}

/// A concept must be the same. A Korean name may be spaced otherwise, or be a longer form.
fn is_same_wish(one: &str, other: &str) -> bool {
    let plain = |wish: &str| {
        wish.replace(' ', "")
            .replace("해수욕장", "해변")
            .to_lowercase()
    };
    let (one, other) = (plain(one), plain(other));
    let are_names = !one.is_ascii() && !other.is_ascii();
    one == other || are_names && (is_form_of(&one, &other) || is_form_of(&other, &one))
}

/// Whether the long name holds the short one, or only adds a word inside it: 한들해상케이블카.
fn is_form_of(short: &str, long: &str) -> bool {
    let mut halves = short
        .char_indices()
        .skip(2)
        .map(|(at, _)| short.split_at(at));
    long.contains(short)
        || halves.any(|(head, tail)| {
            tail.chars().count() > 1 && long.starts_with(head) && long.ends_with(tail)
        })
}

fn wished_for(conditions: &Conditions) -> impl Iterator<Item = &String> {
    let of_days = conditions.day_wishes.iter().map(|it| &it.wish);
    let listed = conditions.tastes.iter().chain(&conditions.include);
    listed.chain(&conditions.area).chain(of_days)
}

fn has_day_wishes(conditions: &Conditions, expected: &Value) -> bool {
    let Ok(expected) = Vec::<DayWish>::deserialize(expected) else {
        return false;
    };
    let found = &conditions.day_wishes;
    let is_in = |wish: &DayWish, all: &[DayWish]| {
        let mut of_day = all.iter().filter(|it| it.day == wish.day);
        of_day.any(|it| is_same_wish(&it.wish, &wish.wish))
    };
    found.iter().all(|wish| is_in(wish, &expected))
        && expected.iter().all(|wish| is_in(wish, found))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Refusal;

    #[test]
    fn an_expected_refusal_must_come_and_with_its_own_code() {
        let line = r#"{"text": "", "expect": {"refusal": "past_date"}, "feasible": false}"#;
        let case: Case = serde_json::from_str(line).unwrap();
        let misses = |code: Option<RefusalCode>| {
            let refusal = code.map(|code| Refusal {
                code: code.to_string(),
                reason: String::new(),
                suggestions: Vec::new(),
            });
            case.misses(
                &PlanReply {
                    refusal,
                    ..PlanReply::default()
                },
                NaiveDate::default(),
            )
        };

        assert!(misses(Some(RefusalCode::PastDate)).is_empty());
        assert_eq!(misses(None), [r#"refusal is null, not "past_date""#]);
        assert_eq!(
            misses(Some(RefusalCode::NoRegion)),
            [r#"refusal is "no_region", not "past_date""#]
        );
    }
}
