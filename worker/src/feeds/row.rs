//! The rows that come of a log.

use uuid::Uuid;
use waypost_shared::Instant;

#[derive(Debug)]
pub struct Row {
    /// Its place among the wanted tables.
    pub table: usize,
    pub change: Change,
    /// One for each wanted column, unless the change is to the whole table.
    pub cells: Vec<Cell>,
    pub committed_at: Instant,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    /// The cells are a row's after it was inserted or updated.
    After,
    /// They are a row's before it was updated or deleted. The log may have only its key, which is
    /// given if it is one column.
    Before { key: Option<String> },
    /// All rows of the table were removed, or all of a partition's.
    Emptied,
    /// Any of its rows may have changed, and the log does not have them.
    Unlisted,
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

impl Row {
    /// A row as it was written.
    pub(super) fn written(table: usize, cells: Vec<Cell>, committed_at: Instant) -> Self {
        Self {
            table,
            change: Change::After,
            cells,
            committed_at,
        }
    }
}

/// Gives the cells that an update left out of the log their earlier values.
pub(super) fn fill_unchanged(after: &mut [Cell], before: &[Cell]) {
    for (after, before) in after.iter_mut().zip(before) {
        if *after == Cell::Unknown {
            after.clone_from(before);
        }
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

    /// The value as an id. Sixteen bytes that are no plain text read as a UUID.
    pub fn into_id(self) -> Option<String> {
        match self {
            Self::Text(text) => Some(text),
            Self::Bytes(bytes) => Some(match Uuid::from_slice(&bytes) {
                Ok(uuid) if !bytes.iter().all(u8::is_ascii_graphic) => uuid.to_string(),
                _ => String::from_utf8_lossy(&bytes).into(),
            }),
            Self::Null | Self::Unknown => None,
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
