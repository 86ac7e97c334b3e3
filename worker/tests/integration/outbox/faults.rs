use std::{
    cell::{Cell, RefCell},
    collections::{HashMap, HashSet},
    process::Command,
};

use futures_util::future::join_all;
use serde_json::json;

use super::{emit, insert, values};
use rig::needs;
use rig::{Servers, Shop, until};

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn an_earlier_sequence_number_that_commits_later_is_sent() {
    needs::kafka();
    let shop = Shop::new().await;
    let _worker = shop.worker("relay").await;
    let mut slow = shop.db.begin().await.unwrap();
    sqlx::raw_sql(sqlx::AssertSqlSafe(insert(
        "outbox",
        "SELECT 'order', 'slow', '1'",
    )))
    .execute(&mut *slow)
    .await
    .unwrap();
    emit(&shop, "order", "quick", "'2'").await;
    let topic = shop.events("order").await;
    assert_eq!(topic.next().await.headers["sequence"], "2");
    slow.commit().await.unwrap();
    assert_eq!(topic.next().await.headers["sequence"], "1");
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_worker_frozen_past_its_lease_is_replaced_and_cannot_break_the_order() {
    needs::kafka();
    let shop = Shop::new().await;
    let burst = |from: u32| {
        insert(
            "outbox",
            &format!("SELECT 'order', 'k', n::text FROM generate_series({from}, {from} + 49) AS n"),
        )
    };
    let sleeper = shop
        .worker_with("relay", &[("FREEZE_AT", "relay:after-read")])
        .await;
    let _rival = shop.worker("relay").await;
    shop.sql(&burst(0)).await;
    sleeper.frozen().await;
    shop.sql(&burst(50)).await;
    shop.until_count("outbox", 0).await;
    // By the database's clock: from the last sign of life, at most a second before the freeze, to the takeover.
    assert_eq!(shop.value("SELECT lease_since - (SELECT min(first_written_at) FROM outbox_sent) < '15 s' AND fence = 2 FROM outbox_relay").await, true);
    sleeper.signal("CONT");
    shop.sql(&burst(100)).await;

    let (topic, mut next) = (shop.events("order").await, 0);
    while next < 150 {
        let number = topic.next().await.value.unwrap().as_u64().unwrap();
        assert!(number <= next, "{number} came before {next}");
        next += u64::from(number == next);
    }
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_bad_event_is_parked_and_holds_back_only_its_key() {
    needs::kafka();
    let shop = Shop::new().await;
    shop.create_topic(
        &format!("{}.outbox.event.order", shop.name),
        1,
        &[("max.message.bytes", "10000")],
    )
    .await;
    let noise = |length: u32| {
        format!(
            "(SELECT to_json(string_agg(md5(random()::text), '')) FROM generate_series(1, {length} / 32))"
        )
    };
    // One that only the broker refuses, one that the client does, and one with no legal topic.
    emit(&shop, "order", "a", "'1'").await;
    emit(&shop, "order", "a", &noise(40_000)).await;
    emit(&shop, "order", "b", &noise(1_200_000)).await;
    emit(&shop, "주문 내역", "c", "'1'").await;
    // More than a whole window of held-back rows sits ahead of the good ones.
    shop.sql(&insert(
        "outbox",
        "SELECT 'order', CASE WHEN n % 2 = 0 THEN 'a' ELSE 'b' END, '9' FROM generate_series(1, 6000) AS n",
    ))
    .await;
    shop.sql(&insert(
        "outbox",
        "SELECT 'order', 'good', n::text FROM generate_series(1, 3) AS n",
    ))
    .await;
    let _worker = shop.worker("relay").await;
    let topic = shop.events("order").await;
    assert_eq!(
        values(&topic.take(4).await),
        ["a=1", "good=1", "good=2", "good=3"]
    );

    let letters = shop.ask(&["letters"]).await;
    let causes = json!([{"queue": "outbox:main", "cause": "too_large", "count": 2}, {"queue": "outbox:main", "cause": "illegal_topic", "count": 1}]);
    assert_eq!(
        (
            &letters["causes"],
            &shop.status().await["queues"]["dead_letters"]
        ),
        (&causes, &json!(3))
    );
    let blocker = shop.ask(&["letters", "--key", "a"]).await["letters"][0].take();
    assert_eq!(blocker["held_back"], 3000);
    let id = blocker["id"].as_str().unwrap();
    assert_eq!(
        shop.ask(&["letter", "outbox:main", id]).await["payload"]
            .as_str()
            .unwrap()
            .len(),
        40_002
    );

    shop.sql(&format!(
        "UPDATE outbox SET payload = '2' WHERE id = '{id}'"
    ))
    .await;
    shop.cli(&["retry", id])
        .await
        .exits(2)
        .says("Retry 1 dead letters?");
    assert_eq!(shop.ask(&["retry", id]).await["count"], 1);
    assert_eq!(values(&topic.take(3001).await)[..2], ["a=2", "a=9"]);
    assert_eq!(shop.ask(&["discard", "--since", "1h"]).await["count"], 2);
    assert!(
        values(&topic.take(3000).await)
            .iter()
            .all(|value| value == "b=9")
    );
    shop.until_count("outbox", 0).await;
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn every_committed_event_arrives_in_order_through_kills_and_a_kafka_restart() {
    needs::kafka();
    let servers = Servers::start("kafka", "").await;
    let shop = Shop::with(&[("kafka_brokers", &servers.address("kafka"))]).await;
    shop.sql("CREATE TABLE account AS SELECT id, 0 AS n FROM generate_series(0, 19) AS id")
        .await;
    let (writing, committed) = (Cell::new(true), RefCell::new(HashSet::new()));
    let write = async |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        while writing.get() {
            let mut tx = shop.db.begin().await.unwrap();
            let event = sqlx::query_scalar::<_, String>(
                "WITH locked AS (UPDATE account SET n = n + 1 WHERE id = $1 RETURNING *)
                 INSERT INTO outbox (aggregatetype, aggregateid, type, payload) SELECT 'account', id, 'Counted', to_jsonb(n) FROM locked RETURNING id::text",
            );
            let id = event
                .bind(random.i32(0..20))
                .fetch_one(&mut *tx)
                .await
                .unwrap();
            // Holding the lock a while makes commits overtake each other, and paces the writers.
            tokio::time::sleep(std::time::Duration::from_millis(random.u64(..20))).await;
            if random.u8(..5) > 0 {
                tx.commit().await.unwrap();
                committed.borrow_mut().insert(id);
            }
        }
    };
    let faults = async {
        // Each kill leaves a lease to run out, which is cut short here to keep the test quick.
        let end_lease = "UPDATE outbox_relay SET lease_until = now()";
        for point in ["relay:after-send", "relay:after-read", "relay:after-send"] {
            assert_eq!(
                shop.spawn("relay", &[("CRASH_AT", point)])
                    .exit_code()
                    .await,
                None
            );
            shop.sql(end_lease).await;
        }
        for round in 0..4 {
            let (mut worker, batches) =
                (shop.worker("relay").await, shop.count("outbox_sent").await);
            if round == 2 {
                servers.stack(&["stop", "kafka"]).await;
                worker.logs("Kafka").await;
                until("the source shows the error", async || {
                    shop.status().await["sources"][0]["error_since"].is_string()
                })
                .await;
                servers.stack(&["start", "kafka"]).await;
                until("it resumes unaided", async || {
                    shop.count("outbox").await < 20
                })
                .await;
            }
            until("it has sent some", async || {
                shop.count("outbox_sent").await > batches + 5
            })
            .await;
            drop(worker);
            shop.sql(end_lease).await;
        }
        writing.set(false);
    };
    tokio::join!(join_all((0..4).map(write)), faults);

    let _worker = shop.worker("relay").await;
    shop.until_count("outbox", 0).await;
    let (committed, topic, mut seen, mut last) = (
        committed.take(),
        shop.events("account").await,
        HashSet::new(),
        HashMap::new(),
    );
    while seen.len() < committed.len() {
        let message = topic.next().await;
        assert!(
            committed.contains(&message.headers["id"]),
            "a rolled-back event was sent"
        );
        if seen.insert(message.headers["id"].clone()) {
            let number = message.value.unwrap().as_i64().unwrap();
            assert_eq!(last.insert(message.key, number).unwrap_or(0) + 1, number);
        }
    }
    assert!(committed.len() > 200 && shop.count("outbox_parked").await == 0);
}

#[tokio::test]
#[cfg_attr(
    any(feature = "no-kafka", feature = "no-pgbouncer"),
    ignore = "needs real Kafka and PgBouncer"
)]
async fn everything_works_behind_a_transaction_pooler() {
    needs::kafka();
    needs::pgbouncer();
    let mut shop = Shop::new().await;
    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let server = Servers::address_in("main", "postgres").replace(':', " port=");
    // As root it must be told to become someone else.
    let user = if std::os::unix::fs::MetadataExt::uid(&shop.folder.path().metadata().unwrap()) == 0
    {
        "user = nobody"
    } else {
        ""
    };
    let config = format!(
        "[databases]\n* = host={server} user=waypost\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n\
         pool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\n{user}\n"
    );
    struct Pooler(std::process::Child);
    impl Drop for Pooler {
        fn drop(&mut self) {
            let _ = self.0.kill().and_then(|()| self.0.wait());
        }
    }
    let _pooler = Pooler(
        Command::new("pgbouncer")
            .args(["--quiet", &shop.file("pgbouncer.ini", config)])
            .spawn()
            .unwrap(),
    );
    until("it listens", async || {
        std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
    })
    .await;
    shop.set(
        "database_url",
        &format!("postgres://waypost@127.0.0.1:{port}/postgres"),
    );
    for _ in 0..6 {
        shop.admin(&["migrate"]).await.exits(0);
    }
    shop.admin(&["seed", "--regions", "부산", "--days", "2"])
        .await
        .exits(0);
    let workers = [
        shop.worker("http,holds,relay,indexing").await,
        shop.worker("relay").await,
    ];
    shop.caught_up().await;
    assert_eq!(shop.ask(&["reindex", "--wait"]).await["phase"], "done");
    let sku = shop.value("SELECT max(id) FROM sku").await;
    assert_eq!(
        workers[0]
            .api
            .pay(
                &workers[0]
                    .api
                    .hold("h", json!([{"sku_id": sku, "quantity": 1}]), 60)
                    .await,
                "p"
            )
            .await,
        "confirmed"
    );
    assert_eq!(
        shop.events("hold").await.take(2).await[1].headers["type"],
        "OrderConfirmed"
    );
    assert!(
        workers
            .iter()
            .all(|worker| !worker.log().contains("PostgreSQL")),
        "{}",
        workers[0].log()
    );
}
