//! xlsx: every visible sheet that has a header, cell by cell.

mod rows;
mod size;

use std::{
    fs::File,
    io::{BufReader, Read, Seek},
};

use calamine::{Reader, SheetType, SheetVisible, Xlsx};

use self::rows::{Rows, SheetRow};
use super::{
    Event, Outcome, Source,
    header::{self, MOST_TITLE_ROWS, NO_HEADER},
};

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
    let file = BufReader::new(source.progress.wrap_read(file));
    let mut book = Xlsx::new(file).map_err(explain)?;

    let mut has_table = false;
    for sheet in book.sheets_metadata().to_vec() {
        let name = &sheet.name;
        let is_shown = sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet;
        if is_shown && read_sheet(source, &mut book, name)? == Sheet::Read {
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

fn read_sheet(
    source: &mut Source,
    book: &mut Xlsx<impl Read + Seek>,
    name: &str,
) -> Outcome<Sheet> {
    let mut rows = Rows::open(book, name)?;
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

    for row in below_header {
        emit_row(source, row, header)?;
    }
    while let Some(row) = rows.next_filled()? {
        emit_row(source, row, header)?;
    }
    Ok(Sheet::Read)
}

/// A header that is repeated further down, as for a printed page, is no row.
fn emit_row(source: &mut Source, row: SheetRow, header: &SheetRow) -> Outcome {
    if row.cells == header.cells {
        return Ok(());
    }
    source.emit(Event::Row {
        number: row.number,
        keys: None,
        cells: row.cells,
        fault: None,
    })
}

fn explain(error: impl std::fmt::Display) -> String {
    format!("it is not a readable xlsx workbook: {error}")
}
