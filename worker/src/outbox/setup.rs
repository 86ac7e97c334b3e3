//! The SQL that prepares another database's outbox for the relay.

use super::table::TableName;
use crate::platform::{Error, Result, postgres::quoted};

/// Creates the table, or adapts one that has only Debezium's columns. Applying it twice changes
/// nothing.
pub fn setup_sql(table: &str, relay_role: Option<&str>) -> Result<String> {
    let table = TableName::parse(table).map_err(|why| Error::invalid("--table", why))?;
    let grants = relay_role.map(|role| grants(&table, role));
    // The role goes in last, so that nothing in its name is taken for a placeholder.
    let sql = table
        .fill(include_str!("setup.sql"))
        .replace("{name}", &table.name)
        .replace("{grant}", &grants.unwrap_or_default());
    Ok(sql)
}

fn grants(table: &TableName, role: &str) -> String {
    let role = quoted(role);
    let schema = quoted(&table.schema);
    let tables = table.fill("{outbox}, {parked}, {sent}, {relay}");
    format!(
        "\nGRANT USAGE ON SCHEMA {schema} TO {role};\n\
         GRANT SELECT, INSERT, UPDATE, DELETE ON {tables} TO {role};\n"
    )
}
