//! One error type, sorted by what the caller should do about it.

use serde_json::{Value, json};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The request is wrong; sending it again will not help.
    Invalid,
    Forbidden,
    NotFound,
    /// Understood, but the state of things does not allow it.
    Refused,
    /// A server is down or busy; try again later. It never counts against an item.
    Outage,
    /// Something that needs a person: a setting, or a fault of ours.
    Fault,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: Kind,
    /// Stable, for programs.
    pub code: &'static str,
    pub message: String,
    /// More members for the problem document.
    pub members: Option<Box<Value>>,
}

impl Error {
    pub fn new(kind: Kind, code: &'static str, message: impl Into<String>) -> Self {
        Self {
            kind,
            code,
            message: message.into(),
            members: None,
        }
    }

    pub fn invalid(field: &str, why: impl std::fmt::Display) -> Self {
        Self::new(Kind::Invalid, "invalid_request", format!("{field}: {why}"))
            .with(json!({ "field": field }))
    }

    pub fn not_found(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(Kind::NotFound, code, message)
    }

    pub fn refused(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(Kind::Refused, code, message)
    }

    pub fn outage(message: impl Into<String>) -> Self {
        Self::new(Kind::Outage, "unavailable", message)
    }

    pub fn fault(message: impl Into<String>) -> Self {
        Self::new(Kind::Fault, "fault", message)
    }

    pub fn setting(name: &str, why: impl std::fmt::Display) -> Self {
        let variable = name.replace('.', "__").to_uppercase();
        Self::new(
            Kind::Fault,
            "bad_setting",
            format!("setting {name} (WAYPOST_{variable}): {why}"),
        )
    }

    pub fn with(self, members: Value) -> Self {
        Self {
            members: Some(Box::new(members)),
            ..self
        }
    }

    /// An error and its causes on one line. HTTP clients hide the useful part at the bottom.
    pub fn chain(error: &dyn std::error::Error) -> String {
        let mut text = error.to_string();
        for cause in
            std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string)
        {
            if !text.contains(&cause) {
                text = format!("{text}: {cause}");
            }
        }
        text
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        let state = error
            .as_database_error()
            .and_then(|error| error.code())
            .unwrap_or_default();
        let cause = error
            .as_database_error()
            .map_or_else(|| error.to_string(), |error| error.message().into());
        match &*state {
            "3F000" | "42P01" => {
                Self::outage(format!("PostgreSQL: {cause}; run `waypost-worker migrate`"))
            }
            "22021" | "22P05" => {
                Self::invalid("text", "it holds a NUL character, which cannot be stored")
            }
            _ if matches!(error, sqlx::Error::PoolTimedOut) => Self::outage(
                "PostgreSQL (WAYPOST_DATABASE_URL) is unreachable, or all its connections are busy",
            ),
            _ => Self::outage(format!("PostgreSQL (WAYPOST_DATABASE_URL): {cause}")),
        }
    }
}

impl From<redis::RedisError> for Error {
    fn from(error: redis::RedisError) -> Self {
        Self::outage(format!("Redis (WAYPOST_REDIS_URL): {error}"))
    }
}

impl From<rdkafka::error::KafkaError> for Error {
    fn from(error: rdkafka::error::KafkaError) -> Self {
        Self::outage(format!("Kafka (WAYPOST_KAFKA_BROKERS): {error}"))
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::fault(format!("unexpected JSON: {error}"))
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::fault(error.to_string())
    }
}
