//! Identifiers that must not be mixed up with each other.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// PostgreSQL would cut a longer schema name short.
const LONGEST_NAMESPACE: usize = 63;

/// Picks the PostgreSQL schema, and prefixes Waypost's own keys, channels, topics, groups and
/// indices.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Namespace(String);

impl Default for Namespace {
    fn default() -> Self {
        Self("waypost".into())
    }
}

impl FromStr for Namespace {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
        let is_plain =
            name.starts_with(|c: char| c.is_ascii_lowercase()) && name.chars().all(is_allowed);
        // PostgreSQL keeps these schema names for itself.
        let is_reserved = name.starts_with("pg_");
        if !is_plain || is_reserved || name.len() > LONGEST_NAMESPACE {
            return Err(format!(
                "{name:?} is not a namespace: \
                 use [a-z][a-z0-9_]*, up to {LONGEST_NAMESPACE} characters, and not pg_…"
            ));
        }
        Ok(Self(name.into()))
    }
}

impl TryFrom<String> for Namespace {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl fmt::Display for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

// Names a hold. A doc comment here would be published in the OpenAPI document.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct HoldId(pub Uuid);

impl FromStr for HoldId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse()
            .map(Self)
            .map_err(|_| format!("{text:?} is not a hold id; expected a UUID"))
    }
}

impl fmt::Display for HoldId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Names an outbox that is relayed.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SourceName(String);

impl SourceName {
    /// The namespace's own outbox.
    pub fn own() -> Self {
        Self::from("main")
    }

    /// The name as settings and commands give it.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for SourceName {
    fn from(name: &str) -> Self {
        Self(name.into())
    }
}

impl fmt::Display for SourceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Names a task, and the lock and the dead-letter queue that go with it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum JobName {
    /// The relay of one source, written `outbox:SOURCE`.
    Relay(SourceName),
    Other(String),
}

impl JobName {
    const RELAY_PREFIX: &str = "outbox:";

    /// The relay of the source with this name.
    pub fn relay(source: &str) -> Self {
        Self::Relay(source.into())
    }

    /// The source, if this is a relay.
    pub fn source(&self) -> Option<&SourceName> {
        match self {
            Self::Relay(source) => Some(source),
            Self::Other(_) => None,
        }
    }
}

impl From<&str> for JobName {
    fn from(name: &str) -> Self {
        match name.strip_prefix(Self::RELAY_PREFIX) {
            Some(source) => Self::relay(source),
            None => Self::Other(name.into()),
        }
    }
}

impl fmt::Display for JobName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Relay(source) => write!(f, "{}{source}", Self::RELAY_PREFIX),
            Self::Other(name) => f.write_str(name),
        }
    }
}
