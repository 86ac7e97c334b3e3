//! Gathers a sheet's stream of cells into rows of JSON values.

use std::{
    collections::{BTreeMap, HashSet},
    io::{Read, Seek},
};

use calamine::{Cell, DataRef, ExcelDateTime, Xlsx, XlsxCellReader};
use chrono::TimeDelta;
use serde_json::Value;

use super::{
    explain,
    survey::{self, Merges},
};
use crate::catalog::import::source::{LONGEST_ROW, Outcome, damage::NO_RESULT};

/// As many as Excel has.
const MOST_COLUMNS: usize = 16_384;
/// What a cell that is not text counts towards the limit on a row.
const NUMBER_BYTES: usize = 8;

/// A row of a sheet.
pub struct SheetRow {
    /// From 1, as the spreadsheet shows it.
    pub number: u32,
    /// Up to the last cell that is not blank. The blank ones before it are null.
    pub cells: Vec<Value>,
    /// By column, the style of each cell that the sheet keeps as a number.
    pub styles: BTreeMap<usize, usize>,
}

impl SheetRow {
    fn set(&mut self, column: usize, value: Value, style: Option<usize>) {
        if self.cells.len() <= column {
            self.cells.resize(column + 1, Value::Null);
        }
        self.cells[column] = value;
        match style {
            Some(style) => self.styles.insert(column, style),
            None => self.styles.remove(&column),
        };
    }

    /// The row as a header would read. A cell that is not text is empty.
    pub fn texts(&self) -> Vec<String> {
        self.cells
            .iter()
            .map(|cell| cell.as_str().unwrap_or_default().into())
            .collect()
    }
}

/// A cursor over the rows of one sheet.
pub struct Rows<'a, R: Read + Seek> {
    sheet: &'a str,
    cells: XlsxCellReader<'a, R>,
    /// The first cell not yet in a row. Only a cell of the next row shows that a row has ended.
    ahead: Option<(Cell<DataRef<'a>>, usize)>,
    merges: Merges,
    unworked: HashSet<(u32, u32)>,
}

impl<'a, R: Read + Seek> Rows<'a, R> {
    /// Starts above the sheet's first row.
    pub fn open(book: &'a mut Xlsx<R>, sheet: &'a str, awaits_calculation: bool) -> Outcome<Self> {
        let merges = Merges::of(book, sheet)?;
        let unworked = survey::unworked_formulas(book, sheet, awaits_calculation)?;
        let mut cells = book.worksheet_cells_reader(sheet).map_err(explain)?;
        let ahead = cells.next_cell_with_style_id().map_err(explain)?;
        Ok(Self {
            sheet,
            cells,
            ahead,
            merges,
            unworked,
        })
    }

    /// The format code of a style's numbers.
    pub fn format_of(&self, style: usize) -> &str {
        let style = self.cells.styles().get(style);
        let format = style.and_then(|style| style.number_format.as_ref());
        format.map_or("", |format| &format.format_code)
    }

    /// The next row that is not blank.
    pub fn next_filled(&mut self) -> Outcome<Option<SheetRow>> {
        while let Some((cell, _)) = &self.ahead {
            let (row_index, _) = cell.get_position();
            let mut row = self.gather(row_index)?;
            let inherited = self.merges.advance(row_index, |column| {
                let value = row.cells.get(column).cloned().unwrap_or_default();
                (value, row.styles.get(&column).copied())
            });
            if !row.cells.is_empty() {
                for (column, (value, style)) in inherited {
                    row.set(column, value, style);
                }
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    fn gather(&mut self, row_index: u32) -> Outcome<SheetRow> {
        let number = row_index + 1;
        let mut gathered = SheetRow {
            number,
            cells: Vec::new(),
            styles: BTreeMap::new(),
        };
        let mut bytes = 0;
        while let Some((cell, style)) = &self.ahead {
            let (row, column) = cell.get_position();
            if row != row_index {
                break;
            }
            let stored = match self.unworked.contains(&(row, column)) {
                true => &DataRef::SharedString(NO_RESULT),
                false => cell.get_value(),
            };
            let column = column as usize;
            let value = value(stored);
            bytes += value.as_str().map_or(NUMBER_BYTES, str::len);
            if bytes > LONGEST_ROW || column >= MOST_COLUMNS {
                return Err(format!(
                    "sheet {:?} row {number} is past the limit of 4 MiB or 16,384 columns",
                    self.sheet
                ));
            }
            if !is_blank(&value) {
                let is_a_number = value.is_number() || matches!(stored, DataRef::DateTime(_));
                gathered.set(column, value, is_a_number.then_some(*style));
            }
            self.ahead = self.cells.next_cell_with_style_id().map_err(explain)?;
        }
        Ok(gathered)
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        _ => false,
    }
}

fn value(cell: &DataRef) -> Value {
    match cell {
        DataRef::Empty => Value::Null,
        DataRef::Int(number) => (*number).into(),
        DataRef::Float(number) => (*number).into(),
        DataRef::Bool(flag) => (*flag).into(),
        DataRef::SharedString(text) => (*text).into(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.as_str().into()
        }
        DataRef::Error(error) => error.to_string().into(),
        DataRef::DateTime(moment) => moment_value(moment),
    }
}

/// A time, a date or both, as text. One that is outside the calendar stays a number.
fn moment_value(moment: &ExcelDateTime) -> Value {
    let days = moment.as_f64();
    let form = if days < 1.0 {
        "%H:%M"
    } else if days.fract() == 0.0 {
        "%F"
    } else {
        "%F %H:%M"
    };
    // As a fraction of a day, 19:30 may have become 19:29:59.99, and the form drops the seconds.
    let nudged = moment
        .as_datetime()
        .and_then(|moment| moment.checked_add_signed(TimeDelta::seconds(1)));
    match nudged {
        Some(moment) => moment.format(form).to_string().into(),
        None => days.into(),
    }
}
