//! Why there are not three plans, and the nearest change that was tried and works.

use std::fmt::Display;

use chrono::{Days, NaiveDate};
use waypost_shared::{
    plan::{Conditions, Plan, Refusal},
    text::won,
};

use super::{
    Planning,
    extract::Reading,
    recorder::Recorder,
    retrieve::Question,
    wording::{names, say},
};
use crate::platform::Result;

pub const LONGEST_REQUEST: usize = 500;
const MOST_DAYS: u32 = 14;
const MOST_PEOPLE: u32 = 30;
const MOST_WISHES: usize = 12;
/// How far other dates are looked for.
const NEARBY_DAYS: u64 = 30;

pub fn refusal(
    korean: bool,
    code: &str,
    values: &[&dyn Display],
    suggestions: Vec<String>,
) -> Refusal {
    Refusal {
        code: code.into(),
        reason: say(korean, code, values),
        suggestions,
    }
}

/// What is wrong with the request itself, before anything is searched.
pub fn of_request(
    text: &str,
    reading: &Reading,
    today: NaiveDate,
    regions: &[&str],
) -> Option<Refusal> {
    let (korean, conditions) = (reading.korean, &reading.conditions);
    let plain = |code, value: &dyn Display| Some(refusal(korean, code, &[value], Vec::new()));
    let with_example = |code| {
        Some(refusal(
            korean,
            code,
            &[],
            vec![say(korean, "example", &[])],
        ))
    };
    let with_regions = |code, value: &dyn Display| {
        Some(refusal(
            korean,
            code,
            &[value],
            vec![say(korean, "regions", &[&regions.join(", ")])],
        ))
    };
    let last_start = conditions
        .start_date
        .or(conditions.start_between.map(|[_, last]| last));
    let says_nothing = reading.assumed.len() >= 4
        && conditions.include.len() + conditions.exclude.len() == 0
        && conditions.budget.is_none();
    match (
        &reading.contradiction,
        &reading.impossible_date,
        &conditions.region,
    ) {
        _ if text.trim().is_empty() => with_example("empty_request"),
        _ if text.chars().count() > LONGEST_REQUEST => plain("too_long", &LONGEST_REQUEST),
        (Some(parts), ..) => plain("contradiction", &names(korean, parts)),
        (_, Some(date), _) => plain("invalid_date", date),
        (.., None) if says_nothing => with_example("not_a_trip"),
        (.., None) => with_regions("no_region", &""),
        (.., Some(region)) if !regions.contains(&region.as_str()) => {
            with_regions("unknown_region", region)
        }
        _ if last_start.is_some_and(|last| last < today) => plain("past_date", &last_start?),
        _ if conditions.days > MOST_DAYS => plain("too_many_days", &MOST_DAYS),
        _ if conditions.party() > MOST_PEOPLE => plain("too_many_people", &MOST_PEOPLE),
        _ if conditions.adults == 0 => plain("no_adult", &""),
        _ if conditions.include.len() + conditions.tastes.len() > MOST_WISHES => {
            plain("too_many_wishes", &MOST_WISHES)
        }
        _ => None,
    }
}

impl Planning {
    /// Loosens one condition at a time. The first that gives three plans is the one that blocks them.
    pub(super) async fn explain(
        &self,
        question: &Question<'_>,
        made: usize,
        today: NaiveDate,
        korean: bool,
    ) -> Result<Refusal> {
        let asked = question.conditions;
        let attempt = |conditions: Conditions, window| async move {
            let question = Question {
                conditions: &conditions,
                window,
                ..*question
            };
            let plans = self
                .attempt(&question, korean, &mut Recorder::new(&|_| ()))
                .await?;
            Ok::<_, crate::platform::Error>((plans.len() == 3).then_some(plans))
        };
        if let Some(budget) = asked.budget
            && let Some(plans) = attempt(
                Conditions {
                    budget: Some(i64::MAX / 256),
                    ..asked.clone()
                },
                question.window,
            )
            .await?
        {
            // Halves the gap between what failed and what works, to the nearest 10,000 won.
            let dearest = |plans: &[Plan]| plans.iter().map(|plan| plan.total).max().unwrap_or(0);
            let (mut fails, mut works) = (budget, dearest(&plans));
            let mut checked = None;
            for _ in 0..7 {
                let middle = ((fails + works) / 2 + 9_999) / 10_000 * 10_000;
                match attempt(
                    Conditions {
                        budget: Some(middle),
                        ..asked.clone()
                    },
                    question.window,
                )
                .await?
                {
                    Some(_) if checked == Some(middle) => break,
                    Some(_) => (works, checked) = (middle, Some(middle)),
                    None => fails = middle,
                }
            }
            let suggestion = checked.map(|enough| say(korean, "raise_budget", &[&won(enough)]));
            return Ok(refusal(
                korean,
                "over_budget",
                &[&won(budget), &made],
                suggestion.into_iter().collect(),
            ));
        }

        let musts = asked.include.iter().map(|must| ("must_unavailable", must));
        for (code, wish) in musts
            .chain(
                asked
                    .exclude
                    .iter()
                    .map(|excluded| ("too_much_excluded", excluded)),
            )
            .take(6)
        {
            let mut loosened = asked.clone();
            loosened.include.retain(|other| other != wish);
            loosened.exclude.retain(|other| other != wish);
            if attempt(loosened, question.window).await?.is_some() {
                let name = names(korean, &[wish]);
                return Ok(refusal(
                    korean,
                    code,
                    &[&name, &made],
                    vec![say(korean, "drop_condition", &[&name])],
                ));
            }
        }

        let wishes: Vec<_> = asked
            .include
            .iter()
            .chain(&asked.exclude)
            .cloned()
            .chain(asked.budget.map(won))
            .collect();
        let bare = Conditions {
            budget: None,
            include: Vec::new(),
            exclude: Vec::new(),
            ..asked.clone()
        };
        if wishes.len() > 1 && attempt(bare, question.window).await?.is_some() {
            let all = names(korean, &wishes);
            return Ok(refusal(
                korean,
                "too_many_conditions",
                &[&all, &made],
                vec![say(korean, "drop_condition", &[&all])],
            ));
        }

        let [first, last] = question.window;
        let later = self
            .first_stock(asked, last + Days::new(1))
            .await?
            .map(|from| [from, from + Days::new(NEARBY_DAYS)]);
        let earlier = [
            (first - Days::new(NEARBY_DAYS)).max(today + Days::new(1)),
            first - Days::new(1),
        ];
        let mut suggestions = Vec::new();
        for window in later
            .into_iter()
            .chain([earlier])
            .filter(|[first, last]| first <= last)
        {
            let start = attempt(asked.clone(), window)
                .await?
                .map(|plans| plans[0].days[0].date);
            suggestions.extend(start.map(|start| say(korean, "other_date", &[&start])));
        }
        Ok(refusal(
            korean,
            "no_stock",
            &[&asked.party(), &made],
            suggestions,
        ))
    }
}
