//! What is asked of a log.

use crate::platform::{Error, Result};

#[derive(Debug, Clone)]
pub struct Wanted {
    /// The table of settings that it comes from, for errors to name.
    pub setting: String,
    pub interest: Interest,
    /// At least one.
    pub tables: Vec<WantedTable>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Interest {
    /// Each inserted row, whole.
    Inserts,
    /// Each row before and after any change, and whatever else may have changed the table.
    Changes,
}

/// A table, and the columns to give of each row.
#[derive(Debug, Clone)]
pub struct WantedTable {
    /// `None` for PostgreSQL's `public`, or for the database in MySQL's URL.
    pub schema: Option<String>,
    pub name: String,
    pub columns: Vec<WantedColumn>,
    /// The settings that name those columns.
    pub named_in: String,
    /// The column by which the table's existing rows are put in order.
    pub order_by: Option<String>,
}

#[derive(Debug, Clone)]
pub struct WantedColumn {
    pub name: String,
    /// It reads as NULL in a table that lacks it.
    pub is_optional: bool,
}

impl Wanted {
    pub(super) fn url_setting(&self) -> String {
        format!("{}.database_url", self.setting)
    }

    /// The advice for a missing grant or object.
    pub(super) fn run_setup(&self) -> &'static str {
        match self.interest {
            Interest::Inserts => "Run what `waypost-worker outbox-sql --source NAME` prints.",
            Interest::Changes => "Run what `waypost-worker source-sql --source NAME` prints.",
        }
    }
}

impl WantedTable {
    /// `name` may begin with a schema and a dot.
    pub fn new(name: &str, columns: Vec<WantedColumn>, named_in: String) -> Self {
        let qualified = name.split_once('.');
        Self {
            schema: qualified.map(|(schema, _)| schema.into()),
            name: qualified.map_or(name, |(_, table)| table).into(),
            columns,
            named_in,
            order_by: None,
        }
    }

    /// Each wanted column's place in the table, which `find` gives for its name.
    pub(super) fn places(
        &self,
        find: impl Fn(&str) -> Option<usize>,
    ) -> Result<Vec<Option<usize>>> {
        let place = |column: &WantedColumn| match find(&column.name) {
            None if !column.is_optional => Err(Error::fault(format!(
                "table {} has no column {:?}; give its own names in {}",
                self.name, column.name, self.named_in
            ))),
            found => Ok(found),
        };
        self.columns.iter().map(place).collect()
    }

    /// Fails unless `find` knows the column that orders the existing rows.
    pub(super) fn check_order(&self, find: impl Fn(&str) -> Option<usize>) -> Result<()> {
        match &self.order_by {
            Some(name) if find(name).is_none() => Err(Error::fault(format!(
                "table {} has no column {name:?}, which its order_by names",
                self.name
            ))),
            _ => Ok(()),
        }
    }
}
