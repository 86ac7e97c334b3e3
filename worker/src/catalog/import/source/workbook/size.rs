//! Refuses a workbook that would take too much memory or time to read.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek},
};

use super::explain;
use crate::catalog::import::source::{LONGEST_ROW, Outcome};

/// For the sheets and the pictures, which are streamed or never read.
const MOST_STREAMED: u64 = 512 << 20;
/// For the other parts, which are held in memory: the table of shared texts above all.
const MOST_HELD: u64 = 48 << 20;
const TOO_LARGE: &str =
    "it unpacks past the limit of 512 MiB of sheets and 48 MiB of shared texts; save it as CSV";

/// Each part is unpacked once to be sure, since the sizes that an archive declares may be false.
/// The file is left at its start.
pub fn check(file: &mut File) -> Outcome {
    let mut archive = zip::ZipArchive::new(BufReader::new(&mut *file)).map_err(explain)?;
    let mut left_to_stream = MOST_STREAMED;
    let mut left_to_hold = MOST_HELD;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(explain)?;
        let name = String::from_utf8_lossy(part.name_raw()).into_owned();
        let left = if name.contains("worksheets/") || name.contains("media/") {
            &mut left_to_stream
        } else {
            &mut left_to_hold
        };
        if part.size() > *left {
            return Err(TOO_LARGE.into());
        }
        // One byte more than is left is enough to show that the part does not fit.
        let size = unpacked_size(part.take(*left + 1), &name).map_err(|error| error.to_string())?;
        *left = left.checked_sub(size).ok_or(TOO_LARGE)?;
    }
    file.rewind().map_err(explain)
}

fn unpacked_size(mut part: impl Read, name: &str) -> io::Result<u64> {
    if name.ends_with(".xml") {
        io::copy(&mut part, &mut TextRun::default())
    } else {
        io::copy(&mut part, &mut io::sink())
    }
}

/// Discards the XML that it is given, and fails on a text that the XML reader would have to hold
/// past the limit on a row.
#[derive(Default)]
struct TextRun {
    /// The bytes since the last write that had a tag in it.
    length: usize,
}

impl io::Write for TextRun {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.contains(&b'<') {
            self.length = 0;
        } else {
            self.length += bytes.len();
        }
        if self.length > LONGEST_ROW {
            return Err(io::Error::other("a cell is past the limit of 4 MiB"));
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
