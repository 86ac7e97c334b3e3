//! The four tables that a relay works on, and how SQL names them.
//!
//! A statement is written once, with the placeholders of [`Tables`]. It then serves an outbox with
//! tables of its own, and a feed that shares its tables with the other feeds.

use std::fmt;

use super::mapping::Mapping;
use crate::platform::{is_plain, postgres::quoted};

/// The longest suffix of an index must still fit in PostgreSQL's 63 bytes.
const LONGEST_NAME: usize = 50;

pub(super) struct TableName {
    pub schema: String,
    pub name: String,
}

/// Each placeholder, and the SQL that takes its place.
pub(super) struct Tables(Vec<(&'static str, String)>);

impl TableName {
    /// Reads `table` or `schema.table`, spelled as PostgreSQL stores it.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (schema, name) = text.split_once('.').unwrap_or(("public", text));
        if !is_plain(schema) || !is_plain(name) || name.len() > LONGEST_NAME {
            return Err(format!(
                "{text:?} is not a table; expected schema.table, of letters, digits, _ and -, \
                 up to {LONGEST_NAME} bytes"
            ));
        }
        Ok(Self {
            schema: schema.into(),
            name: name.into(),
        })
    }

    /// As SQL.
    pub fn with_suffix(&self, suffix: &str) -> String {
        format!(
            "{}.{}",
            quoted(&self.schema),
            quoted(&format!("{}{suffix}", self.name))
        )
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.schema, self.name)
    }
}

impl Tables {
    /// An outbox table, and the three tables beside it.
    pub fn beside(table: &TableName, mapping: &Mapping) -> Self {
        let mut tables = Self(vec![
            ("{outbox}", table.with_suffix("")),
            ("{parked}", table.with_suffix("_parked")),
            ("{sent}", table.with_suffix("_sent")),
            ("{relay}", table.with_suffix("_relay")),
            ("{ours}", "true".into()),
            ("{source_column}", String::new()),
            ("{source_value}", String::new()),
            ("{payload}", as_text(&mapping.payload)),
        ]);
        tables.add_columns(mapping);
        tables
    }

    /// The namespace's tables for feeds. `source` must be plain.
    pub fn of_feed(source: &str) -> Self {
        let mut tables = Self(vec![
            ("{outbox}", "@feed_event".into()),
            ("{parked}", "@feed_parked".into()),
            ("{sent}", "@feed_sent".into()),
            ("{relay}", "@feed".into()),
            ("{ours}", format!("source = '{source}'")),
            ("{source_column}", "source,".into()),
            ("{source_value}", format!("'{source}',")),
            ("{payload}", "coalesce(payload, payload_bytes::text)".into()),
        ]);
        tables.add_columns(&Mapping::usual(""));
        tables
    }

    /// An event's id, and the two halves of its key as the parked marks have them.
    fn add_columns(&mut self, mapping: &Mapping) {
        let family = mapping
            .aggregate_type
            .as_deref()
            .map_or("NULL::text".into(), as_text);
        self.0.extend([
            ("{id}", as_text(&mapping.id)),
            ("{family}", format!("coalesce({family}, '')")),
            (
                "{key}",
                format!("coalesce({}, '')", as_text(&mapping.aggregate_id)),
            ),
        ]);
    }

    pub fn fill(&self, sql: &str) -> String {
        let put = |sql: String, (mark, text): &(&str, String)| sql.replace(mark, text);
        self.0.iter().fold(sql.into(), put)
    }
}

fn as_text(column: &str) -> String {
    format!("{}::text", quoted(column))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_name_is_in_the_public_schema_and_keeps_its_case() {
        let table = TableName::parse("Events").unwrap();

        assert_eq!(
            Tables::beside(&table, &Mapping::usual("")).fill("{outbox}, {parked}"),
            r#""public"."Events", "public"."Events_parked""#
        );
    }

    #[test]
    fn a_name_that_could_carry_sql_is_refused() {
        for text in ["a;drop", "a.b.c", "", "shop.", "a\"b", &"x".repeat(51)] {
            assert!(TableName::parse(text).is_err(), "{text}");
        }
    }
}
