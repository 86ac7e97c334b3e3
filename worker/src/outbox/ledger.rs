//! What a source remembers of its relay: the events that were sent, those that are parked, the
//! counters and the pause switch.
//!
//! The relay writes in fenced transactions. An operator's commands need no lease.

use std::{sync::Arc, time::Duration};

use sqlx::FromRow;
use waypost_shared::Instant;

use super::{
    Source,
    event::{BadEvent, Event},
};
use crate::platform::{Result, lease::Fenced, letters::Queue, postgres::Limits};

#[derive(Clone)]
pub struct Ledger {
    source: Arc<Source>,
}

/// What the relay has to tell since it last did.
#[derive(Default)]
pub(super) struct Report {
    pub sent: u64,
    /// Why it is failing now, if it is.
    pub error: Option<String>,
}

/// What an operator has told the relay to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Switch {
    Running,
    Paused,
}

/// The SQL types of the columns that differ in a table which was adapted, not created.
#[derive(FromRow)]
struct ColumnTypes {
    id: String,
    aggregateid: String,
    payload: String,
}

impl Ledger {
    pub fn of(source: &Arc<Source>) -> Self {
        Self {
            source: source.clone(),
        }
    }

    /// Keeps a batch for replay. With no `retention`, only the time of the batch is kept.
    pub(super) async fn record_sent(
        &self,
        fenced: &mut Fenced,
        events: &[Event],
        retention: Duration,
    ) -> Result<()> {
        let first_written_at = events.iter().map(|event| event.written_at).min();
        let kept = if retention.is_zero() { &[] } else { events };
        // The commit need not wait for the disk: if a crash undoes it, the events are sent again.
        self.source
            .query(
                "INSERT INTO {sent} (first_written_at, events) VALUES ($1, $2)
                 RETURNING set_config('synchronous_commit', 'off', true)",
            )
            .bind(first_written_at)
            .bind(serde_json::to_string(kept)?)
            .execute(fenced.connection())
            .await?;
        Ok(())
    }

    /// Holds back the event's key until an operator retries or discards the event.
    pub(super) async fn park(&self, fenced: &mut Fenced, bad: &BadEvent) -> Result<()> {
        let source = self.source.name.as_str();
        let cause: &str = bad.flaw.into();
        tracing::warn!(
            source,
            event = bad.event.id,
            cause,
            "parked: {}",
            bad.detail
        );
        metrics::counter!("waypost_outbox_parked_total", "source" => source.to_owned())
            .increment(1);

        // Selecting from the outbox parks nothing if somebody has deleted the event meanwhile.
        self.source
            .query(
                "INSERT INTO {parked} (seq, aggregatetype, aggregateid, cause, detail)
                 SELECT seq, coalesce(aggregatetype::text, ''), coalesce(aggregateid::text, ''),
                        $2, $3
                 FROM {outbox}
                 WHERE seq = $1
                 ON CONFLICT DO NOTHING",
            )
            .bind(bad.event.seq)
            .bind(cause)
            .bind(&bad.detail)
            .execute(fenced.connection())
            .await?;
        Ok(())
    }

    /// Publishes the relay's counters, so that any worker can show them.
    pub(super) async fn report(&self, fenced: &mut Fenced, report: &Report) -> Result<Switch> {
        let (paused,): (bool,) = self
            .source
            .rows(
                "UPDATE {relay}
                 SET sent = sent + $1,
                     last_error = coalesce($2, last_error),
                     error_since = CASE WHEN $2 IS NOT NULL THEN coalesce(error_since, now()) END
                 RETURNING paused",
            )
            .bind(report.sent as i64)
            .bind(&report.error)
            .fetch_one(fenced.connection())
            .await?;
        Ok(if paused {
            Switch::Paused
        } else {
            Switch::Running
        })
    }

    pub async fn set_paused(&self, paused: bool) -> Result<()> {
        self.source
            .query("UPDATE {relay} SET paused = $1")
            .bind(paused)
            .execute(&self.source.db.pool)
            .await
            .map_err(|error| self.source.blame(error))?;
        Ok(())
    }

    /// Puts the sent events that were written in this span back in the outbox, under their own ids
    /// and sequence numbers. Returns how many.
    pub async fn replay(&self, from: Instant, to: Option<Instant>) -> Result<u64> {
        let ColumnTypes {
            id,
            aggregateid,
            payload,
        } = self.column_types().await?;
        let mut tx = self.source.db.begin_under(Limits::BACKLOG).await?;
        let replayed = self
            .source
            .query(&format!(
                "INSERT INTO {{outbox}}
                     (seq, id, aggregatetype, aggregateid, type, payload, written_at)
                 SELECT e.seq, e.id::{id}, e.aggregatetype, e.aggregateid::{aggregateid}, e.type,
                        e.payload::{payload}, e.written_at
                 FROM {{sent}} AS batch,
                      json_to_recordset(batch.events::json) AS e (
                          seq bigint, id text, aggregatetype text, aggregateid text, type text,
                          payload text, written_at timestamptz
                      )
                 WHERE batch.sent_at >= $1 AND batch.first_written_at < coalesce($2, 'infinity')
                   AND e.written_at >= $1 AND e.written_at < coalesce($2, 'infinity')
                 ON CONFLICT DO NOTHING"
            ))
            .bind(from)
            .bind(to)
            .execute(&mut *tx)
            .await
            .map_err(|error| self.source.blame(error))?;
        tx.commit().await?;
        Ok(replayed.rows_affected())
    }

    async fn column_types(&self) -> Result<ColumnTypes> {
        self.source
            .rows(
                "SELECT min(type) FILTER (WHERE attname = 'id') AS id,
                        min(type) FILTER (WHERE attname = 'aggregateid') AS aggregateid,
                        min(type) FILTER (WHERE attname = 'payload') AS payload
                 FROM pg_attribute, format_type(atttypid, atttypmod) AS type
                 WHERE attrelid = $1::regclass",
            )
            .bind(self.source.table.fill("{outbox}"))
            .fetch_one(&self.source.db.pool)
            .await
            .map_err(|error| self.source.blame(error))
    }

    /// The parked events. A retry removes the mark, so that the relay reads the event again, and a
    /// discard deletes the event too.
    pub fn dead_letters(&self) -> Queue {
        let table = &self.source.table;
        Queue {
            name: self.source.job(),
            db: self.source.db.clone(),
            table: table.fill("{parked}"),
            letters: table.fill(
                "SELECT mark.ctid AS address,
                        coalesce(event.id::text, mark.seq::text) AS id,
                        mark.aggregateid AS key,
                        mark.aggregatetype AS family,
                        cause, detail, parked_at,
                        event.payload::text AS payload
                 FROM {parked} AS mark
                 LEFT JOIN {outbox} AS event USING (seq)",
            ),
            held_back: table.fill(
                "SELECT aggregatetype::text AS family,
                        aggregateid::text AS key,
                        count(*) - 1 AS held_back
                 FROM (SELECT * FROM {outbox} ORDER BY seq LIMIT 100000) AS head
                 GROUP BY 1, 2",
            ),
            on_retry: "SELECT".into(),
            on_discard: table
                .fill("DELETE FROM {outbox} WHERE seq IN (SELECT seq FROM taken) RETURNING seq"),
        }
    }
}
