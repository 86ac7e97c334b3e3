//! CSV that a spreadsheet opens as text: never as a formula, and never in the wrong encoding.

use std::io::Write;

fn could_run(text: &str) -> bool {
    text.trim_start_matches('\'')
        .trim_start()
        .starts_with(['=', '+', '-', '@'])
        && text.parse::<f64>().is_err()
}

/// Undoes the apostrophe that [`Sheet`] puts before a formula.
pub fn unguarded(text: &str) -> &str {
    text.strip_prefix('\'')
        .filter(|rest| could_run(rest))
        .unwrap_or(text)
}

pub struct Sheet<W: Write>(csv::Writer<W>);

impl<W: Write> Sheet<W> {
    pub fn new(mut out: W) -> std::io::Result<Self> {
        out.write_all("\u{feff}".as_bytes())?;
        Ok(Self(
            csv::WriterBuilder::new()
                .flexible(true)
                .terminator(csv::Terminator::CRLF)
                .from_writer(out),
        ))
    }

    pub fn row<'a>(
        &mut self,
        cells: impl IntoIterator<Item = &'a serde_json::Value>,
    ) -> std::io::Result<()> {
        let text = |cell: &serde_json::Value| match cell {
            serde_json::Value::Null => String::new(),
            serde_json::Value::String(text) if could_run(text) => format!("'{text}"),
            serde_json::Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        Ok(self.0.write_record(cells.into_iter().map(text))?)
    }

    pub fn finish(mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}
