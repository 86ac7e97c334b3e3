//! xlsx: every visible sheet that has a header, cell by cell.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek},
};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use serde_json::Value;

use super::{Event, LONGEST_ROW, MOST_TITLE_ROWS, NO_HEADER, Outcome, Source};

const MOST_UNPACKED: u64 = 512 << 20;
/// Every part but the sheets is held in memory, the table of shared texts above all.
const MOST_HELD: u64 = 48 << 20;
const MOST_COLUMNS: usize = 16_384;

fn explain(error: impl std::fmt::Display) -> String {
    format!("it is not a readable xlsx workbook: {error}")
}

/// Discards what it is given, and fails on a text that the XML reader would have to hold past the limit on a row.
struct TextRun {
    length: usize,
    is_xml: bool,
}

impl io::Write for TextRun {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.length = if bytes.contains(&b'<') || !self.is_xml {
            0
        } else {
            self.length + bytes.len()
        };
        if self.length > LONGEST_ROW {
            Err(io::Error::other("a cell is past the limit of 4 MiB"))
        } else {
            Ok(bytes.len())
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Each part is unpacked once to be sure, since the sizes that an archive declares may be false.
fn check_size(file: &mut File) -> Outcome {
    let (mut archive, mut left) = (
        zip::ZipArchive::new(BufReader::new(&mut *file)).map_err(explain)?,
        [MOST_HELD, MOST_UNPACKED],
    );
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(explain)?;
        let name = String::from_utf8_lossy(part.name_raw()).into_owned();
        let left = &mut left[usize::from(name.contains("worksheets/") || name.contains("media/"))];
        let size = if part.size() > *left {
            part.size()
        } else {
            io::copy(
                &mut part.take(*left + 1),
                &mut TextRun {
                    length: 0,
                    is_xml: name.ends_with(".xml"),
                },
            )
            .map_err(|error| error.to_string())?
        };
        *left = left
            .checked_sub(size)
            .ok_or("it unpacks past the limit of 512 MiB of sheets and 48 MiB of shared texts; save it as CSV")?;
    }
    file.rewind().map_err(explain)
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
        DataRef::DateTime(moment) => {
            let form = if moment.as_f64() < 1.0 {
                "%H:%M"
            } else if moment.as_f64().fract() == 0.0 {
                "%F"
            } else {
                "%F %H:%M"
            };
            let rounded = moment
                .as_datetime()
                .and_then(|moment| moment.checked_add_signed(chrono::Duration::seconds(1)));
            rounded.map_or_else(
                || moment.as_f64().into(),
                |moment| moment.format(form).to_string().into(),
            )
        }
    }
}

impl Source<'_> {
    pub(super) fn workbook(&mut self, mut file: File) -> Outcome {
        check_size(&mut file)?;
        let mut book = Xlsx::new(BufReader::new(self.progress.wrap_read(file))).map_err(explain)?;
        let mut tables = 0;
        for sheet in book.sheets_metadata().to_vec() {
            let is_shown =
                sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet;
            if is_shown && self.sheet(&mut book, &sheet.name)? {
                tables += 1;
            } else {
                (self.sink)(Event::Note(format!(
                    "sheet {:?} was not read, as it is hidden or has no known header",
                    sheet.name
                )))?;
            }
        }
        if tables == 0 {
            Err(NO_HEADER.into())
        } else {
            Ok(())
        }
    }

    fn sheet(&mut self, book: &mut Xlsx<impl Read + Seek>, name: &str) -> Outcome<bool> {
        let mut cells = book.worksheet_cells_reader(name).map_err(explain)?;
        let mut ahead = cells.next_cell().map_err(explain)?;
        let mut next_row = || -> Outcome<Option<(u32, Vec<Value>)>> {
            let Some((row, _)) = ahead.as_ref().map(|cell| cell.get_position()) else {
                return Ok(None);
            };
            let (mut values, mut size) = (Vec::new(), 0);
            while let Some(cell) = ahead.as_ref().filter(|cell| cell.get_position().0 == row) {
                let (column, value) = (cell.get_position().1 as usize, value(cell.get_value()));
                size += value.as_str().map_or(8, str::len);
                if size > LONGEST_ROW || column >= MOST_COLUMNS {
                    return Err(format!(
                        "sheet {name:?} row {} is past the limit of 4 MiB or 16,384 columns",
                        row + 1
                    ));
                } else if !value.is_null()
                    && value.as_str().is_none_or(|text| !text.trim().is_empty())
                {
                    values.resize(values.len().max(column + 1), Value::Null);
                    values[column] = value;
                }
                ahead = cells.next_cell().map_err(explain)?;
            }
            Ok(Some((row + 1, values)))
        };
        let mut rows = std::iter::from_fn(|| next_row().transpose())
            .filter(|row| !matches!(row, Ok((_, cells)) if cells.is_empty()));
        let first: Vec<_> = rows
            .by_ref()
            .take(MOST_TITLE_ROWS)
            .collect::<Outcome<_>>()?;
        let texts = |(_, cells): &(u32, Vec<Value>)| {
            cells
                .iter()
                .map(|cell| cell.as_str().unwrap_or_default().into())
                .collect()
        };
        let mut names: Vec<_> = first.iter().map(texts).collect();
        let Some((index, _)) = self.header_among(&names) else {
            return Ok(false);
        };
        (self.sink)(Event::Table {
            sheet: Some(name.into()),
            header: names.swap_remove(index),
        })?;
        let header = first[index].1.clone();
        for row in first.into_iter().skip(index + 1).map(Ok).chain(rows) {
            let (number, cells) = row?;
            if cells != header {
                (self.sink)(Event::Row {
                    number,
                    keys: None,
                    cells,
                    fault: None,
                })?;
            }
        }
        Ok(true)
    }
}
