//! How amounts, spans of time and untrusted text are written for people.

use crate::Won;

const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// `1234567` as `1,234,567`.
pub fn grouped(number: i64) -> String {
    let digits = number.unsigned_abs().to_string();
    let mut text = String::from(if number < 0 { "-" } else { "" });
    for (index, digit) in digits.char_indices() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// A number and a noun whose plural ends in s, as in `1 SKU` or `1,200 SKUs`.
pub fn counted(count: u64, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", grouped(count as i64))
}

/// Such as `show-0814 A-1 A-2, room-0814 ×2`.
pub fn listed(all: &[impl ToString]) -> String {
    Vec::from_iter(all.iter().map(ToString::to_string)).join(", ")
}

/// `612000` as `₩612,000`.
pub fn won(amount: Won) -> String {
    format!("₩{}", grouped(amount))
}

/// Seconds in their two largest units, such as `14m05s`.
pub fn span(seconds: i64) -> String {
    match seconds.max(0) {
        s @ ..MINUTE => format!("{s}s"),
        s @ ..HOUR => format!("{}m{:02}s", s / MINUTE, s % MINUTE),
        s @ ..DAY => format!("{}h{:02}m", s / HOUR, s % HOUR / MINUTE),
        s => format!("{}d{:02}h", s / DAY, s % DAY / HOUR),
    }
}

/// One line that cannot move the cursor, recolour a terminal or reverse the text around it.
pub fn harmless(text: &str) -> String {
    let visible = |c| match c {
        '\n' | '\r' | '\t' => ' ',
        '\u{1b}' => '␛',
        // These set the direction of the text that follows.
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => '�',
        c if c.is_control() => '�',
        c => c,
    };
    text.chars().map(visible).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_in_threes() {
        assert_eq!(
            [0, 999, 1000, -612_000].map(grouped),
            ["0", "999", "1,000", "-612,000"]
        );
    }

    #[test]
    fn spans_show_two_units() {
        assert_eq!(
            [-4, 59, 845, 3660, 90_000].map(span),
            ["0s", "59s", "14m05s", "1h01m", "1d01h"]
        );
    }

    #[test]
    fn escape_codes_become_text() {
        assert_eq!(harmless("국밥\x1b[2J\n\u{9b}"), "국밥␛[2J �");
    }
}
