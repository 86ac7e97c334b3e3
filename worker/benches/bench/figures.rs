//! What a run prints, and whether it failed.

use std::process::ExitCode;

use serde_json::{Map, Value, json};

/// Prints each figure as it is measured, and all of them as one line of JSON at the end.
///
/// A `ratio` is always worked out from the `ours` and the `baseline` that are printed with it.
#[derive(Default)]
pub struct Figures {
    by_name: Map<String, Value>,
    failures: Vec<String>,
}

impl Figures {
    /// A measurement. `name` is its key in the JSON, and `meaning` follows it in the table.
    pub fn add(&mut self, name: &str, value: f64, meaning: &str) {
        println!("{value:>14.2}  {meaning}");
        let rounded = (value * 100.0).round() / 100.0;
        self.by_name.insert(name.into(), json!(rounded));
    }

    /// As `add`, for a whole number.
    pub fn count(&mut self, name: &str, count: usize, meaning: &str) {
        println!("{count:>14}  {meaning}");
        self.by_name.insert(name.into(), json!(count));
    }

    /// A count of things that went wrong. The run fails unless it is zero.
    pub fn must_be_zero(&mut self, name: &str, count: usize, meaning: &str) {
        self.count(name, count, meaning);
        if count > 0 {
            self.fail(format!("{count} {meaning}"));
        }
    }

    /// The run goes on, so that the rest of its figures are still printed.
    pub fn fail(&mut self, why: impl Into<String>) {
        self.failures.push(why.into());
    }

    /// Prints the JSON and each failure, and returns the status to exit with.
    pub fn finish(self) -> ExitCode {
        println!("{}", Value::Object(self.by_name));
        // On standard error, so that the JSON is the last line of the output either way.
        for why in &self.failures {
            eprintln!("FAILED: {why}");
        }
        if self.failures.is_empty() {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        }
    }
}
