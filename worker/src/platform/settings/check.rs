//! The limits that settings must stay within.

use std::{fmt::Display, ops::RangeInclusive};

use croner::Cron;

use super::Settings;
use crate::platform::{Error, Result};

const HOURS: RangeInclusive<f64> = 0.0..=100_000.0;
/// In metres.
pub const RADII: RangeInclusive<u32> = 10..=100_000;
const MOST_DAYS: u32 = 36_500;
const DAY_SECS: u32 = 86_400;

impl Settings {
    pub(super) fn check(&self) -> Result<()> {
        within("database_connections", self.database_connections, 4..=1000)?;
        within(
            "http.max_concurrent",
            self.http.max_concurrent,
            1..=1_000_000,
        )?;
        within(
            "http.max_connections",
            self.http.max_connections,
            1..=1_000_000,
        )?;
        within("http.drain_secs", self.http.drain_secs, 0..=300)?;
        within("outbox.retention_hours", self.outbox.retention_hours, HOURS)?;
        within("embedder.dimensions", self.embedder.dimensions, 1..=4096)?;
        within("providers.retries", self.providers.retries, 0..=10)?;

        let holds = &self.holds;
        within("holds.max_life_secs", holds.max_life_secs, 1..=DAY_SECS)?;
        within("holds.ttl_secs", holds.ttl_secs, 1..=holds.max_life_secs)?;
        within("holds.max_items", holds.max_items, 1..=1000)?;
        within(
            "holds.max_deposit_secs",
            holds.max_deposit_secs,
            1..=90 * DAY_SECS,
        )?;
        within("holds.pin_secs", holds.pin_secs, 1..=600)?;
        within("holds.check_secs", holds.check_secs, 1..=DAY_SECS.into())?;

        for (name, source) in &self.catalog.sources {
            let setting = |field: &str| format!("catalog.sources.{name}.{field}");
            within(&setting("parallelism"), source.parallelism, 1..=16)?;
            let share = source.max_removed_share;
            within(&setting("max_removed_share"), share, 0.0..=1.0)?;
        }

        let indexing = &self.indexing;
        within("indexing.shards", indexing.shards, 1..=1024)?;
        within("indexing.part_size", indexing.part_size, 1..=50_000)?;
        within("indexing.parallelism", indexing.parallelism, 1..=32)?;
        within(
            "indexing.keep_previous_hours",
            indexing.keep_previous_hours,
            HOURS,
        )?;
        within(
            "indexing.keep_parts_hours",
            indexing.keep_parts_hours,
            HOURS,
        )?;
        within(
            "indexing.keep_snapshots_hours",
            indexing.keep_snapshots_hours,
            HOURS,
        )?;
        parse_cron("indexing.rebuild_cron", &indexing.rebuild_cron)?;
        parse_cron("indexing.audit_cron", &indexing.audit_cron)?;

        for (name, place) in &self.search.places {
            if place.near.trim().is_empty() {
                let why = "it is not set; expected a position such as 35.158,129.160, or a name";
                return Err(Error::setting(&format!("search.places.{name}.near"), why));
            }
            if let Some(radius) = place.radius {
                within(&format!("search.places.{name}.radius"), radius, RADII)?;
            }
        }

        let planning = &self.planning;
        within("planning.max_concurrent", planning.max_concurrent, 1..=256)?;
        within("planning.model_secs", planning.model_secs, 1..=600)?;
        within("planning.rewrites", planning.rewrites, 0..=10)?;

        let retention = &self.retention;
        // Payment callbacks are retried for four days, and must still find their hold.
        within("retention.holds_days", retention.holds_days, 5..=MOST_DAYS)?;
        within("retention.plans_days", retention.plans_days, 1..=MOST_DAYS)?;
        within("retention.audit_days", retention.audit_days, 1..=MOST_DAYS)
    }
}

fn within<T: PartialOrd + Display>(name: &str, value: T, range: RangeInclusive<T>) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    let (least, most) = range.into_inner();
    let why = format!("{value} is out of range; expected {least} to {most}");
    Err(Error::setting(name, why))
}

/// Reads the setting `name` as a cron expression. `None` means that it is switched off.
pub fn parse_cron(name: &str, expression: &str) -> Result<Option<Cron>> {
    if expression == "off" {
        return Ok(None);
    }
    expression.parse().map(Some).map_err(|error| {
        let why = format!("{expression:?} is neither `off` nor a cron expression: {error}");
        Error::setting(name, why)
    })
}
