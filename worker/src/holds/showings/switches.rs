//! Stopping and resuming a sale, and withholding seats.
//!
//! Each writes through the transaction that audits it, and returns a sentence for the operator.

use std::{collections::BTreeSet, time::Duration};

use waypost_shared::{holds::SeatState, text::counted};

use super::target::Target;
use crate::{
    holds::{gate::Gate, halls::Halls, locking, stock::StockLoader},
    platform::{
        Code, Error, Platform, Result, label,
        postgres::{Db, Tx},
        redis::Redis,
    },
};

/// Longer than a command waits for its SKUs.
const LONGEST_HALT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Switches {
    db: Db,
    redis: Redis,
    loader: StockLoader,
    halls: Halls,
}

impl Switches {
    pub fn new(platform: &Platform, loader: &StockLoader, halls: &Halls) -> Self {
        Self {
            db: platform.db.clone(),
            redis: platform.redis.clone(),
            loader: loader.clone(),
            halls: halls.clone(),
        }
    }

    pub async fn stop(&self, tx: &mut Tx, id: &str) -> Result<String> {
        let target = Target::find(&self.db, id).await?;
        self.halt(tx, &target).await?;
        if target.sku_id.is_some() {
            self.stop_skus(tx, &target.sku_ids, true).await?;
        } else {
            self.stop_product(tx, &target, true).await?;
        }
        let title = target.title;
        Ok(format!(
            "The sale of {title} is stopped. Live holds can still be paid for."
        ))
    }

    /// Has the gate refuse the target for a while, and then locks its SKUs. So a sale stops at once,
    /// even if an import has one of their rows.
    pub(super) async fn halt(&self, tx: &mut Tx, target: &Target) -> Result<()> {
        let gate = Gate::connect(&self.redis).await?;
        let wanted = gate.wanted_among(&target.sku_ids).await?;
        // A Redis that takes no writes grants no holds either.
        let _ = gate.halt(&wanted, LONGEST_HALT).await;
        locking::lock_for_command(&self.db, tx, &target.sku_ids).await
    }

    pub async fn resume(&self, tx: &mut Tx, id: &str) -> Result<String> {
        let target = Target::find(&self.db, id).await?;
        let title = &target.title;
        if target.is_cancelled {
            let message = format!("{title} is cancelled, so its sale cannot be resumed");
            return Err(Error::new(Code::SaleStopped, message));
        }
        let mut message = format!("The sale of {title} is resumed.");

        locking::lock_for_command(&self.db, tx, &target.sku_ids).await?;
        let was_product_stopped = self.stop_product(tx, &target, false).await?;
        if was_product_stopped && target.sku_id.is_some() {
            self.db
                .query("UPDATE @sku SET sale_stopped = true WHERE product_id = $1")
                .bind(&target.product_id)
                .execute(&mut **tx)
                .await?;
            message.push_str(" The product's other showings stay stopped.");
        }
        self.stop_skus(tx, &target.sku_ids, false).await?;
        Ok(message)
    }

    async fn stop_skus(&self, tx: &mut Tx, skus: &[String], is_stopped: bool) -> Result<()> {
        self.db
            .query("UPDATE @sku SET sale_stopped = $2 WHERE id = ANY ($1) AND sale_stopped <> $2")
            .bind(skus)
            .bind(is_stopped)
            .execute(&mut **tx)
            .await?;
        Ok(())
    }

    /// Returns whether that was a change.
    async fn stop_product(&self, tx: &mut Tx, target: &Target, is_stopped: bool) -> Result<bool> {
        let changed = self
            .db
            .query("UPDATE @product SET sale_stopped = $2 WHERE id = $1 AND sale_stopped <> $2")
            .bind(&target.product_id)
            .bind(is_stopped)
            .execute(&mut **tx)
            .await?;
        Ok(changed.rows_affected() > 0)
    }

    /// Withholds all of the seats, under every price that they have, or none.
    pub async fn withhold(&self, tx: &mut Tx, sku_id: &str, seats: &[String]) -> Result<String> {
        let (sku_id, seats) = checked(sku_id, seats)?;
        let hall = self.halls.fresh(&sku_id).await?.snapshot();
        let mut held = Vec::new();
        for name in &seats {
            let seat = hall.seat(name).ok_or_else(|| no_such_seat(&sku_id, name))?;
            match seat.state {
                SeatState::Sold => {
                    let message = format!("{sku_id} {name} is sold; cancel it first");
                    return Err(Error::new(Code::AlreadySold, message));
                }
                SeatState::Held if !seat.withheld => held.push(name.as_str()),
                _ => {}
            }
        }

        let sharers = self.lock_sharers(tx, &sku_id).await?;
        self.db
            .query(
                "INSERT INTO @withheld_seat (sku_id, seat)
                 SELECT id, seat FROM @sku, unnest(seats) AS seat
                 WHERE id = ANY ($1) AND seat = ANY ($2)
                 ON CONFLICT DO NOTHING",
            )
            .bind(sharers)
            .bind(&seats)
            .execute(&mut **tx)
            .await?;

        let mut message = format!(
            "Withheld {} of {sku_id}.",
            counted(seats.len() as u64, "seat")
        );
        if !held.is_empty() {
            let held = held.join(", ");
            message.push_str(&format!(
                " A live hold can still buy {held}, unless it is released."
            ));
        }
        Ok(message)
    }

    pub async fn put_back(&self, tx: &mut Tx, sku_id: &str, seats: &[String]) -> Result<String> {
        let (sku_id, seats) = checked(sku_id, seats)?;
        let hall = self.halls.fresh(&sku_id).await?.snapshot();
        if let Some(name) = seats.iter().find(|name| hall.seat(name).is_none()) {
            return Err(no_such_seat(&sku_id, name));
        }

        let sharers = self.lock_sharers(tx, &sku_id).await?;
        let freed: Vec<String> = self
            .db
            .value("DELETE FROM @withheld_seat WHERE sku_id = ANY ($1) AND seat = ANY ($2) RETURNING seat")
            .bind(sharers)
            .bind(&seats)
            .fetch_all(&mut **tx)
            .await?;
        let freed = BTreeSet::from_iter(freed).len();
        let mut message = format!("Put back {} of {sku_id}.", counted(freed as u64, "seat"));
        if freed < seats.len() {
            message.push_str(&format!(" {} had not been withheld.", seats.len() - freed));
        }
        Ok(message)
    }

    /// The SKU, and those that draw on its seats.
    async fn lock_sharers(&self, tx: &mut Tx, sku_id: &str) -> Result<Vec<String>> {
        let sharers = self
            .db
            .value("SELECT unnest(peers || id) FROM @sku WHERE id = $1");
        let sharers: Vec<String> = sharers.bind(sku_id).fetch_all(&mut **tx).await?;
        locking::lock_for_command(&self.db, tx, &sharers).await?;
        Ok(sharers)
    }

    /// Has the gate act on a stop or a resumption now. The stock task would a moment later, unless
    /// it were busy with an import.
    pub async fn hasten_sale(&self, id: &str) -> Result<()> {
        let target = Target::find(&self.db, id).await?;
        let gate = Gate::connect(&self.redis).await?;
        let wanted = gate.wanted_among(&target.sku_ids).await?;
        self.loader.load_terms(&gate, &wanted).await?;
        gate.halt(&wanted, Duration::ZERO).await
    }

    /// The same for seats that were withheld or put back.
    pub async fn hasten_seats(&self, sku_id: &str) -> Result<()> {
        let sku_id = label("sku_id", sku_id)?;
        let hall = self.halls.fresh(&sku_id).await?.snapshot();
        let sharers = [&hall.summary.shared_with[..], &[sku_id]].concat();
        let gate = Gate::connect(&self.redis).await?;
        self.loader.load(&gate, &sharers).await?;
        Ok(())
    }
}

/// Each seat once.
fn checked(sku_id: &str, seats: &[String]) -> Result<(String, Vec<String>)> {
    let seats = seats.iter().map(|seat| label("seats", seat));
    let seats: BTreeSet<_> = seats.collect::<Result<_>>()?;
    if seats.is_empty() {
        return Err(Error::invalid("seats", "expected at least one"));
    }
    Ok((label("sku_id", sku_id)?, Vec::from_iter(seats)))
}

fn no_such_seat(sku_id: &str, name: &str) -> Error {
    Error::new(Code::UnknownSeat, format!("{sku_id} has no seat {name:?}"))
}
