//! Writing to the namespace's own outbox.

use serde::Serialize;
use sqlx::{Postgres, postgres::PgArguments, query::Query};
use waypost_shared::ids::Namespace;

use super::mapping::{Header, Mapping};
use crate::platform::{
    Result,
    postgres::{Db, column},
};

/// What Waypost's own events are about. Each has a topic.
#[derive(Debug, Clone, Copy, strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Aggregate {
    Product,
    Hold,
}

impl Aggregate {
    pub fn topic(self, namespace: &Namespace) -> String {
        format!("{}{self}", topic_prefix(namespace))
    }
}

/// Debezium's columns, and one that becomes a header.
pub(super) fn mapping(namespace: &Namespace) -> Mapping {
    let mut mapping = Mapping::usual(&topic_prefix(namespace));
    mapping.headers.push(Header {
        name: "traceparent".into(),
        column: "traceparent".into(),
    });
    mapping
}

pub(super) fn topic_prefix(namespace: &Namespace) -> String {
    format!("{namespace}.outbox.event.")
}

pub struct NewEvent {
    aggregate: Aggregate,
    aggregate_id: String,
    kind: &'static str,
    payload: String,
    traceparent: Option<String>,
}

impl NewEvent {
    pub fn new(
        aggregate: Aggregate,
        aggregate_id: String,
        kind: &'static str,
        payload: &impl Serialize,
    ) -> Result<Self> {
        Ok(Self {
            aggregate,
            aggregate_id,
            kind,
            payload: serde_json::to_string(payload)?,
            traceparent: None,
        })
    }

    pub fn traced(self, traceparent: Option<&str>) -> Self {
        Self {
            traceparent: traceparent.map(String::from),
            ..self
        }
    }
}

/// The statement that adds events in this order. The caller holds the lock on each aggregate, which
/// is what keeps its events in order.
///
/// `beside` is another write, which is made in the same round trip. Its parameters begin at `$6`.
pub fn append(db: &Db, events: &[NewEvent], beside: &str) -> Query<'static, Postgres, PgArguments> {
    db.query(&format!(
        "WITH beside AS ({beside})
         INSERT INTO @outbox (aggregatetype, aggregateid, type, payload, traceparent)
         SELECT aggregatetype, aggregateid, type, payload::jsonb, traceparent
         FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[])
              AS event (aggregatetype, aggregateid, type, payload, traceparent)"
    ))
    .bind(column(events, |event| <&str>::from(event.aggregate)))
    .bind(column(events, |event| event.aggregate_id.as_str()))
    .bind(column(events, |event| event.kind))
    .bind(column(events, |event| event.payload.as_str()))
    .bind(column(events, |event| event.traceparent.as_deref()))
}
