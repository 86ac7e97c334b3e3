//! The lines of `doctor`'s report.

use std::fmt;

use waypost_shared::text::harmless;

use super::{Error, Result};

/// What a check found: a failure, a warning, or with `Ok(None)` that all is well.
pub type Finding = Result<Option<String>>;

pub struct Check {
    pub name: String,
    pub finding: Finding,
    /// What to do unless all is well.
    pub advice: String,
}

impl Check {
    pub fn new(name: impl Into<String>, finding: Finding, advice: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            finding,
            advice: advice.into(),
        }
    }
}

/// Fails with `otherwise` unless the condition holds.
pub fn demand(condition: bool, otherwise: impl Into<String>) -> Finding {
    if condition {
        Ok(None)
    } else {
        Err(Error::fault(otherwise))
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.name;
        match &self.finding {
            Ok(None) => return write!(f, "ok       {name}"),
            Ok(Some(warning)) => writeln!(f, "warning  {name}: {}", harmless(warning))?,
            Err(error) => writeln!(f, "FAILED   {name}: {}", harmless(&error.to_string()))?,
        }
        write!(f, "         {}", self.advice)
    }
}
