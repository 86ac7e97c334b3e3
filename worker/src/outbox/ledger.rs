//! What a source remembers of its relay: the events that were sent, those that are parked, the
//! counters and the pause switch.
//!
//! The relay writes in fenced transactions. An operator's commands need no lease.

use std::{sync::Arc, time::Duration};

use super::{
    Source,
    event::{BadEvent, Event},
    sent_rows::{SentRow, SentRows},
};
use crate::platform::{
    Result,
    lease::{Fenced, Tenure},
    letters::Queue,
};

/// How long a feed goes on sending without looking at its pause switch.
pub(super) const PAUSE_DELAY: Duration = Duration::from_millis(100);

/// Begins a reported error that holds up some topics, and not the whole source.
pub(super) const SOME_WAIT: &str = "some events wait: ";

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

impl Switch {
    fn of((paused,): (bool,)) -> Self {
        if paused { Self::Paused } else { Self::Running }
    }
}

impl Ledger {
    pub fn of(source: &Arc<Source>) -> Self {
        Self {
            source: source.clone(),
        }
    }

    /// Keeps events for replay. With no `retention`, only their time is kept.
    pub(super) async fn record_sent(
        &self,
        fenced: &mut Fenced,
        events: &[Event],
        retention: Duration,
    ) -> Result<()> {
        let mut rows = SentRows {
            rest: events,
            keeps_events: !retention.is_zero(),
        };
        let mut next = rows.take()?;
        while let Some(row) = next {
            // The insert is polled first, so that PostgreSQL works while the next row is made.
            let inserting = self.insert_sent(fenced, row);
            let (inserted, made) = tokio::join!(biased; inserting, async { rows.take() });
            inserted?;
            next = made?;
        }
        Ok(())
    }

    async fn insert_sent(&self, fenced: &mut Fenced, row: SentRow) -> Result<()> {
        // A table's commit need not wait for the disk: if a crash undoes it, the events are sent again.
        self.source
            .query(
                "INSERT INTO {sent} ({source_column} first_written_at, events)
                 VALUES ({source_value} $1, $2)
                 RETURNING CASE WHEN $3 THEN set_config('synchronous_commit', 'off', true) END",
            )
            .bind(row.first_written_at)
            .bind(row.events)
            .bind(!self.source.is_feed())
            .execute(fenced.connection())
            .await?;
        Ok(())
    }

    /// Holds back the event's key until an operator retries or discards the event.
    pub(super) async fn park(&self, fenced: &mut Fenced, bad: &BadEvent) -> Result<()> {
        let source = self.source.name.as_str();
        let cause: &str = bad.flaw.into();
        tracing::warn!(source, event = bad.id, cause, "parked: {}", bad.detail);
        metrics::counter!("waypost_outbox_parked_total", "source" => source.to_owned())
            .increment(1);

        // Selecting from the outbox parks nothing if somebody has deleted the event meanwhile.
        self.source
            .query(
                "INSERT INTO {parked} ({source_column} seq, aggregatetype, aggregateid, cause, detail)
                 SELECT {source_value} seq, {family}, {key}, $2, $3
                 FROM {outbox} WHERE {ours} AND seq = $1
                 ON CONFLICT DO NOTHING",
            )
            .bind(bad.seq)
            .bind(cause)
            .bind(&bad.detail)
            .execute(fenced.connection())
            .await?;
        Ok(())
    }

    /// Publishes the relay's counters, so that any worker can show them.
    pub(super) async fn report(&self, fenced: &mut Fenced, report: &Report) -> Result<Switch> {
        let paused = self
            .source
            .rows(
                "UPDATE {relay}
                 SET sent = sent + $1,
                     last_error = coalesce($2, last_error),
                     error_since = CASE WHEN $2 IS NOT NULL THEN coalesce(error_since, now()) END
                 WHERE {ours} RETURNING paused",
            )
            .bind(report.sent as i64)
            .bind(&report.error)
            .fetch_one(fenced.connection())
            .await?;
        Ok(Switch::of(paused))
    }

    /// It fails if the tenure is over.
    pub(super) async fn switch(&self, tenure: &Tenure) -> Result<Switch> {
        let mut fenced = tenure.begin().await?;
        let asking = self.source.rows("SELECT paused FROM {relay} WHERE {ours}");
        Ok(Switch::of(asking.fetch_one(fenced.connection()).await?))
    }

    /// Once this has paused a source, no event that is written afterwards is sent.
    pub async fn set_paused(&self, paused: bool) -> Result<()> {
        self.source.enrol().await?;
        self.source
            .query("UPDATE {relay} SET paused = $1 WHERE {ours}")
            .bind(paused)
            .execute(&self.source.db.pool)
            .await
            .map_err(|error| self.source.blame(error))?;
        if paused && self.source.is_feed() {
            tokio::time::sleep(PAUSE_DELAY).await;
        }
        Ok(())
    }

    /// The parked events. A retry removes the mark, so that the relay reads the event again, and a
    /// discard deletes the event too.
    pub fn dead_letters(&self) -> Queue {
        let table = &self.source.tables;
        Queue {
            name: self.source.job(),
            db: self.source.db.clone(),
            table: table.fill("{parked}"),
            letters: table.fill(
                "SELECT mark.ctid AS address, coalesce(event.id, mark.seq::text) AS id,
                     mark.aggregateid AS key, mark.aggregatetype AS family,
                     cause, detail, parked_at, event.payload
                 FROM {parked} AS mark
                 JOIN (SELECT seq, {id} AS id, {payload} AS payload FROM {outbox} WHERE {ours})
                     AS event USING (seq)
                 WHERE {ours}",
            ),
            held_back: table.fill(
                "SELECT {family} AS family, {key} AS key, count(*) - 1 AS held_back
                 FROM (SELECT * FROM {outbox} WHERE {ours} ORDER BY seq LIMIT 100000) AS head
                 GROUP BY 1, 2",
            ),
            on_retry: "SELECT".into(),
            on_discard: table.fill(
                "DELETE FROM {outbox} WHERE {ours} AND seq IN (SELECT seq FROM taken) RETURNING seq",
            ),
        }
    }
}
