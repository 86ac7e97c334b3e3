//! Text that comes from outside.

use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;

use super::{Error, Result};

const LONGEST_LABEL: usize = 200;

/// The composed form, in which all text is stored and compared.
pub fn nfc(text: &str) -> String {
    text.nfc().collect()
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> [u8; 32] {
    Sha256::digest(bytes).into()
}

/// Whether it is made only of letters, digits, `_` and `-`.
pub fn is_plain(name: &str) -> bool {
    let is_legal = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    !name.is_empty() && name.chars().all(is_legal)
}

/// Checks an id or a name that came from outside, and returns it in NFC.
pub fn label(field: &str, text: &str) -> Result<String> {
    let text = nfc(text);
    let is_blank = text.trim().is_empty();
    let is_too_long = text.chars().count() > LONGEST_LABEL;
    if is_blank || is_too_long || text.contains(char::is_control) {
        let rule =
            format!("expected 1 to {LONGEST_LABEL} characters, none of them a control character");
        return Err(Error::invalid(field, rule));
    }
    Ok(text)
}

/// Checks a text that is to be looked for in any case, and returns it in lower case. It may be empty.
pub fn needle(field: &str, text: &str) -> Result<String> {
    match text.trim() {
        "" => Ok(String::new()),
        text => Ok(label(field, text)?.to_lowercase()),
    }
}
