//! CSV, with commas, semicolons, tabs or bars.

use std::io::Read;

use csv::{Reader, ReaderBuilder, StringRecord, Terminator};

use super::{
    Event, Outcome, REJECTS_COLUMN, Source,
    header::{self, Header, MOST_TITLE_ROWS, NO_HEADER},
    stray_quote,
    text::{Ration, Text},
};
use crate::catalog::import::mapping::Mappings;

/// Of two that give equally good headers, the later is taken.
const DELIMITERS: [u8; 4] = [b'\t', b',', b';', b'|'];

/// Added as a row after the last. The parser takes an open quote to the end without complaint, and
/// would then have this inside a cell.
const END: &str = "\u{4}end";

/// Emits the file's table, or its tables if it is a file of rejected rows.
pub fn read(source: &mut Source, text: Text<impl Read>) -> Outcome {
    let (dialect, found) = recognise(source.mappings, &text.head).ok_or(NO_HEADER)?;
    let newline = char::from(dialect.newline);
    let ending = format!("{newline}{END}{newline}");
    let mut rows = Rows::new(
        dialect.reader(text.all.chain(ending.as_bytes())),
        text.ration,
    );

    // Past the titles, and on to the header itself.
    for _ in 0..=found.index {
        if !rows.advance()? {
            return Ok(());
        }
    }
    let mut header = rows.record.clone();
    source.emit(table(&header))?;

    while rows.advance()? {
        let record = &rows.record;
        if record.as_slice().trim().is_empty() || *record == header {
            continue;
        }
        // A file of rejected rows has a header for each table that they came from.
        if &record[0] == REJECTS_COLUMN {
            header.clone_from(record);
            source.emit(table(&header))?;
            continue;
        }
        source.emit(Event::Row {
            number: rows.number as u32,
            keys: None,
            cells: record
                .iter()
                .map(|cell| cell.trim_end_matches('\r').into())
                .collect(),
            fault: swallowing(record, &header, dialect).or_else(|| misalignment(record, &header)),
        })?;
    }
    Ok(())
}

fn table(header: &StringRecord) -> Event {
    Event::Table {
        sheet: None,
        header: header.iter().map(|name| name.trim().into()).collect(),
    }
}

#[derive(Clone, Copy)]
struct Dialect {
    delimiter: u8,
    newline: u8,
}

impl Dialect {
    fn reader<R: Read>(self, text: R) -> Reader<R> {
        ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(self.delimiter)
            .terminator(Terminator::Any(self.newline))
            .from_reader(text)
    }

    fn first_rows(self, head: &str) -> Vec<Vec<String>> {
        let records = self.reader(head.as_bytes()).into_records();
        records
            .take(MOST_TITLE_ROWS)
            .filter_map(Result::ok)
            .map(|record| record.iter().map(String::from).collect())
            .collect()
    }
}

/// The dialect in which the header has the most known names, and that header.
fn recognise(mappings: &Mappings, head: &str) -> Option<(Dialect, Header)> {
    let newline = newline(head);
    let mut readings = Vec::new();
    for delimiter in DELIMITERS {
        let dialect = Dialect { delimiter, newline };
        if let Some(header) = header::find(mappings, &dialect.first_rows(head)) {
            readings.push((dialect, header));
        }
    }
    readings
        .into_iter()
        .max_by_key(|(_, header)| header.known_names)
}

/// CR if it ends lines by itself. A file with CRLF is split at LF, and its cells lose the CR later.
fn newline(head: &str) -> u8 {
    let before_first_lf = head.split('\n').next().unwrap_or_default();
    if before_first_lf.trim_end().contains('\r') {
        b'\r'
    } else {
        b'\n'
    }
}

/// A cursor over the rows, which reads each into the same buffer.
struct Rows<R> {
    reader: Reader<R>,
    ration: Ration,
    record: StringRecord,
    /// As a spreadsheet would number `record`: empty lines count, and lines inside a cell do not.
    number: u64,
    /// The line breaks inside all the cells so far.
    inner_lines: u64,
}

impl<R: Read> Rows<R> {
    fn new(reader: Reader<R>, ration: Ration) -> Self {
        Self {
            reader,
            ration,
            record: StringRecord::new(),
            number: 0,
            inner_lines: 0,
        }
    }

    /// Moves to the next row, and says whether there was one.
    fn advance(&mut self) -> Outcome<bool> {
        let next_number = self.number + 1;
        let was_read = self
            .reader
            .read_record(&mut self.record)
            .map_err(|error| format!("row {next_number}: {error}"))?;
        if !was_read || &self.record[0] == END {
            return Ok(false);
        }
        self.ration.renew();

        self.inner_lines += self.record.as_slice().matches('\n').count() as u64;
        let lines_read = self.reader.position().line() - 1;
        // The parser counts only LF, so in a file with CR alone the rows are simply counted.
        self.number = lines_read.saturating_sub(self.inner_lines).max(next_number);

        if self.record.as_slice().contains(END) {
            return Err(format!(
                "row {}: a quote is opened and never closed",
                self.number
            ));
        }
        Ok(true)
    }
}

fn swallowing(record: &StringRecord, header: &StringRecord, dialect: Dialect) -> Option<String> {
    let column = stray_quote::swallowing_column(record, header.len(), dialect.delimiter.into())?;
    Some(format!(
        "column {}: it begins with a quote that takes in the rows below; \
         remove that quote, or double it and put the cell in quotes",
        header.get(column)?.trim()
    ))
}

/// Why the cells seem to have slipped from under their names, if they do. Empty cells that are
/// added or left off at the end of a row do no harm by themselves.
fn misalignment(record: &StringRecord, header: &StringRecord) -> Option<String> {
    let has_slipped = if record.len() > header.len() {
        let mut extra = record.iter().skip(header.len());
        extra.any(|cell| !cell.trim().is_empty()) || has_split_number(record)
    } else {
        // A stray quote swallows separators and line breaks alike.
        record.len() < header.len() && record.as_slice().contains('\n')
    };
    has_slipped.then(|| {
        format!(
            "it has {} cells and the header has {}; check its quotes and separators",
            record.len(),
            header.len()
        )
    })
}

/// Whether two cells look like `11,000` written without its quotes.
fn has_split_number(record: &StringRecord) -> bool {
    let mut neighbours = record.iter().zip(record.iter().skip(1));
    neighbours.any(|(left, right)| {
        let leading_digits = right.bytes().take_while(u8::is_ascii_digit).count();
        left.ends_with(|c: char| c.is_ascii_digit()) && leading_digits == 3
    })
}
