//! The rows of the enriching files.

use indicatif::ProgressBar;
use serde_json::Value;

use crate::catalog::import::{
    Options,
    findings::{Findings, Part},
    mapping::{Field, Layout, Mappings},
    row::{Addition, Row},
    scan::remark_on,
    source::{Event, Outcome, read_file},
    values::Read,
};

/// The rows are matched in memory, so there is a limit to them.
const MOST_ROWS: usize = 200_000;

/// A good row.
pub struct Line {
    /// Such as `sights.csv row 14`.
    pub place: String,
    pub addition: Addition,
}

/// The good rows of every file, and what is wrong with the others.
pub fn read(
    options: &Options,
    mappings: &Mappings,
    progress: &ProgressBar,
) -> Outcome<(Vec<Line>, Findings)> {
    let mut reader = Reader {
        mappings,
        layout: None,
        label: String::new(),
        lines: Vec::new(),
        findings: Findings::default(),
    };
    for path in &options.files {
        let file = path.display().to_string();
        read_file(path, options, mappings, progress, |event| {
            reader.take(&file, event)
        })?;
    }
    Ok((reader.lines, reader.findings))
}

struct Reader<'a> {
    mappings: &'a Mappings,
    layout: Option<Layout<'a>>,
    /// What stands before the number of a row in the current part.
    label: String,
    lines: Vec<Line>,
    findings: Findings,
}

impl<'a> Reader<'a> {
    fn take(&mut self, file: &str, event: Event) -> Outcome {
        match event {
            Event::Note(note) => self.findings.notes.push(format!("{file}: {note}.")),
            Event::Records { unit } => self.begin_part(format!("{file} {unit}")),
            Event::Table { sheet, header } => {
                let sheet = sheet.map(|name| format!("sheet {name:?} "));
                self.begin_part(format!("{file} {}row", sheet.unwrap_or_default()));
                let layout = self.lay_out(header)?;
                let remark = remark_on(&layout).map(|remark| format!("{file}: {remark}."));
                self.findings.notes.extend(remark);
                self.layout = Some(layout);
            }
            Event::Row {
                number,
                keys,
                cells,
                fault,
            } => match fault.map_or_else(|| self.addition(keys, &cells), Err) {
                Ok(addition) => self.lines.push(Line {
                    place: format!("{} {number}", self.label),
                    addition,
                }),
                Err(why) => self.findings.reject(self.findings.place(number), &why)?,
            },
        }
        if self.lines.len() > MOST_ROWS {
            return Err("there are more than 200,000 rows; split the file".into());
        }
        Ok(())
    }

    fn begin_part(&mut self, label: String) {
        self.label.clone_from(&label);
        self.findings.begin_part(Part {
            label,
            absent: Vec::new(),
            amends: None,
        });
    }

    fn lay_out(&self, header: Vec<String>) -> Outcome<Layout<'a>> {
        let layout = self.mappings.layout(header)?;
        for field in [Field::Name, Field::Lat, Field::Lng] {
            if !layout.has(field) {
                return Err(format!(
                    "no column holds the {field}, which a row is matched by; \
                     name one so, or use --mapping"
                ));
            }
        }
        Ok(layout)
    }

    fn addition(&mut self, keys: Option<Vec<String>>, cells: &[Value]) -> Read<Addition> {
        if let Some(keys) = keys
            && self.layout.as_ref().is_none_or(|last| last.header != keys)
        {
            self.layout = Some(self.lay_out(keys)?);
        }
        let layout = self.layout.as_ref().ok_or("it has no header")?;
        Addition::read(&Row { layout, cells }, &mut self.findings.doubts)
    }
}
