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

use super::{Source, event::Event, shape::Shape};
use crate::platform::{
    Result,
    lease::Fenced,
    postgres::{Db, Tx, column, quoted},
};

/// A window is cut short once it holds this many bytes.
const WINDOW_BYTES: usize = 2 << 20;

/// The years that PostgreSQL can read back from the ledger's JSON.
const YEARS: RangeInclusive<i32> = 1..=9999;

/// So changeable a table never has true statistics, and only the index is always cheap.
const BY_INDEX: &str =
    "SET LOCAL enable_sort = off; SET LOCAL enable_seqscan = off; SET LOCAL jit = off";

/// An open cursor over the unsent events.
pub struct Reading {
    db: Db,
    tx: Tx,
    shape: Arc<Shape>,
}

#[derive(Default)]
pub struct Window {
    pub events: Vec<Event>,
    /// It was cut short by size. The rows after the cut are dropped, so the reading must end.
    pub heavy: bool,
}

impl Reading {
    /// Leaves out parked keys and the `skipped` aggregate types, so that they cannot fill the
    /// window. A paused source gives nothing.
    pub async fn open(source: &Source, skipped: &[String]) -> Result<Self> {
        let shape = source.shape().await?;
        let db = source.db.clone();
        let mut tx = db.begin().await?;
        sqlx::raw_sql(BY_INDEX).execute(&mut *tx).await?;

        let selected = selected(&shape);
        source
            .query(&format!(
                "DECLARE unsent NO SCROLL CURSOR FOR
                 SELECT {selected}
                 FROM {{outbox}} AS event
                 WHERE {{ours}} AND NOT (SELECT paused FROM {{relay}} WHERE {{ours}})
                     AND {{family}} <> ALL ($1)
                     AND ({{family}}, {{key}})
                         NOT IN (SELECT aggregatetype, aggregateid FROM {{parked}} WHERE {{ours}})
                 ORDER BY event.seq"
            ))
            .bind(skipped)
            .execute(&mut *tx)
            .await?;
        Ok(Self { db, tx, shape })
    }

    pub async fn next(&mut self, most: usize) -> Result<Window> {
        let fetch = self.db.query(&format!("FETCH {most} FROM unsent"));
        let mut rows = fetch.fetch(&mut *self.tx);
        let has_types =
            self.shape.column(&self.shape.mapping.kind).is_some() && !self.shape.is_of_feed;
        let mut window = Window::default();
        let mut bytes = 0;
        while !window.heavy
            && let Some(row) = rows.try_next().await?
        {
            let mut event = decode(&row, &self.shape.extras)?;
            event.is_untyped = event.kind.is_none() && !has_types;
            bytes += event.size();
            window.heavy = bytes >= WINDOW_BYTES;
            window.events.push(event);
        }
        Ok(window)
    }
}

/// The columns that [`decode`] takes.
fn selected(shape: &Shape) -> String {
    let mapping = &shape.mapping;
    let payload = quoted(&mapping.payload);
    let is_binary = shape
        .column(&mapping.payload)
        .is_some_and(|it| it.is_binary);
    let mut selected = vec![
        "seq::bigint".into(),
        shape.text_of(&mapping.id),
        "{family}".into(),
        shape.text_of(&mapping.aggregate_id),
        shape.text_of(&mapping.kind),
        "written_at::timestamptz".into(),
    ];
    selected.push(match (shape.is_of_feed, is_binary) {
        (true, _) => "payload, payload_bytes, defect".into(),
        (false, true) => format!("NULL::text, {payload}::bytea, NULL::text"),
        (false, false) => format!("{payload}::text, NULL::bytea, NULL::text"),
    });
    selected.extend(shape.extras.iter().map(|name| match shape.is_of_feed {
        true => format!("extras ->> '{name}'"),
        false => shape.text_of(name),
    }));
    selected.join(", ")
}

/// By position, since looking the names up in each row shows in the relay's rate.
fn decode(row: &PgRow, extra_names: &[Arc<str>]) -> sqlx::Result<Event> {
    const FIRST_EXTRA: usize = 9;

    let id: Option<String> = row.try_get(1)?;
    let written_at = row.try_get::<Instant, _>(5).ok();
    let written_at = written_at.filter(|at| YEARS.contains(&at.year()));
    let defect = match (&id, written_at) {
        (None, _) => Some("its id is NULL".into()),
        (_, None) => Some("its written_at is not an instant in the years 1 to 9999".into()),
        (Some(_), Some(_)) => row.try_get(8)?,
    };
    let mut extras = Vec::new();
    for (index, name) in extra_names.iter().enumerate() {
        let value: Option<String> = row.try_get(FIRST_EXTRA + index)?;
        extras.extend(value.map(|value| (name.clone(), value)));
    }
    Ok(Event {
        seq: row.try_get(0)?,
        id: id.unwrap_or_default(),
        aggregate_type: row.try_get(2)?,
        aggregate_id: row.try_get(3)?,
        kind: row.try_get(4)?,
        is_untyped: false,
        payload: row.try_get(6)?,
        payload_bytes: row.try_get(7)?,
        extras,
        written_at: written_at.unwrap_or_default(),
        defect,
    })
}

/// Deletes events that Kafka has acknowledged, so that no later reading gives them.
///
/// A row's address is no name for it, since each partition has a row at the same address.
pub async fn remove(
    source: &Source,
    shape: &Shape,
    fenced: &mut Fenced,
    events: &[Event],
) -> Result<()> {
    sqlx::raw_sql(BY_INDEX).execute(fenced.connection()).await?;

    // The subquery hides the numbers from the planner, which would weigh each of them.
    let delete = "DELETE FROM {outbox} WHERE {ours} AND seq = ANY ((SELECT $1)::bigint[])";
    let numbers = column(events, |event| event.seq);
    let deleting = if shape.has_unique_seq() {
        source.query(delete).bind(numbers)
    } else {
        let id = shape.text_of(&shape.mapping.id);
        let was_sent = format!("(seq, {id}) IN (SELECT * FROM unnest($1::bigint[], $2::text[]))");
        // IS TRUE makes it a test of each row against a hash, where a join might be a nested loop.
        source
            .query(&format!("{delete} AND ({was_sent}) IS TRUE"))
            .bind(numbers)
            .bind(column(events, |event| event.id.as_str()))
    };
    deleting.execute(fenced.connection()).await?;
    Ok(())
}
