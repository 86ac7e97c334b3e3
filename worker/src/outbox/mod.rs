//! Relays transactional outboxes to Kafka.
//!
//! Promise: every committed event reaches Kafka at least once, and a key's first deliveries keep their order.
//! It uses only the platform, and each source keeps its lease and its parked events in its own database.

mod lease;
mod letters;
mod reading;
mod relay;
mod sender;
mod sent;
mod setup;
mod source;
mod status;

pub use relay::Relay;
use serde::Serialize;
pub use setup::setup_sql;
pub use source::{Source, Sources};
pub use status::Meter;
use waypost_shared::ids::Namespace;

use crate::platform::{
    Result,
    postgres::{Db, Tx, column},
};

/// An event for the namespace's own outbox.
pub struct NewEvent {
    aggregate_type: &'static str,
    aggregate_id: String,
    kind: &'static str,
    payload: String,
}

impl NewEvent {
    pub fn new(
        aggregate_type: &'static str,
        id: String,
        kind: &'static str,
        payload: &impl Serialize,
    ) -> Result<Self> {
        Ok(Self {
            aggregate_type,
            aggregate_id: id,
            kind,
            payload: serde_json::to_string(payload)?,
        })
    }
}

/// Adds events in this order. The caller holds the lock on each aggregate, which keeps its events in order.
pub async fn append(db: &Db, tx: &mut Tx, events: &[NewEvent]) -> Result<()> {
    db.query(
        "INSERT INTO @outbox (aggregatetype, aggregateid, type, payload)
         SELECT a, b, c, d::jsonb FROM unnest($1::text[], $2::text[], $3::text[], $4::text[]) AS e(a, b, c, d)",
    )
    .bind(column(events, |event| event.aggregate_type))
    .bind(column(events, |event| event.aggregate_id.as_str()))
    .bind(column(events, |event| event.kind))
    .bind(column(events, |event| event.payload.as_str()))
    .execute(&mut **tx)
    .await?;
    Ok(())
}

/// Where the namespace's own events of this type go.
pub fn topic(namespace: &Namespace, aggregate_type: &str) -> String {
    format!("{namespace}.outbox.event.{aggregate_type}")
}
