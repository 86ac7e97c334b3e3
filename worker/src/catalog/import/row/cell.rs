//! A cell as text, and the plain shapes that text can have: a label, a list, a bounded number.

use std::{borrow::Cow, ops::RangeInclusive};

use serde_json::Value;
use waypost_shared::spreadsheet;

use crate::{catalog::import::values::Read, platform::nfc};

/// PostgreSQL cannot store one.
pub const HOLDS_NUL: &str = "holds a NUL character";

const LONGEST_LABEL: usize = 200;
const ZERO_WIDTH_SPACE: char = '\u{200b}';
const BYTE_ORDER_MARK: char = '\u{feff}';
const NO_BREAK_SPACE: char = '\u{a0}';

/// The cell as trimmed text in NFC, whatever type the file gave it.
pub fn text(cell: &Value) -> Cow<'_, str> {
    match cell {
        Value::Null => "".into(),
        // Most cells need no cleaning, and so no copy.
        Value::String(text) if text.is_ascii() && !text.contains('\r') => {
            spreadsheet::unguarded(text.trim()).into()
        }
        Value::String(text) => cleaned(text).into(),
        // A workbook keeps 17 as a float, which JSON would write as `17.0`.
        Value::Number(number) if number.is_f64() => {
            number.as_f64().unwrap_or_default().to_string().into()
        }
        other => other.to_string().into(),
    }
}

fn cleaned(text: &str) -> String {
    let is_blank = |c: char| c.is_whitespace() || matches!(c, ZERO_WIDTH_SPACE | BYTE_ORDER_MARK);
    nfc(spreadsheet::unguarded(text.trim_matches(is_blank)))
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace(NO_BREAK_SPACE, " ")
}

/// A reader like `read` that also refuses a number outside the range.
pub fn within(
    range: RangeInclusive<i64>,
    read: fn(&str) -> Read<i64>,
) -> impl Fn(&str) -> Read<i64> {
    move |text| {
        let number = read(text)?;
        if !range.contains(&number) {
            return Err(format!(
                "is out of range; expected {} to {}",
                range.start(),
                range.end()
            ));
        }
        Ok(number)
    }
}

/// An id, or the name of a region or a seat.
pub fn label(text: &str) -> Read<String> {
    let is_too_long = text.chars().count() > LONGEST_LABEL;
    if text.is_empty() || is_too_long || text.contains(char::is_control) {
        return Err(format!(
            "must be 1 to {LONGEST_LABEL} characters, none of them a control character"
        ));
    }
    Ok(text.into())
}

/// A JSON list, or items with commas, semicolons, bars or line breaks between them. Empty items
/// are dropped.
pub fn list(source: &str) -> Read<Vec<String>> {
    let mut items: Vec<String> = match serde_json::from_str::<Vec<Value>>(source) {
        Ok(items) if items.iter().any(|item| item.is_array() || item.is_object()) => {
            return Err("is not a list of texts".into());
        }
        Ok(items) => items.iter().map(|item| text(item).into_owned()).collect(),
        Err(_) => source
            .split([',', ';', '|', '\n'])
            .map(|item| item.trim().to_owned())
            .collect(),
    };
    // JSON can hide one in an escape, where the check of the whole cell did not see it.
    if items.iter().any(|item| item.contains('\0')) {
        return Err(HOLDS_NUL.into());
    }
    items.retain(|item| !item.is_empty());
    Ok(items)
}
