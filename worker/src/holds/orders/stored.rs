//! An order as PostgreSQL has it, and what a cancellation would take out of it.

use serde::Deserialize;
use serde_json::Value;
use sqlx::{FromRow, PgExecutor};
use waypost_shared::{
    Instant, Won,
    holds::HeldItem,
    orders::{Order, OrderState, Refund},
};

use super::share::refund_for;
use crate::{
    holds::{Payment, record::Record},
    platform::{Code, Error, Result, postgres::Db},
};

#[derive(FromRow)]
pub struct StoredOrder {
    #[sqlx(flatten)]
    pub hold: Record,
    #[sqlx(flatten)]
    pub payment: Payment,
    pub ordered_at: Instant,
    cancelled_at: Option<Instant>,
    #[sqlx(json)]
    pub cancellations: Vec<StoredCancellation>,
}

#[derive(Deserialize)]
pub struct StoredCancellation {
    #[serde(flatten)]
    pub refund: Refund,
    /// What it was asked to cancel, by which a repeat is known.
    pub request: Value,
}

impl StoredOrder {
    /// Those of the orders that exist, in no order.
    pub async fn all(db: &Db, from: impl PgExecutor<'_>, numbers: &[&str]) -> Result<Vec<Self>> {
        let orders = db.rows(
            "SELECT hold.*, order_no, payment_ref, orders.total AS amount, payer,
                    orders.created_at AS ordered_at, cancelled_at,
                    (
                        SELECT coalesce(json_agg(refund ORDER BY refund.id), '[]')
                        FROM @refund AS refund
                        WHERE refund.order_no = orders.order_no AND refund.items IS NOT NULL
                    ) AS cancellations
             FROM @orders AS orders JOIN @hold AS hold ON hold.id = orders.hold_id
             WHERE order_no = ANY ($1)",
        );
        Ok(orders.bind(numbers).fetch_all(from).await?)
    }

    pub fn number(&self) -> &str {
        self.payment.order_no.as_str()
    }

    /// What has not been cancelled.
    pub fn standing(&self) -> Vec<HeldItem> {
        let mut items = self.hold.items.clone();
        let cancellations = self.cancellations.iter();
        for gone in cancellations.flat_map(|it| it.refund.items.iter().flatten()) {
            take_out(&mut items, gone);
        }
        items
    }

    pub fn refunded(&self) -> Won {
        self.cancellations.iter().map(|it| it.refund.amount).sum()
    }

    /// What cancelling these standing items would refund.
    pub fn refund_for(&self, gone: &[HeldItem]) -> Won {
        let mut left = self.standing();
        for item in gone {
            take_out(&mut left, item);
        }
        refund_for(self.payment.amount, &self.hold.items, &left) - self.refunded()
    }

    /// Its standing items of these SKUs.
    pub fn standing_of(&self, skus: &[String]) -> Vec<HeldItem> {
        let mut items = self.standing();
        items.retain(|item| skus.contains(&item.sku_id));
        items
    }

    /// The standing items that are asked for. Each of `unwanted` is of another SKU.
    pub fn pick(&self, unwanted: &[HeldItem]) -> Result<Vec<HeldItem>> {
        let standing = self.standing();
        let pick = |asked: &HeldItem| {
            let own = standing.iter().find(|item| item.sku_id == asked.sku_id);
            let Some(own) = own.filter(|own| {
                asked.quantity <= own.quantity
                    && asked.seats.iter().all(|it| own.seats.contains(it))
            }) else {
                let left = own.map_or("none of that SKU".into(), ToString::to_string);
                let message = format!(
                    "order {} does not have {asked}; it has {left}",
                    self.number()
                );
                return Err(Error::new(Code::NotInOrder, message));
            };
            // The last go first, so that those who still come sit together.
            let kept = own.seats.len().saturating_sub(asked.quantity as usize);
            let seats = match asked.seats[..] {
                [] => &own.seats[kept..],
                _ => &asked.seats,
            };
            Ok(HeldItem {
                quantity: asked.quantity,
                seats: seats.to_vec(),
                ..own.clone()
            })
        };
        unwanted.iter().map(pick).collect()
    }

    pub fn state(&self) -> OrderState {
        match (&self.standing()[..], &self.cancellations[..]) {
            ([], _) => OrderState::Cancelled,
            (_, []) => OrderState::Confirmed,
            _ => OrderState::PartlyCancelled,
        }
    }

    pub fn shown(&self) -> Order {
        Order {
            order_no: self.number().into(),
            hold_id: self.hold.id,
            holder: self.hold.holder.clone(),
            payer: self.payment.payer.clone().unwrap_or_default(),
            payment_ref: self.payment.payment_ref.to_string(),
            state: self.state(),
            items: self.standing(),
            adjustments: self.hold.adjustments.clone(),
            total: self.payment.amount,
            refund_amount: self.refunded(),
            cancellations: Vec::from_iter(self.cancellations.iter().map(|it| it.refund.clone())),
            created_at: self.ordered_at,
            cancelled_at: self.cancelled_at,
        }
    }
}

fn take_out(items: &mut Vec<HeldItem>, gone: &HeldItem) {
    for item in items.iter_mut().filter(|it| it.sku_id == gone.sku_id) {
        item.quantity = item.quantity.saturating_sub(gone.quantity);
        item.seats.retain(|seat| !gone.seats.contains(seat));
    }
    items.retain(|item| item.quantity > 0);
}

pub fn unknown_order(order_no: &str) -> Error {
    Error::new(
        Code::UnknownOrder,
        format!("there is no order {order_no:?}"),
    )
}
