//! Payments on one hot SKU, beside pgbench making the same writes in one transaction each.
//!
//! In the baseline's favour, it has no HTTP and no Redis, and it locks the SKU's row last.

use std::time::Instant;

use serde_json::{Value, json};

use super::{
    CLIENTS, PRICE, SKU,
    client::{Load, Request},
    hot_shop, pgbench, rush,
};
use crate::{
    figures::Figures,
    measure::{per_second, percentile_ms},
};

const BASELINE_PAYMENTS_EACH: usize = 100;

pub async fn run(figures: &mut Figures, count: usize) {
    let baseline = baseline().await;
    let meaning = format!("payments/s in one transaction each (pgbench, {CLIENTS} clients)");
    figures.add("baseline", baseline, &meaning);

    let shop = hot_shop().await;
    let worker = shop.worker("http,holds").await;
    let holds = rush(&shop, &worker, count).await.replies.bodies;
    let started = Instant::now();
    let payments = Load::flat_out(count).send(&worker, |number| payment(number, &holds[number]));
    let latencies = payments.await.latencies;
    let ours = per_second(count, started.elapsed());

    figures.add(
        "ours",
        ours,
        "payments/s over HTTP, each committed before its reply",
    );
    figures.add("ratio", ours / baseline, "times the baseline");
    figures.add(
        "p99_ms",
        percentile_ms(&latencies, 0.99),
        "ms, 99th percentile",
    );
    let commits = shop.count("(SELECT DISTINCT xmin::text FROM orders) AS commits");
    let together = count as f64 / commits.await as f64;
    figures.add(
        "per_commit",
        together,
        "payments in a transaction, on average",
    );

    let orders = shop.count("orders").await as usize;
    let events = shop.count("outbox WHERE type = 'OrderConfirmed'").await as usize;
    let sold = worker.api.stock(SKU).await["sold"].as_u64().unwrap_or(0) as usize;
    figures.must_be_zero(
        "lost_orders",
        [orders, events, sold]
            .map(|it| it.abs_diff(count))
            .iter()
            .sum(),
        "payments without exactly one order, event and sold unit",
    );
}

/// It has a shop of its own, with Waypost's tables and triggers, and no worker.
async fn baseline() -> f64 {
    let shop = hot_shop().await;
    let payments = CLIENTS * BASELINE_PAYMENTS_EACH;
    let items = json!([{"sku_id": SKU, "quantity": 1, "unit_price": PRICE}]);
    shop.sql(&format!(
        "CREATE SEQUENCE payments;
         INSERT INTO hold (id, token, holder, state, revision, items, total, created_at, expires_at)
         SELECT lpad(to_hex(n), 32, '0')::uuid, 'token', 'buyer-' || n, 'held', 1, '{items}', {PRICE},
                now(), now() + '15 min'
         FROM generate_series(1, {payments}) AS n;
         ANALYZE hold"
    ))
    .await;

    let script = include_str!("payment.sql").replace('@', &format!("{}.", shop.name));
    let length = format!("--transactions={BASELINE_PAYMENTS_EACH}");
    let rate = pgbench(&shop, &script, &length).await;
    assert_eq!(shop.count("orders").await as usize, payments);
    rate
}

/// `hold` is the body of the reply that granted it.
fn payment(number: usize, hold: &[u8]) -> Request {
    let hold: Value = serde_json::from_slice(hold).unwrap();
    let hold_id = hold["hold_id"].as_str().unwrap();
    let payment = json!({
        "token": hold["token"],
        "order_no": number.to_string(),
        "payment_ref": number.to_string(),
        "amount": hold["total"],
    });
    Request {
        path: format!("/v1/holds/{hold_id}/confirm"),
        body: payment.to_string(),
    }
}
