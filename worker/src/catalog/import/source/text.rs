//! A text file, decoded to UTF-8 as it is read, with a limit on how much one row may take.

use std::{
    cell::Cell,
    fs::File,
    io::{self, Cursor, Read, Seek},
    rc::Rc,
};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{EUC_KR, Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{LONGEST_ROW, Outcome};

/// How much is looked at to tell the encoding, the format and the header.
const HEAD_BYTES: u64 = 256 << 10;
/// A NUL among this many first bytes means that the file is not text in the supposed encoding.
const NUL_FREE_BYTES: usize = 8;

/// Decoded text, with its beginning at hand.
pub struct Text<R> {
    /// A copy of the beginning. It may end in the middle of a row.
    pub head: String,
    /// The whole text, the head included.
    pub all: R,
    /// Whoever reads `all` must renew this after each row.
    pub ration: Ration,
}

/// The bytes that the current row has taken, shared with the reader that a parser owns.
#[derive(Clone, Default)]
pub struct Ration(Rc<Cell<usize>>);

impl Ration {
    /// Starts the count for the next row.
    pub fn renew(&self) {
        self.0.set(0);
    }

    fn spend(&self, bytes: usize) -> io::Result<()> {
        let spent = self.0.get() + bytes;
        self.0.set(spent);
        if spent > LONGEST_ROW {
            return Err(io::Error::other(
                "a row is longer than the limit of 4 MiB, or a quote is never closed",
            ));
        }
        Ok(())
    }
}

/// Fails once one row has taken too much of it, so that a row is never buffered without end.
struct Rationed<R> {
    inner: R,
    ration: Ration,
}

impl<R: Read> Read for Rationed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        self.ration.spend(length)?;
        Ok(length)
    }
}

/// Reads the head at once, and the rest as it is asked for.
pub fn decode(bytes: impl Read, encoding: &'static Encoding) -> Outcome<Text<impl Read>> {
    let mut decoded = DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding))
        .strip_bom(true)
        .build(bytes);
    let mut head = Vec::new();
    decoded
        .by_ref()
        .take(HEAD_BYTES)
        .read_to_end(&mut head)
        .map_err(|error| error.to_string())?;
    if head.iter().take(NUL_FREE_BYTES).any(|byte| *byte == 0) {
        let why =
            "it is not text, or is UTF-16 with no byte order mark: then add --encoding utf-16le";
        return Err(why.into());
    }

    let ration = Ration::default();
    Ok(Text {
        head: String::from_utf8_lossy(&head).into(),
        all: Rationed {
            inner: Cursor::new(head).chain(decoded),
            ration: ration.clone(),
        },
        ration,
    })
}

/// The encoding that the byte order mark in `magic` names, or else UTF-8 or CP949 by the look of
/// the file. Any other guess is too unsure to act on.
pub fn recognise_encoding(file: &mut File, magic: &[u8]) -> Outcome<&'static Encoding> {
    if let Some((marked, _)) = Encoding::for_bom(magic) {
        return Ok(marked);
    }
    let guess = guess_encoding(file).map_err(|error| error.to_string())?;
    if guess != UTF_8 && guess != EUC_KR {
        return Err(format!(
            "it is neither UTF-8 nor CP949, and may be {} or damaged; say which with --encoding",
            guess.name()
        ));
    }
    Ok(guess)
}

/// ASCII says nothing, so this reads on to the first other byte, and one chunk more in case that
/// byte was near the end of its own. The file is left at its start.
fn guess_encoding(file: &mut File) -> io::Result<&'static Encoding> {
    const TELLING_CHUNKS: u32 = 2;

    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let mut chunk = Vec::new();
    let mut telling_chunks = 0;
    let mut ended = false;
    while !ended && telling_chunks < TELLING_CHUNKS {
        chunk.clear();
        ended = file.take(HEAD_BYTES).read_to_end(&mut chunk)? == 0;
        let is_past_ascii = detector.feed(&chunk, ended);
        if is_past_ascii {
            telling_chunks += 1;
        }
    }
    file.rewind()?;
    Ok(detector.guess(Some(b"kr"), Utf8Detection::Allow))
}
