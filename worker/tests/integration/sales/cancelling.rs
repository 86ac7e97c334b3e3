//! Cancelling part of an order, and calling a whole showing off.

use futures_util::future::join_all;
use rig::{Api, Json, Reply, until};
use serde_json::{Value, json};

use super::{answer, buy, order, payloads, seats, theatre, units};
use crate::holds::{ROLES, assert_books_balance, events};

async fn cancel(api: &Api, number: &str, body: Value) -> Value {
    api.post(&format!("/v1/orders/{number}/cancel"), body)
        .await
        .body()
}

#[tokio::test]
async fn an_order_is_cancelled_in_parts_whose_refunds_add_up_to_what_was_paid() {
    let shop = theatre(&[]).await;
    let workers = [shop.worker(ROLES).await, shop.worker(ROLES).await];
    let api = &workers[0].api;
    let request = json!({
        "holder": "buyer",
        "items": [{"sku_id": "adult", "seats": ["A-1", "A-2", "A-3"]}, {"sku_id": "room", "quantity": 2}],
        "adjustments": [{"label": "coupon", "amount": -10_000}],
    });
    let hold = api.post("/v1/holds", request).await.body();
    assert_eq!(api.pay(&hold, "o").await, "confirmed");

    // A seventh of the prices, so a seventh of 340,000. Repeats to both workers act once.
    let one_seat = json!({"items": seats("adult", &["A-2"]), "cancel_ref": "c-1"});
    let repeats = (0..6).map(|n| cancel(&workers[n % 2].api, "o", one_seat.clone()));
    let replies = join_all(repeats).await;
    assert!(
        replies.iter().all(|it| it["refund_amount"] == 48_571),
        "{replies:?}"
    );
    assert_eq!(
        replies
            .iter()
            .filter(|it| it["stock_returned"] == true)
            .count(),
        1
    );
    assert_eq!(answer(api, seats("child", &["A-2"])).await, "held");
    assert_eq!(answer(api, seats("child", &["A-3"])).await, "taken");

    for (body, code) in [
        (
            json!({"items": units("room", 1), "cancel_ref": "c-1"}),
            "cancel_ref_reused",
        ),
        (json!({"items": seats("adult", &["A-2"])}), "not_in_order"),
        (json!({"items": units("room", 3)}), "not_in_order"),
        (json!({"items": []}), "invalid_request"),
    ] {
        assert_eq!(cancel(api, "o", body).await["code"], code);
    }

    let receipt = shop
        .ask(&["cancel-items", "o", "room", "--quantity", "1"])
        .await;
    assert_eq!(
        receipt["message"],
        "Order o no longer has room ×1. The refund is ₩97,143."
    );
    let standing = order(api, "o").await;
    assert_eq!(standing["state"], "partly_cancelled");
    assert_eq!(standing["items"][0]["seats"], json!(["A-1", "A-3"]));
    assert_eq!(api.stock("room").await["free"], 4);
    shop.cli(&["trace", "o"])
        .await
        .says("still has adult A-1 A-3, room ×1");

    assert_eq!(cancel(api, "o", json!({})).await["refund_amount"], 194_286);
    assert_eq!(cancel(api, "o", json!({})).await["refund_amount"], 0);
    let cancelled = order(api, "o").await;
    assert_eq!(
        json!([cancelled["state"], cancelled["refund_amount"]]),
        json!(["cancelled", 340_000])
    );
    let told = events(&shop, &hold).await;
    let expected = [
        "OrderPartlyCancelled",
        "OrderPartlyCancelled",
        "OrderCancelled",
    ];
    assert_eq!(told.list()[2..], expected);
    shop.cli(&["order", "o"])
        .await
        .exits(0)
        .says("₩340,000 in all");
    assert_eq!(order(api, "none").await["code"], "unknown_order");
    assert_eq!(shop.ask(&["check-holds"]).await["count"], 0);
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn a_holders_orders_and_the_refunds_owed_are_listed_page_by_page() {
    let shop = theatre(&[]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    for number in ["1", "2", "3"] {
        let hold = api.hold("김 손님", units("room", 1), 900).await;
        assert_eq!(api.pay(&hold, number).await, "confirmed");
        assert_eq!(
            api.pay(&hold, &format!("again-{number}")).await,
            "duplicate"
        );
    }
    cancel(api, "2", json!({})).await;

    let first = api.get("/v1/holders/김 손님/orders?limit=2").await.body();
    assert_eq!(first["orders"][1]["state"], "cancelled");
    let path = format!("/v1/holders/김 손님/orders?cursor={}", first["next"].text());
    let rest = api.get(&path).await.body();
    assert_eq!(
        json!([rest["orders"][0]["order_no"], rest["next"]]),
        json!(["1", null])
    );
    shop.cli(&["holder", "김 손님"])
        .await
        .exits(0)
        .says("cancelled");

    let owed = api.get("/v1/refunds?limit=3").await.body();
    assert_eq!(json!([owed["count"], owed["amount"]]), json!([4, 400_000]));
    let last = shop
        .ask(&["refunds", "--cursor", owed["next"].text()])
        .await;
    assert_eq!(last["refunds"][0]["reason"], "cancelled");

    let id = |index: usize| owed["refunds"][index]["id"].to_string();
    assert_eq!(
        api.post(&format!("/v1/refunds/{}/refunded", id(0)), json!({}))
            .await
            .status(),
        200
    );
    shop.cli(&["refunded", &id(1), "999"])
        .await
        .exits(1)
        .says("no refund 999");
    shop.ask(&["refunded", &id(2)]).await;
    shop.cli(&["refunds"]).await.says("2 refunds, ₩200,000");
}

#[tokio::test]
async fn a_cancelled_showing_ends_its_holds_and_refunds_only_its_own_seats() {
    let shop = theatre(&[]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    let grades = json!([{"sku_id": "adult", "quantity": 2}, {"sku_id": "vip", "quantity": 1}]);
    let whole = buy(api, "whole", grades).await;
    let trip = json!([{"sku_id": "child", "quantity": 1}, {"sku_id": "room", "quantity": 1}]);
    buy(api, "trip", trip).await;
    buy(api, "other", units("later", 1)).await;
    let live = api.hold("live", units("vip", 1), 900).await;

    let stakes = "2 orders with ₩220,000 to refund, and 1 live hold";
    shop.cli(&["cancel-show", "vip"])
        .await
        .exits(2)
        .says(stakes);
    assert_eq!(order(api, "whole").await["state"], "confirmed");
    shop.cli(&["cancel-show", "vip", "--yes"])
        .await
        .exits(0)
        .says(stakes);

    let expected = json!(["HoldCreated", "OrderConfirmed", "OrderCancelled"]);
    assert_eq!(events(&shop, &whole).await, expected);
    let part = &payloads(&shop, "OrderPartlyCancelled").await[0];
    assert_eq!(
        json!([part["refund_amount"], part["show_cancelled"]]),
        json!([30_000, true])
    );
    assert_eq!(order(api, "trip").await["items"][0]["sku_id"], "room");
    assert_eq!(order(api, "other").await["state"], "confirmed");
    assert_eq!(api.pay(&live, "live").await, "released");

    assert_eq!(answer(api, units("adult", 1)).await, "sale_stopped");
    shop.cli(&["resume-sale", "adult"])
        .await
        .exits(3)
        .says("cancelled");
    shop.cli(&["activity"])
        .await
        .says("has no holds or orders left");
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn a_cancellation_goes_on_after_a_crash_and_refunds_a_payment_that_raced_it() {
    const ORDERS: i64 = 250;
    let shop = theatre(&[]).await;
    shop.sql("UPDATE sku SET capacity = 1000 WHERE id = 'room'")
        .await;
    let cashier = shop.worker("http").await;
    let buyers: Vec<_> = (0..ORDERS).map(|buyer| buyer.to_string()).collect();
    for some in buyers.chunks(50) {
        join_all(
            some.iter()
                .map(|it| buy(&cashier.api, it, units("room", 1))),
        )
        .await;
    }
    drop(cashier);

    let racing = shop
        .worker_with("http", &[("FREEZE_AT", "confirm:after-pin")])
        .await;
    let hold = racing.api.hold("racer", units("room", 1), 900).await;
    let cancel_meanwhile = async {
        racing.frozen().await;
        // It dies with the first batch of orders cancelled.
        let mut doomed = shop
            .worker_with("http", &[("CRASH_AT", "cancel:after-commit")])
            .await;
        until("the cancellation has begun", async || {
            shop.cli(&["cancel-show", "room", "--yes", "--timeout", "2"])
                .await;
            shop.count("show_cancellation").await > 0
        })
        .await;
        assert_eq!(doomed.exit_code().await, None);
        racing.signal("CONT");
        // The attempt may have timed out while frozen, and only this role can then lift its pin.
        shop.worker(ROLES).await
    };
    let (outcome, _successor) = tokio::join!(racing.api.pay(&hold, "racer"), cancel_meanwhile);
    assert!(
        ["sold_out", "released"].contains(&outcome.as_str()),
        "{outcome}"
    );

    shop.until_count("show_cancellation", 0).await;
    assert_eq!(
        shop.count("outbox WHERE type = 'OrderCancelled'").await,
        ORDERS
    );
    assert_eq!(shop.count("orders WHERE cancelled_at IS NULL").await, 0);
    assert_eq!(shop.count("hold WHERE state = 'held'").await, 0);
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn an_order_that_cannot_be_cancelled_is_named_and_stops_no_other() {
    let shop = theatre(&[]).await;
    let worker = shop.worker(ROLES).await;
    for (holder, sku) in [
        ("a", "adult"),
        ("odd", "adult"),
        ("z", "adult"),
        ("guest", "room"),
    ] {
        buy(&worker.api, holder, units(sku, 1)).await;
    }
    shop.sql("ALTER TABLE refund ADD CONSTRAINT picky CHECK (order_no <> 'odd')")
        .await;

    let stuck = shop.cli(&["cancel-show", "adult", "--yes"]).await;
    stuck.says("not finished").says("order odd").says("picky");
    let other = shop.ask(&["cancel-show", "room"]).await;
    assert!(!other["message"].text().contains("not finished"), "{other}");
    assert_eq!(shop.count("orders WHERE cancelled_at IS NULL").await, 1);

    shop.sql("ALTER TABLE refund DROP CONSTRAINT picky").await;
    shop.until_count("show_cancellation", 0).await;
    assert_books_balance(&shop).await;
}
