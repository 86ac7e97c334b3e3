//! How long the trip lasts: `2박3일`, `3D2N`, `당일치기`.

use crate::planning::extract::{
    Request,
    text::{Mentions, Text},
};

const STAYS: [&str; 6] = [
    r"(?:(?<nights>[두세네]) 밤|(?<day_count>{day_count})(?: 밤)?)[을를만]? (?:자고|묵|숙박|잘 |잡니|자요|주무)|(?<day_count1>{day_count}) 밤(?!낮)",
    r"(?<nights>{n}|(?<![가-힣]){sino}|{sino}(?=박 {sino}일)) 박(?![물스수람])(?: (?<days>[0-9]{1,2}|{sino}) 일)?",
    r"(?<days>{n})[\s-]*(?:days?|d)(?![a-z]) (?:,|/|and)? (?<nights>{n})[\s-]*(?:nights?|n)(?![a-z])",
    r"(?<nights>{n})[\s-]*(?:nights?|nites?|n|밤)(?![a-z]| view)(?: (?:,|/|and)? (?<days>{n})[\s-]*(?:days?|d)(?![a-z]))?",
    r"(?:(?<month>{month}) (?=[0-9]+ day trip))?(?<!in\s)(?<days>{n})[\s-]*(?:full)? days?(?![a-z]| (?:from (?:now|today)|later|after|before|ago|of(?![a-z])))(?: trip)?",
    r"(?<!월)(?<!월\s)(?<days>{n}|{sino}) 일 (?:간|동안|짜리)",
];
const WEEKS: &str = r"(?<!in\s)(?:(?<n>{n})|(?<![a-z])a)[\s-]*(?:weeks?(?![a-z]| (?:from|later|before|ago))|주일? (?:간|동안))";
const BARE_DAYS: &str = r"(?<n>{n}|(?<![가-힣]){sino}) 일(?![요욜정본행찍단이흔곱]|\s[월화수목금토일](?:요일)?(?![가-힣]))(?: (?:간|동안|정도))?|(?<day_count>{day_count})(?!에|당|는|쯤은| {daily})";

/// In a long text, more days than these count something else, such as an anniversary.
const LONGEST_AMONG_TALK: i64 = 14;

/// The lengths that a request gives, in days, by how sure each is to be the trip's.
#[derive(Default)]
pub struct Lengths {
    /// In nights, or from one date to another.
    pub sure: Mentions<i64>,
    /// In days or weeks, or by a turn of phrase.
    likely: Mentions<i64>,
    /// Words such as 하루, which are too common to contradict anything.
    possible: Mentions<i64>,
}

impl Lengths {
    /// Takes those that cannot be mistaken for dates.
    pub fn before_dates(text: &mut Text) -> Self {
        text.take("하루 (?:하루|종일)");
        let mut lengths = Self::default();
        for pattern in STAYS {
            let stays = text.read(pattern, |found| {
                let nights = found.number("nights").or(found.value("day_count"));
                let days = nights.map(|nights| nights + 1).or(found.number("days"))?;
                // In "Sept 24 day trip" the number belongs to the month.
                (!found.has("month")).then_some((days, nights.is_some()))
            });
            for (span, (days, is_in_nights)) in stays {
                let list = if is_in_nights {
                    &mut lengths.sure
                } else {
                    &mut lengths.likely
                };
                list.push((span, days));
            }
        }
        lengths
            .sure
            .extend(text.read("{surely_a_day_trip}", |_| Some(1)));
        lengths.likely.extend(text.read("{day_trip}", |_| Some(1)));
        lengths.likely.extend(text.read("{one_night}", |_| Some(2)));
        let weeks = text.read(WEEKS, |found| Some(7 * found.number("n").unwrap_or(1)));
        lengths.possible.extend(weeks);
        lengths
    }

    /// Takes the days that are left once the dates are read.
    pub fn after_dates(&mut self, text: &mut Text) {
        let is_short = text.is_short();
        for (span, days) in text.read(BARE_DAYS, |found| {
            let days = found.number("n").or(found.value("day_count"));
            days.filter(|days| is_short || *days <= LONGEST_AMONG_TALK)
        }) {
            let is_in_figures = text.whole[span.clone()].starts_with(|c: char| c.is_ascii_digit());
            let list = if is_in_figures && is_short {
                &mut self.sure
            } else {
                &mut self.possible
            };
            list.push((span, days));
        }
    }

    /// The length that nights or a range of dates give.
    pub fn surest(&mut self, request: &mut Request) -> Option<i64> {
        let mut sure = std::mem::take(&mut self.sure);
        // With no small talk around them, "2박" and "5 days" contradict each other.
        if request.text.is_short() && !sure.is_empty() {
            let is_a_count = |(span, _): &mut (_, _)| {
                request
                    .text
                    .says(Clone::clone(span), "{n}[\\s-]*(?:일|day)")
            };
            sure.extend(self.likely.extract_if(.., is_a_count));
            if request.text.says_anywhere("{correction}|{rejected_after}") {
                sure.append(&mut self.possible);
            }
        }
        request.agreed(sure)
    }

    /// The length, given the surest one if there was one. Any that differs from it is quoted.
    pub fn conclude(self, surest: Option<i64>, request: &mut Request) -> Option<i64> {
        let text = &mut request.text;
        let mut days = surest;
        for (mentions, is_likely) in [(self.likely, true), (self.possible, false)] {
            let mentions = text.standing(mentions);
            let is_of_the_trip = |(span, _): &&(_, _)| {
                text.is_short() || text.says(text.clause(span), "{of_the_trip}")
            };
            let said = mentions.iter().rfind(is_of_the_trip);
            let said = said.or(mentions.last().filter(|_| is_likely));
            days = days.or(said.map(|(_, days)| *days));
            for (span, _) in mentions
                .into_iter()
                .filter(|(_, other)| Some(*other) != days)
            {
                text.set_aside(span);
            }
        }
        days
    }
}
