//! A database's values, as import reads fields and as attributes are stored.

use chrono::{NaiveDateTime, SecondsFormat, TimeZone};
use chrono_tz::Tz;
use serde_json::{Number, Value};

use crate::{
    catalog::import::{Field, Read},
    feeds::{Cell, Kind},
    platform::nfc,
};

/// How MySQL writes a date that stands for none.
const ZERO_DATE: &str = "0000-00-00";

/// The text of a field, in a form that import reads without doubt.
pub fn field(cell: &Cell, kind: Kind, field: Field) -> Read<Value> {
    let text = match cell {
        Cell::Null | Cell::Unknown => return Ok(Value::Null),
        Cell::Bytes(_) if kind == Kind::Uuid => return Ok(cell.clone().into_id().into()),
        Cell::Bytes(bytes) => str::from_utf8(bytes).map_err(|_| "holds bytes that are no text")?,
        Cell::Text(text) => text,
    };
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return Err("holds the character \u{fffd}, which is left by a wrong encoding".into());
    }
    Ok(Value::from(match (field, kind) {
        (Field::Id | Field::ProductId | Field::SkuId, _) => text,
        (Field::SaleFrom | Field::SaleUntil | Field::ValidUntil, _)
            if text.starts_with(ZERO_DATE) =>
        {
            return Ok(Value::Null);
        }
        (Field::Start, Kind::Date | Kind::Instant) => match text.split_once(' ') {
            Some((_, time)) => without_seconds(time),
            None => text,
        },
        (Field::Date | Field::Start | Field::ValidUntil, _) => without_seconds(text),
        (_, Kind::Decimal) => without_zero_decimals(text),
        _ => text,
    }))
}

/// `None` for a value that stands for none.
pub fn attribute(cell: &Cell, kind: Kind, zone: Tz) -> Read<Option<Value>> {
    let text = match cell {
        Cell::Null | Cell::Unknown => return Ok(None),
        Cell::Bytes(_) if kind == Kind::Uuid => return Ok(cell.clone().into_id().map(Into::into)),
        Cell::Bytes(bytes) => match str::from_utf8(bytes) {
            Ok(text) if !text.contains('\0') => text,
            _ => return Ok(Some(hex::encode(bytes).into())),
        },
        Cell::Text(text) => text,
    };
    Ok(Some(match kind {
        Kind::Date | Kind::Instant if text.starts_with(ZERO_DATE) => return Ok(None),
        Kind::Integer | Kind::Decimal => number(without_zero_decimals(text)),
        Kind::Boolean => (text == "true").into(),
        Kind::Json => serde_json::from_str(text).map_err(|why| format!("is not JSON: {why}"))?,
        Kind::Instant => with_offset(text, zone).unwrap_or(text.into()).into(),
        Kind::Date => text.replacen(' ', "T", 1).into(),
        Kind::Uuid | Kind::Bytes | Kind::Text => nfc(text).into(),
    }))
}

/// One that JSON could not hold exactly stays text.
fn number(text: &str) -> Value {
    let exact = text.parse::<Number>().ok();
    let exact = exact.filter(|number| number.to_string() == text);
    exact.map_or(text.into(), Value::Number)
}

fn with_offset(local: &str, zone: Tz) -> Option<String> {
    let local = NaiveDateTime::parse_from_str(local, "%F %T%.f").ok()?;
    let instant = zone.from_local_datetime(&local).earliest()?;
    Some(instant.to_rfc3339_opts(SecondsFormat::AutoSi, false))
}

fn without_zero_decimals(number: &str) -> &str {
    if number.contains('.') && !number.contains('e') {
        number.trim_end_matches('0').trim_end_matches('.')
    } else {
        number
    }
}

/// The catalog keeps times to the minute.
fn without_seconds(text: &str) -> &str {
    let is_number = |it: &str| it.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    match text.rsplit_once(':') {
        Some((minute, seconds)) if minute.contains(':') && is_number(seconds) => minute,
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_loses_only_what_the_catalog_does_not_keep() {
        for (text, kind, of, expected) in [
            ("12000.000", Kind::Decimal, Field::Price, "12000"),
            ("12000.50", Kind::Decimal, Field::Price, "12000.5"),
            ("100", Kind::Decimal, Field::Price, "100"),
            ("1.10", Kind::Decimal, Field::Id, "1.10"),
            ("19:30:15.5", Kind::Text, Field::Start, "19:30"),
            ("19:30", Kind::Text, Field::Start, "19:30"),
            ("2027-08-14 19:30:15", Kind::Date, Field::Start, "19:30"),
            (
                "2027-08-14 19:30:15",
                Kind::Date,
                Field::Date,
                "2027-08-14 19:30",
            ),
        ] {
            assert_eq!(
                field(&Cell::Text(text.into()), kind, of),
                Ok(expected.into())
            );
        }
    }

    #[test]
    fn an_attribute_keeps_its_type_and_its_exact_value() {
        let long = "0.12345678901234567890123";
        for (text, kind, expected) in [
            ("18446744073709551615", Kind::Integer, json!(u64::MAX)),
            ("4.50", Kind::Decimal, json!(4.5)),
            (long, Kind::Decimal, json!(long)),
            ("NaN", Kind::Decimal, json!("NaN")),
            (
                "2027-08-14 19:30:00",
                Kind::Date,
                json!("2027-08-14T19:30:00"),
            ),
            (
                "2027-08-14 19:30:00",
                Kind::Instant,
                json!("2027-08-14T19:30:00+09:00"),
            ),
            ("0000-00-00 00:00:00", Kind::Instant, Value::Null),
        ] {
            let read = attribute(&Cell::Text(text.into()), kind, Tz::Asia__Seoul);
            assert_eq!(read.unwrap().unwrap_or_default(), expected);
        }
    }
}
