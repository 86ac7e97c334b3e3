//! Where a page of results ended.

use base64::{Engine as _, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use crate::platform::{Error, Result};

/// The last hit of a page.
pub struct Cursor {
    /// What it was sorted by.
    pub score: f64,
    pub id: String,
}

impl Cursor {
    /// At a hit as the engine gave it.
    pub fn at(hit: &Value) -> Option<Self> {
        Some(Self {
            score: hit["sort"][0].as_f64()?,
            id: hit["sort"][1].as_str()?.into(),
        })
    }

    /// The score travels as its bits, since it must come back exactly.
    pub fn encode(&self) -> String {
        let json = json!([self.score.to_bits(), self.id]);
        BASE64_URL_SAFE_NO_PAD.encode(json.to_string())
    }

    pub fn decode(text: &str) -> Result<Self> {
        let wrong = || Error::invalid("cursor", "it is not the `next` of an earlier page");
        let json = BASE64_URL_SAFE_NO_PAD
            .decode(text)
            .map_err(|error| wrong().caused_by(error))?;
        let (bits, id) = serde_json::from_slice(&json).map_err(|error| wrong().caused_by(error))?;
        let score = f64::from_bits(bits);
        if !score.is_finite() {
            return Err(wrong());
        }
        Ok(Self { score, id })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cursor(score: f64) -> String {
        let id = "p-1".into();
        Cursor { score, id }.encode()
    }

    #[test]
    fn a_score_comes_back_exactly() {
        let read = Cursor::decode(&cursor(0.1 + 0.2)).unwrap();
        assert_eq!(read.score, 0.1 + 0.2);
        assert_eq!(read.id, "p-1");
    }

    #[test]
    fn a_cursor_that_no_page_gave_is_refused() {
        assert!(Cursor::decode("not a cursor").is_err());
        assert!(Cursor::decode(&cursor(f64::NAN)).is_err());
    }
}
