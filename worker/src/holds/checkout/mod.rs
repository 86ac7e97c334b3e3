//! Settles a payment as an order or as a refund, once, and cancels orders.
//!
//! An attempt takes the order's lock, pins the hold in Redis, commits in PostgreSQL, and then tells
//! Redis. The stored outcome, and not the lock, is what makes a repeat harmless.

mod books;
mod payment;
mod refunds;

use std::time::{Duration, Instant};

use waypost_shared::{ids::HoldId, status::Refunds};

pub use self::payment::{Outcome, Payment, RefundReason};
use self::{
    books::{Attempt, Books, Settlement, Standing},
    payment::Items,
};
use super::{
    gate::{PinReply, PinRequest, SellRequest, UnpinRequest},
    history::History,
    ids::{AttemptId, OrderNo},
    journal::Journal,
    keeper::Keeper,
    record::Record,
    recoveries::Recoveries,
    stock::StockLoader,
};
use crate::platform::{
    Code, Error, Platform, Result, WorkerId, crash, label, lock::Lock, postgres::Db, redis::Redis,
};

/// How long a callback waits for a rival before it is told to come back.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Checkout {
    db: Db,
    redis: Redis,
    worker_id: WorkerId,
    pin_life_ms: u64,
    books: Books,
    keeper: Keeper,
    journal: Journal,
    loader: StockLoader,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cancellation {
    StockReturned,
    AlreadyCancelled,
}

impl Checkout {
    pub fn new(
        platform: &Platform,
        keeper: &Keeper,
        journal: &Journal,
        loader: &StockLoader,
        history: &History,
    ) -> Self {
        Self {
            db: platform.db.clone(),
            redis: platform.redis.clone(),
            worker_id: platform.worker_id.clone(),
            pin_life_ms: u64::from(platform.settings.holds.pin_secs) * 1000,
            books: Books::new(&platform.db, history),
            keeper: keeper.clone(),
            journal: journal.clone(),
            loader: loader.clone(),
        }
    }

    pub async fn confirm(&self, hold_id: &str, token: &str, payment: Payment) -> Result<Outcome> {
        let attempt = self.begin_attempt(hold_id, token, payment).await?;
        let lock = self.order_lock(&attempt);
        let progress = format!("settling payment {}", attempt.payment.payment_ref);

        let started = Instant::now();
        loop {
            // Each round looks again, since the rival may have been a repeat of this very payment.
            let recoveries = match self.books.standing(&attempt).await? {
                Standing::Settled(outcome) => return Ok(outcome),
                Standing::Open(recoveries) => recoveries,
            };

            if lock.take(&progress).await? {
                crash::point("confirm:after-lock");
                let settlement = self.settle(&attempt, recoveries).await;
                if settlement.is_err() {
                    self.give_up(&attempt).await;
                }
                lock.release().await;
                match settlement? {
                    Settlement::Sold(_) => return Ok(Outcome::Confirmed),
                    Settlement::Refund(reason) => return Ok(Outcome::RefundRequired { reason }),
                    Settlement::RivalAtWork => {}
                }
            }

            let waited = started.elapsed();
            if waited > PATIENCE {
                return Err(undecided());
            }
            tokio::time::sleep(Duration::from_millis(10) + waited / 10).await;
        }
    }

    /// Finds the hold, if there is one, and checks the token against it.
    async fn begin_attempt(
        &self,
        hold_id: &str,
        token: &str,
        mut payment: Payment,
    ) -> Result<Attempt> {
        let (hold_id, hold) = match hold_id.parse::<HoldId>() {
            Ok(id) => (id.to_string(), self.recorded(id).await?),
            Err(_) => (label("id", hold_id)?, None),
        };
        if let Some(hold) = &hold {
            hold.check_token(token)?;
            payment.payer.get_or_insert_with(|| hold.holder.clone());
        }
        Ok(Attempt {
            id: AttemptId::generate(),
            hold_id,
            hold,
            payment,
        })
    }

    /// The hold's row, which the journal may not have written yet.
    async fn recorded(&self, id: HoldId) -> Result<Option<Record>> {
        if let Some(row) = Record::stored(&self.db, id).await? {
            return Ok(Some(row));
        }
        self.journal.flush().await?;
        if let Some(row) = Record::stored(&self.db, id).await? {
            return Ok(Some(row));
        }
        // A hold that is parked exists, so its payment must not be refunded as a stray.
        self.journal.unpark(id).await?;
        Record::stored(&self.db, id).await
    }

    fn order_lock(&self, attempt: &Attempt) -> Lock {
        Lock {
            redis: self.redis.clone(),
            name: format!("confirm-seats:{}", attempt.payment.order_no),
            owner: format!("{} {}", self.worker_id, attempt.id.short()),
            waiting: "other payments for this order",
        }
    }

    async fn settle(&self, attempt: &Attempt, recoveries: Recoveries) -> Result<Settlement> {
        let Some(hold) = &attempt.hold else {
            return self.books.refund_stray(attempt).await;
        };

        let (items, revision) = match self.pin(hold, attempt.id).await? {
            PinReply::Pinned { revision } => (Items::Pinned, revision),
            PinReply::Lost { revision } => (Items::Lost, revision),
            PinReply::Busy => return Ok(Settlement::RivalAtWork),
        };
        // The hold's earlier events must be in the outbox before this one's.
        if revision > hold.revision {
            self.journal.flush().await?;
        }
        crash::point("confirm:after-pin");

        let settlement = self
            .books
            .settle(attempt, hold.id, items, recoveries)
            .await?;
        crash::point("confirm:after-commit");

        if let Err(error) = self.tell_gate(hold.id, attempt.id, &settlement).await {
            tracing::warn!(
                hold = attempt.hold_id,
                "{error}; the sweeper will tell Redis the outcome"
            );
        }
        Ok(settlement)
    }

    /// After an error the commit is in doubt, so the pin stays until the sweeper has asked
    /// PostgreSQL. This only spares the next attempt the rest of the pin's term.
    async fn give_up(&self, attempt: &Attempt) {
        if let Some(hold) = &attempt.hold
            && let Ok(gate) = self.keeper.gate().await
        {
            let request = UnpinRequest {
                id: hold.id,
                attempt: attempt.id,
            };
            let _ = gate.give_up(&request).await;
        }
    }

    async fn pin(&self, stored: &Record, attempt: AttemptId) -> Result<PinReply> {
        let request = &PinRequest {
            stored,
            attempt,
            life_ms: self.pin_life_ms,
            rules: self.keeper.rules(),
        };
        match self
            .keeper
            .ask(|gate| async move { gate.pin(request).await })
            .await
        {
            // The hold has lapsed, and one of its SKUs has left the catalog since.
            Err(error) if error.code() == Code::UnknownSku => Ok(PinReply::Lost {
                revision: stored.revision,
            }),
            reply => reply,
        }
    }

    async fn tell_gate(
        &self,
        id: HoldId,
        attempt: AttemptId,
        settlement: &Settlement,
    ) -> Result<()> {
        let gate = self.keeper.gate().await?;
        match settlement {
            Settlement::Sold(order) => {
                gate.sell(&SellRequest {
                    hold: &order.hold,
                    sales: &order.sales,
                })
                .await?
            }
            Settlement::Refund(_) | Settlement::RivalAtWork => {
                gate.unpin(&UnpinRequest { id, attempt }).await?
            }
        };
        Ok(())
    }

    pub fn refunds(&self) -> Refunds {
        self.books.latest.refunds()
    }

    pub async fn rehearse(&self) -> Result<()> {
        self.redis.rehearse_write().await?;
        self.db.rehearse(include_str!("rehearsal.sql")).await
    }

    pub async fn cancel(&self, order_no: &OrderNo, note: &str) -> Result<Cancellation> {
        let Some(hold) = self.books.cancel(order_no, note).await? else {
            return Ok(Cancellation::AlreadyCancelled);
        };
        // The stock task would do this too, a moment after the caller has been answered.
        if let Err(error) = self.reload_stock(&hold).await {
            let order_no = order_no.as_str();
            tracing::warn!(
                order_no,
                "{error}; the stock will be freed when Redis answers"
            );
        }
        Ok(Cancellation::StockReturned)
    }

    async fn reload_stock(&self, hold: &Record) -> Result<()> {
        let gate = self.keeper.gate().await?;
        self.loader.load(&gate, &hold.sku_ids()).await?;
        Ok(())
    }
}

fn undecided() -> Error {
    Error::new(Code::Undecided, "this payment is not settled yet")
}
