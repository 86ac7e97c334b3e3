//! What is asked of a log, and the rows that come of it.

use waypost_shared::Instant;

use crate::platform::{Error, Result};

/// A table, and the columns to give of each row.
#[derive(Debug, Clone)]
pub struct Wanted {
    /// The table of settings that it comes from, for errors to name.
    pub setting: String,
    /// `None` for PostgreSQL's `public`, or for the database in MySQL's URL.
    pub schema: Option<String>,
    pub table: String,
    pub columns: Vec<WantedColumn>,
    /// The column by which the table's existing rows are put in order.
    pub order_by: Option<String>,
}

#[derive(Debug, Clone)]
pub struct WantedColumn {
    pub name: String,
    /// It reads as NULL in a table that lacks it.
    pub is_optional: bool,
}

#[derive(Debug)]
pub struct Row {
    /// One for each wanted column.
    pub cells: Vec<Cell>,
    pub committed_at: Instant,
}

/// Numbers, dates and JSON are given as their text.
#[derive(Debug, Clone, PartialEq)]
pub enum Cell {
    Null,
    Text(String),
    Bytes(Vec<u8>),
    /// The log does not have the value, or has it in a form that cannot be read.
    Unknown,
}

impl Wanted {
    /// Each wanted column's place in the table, which `find` gives for its name.
    pub(super) fn places(
        &self,
        find: impl Fn(&str) -> Option<usize>,
    ) -> Result<Vec<Option<usize>>> {
        let place = |column: &WantedColumn| match find(&column.name) {
            None if !column.is_optional => Err(Error::fault(format!(
                "table {} has no column {:?}; give its own names in {}.columns and .headers",
                self.table, column.name, self.setting
            ))),
            found => Ok(found),
        };
        self.columns.iter().map(place).collect()
    }

    /// Fails unless `find` knows the column that orders the existing rows.
    pub(super) fn check_order(&self, find: impl Fn(&str) -> Option<usize>) -> Result<()> {
        match &self.order_by {
            Some(name) if find(name).is_none() => Err(Error::fault(format!(
                "table {} has no column {name:?}, which {}.order_by names",
                self.table, self.setting
            ))),
            _ => Ok(()),
        }
    }

    pub(super) fn url_setting(&self) -> String {
        format!("{}.database_url", self.setting)
    }
}

impl Cell {
    /// Text if it is UTF-8.
    pub(super) fn of_text(bytes: Vec<u8>) -> Self {
        match String::from_utf8(bytes) {
            Ok(text) => Self::Text(text),
            Err(error) => Self::Bytes(error.into_bytes()),
        }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
            Self::Null | Self::Unknown => &[],
        }
    }
}
