//! The runbook's restore of PostgreSQL, while Redis, Kafka and the index are newer than the backup.

use chrono::Utc;
use rig::{DATE, Json, Reply, Shop, Worker, needs, until};
use serde_json::{Value, json};

const ROLES: &str = "http,holds,relay,indexing,search";

/// All that is on record of sales, but for the numbers of refunds.
const BOOKS: &str = "
    SELECT jsonb_build_object(
        'orders', (SELECT jsonb_agg(to_jsonb(it) - '{created_at,cancelled_at}'::text[] ORDER BY order_no) FROM orders AS it),
        'items', (SELECT jsonb_agg(it ORDER BY order_no, sku_id) FROM order_item AS it),
        'seats', (SELECT jsonb_agg(it ORDER BY seat) FROM order_seat AS it),
        'payments', (SELECT jsonb_agg(to_jsonb(it) - 'at' ORDER BY payment_ref) FROM payment AS it),
        'refunds', (SELECT jsonb_agg(to_jsonb(it) - '{id,at}'::text[] ORDER BY id) FROM refund AS it),
        'bought', (SELECT jsonb_agg(it ORDER BY sku_id, holder) FROM purchase AS it),
        'sold', (SELECT jsonb_object_agg(id, sold) FROM sku),
        'holds', (SELECT jsonb_object_agg(id, ARRAY[state, total::text]) FROM hold),
        'history', (SELECT jsonb_agg(ARRAY[event, detail] ORDER BY hold_id, at) FROM hold_history)
    )";

fn seats(names: &[&str]) -> Value {
    json!([{"sku_id": "show", "seats": names}])
}

async fn import(shop: &Shop, name: &str, sku: &str) {
    let seats = ["A-1", "A-2", "A-3", "A-4", "A-5", "A-6"];
    let skus = json!([{"id": sku, "date": DATE, "price": 1000, "seats": seats}]);
    let product =
        json!({"id": sku, "category": "performance", "name": name, "region": "부산", "skus": skus});
    shop.import(&[product]).await.exits(0);
}

async fn open() -> (Shop, Worker) {
    needs::kafka();
    let shop = Shop::with(&[("http.drain_secs", "0")]).await;
    import(&shop, "달빛", "show").await;
    let worker = shop.worker(ROLES).await;
    (shop, worker)
}

async fn settle_down(shop: &Shop) {
    shop.ask(&["check-holds"]).await;
    shop.caught_up().await;
    shop.until_count("outbox", 0).await;
}

async fn stop(mut worker: Worker) {
    worker.signal("TERM");
    worker.exit_code().await;
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn all_that_was_sold_held_and_cancelled_after_the_backup_comes_back_and_is_told_once() {
    let (shop, worker) = open().await;
    let api = &worker.api;
    let catch_up = ["catch-up", "--since", &Utc::now().to_rfc3339()];
    let early = api.hold("early", seats(&["A-1", "A-2"]), 900).await;
    api.pay(&early, "early").await;
    let straddling = api.hold("straddling", seats(&["A-3"]), 900).await;
    let released = api.hold("released", seats(&["A-4"]), 900).await;
    settle_down(&shop).await;
    let backup = shop.dump().await;

    // A seat is given back and sold again, with a coupon, and somebody pays twice.
    let one_seat = json!({"items": seats(&["A-2"]), "cancel_ref": "c"});
    api.post("/v1/orders/early/cancel", one_seat.clone()).await;
    let resold = api.hold("resold", seats(&["A-2"]), 900).await;
    let coupon = json!({"adjustments": [{"label": "coupon", "amount": -300}]});
    let mut resold_for_less = api.act(&resold, "adjust", coupon).await.body();
    resold_for_less["token"] = resold["token"].clone();
    api.pay(&resold_for_less, "resold").await;
    api.pay(&straddling, "straddling").await;
    assert_eq!(api.pay(&straddling, "twice").await, "duplicate");
    api.act(&released, "release", json!({})).await;
    let regretted = api.hold("regretted", seats(&["A-4"]), 900).await;
    api.pay(&regretted, "regretted").await;
    api.post("/v1/orders/regretted/cancel", json!({})).await;
    let live = api.hold("live", seats(&["A-5"]), 900).await;
    shop.sql("UPDATE product SET name = '햇빛'").await;
    settle_down(&shop).await;
    let books = shop.value(BOOKS).await;
    let told = shop.events("hold").await.all().await;

    shop.admin(&catch_up)
        .await
        .exits(3)
        .says("stop every worker first");
    stop(worker).await;
    // Redis forgets a hold ten minutes after its end.
    let forgotten = shop.key(&format!("hold:{}", resold["hold_id"].text()));
    shop.tell_redis(&format!("DEL {forgotten}")).await;
    shop.restore(&backup).await;
    assert_eq!(shop.count("orders").await, 1);

    let report = shop.admin(&catch_up).await.exits(0);
    report.says("entered 3 orders, 2 cancellations and 1 payment to refund");
    assert_eq!(shop.value(BOOKS).await, books);
    shop.admin(&catch_up)
        .await
        .exits(0)
        .says("entered 0 orders, 0 cancellations");
    assert_eq!(shop.value(BOOKS).await, books);

    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    for seat in ["A-1", "A-2", "A-3", "A-5"] {
        assert_eq!(
            api.try_hold("rival", seats(&[seat]), 900).await.status(),
            409,
            "{seat}"
        );
    }
    assert_eq!(api.pay(&resold_for_less, "resold").await, "confirmed");
    let repeat = api.post("/v1/orders/early/cancel", one_seat).await.body();
    assert_eq!(
        [&repeat["stock_returned"], &repeat["refund_amount"]],
        [&json!(false), &json!(1000)]
    );
    assert_eq!(api.pay(&live, "live").await, "confirmed");
    api.hold("rival", seats(&["A-4"]), 900).await;

    // The catalog is the backup's, and so is the index.
    shop.ask(&["audit", "--repair"]).await;
    until("search has the name of the backup", async || {
        shop.found(&["달빛"]).await == ["show"]
    })
    .await;

    settle_down(&shop).await;
    let sequence = |event: &rig::Received| event.headers["sequence"].parse::<i64>().unwrap();
    let mut since = shop.events("hold").await.all().await;
    since.retain(|event| !told.contains(event));
    since.sort_by_key(sequence);
    assert_eq!(
        Vec::from_iter(since.iter().map(|it| &it.headers["type"])),
        ["OrderConfirmed", "HoldCreated"]
    );
    assert!(told.iter().all(|old| sequence(old) < sequence(&since[0])));
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_sale_that_cannot_be_entered_or_never_reached_kafka_is_named() {
    let (shop, worker) = open().await;
    let catch_up = ["catch-up", "--since", &Utc::now().to_rfc3339()];
    let backup = shop.dump().await;

    import(&shop, "별빛", "added").await;
    let hold = worker
        .api
        .hold("h", json!([{"sku_id": "added", "quantity": 1}]), 900)
        .await;
    worker.api.pay(&hold, "of-added").await;
    settle_down(&shop).await;
    stop(worker).await;
    let without_relay = shop.worker("http,holds").await;
    let unsent = without_relay.api.hold("h", seats(&["A-1"]), 900).await;
    without_relay.api.pay(&unsent, "unsent").await;
    stop(without_relay).await;
    shop.restore(&backup).await;

    let report = shop.admin(&catch_up).await.exits(3);
    report
        .says("Not entered: order of-added")
        .says("no SKU added")
        .says(unsent["hold_id"].text());
    import(&shop, "별빛", "added").await;
    shop.admin(&catch_up)
        .await
        .exits(0)
        .says("entered 1 order,");

    let worker = shop.worker("http,holds").await;
    assert_eq!(
        worker
            .api
            .try_hold("rival", seats(&["A-1"]), 900)
            .await
            .status(),
        409
    );
    assert_eq!(worker.api.pay(&unsent, "unsent").await, "confirmed");
    assert_eq!(shop.count("orders").await, 2);
}
