use redis::AsyncCommands;
use serde_json::json;

use super::{ROLES, assert_books_balance, rooms, seat, shop};
use rig::{Api, Servers, Shop, until};

async fn on_own_redis() -> (Servers, Shop) {
    let servers = Servers::start("redis", "").await;
    let shop = shop(&[(
        "redis_url",
        &format!("redis://{}", servers.address("redis")),
    )])
    .await;
    (servers, shop)
}

/// The first answer that is not an outage.
async fn answer(api: &Api, items: serde_json::Value) -> u16 {
    let mut status = 0;
    until("the gate answers", async || {
        status = api.try_hold("rival", items.clone(), 900).await.0;
        status != 503
    })
    .await;
    status
}

#[tokio::test]
async fn an_empty_or_older_redis_never_offers_what_is_sold_or_held() {
    let (servers, shop) = on_own_redis().await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    let (sold, released) = (
        api.hold("a", seat("A-1"), 900).await,
        api.hold("b", seat("A-2"), 900).await,
    );
    let copy = |from: &str, to: &str| {
        let script = format!("rm -rf {to} && cp -a {from} {to}");
        assert!(
            std::process::Command::new("sh")
                .args(["-c", &script])
                .current_dir(servers.folder())
                .status()
                .unwrap()
                .success()
        );
    };
    servers.stack(&["stop", "redis"]).await;
    let outage = api
        .client
        .post(format!("{}/v1/holds", api.url))
        .json(&json!({"holder": "x", "items": rooms(1)}))
        .send()
        .await
        .unwrap();
    assert_eq!(
        (
            outage.status().as_u16(),
            outage.headers().contains_key("retry-after")
        ),
        (503, true)
    );
    copy("redis", "older");
    servers.stack(&["start", "redis"]).await;

    assert_eq!(api.pay(&sold, "p").await, "confirmed");
    api.act(&released, "release", json!({})).await;
    let held = api
        .hold(
            "c",
            json!([{"sku_id": "show", "seats": ["A-3"]}, {"sku_id": "room", "quantity": 3}]),
            900,
        )
        .await;
    shop.until_count("hold", 3).await;

    servers.stack(&["stop", "redis"]).await;
    copy("older", "redis");
    servers.stack(&["start", "redis"]).await;
    for flush in [false, true] {
        if flush {
            redis::cmd("FLUSHALL")
                .exec_async(&mut shop.redis().await)
                .await
                .unwrap();
        }
        assert_eq!(
            [
                answer(api, seat("A-1")).await,
                answer(api, seat("A-3")).await,
                answer(api, rooms(1)).await
            ],
            [409; 3]
        );
        let stock = api.stock("show").await;
        assert_eq!(
            [0, 1, 2].map(|seat| stock["seats"][seat]["state"].clone()),
            ["sold", "free", "held"]
        );
    }
    assert_eq!(api.pay(&held, "q").await, "confirmed");
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn a_payment_waits_for_a_hold_that_was_being_stored_when_redis_lost_it() {
    let (_servers, shop) = on_own_redis().await;
    let worker = shop.worker("http").await;
    let hold = worker.api.hold("a", seat("A-1"), 900).await;
    let mut blocker = shop.db.begin().await.unwrap();
    sqlx::query("LOCK hold_history")
        .execute(&mut *blocker)
        .await
        .unwrap();
    let storing = "pg_locks WHERE NOT granted AND relation = 'hold_history'::regclass";
    let waiting = format!(
        "pg_locks WHERE NOT granted AND (pid || pg_blocking_pids(pid)) && ARRAY(SELECT pid FROM {storing})"
    );
    let after_the_loss = async {
        shop.until_count(storing, 1).await;
        redis::cmd("FLUSHALL")
            .exec_async(&mut shop.redis().await)
            .await
            .unwrap();
        worker.api.pay(&hold, "q").await
    };
    let unblock = async {
        shop.until_count(&waiting, 2).await;
        blocker.rollback().await.unwrap();
    };
    let (first, second, ()) = tokio::join!(worker.api.pay(&hold, "p"), after_the_loss, unblock);
    let mut outcomes = [first, second];
    outcomes.sort();
    assert_eq!(outcomes, ["confirmed", "duplicate"]);
    assert_books_balance(&shop).await;
}

/// The server keeps its process and connections, as a replica does when it is promoted.
#[tokio::test]
async fn a_promoted_replica_that_missed_a_sale_is_not_believed() {
    let (primary, shop) = on_own_redis().await;
    let replica = Servers::start("redis", "").await;
    let mut standby = redis::Client::open(format!("redis://{}", replica.address("redis"))).unwrap();
    let follow = |redis: &mut redis::Client, address: &str| {
        redis::cmd("REPLICAOF")
            .arg(address.split(':').collect::<Vec<_>>())
            .exec(redis)
            .unwrap()
    };
    redis::cmd("CONFIG")
        .arg(&["SET", "repl-diskless-sync-delay", "0"])
        .exec_async(&mut shop.redis().await)
        .await
        .unwrap();
    follow(&mut standby, &primary.address("redis"));
    let before = shop.worker(ROLES).await;
    before.api.hold("a", seat("A-2"), 900).await;
    until("the replica has the stock", async || {
        redis::cmd("EXISTS")
            .arg(format!("{}:stock:show", shop.name))
            .query(&mut standby)
            == Ok(true)
    })
    .await;
    follow(&mut standby, "NO:ONE");
    assert_eq!(
        before
            .api
            .pay(&before.api.hold("b", seat("A-1"), 900).await, "p")
            .await,
        "confirmed"
    );

    let after = shop.spawn(
        ROLES,
        &[(
            "WAYPOST_REDIS_URL",
            &format!("redis://{}", replica.address("redis")),
        )],
    );
    until("it listens", async || after.log().contains("running")).await;
    let api = Api {
        url: after
            .log()
            .split_whitespace()
            .find(|word| word.starts_with("http://"))
            .unwrap()
            .into(),
        ..before.api.clone()
    };
    assert_eq!(
        [
            answer(&api, seat("A-1")).await,
            answer(&api, seat("A-2")).await,
            answer(&api, seat("A-3")).await
        ],
        [409, 409, 201]
    );
}

#[tokio::test]
async fn the_periodic_check_repairs_and_reports_what_redis_has_lost() {
    let shop = shop(&[("holds.check_secs", "1")]).await;
    let (worker, mut redis) = (shop.worker(ROLES).await, shop.redis().await);
    let (api, key) = (&worker.api, |name: &str| format!("{}:{name}", shop.name));
    api.pay(&api.hold("a", seat("A-1"), 900).await, "p").await;
    api.hold(
        "b",
        json!([{"sku_id": "show", "seats": ["A-2"]}, {"sku_id": "room", "quantity": 2}]),
        900,
    )
    .await;
    shop.until_count("hold", 2).await;
    assert_eq!(shop.ask(&["check-holds"]).await["count"], 0);

    let () = redis
        .del(&[key("seat:4:show:A-2"), key("claimed:room")])
        .await
        .unwrap();
    let () = redis.hset(key("seats:show"), "A-1", "0:1").await.unwrap();
    until("it is repaired", async || {
        let seats = api.stock("show").await["seats"].take();
        seats[0]["state"] == "sold"
            && seats[1]["state"] == "held"
            && api.stock("room").await["free"] == 1
    })
    .await;
    until("it is reported", async || {
        shop.cli(&["activity"])
            .await
            .stdout
            .contains("Redis differed from PostgreSQL")
    })
    .await;
}

#[tokio::test]
async fn an_eviction_policy_or_silence_about_it_is_a_warning_only() {
    let (_servers, shop) = on_own_redis().await;
    let (worker, mut redis) = (shop.worker(ROLES).await, shop.redis().await);
    for (command, warning) in [
        ("CONFIG SET maxmemory-policy volatile-lru", "volatile-lru"),
        ("ACL SETUSER default -config", "will not say"),
    ] {
        let words: Vec<_> = command.split(' ').collect();
        redis::cmd(words[0])
            .arg(&words[1..])
            .exec_async(&mut redis)
            .await
            .unwrap();
        until("it warns", async || {
            shop.status().await["problems"]
                .to_string()
                .contains(warning)
        })
        .await;
        worker.api.hold("buyer", rooms(1), 900).await;
    }
}

#[tokio::test]
async fn with_postgresql_down_status_and_loaded_stock_work_and_the_rest_is_503() {
    let servers = Servers::start("postgres", "").await;
    let shop = shop(&[(
        "database_url",
        &format!(
            "postgres://waypost@{}/postgres",
            servers.address("postgres")
        ),
    )])
    .await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    api.stock("show").await;
    servers.stack(&["stop", "postgres"]).await;
    let hold = api.hold("buyer", seat("A-1"), 900).await;
    let (unloaded, payment) = tokio::join!(
        api.try_hold("buyer", rooms(1), 900),
        api.try_pay(&hold, "p")
    );
    assert_eq!((unloaded.0, payment.0), (503, 503));
    until("status says so", async || {
        shop.status().await["problems"][0]["what"]
            .to_string()
            .contains("WAYPOST_DATABASE_URL")
    })
    .await;
    assert!(shop.status().await["queues"]["indexing"].is_null());
    assert_eq!(
        (api.get("/readyz").await.0, api.get("/healthz").await.0),
        (503, 200)
    );

    servers.stack(&["start", "postgres"]).await;
    assert_eq!(api.pay(&hold, "p").await, "confirmed");
    assert_books_balance(&shop).await;
}
