//! An id that a sheet keeps as a number. It is read as the sheet shows it, or not at all.

use serde_json::Value;

use crate::catalog::import::values::{Read, pattern};

/// A spreadsheet keeps no more.
const MOST_DIGITS: usize = 15;
/// From this length a number is shown as `8.80123E+12`, and a CSV file keeps only those digits.
const SHORTEST_ROUNDED: usize = 12;
const DIGITS_OF_ROUNDED: usize = 6;

/// `format` is the cell's format code. An error says what the cell is.
pub fn as_shown(cell: &Value, format: &str) -> Read<String> {
    let number = cell.as_f64().ok_or("is a date or a time, and not an id")?;
    let digits = number.to_string();
    let is_rounded =
        digits.len() >= SHORTEST_ROUNDED && digits.trim_end_matches('0').len() <= DIGITS_OF_ROUNDED;
    if digits.len() > MOST_DIGITS || is_rounded {
        return Err(format!(
            "is {number:E}, an id that a spreadsheet has rounded"
        ));
    }

    // Only the format of positive numbers counts, without its padding and colours.
    let format = format.split(';').next().unwrap_or_default();
    let format = pattern!(r"[_*].|\[[^\]]*\]").replace_all(format, "");
    let is_whole = digits.bytes().all(|byte| byte.is_ascii_digit());
    match format.trim() {
        "" | "@" => Ok(digits),
        general if general.eq_ignore_ascii_case("general") => Ok(digits),
        "#,##0" if is_whole && digits.len() <= 3 => Ok(digits),
        format => {
            let shown = filled(format, &digits).filter(|_| is_whole);
            shown.ok_or(format!("is the number {digits} in the format {format}"))
        }
    }
}

/// For a format of digits and fixed text, such as `"P-"0000`.
fn filled(format: &str, digits: &str) -> Option<String> {
    let parts = pattern!(r#""[^"]*"|\\.|."#).find_iter(format);
    let parts = Vec::from_iter(parts.map(|part| part.as_str()));
    let first_place = parts.iter().position(|part| matches!(*part, "0" | "#"))?;

    // Digits fill the places from the right, and the first place takes all that are left.
    let mut left = digits;
    let mut shown = String::new();
    for (index, part) in parts.into_iter().enumerate().rev() {
        let text = match part {
            "0" if left.is_empty() => "0",
            "0" | "#" => {
                let at = if index == first_place {
                    0
                } else {
                    left.len().saturating_sub(1)
                };
                let taken;
                (left, taken) = left.split_at(at);
                taken
            }
            "-" | " " => part,
            _ if part.starts_with('"') => part.trim_matches('"'),
            _ => part.strip_prefix('\\')?,
        };
        shown.insert_str(0, text);
    }
    Some(shown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_what_the_sheet_shows() {
        for (number, format, shown) in [
            (17.0, "General", "17"),
            (8_801_234_567_893.0, "0_);[Red](0)", "8801234567893"),
            (17.0, "00000", "00017"),
            (123_456.0, "0000", "123456"),
            (17.0, r#""P-"0000"#, "P-0017"),
            (1_234_567.0, r"000\-0000", "123-4567"),
        ] {
            assert_eq!(as_shown(&number.into(), format).unwrap(), shown);
        }
    }

    #[test]
    fn one_whose_digits_are_lost_or_unclear_is_refused() {
        for (number, format) in [
            (8.80123e12, "General"),
            (1.234_567_890_123_456_8e17, "0"),
            (1.1, "0.00"),
            (1234.0, "#,##0"),
        ] {
            assert!(as_shown(&number.into(), format).is_err(), "{number}");
        }
        assert!(as_shown(&"2027-03-01".into(), "m/d").is_err());
    }
}
