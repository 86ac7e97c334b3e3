//! Holds, orders and sold counts.
//!
//! Promise: nothing is sold twice, and every payment ends as exactly one order or exactly one
//! refund-required event. Redis is the gate that answers buyers. PostgreSQL is the truth, which
//! Redis is loaded from and checked against. It uses the catalog's tables and the outbox.

mod catch_up;
mod checkout;
mod desk;
mod finder;
mod gate;
mod halls;
mod history;
mod ids;
mod journal;
mod keeper;
mod locking;
mod names;
mod orders;
mod reconciler;
mod record;
mod recoveries;
mod showings;
mod stock;
mod sweeper;
mod trace;
mod view;

use std::{collections::HashMap, sync::Arc, time::Duration};

use waypost_shared::{
    Instant,
    holds::{Adjustment, Hold, HoldPage, Trace},
    ids::HoldId,
    past::KEPT_MINUTES,
    status,
    topic::Matches,
};

pub use self::{
    catch_up::CatchUp,
    checkout::{Outcome, Payment, RefundReason},
    desk::{Authority, HoldRequest, Taken, Wanted},
    halls::{Rendered, SeatLayout, SeatMap, Snapshot},
    ids::OrderNo,
    orders::{Cancelled, Orders, Payments, Refunds},
    showings::{Holders, SalesBoard, ShowCanceller, Showings, Switches},
};
use self::{
    checkout::Checkout,
    desk::{Changes, Desk},
    finder::Finder,
    halls::Halls,
    history::{History, HistoryPruner},
    journal::{Flusher, Journal},
    keeper::Keeper,
    orders::Canceller,
    reconciler::{PeriodicCheck, Reconciler},
    showings::{Buyers, Mover},
    stock::{Opener, StockFollower, StockLoader},
    sweeper::Sweeper,
    trace::Tracer,
    view::View,
};
use crate::platform::{Code, Platform, Result, label, letters::Queue, task::Task};

/// Everything that other jobs and the doors may ask of holds.
#[derive(Clone)]
pub struct Holds(Arc<Parts>);

struct Parts {
    platform: Platform,
    desk: Desk,
    changes: Changes,
    checkout: Checkout,
    view: View,
    halls: Halls,
    orders: Orders,
    refunds: Refunds,
    payments: Payments,
    showings: Showings,
    board: SalesBoard,
    holders: Holders,
    finder: Finder,
    switches: Switches,
    show_canceller: ShowCanceller,
    tracer: Tracer,
    journal: Journal,
    reconciler: Reconciler,
    sweeper: Sweeper,
    stock_follower: StockFollower,
    opener: Opener,
    mover: Mover,
    periodic_check: PeriodicCheck,
    history_pruner: HistoryPruner,
}

impl Holds {
    pub fn new(platform: &Platform) -> Self {
        let history = History::new(platform);
        let loader = StockLoader::new(platform);
        let journal = Journal::new(platform, &history);
        let flusher = Flusher::new(&journal);
        let reconciler = Reconciler::new(platform, &journal, &loader);
        let keeper = Keeper::new(platform, &loader, &reconciler);
        let view = View::new(platform, &keeper, &flusher);
        let halls = Halls::new(&keeper);
        let changes = Changes::new(platform, &keeper, &flusher);
        let canceller = Canceller::new(platform, &history, &loader);
        let buyers = Buyers::new(platform, &flusher, &loader, &view);
        let switches = Switches::new(platform, &loader, &halls);
        let showings = Showings::new(platform, &halls);
        Self(Arc::new(Parts {
            platform: platform.clone(),
            desk: Desk::new(platform, &keeper, &view, &halls),
            checkout: Checkout::new(platform, &keeper, &journal, &flusher, &history),
            orders: Orders::new(&platform.db, &canceller),
            refunds: Refunds::new(&platform.db),
            payments: Payments::new(platform, &showings),
            board: SalesBoard::new(platform, &showings),
            holders: Holders::new(platform, &halls, &view),
            finder: Finder::new(platform, &flusher),
            show_canceller: ShowCanceller::new(platform, &buyers, &changes, &canceller, &switches),
            tracer: Tracer::new(platform, &flusher, &halls),
            sweeper: Sweeper::new(platform, &keeper, &loader),
            stock_follower: StockFollower::new(platform, &loader),
            opener: Opener::new(platform, &loader),
            mover: Mover::new(platform, &buyers, &changes, &history),
            periodic_check: PeriodicCheck::new(platform, &reconciler),
            history_pruner: HistoryPruner::new(platform),
            changes,
            showings,
            switches,
            view,
            halls,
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
        self.0.changes.release(id, authority).await
    }

    /// Releases a holder's live holds, but for those that are being paid for. Returns them.
    pub async fn release_holder(&self, holder: &str, note: &str) -> Result<Vec<Hold>> {
        // One who takes holds as fast as they are released must not keep this going.
        const MOST_ROUNDS: usize = 20;

        let mut released = Vec::new();
        for _ in 0..MOST_ROUNDS {
            let before = released.len();
            for hold in self.of_holder(holder).await? {
                match self.release(hold.hold_id, Authority::Operator(note)).await {
                    Ok(hold) => released.push(hold),
                    Err(error) if matches!(error.code(), Code::AlreadySold | Code::BeingPaid) => {}
                    Err(error) => return Err(error),
                }
            }
            if released.len() == before {
                break;
            }
        }
        Ok(released)
    }

    /// Moves the deadline to `ttl_secs` from now, but never earlier than it is and never past the
    /// cap on a hold's life.
    pub async fn extend(
        &self,
        id: HoldId,
        authority: Authority<'_>,
        ttl_secs: Option<u32>,
    ) -> Result<Hold> {
        self.0.changes.extend(id, authority, ttl_secs).await
    }

    /// Replaces a hold's coupons, points and fees.
    pub async fn adjust(&self, id: HoldId, token: &str, lines: &[Adjustment]) -> Result<Hold> {
        self.0.changes.adjust(id, token, lines).await
    }

    /// Keeps a hold until a bank deposit's deadline. It is in PostgreSQL when this returns.
    pub async fn await_deposit(&self, id: HoldId, token: &str, until: Instant) -> Result<Hold> {
        self.0.changes.await_deposit(id, token, until).await
    }

    /// Settles a payment. `hold_id` may be any text, since money that was taken for a hold which
    /// never existed must still be refunded.
    pub async fn confirm(&self, hold_id: &str, token: &str, payment: Payment) -> Result<Outcome> {
        self.0.checkout.confirm(hold_id, token, payment).await
    }

    pub fn orders(&self) -> &Orders {
        &self.0.orders
    }

    pub fn refunds(&self) -> &Refunds {
        &self.0.refunds
    }

    pub fn payments(&self) -> &Payments {
        &self.0.payments
    }

    pub fn board(&self) -> &SalesBoard {
        &self.0.board
    }

    pub fn holders(&self) -> &Holders {
        &self.0.holders
    }

    pub fn showings(&self) -> &Showings {
        &self.0.showings
    }

    pub fn switches(&self) -> &Switches {
        &self.0.switches
    }

    pub fn show_canceller(&self) -> &ShowCanceller {
        &self.0.show_canceller
    }

    pub async fn get(&self, id: HoldId) -> Result<Hold> {
        self.0.view.get(id).await
    }

    /// A holder's live holds, soonest deadline first.
    pub async fn of_holder(&self, holder: &str) -> Result<Vec<Hold>> {
        self.0.view.of_holder(holder).await
    }

    /// A SKU's stock and seats, as they were at most `age` ago.
    pub async fn stock(&self, sku_id: &str, age: Duration) -> Result<Arc<Snapshot>> {
        let hall = self.0.halls.recent(&label("sku_id", sku_id)?, age).await?;
        Ok(hall.snapshot())
    }

    /// The units of these SKUs that live holds have. A SKU with none is left out.
    pub async fn held(&self, skus: &[&str]) -> Result<HashMap<String, i32>> {
        self.0.view.held(skus).await
    }

    /// How many holds are live.
    pub async fn active(&self) -> Result<u64> {
        self.0.view.active().await
    }

    /// The live holds whose id, holder, SKU, seat or product's name contains `filter`.
    pub async fn page(&self, filter: &str, offset: u32, limit: u32) -> Result<HoldPage> {
        self.0.view.page(filter, offset, limit).await
    }

    /// What happened to an order, a hold or a payment, or to a seat of the SKU `id`.
    pub async fn trace(&self, id: &str, seat: Option<&str>) -> Result<Trace> {
        self.0.tracer.trace(id, seat).await
    }

    /// What the text may mean: a showing or a product, and perhaps a customer or what is theirs.
    pub async fn find(&self, text: &str, with_customers: bool) -> Result<Matches> {
        self.0.finder.find(text, with_customers).await
    }

    /// The SKUs that buyers have lately come for, and whose showing has this in its name and time.
    pub async fn active_skus_titled(&self, lowercase: &str) -> Result<Vec<String>> {
        let Platform { db, figures, .. } = &self.0.platform;
        let active = figures.active(KEPT_MINUTES, -1).await?;
        names::skus_titled(db, &active, lowercase).await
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
    pub fn latest_payments(&self) -> status::Refunds {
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

    pub fn opening_task(&self) -> impl Task + use<> {
        self.0.opener.clone()
    }

    pub fn moves_task(&self) -> impl Task + use<> {
        self.0.mover.clone()
    }

    pub fn cancellations_task(&self) -> impl Task + use<> {
        self.0.show_canceller.clone()
    }

    pub fn check_task(&self) -> impl Task + use<> {
        self.0.periodic_check.clone()
    }

    pub fn pruning_task(&self) -> impl Task + use<> {
        self.0.history_pruner.clone()
    }
}
