//! Reads the lowest unsent events of a table, a window at a time.
//!
//! Every reading starts from the bottom, since a lower sequence number can commit after a higher
//! one. Its windows come from one snapshot, so no event in a later window has an earlier one of
//! its key that the reading missed.

use std::{ops::RangeInclusive, sync::Arc};

use chrono::Datelike;
use futures_util::TryStreamExt;
use sqlx::{Row, postgres::PgRow};
use waypost_shared::Instant;

use super::{Source, event::Event};
use crate::platform::{
    Result,
    lease::Fenced,
    postgres::{Db, Tx, column},
};

/// A window is cut short once it holds this many bytes.
const WINDOW_BYTES: usize = 2 << 20;

/// The years that PostgreSQL can read back from the ledger's JSON.
const YEARS: RangeInclusive<i32> = 1..=9999;

#[derive(Clone)]
pub struct TableReader {
    source: Arc<Source>,
}

/// An open cursor over the unsent events.
pub struct Reading {
    db: Db,
    tx: Tx,
}

#[derive(Default)]
pub struct Window {
    pub events: Vec<Event>,
    /// It was cut short by size. The rows after the cut are dropped, so the reading must end.
    pub heavy: bool,
}

impl TableReader {
    pub fn new(source: &Arc<Source>) -> Self {
        Self {
            source: source.clone(),
        }
    }

    /// Leaves out parked keys and the `skipped` aggregate types, so that they cannot fill the
    /// window. A paused source gives nothing.
    pub async fn open(&self, skipped: &[String]) -> Result<Reading> {
        let db = self.source.db.clone();
        let mut tx = db.begin().await?;

        // So changeable a table never has true statistics, and only the index gives a first window
        // cheaply.
        sqlx::raw_sql("SET LOCAL enable_sort = off; SET LOCAL jit = off")
            .execute(&mut *tx)
            .await?;
        self.source
            .query(
                "DECLARE unsent NO SCROLL CURSOR FOR
                 SELECT seq, id::text, coalesce(aggregatetype::text, ''), aggregateid::text,
                        type::text, payload::text, written_at
                 FROM {outbox}
                 WHERE NOT (SELECT paused FROM {relay})
                   AND coalesce(aggregatetype::text, '') <> ALL ($1)
                   AND (coalesce(aggregatetype::text, ''), coalesce(aggregateid::text, ''))
                       NOT IN (SELECT aggregatetype, aggregateid FROM {parked})
                 ORDER BY seq",
            )
            .bind(skipped)
            .execute(&mut *tx)
            .await?;
        Ok(Reading { db, tx })
    }

    /// Moves past events that Kafka has acknowledged, so that no later reading gives them.
    pub async fn advance(&self, fenced: &mut Fenced, events: &[Event]) -> Result<()> {
        let runs = runs(events);
        // Going through row addresses leaves the planner no choice but one index scan for each run.
        self.source
            .query(
                "DELETE FROM {outbox}
                 WHERE ctid = ANY (ARRAY(
                     SELECT event.ctid
                     FROM unnest($1::bigint[], $2::bigint[]) AS run (first, last),
                          LATERAL (
                              SELECT ctid FROM {outbox}
                              WHERE seq BETWEEN first AND last
                              ORDER BY seq
                              OFFSET 0
                          ) AS event
                 ))",
            )
            .bind(column(&runs, |run| *run.start()))
            .bind(column(&runs, |run| *run.end()))
            .execute(fenced.connection())
            .await?;
        Ok(())
    }
}

impl Reading {
    pub async fn next(&mut self, most: usize) -> Result<Window> {
        let fetch = self.db.query(&format!("FETCH {most} FROM unsent"));
        let mut rows = fetch.fetch(&mut *self.tx);
        let mut window = Window::default();
        let mut bytes = 0;
        while !window.heavy
            && let Some(row) = rows.try_next().await?
        {
            let event = decode(&row)?;
            bytes += event.payload_bytes();
            window.heavy = bytes >= WINDOW_BYTES;
            window.events.push(event);
        }
        Ok(window)
    }
}

/// By position, since looking seven names up in each row shows in the relay's rate.
fn decode(row: &PgRow) -> sqlx::Result<Event> {
    let id: Option<String> = row.try_get(1)?;
    let written_at = row.try_get::<Instant, _>(6).ok();
    let written_at = written_at.filter(|at| YEARS.contains(&at.year()));
    let defect = match (&id, written_at) {
        (None, _) => Some("its id is NULL"),
        (_, None) => Some("its written_at is not an instant in the years 1 to 9999"),
        (Some(_), Some(_)) => None,
    };
    Ok(Event {
        seq: row.try_get(0)?,
        id: id.unwrap_or_default(),
        aggregate_type: row.try_get(2)?,
        aggregate_id: row.try_get(3)?,
        kind: row.try_get(4)?,
        payload: row.try_get(5)?,
        written_at: written_at.unwrap_or_default(),
        defect,
    })
}

/// The unbroken runs of sequence numbers. A gap may be an event that has yet to commit.
fn runs(events: &[Event]) -> Vec<RangeInclusive<i64>> {
    events
        .chunk_by(|earlier, later| earlier.seq + 1 == later.seq)
        .map(|run| run[0].seq..=run[run.len() - 1].seq)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_run_spans_a_sequence_number_that_was_not_sent() {
        let events = [1, 2, 3, 5, 8, 9].map(|seq| Event::example(seq, "order"));
        assert_eq!(runs(&events), [1..=3, 5..=5, 8..=9]);
    }
}
