//! Reads a follow-up to a plan: what it says of the plan's items, what it changes by so much, and
//! then, by the usual rules, any condition that it states.

mod items;
mod steps;

use chrono::NaiveDate;
use waypost_shared::plan::{Plan, PlanReply};

use super::{Known, Reading, Request};

/// What becomes of an item.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verdict {
    Swap,
    Pin,
    Drop,
}

/// What a follow-up asks for beside its conditions.
#[derive(Debug, Default)]
pub struct Amendment {
    /// By the product's id.
    verdicts: Vec<(String, Verdict)>,
    pub is_cheaper: bool,
    /// Words that could be about several items, or about none that the plan has.
    pub unclear_item: Option<String>,
    /// Nothing in it was read as a change.
    pub is_empty: bool,
}

impl Amendment {
    /// The ids of the products with this verdict.
    pub fn items(&self, wanted: Verdict) -> Vec<String> {
        let verdicts = self
            .verdicts
            .iter()
            .filter(|(_, verdict)| *verdict == wanted);
        verdicts.map(|(id, _)| id.clone()).collect()
    }
}

/// `verdicts` are those that were given by id. The reading has the earlier conditions, but for what
/// the follow-up changes.
pub fn read_follow_up(
    text: &str,
    today: NaiveDate,
    known: &Known,
    earlier: &PlanReply,
    plan: &Plan,
    verdicts: Vec<(String, Verdict)>,
) -> (Reading, Amendment) {
    let mut request = Request::new(text, today, known);
    request.is_follow_up = true;
    request.reading.conditions = earlier.conditions.clone();
    request.reading.assumed = earlier.assumed.clone();
    request.reading.language = earlier.language;

    let mut amendment = Amendment {
        verdicts,
        ..Amendment::default()
    };
    amendment.is_cheaper = steps::asks_for_cheaper(&mut request);
    items::read(&mut request, plan, &mut amendment);
    steps::read(&mut request);
    let budget_before = request.reading.conditions.budget;
    let mut reading = request.read();

    let conditions = &mut reading.conditions;
    if conditions.budget_per_head && conditions.budget == budget_before {
        let each = |budget| budget / i64::from(earlier.conditions.party().max(1));
        conditions.budget = conditions
            .budget
            .map(|it| each(it) * i64::from(conditions.party()));
    }
    if conditions.days < earlier.conditions.days {
        let days = conditions.days;
        conditions
            .day_wishes
            .retain(|it| it.day <= days || !earlier.conditions.day_wishes.contains(it));
    }
    for (id, verdict) in &amendment.verdicts {
        conditions.pinned.retain(|it| it != id);
        conditions.avoided.retain(|it| it != id);
        match verdict {
            Verdict::Pin => conditions.pinned.push(id.clone()),
            Verdict::Swap | Verdict::Drop => conditions.avoided.push(id.clone()),
        }
    }
    amendment.is_empty =
        !amendment.is_cheaper && amendment.verdicts.is_empty() && *conditions == earlier.conditions;
    (reading, amendment)
}

#[cfg(test)]
mod tests {
    use waypost_shared::{
        plan::{Conditions, Day, Item},
        search::Category::{self, Activity, Food, Lodging},
    };

    use super::*;
    use crate::planning::extract::tests::{TODAY, conditions, known};

    fn plan() -> Plan {
        let item = |name: &str, category: Category, start: Option<&str>| Item {
            product_id: format!("id-{}", name.replace(' ', "-")),
            sku_id: String::new(),
            category,
            name: name.into(),
            start: start.map(String::from),
            end: None,
            units: 1,
            unit_price: 0,
            district: String::new(),
            lat: 0.0,
            lng: 0.0,
            hours_unknown: false,
            why: String::new(),
            hop: None,
        };
        let first = vec![
            item("태종대 달맞이 칼국수", Food, Some("12:00")),
            item("한들문화마을", Activity, Some("14:00")),
            item("가람 국밥", Food, Some("18:00")),
            item("누리 호텔", Lodging, None),
        ];
        let second = vec![
            item("미리내사", Activity, Some("10:00")),
            item("다온 밀면", Food, Some("12:00")),
        ];
        let dates = ["2027-08-13", "2027-08-14"].map(|date| date.parse().unwrap());
        Plan {
            days: dates
                .into_iter()
                .zip([first, second])
                .map(|(date, items)| Day { date, items })
                .collect(),
            ..Plan::default()
        }
    }

    fn earlier() -> Conditions {
        conditions("8월 13일부터 1박 어른 둘 인당 20만원, 회는 빼고")
    }

    #[track_caller]
    fn follow_up(text: &str) -> (Conditions, Amendment) {
        let earlier = PlanReply {
            conditions: earlier(),
            ..PlanReply::default()
        };
        let (reading, amendment) =
            read_follow_up(text, TODAY, &known(), &earlier, &plan(), Vec::new());
        assert_eq!(reading.unread, [""; 0], "{text}");
        (reading.conditions, amendment)
    }

    #[test]
    fn an_item_is_meant_by_its_slot_its_name_or_its_id_and_nothing_else_changes() {
        for (text, name, verdict) in [
            ("첫날 점심 다른 데로", "태종대-달맞이-칼국수", Verdict::Swap),
            (
                "태종대 달맞이 칼국수 말고",
                "태종대-달맞이-칼국수",
                Verdict::Swap,
            ),
            ("토요일 오전 일정은 빼주세요", "미리내사", Verdict::Drop),
            ("이 호텔은 그대로", "누리-호텔", Verdict::Pin),
            ("id-미리내사 바꿔 주세요", "미리내사", Verdict::Swap),
            ("a different lunch on day 2", "다온-밀면", Verdict::Swap),
            ("keep the hotel", "누리-호텔", Verdict::Pin),
        ] {
            let (mut conditions, amendment) = follow_up(text);
            assert_eq!(
                amendment.verdicts,
                [(format!("id-{name}"), verdict)],
                "{text}"
            );
            conditions.pinned.clear();
            conditions.avoided.clear();
            assert_eq!(conditions, earlier(), "{text}");
        }
    }

    #[test]
    fn a_lunch_with_no_day_is_unclear() {
        assert_eq!(
            follow_up("점심 다른 데로").1.unclear_item.as_deref(),
            Some("점심")
        );
    }

    #[test]
    fn a_step_counts_from_the_earlier_conditions() {
        for text in ["한 명 더", "one more person"] {
            let (conditions, _) = follow_up(text);
            assert_eq!(
                (conditions.adults, conditions.budget),
                (3, Some(600_000)),
                "{text}"
            );
        }
        assert_eq!(follow_up("아이 한 명 추가").0.children, 1);
        for text in ["하루 늘려 주세요", "1박 더", "add a day"] {
            assert_eq!(follow_up(text).0.days, 3, "{text}");
        }
        assert_eq!(
            follow_up("일주일 미뤄 주세요")
                .0
                .start_date
                .unwrap()
                .to_string(),
            "2027-08-20"
        );
        assert!(follow_up("더 싸게").1.is_cheaper && follow_up("make it cheaper").1.is_cheaper);
    }

    #[test]
    fn a_condition_joins_the_earlier_ones_or_replaces_its_own() {
        assert_eq!(follow_up("술도 빼고").0.exclude, ["raw_fish", "alcohol"]);
        let (conditions, _) = follow_up("회도 먹고 싶어요");
        assert!(conditions.exclude.is_empty() && conditions.include == ["raw_fish"]);
        let (conditions, amendment) = follow_up("첫날 저녁은 밀면으로");
        assert_eq!(
            (conditions.day_wishes[0].day, amendment.verdicts.len()),
            (1, 1)
        );
    }
}
