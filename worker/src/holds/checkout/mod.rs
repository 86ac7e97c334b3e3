//! Settles a payment as an order or as a refund, once.
//!
//! An attempt takes the order's lock, pins the hold in Redis, commits in PostgreSQL, and then tells
//! Redis. The stored outcome, and not the lock, is what makes a repeat harmless.

mod books;
mod ledger;
mod lookup;
mod payment;
mod refunds;
mod shelves;
mod till;

use std::time::{Duration, Instant};

use waypost_shared::{ids::HoldId, status::Refunds};

pub use self::payment::{Outcome, Payment, RefundReason};
use self::{
    books::Books,
    ledger::{Attempt, Verdict},
    lookup::{Found, Lookup, StoredPayment},
    payment::Items,
    till::Till,
};
use super::{
    gate::{PinReply, PinRequest, UnpinRequest},
    history::History,
    ids::{AttemptId, PaymentRef},
    journal::{Flusher, Journal},
    keeper::Keeper,
    record::Record,
};
use crate::platform::{Code, Error, Origin, Platform, Result, crash, label, lock::Lock};

/// How long a callback waits for a rival before it is told to come back.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Checkout {
    platform: Platform,
    lookup: Lookup,
    books: Books,
    till: Till,
    keeper: Keeper,
    journal: Journal,
    flusher: Flusher,
}

impl Checkout {
    pub fn new(
        platform: &Platform,
        keeper: &Keeper,
        journal: &Journal,
        flusher: &Flusher,
        history: &History,
    ) -> Self {
        let books = Books::new(platform, history);
        Self {
            platform: platform.clone(),
            lookup: Lookup::new(&platform.db),
            till: Till::new(platform, &books),
            books,
            keeper: keeper.clone(),
            journal: journal.clone(),
            flusher: flusher.clone(),
        }
    }

    pub async fn confirm(
        &self,
        hold_id: &str,
        token: &str,
        mut payment: Payment,
    ) -> Result<Outcome> {
        let id = hold_id.parse::<HoldId>().ok();
        let hold_id = match id {
            Some(id) => id.to_string(),
            None => label("id", hold_id)?,
        };
        let attempt_id = AttemptId::generate();

        let started = Instant::now();
        loop {
            // Each round looks again, since the rival may have been a repeat of this very payment.
            let found = self.find(id, &payment.payment_ref).await?;
            if let Some(hold) = &found.hold {
                // It has been paid for, and a repeat of that payment must get the same answer.
                if !hold.has_lost_its_token() {
                    hold.check_token(token)?;
                }
                payment.payer.get_or_insert_with(|| hold.holder.clone());
            }
            if let Some(outcome) = earlier_outcome(&found.payment, &hold_id, &payment)? {
                return Ok(outcome);
            }

            let attempt = Attempt {
                id: attempt_id,
                hold_id: hold_id.clone(),
                hold: found.hold,
                payment: payment.clone(),
                origin: Origin::current(),
                items: Items::Lost,
                recoveries: found.payment.recoveries,
            };
            match self.settle_under_lock(attempt).await? {
                Verdict::Sell => return Ok(Outcome::Confirmed),
                Verdict::Refund(reason) => return Ok(Outcome::RefundRequired { reason }),
                Verdict::RivalAtWork if started.elapsed() < PATIENCE => {}
                Verdict::RivalAtWork | Verdict::Void => return Err(undecided("")),
                Verdict::Blocked(sku) => {
                    return Err(undecided(&format!(
                        ", since SKU {sku} is locked in PostgreSQL"
                    )));
                }
            }
            tokio::time::sleep(Duration::from_millis(10) + started.elapsed() / 10).await;
        }
    }

    async fn find(&self, id: Option<HoldId>, payment_ref: &PaymentRef) -> Result<Found> {
        let look = || self.lookup.find(id.map(|id| id.0), payment_ref);
        let found = look().await?;
        let (Some(id), None) = (id, &found.hold) else {
            return Ok(found);
        };
        self.flusher.flush().await?;
        let found = look().await?;
        if found.hold.is_some() {
            return Ok(found);
        }
        // A hold that is parked exists, so its payment must not be refunded as a stray.
        Box::pin(self.journal.unpark(id)).await?;
        look().await
    }

    async fn settle_under_lock(&self, mut attempt: Attempt) -> Result<Verdict> {
        let lock = Lock {
            redis: self.platform.redis.clone(),
            name: format!("confirm-seats:{}", attempt.payment.order_no),
            owner: format!("{} {}", self.platform.worker_id, attempt.id.short()),
            waiting: "other payments for this order",
        };
        let progress = format!("settling payment {}", attempt.payment.payment_ref);
        if !lock.take(&progress).await? {
            return Ok(Verdict::RivalAtWork);
        }
        crash::point("confirm:after-lock");

        let verdict = self.settle(&mut attempt).await;
        if verdict.is_err() {
            self.give_up(&attempt).await;
        }
        match verdict {
            // The buyer need not wait for it, since a repeat goes by the stored outcome.
            Ok(Verdict::Sell) => drop(tokio::spawn(async move { lock.release().await })),
            _ => lock.release().await,
        }
        verdict
    }

    async fn settle(&self, attempt: &mut Attempt) -> Result<Verdict> {
        let Some(hold) = &attempt.hold else {
            return Ok(self.till.settle(attempt).await?.verdict);
        };
        let revision;
        (attempt.items, revision) = match self.pin(hold, attempt.id).await? {
            PinReply::Pinned { revision } => (Items::Pinned, revision),
            PinReply::Lost { revision } => (Items::Lost, revision),
            PinReply::Busy => return Ok(Verdict::RivalAtWork),
        };
        // The hold's row must have its latest total, and its earlier events must be in the outbox
        // before this one's.
        if revision > hold.revision {
            self.flusher.flush().await?;
        }
        crash::point("confirm:after-pin");

        let receipt = self.till.settle(attempt).await?;
        crash::point("confirm:after-commit");

        let told = match receipt.verdict {
            Verdict::Sell => self.till.announce(&receipt).await,
            _ => self.unpin(hold.id, attempt.id).await,
        };
        if let Err(error) = told {
            tracing::warn!(
                hold = attempt.hold_id,
                "{error}; the sweeper will tell Redis the outcome"
            );
        }
        Ok(receipt.verdict)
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
        let limits = &self.platform.settings.holds;
        let request = &PinRequest {
            stored,
            attempt,
            life_ms: u64::from(limits.pin_secs) * 1000,
            default_limit: limits.limit_per_holder,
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

    async fn unpin(&self, id: HoldId, attempt: AttemptId) -> Result<()> {
        let gate = self.keeper.gate().await?;
        gate.unpin(&UnpinRequest { id, attempt }).await?;
        Ok(())
    }

    pub fn refunds(&self) -> Refunds {
        self.books.latest.refunds()
    }

    pub async fn rehearse(&self) -> Result<()> {
        let Platform { db, redis, .. } = &self.platform;
        redis.rehearse_write().await?;
        db.rehearse(include_str!("rehearsal.sql")).await
    }
}

fn earlier_outcome(
    stored: &StoredPayment,
    hold_id: &str,
    payment: &Payment,
) -> Result<Option<Outcome>> {
    let Some(other) = &stored.paid_for else {
        return Ok(None);
    };
    if other != hold_id {
        let payment_ref = payment.payment_ref.as_str();
        let message = format!("payment_ref: {payment_ref:?} was settled for another hold, {other}");
        return Err(Error::new(Code::PaymentRefReused, message));
    }
    Ok(Some(match stored.refund_reason {
        None => Outcome::Confirmed,
        Some(reason) => Outcome::RefundRequired { reason },
    }))
}

fn undecided(why: &str) -> Error {
    Error::new(
        Code::Undecided,
        format!("this payment is not settled yet{why}"),
    )
}
