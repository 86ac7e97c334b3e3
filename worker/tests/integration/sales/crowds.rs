//! A stadium, a backlog of lapsed holds, a locked row, and a crowd that polls.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{StreamExt, future::join_all, stream};
use rig::{Json, Reply, Servers, Shop, redis_command, until};
use serde_json::{Value, json};

use super::{answer_to, buy, performance, seats, theatre, units};
use crate::holds::{ROLES, assert_books_balance};

/// How many commands the scripts on the shop's own Redis have given since it was last asked.
async fn commands_given(shop: &Shop) -> i64 {
    let info = redis_command("INFO stats");
    let info: redis::InfoDict = info.query_async(&mut shop.redis().await).await.unwrap();
    shop.tell_redis("CONFIG RESETSTAT").await;
    info.get("total_commands_processed").unwrap()
}

#[tokio::test]
async fn the_best_seats_of_a_stadium_cost_redis_what_those_of_a_small_hall_do() {
    let servers = Servers::start("redis", "").await;
    let shop = Shop::with(&[("redis_url", &servers.redis_url())]).await;
    let hall = |size: u32| {
        Value::from_iter((0..size).map(|n| format!("{}열 {}번", n / 50 + 1, n % 50 + 1)))
    };
    let skus = json!([
        {"id": "small", "section": "small", "seats": hall(500)},
        {"id": "large", "section": "large", "seats": hall(50_000)},
    ]);
    shop.import(&[performance("gig", skus)]).await.exits(0);
    let workers = [shop.worker("http").await, shop.worker("http").await];

    let mut costs = Vec::new();
    for sku in ["small", "large"] {
        for worker in &workers {
            worker.api.hold("first", units(sku, 2), 900).await;
        }
        commands_given(&shop).await;
        let buyers = (0..40).map(|n| workers[n % 2].api.hold("buyer", units(sku, 2), 900));
        let holds = join_all(buyers).await;
        costs.push(commands_given(&shop).await);

        let seats = holds
            .iter()
            .flat_map(|hold| hold["items"][0]["seats"].list());
        assert_eq!(seats.map(Json::text).collect::<HashSet<_>>().len(), 80);
    }
    // Reading the large hall even once would take 50,000.
    assert!(costs.iter().all(|cost| *cost < 10_000), "{costs:?}");

    shop.sql("UPDATE sku SET seats = seats[:49000] WHERE id = 'large'")
        .await;
    shop.ask(&["check-holds"]).await;
    let gone = answer_to(&workers[0].api, "buyer", seats("large", &["1000열 1번"])).await;
    assert_eq!(gone, "unknown_seat");
    assert_eq!(workers[1].api.stock("large").await["free"], 49_000 - 84);
}

#[tokio::test]
async fn a_backlog_of_lapsed_holds_is_dropped_in_parts_and_refuses_nobody() {
    const LAPSING: usize = 1500;
    let servers = Servers::start("redis", "").await;
    let shop = theatre(&[("redis_url", &servers.redis_url())]).await;
    shop.sql(&format!(
        "UPDATE sku SET capacity = {LAPSING} WHERE id = 'room'"
    ))
    .await;
    let worker = shop.worker("http").await;
    let api = &worker.api;
    let holds = stream::iter(0..LAPSING).map(|_| api.hold("crowd", units("room", 1), 900));
    holds.buffer_unordered(50).count().await;
    // As if their time had passed, with no sweeper to notice.
    let claims = shop.key("claims:room");
    shop.tell_redis(&format!("ZUNIONSTORE {claims} 1 {claims} WEIGHTS 0"))
        .await;

    let mut redis = shop.redis().await;
    let count_claims = redis_command(&format!("ZCARD {claims}"));
    api.hold("next", units("room", 1), 900).await;
    let left: usize = count_claims.query_async(&mut redis).await.unwrap();
    assert!(
        left > LAPSING / 2,
        "one hold waited for all of them: {left}"
    );

    api.hold("group", units("room", 1000), 900).await;
    assert_eq!(api.stock("room").await["held"], 1001);
}

#[tokio::test]
async fn a_locked_sku_keeps_only_its_own_payments_waiting() {
    let shop = theatre(&[]).await;
    shop.sql("UPDATE sku SET capacity = 100 WHERE id = 'room'")
        .await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    buy(api, "earlier", units("room", 1)).await;
    let holds = join_all((0..60).map(|_| api.hold("crowd", units("room", 1), 900))).await;

    let mut blocker = shop.db.begin().await.unwrap();
    let lock = sqlx::query("SELECT FROM sku WHERE id = 'room' FOR UPDATE");
    lock.execute(&mut *blocker).await.unwrap();
    let blocker_pid: i32 = sqlx::query_scalar("SELECT pg_backend_pid()")
        .fetch_one(&mut *blocker)
        .await
        .unwrap();
    let waiting = format!("pg_stat_activity WHERE {blocker_pid} = ANY (pg_blocking_pids(pid))");

    let crowd = join_all(
        holds
            .iter()
            .map(|hold| api.pay(hold, hold["hold_id"].text())),
    );
    let others = async {
        until("the crowd waits", async || shop.count(&waiting).await > 0).await;
        for name in ["A-1", "A-2", "A-3"] {
            let hold = api.hold(name, seats("adult", &[name]), 900).await;
            assert_eq!(
                api.try_pay(&hold, name).await.body()["outcome"],
                "confirmed"
            );
            assert!(shop.count(&waiting).await <= 1);
        }
        blocker.rollback().await.unwrap();
    };
    let (outcomes, ()) = tokio::join!(crowd, others);
    assert_eq!(outcomes, ["confirmed"; 60]);

    let commits = "SELECT count(DISTINCT xmin::text) FROM orders WHERE holder = 'crowd'";
    assert!(shop.value(commits).await.integer() < 30);
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn one_payment_that_postgresql_refuses_fails_alone() {
    let shop = theatre(&[]).await;
    shop.sql(
        "UPDATE sku SET capacity = 100 WHERE id = 'room';
         ALTER TABLE orders ADD CONSTRAINT picky CHECK (holder <> '13')",
    )
    .await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    let names: Vec<_> = (0..40).map(|buyer| buyer.to_string()).collect();
    let holds = join_all(names.iter().map(|it| api.hold(it, units("room", 1), 900))).await;

    let payments = holds
        .iter()
        .zip(&names)
        .map(|(hold, name)| api.try_pay(hold, name));
    for (buyer, reply) in join_all(payments).await.iter().enumerate() {
        assert_eq!(
            reply.status(),
            if buyer == 13 { 500 } else { 200 },
            "{reply:?}"
        );
    }
    assert_eq!(api.stock("room").await["sold"], 39);
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn a_seat_map_is_compact_and_has_one_etag_on_every_worker_until_it_changes() {
    let shop = theatre(&[]).await;
    let workers = [shop.worker(ROLES).await, shop.worker(ROLES).await];
    let api = &workers[0].api;
    buy(api, "buyer", seats("child", &["A-2"])).await;
    shop.ask(&["withhold", "adult", "A-5"]).await;
    let get = async |worker: usize, form: &str, etag: &str| {
        let url = format!("{}/v1/skus/adult/{form}", workers[worker].api.url);
        let request = api.client.get(url).header("If-None-Match", etag);
        request.send().await.unwrap()
    };

    for form in ["availability", "layout", "seat-map"] {
        until("both workers show the same", async || {
            let first = get(0, form, "").await;
            let etag = first.headers()["etag"].to_str().unwrap();
            get(1, form, &format!("\"old\", W/{etag}")).await.status() == 304
        })
        .await;
    }

    api.hold("brief", seats("adult", &["A-1"]), 3).await;
    // The hold lapses with nothing but the clock to show it.
    for expected in [
        [0b01_10_00_00, 0b11_00_00_00],
        [0b00_10_00_00, 0b11_00_00_00],
    ] {
        until("the map shows it", async || {
            let map = api.get("/v1/skus/adult/seat-map").await.body();
            BASE64_STANDARD.decode(map["states"].text()).unwrap() == expected
        })
        .await;
    }
    assert_eq!(
        api.get("/v1/skus/adult/layout").await.body()["seats"][4],
        "A-5"
    );
}

#[tokio::test]
async fn workers_take_turns_at_skus_that_must_be_locked_together() {
    let shop = Shop::new().await;
    let prices = ["a", "b", "c"];
    let skus = prices.map(|id| json!({"id": id, "section": "floor", "capacity": 1000}));
    shop.import(&[performance("gig", json!(skus))])
        .await
        .exits(0);
    let workers = [shop.worker(ROLES).await, shop.worker(ROLES).await];

    let buy = async |buyer: usize| {
        let api = &workers[buyer % 2].api;
        let hold = api.hold("buyer", units(prices[buyer % 3], 1), 900).await;
        api.try_pay(&hold, &buyer.to_string()).await.status()
    };
    let statuses: Vec<_> = stream::iter(0..600)
        .map(buy)
        .buffer_unordered(40)
        .collect()
        .await;
    assert_eq!(statuses, [200; 600]);
    assert_books_balance(&shop).await;
}
