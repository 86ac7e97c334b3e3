//! Counts, prices and degrees.

use std::borrow::Cow;

use super::{Read, folded, number_in, pattern};

/// A whole number, as in `12000`, `₩ 12,000`, `4명` or `1.2만원`.
pub fn whole(text: &str) -> Read<i64> {
    if let Ok(number) = text.parse() {
        return Ok(number);
    }
    let text = folded(text);
    let bare = without_unit(&text);
    if pattern!(r"^[0-9]{1,3}\.[0-9]{3}$").is_match(&bare) {
        let why =
            "is ambiguous, as the dot may mark thousands or decimals; write the number without it";
        return Err(why.into());
    }
    in_digits(&bare)
        .or_else(|| in_korean_units(&bare))
        .ok_or_else(|| "is not a whole number; expected one such as 12000 or 12,000원".into())
}

/// Korean fonts draw a backslash as the won sign, so it counts as one.
fn without_unit(text: &str) -> Cow<'_, str> {
    pattern!(r"^(?:[₩\\]|krw)?\s*(.*?)\s*(?:원|won|krw|₩|명|인|개|석|실|매)?$").replace(text, "$1")
}

/// Digits, which may be grouped in threes and may have decimals that are all zero.
fn in_digits(text: &str) -> Option<i64> {
    let form = pattern!(r"^([0-9]+|[0-9]{1,3}(?:[,.'’ ][0-9]{3})+)(?:[.,]0{1,2})?$");
    let (_, [grouped]) = form.captures(text)?.extract();
    let digits = grouped.replace(|c: char| !c.is_ascii_digit(), "");
    digits.parse().ok()
}

/// As in `1.2만` or `3만 5천`.
fn in_korean_units(text: &str) -> Option<i64> {
    // Both halves of the pattern are optional, so it would take nothing for zero.
    if text.is_empty() {
        return None;
    }
    let form = pattern!(concat!(
        r"^(?:(?<ten_thousands>[0-9]{1,6}(?:\.[0-9]{1,4})?)\s*만)?",
        r"\s*(?:(?<thousands>[0-9]{1,3})\s*천)?$",
    ));
    let parts = form.captures(text)?;
    let ten_thousands: f64 = number_in(&parts, "ten_thousands").unwrap_or(0.0);
    let thousands: f64 = number_in(&parts, "thousands").unwrap_or(0.0);
    Some((ten_thousands * 10_000.0 + thousands * 1000.0).round() as i64)
}

/// An amount of won, or a word for free.
pub fn price(text: &str) -> Read<i64> {
    if text == "무료" || text.eq_ignore_ascii_case("free") {
        Ok(0)
    } else {
        whole(text)
    }
}

/// A latitude or a longitude. It may have a decimal comma, a true minus sign or a degree sign.
pub fn degrees(text: &str) -> Read<f64> {
    let plain = folded(text).replace(',', ".").replace('−', "-");
    match plain.trim_end_matches('°').parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(number),
        _ => Err("is not a number of degrees, such as 35.18".into()),
    }
}

#[cfg(test)]
mod tests {
    use waypost_shared::text::grouped;

    use super::*;

    #[test]
    fn any_price_is_read_back_however_it_is_written() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..2000 {
            let digits = 1 + round % 9;
            let amount = random.i64(0..10i64.pow(digits));
            let commas = grouped(amount);
            for text in [
                format!("{commas}원"),
                format!("₩ {commas}"),
                format!("￦{amount}"),
                format!("{commas}.00"),
                commas.replace(',', "\u{a0}"),
            ] {
                assert_eq!(price(&text), Ok(amount), "{text}");
            }
        }
    }

    #[test]
    fn a_price_may_be_in_words() {
        assert_eq!(price("1.2만원"), Ok(12_000));
        assert_eq!(price("3만 5천원"), Ok(35_000));
        assert_eq!(price("무료"), Ok(0));
    }

    #[test]
    fn what_is_not_clearly_one_amount_of_won_is_refused() {
        for wrong in [
            "12.000",
            "12,00,0",
            "1.5",
            "원",
            "1.2E+4",
            "$12",
            "12,000~15,000",
            "99999999999999999999",
        ] {
            assert!(price(wrong).is_err(), "{wrong}");
        }
    }
}
