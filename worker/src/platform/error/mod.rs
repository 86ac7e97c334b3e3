//! One error type. It has a typed [`Code`], a message for people, and the error that caused it.

mod code;
mod drivers;

use std::{error::Error as StdError, fmt, sync::Arc};

use serde_json::{Value, json};
use waypost_shared::named_enum;

pub use self::{
    code::{Code, Kind, Retry},
    drivers::SqlState,
};

pub type Result<T, E = Error> = std::result::Result<T, E>;

named_enum! {
    /// A server that a worker depends on.
    Dependency {
        Postgres = "postgres",
        Redis = "redis",
        Kafka = "kafka",
        Search = "search",
    }
}

/// Why something failed. Its text is the message, followed by the code's advice if it has any.
#[derive(Debug, Clone)]
pub struct Error {
    code: Code,
    message: String,
    /// The server that gave it, or did not answer.
    server: Option<Dependency>,
    /// More members for the problem document.
    members: Option<Box<Value>>,
    /// Shared, since one failed connection is reported to every caller that waited for it.
    source: Option<Arc<dyn StdError + Send + Sync>>,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            server: None,
            members: None,
            source: None,
        }
    }

    /// A request that is wrong in this field.
    pub fn invalid(field: &str, why: impl fmt::Display) -> Self {
        Self::new(Code::InvalidRequest, format!("{field}: {why}")).with(json!({ "field": field }))
    }

    /// A server that is down or busy.
    pub fn outage(message: impl Into<String>) -> Self {
        Self::new(Code::Unavailable, message)
    }

    /// Something that needs a person.
    pub fn fault(message: impl Into<String>) -> Self {
        Self::new(Code::Fault, message)
    }

    /// A fault that reads `context: source`.
    pub fn fault_in(
        context: impl fmt::Display,
        source: impl StdError + Send + Sync + 'static,
    ) -> Self {
        Self::fault(format!("{context}: {source}")).caused_by(source)
    }

    /// A setting that cannot be used, by its name in the file and in the environment.
    pub fn setting(name: &str, why: impl fmt::Display) -> Self {
        let variable = name.replace('.', "__").to_uppercase();
        let message = format!("setting {name} (WAYPOST_{variable}): {why}");
        Self::new(Code::BadSetting, message)
    }

    /// Adds members to the problem document.
    pub fn with(mut self, members: Value) -> Self {
        self.members = Some(Box::new(members));
        self
    }

    /// Keeps the error that led to this one. The message is left as it is.
    pub fn caused_by(mut self, source: impl StdError + Send + Sync + 'static) -> Self {
        self.source = Some(Arc::new(source));
        self
    }

    /// Names the server that gave it, or did not answer.
    pub fn at(mut self, server: Dependency) -> Self {
        self.server = Some(server);
        self
    }

    /// The same words and source under another code.
    pub fn recoded(mut self, code: Code) -> Self {
        self.code = code;
        self
    }

    pub fn code(&self) -> Code {
        self.code
    }

    pub fn server(&self) -> Option<Dependency> {
        self.server
    }

    /// What happened, without the advice.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What an operator should do about work that keeps failing this way, as a sentence.
    pub fn next_step(&self) -> String {
        let handling = self.code.handling();
        match (handling.advice, handling.retry) {
            (Some(advice), _) => format!("{}{}.", advice[..1].to_uppercase(), &advice[1..]),
            (None, Retry::Later) => {
                "Check that server and the way to it. The work resumes by itself.".into()
            }
            (None, Retry::Never) => "Waiting will not help. Mend the cause named.".into(),
        }
    }

    pub fn kind(&self) -> Kind {
        self.code.handling().kind
    }

    /// Whether the same call may work later, unchanged.
    pub fn is_passing(&self) -> bool {
        self.code.handling().retry == Retry::Later
    }

    pub fn members(&self) -> Option<&Value> {
        self.members.as_deref()
    }

    /// The error that caused this one, if it has this type.
    pub fn cause<T: StdError + 'static>(&self) -> Option<&T> {
        self.source.as_deref()?.downcast_ref()
    }

    /// An error and its causes on one line. HTTP clients hide the useful part at the bottom.
    pub fn chain(error: &dyn StdError) -> String {
        let mut text = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| (*cause).source()) {
            let cause = cause.to_string();
            if !text.contains(&cause) {
                text = format!("{text}: {cause}");
            }
        }
        text
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.code.handling().advice {
            Some(advice) => write!(f, "{}; {advice}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(self.source.as_deref()?)
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::fault_in("unexpected JSON", error)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::fault(error.to_string()).caused_by(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_driver_error_stays_reachable_as_the_source() {
        let error = Error::from(sqlx::Error::PoolTimedOut).clone();
        assert!(matches!(error.cause(), Some(sqlx::Error::PoolTimedOut)));
        assert!(error.source().is_some());
        assert!(error.is_passing());
    }

    #[test]
    fn the_advice_follows_the_message() {
        let error = Error::new(Code::HoldExpired, "hold 7 has expired");
        assert_eq!(error.to_string(), "hold 7 has expired; take a new one");
        assert!(!error.is_passing());
    }

    #[test]
    fn outages_with_their_own_advice_keep_the_code_that_clients_know() {
        assert_eq!(Code::NotMigrated.as_str(), "unavailable");
        assert_eq!(Code::JournalFull.as_str(), "unavailable");
        assert_eq!(Code::UnknownSku.as_str(), "unknown_sku");
    }
}
