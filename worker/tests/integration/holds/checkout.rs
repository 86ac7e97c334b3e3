use futures_util::future::join_all;
use redis::AsyncCommands;
use serde_json::json;

use super::{ROLES, assert_books_balance, events, rooms, seat, shop};
use rig::needs;
use rig::until;

#[tokio::test]
async fn callbacks_that_race_make_one_order_and_one_event() {
    let shop = shop(&[]).await;
    let workers = [shop.worker(ROLES).await, shop.worker(ROLES).await];
    let hold = workers[0].api.hold("buyer", seat("A-1"), 900).await;
    assert_eq!(
        join_all((0..6).map(|call| workers[call % 2].api.pay(&hold, "p"))).await,
        ["confirmed"; 6]
    );
    assert_eq!(
        events(&shop, &hold).await,
        json!(["HoldCreated", "OrderConfirmed"])
    );
    assert_eq!(
        workers[0].api.act(&hold, "release", json!({})).await.1["code"],
        "already_sold"
    );

    let contested = workers[0].api.hold("buyer", seat("A-2"), 900).await;
    let mut outcomes = join_all(
        ["x", "y", "z"]
            .iter()
            .enumerate()
            .map(|(call, payment)| workers[call % 2].api.pay(&contested, payment)),
    )
    .await;
    outcomes.sort();
    assert_eq!(outcomes, ["confirmed", "duplicate", "duplicate"]);
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn every_refund_has_its_reason_and_one_event() {
    let shop = shop(&[]).await;
    let worker = shop.worker(ROLES).await;
    let (api, hold) = (
        &worker.api,
        worker.api.hold("buyer", seat("A-1"), 900).await,
    );
    let released = api.hold("buyer", seat("A-2"), 900).await;
    api.act(&released, "release", json!({})).await;
    let (mut short, mut unknown, mut malformed) = (hold.clone(), hold.clone(), hold.clone());
    (short["total"], unknown["hold_id"], malformed["hold_id"]) =
        (json!(1), json!(uuid::Uuid::nil()), json!("no-such-hold"));
    let cases = [
        (&short, "wrong_amount"),
        (&hold, "confirmed"),
        (&hold, "duplicate"),
        (&released, "released"),
        (&unknown, "unknown_hold"),
        (&malformed, "unknown_hold"),
    ];
    for _repeat in 0..2 {
        for (number, (hold, outcome)) in cases.iter().enumerate() {
            assert_eq!(api.pay(hold, &format!("pay-{number}")).await, *outcome);
        }
    }
    let other = api.hold("buyer", seat("A-3"), 900).await;
    assert_eq!(
        api.try_pay(&other, "pay-1").await.1["code"],
        "payment_ref_reused"
    );
    let same_order = api
        .act(
            &other,
            "confirm",
            json!({"order_no": "pay-1", "payment_ref": "new", "amount": 50_000}),
        )
        .await
        .1;
    assert_eq!(
        (&same_order["reason"], api.state(&other).await),
        (&json!("duplicate"), json!("held"))
    );
    assert_eq!(
        (
            shop.count("orders").await,
            shop.count("outbox WHERE type = 'RefundRequired'").await
        ),
        (1, 6)
    );
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn a_late_payment_seats_the_buyer_only_if_the_items_are_free() {
    let shop = shop(&[]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    let (lucky, unlucky) = (
        api.hold("lucky", seat("A-1"), 1).await,
        api.hold("unlucky", rooms(2), 1).await,
    );
    shop.until_count("hold WHERE state = 'expired'", 2).await;
    // As Redis lets an ended hold go after some minutes.
    let () = shop
        .redis()
        .await
        .del(format!(
            "{}:hold:{}",
            shop.name,
            lucky["hold_id"].as_str().unwrap()
        ))
        .await
        .unwrap();
    let rival = api.hold("rival", rooms(2), 900).await;
    assert_eq!(
        [
            api.pay(&lucky, "a").await,
            api.pay(&unlucky, "b").await,
            api.pay(&rival, "c").await
        ],
        ["confirmed", "sold_out", "confirmed"]
    );
    assert_eq!(
        events(&shop, &lucky).await,
        json!(["HoldCreated", "HoldExpired", "OrderConfirmed"])
    );
    assert_eq!(api.try_hold("next", seat("A-1"), 900).await.0, 409);
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn a_worker_that_dies_anywhere_in_confirm_is_settled_one_way_unaided() {
    let shop = shop(&[("holds.pin_secs", "1")]).await;
    let survivor = shop.worker(ROLES).await;
    let crash = async |(number, point): (usize, &str)| {
        let mut doomed = shop.worker_with("http", &[("CRASH_AT", point)]).await;
        let (name, payment) = (format!("A-{}", number + 1), format!("pay-{number}"));
        let hold = survivor.api.hold("buyer", seat(&name), 900).await;
        assert_eq!(
            (
                doomed.api.try_pay(&hold, &payment).await.0,
                doomed.exit_code().await
            ),
            (0, None)
        );
        let path = format!("/v1/holds/{}", hold["hold_id"].as_str().unwrap());
        until("the pin is settled", async || {
            survivor.api.get(&path).await.1["pinned"] == false
        })
        .await;
        let expected = if point == "confirm:after-commit" {
            "sold"
        } else {
            "held"
        };
        assert_eq!(
            survivor.api.stock("show").await["seats"][number]["state"],
            expected,
            "{point}"
        );
        assert_eq!(survivor.api.pay(&hold, &payment).await, "confirmed");
    };
    join_all(
        [
            "confirm:after-lock",
            "confirm:after-pin",
            "confirm:before-commit",
            "confirm:after-commit",
        ]
        .into_iter()
        .enumerate()
        .map(crash),
    )
    .await;
    assert_eq!(shop.count("orders").await, 4);
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn a_stalled_confirm_cannot_commit_once_its_pin_is_lifted() {
    let shop = shop(&[("holds.pin_secs", "1")]).await;
    let (healthy, stalling) = (
        shop.worker(ROLES).await,
        shop.worker_with("http", &[("FREEZE_AT", "confirm:after-pin")])
            .await,
    );
    let hold = healthy.api.hold("slow", seat("A-1"), 3).await;
    let meanwhile = async {
        stalling.frozen().await;
        until("another buyer has the seat", async || {
            healthy.api.try_hold("quick", seat("A-1"), 900).await.0 == 201
        })
        .await;
        stalling.signal("CONT");
    };
    let ((status, _), ()) = tokio::join!(stalling.api.try_pay(&hold, "p"), meanwhile);
    assert_eq!((status, shop.count("orders").await), (503, 0));
    assert_eq!(healthy.api.pay(&hold, "p").await, "sold_out");
    assert_books_balance(&shop).await;
}

/// The control for every race above: with Redis made to lie, the oversold holds are granted, and only PostgreSQL refuses.
#[tokio::test]
async fn with_the_gate_bypassed_the_database_still_refuses() {
    let shop = shop(&[]).await;
    let (worker, mut redis) = (shop.worker("http").await, shop.redis().await);
    let api = &worker.api;
    for (items, prefix) in [(seat("A-1"), "seat"), (rooms(3), "room")] {
        let mut holds = Vec::new();
        for _ in 0..4 {
            holds.push(api.hold("buyer", items.clone(), 900).await);
            let () = redis
                .del(
                    &["seat:4:show:A-1", "claims:room", "claimed:room"]
                        .map(|key| format!("{}:{key}", shop.name)),
                )
                .await
                .unwrap();
        }
        let mut outcomes = join_all(
            holds
                .iter()
                .enumerate()
                .map(async |(n, hold)| api.pay(hold, &format!("{prefix}-{n}")).await),
        )
        .await;
        outcomes.sort();
        assert_eq!(outcomes, ["confirmed", "sold_out", "sold_out", "sold_out"]);
    }
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn cancelling_returns_the_stock_once_and_the_trace_tells_the_story() {
    let shop = shop(&[]).await;
    let worker = shop.worker(ROLES).await;
    let (api, hold) = (
        &worker.api,
        worker.api.hold("child", seat("A-1"), 900).await,
    );
    let id = hold["hold_id"].as_str().unwrap();
    shop.cli(&["trace", "show", "A-1"])
        .await
        .exits(0)
        .says("Held by child");
    api.act(
        &hold,
        "confirm",
        json!({"order_no": "ORD-1", "payment_ref": "PAY-1", "amount": 50_000, "payer": "parent"}),
    )
    .await;
    assert_eq!(
        shop.value("SELECT ARRAY[holder, payer] FROM orders").await,
        json!(["child", "parent"])
    );
    api.act(
        &hold,
        "confirm",
        json!({"order_no": "ORD-1", "payment_ref": "PAY-2", "amount": 50_000}),
    )
    .await;
    for known_as in ["ORD-1", "PAY-1", id] {
        let trace = shop
            .cli(&["trace", known_as])
            .await
            .exits(0)
            .says("by parent");
        assert!(
            trace
                .stdout
                .starts_with("Confirmed: order ORD-1 has show A-1. Refund required: payment PAY-2"),
            "{trace:?}"
        );
    }
    shop.cli(&["trace", "nothing"])
        .await
        .exits(1)
        .says("no order, hold or payment");

    let replies =
        join_all((0..3).map(|_| api.post("/v1/orders/ORD-1/cancel", json!({"reason": "ill"}))))
            .await;
    assert_eq!(
        replies
            .iter()
            .filter(|(_, reply)| reply["stock_returned"] == true)
            .count(),
        1
    );
    assert_eq!(
        events(&shop, &hold).await,
        json!([
            "HoldCreated",
            "OrderConfirmed",
            "RefundRequired",
            "OrderCancelled"
        ])
    );
    assert_eq!(
        api.pay(&api.hold("next", seat("A-1"), 900).await, "next")
            .await,
        "confirmed"
    );
    shop.cli(&["trace", "show", "A-1"])
        .await
        .says("Sold: show A-1, order next")
        .says("ill");
    assert_books_balance(&shop).await;
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn an_operators_changes_need_a_reason_and_reach_kafka_with_it() {
    needs::kafka();
    let shop = shop(&[]).await;
    let worker = shop.worker("http,holds,relay").await;
    let hold = worker.api.hold("buyer", seat("A-1"), 60).await;
    let id = hold["hold_id"].as_str().unwrap();
    shop.cli(&["release", id, "--yes"])
        .await
        .exits(2)
        .says("--reason");
    assert_eq!(shop.ask(&["holds", "a-1"]).await["holds"][0]["hold_id"], id);
    shop.ask(&["extend", id]).await;
    shop.ask(&["release", id]).await;
    let sent = shop.events("hold").await.take(3).await;
    assert_eq!(
        sent.iter()
            .map(|event| &event.headers["type"])
            .collect::<Vec<_>>(),
        ["HoldCreated", "HoldExtended", "HoldReleased"]
    );
    assert_eq!(
        sent[2].value.as_ref().unwrap()["note"],
        "by tester: testing"
    );
    shop.cli(&["activity"])
        .await
        .says("release hold")
        .says("tester")
        .says("testing");
}
