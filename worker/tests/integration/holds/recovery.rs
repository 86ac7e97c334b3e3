//! Holds when Redis forgets, goes back in time or stops, and when PostgreSQL stops.

use std::process::Command;

use rig::{Api, Reply, Servers, Shop, redis_command, succeed, until};
use serde_json::{Value, json};

use super::{ROLES, assert_books_balance, rooms, seat, seat_and_rooms, shop};

async fn shop_on(redis: &Servers) -> Shop {
    shop(&[("redis_url", &redis.redis_url())]).await
}

/// The status of the first answer to a rival's request that is not an outage.
async fn answer_to_rival(api: &Api, items: Value) -> u16 {
    let mut status = 0;
    until("the gate answers", async || {
        status = api.try_hold("rival", items.clone(), 900).await.status();
        status != 503
    })
    .await;
    status
}

/// Replaces one of the instance's data folders with a copy of another.
fn copy_folder(servers: &Servers, from: &str, to: &str) {
    let script = format!("rm -rf {to} && cp -a {from} {to}");
    let mut shell = Command::new("sh");
    succeed(shell.args(["-c", &script]).current_dir(servers.folder()));
}

#[tokio::test]
async fn an_empty_or_older_redis_never_offers_what_is_sold_or_held() {
    let servers = Servers::start("redis", "").await;
    let shop = shop_on(&servers).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    let sold = api.hold("a", seat("A-1"), 900).await;
    let released = api.hold("b", seat("A-2"), 900).await;

    // While Redis is stopped for a backup, buyers are told to come back.
    servers.stack(&["stop", "redis"]).await;
    let request = api.posting("/v1/holds", &json!({"holder": "x", "items": rooms(1)}));
    let outage = request.send().await.unwrap();
    assert_eq!(outage.status().as_u16(), 503);
    assert!(outage.headers().contains_key("retry-after"));
    copy_folder(&servers, "redis", "backup");
    servers.stack(&["start", "redis"]).await;

    // A sale, a release and a hold that the backup does not have.
    assert_eq!(api.pay(&sold, "p").await, "confirmed");
    api.act(&released, "release", json!({})).await;
    let held = api.hold("c", seat_and_rooms("A-3", 3), 900).await;
    shop.until_count("hold", 3).await;

    let assert_nothing_is_forgotten = async || {
        assert_eq!(answer_to_rival(api, seat("A-1")).await, 409);
        assert_eq!(answer_to_rival(api, seat("A-3")).await, 409);
        assert_eq!(answer_to_rival(api, rooms(1)).await, 409);
        let seats = api.stock("show").await["seats"].take();
        assert_eq!(seats[0]["state"], "sold");
        assert_eq!(seats[1]["state"], "free");
        assert_eq!(seats[2]["state"], "held");
    };

    servers.stack(&["stop", "redis"]).await;
    copy_folder(&servers, "backup", "redis");
    servers.stack(&["start", "redis"]).await;
    assert_nothing_is_forgotten().await;

    shop.tell_redis("FLUSHALL").await;
    assert_nothing_is_forgotten().await;

    assert_eq!(api.pay(&held, "q").await, "confirmed");
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn a_payment_waits_for_a_hold_that_was_being_stored_when_redis_lost_it() {
    let servers = Servers::start("redis", "").await;
    let shop = shop_on(&servers).await;
    // Without the holds role nothing stores the hold, so the first payment has to.
    let worker = shop.worker("http").await;
    let other = shop.worker("http").await;
    let api = &worker.api;
    let hold = api.hold("a", seat("A-1"), 900).await;

    // This stops the first payment halfway through storing it.
    let blocker = shop.lock_table("hold_history").await;
    let storing = "pg_locks WHERE NOT granted AND relation = 'hold_history'::regclass";
    let storing_or_behind_it = format!(
        "pg_locks
         WHERE NOT granted AND (pid || pg_blocking_pids(pid)) && ARRAY(SELECT pid FROM {storing})"
    );

    let pay_after_the_loss = async {
        shop.until_count(storing, 1).await;
        shop.tell_redis("FLUSHALL").await;
        other.api.pay(&hold, "q").await
    };
    let unblock_once_both_wait = async {
        shop.until_count(&storing_or_behind_it, 2).await;
        blocker.rollback().await.unwrap();
    };
    let (first, second, ()) = tokio::join!(
        api.pay(&hold, "p"),
        pay_after_the_loss,
        unblock_once_both_wait
    );

    let mut outcomes = [first, second];
    outcomes.sort();
    assert_eq!(outcomes, ["confirmed", "duplicate"]);
    assert_books_balance(&shop).await;
}

/// The server keeps its process and connections, as a replica does when it is promoted.
#[tokio::test]
async fn a_promoted_replica_that_missed_a_sale_is_not_believed() {
    let primary = Servers::start("redis", "").await;
    let replica = Servers::start("redis", "").await;
    let shop = shop_on(&primary).await;
    let mut standby = redis::Client::open(replica.redis_url()).unwrap();

    // The replica follows long enough to get the stock and one hold.
    let sync_at_once = "CONFIG SET repl-diskless-sync-delay 0";
    shop.tell_redis(sync_at_once).await;
    let follow = format!("REPLICAOF {}", primary.address("redis").replace(':', " "));
    redis_command(&follow).exec(&mut standby).unwrap();
    let before = shop.worker(ROLES).await;
    before.api.hold("a", seat("A-2"), 900).await;
    let has_stock = redis_command(&format!("EXISTS {}", shop.key("stock:show")));
    until("the replica has the stock", async || {
        has_stock.query(&mut standby) == Ok(true)
    })
    .await;

    // It is promoted, and misses a sale.
    let promote = redis_command("REPLICAOF NO ONE");
    promote.exec(&mut standby).unwrap();
    let missed = before.api.hold("b", seat("A-1"), 900).await;
    assert_eq!(before.api.pay(&missed, "p").await, "confirmed");

    let mut after = shop.spawn(ROLES, &[("WAYPOST_REDIS_URL", &replica.redis_url())]);
    after.listening().await;
    assert_eq!(answer_to_rival(&after.api, seat("A-1")).await, 409);
    assert_eq!(answer_to_rival(&after.api, seat("A-2")).await, 409);
    assert_eq!(answer_to_rival(&after.api, seat("A-3")).await, 201);
}

#[tokio::test]
async fn the_periodic_check_repairs_and_reports_what_redis_has_lost() {
    let shop = shop(&[("holds.check_secs", "1")]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    let sold = api.hold("a", seat("A-1"), 900).await;
    assert_eq!(api.pay(&sold, "p").await, "confirmed");
    api.hold("b", seat_and_rooms("A-2", 2), 900).await;
    shop.until_count("hold", 2).await;
    assert_eq!(shop.ask(&["check-holds"]).await["count"], 0);

    // Redis loses the held seat and rooms, and marks the sold seat as unsold.
    let held_seat = shop.key("seat:4:show:A-2");
    let held_rooms = shop.key("claimed:room");
    let lose = format!("DEL {held_seat} {held_rooms}");
    let unsell = format!("HSET {} A-1 0:1", shop.key("seats:show"));
    shop.tell_redis(&lose).await;
    shop.tell_redis(&unsell).await;

    until("it is repaired", async || {
        let seats = api.stock("show").await["seats"].take();
        let room = api.stock("room").await;
        seats[0]["state"] == "sold" && seats[1]["state"] == "held" && room["free"] == 1
    })
    .await;
    until("it is reported", async || {
        let activity = shop.cli(&["activity"]).await.stdout;
        activity.contains("Redis differed from PostgreSQL")
    })
    .await;
}

#[tokio::test]
async fn an_eviction_policy_or_silence_about_it_is_a_warning_only() {
    let servers = Servers::start("redis", "").await;
    let shop = shop_on(&servers).await;
    let worker = shop.worker(ROLES).await;

    // As on a managed service, the worker may not ask CONFIG.
    shop.tell_redis("CONFIG SET maxmemory-policy volatile-lru")
        .await;
    shop.tell_redis("ACL SETUSER default -@admin").await;
    shop.admin(&["doctor"])
        .await
        .says("eviction policy is volatile-lru");
    shop.problem("volatile-lru").await;
    worker.api.hold("buyer", rooms(1), 900).await;
}

#[tokio::test]
async fn with_postgresql_down_status_and_loaded_stock_work_and_the_rest_is_503() {
    let servers = Servers::start("postgres", "").await;
    let shop = shop(&[("database_url", &servers.database_url())]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    // Looking at the show loads it into Redis. The room is left unloaded.
    api.stock("show").await;
    servers.stack(&["stop", "postgres"]).await;

    let hold = api.hold("buyer", seat("A-1"), 900).await;
    let (unloaded, payment) = tokio::join!(
        api.try_hold("buyer", rooms(1), 900),
        api.try_pay(&hold, "p")
    );
    assert_eq!(unloaded.status(), 503);
    assert_eq!(payment.status(), 503);

    until("status says so", async || {
        let worst = shop.status().await["problems"][0]["what"].to_string();
        worst.contains("WAYPOST_DATABASE_URL")
    })
    .await;
    // A figure that cannot be read is unknown, and not zero.
    let queues = shop.status().await["queues"].take();
    assert!(queues.is_object());
    assert_eq!(queues["indexing"], Value::Null);
    until("the worker is not ready", async || {
        api.get("/readyz").await.status() == 503
    })
    .await;
    assert_eq!(api.get("/healthz").await.status(), 200);

    servers.stack(&["start", "postgres"]).await;
    assert_eq!(api.pay(&hold, "p").await, "confirmed");
    assert_books_balance(&shop).await;
}
