//! Finds a table's header, which may have titles and notes above it.

use crate::catalog::import::mapping::Mappings;

/// A header is looked for among this many rows.
pub const MOST_TITLE_ROWS: usize = 50;
/// Why a file with no header cannot be read.
pub const NO_HEADER: &str = "none of its first 50 rows names columns such as id, category, name \
                             and region; add a header, or use --mapping";

/// This many known names make a header.
const SURE_NAMES: usize = 3;
/// This many may be a title such as "지역, 날짜", so they count only if no row has more.
const FEWEST_NAMES: usize = 2;

/// The row that names a table's columns.
#[derive(Clone, Copy)]
pub struct Header {
    /// How many rows are above it.
    pub index: usize,
    pub known_names: usize,
}

/// The header among a table's first rows.
pub fn find(mappings: &Mappings, rows: &[Vec<String>]) -> Option<Header> {
    let mut doubtful = None;
    for (index, row) in rows.iter().enumerate() {
        let known_names = mappings.known(row.iter().map(String::as_str));
        let header = Header { index, known_names };
        if known_names >= SURE_NAMES {
            return Some(header);
        }
        if known_names >= FEWEST_NAMES && doubtful.is_none() {
            doubtful = Some(header);
        }
    }
    doubtful
}
