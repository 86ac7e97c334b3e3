//! What a command printed, with assertions that can be chained.

use serde_json::Value;

/// The outcome of a command that has run to its end.
#[derive(Debug)]
pub struct Output {
    /// The exit code, or -1 if a signal ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Output {
    /// Asserts the exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:?}");
        self
    }

    /// Asserts that the words are on either stream.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        let is_said = self.stdout.contains(words) || self.stderr.contains(words);
        assert!(is_said, "{words:?} is not in {self:?}");
        self
    }

    /// Standard output, which must be JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}
