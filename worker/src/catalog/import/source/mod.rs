//! Files of any supported format, read as a stream of headers and rows in bounded memory.
//!
//! A file's content says more about its format than its name does. The same file always gives the
//! same events, which lets the rejected rows be found again by reading it a second time.

pub mod damage;
mod delimited;
mod header;
mod json;
mod stray_quote;
mod text;
mod workbook;

use std::{
    fs::File,
    io::{self, Read, Seek},
    path::Path,
};

use encoding_rs::Encoding;
use indicatif::ProgressBar;
use serde_json::Value;

use self::json::Named;
use super::{Options, mapping::Mappings};

/// The first column of a file of rejected rows.
pub const REJECTS_COLUMN: &str = "rejected_because";
/// In bytes.
const LONGEST_ROW: usize = 4 << 20;

/// How an xlsx workbook begins.
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
/// How an xls workbook begins, and an xlsx one with a password.
const OLE_MAGIC: &[u8] = b"\xd0\xcf\x11\xe0";

/// Why a whole file cannot be read.
pub type Outcome<T = ()> = Result<T, String>;

/// What reading a file comes upon. A `Table` or `Records` always comes before the first row.
pub enum Event {
    /// A table starts. Only a workbook names it.
    Table {
        sheet: Option<String>,
        header: Vec<String>,
    },
    /// JSON records start, each with its own keys. `unit` is what they are counted in.
    Records { unit: &'static str },
    /// A row of a table, or a record.
    Row {
        /// From 1, as someone who opens the file would count.
        number: u32,
        /// A record's own header. The row of a table has none.
        keys: Option<Vec<String>>,
        cells: Vec<Value>,
        /// Why the row is bad, if its very shape is wrong.
        fault: Option<String>,
    },
    /// Something that was passed over, for the report.
    Note(String),
}

/// Reads files, and hands what it finds in them to `sink`.
pub struct Source<'a> {
    /// Tells a header or a record from what surrounds it.
    pub mappings: &'a Mappings,
    /// `None` has it recognised from each file.
    pub encoding: Option<&'static Encoding>,
    /// Moves on by the bytes that are read.
    pub progress: &'a ProgressBar,
    /// An error from it ends the reading.
    pub sink: &'a mut dyn FnMut(Event) -> Outcome,
}

/// Reads one of the files of an import. An error names it.
pub fn read_file(
    path: &Path,
    options: &Options,
    mappings: &Mappings,
    progress: &ProgressBar,
    mut sink: impl FnMut(Event) -> Outcome,
) -> Outcome {
    let mut source = Source {
        mappings,
        encoding: options.encoding,
        progress,
        sink: &mut sink,
    };
    source
        .read(path)
        .map_err(|why| format!("{}: {why}", path.display()))
}

impl Source<'_> {
    /// Reads one file to its end.
    pub fn read(&mut self, path: &Path) -> Outcome {
        let mut file = File::open(path).map_err(|error| error.to_string())?;
        let magic =
            peek_magic(&mut file).map_err(|error| format!("{error}; it must be a regular file"))?;
        match &magic[..] {
            ZIP_MAGIC => workbook::read(self, file),
            OLE_MAGIC => {
                Err("it is an old or password-protected workbook; save it as xlsx or CSV".into())
            }
            _ => self.read_text(path, file, &magic),
        }
    }

    fn read_text(&mut self, path: &Path, mut file: File, magic: &[u8]) -> Outcome {
        let encoding = match self.encoding {
            Some(stated) => stated,
            None => text::recognise_encoding(&mut file, magic)?,
        };
        let text = text::decode(self.progress.wrap_read(file), encoding)?;
        let start = text.head.trim_start();
        if start.is_empty() {
            return Err("it is empty".into());
        }

        let extension = path.extension().unwrap_or_default();
        match extension.to_string_lossy().to_lowercase().as_str() {
            "jsonl" | "ndjson" => json::read(self, text, Named::JsonLines),
            "json" => json::read(self, text, Named::Otherwise),
            _ if looks_like_json(start) => json::read(self, text, Named::Otherwise),
            _ => delimited::read(self, text),
        }
    }

    fn emit(&mut self, event: Event) -> Outcome {
        (self.sink)(event)
    }
}

/// The file's first bytes. It is left at its start.
fn peek_magic(file: &mut File) -> io::Result<Vec<u8>> {
    let mut magic = Vec::new();
    file.take(ZIP_MAGIC.len() as u64).read_to_end(&mut magic)?;
    file.rewind()?;
    Ok(magic)
}

/// A bracket alone is not enough, since the title above a table may begin with one.
fn looks_like_json(start: &str) -> bool {
    match start.strip_prefix('[') {
        Some(items) => items.trim_start().starts_with(['{', ']']),
        None => start.starts_with('{'),
    }
}
