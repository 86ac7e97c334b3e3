//! Writes MySQL's binary JSON as text, with no spaces and with each decimal to its last digit.

use std::io::{self, Write};

use mysql_common::{
    binlog::jsonb::{JsonDom, JsonNumber, JsonScalar, Value},
    io::ParseBuf,
};

pub fn text_of(binary: &[u8]) -> io::Result<Vec<u8>> {
    // A lax SQL mode leaves a NOT NULL column empty, and MySQL reads that as a JSON null.
    if binary.is_empty() {
        return Ok(b"null".into());
    }
    let mut text = Vec::with_capacity(binary.len() + 16);
    write(ParseBuf(binary).parse(())?, &mut text)?;
    Ok(text)
}

/// MySQL nests no deeper than 100, which bounds the recursion.
fn write(value: Value, out: &mut Vec<u8>) -> io::Result<()> {
    match value {
        Value::String(text) => write_string(text.str_raw(), out),
        Value::SmallArray(items) => write_list(*b"[]", items.iter(), out, write),
        Value::LargeArray(items) => write_list(*b"[]", items.iter(), out, write),
        Value::SmallObject(members) => {
            write_list(*b"{}", members.iter(), out, |(key, value), out| {
                write_member(key.value_raw(), value, out)
            })
        }
        Value::LargeObject(members) => {
            write_list(*b"{}", members.iter(), out, |(key, value), out| {
                write_member(key.value_raw(), value, out)
            })
        }
        scalar => match scalar.parse()? {
            JsonDom::Scalar(JsonScalar::Number(JsonNumber::Decimal(exact))) => {
                write!(out, "{exact}")
            }
            other => Ok(serde_json::to_writer(out, &serde_json::Value::from(other))?),
        },
    }
}

fn write_list<T>(
    [open, close]: [u8; 2],
    items: impl Iterator<Item = io::Result<T>>,
    out: &mut Vec<u8>,
    write_item: impl Fn(T, &mut Vec<u8>) -> io::Result<()>,
) -> io::Result<()> {
    out.push(open);
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write_item(item?, out)?;
    }
    out.push(close);
    Ok(())
}

fn write_member(key: &[u8], value: Value, out: &mut Vec<u8>) -> io::Result<()> {
    write_string(key, out)?;
    out.push(b':');
    write(value, out)
}

fn write_string(bytes: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    let text = str::from_utf8(bytes).map_err(io::Error::other)?;
    Ok(serde_json::to_writer(out, text)?)
}
