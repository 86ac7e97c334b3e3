//! An event on its way to Kafka.

use serde::Serialize;
use waypost_shared::Instant;

/// Its JSON is what the ledger keeps for replay, so the field names must not change.
#[derive(Debug, Clone, Serialize)]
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
    pub payload: Option<String>,
    pub written_at: Instant,
    /// Why its row can never be sent as it is, if so. Its other fields then only name it.
    #[serde(skip)]
    pub defect: Option<&'static str>,
}

impl Event {
    /// As the parked marks compare keys, to which a NULL id is an empty one.
    pub fn shares_key_with(&self, other: &Self) -> bool {
        let id = self.aggregate_id.as_deref().unwrap_or_default();
        let other_id = other.aggregate_id.as_deref().unwrap_or_default();
        id == other_id && self.aggregate_type == other.aggregate_type
    }

    pub fn payload_bytes(&self) -> usize {
        self.payload.as_ref().map_or(0, String::len)
    }

    #[cfg(test)]
    pub fn example(seq: i64, aggregate_type: &str) -> Self {
        Self {
            seq,
            id: format!("event-{seq}"),
            aggregate_type: aggregate_type.into(),
            aggregate_id: Some("key".into()),
            kind: None,
            payload: None,
            written_at: Instant::default(),
            defect: None,
        }
    }
}

/// An event that can never be sent as it is.
pub struct BadEvent {
    pub event: Event,
    pub flaw: Flaw,
    pub detail: String,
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
