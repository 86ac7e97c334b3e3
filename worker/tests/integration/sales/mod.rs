//! A real on-sale: shared seats, windows, limits, coupons, deposits, cancellations and crowds.

mod cancelling;
mod crowds;
mod money;
mod moving;
mod sharing;
mod watching;
mod windows;

use rig::{Api, DATE, Reply, Shop, until};
use serde_json::{Value, json};

/// A performance with these SKUs. Each is on the usual date at 19:30 unless it says otherwise.
fn performance(id: &str, mut skus: Value) -> Value {
    for sku in skus.as_array_mut().unwrap() {
        let usual = json!({"date": DATE, "start": "19:30", "price": 10_000});
        for (field, value) in usual.as_object().unwrap() {
            sku.as_object_mut()
                .unwrap()
                .entry(field)
                .or_insert(value.clone());
        }
    }
    json!({"id": id, "category": "performance", "name": id, "region": "부산", "skus": skus})
}

/// `adult` and `child` are prices of, and `vip` has V-1 and V-2 of the same showing.
/// `later` is another showing, and `room` is another product's.
fn catalog() -> [Value; 2] {
    let row = ["A-1", "A-2", "A-3", "A-4", "A-5", "A-6"];
    let musical = json!([
        {"id": "adult", "grade": "R", "price": 50_000, "seats": row},
        {"id": "child", "grade": "R", "price": 30_000, "seats": row},
        {"id": "vip", "grade": "VIP", "price": 90_000, "seats": ["V-1", "V-2"]},
        {"id": "later", "start": "22:00", "seats": row},
    ]);
    let hotel = json!([{"id": "room", "price": 100_000, "capacity": 5}]);
    [performance("musical", musical), performance("hotel", hotel)]
}

async fn theatre(settings: &[(&str, &str)]) -> Shop {
    let shop = Shop::with(settings).await;
    shop.import(&catalog()).await.exits(0);
    shop
}

fn seats(sku: &str, names: &[&str]) -> Value {
    json!([{"sku_id": sku, "seats": names}])
}

fn units(sku: &str, quantity: u32) -> Value {
    json!([{"sku_id": sku, "quantity": quantity}])
}

/// The code with which a stranger's request is refused, or `held`. A hold is released again.
async fn answer(api: &Api, items: Value) -> String {
    answer_to(api, "stranger", items).await
}

async fn answer_to(api: &Api, holder: &str, items: Value) -> String {
    let (status, reply) = api.try_hold(holder, items, 900).await;
    if status == 201 {
        api.act(&reply, "release", json!({})).await;
    }
    reply["code"].as_str().unwrap_or("held").into()
}

async fn until_answered(api: &Api, items: Value, expected: &str) {
    let what = format!("{items} is answered with {expected}");
    until(&what, async || answer(api, items.clone()).await == expected).await;
}

/// Holds and pays. The order has the holder's name.
async fn buy(api: &Api, holder: &str, items: Value) -> Value {
    let hold = api.hold(holder, items, 900).await;
    assert_eq!(api.pay(&hold, holder).await, "confirmed");
    hold
}

async fn order(api: &Api, number: &str) -> Value {
    api.get(&format!("/v1/orders/{number}")).await.body()
}

/// The payloads of the events of one type, in order.
async fn payloads(shop: &Shop, kind: &str) -> Vec<Value> {
    let all = format!("SELECT jsonb_agg(payload ORDER BY seq) FROM outbox WHERE type = '{kind}'");
    shop.value(&all)
        .await
        .as_array()
        .cloned()
        .unwrap_or_default()
}
