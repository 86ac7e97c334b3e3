//! What must be known of a sheet before its rows are read: its merged cells, and its formulas that
//! have no result.

use std::{
    collections::{BTreeMap, HashSet},
    fs::File,
    io::{self, BufReader, Read, Seek},
};

use calamine::{DataRef, Dimensions, Xlsx};
use serde_json::Value;

use super::explain;
use crate::catalog::import::source::Outcome;

const MOST_UNWORKED: usize = 1_000_000;

/// Whether the program that wrote the workbook has left its formulas for a spreadsheet to work out.
/// Some of those store 0 as every result. The file is left at its start.
pub fn awaits_calculation(file: &mut File) -> Outcome<bool> {
    let mut archive = zip::ZipArchive::new(BufReader::new(&mut *file)).map_err(explain)?;
    let settings = archive.by_name("xl/workbook.xml").ok();
    let settings = settings.and_then(|part| io::read_to_string(part).ok());
    file.rewind().map_err(explain)?;
    Ok(settings.is_some_and(|xml| xml.contains(r#"fullCalcOnLoad="1""#)))
}

/// The row and the column of each formula that has no result.
pub fn unworked_formulas(
    book: &mut Xlsx<impl Read + Seek>,
    sheet: &str,
    awaits_calculation: bool,
) -> Outcome<HashSet<(u32, u32)>> {
    let mut cells = book.worksheet_cells_reader(sheet).map_err(explain)?;
    let mut unworked = HashSet::new();
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(explain)? {
        let has_no_result = match cell.value {
            DataRef::Empty => true,
            DataRef::Float(result) => result == 0.0 && awaits_calculation,
            _ => false,
        };
        if cell.formula.is_some() && has_no_result {
            unworked.insert(cell.pos);
        }
        if unworked.len() > MOST_UNWORKED {
            return Err(
                "its formulas have no results; open it in a spreadsheet and save it".into(),
            );
        }
    }
    Ok(unworked)
}

/// Gives the value of cells that are merged down several rows to each of those rows.
pub struct Merges {
    /// The lowest first, so that the next is at the end.
    ahead: Vec<Dimensions>,
    /// By column: the last row, and the value.
    open: BTreeMap<usize, (u32, Merged)>,
}

/// A cell's value, and how it is formatted if it is a number.
pub type Merged = (Value, Option<usize>);

impl Merges {
    pub fn of(book: &mut Xlsx<impl Read + Seek>, sheet: &str) -> Outcome<Self> {
        let mut ahead = book.merge_cells_by_sheet_name(sheet).map_err(explain)?;
        ahead.retain(|range| range.end.0 > range.start.0);
        ahead.sort_by_key(|range| std::cmp::Reverse(range.start));
        let open = BTreeMap::new();
        Ok(Self { ahead, open })
    }

    /// Notes the ranges that start in this row, and returns what it takes from those above.
    pub fn advance(&mut self, row: u32, own: impl Fn(usize) -> Merged) -> Vec<(usize, Merged)> {
        self.open.retain(|_, (last, _)| *last >= row);
        let inherited = self.open.iter();
        let inherited = inherited.map(|(column, (_, cell))| (*column, cell.clone()));
        let inherited = inherited.collect();

        while let Some(range) = self.ahead.pop_if(|range| range.start.0 <= row) {
            let column = range.start.1 as usize;
            let cell = own(column);
            if range.start.0 == row && !cell.0.is_null() {
                self.open.insert(column, (range.end.0, cell));
            }
        }
        inherited
    }
}
