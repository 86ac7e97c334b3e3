//! Sent events: moved out of the outbox a batch at a time, kept for replay, then removed.

use std::time::Duration;

use waypost_shared::Instant;

use super::{Source, reading::Event};
use crate::platform::Result;

impl Source {
    pub(super) async fn mark_sent(&self, events: &[Event], retention: Duration) -> Result<()> {
        let Some(first_written_at) = events.iter().map(|event| event.written_at).min() else {
            return Ok(());
        };
        let (firsts, lasts): (Vec<_>, Vec<_>) = events
            .chunk_by(|a, b| a.seq + 1 == b.seq)
            .map(|run| (run[0].seq, run[run.len() - 1].seq))
            .unzip();
        let batch = serde_json::to_string(if retention.is_zero() {
            &events[..0]
        } else {
            events
        })?;
        // Going through row addresses leaves the planner no choice but one index range scan per run. The commit does
        // not wait for the disk: if a crash undoes it, the events are only sent again.
        let mark = self.query(
            "WITH gone AS (
                 DELETE FROM {outbox} WHERE ctid = ANY (ARRAY(
                     SELECT o.ctid FROM unnest($1::bigint[], $2::bigint[]) AS run(first, last),
                     LATERAL (SELECT ctid FROM {outbox} WHERE seq BETWEEN first AND last ORDER BY seq OFFSET 0) AS o))
             )
             INSERT INTO {sent} (first_written_at, events) VALUES ($3, $4)
             RETURNING set_config('synchronous_commit', 'off', true)",
        );
        let mark = mark
            .bind(firsts)
            .bind(lasts)
            .bind(first_written_at)
            .bind(batch);
        mark.execute(&self.db.pool)
            .await
            .map_err(|error| self.failed(error))?;
        Ok(())
    }

    pub(super) async fn prune_sent(&self, retention: Duration) -> Result<()> {
        let prune = self.query(
            "DELETE FROM {sent} WHERE ctid = ANY (ARRAY(
                 SELECT ctid FROM {sent} WHERE sent_at < now() - make_interval(secs => $1) ORDER BY sent_at LIMIT 5000))",
        );
        prune
            .bind(retention.as_secs_f64())
            .execute(&self.db.pool)
            .await
            .map_err(|error| self.failed(error))?;
        Ok(())
    }

    /// Puts the sent events that were written in this span back in the outbox, under their own ids and sequence
    /// numbers, and returns how many.
    pub async fn replay(&self, from: Instant, to: Option<Instant>) -> Result<u64> {
        let failed = |error| self.failed(error);
        // An adapted table may keep its id as text or its payload as json.
        let types = self.db.value(
            "SELECT array_agg(format_type(atttypid, atttypmod) ORDER BY attname) FROM pg_attribute
             WHERE attrelid = $1::regclass AND attname IN ('aggregateid', 'id', 'payload')",
        );
        let [key, id, payload]: [String; 3] = types
            .bind(self.table.fill("{outbox}"))
            .fetch_one(&self.db.pool)
            .await
            .map_err(failed)?;
        let replay = self.query(&format!(
            "INSERT INTO {{outbox}} (seq, id, aggregatetype, aggregateid, type, payload, written_at)
             SELECT e.seq, e.id::{id}, e.aggregatetype, e.aggregateid::{key}, e.type, e.payload::{payload}, e.written_at
             FROM {{sent}} AS s, json_to_recordset(s.events::json) AS e(
                 seq bigint, id text, aggregatetype text, aggregateid text, type text, payload text, written_at timestamptz)
             WHERE s.sent_at >= $1 AND s.first_written_at < coalesce($2, 'infinity')
               AND e.written_at >= $1 AND e.written_at < coalesce($2, 'infinity')
             ON CONFLICT DO NOTHING"
        ));
        Ok(replay
            .bind(from)
            .bind(to)
            .execute(&self.db.pool)
            .await
            .map_err(failed)?
            .rows_affected())
    }
}
