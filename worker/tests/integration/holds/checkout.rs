//! Paying for a hold: each payment ends as one order or one refund, whatever races with it.

use futures_util::future::join_all;
use rig::{Api, Json, Reply, Shop, needs, until};
use serde_json::{Value, json};

use super::{ROLES, assert_books_balance, events, rooms, seat, shop};

/// A copy of a hold with one member changed, as a confused caller might send it.
fn altered(hold: &Value, member: &str, value: Value) -> Value {
    let mut hold = hold.clone();
    hold[member] = value;
    hold
}

#[tokio::test]
async fn callbacks_that_race_make_one_order_and_one_event() {
    let shop = shop(&[]).await;
    let workers = [shop.worker(ROLES).await, shop.worker(ROLES).await];
    let one = &workers[0].api;
    let other = &workers[1].api;

    // One payment, announced three times to each worker.
    let hold = one.hold("buyer", seat("A-1"), 900).await;
    let callbacks = [one, other, one, other, one, other].map(|api| api.pay(&hold, "p"));
    assert_eq!(join_all(callbacks).await, ["confirmed"; 6]);
    let expected = json!(["HoldCreated", "OrderConfirmed"]);
    assert_eq!(events(&shop, &hold).await, expected);
    let release = one.act(&hold, "release", json!({})).await.body();
    assert_eq!(release["code"], "already_sold");

    // Three payments for one hold.
    let contested = one.hold("buyer", seat("A-2"), 900).await;
    let payments = [
        one.pay(&contested, "x"),
        other.pay(&contested, "y"),
        one.pay(&contested, "z"),
    ];
    let mut outcomes = join_all(payments).await;
    outcomes.sort();
    assert_eq!(outcomes, ["confirmed", "duplicate", "duplicate"]);
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn every_refund_has_its_reason_and_one_event() {
    let shop = shop(&[]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    let hold = api.hold("buyer", seat("A-1"), 900).await;
    let released = api.hold("buyer", seat("A-2"), 900).await;
    api.act(&released, "release", json!({})).await;
    let short = altered(&hold, "total", json!(1));
    let unknown = altered(&hold, "hold_id", json!(uuid::Uuid::nil()));
    let malformed = altered(&hold, "hold_id", json!("no-such-hold"));

    // A repeated callback gets the outcome of the first.
    for _ in 0..2 {
        assert_eq!(api.pay(&short, "pay-0").await, "wrong_amount");
        assert_eq!(api.pay(&hold, "pay-1").await, "confirmed");
        assert_eq!(api.pay(&hold, "pay-2").await, "duplicate");
        assert_eq!(api.pay(&released, "pay-3").await, "released");
        assert_eq!(api.pay(&unknown, "pay-4").await, "unknown_hold");
        assert_eq!(api.pay(&malformed, "pay-5").await, "unknown_hold");
    }

    // Neither the payment's reference nor its order number can buy another hold.
    let other = api.hold("buyer", seat("A-3"), 900).await;
    let same_payment = api.try_pay(&other, "pay-1").await.body();
    assert_eq!(same_payment["code"], "payment_ref_reused");
    let callback = json!({"order_no": "pay-1", "payment_ref": "new", "amount": 50_000});
    let same_order = api.act(&other, "confirm", callback).await.body();
    assert_eq!(same_order["reason"], "duplicate");
    assert_eq!(api.state(&other).await, "held");

    assert_eq!(shop.count("orders").await, 1);
    assert_eq!(shop.count("outbox WHERE type = 'RefundRequired'").await, 6);
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn a_late_payment_seats_the_buyer_only_if_the_items_are_free() {
    let shop = shop(&[]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    let lucky = api.hold("lucky", seat("A-1"), 1).await;
    let unlucky = api.hold("unlucky", rooms(2), 1).await;
    shop.until_count("hold WHERE state = 'expired'", 2).await;

    // As Redis lets an ended hold go after some minutes.
    let key = shop.key(&format!("hold:{}", lucky["hold_id"].text()));
    shop.tell_redis(&format!("DEL {key}")).await;
    let rival = api.hold("rival", rooms(2), 900).await;

    assert_eq!(api.pay(&lucky, "a").await, "confirmed");
    assert_eq!(api.pay(&unlucky, "b").await, "sold_out");
    assert_eq!(api.pay(&rival, "c").await, "confirmed");

    let expected = json!(["HoldCreated", "HoldExpired", "OrderConfirmed"]);
    assert_eq!(events(&shop, &lucky).await, expected);
    assert_eq!(api.try_hold("next", seat("A-1"), 900).await.status(), 409);
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn a_worker_that_dies_anywhere_in_confirm_is_settled_one_way_unaided() {
    let shop = shop(&[("holds.pin_secs", "1")]).await;
    let survivor = shop.worker(ROLES).await;
    let api = &survivor.api;

    tokio::join!(
        assert_crash_is_settled(&shop, api, 1, "confirm:after-lock", "held"),
        assert_crash_is_settled(&shop, api, 2, "confirm:after-pin", "held"),
        assert_crash_is_settled(&shop, api, 3, "confirm:before-commit", "held"),
        assert_crash_is_settled(&shop, api, 4, "confirm:after-commit", "sold"),
    );
    assert_eq!(shop.count("orders").await, 4);
    assert_books_balance(&shop).await;
}

/// Pays for a seat of row A through a worker that dies at `point`.
async fn assert_crash_is_settled(
    shop: &Shop,
    survivor: &Api,
    seat_number: usize,
    point: &str,
    settled_as: &str,
) {
    let mut doomed = shop.worker_with("http", &[("CRASH_AT", point)]).await;
    let items = seat(&format!("A-{seat_number}"));
    let hold = survivor.hold("buyer", items, 900).await;
    let payment = format!("pay-{seat_number}");
    assert_eq!(doomed.api.try_pay(&hold, &payment).await.status(), 0);
    assert_eq!(doomed.exit_code().await, None);

    until("the pin is settled", async || {
        survivor.look_up(&hold).await.body()["pinned"] == false
    })
    .await;
    let seats = survivor.stock("show").await["seats"].take();
    assert_eq!(seats[seat_number - 1]["state"], settled_as, "{point}");

    // The gateway calls again, having had no answer.
    assert_eq!(survivor.pay(&hold, &payment).await, "confirmed");
}

#[tokio::test]
async fn a_stalled_confirm_cannot_commit_once_its_pin_is_lifted() {
    let shop = shop(&[("holds.pin_secs", "1")]).await;
    let healthy = shop.worker(ROLES).await;
    let freeze = [("FREEZE_AT", "confirm:after-pin")];
    let stalling = shop.worker_with("http", &freeze).await;
    let api = &healthy.api;
    let hold = api.hold("slow", seat("A-1"), 3).await;

    let meanwhile = async {
        stalling.frozen().await;
        until("another buyer has the seat", async || {
            api.try_hold("quick", seat("A-1"), 900).await.status() == 201
        })
        .await;
        stalling.signal("CONT");
    };
    let (stalled, ()) = tokio::join!(stalling.api.try_pay(&hold, "p"), meanwhile);
    assert_eq!(stalled.status(), 503);
    assert_eq!(shop.count("orders").await, 0);

    assert_eq!(api.pay(&hold, "p").await, "sold_out");
    assert_books_balance(&shop).await;
}

/// The control for every race above: with Redis made to lie, the oversold holds are granted, and
/// only PostgreSQL refuses.
#[tokio::test]
async fn with_the_gate_bypassed_the_database_still_refuses() {
    let shop = shop(&[]).await;
    let worker = shop.worker("http").await;
    let api = &worker.api;
    let claims = ["seat:4:show:A-1", "claims:room", "claimed:room"].map(|name| shop.key(name));
    let forget_claims = format!("DEL {}", claims.join(" "));

    for items in [seat("A-1"), rooms(3)] {
        let mut holds = Vec::new();
        for _ in 0..4 {
            holds.push(api.hold("buyer", items.clone(), 900).await);
            shop.tell_redis(&forget_claims).await;
        }

        let payments = holds
            .iter()
            .map(|hold| api.pay(hold, hold["hold_id"].text()));
        let mut outcomes = join_all(payments).await;
        outcomes.sort();
        assert_eq!(outcomes, ["confirmed", "sold_out", "sold_out", "sold_out"]);
    }
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn cancelling_returns_the_stock_once_and_the_trace_tells_the_story() {
    let shop = shop(&[]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    let trace_seat = async || shop.cli(&["trace", "show", "A-1"]).await.exits(0);
    let hold = api.hold("child", seat("A-1"), 900).await;
    trace_seat().await.says("Held by child");

    // Somebody else pays, and the order is then paid for a second time.
    let by_parent = json!({
        "order_no": "ORD-1",
        "payment_ref": "PAY-1",
        "amount": 50_000,
        "payer": "parent",
    });
    api.act(&hold, "confirm", by_parent).await;
    assert_eq!(shop.value("SELECT holder FROM orders").await, "child");
    assert_eq!(shop.value("SELECT payer FROM orders").await, "parent");
    let again = json!({"order_no": "ORD-1", "payment_ref": "PAY-2", "amount": 50_000});
    api.act(&hold, "confirm", again).await;

    // Any of its names leads to the same story.
    let verdict = "Confirmed: order ORD-1 has show A-1. Refund required: payment PAY-2";
    for name in ["ORD-1", "PAY-1", hold["hold_id"].text()] {
        let trace = shop.cli(&["trace", name]).await.exits(0).says("by parent");
        assert!(trace.stdout.starts_with(verdict), "{trace:?}");
    }
    let unknown = shop.cli(&["trace", "nothing"]).await;
    unknown.exits(1).says("no order, hold or payment");

    // Of three cancellations at once, one returns the stock.
    let cancel = || api.post("/v1/orders/ORD-1/cancel", json!({"reason": "fell ill"}));
    let replies = join_all([cancel(), cancel(), cancel()]).await;
    let returns = replies
        .iter()
        .filter(|(_, reply)| reply["stock_returned"] == true);
    assert_eq!(returns.count(), 1);
    let expected = [
        "HoldCreated",
        "OrderConfirmed",
        "RefundRequired",
        "OrderCancelled",
    ];
    assert_eq!(events(&shop, &hold).await, json!(expected));

    // The seat sells again, and its trace keeps the earlier order.
    let next = api.hold("next", seat("A-1"), 900).await;
    assert_eq!(api.pay(&next, "next").await, "confirmed");
    let trace = trace_seat().await;
    trace.says("Sold: show A-1, order next").says("fell ill");
    assert_books_balance(&shop).await;
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn an_operators_changes_need_a_reason_and_reach_kafka_with_it() {
    needs::kafka();
    let shop = shop(&[]).await;
    let worker = shop.worker("http,holds,relay").await;
    let hold = worker.api.hold("buyer", seat("A-1"), 60).await;
    let id = hold["hold_id"].text();

    let unexplained = shop.cli(&["release", id, "--yes"]).await;
    unexplained.exits(2).says("--reason");

    assert_eq!(shop.ask(&["holds", "a-1"]).await["holds"][0]["hold_id"], id);
    shop.ask(&["extend", id]).await;
    shop.ask(&["release", id]).await;

    let sent = shop.events("hold").await.take(3).await;
    let types: Vec<_> = sent.iter().map(|event| &event.headers["type"]).collect();
    assert_eq!(types, ["HoldCreated", "HoldExtended", "HoldReleased"]);
    let release = sent[2].value.as_ref().unwrap();
    assert_eq!(release["note"], "by tester: testing");
    let activity = shop.cli(&["activity"]).await;
    activity.says("release hold").says("tester").says("testing");
}
