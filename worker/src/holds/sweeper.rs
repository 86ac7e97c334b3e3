//! The task that records expiries, and settles the pins of confirmations that died or stalled.
//!
//! Any number of workers may run it.

use std::time::Duration;

use sqlx::FromRow;
use uuid::Uuid;
use waypost_shared::holds::HoldState;

use super::{
    gate::{SellRequest, SweepRequest, UnpinRequest},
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

        if swept.expired + swept.abandoned.len() == BATCH {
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
        for hold in holds {
            if let Some(row) = voided.iter().find(|row| row.id == hold.id.0) {
                self.lift_pin(hold, row).await?;
            }
        }
        Ok(())
    }

    async fn lift_pin(&self, hold: &Record, row: &Voided) -> Result<()> {
        let Some(pin) = &hold.pin else { return Ok(()) };
        let gate = self.keeper.gate().await?;

        let outcome = if let Some(revision) = row.sold_at_revision {
            // The sold stock is written before the claims go, so it is never free in between.
            self.loader.load(&gate, &hold.sku_ids()).await?;
            let hold = &Record {
                state: HoldState::Confirmed,
                revision,
                pin: None,
                ..hold.clone()
            };
            gate.sell(&SellRequest { hold, sales: &[] }).await?;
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
