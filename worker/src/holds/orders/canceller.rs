//! The transaction that cancels orders, in whole or in part, and returns their stock.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::Utc;
use serde::Serialize;
use serde_json::{Value, json};
use sqlx::FromRow;
use tokio::sync::{Semaphore, SemaphorePermit};
use utoipa::ToSchema;
use waypost_shared::{
    Won,
    holds::HeldItem,
    orders::OrderState,
    text::{listed, won},
};

use super::stored::{StoredOrder, unknown_order};
use crate::{
    catalog,
    holds::{
        OrderNo, Payment,
        gate::{Count, Gate, SellRequest},
        history::{CancellationFacts, Change, History},
        locking,
        record::Happening,
        stock::StockLoader,
    },
    platform::{
        Code, Error, Origin, Platform, Result, audit, crash,
        postgres::{Db, Tx, column},
        redis::Redis,
    },
};

#[derive(Clone)]
pub struct Canceller {
    db: Db,
    redis: Redis,
    history: History,
    loader: StockLoader,
    /// Cancellations leave most of the connections to payments.
    turns: Arc<Semaphore>,
}

/// A request to cancel.
pub struct Cancel {
    pub order_no: OrderNo,
    pub scope: Scope,
    /// The caller's name for it, which makes a repeat harmless.
    pub cancel_ref: Option<String>,
    /// Who asked and why.
    pub note: String,
    pub origin: Origin,
}

/// How much of an order to cancel.
pub enum Scope {
    AllThatIsLeft,
    /// Each has its SKU, and its seats or its quantity.
    Items(Vec<HeldItem>),
    /// What is left of the SKUs of a showing that is called off.
    Showing(Vec<String>),
}

/// What a request to cancel came to.
#[derive(Serialize, ToSchema)]
pub struct Cancelled {
    pub order_no: String,
    /// False if it had been cancelled before.
    pub stock_returned: bool,
    /// For this cancellation, and the same on each repeat of its `cancel_ref`. It is 0 if nothing
    /// was left to cancel.
    pub refund_amount: i64,
    pub cancelled_items: Vec<HeldItem>,
    /// The order's, afterwards.
    pub state: OrderState,
}

/// A cancellation that is to be written.
#[derive(Serialize)]
struct Entry<'a> {
    #[serde(flatten)]
    payment: &'a Payment,
    hold_id: String,
    reason: &'static str,
    items: Vec<HeldItem>,
    refund_amount: Won,
    request: Value,
    cancel_ref: Option<&'a str>,
    note: &'a str,
    /// Nothing of the order is left after it.
    is_last: bool,
    #[serde(skip)]
    order: &'a StoredOrder,
    #[serde(skip)]
    origin: &'a Origin,
}

#[derive(Serialize)]
struct GoneItem<'a> {
    #[serde(flatten)]
    item: &'a HeldItem,
    order_no: &'a str,
    holder: &'a str,
}

#[derive(FromRow)]
struct Returned {
    #[sqlx(flatten)]
    count: Count,
    seq: i64,
}

const SHOW_CANCELLED: &str = "show_cancelled";
/// How long to go on trying for the SKUs' locks.
const PATIENCE: Duration = Duration::from_secs(4);

impl Canceller {
    pub fn new(platform: &Platform, history: &History, loader: &StockLoader) -> Self {
        Self {
            db: platform.db.clone(),
            redis: platform.redis.clone(),
            history: history.clone(),
            loader: loader.clone(),
            turns: Arc::new(Semaphore::new(
                platform.settings.database_connections as usize / 4,
            )),
        }
    }

    /// Each request is for another order, and cancels only items of `skus`.
    pub async fn cancel(
        &self,
        skus: &[String],
        requests: &[Cancel],
    ) -> Result<Vec<Result<Cancelled>>> {
        let (mut tx, _turn) = self.begin_with(skus).await?;
        let numbers = column(requests, |request| request.order_no.as_str());
        let orders = super::lock(&self.db, &mut tx, &numbers).await?;

        let mut entries = Vec::new();
        let mut replies = Vec::new();
        for request in requests {
            let number = request.order_no.as_str();
            let order = orders.iter().find(|order| order.number() == number);
            let order = order.ok_or_else(|| unknown_order(number));
            replies.push(order.and_then(|order| decide(order, request, &mut entries)));
        }
        if entries.is_empty() {
            return Ok(replies);
        }

        let returned = self.write(&mut tx, &entries).await?;
        let has_shrunk = catalog::shed_overbooking(&self.db, &mut tx, skus).await?;
        tx.commit().await?;
        crash::point("cancel:after-commit");

        if let Err(error) = self.tell_gate(returned, has_shrunk.then_some(skus)).await {
            tracing::warn!("{error}; cancelled stock will be freed when Redis answers");
        }
        Ok(replies)
    }

    async fn begin_with(&self, skus: &[String]) -> Result<(Tx, SemaphorePermit<'_>)> {
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            if let Ok(turn) = self.turns.acquire().await
                && let Some(tx) = locking::try_begin_with(&self.db, skus).await?
            {
                return Ok((tx, turn));
            }
            tokio::time::sleep(locking::PAUSE).await;
        }
        Err(locking::still_locked())
    }

    async fn write(&self, tx: &mut Tx, entries: &[Entry<'_>]) -> Result<Vec<Returned>> {
        let items = entries.iter().flat_map(|entry| {
            entry.items.iter().map(|item| GoneItem {
                item,
                order_no: entry.order.number(),
                holder: &entry.order.hold.holder,
            })
        });
        let returned = self
            .db
            .rows(include_str!("unsell.sql"))
            .bind(serde_json::to_string(entries)?)
            .bind(serde_json::to_string(&Vec::from_iter(items))?)
            .fetch_all(&mut **tx)
            .await?;
        let changes: Vec<_> = entries.iter().map(Entry::change).collect();
        self.history.record(tx, &changes).await?;
        for entry in entries {
            self.audit(tx, entry).await?;
        }
        Ok(returned)
    }

    /// A console's command has its line in the audit already.
    async fn audit(&self, tx: &mut Tx, entry: &Entry<'_>) -> Result<()> {
        let Some(caller) = &entry.origin.caller else {
            return Ok(());
        };
        let action = format!("cancel_order order_no={}", entry.order.number());
        let items = listed(&entry.items);
        let outcome = format!(
            "Cancelled {items}, with {} to refund.",
            won(entry.refund_amount)
        );
        audit::note_by(&self.db, &mut **tx, caller, &action, &outcome).await
    }

    /// The stock task would do it a moment later, but by reading each SKU's whole hall.
    async fn tell_gate(&self, returned: Vec<Returned>, shrunk: Option<&[String]>) -> Result<()> {
        let gate = Gate::connect(&self.redis).await?;
        if let Some(skus) = shrunk {
            self.loader.load(&gate, skus).await?;
            return Ok(());
        }
        let (mut counts, seqs): (Vec<_>, Vec<_>) =
            returned.into_iter().map(|it| (it.count, it.seq)).unzip();

        // Stock that nobody has asked for stays out of Redis.
        let skus = column(&counts, |count| count.sku_id.clone());
        let wanted = gate.wanted_among(&skus).await?;
        counts.retain(|count| wanted.contains(&count.sku_id));
        let holds = Vec::new();
        gate.sell(&SellRequest { holds, counts }).await?;

        self.db
            .query("DELETE FROM @stock_change WHERE seq = ANY ($1)")
            .bind(seqs)
            .execute(&self.db.pool)
            .await?;
        Ok(())
    }
}

/// Adds an entry unless the request is a repeat, or finds nothing left.
fn decide<'a>(
    order: &'a StoredOrder,
    request: &'a Cancel,
    entries: &mut Vec<Entry<'a>>,
) -> Result<Cancelled> {
    let mut reply = Cancelled {
        order_no: order.number().into(),
        stock_returned: false,
        refund_amount: 0,
        cancelled_items: Vec::new(),
        state: order.state(),
    };
    let asked = match &request.scope {
        Scope::Items(items) => json!(items),
        Scope::AllThatIsLeft | Scope::Showing(_) => Value::Null,
    };
    if let Some(name) = &request.cancel_ref {
        let mut earlier = order.cancellations.iter();
        match earlier.find(|it| it.refund.cancel_ref.as_ref() == Some(name)) {
            Some(first) if first.request == asked => {
                reply.refund_amount = first.refund.amount;
                reply.cancelled_items = first.refund.items.clone().unwrap_or_default();
                return Ok(reply);
            }
            Some(_) => {
                let message = format!("cancel_ref: {name:?} was already used for other items");
                return Err(Error::new(Code::CancelRefReused, message));
            }
            None => {}
        }
    }

    let (reason, items) = match &request.scope {
        Scope::AllThatIsLeft => ("cancelled", order.standing()),
        Scope::Items(items) => ("cancelled", order.pick(items)?),
        Scope::Showing(skus) => (SHOW_CANCELLED, order.standing_of(skus)),
    };
    if items.is_empty() {
        return Ok(reply);
    }
    let units = |items: &[HeldItem]| items.iter().map(|item| item.quantity).sum::<u32>();
    let is_last = units(&items) == units(&order.standing());

    reply.stock_returned = true;
    reply.refund_amount = order.refund_for(&items);
    reply.cancelled_items.clone_from(&items);
    reply.state = match is_last {
        true => OrderState::Cancelled,
        false => OrderState::PartlyCancelled,
    };
    entries.push(Entry {
        payment: &order.payment,
        hold_id: order.hold.id.to_string(),
        reason,
        items,
        refund_amount: reply.refund_amount,
        request: asked,
        cancel_ref: request.cancel_ref.as_deref(),
        note: &request.note,
        is_last,
        order,
        origin: &request.origin,
    });
    Ok(reply)
}

impl Entry<'_> {
    /// A consumer that knows only `OrderCancelled` takes it to mean the whole order, and is right.
    fn change(&self) -> Change<'_> {
        let happening = match self.is_last {
            true => Happening::Cancelled,
            false => Happening::PartlyCancelled,
        };
        Change::of(happening, &self.order.hold, Utc::now())
            .with_payment(self.payment, None)
            .with_cancellation(CancellationFacts {
                cancelled_items: &self.items,
                refund_amount: self.refund_amount,
                cancel_ref: self.cancel_ref,
                show_cancelled: self.reason == SHOW_CANCELLED,
            })
            .noting(self.note)
            .asked_by(self.origin)
    }
}
