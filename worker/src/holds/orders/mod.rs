//! Orders once they are made: reading them, cancelling them, and what must be refunded.
//!
//! Promise: the refunds of an order that is cancelled, in however many parts, add up to exactly
//! what was paid.

mod canceller;
mod payments;
mod refunds;
mod share;
mod stored;

use std::cmp::Reverse;

use waypost_shared::{
    holds::HeldItem,
    orders::{Order, OrderPage, Unwanted},
};

use self::stored::unknown_order;
pub use self::{
    canceller::{Cancel, Cancelled, Canceller, Scope},
    payments::Payments,
    refunds::Refunds,
    stored::StoredOrder,
};
use super::{OrderNo, Wanted};
use crate::platform::{
    Error, Origin, Result, label,
    postgres::{Db, Tx, column},
    together::Together,
};

const LARGEST_PAGE: u32 = 500;

#[derive(Clone)]
pub struct Orders {
    db: Db,
    /// By the order's SKUs, so that those of a row which stays locked wait on one connection.
    cancellations: Together<Vec<String>, Cancel, Result<Cancelled>>,
}

impl Orders {
    pub fn new(db: &Db, canceller: &Canceller) -> Self {
        // One at a time, since two of them may be for the same order.
        let cancellations = Together::new(
            1,
            canceller.clone(),
            |canceller, skus: Vec<String>, one| async move { canceller.cancel(&skus, &one).await },
        );
        Self {
            db: db.clone(),
            cancellations,
        }
    }

    pub async fn get(&self, order_no: &OrderNo) -> Result<Order> {
        Ok(self.stored(order_no).await?.shown())
    }

    async fn stored(&self, order_no: &OrderNo) -> Result<StoredOrder> {
        let number = order_no.as_str();
        let mut found = StoredOrder::all(&self.db, &self.db.pool, &[number]).await?;
        found.pop().ok_or_else(|| unknown_order(number))
    }

    pub async fn of_holder(
        &self,
        holder: &str,
        limit: u32,
        cursor: Option<&str>,
    ) -> Result<OrderPage> {
        let limit = page_size(limit)?;
        let mut numbers: Vec<String> = self
            .db
            .value(
                "SELECT order_no FROM @orders
                 WHERE holder = $1
                   AND ($2::text IS NULL OR (created_at, order_no) <
                        (SELECT created_at, order_no FROM @orders WHERE order_no = $2))
                 ORDER BY created_at DESC, order_no DESC
                 LIMIT $3 + 1",
            )
            .bind(label("holder", holder)?)
            .bind(cursor.map(|it| label("cursor", it)).transpose()?)
            .bind(limit as i64)
            .fetch_all(&self.db.pool)
            .await?;
        let has_more = numbers.len() > limit;
        numbers.truncate(limit);

        let page = column(&numbers, String::as_str);
        let mut orders = StoredOrder::all(&self.db, &self.db.pool, &page).await?;
        orders.sort_by_key(|order| Reverse(order.ordered_at));
        Ok(OrderPage {
            orders: orders.iter().map(StoredOrder::shown).collect(),
            next: numbers.pop().filter(|_| has_more),
        })
    }

    pub async fn cancel(
        &self,
        order_no: &OrderNo,
        items: Option<&[Unwanted]>,
        cancel_ref: Option<&str>,
        note: &str,
    ) -> Result<Cancelled> {
        let request = Cancel {
            order_no: order_no.clone(),
            scope: match items {
                Some(items) => Scope::Items(checked(items)?),
                None => Scope::AllThatIsLeft,
            },
            cancel_ref: cancel_ref.map(|it| label("cancel_ref", it)).transpose()?,
            note: note.into(),
            origin: Origin::current(),
        };
        let mut skus = self.stored(order_no).await?.hold.sku_ids();
        skus.sort();
        self.cancellations.ask(skus, request).await?
    }
}

/// Locks the orders' holds, which keeps their events in order, and then reads the orders.
pub async fn lock(db: &Db, tx: &mut Tx, numbers: &[&str]) -> Result<Vec<StoredOrder>> {
    db.query(
        "SELECT FROM @hold
         WHERE id = ANY (ARRAY(SELECT hold_id FROM @orders WHERE order_no = ANY ($1)))
         ORDER BY id
         FOR NO KEY UPDATE",
    )
    .bind(numbers)
    .execute(&mut **tx)
    .await?;
    StoredOrder::all(db, &mut **tx, numbers).await
}

/// In a fixed order, so that a repeat is known however it lists them.
fn checked(unwanted: &[Unwanted]) -> Result<Vec<HeldItem>> {
    if unwanted.is_empty() {
        let why = "expected at least one; leave it out to cancel all that is left";
        return Err(Error::invalid("items", why));
    }
    let wanted = unwanted.iter().map(|item| Wanted {
        sku_id: item.sku_id.clone(),
        seats: item.seats.clone(),
        quantity: item.quantity,
        together: None,
    });
    let mut items = Wanted::to_items(&Vec::from_iter(wanted))?;
    items.sort_by(|a, b| a.sku_id.cmp(&b.sku_id));
    for item in &mut items {
        item.seats.sort();
    }
    Ok(items)
}

fn page_size(limit: u32) -> Result<usize> {
    if !(1..=LARGEST_PAGE).contains(&limit) {
        let why = format!("{limit} is out of range; expected 1 to {LARGEST_PAGE}");
        return Err(Error::invalid("limit", why));
    }
    Ok(limit as usize)
}
