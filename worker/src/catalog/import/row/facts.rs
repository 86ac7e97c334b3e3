//! What a row states of its product as a place.

use std::fmt::Display;

use waypost_shared::text::listed;

use super::{Doubts, Row, cell::list};
use crate::catalog::{
    facts::{Audience, Effort, Kind, Season, Stated, TimeOfDay},
    import::{
        mapping::{Field, fact_values},
        values::{self, Read},
    },
};

pub fn read(row: &Row, doubts: &mut Doubts) -> Read<Stated> {
    Ok(Stated {
        popularity: row.lenient(Field::Popularity, doubts, popularity)?,
        plannable: row.lenient(Field::Plannable, doubts, values::yes_or_no)?,
        place_kind: row.lenient(Field::PlaceKind, doubts, kind)?,
        indoors: row.lenient(Field::Indoors, doubts, values::yes_or_no)?,
        effort: row.lenient(Field::Effort, doubts, |text| one_of(text, Effort::ALL))?,
        seasons: row.lenient(Field::Seasons, doubts, |text| some_of(text, Season::ALL))?,
        times_of_day: row.lenient(Field::TimesOfDay, doubts, |text| {
            some_of(text, TimeOfDay::ALL)
        })?,
        suits: row.lenient(Field::Suits, doubts, |text| some_of(text, Audience::ALL))?,
    })
}

fn popularity(text: &str) -> Read<f64> {
    // A count may have commas between its thousands.
    let count = values::whole(text).map(|count| count as f64);
    match count.ok().or_else(|| text.parse().ok()) {
        Some(number) if number >= 0.0 && number.is_finite() => Ok(number),
        _ => Err("is not a popularity; expected a number from 0".into()),
    }
}

fn kind(text: &str) -> Read<String> {
    let kind = Kind::named(&values::folded(text));
    kind.map(|kind| kind.name.clone())
        .ok_or_else(|| "is not a kind of place, such as beach, museum or cafe".into())
}

fn one_of(text: &str, values: &[impl Display]) -> Read<String> {
    match &fact_values(text, values)[..] {
        [value] => Ok(value.clone()),
        _ => Err(unknown("it", values)),
    }
}

/// The values that a list stands for, in their usual order.
fn some_of(text: &str, values: &[impl Display]) -> Read<Vec<String>> {
    let mut meant = Vec::new();
    // PostgreSQL writes an array in braces.
    for word in list(text.trim_matches(['{', '}']))? {
        let of_word = fact_values(&word, values);
        if of_word.is_empty() {
            return Err(unknown(format_args!("{word:?}"), values));
        }
        meant.extend(of_word);
    }
    let ordered = values.iter().map(ToString::to_string);
    Ok(ordered.filter(|value| meant.contains(value)).collect())
}

fn unknown(word: impl Display, values: &[impl Display]) -> String {
    format!("cannot be read, as {word} is none of {}", listed(values))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SEASONS: [&str; 4] = ["spring", "summer", "autumn", "winter"];

    #[test]
    fn a_list_is_read_in_korean_or_english_and_an_unknown_word_is_named() {
        assert_eq!(
            some_of("가을, Spring", &SEASONS).unwrap(),
            ["spring", "autumn"]
        );
        assert_eq!(some_of("사계절", &SEASONS).unwrap(), SEASONS);
        assert!(some_of("봄, 장마", &SEASONS).unwrap_err().contains("장마"));
    }

    #[test]
    fn popularity_is_any_number_from_nothing_up() {
        assert_eq!(popularity("4,335"), Ok(4335.0));
        assert_eq!(popularity("0.75"), Ok(0.75));
        for bad in ["-1", "inf", "NaN", "많음"] {
            assert!(popularity(bad).is_err(), "{bad}");
        }
    }
}
