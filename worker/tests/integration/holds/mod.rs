//! Holds and checkout.
//!
//! Unless a test runs the relay, events stay in the outbox, where they can be counted.

mod api;
mod checkout;
mod model;
mod odd_rows;
mod partial;
mod recovery;
mod taking;

use rig::{DATE, Json, Shop, chaos::MISREFUNDED};
use serde_json::{Value, json};

pub const ROLES: &str = "http,holds";

/// `show` has seats and B-1 to B-6 at 50,000 won, and `room` has 3 at 100,000.
pub async fn shop(settings: &[(&str, &str)]) -> Shop {
    let seats = [
        "A-1", "A-2", "A-3", "A-4", "A-5", "A-6", "B-1", "B-2", "B-3", "B-4", "B-5", "B-6",
    ];
    let musical = json!({
        "id": "musical",
        "category": "performance",
        "name": "musical",
        "region": "부산",
        "skus": [{"id": "show", "date": DATE, "price": 50_000, "seats": seats}],
    });
    let hotel = json!({
        "id": "hotel",
        "category": "lodging",
        "name": "hotel",
        "region": "부산",
        "skus": [{"id": "room", "date": DATE, "price": 100_000, "capacity": 3}],
    });

    let shop = Shop::with(settings).await;
    shop.import(&[musical, hotel]).await.exits(0);
    shop
}

/// The items of a request for one seat of `show`.
pub fn seat(name: &str) -> Value {
    json!([{"sku_id": "show", "seats": [name]}])
}

pub fn rooms(quantity: u32) -> Value {
    json!([{"sku_id": "room", "quantity": quantity}])
}

pub fn seat_and_rooms(name: &str, quantity: u32) -> Value {
    json!([
        {"sku_id": "show", "seats": [name]},
        {"sku_id": "room", "quantity": quantity},
    ])
}

/// The types of a hold's events, in order.
pub async fn events(shop: &Shop, hold: &Value) -> Value {
    let id = hold["hold_id"].text();
    let types = format!(
        "SELECT jsonb_agg(type ORDER BY seq)
         FROM outbox
         WHERE aggregateid = '{id}'"
    );
    shop.value(&types).await
}

/// What must be true of PostgreSQL after any race or crash.
pub async fn assert_books_balance(shop: &Shop) {
    for wrong in WRONG_ROWS {
        assert_eq!(shop.count(wrong).await, 0, "{wrong}");
    }
}

const WRONG_ROWS: [&str; 9] = [
    // A SKU has sold what its standing orders add up to.
    "sku WHERE sold <> (
         SELECT coalesce(sum(quantity - cancelled), 0)
         FROM order_item JOIN orders USING (order_no)
         WHERE sku_id = sku.id AND cancelled_at IS NULL
     )",
    // Each seat that it has sold is named.
    "sku WHERE seats IS NOT NULL
           AND sold <> (SELECT count(*) FROM order_seat WHERE sku_id = sku.id)",
    // A payment has either an order or a refund.
    "payment WHERE (refund_reason IS NULL) <> EXISTS (
         SELECT FROM orders WHERE orders.payment_ref = payment.payment_ref
     )",
    // One event announces that outcome.
    "payment WHERE 1 <> (
         SELECT count(*) FROM outbox
         WHERE payload ->> 'payment_ref' = payment_ref AND type IN ('OrderConfirmed', 'RefundRequired')
     )",
    // What bought nothing, or has been cancelled whole, is owed back to the won.
    MISREFUNDED,
    // A sold seat is filed under its SKU's showing and section.
    "order_seat JOIN sku ON id = sku_id WHERE place <> place_of(sku)",
    // A hold is confirmed exactly when it has an order.
    "hold WHERE (state = 'confirmed') <> EXISTS (SELECT FROM orders WHERE hold_id = hold.id)",
    // No hold is created, expires or is released twice.
    "(
         SELECT FROM hold_history
         WHERE event IN ('created', 'expired', 'released')
         GROUP BY hold_id, event
         HAVING count(*) > 1
     ) AS twice",
    // No event gives a token away.
    "outbox, hold WHERE strpos(payload::text, token) > 0",
];
