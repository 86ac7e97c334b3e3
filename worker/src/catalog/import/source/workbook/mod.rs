//! xlsx: every visible sheet that has a header, cell by cell.

mod ids;
mod rows;
mod size;
mod survey;

use std::{
    fs::File,
    io::{BufReader, Read, Seek},
};

use calamine::{Reader, SheetType, SheetVisible, Xlsx};

use self::rows::{Rows, SheetRow};
use super::{
    Event, Outcome, Source,
    damage::{self, SAVE_IDS_AS_TEXT},
    header::{self, MOST_TITLE_ROWS, NO_HEADER},
};
use crate::catalog::import::mapping::Layout;

/// What became of a sheet.
#[derive(PartialEq)]
enum Sheet {
    Read,
    PassedOver,
}

/// Emits a table for each sheet that has one, and a note for each other sheet.
pub fn read(source: &mut Source, mut file: File) -> Outcome {
    // First, since opening the workbook already loads its shared texts.
    size::check(&mut file)?;
    let awaits_calculation = survey::awaits_calculation(&mut file)?;
    let file = BufReader::new(source.progress.wrap_read(file));
    let mut book = Xlsx::new(file).map_err(explain)?;

    let mut has_table = false;
    for sheet in book.sheets_metadata().to_vec() {
        let name = &sheet.name;
        let is_shown = sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet;
        let rows = is_shown.then(|| Rows::open(&mut book, name, awaits_calculation));
        if let Some(rows) = rows
            && read_sheet(source, rows?, name)? == Sheet::Read
        {
            has_table = true;
        } else {
            let note =
                format!("sheet {name:?} was not read, as it is hidden or has no known header");
            source.emit(Event::Note(note))?;
        }
    }
    if !has_table {
        return Err(NO_HEADER.into());
    }
    Ok(())
}

fn read_sheet(source: &mut Source, mut rows: Rows<impl Read + Seek>, name: &str) -> Outcome<Sheet> {
    let mut first_rows = Vec::new();
    while first_rows.len() < MOST_TITLE_ROWS
        && let Some(row) = rows.next_filled()?
    {
        first_rows.push(row);
    }

    let texts: Vec<_> = first_rows.iter().map(SheetRow::texts).collect();
    let Some(found) = header::find(source.mappings, &texts) else {
        return Ok(Sheet::PassedOver);
    };
    let below_header = first_rows.split_off(found.index + 1);
    let header = &first_rows[found.index];
    source.emit(Event::Table {
        sheet: Some(name.into()),
        header: header.texts(),
    })?;

    let layout = source.mappings.layout(header.texts())?;
    let mut below_header = below_header.into_iter();
    while let Some(mut row) = match below_header.next() {
        None => rows.next_filled()?,
        early => early,
    } {
        // A header that is repeated further down, as for a printed page, is no row.
        if row.cells != header.cells {
            let fault = show_ids(&mut row, &layout, &rows).err();
            source.emit(Event::Row {
                number: row.number,
                keys: None,
                cells: row.cells,
                fault,
            })?;
        }
    }
    Ok(Sheet::Read)
}

/// Replaces each id that is kept as a number with the text that the sheet shows.
fn show_ids(row: &mut SheetRow, layout: &Layout, rows: &Rows<impl Read + Seek>) -> Outcome {
    for column in layout.id_columns() {
        if let Some(style) = row.styles.remove(&column) {
            let shown =
                ids::as_shown(&row.cells[column], rows.format_of(style)).map_err(|why| {
                    let why = format!("{why}; {SAVE_IDS_AS_TEXT}");
                    damage::blame(&layout.header, row.number, column, &why)
                })?;
            row.cells[column] = shown.into();
        }
    }
    Ok(())
}

fn explain(error: impl std::fmt::Display) -> String {
    format!("it is not a readable xlsx workbook: {error}")
}
