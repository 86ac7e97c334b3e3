//! The file of rejected rows: each as it was read, with the reason beside it, ready to mend and
//! import.

use std::{
    fs::File,
    io::{self, BufWriter},
    iter,
    path::Path,
};

use indicatif::ProgressBar;
use serde_json::Value;
use waypost_shared::spreadsheet::Sheet;

use super::{
    Options,
    findings::{Findings, Place},
    mapping::Mappings,
    source::{Event, Outcome, REJECTS_COLUMN, Source},
};

/// Reads the files again, as only PostgreSQL knew that some rows were bad.
pub fn write(path: &Path, options: &Options, mappings: &Mappings, findings: &Findings) -> Outcome {
    let failed = |error: io::Error| format!("cannot write {}: {error}", path.display());
    let mut rejects = RejectsFile::create(path, findings).map_err(failed)?;
    let mut source = Source {
        mappings,
        encoding: options.encoding,
        progress: &ProgressBar::hidden(),
        sink: &mut |event| rejects.take(event).map_err(failed),
    };
    for file in &options.files {
        source.read(file)?;
    }
    rejects.sheet.finish().map_err(failed)
}

/// Follows a reading of the files, and copies out the rows that were rejected.
struct RejectsFile<'a> {
    sheet: Sheet<BufWriter<File>>,
    findings: &'a Findings,
    /// Counted as the first reading counted them, so that each row has the same place again.
    parts_begun: usize,
    /// The header of the table that is being read.
    table_header: Vec<String>,
    /// The latest header in the sheet. A row with other columns needs a new one above it.
    written_header: Option<Vec<String>>,
}

impl<'a> RejectsFile<'a> {
    fn create(path: &Path, findings: &'a Findings) -> io::Result<Self> {
        let file = File::create(path)?;
        Ok(Self {
            sheet: Sheet::new(BufWriter::new(file))?,
            findings,
            parts_begun: 0,
            table_header: Vec::new(),
            written_header: None,
        })
    }

    fn take(&mut self, event: Event) -> io::Result<()> {
        match event {
            Event::Table { header, .. } => {
                self.parts_begun += 1;
                self.table_header = header;
            }
            Event::Records { .. } => self.parts_begun += 1,
            Event::Row {
                number,
                keys,
                cells,
                ..
            } => self.copy_if_rejected(number, keys, &cells)?,
            Event::Note(_) => {}
        }
        Ok(())
    }

    fn copy_if_rejected(
        &mut self,
        number: u32,
        keys: Option<Vec<String>>,
        cells: &[Value],
    ) -> io::Result<()> {
        let place = Place {
            part: self.parts_begun - 1,
            row: number,
        };
        let Some(rejection) = self.findings.rejection(place) else {
            return Ok(());
        };
        let header = keys.unwrap_or_else(|| self.table_header.clone());
        if self.written_header.as_ref() != Some(&header) {
            self.write_header(header)?;
        }
        let reason = Value::from(rejection);
        self.sheet.row(iter::once(&reason).chain(cells))
    }

    fn write_header(&mut self, header: Vec<String>) -> io::Result<()> {
        let mut titles = vec![Value::from(REJECTS_COLUMN)];
        titles.extend(header.iter().map(|name| Value::from(name.as_str())));
        self.written_header = Some(header);
        self.sheet.row(&titles)
    }
}
