//! Reading JSON whose shape a test is sure of.

use serde_json::{Map, Value};

/// Each method fails the test, and shows the value, if that is of another kind.
pub trait Json {
    /// The value as a string.
    fn text(&self) -> &str;
    /// The value as a whole number.
    fn integer(&self) -> i64;
    /// The elements of an array.
    fn list(&self) -> &[Value];
    /// The members of an object.
    fn members(&self) -> &Map<String, Value>;
}

impl Json for Value {
    #[track_caller]
    fn text(&self) -> &str {
        expect(self.as_str(), self, "a string")
    }

    #[track_caller]
    fn integer(&self) -> i64 {
        expect(self.as_i64(), self, "a whole number")
    }

    #[track_caller]
    fn list(&self) -> &[Value] {
        expect(self.as_array(), self, "an array").as_slice()
    }

    #[track_caller]
    fn members(&self) -> &Map<String, Value> {
        expect(self.as_object(), self, "an object")
    }
}

#[track_caller]
fn expect<T>(found: Option<T>, value: &Value, kind: &str) -> T {
    match found {
        Some(found) => found,
        None => panic!("expected {kind}, not {value}"),
    }
}
