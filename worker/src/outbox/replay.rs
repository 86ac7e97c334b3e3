//! Puts sent events back in their outbox, so that they are sent again.

use waypost_shared::Instant;

use super::{
    Source,
    shape::{Column, Shape},
};
use crate::platform::{
    Result,
    postgres::{Limits, quoted},
};

/// The members of an event's JSON in the ledger.
pub(super) const SENT_EVENTS: &str = "
    json_to_recordset(batch.events::json) AS e (
        seq bigint, id text, aggregatetype text, aggregateid text, type text,
        payload text, payload_bytes text, extras jsonb, written_at timestamptz
    )";

const PAYLOAD_BYTES: &str = "decode(e.payload_bytes, 'base64')";

impl Source {
    /// Replays the events that were written in this span, under their own ids and sequence numbers.
    /// Returns how many.
    pub async fn replay(&self, from: Instant, to: Option<Instant>) -> Result<u64> {
        self.put_back(from, to)
            .await
            .map_err(|error| self.blame(error))
    }

    async fn put_back(&self, from: Instant, to: Option<Instant>) -> Result<u64> {
        let shape = self.current_shape().await?;
        let filled = shape
            .columns
            .iter()
            .filter_map(|it| Some((quoted(&it.name), value_of(it, &shape)?)));
        let (columns, values): (Vec<_>, Vec<_>) = filled.unzip();
        let columns = columns.join(", ");
        let values = values.join(", ");

        // An event that was replayed before is in the ledger twice.
        let mut tx = self.db.begin_under(Limits::BACKLOG).await?;
        let replayed = self
            .query(&format!(
                "INSERT INTO {{outbox}} ({{source_column}} {columns}) OVERRIDING SYSTEM VALUE
                 SELECT DISTINCT ON (e.seq, e.id) {{source_value}} {values}
                 FROM {{sent}} AS batch, {SENT_EVENTS}
                 WHERE {{ours}} AND batch.sent_at >= $1
                     AND batch.first_written_at < coalesce($2, 'infinity')
                     AND e.written_at >= $1 AND e.written_at < coalesce($2, 'infinity')
                     AND NOT EXISTS (SELECT FROM {{outbox}} AS unsent WHERE {{ours}} AND unsent.seq = e.seq)
                 ON CONFLICT DO NOTHING"
            ))
            .bind(from)
            .bind(to)
            .execute(&mut *tx)
            .await?;
        tx.commit().await?;
        Ok(replayed.rows_affected())
    }
}

/// SQL for what the ledger has of a column. `None` leaves the column to its default.
fn value_of(column: &Column, shape: &Shape) -> Option<String> {
    let mapping = &shape.mapping;
    let sql_type = &column.sql_type;
    let name = column.name.as_str();
    let text = match name {
        _ if column.is_generated => return None,
        "seq" | "written_at" => return Some(format!("e.{name}")),
        "extras" if shape.is_of_feed => return Some("e.extras".into()),
        "payload_bytes" if shape.is_of_feed => return Some(PAYLOAD_BYTES.into()),
        // Release 0.1 kept bytes as PostgreSQL prints them.
        _ if name == mapping.payload && column.is_binary => {
            return Some(format!("coalesce({PAYLOAD_BYTES}, e.payload::bytea)"));
        }
        _ if name == mapping.payload => "e.payload".into(),
        _ if name == mapping.id => "e.id".into(),
        _ if name == mapping.aggregate_id => "e.aggregateid".into(),
        _ if Some(name) == mapping.aggregate_type.as_deref() => "e.aggregatetype".into(),
        _ if name == mapping.kind => "e.type".into(),
        _ if !shape.is_of_feed && shape.extras.iter().any(|extra| **extra == *name) => {
            let kept = format!("e.extras ->> '{}'", name.replace('\'', "''"));
            match stand_in(column) {
                Some(otherwise) => format!("coalesce({kept}, {otherwise})"),
                None => kept,
            }
        }
        _ => return None,
    };
    Some(if column.is_binary {
        format!("decode(translate({text}, '-\\x', ''), 'hex')")
    } else {
        format!("({text})::{sql_type}")
    })
}

/// Text for a column that must have a value, where an event was sent before that was so.
fn stand_in(column: &Column) -> Option<&'static str> {
    match (column.category.as_str(), column.sql_type.as_str()) {
        _ if !column.needs_value => None,
        ("D", _) => Some("e.written_at::text"),
        ("N" | "B", _) | (_, "json" | "jsonb") => Some("'0'"),
        (_, "uuid") => Some("gen_random_uuid()::text"),
        _ => Some("''"),
    }
}
