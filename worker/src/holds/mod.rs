//! Holds, orders and sold counts.
//!
//! Promise: nothing is sold twice, and every payment ends as exactly one order or exactly one
//! refund-required event. Redis is the gate that answers buyers. PostgreSQL is the truth, which
//! Redis is loaded from and checked against. It uses the catalog's tables and the outbox.

mod checkout;
mod desk;
mod gate;
mod history;
mod ids;
mod journal;
mod keeper;
mod reconciler;
mod record;
mod recoveries;
mod stock;
mod sweeper;
mod trace;
mod view;

use std::{collections::HashMap, sync::Arc};

use waypost_shared::{
    holds::{Availability, Hold, HoldPage, Trace},
    ids::HoldId,
    status::Refunds,
};

use self::{
    checkout::Checkout,
    desk::Desk,
    history::{History, HistoryPruner},
    journal::Journal,
    keeper::Keeper,
    reconciler::{PeriodicCheck, Reconciler},
    stock::{StockFollower, StockLoader},
    sweeper::Sweeper,
    trace::Tracer,
    view::View,
};
pub use self::{
    checkout::{Cancellation, Outcome, Payment, RefundReason},
    desk::{Authority, HoldRequest, Taken, Wanted},
    ids::OrderNo,
};
use crate::platform::{Platform, Result, letters::Queue, task::Task};

/// Everything that other jobs and the doors may ask of holds.
#[derive(Clone)]
pub struct Holds(Arc<Parts>);

struct Parts {
    desk: Desk,
    checkout: Checkout,
    view: View,
    tracer: Tracer,
    journal: Journal,
    reconciler: Reconciler,
    sweeper: Sweeper,
    stock_follower: StockFollower,
    periodic_check: PeriodicCheck,
    history_pruner: HistoryPruner,
}

impl Holds {
    pub fn new(platform: &Platform) -> Self {
        let history = History::new(platform);
        let loader = StockLoader::new(platform);
        let journal = Journal::new(platform, &history);
        let reconciler = Reconciler::new(platform, &journal, &loader);
        let keeper = Keeper::new(platform, &loader, &reconciler);
        let view = View::new(platform, &keeper);
        Self(Arc::new(Parts {
            desk: Desk::new(platform, &keeper, &view),
            checkout: Checkout::new(platform, &keeper, &journal, &loader, &history),
            tracer: Tracer::new(platform, &journal, &view),
            sweeper: Sweeper::new(platform, &keeper, &loader),
            stock_follower: StockFollower::new(platform, &loader),
            periodic_check: PeriodicCheck::new(platform, &reconciler),
            history_pruner: HistoryPruner::new(platform),
            view,
            journal,
            reconciler,
        }))
    }

    /// Holds all of the items or none. The same holder and key give the same hold for a day.
    pub async fn take(
        &self,
        request: &HoldRequest,
        idempotency_key: Option<&str>,
    ) -> Result<Taken> {
        self.0.desk.take(request, idempotency_key).await
    }

    /// Releasing a hold that is already released or expired changes nothing, and is no error.
    pub async fn release(&self, id: HoldId, authority: Authority<'_>) -> Result<Hold> {
        self.0.desk.release(id, authority).await
    }

    /// Moves the deadline to `ttl_secs` from now, but never earlier than it is and never past the
    /// cap on a hold's life.
    pub async fn extend(
        &self,
        id: HoldId,
        authority: Authority<'_>,
        ttl_secs: Option<u32>,
    ) -> Result<Hold> {
        self.0.desk.extend(id, authority, ttl_secs).await
    }

    /// Settles a payment. `hold_id` may be any text, since money that was taken for a hold which
    /// never existed must still be refunded.
    pub async fn confirm(&self, hold_id: &str, token: &str, payment: Payment) -> Result<Outcome> {
        self.0.checkout.confirm(hold_id, token, payment).await
    }

    /// Cancels an order and returns its stock. `note` says who asked and why.
    pub async fn cancel(&self, order_no: &OrderNo, note: &str) -> Result<Cancellation> {
        self.0.checkout.cancel(order_no, note).await
    }

    pub async fn get(&self, id: HoldId) -> Result<Hold> {
        self.0.view.get(id).await
    }

    pub async fn availability(&self, sku_id: &str) -> Result<Availability> {
        self.0.view.availability(sku_id).await
    }

    /// The units of these SKUs that live holds have. A SKU with none is left out.
    pub async fn held(&self, skus: &[&str]) -> Result<HashMap<String, i32>> {
        self.0.view.held(skus).await
    }

    /// How many holds are live.
    pub async fn active(&self) -> Result<u64> {
        self.0.view.active().await
    }

    /// The live holds whose id, holder, SKU or seat contains `filter`.
    pub async fn page(&self, filter: &str, offset: u32, limit: u32) -> Result<HoldPage> {
        self.0.view.page(filter, offset, limit).await
    }

    /// What happened to an order, a hold or a payment, or to a seat of the SKU `id`.
    pub async fn trace(&self, id: &str, seat: Option<&str>) -> Result<Trace> {
        self.0.tracer.trace(id, seat).await
    }

    /// How many changes are waiting to reach PostgreSQL.
    pub async fn journal_length(&self) -> Result<u64> {
        self.0.journal.length().await
    }

    /// The changes that PostgreSQL would not take.
    pub fn dead_letters(&self) -> Queue {
        self.0.journal.dead_letters()
    }

    /// How many dead letters there are.
    pub async fn parked(&self) -> Result<u64> {
        self.0.journal.parked().await
    }

    /// How this worker's latest payments ended.
    pub fn refunds(&self) -> Refunds {
        self.0.checkout.refunds()
    }

    /// Fails if the servers would not allow a hold to be taken.
    pub async fn rehearse_hold(&self) -> Result<()> {
        self.0.desk.rehearse().await
    }

    /// Fails if the servers would not allow a payment to be settled.
    pub async fn rehearse_payment(&self) -> Result<()> {
        self.0.checkout.rehearse().await
    }

    /// Compares Redis with PostgreSQL now, and returns how many differences were repaired.
    pub async fn check(&self) -> Result<u64> {
        self.0.reconciler.check().await
    }

    pub fn journal_task(&self) -> impl Task + use<> {
        self.0.journal.task()
    }

    pub fn sweeper_task(&self) -> impl Task + use<> {
        self.0.sweeper.clone()
    }

    pub fn stock_task(&self) -> impl Task + use<> {
        self.0.stock_follower.clone()
    }

    pub fn check_task(&self) -> impl Task + use<> {
        self.0.periodic_check.clone()
    }

    pub fn pruning_task(&self) -> impl Task + use<> {
        self.0.history_pruner.clone()
    }
}
