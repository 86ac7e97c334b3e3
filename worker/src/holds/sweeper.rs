//! The task that records expiries, and settles the pins of confirmations that died or stalled.
//!
//! Any number of workers may run it.

use std::time::Duration;

use futures_util::future::join_all;
use waypost_shared::holds::HoldState;

use super::{
    gate::{SellRequest, SweepRequest, UnpinRequest},
    keeper::Keeper,
    record::Record,
    stock::StockLoader,
};
use crate::platform::{
    Platform, Result, audit,
    postgres::Db,
    task::{Pulse, Step, Task},
};

const BATCH: usize = 200;
/// Each may wait for a row lock with a connection in hand.
const MOST_PINS_AT_ONCE: usize = 4;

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

        // Each runs to its end, so that one row which is locked does not hold up the others.
        let abandoned = swept.abandoned.iter().take(MOST_PINS_AT_ONCE);
        for lifted in join_all(abandoned.map(|hold| self.lift_pin(hold))).await {
            lifted?;
        }

        if swept.expired == BATCH || swept.abandoned.len() > MOST_PINS_AT_ONCE {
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

    async fn lift_pin(&self, hold: &Record) -> Result<()> {
        let Some(pin) = &hold.pin else { return Ok(()) };
        let gate = self.keeper.gate().await?;

        // This waits for the row's lock. After it, the attempt has committed or it never will.
        let row: Option<Record> = self
            .db
            .rows("UPDATE @hold SET voided = array_append(voided, $2) WHERE id = $1 RETURNING *")
            .bind(hold.id.0)
            .bind(pin.attempt)
            .fetch_optional(&self.db.pool)
            .await?;

        let outcome = match row {
            Some(row) if row.state == HoldState::Confirmed => {
                // The sold stock is written before the claims go, so it is never free in between.
                self.loader.load(&gate, &row.sku_ids()).await?;
                gate.sell(&SellRequest {
                    hold: &row,
                    sales: &[],
                })
                .await?;
                "its order was stored, so it is now marked sold"
            }
            _ => {
                gate.unpin(&UnpinRequest {
                    id: hold.id,
                    attempt: pin.attempt,
                })
                .await?;
                "no order was stored, so the attempt is void"
            }
        };
        let note = format!(
            "a confirmation of hold {} was abandoned; {outcome}",
            hold.id
        );
        audit::note(&self.db, &self.db.pool, "lift pin", &note).await
    }
}
