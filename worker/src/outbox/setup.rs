//! The SQL that prepares another database's outbox for the relay.

use super::source::TableName;
use crate::platform::{Error, Result, postgres::quoted};

/// Creates the table, or adapts one that has only Debezium's columns. Applying it twice changes nothing.
pub fn setup_sql(table: &str, relay_role: Option<&str>) -> Result<String> {
    let table = TableName::parse(table).map_err(|why| Error::invalid("--table", why))?;
    let sql = table
        .fill(include_str!("setup.sql"))
        .replace("{name}", &table.name);
    let grant = relay_role.map(quoted).map_or_else(String::new, |role| {
        let (schema, tables) = (quoted(&table.schema), table.fill("{outbox}, {parked}, {sent}, {relay}"));
        format!(
            "\nGRANT USAGE ON SCHEMA {schema} TO {role};\nGRANT SELECT, INSERT, UPDATE, DELETE ON {tables} TO {role};\n"
        )
    });
    Ok(sql.replace("{grant}", &grant))
}
