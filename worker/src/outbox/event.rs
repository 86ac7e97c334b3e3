//! An event on its way to Kafka.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Serialize, Serializer};
use waypost_shared::Instant;

/// Its JSON is what the ledger keeps for replay, so the field names must not change.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Event {
    pub seq: i64,
    pub id: String,
    #[serde(rename = "aggregatetype")]
    pub aggregate_type: String,
    /// The Kafka key. Events keep their order within it.
    #[serde(rename = "aggregateid")]
    pub aggregate_id: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// Its outbox has no column for its type, so its message has no such header.
    #[serde(skip)]
    pub is_untyped: bool,
    /// At most one of the two payloads is set.
    pub payload: Option<String>,
    #[serde(serialize_with = "as_base64", skip_serializing_if = "Option::is_none")]
    pub payload_bytes: Option<Vec<u8>>,
    /// The other columns that a header or a replay needs, by name. Those that are NULL are left out.
    #[serde(serialize_with = "as_object", skip_serializing_if = "Vec::is_empty")]
    pub extras: Vec<(Arc<str>, String)>,
    pub written_at: Instant,
    /// Why its row can never be sent as it is, if so. Its other fields then only name it.
    #[serde(skip)]
    pub defect: Option<String>,
}

impl Event {
    /// As the parked marks compare keys, to which a NULL id is an empty one.
    pub fn key(&self) -> (&str, &str) {
        let id = self.aggregate_id.as_deref().unwrap_or_default();
        (&self.aggregate_type, id)
    }

    /// The message's value.
    pub fn value(&self) -> Option<&[u8]> {
        let text = self.payload.as_ref().map(String::as_bytes);
        text.or(self.payload_bytes.as_deref())
    }

    pub fn size(&self) -> usize {
        self.value().map_or(0, <[u8]>::len)
    }

    /// About how many bytes it takes, in memory or as JSON.
    pub fn weight(&self) -> usize {
        const BESIDE_PAYLOAD: usize = 300;
        self.size() + BESIDE_PAYLOAD
    }

    pub fn extra(&self, column: &str) -> Option<&str> {
        let (_, value) = self.extras.iter().find(|(name, _)| **name == *column)?;
        Some(value)
    }

    #[cfg(test)]
    pub fn example(seq: i64, aggregate_type: &str) -> Self {
        Self {
            seq,
            id: format!("event-{seq}"),
            aggregate_type: aggregate_type.into(),
            aggregate_id: Some("key".into()),
            ..Self::default()
        }
    }
}

fn as_base64<S: Serializer>(bytes: &Option<Vec<u8>>, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(&BASE64_STANDARD.encode(bytes.as_deref().unwrap_or_default()))
}

fn as_object<S: Serializer>(extras: &[(Arc<str>, String)], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(extras.iter().map(|(name, value)| (&**name, value)))
}

/// An event that can never be sent as it is.
pub struct BadEvent {
    pub seq: i64,
    pub id: String,
    pub flaw: Flaw,
    pub detail: String,
}

impl BadEvent {
    pub fn new(event: &Event, flaw: Flaw, detail: impl Into<String>) -> Self {
        Self {
            seq: event.seq,
            id: event.id.clone(),
            flaw,
            detail: detail.into(),
        }
    }
}

/// What is wrong with an event. Its name is the dead letter's cause.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Flaw {
    BadRow,
    IllegalTopic,
    InvalidRecord,
    TooLarge,
}
