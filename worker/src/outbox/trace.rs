//! Answers "what happened to this?" for an event's id, or for its key.

use futures_util::future::join_all;
use sqlx::FromRow;
use waypost_shared::{
    Instant,
    holds::{Step, Trace},
};

use super::{Source, Sources, replay::SENT_EVENTS};
use crate::platform::Result;

const MOST_EVENTS: usize = 20;

/// Neither the unsent events nor the sent ones have an index, so only so much is searched.
const MOST_ROWS: i64 = 100_000;
const MOST_STORED_BYTES: i64 = 64 << 20;

#[derive(FromRow)]
struct Found {
    id: String,
    key: String,
    written_at: Instant,
    sent_at: Option<Instant>,
    /// The cause and detail of the dead letter that its key has, if it has one.
    obstacle: Option<String>,
    is_parked: bool,
}

impl Sources {
    /// The latest events with this id or key. A source that does not answer is passed over.
    pub async fn trace(&self, id: &str) -> Option<Trace> {
        let searches = join_all(self.all().map(|source| source.find(id))).await;
        let mut events = Vec::new();
        for (source, found) in self.all().zip(searches) {
            events.extend(found.into_iter().flatten().map(|event| (source, event)));
        }
        events.sort_by_key(|(_, event)| event.written_at);
        let latest = &events[events.len().saturating_sub(MOST_EVENTS)..];

        let (source, last) = latest.last()?;
        let (state, why) = last.state();
        let verdict = format!(
            "{}{}: event {} of key {}, in {}{why}.",
            state[..1].to_uppercase(),
            &state[1..].replace('_', " "),
            last.id,
            last.key,
            source.job(),
        );
        let step = |(source, event): &(&std::sync::Arc<Source>, Found)| Step {
            at: event.sent_at.unwrap_or(event.written_at),
            hold_id: String::new(),
            event: event.state().0.into(),
            detail: format!("event {} in {}", event.id, source.job()),
        };
        Some(Trace {
            verdict,
            timeline: latest.iter().map(step).collect(),
            related: Vec::new(),
        })
    }
}

impl Found {
    /// A word, and the end of a sentence.
    fn state(&self) -> (&'static str, String) {
        match &self.obstacle {
            _ if self.sent_at.is_some() => ("sent", String::new()),
            Some(why) if self.is_parked => ("parked", format!(", as {why}")),
            Some(why) => ("held_back", format!(", behind one that is parked as {why}")),
            None => ("waiting", String::new()),
        }
    }
}

impl Source {
    async fn find(&self, id: &str) -> Result<Vec<Found>> {
        let sql = format!(
            "WITH unsent AS (
                 SELECT seq, {{id}} AS id, {{family}} AS family, {{key}} AS key, written_at
                 FROM {{outbox}} WHERE {{ours}} ORDER BY seq LIMIT $2
             ), batch AS (
                 SELECT sent_at, events, sum(pg_column_size(events)) OVER newer AS bytes_after
                 FROM {{sent}} WHERE {{ours}}
                 WINDOW newer AS (ORDER BY sent_at DESC ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW)
                 ORDER BY sent_at DESC LIMIT $2
             )
             SELECT id, key, written_at, NULL AS sent_at, cause || ': ' || detail AS obstacle,
                 coalesce(mark.seq = unsent.seq, false) AS is_parked, unsent.seq
             FROM unsent LEFT JOIN {{parked}} AS mark
                 ON {{ours}} AND (aggregatetype, aggregateid) = (family, key)
             WHERE $1 IN (id, key)
             UNION ALL
             SELECT e.id, coalesce(e.aggregateid, ''), e.written_at, sent_at, NULL, false, e.seq
             FROM (
                 SELECT * FROM batch
                 WHERE coalesce(bytes_after, 0) < $3 AND strpos(events, to_json($1)::text) > 0
                 LIMIT {MOST_EVENTS}
             ) AS batch, {SENT_EVENTS}
             WHERE $1 IN (e.id, e.aggregateid)
             ORDER BY seq DESC LIMIT {MOST_EVENTS}"
        );
        let finding = self
            .rows(&sql)
            .bind(id)
            .bind(MOST_ROWS)
            .bind(MOST_STORED_BYTES);
        let mut found: Vec<Found> = finding.fetch_all(&self.db.pool).await?;
        found.reverse();
        Ok(found)
    }
}
