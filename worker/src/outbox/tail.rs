//! The latest events of every source, and those around a dead letter.

use std::cmp::Reverse;

use futures_util::future::join_all;
use sqlx::types::Json;
use waypost_shared::{
    Instant,
    past::{Events, OutboxEvent},
    queues::DeadLetter,
};

use super::{Source, Sources, replay::SENT_EVENTS};
use crate::platform::{Result, postgres::column};

const MOST_LISTED: u32 = 500;
const LONGEST_PAYLOAD: u32 = 4000;
const MOST_BEHIND: u32 = 20;

/// No index has what events say, so only so much is searched.
const MOST_ROWS: u32 = 20_000;
const MOST_STORED_BYTES: u32 = 2 << 20;

impl Sources {
    /// The latest events that have any of these lower-case texts, or with none, all of them.
    pub async fn tail(&self, any_of: &[String], until: Option<Instant>, limit: u32) -> Events {
        let limit = limit.clamp(1, MOST_LISTED);
        let pattern = |text: &String| {
            let escaped = text.replace('\\', r"\\").replace('%', r"\%");
            format!("%{}%", escaped.replace('_', r"\_"))
        };
        let patterns = column(any_of, pattern);
        let tails = join_all(self.all().map(|it| it.tail(&patterns, until, limit))).await;

        let mut all = Events::default();
        for (source, tail) in self.all().zip(tails) {
            match tail {
                Ok(events) => all.events.extend(events),
                Err(_) => all.unreachable.push(source.name.to_string()),
            }
        }
        all.events.sort_by_key(|event| Reverse(event.written_at));
        all.events.truncate(limit as usize);
        all
    }
}

impl Source {
    async fn tail(
        &self,
        patterns: &[String],
        until: Option<Instant>,
        limit: u32,
    ) -> Result<Vec<OutboxEvent>> {
        let unsent = self.unsent().await?;
        let source = self.name.as_str();
        let newest = |from: &str| {
            format!(
                "SELECT $1 AS source, id, aggregatetype, aggregateid, type, written_at,
                        left(payload, {LONGEST_PAYLOAD}) AS payload
                 FROM {from}
                 WHERE written_at BETWEEN '1970-01-01Z' AND coalesce($3, '9999-01-01Z')
                   AND (cardinality($2) = 0
                        OR lower(concat_ws(' ', $1, id, aggregatetype, aggregateid, type, payload)) LIKE ANY ($2))
                 ORDER BY seq DESC
                 LIMIT {limit}"
            )
        };
        let of_unsent = newest(&format!(
            "({unsent} ORDER BY seq DESC LIMIT {MOST_ROWS}) AS e"
        ));
        let of_batch = newest(SENT_EVENTS);
        // The join takes the batches newest first, and stops once it has enough.
        let sql = format!(
            "WITH batch AS (
                 SELECT sent_at, events, sum(pg_column_size(events)) OVER newer AS bytes_after
                 FROM {{sent}} WHERE {{ours}} AND first_written_at <= coalesce($3, 'infinity')
                 WINDOW newer AS (ORDER BY sent_at DESC ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW)
                 ORDER BY sent_at DESC LIMIT {MOST_ROWS}
             )
             SELECT json_strip_nulls(to_json(event)) FROM (
                 (SELECT *, NULL::timestamptz AS sent_at FROM ({of_unsent}) AS waiting)
                 UNION ALL (
                     SELECT sent.*, sent_at FROM batch, LATERAL ({of_batch}) AS sent
                     WHERE coalesce(bytes_after, 0) < {MOST_STORED_BYTES}
                     LIMIT {limit}
                 )
             ) AS event"
        );
        let mut tx = self.db.begin().await?;
        // The planner takes each batch for far more work than is done on it.
        sqlx::raw_sql("SET LOCAL jit = off")
            .execute(&mut *tx)
            .await?;
        let events = self.rows(&sql).bind(source).bind(patterns).bind(until);
        let events: Vec<(Json<OutboxEvent>,)> = events.fetch_all(&mut *tx).await?;
        tx.commit().await?;
        Ok(events.into_iter().map(|(Json(event),)| event).collect())
    }

    /// The SQL for the events in the outbox, under Debezium's names.
    async fn unsent(&self) -> Result<String> {
        let kind = self.shape().await?.text_of(&self.mapping.kind);
        Ok(format!(
            "SELECT seq, coalesce({{id}}, seq::text) AS id, {{family}} AS aggregatetype,
                    {{key}} AS aggregateid, {kind} AS type, written_at, {{payload}} AS payload
             FROM {{outbox}} WHERE {{ours}}"
        ))
    }

    /// Gives each of this source's letters its event's type.
    pub async fn add_types(&self, letters: &mut [DeadLetter]) -> Result<()> {
        let unsent = self.unsent().await?;
        let types: Vec<(String, String)> = self
            .rows(&format!(
                "SELECT id, coalesce(type, '') FROM ({unsent}) AS event
                 WHERE seq IN (SELECT seq FROM {{parked}} WHERE {{ours}}) AND id = ANY ($1)"
            ))
            .bind(column(letters, |letter| letter.id.clone()))
            .fetch_all(&self.db.pool)
            .await?;
        for letter in letters {
            if let Some((_, kind)) = types.iter().find(|(id, _)| *id == letter.id) {
                letter.kind.clone_from(kind);
            }
        }
        Ok(())
    }

    /// The first events that wait behind one of this source's letters.
    pub async fn behind(&self, letter: &DeadLetter) -> Result<Vec<OutboxEvent>> {
        let unsent = self.unsent().await?;
        let events: Vec<(Json<OutboxEvent>,)> = self
            .rows(&format!(
                "SELECT json_strip_nulls(to_json(event)) FROM (
                     SELECT $1 AS source, id, aggregatetype, aggregateid, type,
                            least(greatest(written_at, '1970-01-01Z'), now()) AS written_at
                     FROM ({unsent} ORDER BY seq LIMIT 100000) AS head
                     WHERE aggregatetype = $2 AND aggregateid = $3 AND id <> $4
                     ORDER BY seq LIMIT {MOST_BEHIND}
                 ) AS event"
            ))
            .bind(self.name.as_str())
            .bind(&letter.family)
            .bind(&letter.key)
            .bind(&letter.id)
            .fetch_all(&self.db.pool)
            .await?;
        Ok(events.into_iter().map(|(Json(event),)| event).collect())
    }
}
