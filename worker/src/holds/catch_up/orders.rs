//! Writes what one sent event stands for, with the statements that wrote it the first time.
//!
//! Nothing is judged again, since the buyer has been told. The database's constraints still hold.

use serde_json::{Value, json};
use waypost_shared::holds::HeldItem;

use super::events::{Cancellation, Sent};
use crate::{
    holds::{
        Payment,
        history::{CancellationFacts, Change, History},
        record::{Happening, Record},
    },
    platform::{
        Error, Result,
        postgres::{Db, Tx},
    },
};

pub struct Clerk {
    db: Db,
    history: History,
}

impl Clerk {
    pub fn new(db: &Db, history: &History) -> Self {
        Self {
            db: db.clone(),
            history: history.clone(),
        }
    }

    /// False if the database had it already, or has no use for it.
    pub async fn enter(&self, event: &Sent) -> Result<bool> {
        let hold = event.hold();
        let payment = event.payment()?;
        let mut tx = self.db.begin().await?;
        if !self
            .is_missing(&mut tx, event, hold.as_ref(), payment.as_ref())
            .await?
        {
            return Ok(false);
        }

        if let Some(payment) = &payment {
            match (event.event, &hold, &event.cancellation) {
                (Happening::Confirmed | Happening::RefundRequired, ..) => {
                    self.settle(&mut tx, event, payment, hold.as_ref()).await?;
                }
                (_, Some(hold), Some(cancellation)) => {
                    self.cancel(&mut tx, event, payment, hold, cancellation)
                        .await?;
                }
                _ => {}
            }
        }
        if let Some(hold) = &hold {
            let change = change(event, hold, payment.as_ref());
            self.history.record_sent(&mut tx, &[change]).await?;
        }
        tx.commit().await?;
        Ok(true)
    }

    /// A payment is known by its reference, and anything else by its line in the hold's history.
    async fn is_missing(
        &self,
        tx: &mut Tx,
        event: &Sent,
        hold: Option<&Record>,
        payment: Option<&Payment>,
    ) -> Result<bool> {
        let asking = match (event.event, payment) {
            (Happening::Confirmed | Happening::RefundRequired, Some(payment)) => self
                .db
                .value("SELECT NOT EXISTS (SELECT FROM @payment WHERE payment_ref = $1)")
                .bind(payment.payment_ref.to_string()),
            _ => self
                .db
                .value(
                    "SELECT EXISTS (SELECT FROM @hold WHERE id = $1) AND NOT EXISTS (
                         SELECT FROM @hold_history WHERE (hold_id, event, at) = ($1, $2, $3)
                     )",
                )
                .bind(hold.map(|hold| hold.id.0))
                .bind(<&str>::from(event.event))
                .bind(event.at),
        };
        Ok(asking.fetch_one(&mut **tx).await?)
    }

    async fn settle(
        &self,
        tx: &mut Tx,
        event: &Sent,
        payment: &Payment,
        hold: Option<&Record>,
    ) -> Result<()> {
        let holder = hold.map(|hold| &hold.holder);
        let settled = json!({
            "hold_id": event.hold_id,
            "holder": holder,
            "refund_reason": event.reason,
        });
        let mut items = Vec::new();
        for item in hold
            .iter()
            .filter(|_| event.reason.is_none())
            .flat_map(|it| &it.items)
        {
            let place = self.place_of(tx, item).await?;
            let sold = json!({ "order_no": payment.order_no, "holder": holder, "place": place });
            items.push(joined(sold, json!(item)));
        }
        self.db
            .query(include_str!("../checkout/sell.sql"))
            .bind(json!([joined(settled, json!(payment))]).to_string())
            .bind(json!(items).to_string())
            .execute(&mut **tx)
            .await?;
        self.db
            .query(
                "WITH paid AS (UPDATE @payment SET at = $2 WHERE payment_ref = $1),
                      owed AS (UPDATE @refund SET at = $2 WHERE payment_ref = $1)
                 UPDATE @orders SET created_at = $2 WHERE payment_ref = $1",
            )
            .bind(payment.payment_ref.as_str())
            .bind(event.at)
            .execute(&mut **tx)
            .await?;
        Ok(())
    }

    async fn place_of(&self, tx: &mut Tx, item: &HeldItem) -> Result<String> {
        let place = self
            .db
            .value("SELECT @place_of(sku) FROM @sku AS sku WHERE id = $1 FOR NO KEY UPDATE")
            .bind(&item.sku_id)
            .fetch_optional(&mut **tx)
            .await?;
        place.ok_or_else(|| Error::fault(format!("the catalog has no SKU {}", item.sku_id)))
    }

    async fn cancel(
        &self,
        tx: &mut Tx,
        event: &Sent,
        payment: &Payment,
        hold: &Record,
        cancellation: &Cancellation,
    ) -> Result<()> {
        let has_order: bool = self
            .db
            .value("SELECT EXISTS (SELECT FROM @orders WHERE payment_ref = $1)")
            .bind(payment.payment_ref.as_str())
            .fetch_one(&mut **tx)
            .await?;
        if !has_order {
            return Err(Error::fault("the order itself is missing"));
        }

        let items = &cancellation.cancelled_items;
        let is_last = event.event == Happening::Cancelled;
        let entry = json!({
            "hold_id": event.hold_id,
            "reason": if cancellation.show_cancelled { "show_cancelled" } else { "cancelled" },
            "items": items,
            "refund_amount": cancellation.refund_amount,
            "cancel_ref": cancellation.cancel_ref,
            "request": (!is_last).then(|| Vec::from_iter(items.iter().map(as_asked_for))),
            "note": event.note,
            "is_last": is_last,
        });
        let owner = json!({ "order_no": payment.order_no, "holder": hold.holder });
        let gone = items.iter().map(|item| joined(owner.clone(), json!(item)));
        self.db
            .query(include_str!("../orders/unsell.sql"))
            .bind(json!([joined(entry, json!(payment))]).to_string())
            .bind(Value::from_iter(gone).to_string())
            .execute(&mut **tx)
            .await?;
        self.db
            .query(
                "WITH owed AS (
                     UPDATE @refund SET at = $2
                     WHERE id = (SELECT max(id) FROM @refund WHERE order_no = $1)
                 )
                 UPDATE @orders SET cancelled_at = $2 WHERE order_no = $1 AND cancelled_at IS NOT NULL",
            )
            .bind(payment.order_no.as_str())
            .bind(event.at)
            .execute(&mut **tx)
            .await?;
        Ok(())
    }
}

fn change<'a>(event: &'a Sent, hold: &'a Record, payment: Option<&'a Payment>) -> Change<'a> {
    let mut change = Change::of(event.event, hold, event.at)
        .noting(&event.note)
        .asked_by(&event.origin);
    if let Some(payment) = payment {
        change = change.with_payment(payment, event.reason);
    }
    if let Some(cancellation) = &event.cancellation {
        change = change.with_cancellation(CancellationFacts {
            cancelled_items: &cancellation.cancelled_items,
            refund_amount: cancellation.refund_amount,
            cancel_ref: cancellation.cancel_ref.as_deref(),
            show_cancelled: cancellation.show_cancelled,
        });
    }
    change
}

/// What a request to cancel this item has of it, by which a repeat of that request is known.
fn as_asked_for(item: &HeldItem) -> HeldItem {
    HeldItem {
        sku_id: item.sku_id.clone(),
        quantity: item.quantity,
        seats: item.seats.clone(),
        ..HeldItem::default()
    }
}

/// The members of two objects.
fn joined(mut first: Value, second: Value) -> Value {
    if let (Some(members), Value::Object(more)) = (first.as_object_mut(), second) {
        members.extend(more);
    }
    first
}
