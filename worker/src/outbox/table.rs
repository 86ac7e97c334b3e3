//! The name of an outbox table, and of the three tables that the relay keeps beside it.

use std::fmt;

use crate::platform::postgres::quoted;

/// The longest suffix of an index must still fit in PostgreSQL's 63 bytes.
const LONGEST_NAME: usize = 50;

/// What SQL writes for each table, and what that table adds to the outbox's name.
const TABLES: [(&str, &str); 4] = [
    ("{outbox}", ""),
    ("{parked}", "_parked"),
    ("{sent}", "_sent"),
    ("{relay}", "_relay"),
];

pub(super) struct TableName {
    pub schema: String,
    pub name: String,
}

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

    /// Puts the names in for `{outbox}`, `{parked}`, `{sent}` and `{relay}`.
    pub fn fill(&self, sql: &str) -> String {
        let schema = quoted(&self.schema);
        let mut sql = sql.to_owned();
        for (mark, suffix) in TABLES {
            let table = quoted(&format!("{}{suffix}", self.name));
            sql = sql.replace(mark, &format!("{schema}.{table}"));
        }
        sql
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.schema, self.name)
    }
}

fn is_plain(name: &str) -> bool {
    let is_legal = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    !name.is_empty() && name.chars().all(is_legal)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_name_is_in_the_public_schema_and_keeps_its_case() {
        let table = TableName::parse("Events").unwrap();
        assert_eq!(
            table.fill("{outbox}, {parked}"),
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
