//! How a changed row of one table names the products that it bears on.

use crate::{
    feeds::{Column, Database, Query, WantedColumn, WantedTable},
    platform::{Result, is_plain},
};

#[derive(Debug, PartialEq)]
pub struct Watch {
    pub table: String,
    /// What is wanted of each changed row.
    pub columns: Vec<String>,
    /// The text around the query's parameters, which are `columns` in their order. With no query,
    /// the one column holds the product's id.
    pieces: Option<Vec<String>>,
}

/// A watch's query, and what the server has said of it.
pub struct Lookup {
    pieces: Vec<String>,
    columns: Vec<Column>,
    known: Option<Query>,
}

impl Watch {
    /// `rule` is a column, or a query in which `:column` stands for the changed row's value.
    pub fn parse(table: &str, rule: &str) -> Result<Self, String> {
        if !table.splitn(2, '.').all(is_plain) {
            return Err("expected a table's name of letters, digits, _ and -".into());
        }
        let rule = rule.trim();
        let first_word = rule
            .split(|c: char| !c.is_alphabetic())
            .find(|it| !it.is_empty());
        let is_query = first_word.is_some_and(|word| {
            word.eq_ignore_ascii_case("select") || word.eq_ignore_ascii_case("with")
        });
        let (columns, pieces) = if is_plain(rule) {
            (vec![rule.into()], None)
        } else if is_query {
            let (columns, pieces) = split_at_parameters(rule);
            (columns, Some(pieces))
        } else {
            return Err(format!(
                "{rule:?} is neither a column nor a query, \
                 such as SELECT id FROM event WHERE venue_id = :id"
            ));
        };
        Ok(Self {
            table: table.into(),
            columns,
            pieces,
        })
    }

    pub fn is_query(&self) -> bool {
        self.pieces.is_some()
    }

    /// What the log must give of the table.
    pub fn wanted(&self, named_in: String) -> WantedTable {
        let column = |name: &String| WantedColumn {
            name: name.clone(),
            is_optional: false,
        };
        let columns = self.columns.iter().map(column).collect();
        WantedTable::new(&self.table, columns, named_in)
    }

    /// A query for its columns of the table. `None` if it wants none.
    pub async fn describe(&self, database: &Database) -> Result<Option<Query>> {
        if self.columns.is_empty() {
            return Ok(None);
        }
        let mut names = self.columns.clone();
        names.sort();
        names.dedup();
        database.describe_table(&self.table, &names).await.map(Some)
    }

    /// Learns the types of the query's parameters.
    pub async fn lookup(&self, database: &Database) -> Result<Lookup> {
        let described = self.describe(database).await?;
        let columns = described.map(|query| query.columns).unwrap_or_default();
        let column = |name: &String| columns.iter().find(|it| it.name.eq_ignore_ascii_case(name));
        Ok(Lookup {
            pieces: self.pieces.clone().unwrap_or_default(),
            columns: self.columns.iter().filter_map(column).cloned().collect(),
            known: None,
        })
    }
}

impl Lookup {
    /// The query for a row with these values, whose one column has the ids. `None` if it could
    /// find nothing.
    pub async fn query(
        &mut self,
        database: &Database,
        row: &[Option<String>],
    ) -> Result<Option<Query>> {
        let mut pieces = Vec::new();
        let mut values = Vec::new();
        let mut piece = self.pieces[0].clone();
        for ((value, column), next) in row.iter().zip(&self.columns).zip(&self.pieces[1..]) {
            match value {
                Some(value) => {
                    values.push((column, value.as_str()));
                    pieces.push(std::mem::take(&mut piece));
                }
                None => piece += "NULL",
            }
            piece += next;
        }
        pieces.push(piece);
        if values.is_empty() && !row.is_empty() {
            return Ok(None);
        }

        let describing = database.describe_with(&pieces, &values, self.known.as_ref());
        let query = describing.await?;
        if self.known.is_none() {
            self.known.clone_from(&query);
        }
        Ok(query)
    }
}

/// The names of the parameters, and the text around them. Quotes, comments and casts have none.
fn split_at_parameters(sql: &str) -> (Vec<String>, Vec<String>) {
    let token = r#"(?s)'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?\*/|::|:(?<name>[\p{L}_]\w*)"#;
    let token = regex::Regex::new(token).expect("tested");
    let mut names = Vec::new();
    let mut pieces = Vec::new();
    let mut done = 0;
    for name in token.captures_iter(sql).filter_map(|it| it.name("name")) {
        pieces.push(sql[done..name.start() - ":".len()].into());
        names.push(name.as_str().into());
        done = name.end();
    }
    pieces.push(sql[done..].into());
    (names, pieces)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_colon_outside_quotes_comments_and_casts_begins_a_parameter() {
        let sql = "SELECT id::text FROM e /* :a */ WHERE t = '19:x' AND v = :장소 OR w=:id -- :b";
        let watch = Watch::parse("venue", sql).unwrap();
        assert_eq!(watch.columns, ["장소", "id"]);
        assert_eq!(watch.pieces.unwrap()[1..], [" OR w=", " -- :b"]);
    }

    #[test]
    fn a_rule_is_a_column_or_a_query() {
        assert!(!Watch::parse("shop.event", "select_id").unwrap().is_query());
        assert!(Watch::parse("event", "id + 1").is_err());
        assert!(Watch::parse("event; --", "id").is_err());
    }
}
