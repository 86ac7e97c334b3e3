//! What each vendor of chat models must do, and the means to read replies of any shape.

use serde_json::Value;

use super::Tokens;
use crate::platform::settings::{Structure, Writer};

/// The name of the schema, or of the forced tool.
pub const ANSWER: &str = "answer";

pub trait Vendor: Send + Sync {
    fn request(&self, turn: &Turn) -> Call;

    /// Whatever the body lacks reads as empty, and then fails as an answer that cannot be used.
    fn reply(&self, body: &Value) -> Said;
}

/// A question, in no vendor's form.
pub struct Turn<'a> {
    pub settings: &'a Writer,
    /// It stands in for the one in `settings`.
    pub output: Structure,
    pub model: &'a str,
    pub system: String,
    pub user: String,
    pub schema: &'a Value,
}

/// What to post, and where under the vendor's URL.
pub struct Call {
    pub path: String,
    pub body: Value,
}

/// A reply, in no vendor's form.
pub struct Said {
    pub ending: Ending,
    pub json: String,
    pub tokens: Tokens,
}

pub enum Ending {
    Finished,
    /// With the vendor's word for why the model stopped.
    CutShort(String),
}

impl Ending {
    /// `finished` are the vendor's words for a whole answer. Giving no reason counts as one.
    pub fn read(reason: &Value, finished: &[&str]) -> Self {
        match reason.as_str() {
            Some(reason) if !finished.contains(&reason) => Self::CutShort(reason.into()),
            _ => Self::Finished,
        }
    }
}

/// The items of a list. Anything else has none.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A count of tokens, or 0 where the vendor gives none.
pub fn count(number: &Value) -> u64 {
    number.as_u64().unwrap_or(0)
}
