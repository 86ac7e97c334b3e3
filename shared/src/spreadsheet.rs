//! CSV that a spreadsheet opens as text: never as a formula, and never in the wrong encoding.

use std::io::{self, Write};

use serde_json::Value;

/// Without it, Excel reads the file in the system's own encoding.
const BYTE_ORDER_MARK: &str = "\u{feff}";
/// Tells a spreadsheet that the rest of the cell is text.
const GUARD: char = '\'';

/// Whether a spreadsheet might take the text for a formula. Guards that it already has are looked
/// past, so that such a text gets one more and reads back as it was.
fn could_run(text: &str) -> bool {
    let bare = text.trim_start_matches(GUARD).trim_start();
    bare.starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err()
}

/// Undoes the apostrophe that [`Sheet`] puts before a formula.
pub fn unguarded(text: &str) -> &str {
    match text.strip_prefix(GUARD) {
        Some(rest) if could_run(rest) => rest,
        _ => text,
    }
}

fn guarded(cell: &Value) -> String {
    match cell {
        Value::Null => String::new(),
        Value::String(text) if could_run(text) => format!("{GUARD}{text}"),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// A CSV file being written. Its rows may differ in length.
pub struct Sheet<W: Write>(csv::Writer<W>);

impl<W: Write> Sheet<W> {
    /// Starts the file.
    pub fn new(mut out: W) -> io::Result<Self> {
        out.write_all(BYTE_ORDER_MARK.as_bytes())?;
        let writer = csv::WriterBuilder::new()
            .flexible(true)
            .terminator(csv::Terminator::CRLF)
            .from_writer(out);
        Ok(Self(writer))
    }

    /// Writes one row. A null is an empty cell, and a list or an object is written as JSON.
    pub fn row<'a>(&mut self, cells: impl IntoIterator<Item = &'a Value>) -> io::Result<()> {
        self.0.write_record(cells.into_iter().map(guarded))?;
        Ok(())
    }

    /// Writes out what is buffered. Dropping the sheet would too, but would hide a failure.
    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}
