//! Coupons, fees and bank deposits.

use chrono::{TimeDelta, Timelike, Utc};
use rig::{Api, Json, Reply, Servers, until};
use serde_json::{Value, json};

use super::{answer, payloads, seats, theatre, units};
use crate::holds::{ROLES, assert_books_balance, events};

async fn adjust(api: &Api, hold: &Value, amounts: &[i64]) -> (u16, Value) {
    let line = |amount: &i64| json!({"label": "쿠폰", "amount": amount});
    let lines: Value = amounts.iter().map(line).collect();
    api.act(hold, "adjust", json!({ "adjustments": lines }))
        .await
}

async fn await_deposit(api: &Api, hold: &Value, wait: TimeDelta) -> (u16, Value) {
    let until = (Utc::now() + wait).with_nanosecond(0);
    api.act(hold, "await-deposit", json!({ "until": until }))
        .await
}

#[tokio::test]
async fn adjustments_are_in_the_total_the_events_and_the_trace() {
    let shop = theatre(&[]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    let take = async |amount: i64| {
        let lines = json!([{"label": "예매 수수료", "amount": amount}]);
        let request = json!({"holder": "buyer", "items": units("room", 1), "adjustments": lines});
        api.post("/v1/holds", request).await.body()
    };
    assert_eq!(take(-100_001).await["field"], "adjustments");
    assert_eq!(take(i64::MIN).await["field"], "adjustments[0].amount");
    assert_eq!(api.stock("room").await["held"], 0);

    let mut hold = take(2000).await;
    assert_eq!(hold["total"], 102_000);
    assert_eq!(adjust(api, &hold, &[-100_001]).await.status(), 400);
    // A repeat replaces the lines with themselves.
    for _ in 0..2 {
        assert_eq!(
            adjust(api, &hold, &[-30_000, 500]).await.body()["total"],
            70_500
        );
    }
    assert_eq!(api.pay(&hold, "old").await, "wrong_amount");
    hold["total"] = 70_500.into();
    assert_eq!(api.pay(&hold, "new").await, "confirmed");
    assert_eq!(adjust(api, &hold, &[]).await.body()["code"], "already_sold");

    let expected = json!([
        "HoldCreated",
        "HoldAdjusted",
        "RefundRequired",
        "OrderConfirmed"
    ]);
    assert_eq!(events(&shop, &hold).await, expected);
    let confirmed = &payloads(&shop, "OrderConfirmed").await[0];
    assert_eq!(confirmed["adjustments"][0]["amount"], -30_000);
    let trace = shop.cli(&["trace", "new"]).await;
    trace.says("예매 수수료 +₩2,000").says("쿠폰 -₩30,000");

    let free = take(-100_000).await;
    assert_eq!(free["total"], 0);
    assert_eq!(api.pay(&free, "free").await, "confirmed");
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn a_hold_that_is_being_paid_cannot_be_adjusted() {
    let shop = theatre(&[]).await;
    let worker = shop.worker(ROLES).await;
    let cashier = shop
        .worker_with("http", &[("FREEZE_AT", "confirm:after-pin")])
        .await;
    let hold = worker.api.hold("buyer", units("room", 1), 900).await;
    let meanwhile = async {
        cashier.frozen().await;
        let reply = adjust(&worker.api, &hold, &[-1]).await;
        cashier.signal("CONT");
        reply.body()
    };
    let (outcome, adjustment) = tokio::join!(cashier.api.pay(&hold, "p"), meanwhile);
    assert_eq!(adjustment["code"], "being_paid");
    assert_eq!(outcome, "confirmed");
}

#[tokio::test]
async fn a_deposit_is_stored_before_its_reply_and_survives_the_loss_of_redis() {
    let servers = Servers::start("redis", "").await;
    let settings = [
        ("redis_url", &*servers.redis_url()),
        ("holds.deposits_per_holder", "1"),
    ];
    let shop = theatre(&settings).await;
    // With no task to store the journal, only the request itself can.
    let worker = shop.worker("http").await;
    let api = &worker.api;
    let hold = api.hold("buyer", seats("adult", &["A-1"]), 60).await;
    for wrong in [TimeDelta::days(8), TimeDelta::seconds(-1)] {
        assert_eq!(
            await_deposit(api, &hold, wrong).await.body()["field"],
            "until"
        );
    }

    let waiting = await_deposit(api, &hold, TimeDelta::days(3)).await.body();
    assert_eq!(waiting["awaits_deposit"], true);
    shop.tell_redis("FLUSHALL").await;
    assert_eq!(api.look_up(&hold).await.body(), waiting);
    assert_eq!(answer(api, seats("child", &["A-1"])).await, "taken");
    assert_eq!(adjust(api, &hold, &[-1]).await.body()["code"], "being_paid");

    let second = api.hold("buyer", units("room", 1), 60).await;
    let refused = await_deposit(api, &second, TimeDelta::days(1)).await;
    assert_eq!(refused.body()["code"], "deposit_limit");
    let listed = api.get("/v1/holders/buyer/holds").await.body();
    assert_eq!(listed["holds"][1], waiting);
    until("the console finds the worker again", async || {
        let trace = shop.cli(&["trace", hold["hold_id"].text()]).await;
        trace.stdout.starts_with("Awaiting a deposit of ₩50,000")
    })
    .await;

    shop.sql("UPDATE sku SET date = current_date + 2 WHERE id = 'later'")
        .await;
    let soon = api.hold("other", units("later", 1), 60).await;
    let after_the_show = await_deposit(api, &soon, TimeDelta::days(5)).await;
    assert_eq!(after_the_show.body()["field"], "until");

    assert_eq!(api.pay(&hold, "p").await, "confirmed");
    assert_eq!(
        await_deposit(api, &second, TimeDelta::days(1))
            .await
            .status(),
        200
    );
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn a_deposit_that_never_comes_frees_its_seats_and_is_remembered_from_its_deadline() {
    let shop = theatre(&[("retention.holds_days", "5")]).await;
    // Two holds that were taken in 2020 and have only just expired, one of them a deposit's.
    shop.sql(
        "INSERT INTO hold (id, token, holder, state, revision, items, total, created_at, expires_at, awaits_deposit)
         SELECT id::uuid, 'token', 'old', 'expired', 2, '[]', 0, '2020-01-01', now(), since::timestamptz
         FROM (VALUES ('01700000-0000-7000-8000-000000000001', NULL),
                      ('01700000-0000-7000-8000-000000000002', '2020-01-01')) AS old (id, since)",
    )
    .await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    shop.until_count("hold WHERE awaits_deposit IS NULL", 0)
        .await;
    assert_eq!(shop.count("hold").await, 1);

    let hold = api.hold("buyer", units("vip", 2), 900).await;
    assert_eq!(
        await_deposit(api, &hold, TimeDelta::seconds(3))
            .await
            .status(),
        200
    );
    until("it has expired", async || {
        events(&shop, &hold).await == json!(["HoldCreated", "HoldAwaitingDeposit", "HoldExpired"])
    })
    .await;
    assert_eq!(api.stock("vip").await["free"], 2);
}
