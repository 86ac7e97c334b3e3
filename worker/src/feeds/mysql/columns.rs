//! The names of a table's columns at some place in the log.
//!
//! By default the log gives only their types, and the server knows only today's names. So the names
//! are taken once, and then changed by each ALTER TABLE that the log has.

use std::sync::Arc;

use mysql_common::constants::ColumnType;
use serde::{Deserialize, Serialize};

use super::{
    Binlog, Table,
    statement::{self, Change, Place},
};
use crate::platform::Result;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    /// Of an ENUM, whose values are logged as numbers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    /// With `binlog_row_image = MINIMAL`, a column that an insert leaves out is not logged.
    pub defaults_to_null: bool,
}

/// Cheap to clone, since every position has one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "Listed", into = "Listed")]
pub struct Columns(Arc<Listed>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Listed {
    table: String,
    columns: Vec<Column>,
}

/// The table as the server has it now.
pub struct Current {
    pub columns: Columns,
    data_types: Vec<String>,
}

impl Binlog {
    pub(super) async fn current_columns(&self, table: &Table) -> Result<Current> {
        // The log never has a view's rows.
        let listing = "
            SELECT column_name, data_type, column_type, is_nullable = 'YES' AND column_default IS NULL
            FROM information_schema.columns
            WHERE table_schema = ? AND table_name = ?
                AND NOT EXISTS (
                    SELECT 1 FROM information_schema.tables
                    WHERE table_schema = ? AND table_name = ? AND table_type = 'VIEW')
            ORDER BY ordinal_position";
        let name = &table.wanted.name;
        let names = (&table.database, name, &table.database, name);
        let rows: Vec<(String, String, String, bool)> = self.server.ask(listing, names).await?;
        if rows.is_empty() {
            let why = format!(
                "there is no table {}, or this user may not read it",
                table.sql()
            );
            return Err(self.server.fault(why));
        }

        let mut columns = Vec::new();
        let mut data_types = Vec::new();
        for (name, data_type, column_type, defaults_to_null) in rows {
            data_types.push(data_type);
            columns.push(Column {
                name,
                labels: statement::labels(&column_type),
                defaults_to_null,
            });
        }
        Ok(Current {
            columns: Columns::new(table.sql(), columns),
            data_types,
        })
    }
}

impl Current {
    /// Whether rows with these types can have been written to the table as it is now.
    pub fn fits(&self, logged: &[ColumnType]) -> bool {
        use ColumnType::*;
        let is_alike = |(data_type, logged): (&String, &ColumnType)| match data_type.as_str() {
            "int" => *logged == MYSQL_TYPE_LONG,
            "bigint" => *logged == MYSQL_TYPE_LONGLONG,
            "varchar" | "varbinary" => *logged == MYSQL_TYPE_VARCHAR,
            "char" | "binary" => *logged == MYSQL_TYPE_STRING,
            "enum" => *logged == MYSQL_TYPE_ENUM,
            "json" => *logged == MYSQL_TYPE_JSON,
            long if long.ends_with("text") || long.ends_with("blob") => *logged == MYSQL_TYPE_BLOB,
            _ => !logged.is_character_type() && *logged != MYSQL_TYPE_JSON,
        };
        self.data_types.len() == logged.len() && self.data_types.iter().zip(logged).all(is_alike)
    }
}

impl Columns {
    pub fn new(table: String, columns: Vec<Column>) -> Self {
        Listed { table, columns }.into()
    }

    pub fn table(&self) -> &str {
        &self.0.table
    }

    pub fn list(&self) -> &[Column] {
        &self.0.columns
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        find(self.list(), name)
    }

    /// The columns after one ALTER TABLE, or `None` if it cannot have been made to these.
    pub fn altered(&self, changes: Vec<Change>) -> Option<Self> {
        // As in MySQL, every clause names the columns as they were, but AFTER names them as they
        // will be. So those that stay are changed first, and the others are placed after that.
        let mut slots: Vec<_> = self.list().iter().cloned().map(Some).collect();
        let mut to_place = Vec::new();
        for change in changes {
            match change {
                Change::Add(column, place) => to_place.push((column, place)),
                Change::Drop(name) => slots[self.find(&name)?] = None,
                Change::Rename(old, new) => slots[self.find(&old)?].as_mut()?.name = new,
                Change::Redefine(old, column, Place::Unsaid) => {
                    slots[self.find(&old)?] = Some(column);
                }
                Change::Redefine(old, column, place) => {
                    slots[self.find(&old)?] = None;
                    to_place.push((column, place));
                }
            }
        }

        let mut columns: Vec<_> = slots.into_iter().flatten().collect();
        for (column, place) in to_place {
            let index = match place {
                _ if find(&columns, &column.name).is_some() => return None,
                Place::First => 0,
                Place::After(name) => find(&columns, &name)? + 1,
                Place::Unsaid => columns.len(),
            };
            columns.insert(index, column);
        }
        Some(Self::new(self.table().into(), columns))
    }
}

/// MySQL ignores the case of a column's name.
fn find(columns: &[Column], name: &str) -> Option<usize> {
    let name = name.to_lowercase();
    columns.iter().position(|it| it.name.to_lowercase() == name)
}

impl From<Listed> for Columns {
    fn from(listed: Listed) -> Self {
        Self(Arc::new(listed))
    }
}

impl From<Columns> for Listed {
    fn from(columns: Columns) -> Self {
        Arc::unwrap_or_clone(columns.0)
    }
}

#[cfg(test)]
mod tests {
    use super::{
        statement::{Effect, Subject},
        *,
    };

    /// The columns `a`, `b` and `c` after these clauses.
    fn after(clauses: &str) -> Option<String> {
        let column = |name: &str| Column {
            name: name.into(),
            ..Column::default()
        };
        let subject = Subject {
            database: "shop".into(),
            table: "t".into(),
            ignores_case: false,
        };
        let sql = format!("alter table `shop`.t {clauses}");
        let Effect::Alters(changes) = subject.effect_of(&sql, "") else {
            panic!("{sql} is not read as altering the table");
        };
        let before = Columns::new("t".into(), ["a", "b", "c"].map(column).into());
        let columns = before.altered(changes)?;
        let names = columns.list().iter().map(|column| column.name.as_str());
        Some(Vec::from_iter(names).join(" "))
    }

    #[test]
    fn columns_follow_every_way_of_adding_moving_renaming_and_dropping() {
        for (clauses, expected) in [
            ("ADD COLUMN x int FIRST", "x a b c"),
            (
                "add x decimal(9, 2) comment 'first, after b' after A",
                "a x b c",
            ),
            (
                "ADD (x int, y enum('p', 'q'), KEY (x)), ALGORITHM = COPY",
                "a b c x y",
            ),
            (
                "ADD `key` int, ADD KEY k (a, b), DROP PRIMARY KEY",
                "a b c key",
            ),
            ("DROP b, ADD b text", "a c b"),
            ("CHANGE a b int, CHANGE b a int", "b a c"),
            ("MODIFY c int FIRST, RENAME COLUMN a TO 이름", "c 이름 b"),
            ("ADD x int AFTER z, RENAME COLUMN a TO z", "z x b c"),
            (
                "ADD x int /*!80023 INVISIBLE */ /* a */ FIRST -- b",
                "x a b c",
            ),
            ("ALTER COLUMN a DROP DEFAULT, RENAME INDEX a TO z", "a b c"),
        ] {
            assert_eq!(after(clauses).as_deref(), Some(expected), "{clauses}");
        }
    }

    #[test]
    fn a_change_that_does_not_fit_leaves_the_columns_unknown() {
        assert_eq!(after("ADD a int"), None);
        assert_eq!(after("DROP x"), None);
    }
}
