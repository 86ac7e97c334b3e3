//! Reads the lowest unsent events, a window at a time.
//!
//! Every reading starts from the bottom, since a lower sequence number can commit after a higher one. Its windows
//! come from one snapshot, so no event in a later window has an earlier one of its key that the reading missed.

use futures_util::TryStreamExt;
use serde::Serialize;
use sqlx::{Row, postgres::PgRow};
use waypost_shared::Instant;

use super::Source;
use crate::platform::{Result, postgres::Tx};

/// A window is cut short once it holds this many bytes.
const WINDOW_BYTES: usize = 2 << 20;

#[derive(Serialize)]
pub struct Event {
    pub seq: i64,
    pub id: String,
    pub aggregatetype: String,
    pub aggregateid: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub payload: Option<String>,
    pub written_at: Instant,
}

impl Event {
    fn new(row: &PgRow) -> sqlx::Result<Self> {
        Ok(Self {
            seq: row.try_get(0)?,
            id: row.try_get(1)?,
            aggregatetype: row.try_get(2)?,
            aggregateid: row.try_get(3)?,
            kind: row.try_get(4)?,
            payload: row.try_get(5)?,
            written_at: row.try_get(6)?,
        })
    }
}

#[derive(Default)]
pub struct Window {
    pub events: Vec<Event>,
    /// It was cut short by size, which ends the reading.
    pub heavy: bool,
}

pub struct Reading<'a> {
    source: &'a Source,
    tx: Tx,
}

impl Source {
    /// Leaves out parked keys and the `skipped` aggregate types, and everything while the source is paused.
    pub(super) async fn reading(&self, skipped: &[&str]) -> Result<Reading<'_>> {
        let declare = self.query(
            "DECLARE unsent NO SCROLL CURSOR FOR
             SELECT seq, id::text, coalesce(aggregatetype::text, ''), aggregateid::text, type::text, payload::text, written_at
             FROM {outbox}
             WHERE NOT (SELECT paused FROM {relay}) AND coalesce(aggregatetype::text, '') <> ALL ($1)
               AND (coalesce(aggregatetype::text, ''), coalesce(aggregateid::text, ''))
                   NOT IN (SELECT aggregatetype, aggregateid FROM {parked})
             ORDER BY seq",
        );
        let open = async {
            let mut tx = self.db.pool.begin().await?;
            // So changeable a table never has true statistics, and only the index gives a first window cheaply.
            sqlx::raw_sql("SET LOCAL enable_sort = off; SET LOCAL jit = off")
                .execute(&mut *tx)
                .await?;
            declare.bind(skipped).execute(&mut *tx).await.map(|_| tx)
        };
        Ok(Reading {
            source: self,
            tx: open.await.map_err(|error| self.failed(error))?,
        })
    }
}

impl Reading<'_> {
    pub async fn next(&mut self, most: usize) -> Result<Window> {
        let failed = |error| self.source.failed(error);
        let mut rows = self
            .source
            .query(&format!("FETCH {most} FROM unsent"))
            .fetch(&mut *self.tx);
        let (mut window, mut bytes) = (Window::default(), 0);
        while !window.heavy
            && let Some(row) = rows.try_next().await.map_err(failed)?
        {
            let event = Event::new(&row).map_err(failed)?;
            bytes += event.payload.as_ref().map_or(0, String::len);
            window.heavy = bytes >= WINDOW_BYTES;
            window.events.push(event);
        }
        Ok(window)
    }
}
