//! The task that records expiries, and settles the pins of confirmations that died or stalled.
//!
//! Any number of workers may run it.

use std::{collections::BTreeSet, time::Duration};

use sqlx::FromRow;
use uuid::Uuid;
use waypost_shared::holds::HoldState;

use super::{
    gate::{Gate, SellRequest, SweepRequest, UnpinRequest},
    keeper::Keeper,
    record::Record,
    stock::StockLoader,
};
use crate::platform::{
    Platform, Result, audit,
    postgres::{Db, column},
    task::{Pulse, Step, Task},
};

const BATCH: usize = 200;
const LONG_JOURNAL: u64 = 1000;

/// A pin whose attempt can no longer commit.
#[derive(FromRow)]
struct Voided {
    id: Uuid,
    /// `None` if no order was stored.
    sold_at_revision: Option<i32>,
}

#[derive(Clone)]
pub struct Sweeper {
    db: Db,
    keeper: Keeper,
    loader: StockLoader,
}

impl Task for Sweeper {
    async fn step(&mut self, _: &Pulse) -> Result<Step> {
        let request = &SweepRequest { most: BATCH };
        let swept = self
            .keeper
            .ask(|gate| async move { gate.sweep(request).await })
            .await?;
        metrics::counter!("waypost_holds_expired_total").increment(swept.expired as u64);

        if !swept.abandoned.is_empty() {
            self.lift_pins(&swept.abandoned).await?;
        }

        // A payment waits for the journal to reach its hold, so a backlog must not be poured in.
        let has_more = swept.expired + swept.abandoned.len() == BATCH;
        if has_more && self.keeper.gate().await?.journal_length().await? < LONG_JOURNAL {
            Ok(Step::Busy)
        } else if swept.expired > 0 {
            Ok(Step::Rest(Duration::from_millis(50)))
        } else {
            Ok(Step::idle_ms(100))
        }
    }
}

impl Sweeper {
    pub fn new(platform: &Platform, keeper: &Keeper, loader: &StockLoader) -> Self {
        Self {
            db: platform.db.clone(),
            keeper: keeper.clone(),
            loader: loader.clone(),
        }
    }

    async fn lift_pins(&self, holds: &[Record]) -> Result<()> {
        let mut result = self.lift_together(holds).await;
        // One row that refuses every write must not keep the others pinned.
        if result.as_ref().is_err_and(|error| !error.is_passing()) {
            result = Ok(());
            for hold in holds.chunks(1) {
                result = self.lift_together(hold).await.and(result);
            }
        }
        result
    }

    async fn lift_together(&self, holds: &[Record]) -> Result<()> {
        let voided: Vec<Voided> = self
            .db
            .rows(include_str!("void.sql"))
            .bind(column(holds, |hold| hold.id.0))
            .bind(column(holds, |hold| {
                hold.pin.as_ref().map(|pin| pin.attempt)
            }))
            .fetch_all(&self.db.pool)
            .await?;
        let row_of = |hold: &Record| voided.iter().find(|row| row.id == hold.id.0);

        // The sold stock is written before the claims go, so it is never free in between.
        let is_sold =
            |hold: &&Record| row_of(hold).is_some_and(|row| row.sold_at_revision.is_some());
        let sold = holds.iter().filter(is_sold);
        let skus: BTreeSet<_> = sold.flat_map(Record::sku_ids).collect();
        let gate = self.keeper.gate().await?;
        self.loader.load(&gate, &Vec::from_iter(skus)).await?;

        for hold in holds {
            if let Some(row) = row_of(hold) {
                self.lift_pin(&gate, hold, row).await?;
            }
        }
        Ok(())
    }

    async fn lift_pin(&self, gate: &Gate, hold: &Record, row: &Voided) -> Result<()> {
        let Some(pin) = &hold.pin else { return Ok(()) };

        let outcome = if let Some(revision) = row.sold_at_revision {
            let hold = Record {
                state: HoldState::Confirmed,
                revision,
                pin: None,
                ..hold.clone()
            };
            gate.sell(&SellRequest {
                holds: vec![hold],
                counts: Vec::new(),
            })
            .await?;
            "its order was stored, so it is now marked sold"
        } else {
            gate.unpin(&UnpinRequest {
                id: hold.id,
                attempt: pin.attempt,
            })
            .await?;
            // An attempt that gave up has told its caller why, and an outage has very many.
            if pin.ends == 0 {
                return Ok(());
            }
            "no order was stored, so the attempt is void"
        };

        let note = format!(
            "a confirmation of hold {} was abandoned; {outcome}",
            hold.id
        );
        audit::note(&self.db, &self.db.pool, "lift pin", &note).await
    }
}
