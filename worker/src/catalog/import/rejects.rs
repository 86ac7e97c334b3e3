//! The file of rejected rows: each as it was read, with the reason beside it, ready to mend and import.

use std::{fs::File, io::BufWriter, path::Path};

use indicatif::ProgressBar;
use serde_json::Value;

use super::{
    Options,
    mapping::Mappings,
    scan::{Scanned, place},
    source::{Event, Outcome, REJECTS_COLUMN, Source},
};
use crate::catalog::spreadsheet::Sheet;

/// Reads the files again, as only PostgreSQL knew that some rows were bad.
pub fn write(path: &Path, options: &Options, mappings: &Mappings, scanned: &Scanned) -> Outcome {
    let failed = |error: std::io::Error| format!("cannot write {}: {error}", path.display());
    let mut sheet = File::create(path)
        .and_then(|file| Sheet::new(BufWriter::new(file)))
        .map_err(failed)?;
    let (mut parts, mut header, mut written) = (0, Vec::new(), None);
    let sink = &mut |event| {
        match event {
            Event::Table { header: names, .. } => (parts, header) = (parts + 1, names),
            Event::Records { .. } => parts += 1,
            Event::Note(_) => {}
            Event::Row {
                number,
                keys,
                cells,
                ..
            } => {
                let place = place(parts - 1, number);
                let Some(why) = scanned.rejections.get(&place) else {
                    return Ok(());
                };
                let names = keys.unwrap_or_else(|| header.clone());
                if written.as_ref() != Some(&names) {
                    let titles: Vec<Value> = [REJECTS_COLUMN]
                        .into_iter()
                        .chain(names.iter().map(String::as_str))
                        .map(Value::from)
                        .collect();
                    sheet.row(&titles).map_err(failed)?;
                    written = Some(names);
                }
                sheet
                    .row(
                        [&format!("{}, {why}", scanned.name(place)).into()]
                            .into_iter()
                            .chain(&cells),
                    )
                    .map_err(failed)?;
            }
        }
        Ok(())
    };
    let mut source = Source {
        mappings,
        encoding: options.encoding,
        progress: &ProgressBar::hidden(),
        sink,
    };
    options
        .files
        .iter()
        .try_for_each(|file| source.read(file))?;
    sheet.finish().map_err(failed)
}
