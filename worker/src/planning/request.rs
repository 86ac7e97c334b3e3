//! What is wrong with a request itself, before anything is searched. It is pure.

use std::fmt::Display;

use chrono::NaiveDate;
use waypost_shared::plan::{Refusal, RefusalCode};

use super::{
    extract::Reading,
    window::Window,
    wording::{Phrase, Voice},
};

const MOST_CHARACTERS: usize = 2000;
const MOST_DAYS: u32 = 14;
const MOST_PEOPLE: u32 = 30;
const MOST_WISHES: usize = 24;
/// With the wishes, these fit the composer's 64 goals.
const MOST_PINS: usize = 40;
/// The start, the days, the adults and the pace.
const ASSUMABLE_CONDITIONS: usize = 4;

/// As much of the text as is ever read or stored.
pub(super) fn head(text: &str) -> String {
    text.chars().take(MOST_CHARACTERS).collect()
}

/// Whether the text is neither blank nor too long.
pub(super) fn is_readable(text: &str) -> bool {
    !text.trim().is_empty() && text.chars().count() <= MOST_CHARACTERS
}

/// The first reason why the request cannot be planned, if it has one. `regions` are those on sale.
pub fn refusal(
    text: &str,
    reading: &Reading,
    today: NaiveDate,
    regions: &[&str],
) -> Option<Refusal> {
    of_text(text, reading)
        .or_else(|| of_region(reading, regions))
        .or_else(|| of_trip(reading, today))
}

fn of_text(text: &str, reading: &Reading) -> Option<Refusal> {
    let voice = Voice(reading.language);
    if text.trim().is_empty() {
        let example = voice.say(Phrase::Example, &[]);
        return Some(voice.refuse(RefusalCode::EmptyRequest, &[], [example]));
    }
    if text.chars().count() > MOST_CHARACTERS {
        return Some(voice.refuse(RefusalCode::TooLong, &[&MOST_CHARACTERS], []));
    }
    if let Some(parts) = &reading.contradiction {
        return Some(voice.refuse(RefusalCode::Contradiction, &[&voice.names(parts)], []));
    }
    let date = reading.impossible_date.as_ref()?;
    Some(voice.refuse(RefusalCode::InvalidDate, &[date], []))
}

fn of_region(reading: &Reading, regions: &[&str]) -> Option<Refusal> {
    let voice = Voice(reading.language);
    let on_sale = || voice.say(Phrase::Regions, &[&regions.join(", ")]);
    match &reading.conditions.region {
        Some(region) if regions.contains(&region.as_str()) => None,
        Some(region) => Some(voice.refuse(RefusalCode::UnknownRegion, &[region], [on_sale()])),
        None if says_nothing(reading) => {
            let example = voice.say(Phrase::Example, &[]);
            Some(voice.refuse(RefusalCode::NotATrip, &[], [example]))
        }
        None => Some(voice.refuse(RefusalCode::NoRegion, &[], [on_sale()])),
    }
}

fn says_nothing(reading: &Reading) -> bool {
    let conditions = &reading.conditions;
    reading.assumed.len() >= ASSUMABLE_CONDITIONS
        && conditions.include.is_empty()
        && conditions.exclude.is_empty()
        && conditions.budget.is_none()
}

fn of_trip(reading: &Reading, today: NaiveDate) -> Option<Refusal> {
    let conditions = &reading.conditions;
    let refuse =
        |code, values: &[&dyn Display]| Some(Voice(reading.language).refuse(code, values, []));

    if let Some(starts) = Window::asked(conditions)
        && starts.last < today
    {
        return refuse(RefusalCode::PastDate, &[&starts.last]);
    }
    if conditions.days > MOST_DAYS {
        return refuse(RefusalCode::TooManyDays, &[&MOST_DAYS]);
    }
    if conditions.party() > MOST_PEOPLE {
        return refuse(RefusalCode::TooManyPeople, &[&MOST_PEOPLE]);
    }
    if conditions.adults == 0 {
        return refuse(RefusalCode::NoAdult, &[]);
    }
    let wishes = conditions.include.len() + conditions.tastes.len() + conditions.day_wishes.len();
    if wishes > MOST_WISHES || conditions.pinned.len() > MOST_PINS {
        return refuse(RefusalCode::TooManyWishes, &[&MOST_WISHES]);
    }

    let mut day_wishes = conditions.day_wishes.iter();
    let stray = day_wishes.find(|it| !(1..=conditions.days).contains(&it.day))?;
    let voice = Voice(reading.language);
    let wish = voice.say(Phrase::DayAndTime, &[&stray.day, &voice.name(&stray.wish)]);
    let length = voice.say(Phrase::Length, &[&conditions.days]);
    refuse(RefusalCode::Contradiction, &[&format!("{wish}, {length}")])
}

#[cfg(test)]
mod tests {
    use waypost_shared::plan::Conditions;

    use super::*;

    const TODAY: NaiveDate = NaiveDate::from_ymd_opt(2027, 6, 1).unwrap();

    /// The refusal of a plain request for Busan, after a change to its conditions.
    fn code_after(change: impl FnOnce(&mut Conditions)) -> Option<RefusalCode> {
        let mut reading = Reading::default();
        reading.conditions.region = Some("부산".into());
        reading.conditions.days = 2;
        reading.conditions.adults = 2;
        change(&mut reading.conditions);
        refusal("부산", &reading, TODAY, &["부산"]).map(|refusal| refusal.code.parse().unwrap())
    }

    #[test]
    fn each_limit_is_allowed_and_one_more_is_refused() {
        assert_eq!(code_after(|trip| trip.days = 14), None);
        assert_eq!(
            code_after(|trip| trip.days = 15),
            Some(RefusalCode::TooManyDays)
        );

        assert_eq!(code_after(|trip| trip.children = 28), None);
        assert_eq!(
            code_after(|trip| trip.children = 29),
            Some(RefusalCode::TooManyPeople)
        );

        let wishes = |count| vec![String::from("sea"); count];
        assert_eq!(code_after(|trip| trip.tastes = wishes(24)), None);
        assert_eq!(
            code_after(|trip| trip.tastes = wishes(25)),
            Some(RefusalCode::TooManyWishes)
        );
    }

    #[test]
    fn children_may_not_travel_alone() {
        assert_eq!(
            code_after(|trip| trip.adults = 0),
            Some(RefusalCode::NoAdult)
        );
    }

    #[test]
    fn a_date_has_passed_only_when_no_start_is_left() {
        let yesterday = TODAY.pred_opt().unwrap();
        assert_eq!(
            code_after(|trip| trip.start_between = Some([yesterday, TODAY])),
            None
        );
        assert_eq!(
            code_after(|trip| trip.start_date = Some(yesterday)),
            Some(RefusalCode::PastDate)
        );
    }
}
