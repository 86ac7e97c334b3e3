//! A product's attributes: any JSON object, within limits.

use serde_json::{Map, Value};

use super::Read;

/// As JSON. Every search hit carries them.
const MOST_BYTES: usize = 64 << 10;
/// Of a source's values. It leaves room for their names, so that an export can be imported.
const MOST_VALUE_BYTES: usize = 48 << 10;
/// The table has a constraint with the same limit.
const MOST_LEVELS: usize = 16;

/// Reads a JSON object.
pub fn attributes(text: &str) -> Read<Map<String, Value>> {
    if text.len() > MOST_BYTES {
        return Err(format!("is longer than {} KB", MOST_BYTES >> 10));
    }
    let members: Map<String, Value> = serde_json::from_str(text)
        .map_err(|_| r#"is not a JSON object, such as {"venue": "드림씨어터"}"#)?;
    for (name, value) in &members {
        check_text(name)?;
        check_nested(value, 1)?;
    }
    Ok(members)
}

/// Checks one attribute, and adds its size to that of the product's others.
pub fn check_attribute(value: &Value, bytes: &mut usize) -> Read<()> {
    *bytes += value.to_string().len();
    if *bytes > MOST_VALUE_BYTES {
        let most = MOST_VALUE_BYTES >> 10;
        return Err(format!("takes the product's attributes past {most} KB"));
    }
    check_nested(value, 1)
}

fn check_nested(value: &Value, level: usize) -> Read<()> {
    if level > MOST_LEVELS {
        return Err(format!("is nested more than {MOST_LEVELS} deep"));
    }
    match value {
        Value::String(text) => check_text(text),
        Value::Array(items) => items
            .iter()
            .try_for_each(|item| check_nested(item, level + 1)),
        Value::Object(members) => members.iter().try_for_each(|(name, member)| {
            check_text(name)?;
            check_nested(member, level + 1)
        }),
        _ => Ok(()),
    }
}

fn check_text(text: &str) -> Read<()> {
    if text.contains('\0') {
        return Err("holds a NUL character".into());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nested(levels: usize) -> String {
        format!("{}1{}", r#"{"a":"#.repeat(levels), "}".repeat(levels))
    }

    #[test]
    fn only_an_object_that_postgresql_can_store_and_give_back_is_taken() {
        assert!(attributes(&nested(MOST_LEVELS)).is_ok());
        for wrong in [
            &nested(MOST_LEVELS + 1),
            "[1]",
            "red",
            r#"{"a": ["\u0000"]}"#,
        ] {
            assert!(attributes(wrong).is_err(), "{wrong}");
        }
    }
}
