//! The SQL that prepares another database's outbox for the relay.

use percent_encoding::percent_decode_str;
use url::Url;

use super::{
    mapping::Mapping,
    spec::{Spec, Way},
    tables::{TableName, Tables},
};
use crate::platform::{Error, Result, postgres::quoted, settings::Settings};

/// What a configured source needs. The grants go to `role`, or else to the user in its URL.
pub fn source_sql(settings: &Settings, name: &str, role: Option<&str>) -> Result<String> {
    let spec = Spec::named(name, settings)?;
    let url = Url::parse(spec.url).ok();
    let user = url
        .as_ref()
        .map(|url| percent_decode_str(url.username()).decode_utf8_lossy());
    let role = role.or(user.as_deref().filter(|user| !user.is_empty()));
    Ok(match &spec.way {
        Way::Table(table) => sql(table, &spec.mapping, role),
        Way::Log(log, _) => log.setup_sql(role),
    })
}

/// For a table with Debezium's columns.
pub fn table_sql(table: &str, role: Option<&str>) -> Result<String> {
    let table = TableName::parse(table).map_err(|why| Error::invalid("--table", why))?;
    Ok(sql(&table, &Mapping::usual(""), role))
}

/// Creates the table, or adapts one that is there. Applying it twice changes nothing.
fn sql(table: &TableName, mapping: &Mapping, role: Option<&str>) -> String {
    let tables = Tables::beside(table, mapping);
    let fill = |sql: &str| {
        let sql = tables.fill(sql).replace("{schema}", &quoted(&table.schema));
        sql.replace("{name}", &table.name)
    };
    // The role goes in last, so that nothing in its name is taken for a placeholder.
    let grants = role.map(|role| fill(include_str!("grants.sql")).replace("{role}", &quoted(role)));
    fill(include_str!("table.sql"))
        .replace("{columns}", &columns(mapping))
        .replace("{grants}", &grants.unwrap_or_default())
}

fn columns(mapping: &Mapping) -> String {
    const NAME: &str = "varchar(255) NOT NULL";

    let mut columns = vec![(mapping.id.as_str(), "uuid PRIMARY KEY")];
    columns.extend(mapping.aggregate_type.as_deref().map(|name| (name, NAME)));
    columns.extend([
        (mapping.aggregate_id.as_str(), NAME),
        (mapping.kind.as_str(), NAME),
        (mapping.payload.as_str(), "jsonb"),
    ]);
    columns.extend(
        mapping
            .headers
            .iter()
            .map(|header| (&*header.column, "text")),
    );

    let mut lines = Vec::new();
    for (index, (name, definition)) in columns.iter().enumerate() {
        if !columns[..index].iter().any(|(earlier, _)| earlier == name) {
            lines.push(format!("    {} {definition}", quoted(name)));
        }
    }
    lines.join(",\n")
}
