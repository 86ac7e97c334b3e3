//! Answers "where is this product?", from its source as far as the catalog.

use std::{sync::Arc, time::Duration};

use chrono::Utc;
use sqlx::FromRow;
use waypost_shared::{
    Instant,
    holds::{Step, Trace},
    text::counted,
};

use super::{
    Mirrors, Source,
    edit::edits,
    queue::Lane,
    reader::{Reader, Server},
    sighting::{Seen, is_fit},
    store::Store,
};
use crate::platform::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(4);

/// A product's way so far.
pub struct Way {
    /// Its verdict is empty if nothing holds the product up before the index.
    pub trace: Trace,
    /// If not, the index has never heard of it.
    pub was_ever_stored: bool,
}

#[derive(FromRow)]
struct Record {
    name: Option<String>,
    source: Option<String>,
    hidden: Option<bool>,
    withdrawn: Option<bool>,
    skus: i64,
    sold: i64,
    version: Option<i64>,
}

/// What a source says of the product now.
enum AtSource {
    Missing { is_pending: bool },
    Present { skus: usize, is_pending: bool },
}

impl Mirrors {
    /// `None` if no source has the product, and the catalog never had it.
    pub async fn trace(&self, id: &str) -> Result<Option<Way>> {
        if !is_fit(id) {
            return Ok(None);
        }
        let record = self.record(id).await?;
        let mut trace = Trace::default();
        for source in &self.sources {
            let is_its_own = record.source.as_ref() == Some(&source.name);
            let asking = tokio::time::timeout(PATIENCE, Box::pin(self.ask(source, id)));
            let answer = asking
                .await
                .unwrap_or_else(|_| Err(Error::outage("it is slow to answer")));
            tell_of_source(&mut trace, &source.name, is_its_own, answer);
        }
        self.tell_of_queues(&mut trace, id).await?;
        if trace.timeline.is_empty() && record.version.is_none() {
            return Ok(None);
        }
        record.tell(&mut trace);
        Ok(Some(Way {
            trace,
            was_ever_stored: record.version.is_some(),
        }))
    }

    async fn record(&self, id: &str) -> Result<Record> {
        let record = self.db.rows(
            "SELECT name, source, hidden, withdrawn, stock.*,
                    (SELECT version FROM @product_version WHERE product_id = $1) AS version
             FROM (
                 SELECT count(*) FILTER (WHERE NOT withdrawn) AS skus, coalesce(sum(sold), 0) AS sold
                 FROM @sku WHERE product_id = $1
             ) AS stock
             LEFT JOIN @product ON id = $1",
        );
        Ok(record.bind(id).fetch_one(&self.db.pool).await?)
    }

    async fn ask(&self, source: &Arc<Source>, id: &str) -> Result<AtSource> {
        let mut portion = Reader::new(source, Server::Primary)
            .read_some(&[id.into()])
            .await?;
        portion.sightings.retain(|sighting| sighting.id == id);
        let store = Store::new(&self.db, source);
        let stored = store.load(&portion.shape, &portion.sightings).await?;
        let is_pending = !edits(&portion.sightings, &stored, &store.claim()).is_empty();
        Ok(match portion.sightings.first() {
            Some(seen) if !matches!(seen.product, Seen::Missing) => AtSource::Present {
                skus: seen.skus.len(),
                is_pending,
            },
            _ => AtSource::Missing { is_pending },
        })
    }

    /// What is said later here overrules the verdict so far.
    async fn tell_of_queues(&self, trace: &mut Trace, id: &str) -> Result<()> {
        let queued: Vec<(String, Lane, Instant)> = self
            .db
            .rows(
                "SELECT source, lane, due_at FROM @catalog_source JOIN @catalog_change USING (source)
                 WHERE product_id = $1 AND lane <> $2",
            )
            .bind(id)
            .bind(Lane::SecondLook)
            .fetch_all(&self.db.pool)
            .await?;
        for (source, lane, at) in queued {
            let why = match lane {
                Lane::Edit | Lane::FanOut | Lane::SecondLook => "to be read again",
                Lane::Repair => "to be repaired, as a comparison found it to differ",
                Lane::AfterCopy => "to be read once more, after the first copy",
                Lane::Held => "for the end of a comparison that would take it off sale",
            };
            trace.verdict = format!("It waits in source {source}'s queue {why}.");
            add_step(trace, at, "queued", format!("it waits {why}"));
        }

        let parked: Vec<(String, String, Instant)> = self
            .db
            .rows(
                "SELECT source, detail, parked_at FROM @catalog_source JOIN @catalog_parked USING (source)
                 WHERE product_id = $1 ORDER BY kind DESC, id LIMIT 20",
            )
            .bind(id)
            .fetch_all(&self.db.pool)
            .await?;
        for (source, detail, at) in parked {
            trace.verdict = format!("Parked from source {source}: {detail}.");
            add_step(trace, at, "parked", detail);
        }
        Ok(())
    }
}

fn tell_of_source(trace: &mut Trace, name: &str, is_its_own: bool, answer: Result<AtSource>) {
    let (detail, is_pending) = match answer {
        Ok(AtSource::Present { skus, is_pending }) => {
            let skus = counted(skus as u64, "good SKU");
            (format!("{name} gives it, with {skus}"), is_pending)
        }
        _ if !is_its_own => return,
        Ok(AtSource::Missing { is_pending }) => (format!("{name} no longer gives it"), is_pending),
        Err(error) => {
            trace.verdict = format!("Source {name} could not be asked, so it may be out of date.");
            (format!("{name} could not be asked: {error}"), false)
        }
    };
    if is_pending {
        trace.verdict = format!(
            "The catalog differs from source {name}. If that lasts, no watched table names this \
             product, and `waypost compare-source {name}` repairs it."
        );
    }
    add_step(trace, Utc::now(), "source", detail);
}

impl Record {
    fn tell(&self, trace: &mut Trace) {
        let origin = match &self.source {
            Some(source) => format!("source {source}"),
            None => "a file or SQL".into(),
        };
        let state = match (self.withdrawn, self.hidden) {
            (Some(true), _) => "withdrawn, and kept off sale",
            (_, Some(true)) => "hidden",
            _ => "on sale",
        };
        let detail = match (&self.name, self.version) {
            (Some(name), version) => format!(
                "{name}, from {origin}, is {state}: {}, {} sold, version {}",
                counted(self.skus as u64, "SKU"),
                self.sold,
                version.unwrap_or(0)
            ),
            (None, Some(_)) => "it has been deleted".into(),
            (None, None) => "it has never been stored".into(),
        };
        add_step(trace, Utc::now(), "catalog", detail);
    }
}

impl Way {
    /// Ends the way with what the index says of the product.
    pub fn ending_in(mut self, verdict_of_index: Option<String>) -> Trace {
        if let Some(verdict) = verdict_of_index {
            if self.trace.verdict.is_empty() {
                self.trace.verdict.clone_from(&verdict);
            }
            add_step(&mut self.trace, Utc::now(), "index", verdict);
        }
        self.trace
    }
}

fn add_step(trace: &mut Trace, at: Instant, event: &str, detail: String) {
    trace.timeline.push(Step {
        at,
        hold_id: String::new(),
        event: event.into(),
        detail,
    });
}
