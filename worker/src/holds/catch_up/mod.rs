//! Enters again what a restore of PostgreSQL has lost, from the events in Kafka and the holds in Redis.
//!
//! Promise: a sale whose event reached Kafka is an order again, or the report names it. It sends no
//! event twice, and it is safe to repeat. No worker may be running.

mod events;
mod orders;
mod report;

use std::collections::BTreeMap;

use redis::AsyncCommands;
use waypost_shared::{Instant, holds::HoldState, ids::HoldId};

pub use self::report::Report;
use self::{events::Sent, orders::Clerk};
use super::{
    gate::Gate,
    history::History,
    journal::{Journal, write_holds},
    record::{Happening, Record},
};
use crate::{
    outbox::Aggregate,
    platform::{Platform, Result, audit, kafka::Kafka},
};

/// Of Redis's keys, or of holds' rows.
const BATCH: usize = 1000;

pub struct CatchUp {
    platform: Platform,
    history: History,
}

impl CatchUp {
    pub fn new(platform: &Platform) -> Self {
        Self {
            platform: platform.clone(),
            history: History::new(platform),
        }
    }

    /// `since` is an instant before the backup began.
    pub async fn run(&self, kafka: &Kafka, since: Instant) -> Result<Report> {
        let Platform {
            db,
            redis,
            settings,
            ..
        } = &self.platform;
        let topic = Aggregate::Hold.topic(&settings.namespace);
        let events = events::in_order(&kafka.messages_since(&topic, since).await?)?;
        self.skip_used_numbers(&events).await?;

        let journal = Journal::new(&self.platform, &self.history);
        journal.flush_through(&Gate::connect(redis).await?).await?;
        let remembered = self.holds_in_redis().await?;
        self.restore_holds(&remembered, &events).await?;

        let mut report = Report::default();
        let clerk = Clerk::new(db, &self.history);
        for event in &events {
            match clerk.enter(event).await {
                Ok(is_new) => report.count(event, is_new),
                Err(error) if error.is_passing() => return Err(error),
                Err(error) => report.fail(event, &error),
            }
        }
        for hold in remembered
            .iter()
            .filter(|it| it.state == HoldState::Confirmed)
        {
            let row = Record::stored(db, hold.id).await?;
            let has_event = || events.iter().any(|it| it.sells(hold.id));
            if row.is_none_or(|row| row.state != HoldState::Confirmed) && !has_event() {
                report.miss(hold);
            }
        }

        // Last, since until here a second run needs what Redis knows. Its stock has versions that
        // PostgreSQL has yet to reach, and would outrank the truth.
        for keys in redis.keys("*").await?.chunks(BATCH) {
            let () = redis.link().await?.unlink(keys).await?;
        }
        audit::note(db, &db.pool, "catch up", &report.summary()).await?;
        Ok(report)
    }

    /// Consumers have seen the numbers of events, and the shop those of refunds, that are now free.
    async fn skip_used_numbers(&self, events: &[Sent]) -> Result<()> {
        /// More than can have been used since the last event that is known.
        const MARGIN: i64 = 100_000_000;

        let db = &self.platform.db;
        db.query(
            "SELECT setval(outbox, greatest(nextval(outbox), $1) + $2),
                    setval(refund, nextval(refund) + $3)
             FROM pg_get_serial_sequence('@outbox', 'seq') AS outbox,
                  pg_get_serial_sequence('@refund', 'id') AS refund",
        )
        .bind(events.last().map_or(0, |event| event.seq))
        .bind(MARGIN)
        .bind(events.len() as i64 + BATCH as i64)
        .execute(&db.pool)
        .await?;
        Ok(())
    }

    /// All that are live, and those that have ended lately. Only these still have their tokens.
    async fn holds_in_redis(&self) -> Result<Vec<Record>> {
        let redis = &self.platform.redis;
        let mut holds = Vec::new();
        for keys in redis.keys("hold:*").await?.chunks(BATCH) {
            let mut link = redis.link().await?;
            let found: Vec<Option<String>> =
                redis::cmd("MGET").arg(keys).query_async(&mut link).await?;
            for json in found.iter().flatten() {
                holds.push(serde_json::from_str(json)?);
            }
        }
        Ok(holds)
    }

    /// Writes each hold as it last was, but unsold, since its order is yet to be entered.
    async fn restore_holds(&self, remembered: &[Record], events: &[Sent]) -> Result<()> {
        let mut told = BTreeMap::<HoldId, Record>::new();
        for event in events
            .iter()
            .filter(|it| it.event != Happening::RefundRequired)
        {
            if let Some(mut hold) = event.hold() {
                if let Some(earlier) = told.get(&hold.id) {
                    hold.awaits_deposit = hold.awaits_deposit.or(earlier.awaits_deposit);
                }
                told.insert(hold.id, hold);
            }
        }
        let known: BTreeMap<_, _> = remembered.iter().map(|hold| (hold.id, hold)).collect();
        told.extend(remembered.iter().map(|hold| (hold.id, hold.clone())));

        let db = &self.platform.db;
        for batch in Vec::from_iter(told.into_values()).chunks_mut(BATCH) {
            let mut tx = db.begin().await?;
            let rows: Vec<Record> = db
                .rows("SELECT * FROM @hold WHERE id = ANY ($1)")
                .bind(Vec::from_iter(batch.iter().map(|hold| hold.id.0)))
                .fetch_all(&mut *tx)
                .await?;
            let rows: BTreeMap<_, _> = rows.into_iter().map(|row| (row.id, row)).collect();

            let mut newer = Vec::new();
            for hold in batch {
                let is_sold = hold.state == HoldState::Confirmed;
                let is_newer = match rows.get(&hold.id) {
                    Some(row) if row.state == HoldState::Confirmed => false,
                    Some(row) => row.state == HoldState::Held || is_sold,
                    // With no token and no order, a late payment for it is better off as a stray.
                    None => is_sold || known.contains_key(&hold.id),
                };
                if is_sold {
                    hold.state = HoldState::Held;
                }
                if is_newer {
                    newer.push(&*hold);
                }
            }
            write_holds(db, &mut tx, &newer).await?;
            tx.commit().await?;
        }
        Ok(())
    }
}
