//! Copies the rows that are in the shop's table when a feed starts, to be sent ahead of the log's.
//!
//! The position is taken before the table is read, so no row is missed, and one that was written in
//! between is in both. The log is therefore read as far as the copy, and each of its rows takes the
//! place of its twin. Nothing is sent until then, and a copy that was cut short begins again.

use std::time::Duration;

use super::{Bookmark, events};
use crate::{
    feeds::{Log, Row, Start},
    outbox::Source,
    platform::{
        Result,
        lease::Tenure,
        postgres::{Limits, column},
        task::Pulse,
    },
};

/// A log that is quiet for this long has no more to give. Its position may still fall short of its
/// end, while an XA transaction is open.
const QUIET: Duration = Duration::from_secs(2);
const GLANCE: Duration = Duration::from_millis(100);

pub struct Copy<'a> {
    pub source: &'a Source,
    pub log: &'a Log,
    pub tenure: &'a Tenure,
    pub pulse: &'a Pulse,
}

impl Copy<'_> {
    /// Returns the bookmark that it has stored.
    pub async fn run(&self, mut bookmark: Bookmark) -> Result<Bookmark> {
        let first = bookmark.seq + 1;
        self.forget_from(first).await?;

        let mut rows = self.log.existing_rows(&bookmark.position).await?;
        while let Some(batch) = rows.next(QUIET).await? {
            self.add(batch.rows, &mut bookmark.seq, None).await?;
        }
        let count = bookmark.seq + 1 - first;
        if count > 0 {
            self.catch_up(&mut bookmark, first).await?;
            tracing::info!(
                source = self.source.name.as_str(),
                "copied the table's {count} rows"
            );
        }

        bookmark.owes_existing_rows = false;
        bookmark.seq_at_headway = bookmark.seq;
        bookmark.commit(self.source, self.tenure).await?;
        Ok(bookmark)
    }

    async fn forget_from(&self, first: i64) -> Result<()> {
        let mut fenced = self.tenure.begin().await?;
        fenced.tx().limit(Limits::BACKLOG).await?;
        self.source
            .query("DELETE FROM {outbox} WHERE {ours} AND seq >= $1")
            .bind(first)
            .execute(fenced.connection())
            .await?;
        fenced.commit().await
    }

    async fn catch_up(&self, bookmark: &mut Bookmark, first: i64) -> Result<()> {
        let copied = first..=bookmark.seq;
        let end = self.log.mark(Start::Now).await?;
        let mut feed = self.log.follow(&bookmark.position).await?;
        let mut quiet_for = Duration::ZERO;
        while bookmark.position.place() < end.place()
            && quiet_for < QUIET
            && let Some(batch) = feed.next(GLANCE).await?
        {
            quiet_for = if batch.position == bookmark.position {
                quiet_for + GLANCE
            } else {
                Duration::ZERO
            };
            bookmark.position = batch.position;
            self.add(batch.rows, &mut bookmark.seq, Some(&copied))
                .await?;
        }
        Ok(())
    }

    /// Keeps the rows, and removes their twins from among the `copied` sequence numbers.
    async fn add(
        &self,
        rows: Vec<Row>,
        seq: &mut i64,
        copied: Option<&std::ops::RangeInclusive<i64>>,
    ) -> Result<()> {
        self.pulse.beat("copying the table's rows");
        if rows.is_empty() {
            return Ok(());
        }
        let events = events::events(rows, &self.source.mapping, seq);
        let mut fenced = self.tenure.begin().await?;
        if let Some(copied) = copied {
            fenced.tx().limit(Limits::BACKLOG).await?;
            self.source
                .query(
                    "DELETE FROM {outbox} WHERE {ours} AND seq BETWEEN $1 AND $2 AND id = ANY ($3)",
                )
                .bind(copied.start())
                .bind(copied.end())
                .bind(column(&events, |event| event.id.as_str()))
                .execute(fenced.connection())
                .await?;
        }
        events::keep(self.source, &mut fenced, &events).await?;
        fenced.commit().await
    }
}
