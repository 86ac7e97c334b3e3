//! Files of any supported format, read as a stream of headers and rows in bounded memory.

mod delimited;
mod json;
mod workbook;

use std::{
    cell::Cell,
    fs::File,
    io::{self, Cursor, Read, Seek},
    path::Path,
    rc::Rc,
};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{EUC_KR, Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::ProgressBar;
use serde_json::Value;

use super::mapping::Mappings;

pub const REJECTS_COLUMN: &str = "rejected_because";
const LONGEST_ROW: usize = 4 << 20;
/// How much is looked at to tell the encoding, the format and the header.
const HEAD: u64 = 256 << 10;
/// A header is looked for among this many rows.
const MOST_TITLE_ROWS: usize = 50;

/// Why a whole file cannot be read.
pub type Outcome<T = ()> = Result<T, String>;

pub enum Event {
    /// A table starts. Only a workbook names it.
    Table {
        sheet: Option<String>,
        header: Vec<String>,
    },
    /// JSON records start, each with its own keys. `unit` is what they are counted in.
    Records {
        unit: &'static str,
    },
    Row {
        number: u32,
        keys: Option<Vec<String>>,
        cells: Vec<Value>,
        fault: Option<String>,
    },
    Note(String),
}

pub struct Source<'a> {
    pub mappings: &'a Mappings,
    pub encoding: Option<&'static Encoding>,
    pub progress: &'a ProgressBar,
    pub sink: &'a mut dyn FnMut(Event) -> Outcome,
}

/// Fails once one row has taken too much of it, so that a row is never buffered without end.
struct Rationed<R> {
    inner: R,
    used: Rc<Cell<usize>>,
}

impl<R: Read> Read for Rationed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        self.used.set(self.used.get() + length);
        if self.used.get() > LONGEST_ROW {
            return Err(io::Error::other(
                "a row is longer than the limit of 4 MiB, or a quote is never closed",
            ));
        }
        Ok(length)
    }
}

/// Decoded text, with its beginning at hand. Readers reset `used` after each row.
struct Text<R> {
    head: String,
    all: R,
    used: Rc<Cell<usize>>,
}

fn recognise(file: &mut File) -> io::Result<&'static Encoding> {
    let (mut detector, mut chunk, mut past_ascii) = (
        EncodingDetector::new(Iso2022JpDetection::Deny),
        Vec::new(),
        0,
    );
    while past_ascii < 2 {
        chunk.clear();
        let ended = file.take(HEAD).read_to_end(&mut chunk)? == 0;
        past_ascii += 2 * usize::from(ended) + usize::from(detector.feed(&chunk, ended));
    }
    file.rewind()?;
    Ok(detector.guess(Some(b"kr"), Utf8Detection::Allow))
}

impl Source<'_> {
    pub fn read(&mut self, path: &Path) -> Outcome {
        let failed = |error: io::Error| error.to_string();
        let (mut file, mut magic) = (File::open(path).map_err(failed)?, Vec::new());
        file.by_ref()
            .take(4)
            .read_to_end(&mut magic)
            .and_then(|_| file.rewind())
            .map_err(|error| format!("{error}; it must be a regular file"))?;
        match &magic[..] {
            b"PK\x03\x04" => return self.workbook(file),
            b"\xd0\xcf\x11\xe0" => {
                return Err(
                    "it is an old or password-protected workbook; save it as xlsx or CSV".into(),
                );
            }
            _ => {}
        }
        let stated = self
            .encoding
            .or(Encoding::for_bom(&magic).map(|(encoding, _)| encoding));
        let encoding = stated.map_or_else(|| recognise(&mut file).map_err(failed), Ok)?;
        if stated.is_none() && encoding != UTF_8 && encoding != EUC_KR {
            return Err(format!(
                "it is neither UTF-8 nor CP949, and may be {} or damaged; say which with --encoding",
                encoding.name()
            ));
        }
        let mut decoded = DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding))
            .strip_bom(true)
            .build(self.progress.wrap_read(file));
        let mut head = Vec::new();
        decoded
            .by_ref()
            .take(HEAD)
            .read_to_end(&mut head)
            .map_err(failed)?;
        if head.iter().take(8).any(|byte| *byte == 0) {
            return Err("it is not text, or is UTF-16 with no byte order mark: then add --encoding utf-16le".into());
        }
        let used = Rc::default();
        let text = Text {
            head: String::from_utf8_lossy(&head).into(),
            all: Rationed {
                inner: Cursor::new(head).chain(decoded),
                used: Rc::clone(&used),
            },
            used,
        };
        let extension = path
            .extension()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        let start = text.head.trim_start();
        let is_json = start.starts_with('{')
            || start
                .strip_prefix('[')
                .is_some_and(|rest| rest.trim_start().starts_with(['{', ']']));
        match &*extension {
            _ if start.is_empty() => Err("it is empty".into()),
            "jsonl" | "ndjson" => self.json(text, true),
            other if is_json || other == "json" => self.json(text, false),
            _ => self.delimited(text),
        }
    }

    /// Which of the first rows is the header, and how many of its names are known.
    fn header_among(&self, rows: &[Vec<String>]) -> Option<(usize, usize)> {
        let known = rows
            .iter()
            .map(|row| self.mappings.known(row.iter().map(String::as_str)))
            .enumerate();
        // Three names make a header. Two may be a title such as "지역, 날짜", so they count only if nothing has more.
        known
            .filter(|(_, known)| *known >= 2)
            .min_by_key(|(_, known)| std::cmp::Reverse(*known.min(&3)))
    }
}

const NO_HEADER: &str = "none of its first 50 rows names columns such as id, category, name and region; add a header, or use --mapping";
