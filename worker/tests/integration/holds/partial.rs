//! Payments that fail halfway, while every server seems to be up.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use redis::AsyncCommands;
use rig::{Api, Json, Proxy, Reply, Servers, Shop, Trouble, Worker, until, until_within};
use serde_json::Value;

use super::{ROLES, assert_books_balance, rooms, seat, shop};

const PINS_LIFT_WITHIN: Duration = Duration::from_secs(15);

async fn count_pins(shop: &Shop, holds: &[Value]) -> usize {
    let key = |hold: &Value| shop.key(&format!("hold:{}", hold["hold_id"].text()));
    let keys: Vec<_> = holds.iter().map(key).collect();
    let records: Vec<String> = shop.redis().await.mget(keys).await.unwrap();
    let is_pinned = |record: &&String| record.contains("\"attempt\"");
    records.iter().filter(is_pinned).count()
}

/// The status of each hold's payment, tried once.
async fn pay_each(api: &Api, holds: &[Value]) -> Vec<u16> {
    let pay = async |hold: &Value| api.try_pay(hold, hold["hold_id"].text()).await.status();
    stream::iter(holds).map(pay).buffered(8).collect().await
}

#[tokio::test]
async fn the_pins_of_200_failed_payments_go_once_holds_can_be_written_again() {
    let shop = shop(&[]).await;
    shop.sql("UPDATE sku SET capacity = 200 WHERE id = 'room'")
        .await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    let mut holds = Vec::new();
    for buyer in 0..200 {
        holds.push(api.hold(&buyer.to_string(), rooms(1), 900).await);
    }
    shop.until_count("hold", 200).await;

    shop.refuse("INSERT OR UPDATE", "hold", "disk_full").await;
    assert_eq!(pay_each(api, &holds).await, [503; 200]);
    until("the sweeper waits its longest between tries", async || {
        api.failures_of("hold-sweeper").await >= 7
    })
    .await;
    assert_eq!(count_pins(&shop, &holds).await, 200);

    shop.allow("hold").await;
    until_within(PINS_LIFT_WITHIN, "every pin is gone", async || {
        count_pins(&shop, &holds).await == 0
    })
    .await;
    assert_eq!(pay_each(api, &holds).await, [200; 200]);
    assert_eq!(shop.count("orders").await, 200);
    assert_books_balance(&shop).await;
}

/// A worker that takes payments, and the proxy through which it reaches Redis.
async fn cashier(shop: &Shop, freeze_at: &str) -> (Worker, Proxy) {
    let (proxy, url) = shop.proxy("WAYPOST_REDIS_URL");
    let env = [
        ("WAYPOST_REDIS_URL", url.as_str()),
        ("FREEZE_AT", freeze_at),
    ];
    (shop.worker_with("http", &env).await, proxy)
}

#[tokio::test]
async fn a_seat_that_is_sold_as_redis_is_flushed_is_never_offered() {
    let servers = Servers::start("redis", "").await;
    let shop = shop(&[("redis_url", &servers.redis_url())]).await;
    let (cashier, to_redis) = cashier(&shop, "nowhere").await;
    let other = shop.worker(ROLES).await;
    let hold = other.api.hold("buyer", seat("A-1"), 2).await;
    shop.until_count("hold", 1).await;

    // The confirmation is held up in its transaction until its hold has run out.
    let blocker = shop.lock_table("orders").await;
    let lose_redis_meanwhile = async {
        to_redis.cause(Trouble::Silence);
        shop.tell_redis("FLUSHALL").await;
        let lapsed = "hold WHERE expires_at < now() - interval '0.5 seconds'";
        shop.until_count(lapsed, 1).await;
        blocker.rollback().await.unwrap();
    };
    let want_the_seat = until("the seat is shown as sold", async || {
        let rival = other.api.try_hold("rival", seat("A-1"), 900).await;
        assert_ne!(rival.status(), 201);
        let state = other.api.stock("show").await["seats"][0]["state"].take();
        assert_ne!(state, "free");
        state == "sold"
    });
    let once_pinned = async {
        // A worker's rehearsal waits for the table too, but has no advisory lock.
        let waiting = "pg_locks
            WHERE NOT granted AND relation = 'orders'::regclass
                AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory')";
        shop.until_count(waiting, 1).await;
        tokio::join!(lose_redis_meanwhile, want_the_seat);
    };
    let (payment, ()) = tokio::join!(cashier.api.try_pay(&hold, "p"), once_pinned);
    assert_eq!(payment.body()["outcome"], "confirmed");
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn a_confirmation_whose_pin_was_flushed_cannot_take_a_seat_from_the_next_buyer() {
    let servers = Servers::start("redis", "").await;
    let shop = shop(&[("redis_url", &servers.redis_url())]).await;
    let (cashier, to_redis) = cashier(&shop, "confirm:after-pin").await;
    let other = shop.worker(ROLES).await;
    let hold = other.api.hold("buyer", seat("A-1"), 2).await;

    let hold_it_again = async {
        cashier.frozen().await;
        to_redis.cause(Trouble::Silence);
        shop.tell_redis("FLUSHALL").await;
        let mut reply = (0, Value::Null);
        until("the seat is held again", async || {
            reply = other.api.try_hold("next", seat("A-1"), 900).await;
            reply.status() == 201
        })
        .await;
        cashier.signal("CONT");
        reply.body()
    };
    let (stale, next) = tokio::join!(cashier.api.try_pay(&hold, "p"), hold_it_again);
    assert_eq!(stale.status(), 503);
    assert_eq!(other.api.pay(&next, "q").await, "confirmed");
    assert_eq!(other.api.pay(&hold, "p").await, "sold_out");
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn a_lasting_fault_is_500_and_a_passing_one_is_503() {
    let shop = shop(&[]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    let hold = api.hold("buyer", seat("A-1"), 900).await;

    for (condition, status, code) in [
        ("check_violation", 500, "fault"),
        ("serialization_failure", 503, "unavailable"),
    ] {
        shop.refuse("INSERT", "orders", condition).await;
        let reply = api.try_pay(&hold, "p").await;
        assert_eq!(reply.status(), status);
        assert_eq!(reply.body()["code"], code);
        shop.problem("Payments are failing").await;
        shop.allow("orders").await;
    }
    assert_eq!(api.pay(&hold, "p").await, "confirmed");
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn a_repeated_request_counts_as_one_hold() {
    let shop = shop(&[]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    let body = serde_json::json!({"holder": "buyer", "items": rooms(1)});
    for _ in 0..3 {
        let request = api.posting("/v1/holds", &body);
        let reply = api.send(request.header("Idempotency-Key", "same")).await;
        assert_eq!(reply.body()["state"], "held");
    }
    assert_eq!(api.metric("waypost_holds_taken_total").await, Some(1.0));
}
