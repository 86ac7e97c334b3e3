//! A request saved with how it should be read: one line of a cases file.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::plan::{Conditions, PlanReply};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Case {
    pub text: String,
    /// What relative dates count from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub today: Option<NaiveDate>,
    /// Fields of [`Conditions`], or `party` and `child_age`, the youngest child's.
    #[serde(default)]
    pub expect: Map<String, Value>,
    pub exclude: Option<Vec<String>>,
    pub must: Option<Vec<String>>,
    /// If false, the request may be refused, and its wishes are not compared.
    pub feasible: Option<bool>,
}

fn fields(conditions: &Conditions) -> Value {
    let mut fields = json!(conditions);
    fields["party"] = conditions.party().into();
    fields["child_age"] = conditions.child_ages.iter().min().copied().into();
    fields
}

impl Case {
    /// Expects what this reply read, leaving out what it only assumed.
    pub fn new(text: &str, today: NaiveDate, reply: &PlanReply) -> Self {
        let (conditions, read) = (&reply.conditions, fields(&reply.conditions));
        let names = [
            "region",
            "start_date",
            "start_between",
            "days",
            "adults",
            "children",
            "child_age",
            "pace",
            "budget",
        ];
        let stated = names.into_iter().filter(|name| {
            !read[name].is_null() && !reply.assumed.iter().any(|assumed| assumed == name)
        });
        Self {
            text: text.into(),
            today: Some(today),
            expect: stated
                .map(|name| (name.into(), read[name].clone()))
                .collect(),
            exclude: Some(conditions.exclude.clone()),
            must: Some(conditions.include.clone()),
            feasible: Some(reply.refusal.is_none()),
        }
    }

    /// How a reading differs from what is expected.
    pub fn misses(&self, reply: &PlanReply, today: NaiveDate) -> Vec<String> {
        let (conditions, read) = (&reply.conditions, fields(&reply.conditions));
        let window = conditions
            .start_between
            .or(conditions.start_date.map(|date| [date; 2]));
        let is_inside = |expected: &Value| {
            let both = window.zip(<[NaiveDate; 2]>::deserialize(expected).ok());
            both.is_some_and(|([first, last], [from, to])| {
                first.max(today.succ_opt().unwrap_or(today)) >= from && last <= to
            })
        };
        let wrong = self.expect.iter().filter(|(name, expected)| {
            if *name == "start_between" {
                !is_inside(expected)
            } else {
                read[name] != **expected
            }
        });
        let mut misses: Vec<_> = wrong
            .map(|(name, expected)| format!("{name} is {}, not {expected}", read[name]))
            .collect();
        if self.feasible != Some(false) {
            for (name, expected, found) in [
                ("exclude", &self.exclude, &conditions.exclude),
                ("must", &self.must, &conditions.include),
            ] {
                let differs = |expected: &&Vec<String>| {
                    expected.len() != found.len()
                        || found.iter().any(|wish| !expected.contains(wish))
                };
                misses.extend(
                    expected
                        .as_ref()
                        .filter(differs)
                        .map(|expected| format!("{name} is {found:?}, not {expected:?}")),
                );
            }
            // What is on sale is no part of reading.
            let refusal = reply
                .refusal
                .iter()
                .filter(|refusal| refusal.code != "unknown_region");
            misses.extend(refusal.map(|refusal| format!("it is refused as {}", refusal.code)));
        }
        misses
    }
}
