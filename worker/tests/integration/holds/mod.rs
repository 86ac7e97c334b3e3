//! Holds and checkout. Unless a test runs the relay, events stay in the outbox, where they can be counted.

mod api;
mod checkout;
mod model;
mod recovery;
mod taking;

use serde_json::{Value, json};

use rig::{DATE, Shop};

const ROLES: &str = "http,holds";

/// `show` has seats and B-1 to B-6 at 50,000 won, and `room` has 3 at 100,000.
async fn shop(settings: &[(&str, &str)]) -> Shop {
    let shop = Shop::with(settings).await;
    let seats: Vec<_> = ["A", "B"]
        .iter()
        .flat_map(|row| (1..=6).map(move |number| format!("{row}-{number}")))
        .collect();
    let product = |id: &str, category: &str, sku: Value| json!({"id": id, "category": category, "name": id, "region": "부산", "skus": [sku]});
    let show = product(
        "musical",
        "performance",
        json!({"id": "show", "date": DATE, "price": 50_000, "seats": seats}),
    );
    let hotel = product(
        "hotel",
        "lodging",
        json!({"id": "room", "date": DATE, "price": 100_000, "capacity": 3}),
    );
    shop.import(&[show, hotel]).await.exits(0);
    shop
}

fn seat(name: &str) -> Value {
    json!([{"sku_id": "show", "seats": [name]}])
}

fn rooms(quantity: u32) -> Value {
    json!([{"sku_id": "room", "quantity": quantity}])
}

/// The types of a hold's events, in order.
async fn events(shop: &Shop, hold: &Value) -> Value {
    shop.value(&format!(
        "SELECT jsonb_agg(type ORDER BY seq) FROM outbox WHERE aggregateid = '{}'",
        hold["hold_id"].as_str().unwrap()
    ))
    .await
}

/// What must be true of PostgreSQL after any race or crash.
async fn assert_books_balance(shop: &Shop) {
    for wrong in [
        "sku WHERE sold <> (SELECT coalesce(sum(quantity), 0) FROM order_item JOIN orders USING (order_no) WHERE sku_id = sku.id AND cancelled_at IS NULL)",
        "sku WHERE seats IS NOT NULL AND sold <> (SELECT count(*) FROM order_seat WHERE sku_id = sku.id)",
        "payment AS p WHERE (refund_reason IS NULL) <> EXISTS (SELECT FROM orders WHERE payment_ref = p.payment_ref)",
        "payment WHERE 1 <> (SELECT count(*) FROM outbox WHERE payload ->> 'payment_ref' = payment_ref AND type <> 'OrderCancelled')",
        "hold WHERE (state = 'confirmed') <> EXISTS (SELECT FROM orders WHERE hold_id = hold.id)",
        "(SELECT FROM hold_history WHERE event IN ('created', 'expired', 'released') GROUP BY hold_id, event HAVING count(*) > 1) AS twice",
        "outbox, hold WHERE strpos(payload::text, token) > 0",
    ] {
        assert_eq!(shop.count(wrong).await, 0, "{wrong}");
    }
}
