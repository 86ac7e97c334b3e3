//! CSV, with commas, semicolons, tabs or bars.

use std::io::Read;

use csv::{ReaderBuilder, StringRecord, Terminator};

use super::{Event, MOST_TITLE_ROWS, NO_HEADER, Outcome, REJECTS_COLUMN, Source, Text};

/// Added after the last row. The parser takes an open quote to the end without complaint, and would swallow this.
const END: &str = "\u{4}end";

/// Whether two cells look like `11,000` written without its quotes.
fn is_split_number(record: &StringRecord) -> bool {
    let digits = |cell: &str| cell.bytes().take_while(u8::is_ascii_digit).count();
    record
        .iter()
        .zip(record.iter().skip(1))
        .any(|(left, right)| left.ends_with(|c: char| c.is_ascii_digit()) && digits(right) == 3)
}

impl Source<'_> {
    pub(super) fn delimited(&mut self, text: Text<impl Read>) -> Outcome {
        let newline = if text
            .head
            .split('\n')
            .next()
            .unwrap_or_default()
            .trim_end()
            .contains('\r')
        {
            b'\r'
        } else {
            b'\n'
        };
        let builder = |delimiter| {
            let mut builder = ReaderBuilder::new();
            builder
                .has_headers(false)
                .flexible(true)
                .delimiter(delimiter)
                .terminator(Terminator::Any(newline));
            builder
        };
        let header_with = |delimiter: u8| {
            let records = builder(delimiter)
                .from_reader(text.head.as_bytes())
                .into_records()
                .take(MOST_TITLE_ROWS);
            let rows: Vec<_> = records
                .flatten()
                .map(|record| record.iter().map(String::from).collect())
                .collect();
            self.header_among(&rows)
                .map(|(index, known)| (known, delimiter, index))
        };
        let (_, delimiter, titles) = b",;\t|"
            .iter()
            .copied()
            .filter_map(header_with)
            .max()
            .ok_or(NO_HEADER)?;

        let table = |names: &StringRecord| Event::Table {
            sheet: None,
            header: names.iter().map(|name| name.trim().into()).collect(),
        };
        let ending = format!("{0}{END}{0}", char::from(newline));
        let mut reader = builder(delimiter).from_reader(text.all.chain(ending.as_bytes()));
        let (mut record, mut header, mut number, mut inner_lines) =
            (StringRecord::new(), StringRecord::new(), 0, 0);
        for index in 0.. {
            if !reader
                .read_record(&mut record)
                .map_err(|error| format!("row {}: {error}", number + 1))?
                || &record[0] == END
            {
                break;
            }
            text.used.set(0);
            // Rows are numbered as a spreadsheet would: empty lines count, and lines inside a cell do not.
            let lines = record.as_slice().matches('\n').count() as u64;
            inner_lines += lines;
            number = (reader.position().line() - 1)
                .saturating_sub(inner_lines)
                .max(number + 1);
            let fault = if record.as_slice().contains(END) {
                return Err(format!("row {number}: a quote is opened and never closed"));
            } else if index <= titles {
                if index == titles {
                    header.clone_from(&record);
                    (self.sink)(table(&record))?;
                }
                continue;
            } else if record.as_slice().trim().is_empty() || record == header {
                continue;
            } else if &record[0] == REJECTS_COLUMN {
                // A file of rejected rows has a header for each table that they came from.
                header.clone_from(&record);
                (self.sink)(table(&record))?;
                continue;
            } else if record
                .iter()
                .skip(header.len())
                .any(|cell| !cell.trim().is_empty())
                || record.len() > header.len() && is_split_number(&record)
                || record.len() < header.len() && lines > 0
            {
                Some(format!(
                    "it has {} cells and the header has {}; check its quotes and separators",
                    record.len(),
                    header.len()
                ))
            } else {
                None
            };
            let cells = record
                .iter()
                .map(|cell| cell.trim_end_matches('\r').into())
                .collect();
            (self.sink)(Event::Row {
                number: number as u32,
                keys: None,
                cells,
                fault,
            })?;
        }
        Ok(())
    }
}
