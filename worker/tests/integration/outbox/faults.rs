//! The relay's promise under faults: each committed event arrives, in its key's order.

use std::{
    cell::Cell,
    collections::{HashMap, HashSet},
    time::Duration,
};

use futures_util::future::join_all;
use rig::{Json, Servers, Shop, Worker, needs, until};
use serde_json::json;

use super::{emit, emit_all, emit_numbered, insert, values};

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn an_earlier_sequence_number_that_commits_later_is_sent() {
    needs::kafka();
    let shop = Shop::new().await;
    let _worker = shop.worker("relay").await;

    let mut slow = shop.db.begin().await.unwrap();
    let first = sqlx::AssertSqlSafe(insert("outbox", "SELECT 'order', 'slow', '1'"));
    sqlx::raw_sql(first).execute(&mut *slow).await.unwrap();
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
    let freeze = [("FREEZE_AT", "relay:after-read")];
    let sleeper = shop.worker_with("relay", &freeze).await;
    let _rival = shop.worker("relay").await;

    // The sleeper freezes with the first events in hand, and the rival sends those and more.
    emit_numbered(&shop, "order", "k", 0, 49).await;
    sleeper.frozen().await;
    emit_numbered(&shop, "order", "k", 50, 99).await;
    shop.until_count("outbox", 0).await;

    // By the database's clock, from the events that froze the sleeper to the one takeover.
    let takeover_secs = "
        SELECT extract(epoch FROM lease_since - (SELECT min(first_written_at) FROM outbox_sent))
        FROM outbox_relay";
    let takeover_secs = shop.value(takeover_secs).await.as_f64().unwrap();
    assert!(takeover_secs < 15.0, "the takeover took {takeover_secs} s");
    assert_eq!(shop.value("SELECT fence FROM outbox_relay").await, 2);

    // Awake, it may send repeats, but no event may come before an earlier one has.
    sleeper.signal("CONT");
    emit_numbered(&shop, "order", "k", 100, 149).await;
    let topic = shop.events("order").await;
    let mut awaited = 0;
    while awaited < 150 {
        let number = topic.next().await.value.unwrap().integer();
        assert!(number <= awaited, "{number} came before {awaited}");
        if number == awaited {
            awaited += 1;
        }
    }
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_reading_that_outlasts_a_term_keeps_its_lease_and_is_recorded() {
    needs::kafka();
    let shop = Shop::new().await;
    // A reading that finds an event looks it up among the parked keys. That, and recording it, now
    // take 7 seconds each.
    shop.sql(
        "ALTER TABLE outbox_parked RENAME TO quickly_parked;
         CREATE VIEW outbox_parked AS
             SELECT quickly_parked.* FROM pg_sleep(7) LEFT JOIN quickly_parked ON true
             WHERE coalesce(seq, 0) > length(pg_sleep::text);
         CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
             AS $$ BEGIN PERFORM pg_sleep(7); RETURN NEW; END $$;
         CREATE TRIGGER dawdles BEFORE INSERT ON outbox_sent
             FOR EACH ROW EXECUTE FUNCTION dawdle()",
    )
    .await;
    emit(&shop, "order", "k", "'1'").await;

    let _holder = shop.worker("relay").await;
    let _rival = shop.worker("relay").await;
    shop.until_count("outbox", 0).await;
    assert_eq!(shop.value("SELECT fence FROM outbox_relay").await, 1);
}

/// SQL for a JSON string of that length, too random for compression to get it under a limit.
fn noise(length: u32) -> String {
    format!(
        "(SELECT to_json(string_agg(md5(random()::text), ''))
          FROM generate_series(1, {length} / 32))"
    )
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_bad_event_is_parked_and_holds_back_only_its_key() {
    needs::kafka();
    let shop = Shop::new().await;
    let limit = [("max.message.bytes", "10000")];
    let topic_name = shop.event_topic("order");
    shop.create_topic(&topic_name, 1, &limit).await;

    emit(&shop, "order", "a", "'1'").await;
    // One that only the broker refuses, one that the client does, and one with no legal topic.
    emit(&shop, "order", "a", &noise(40_000)).await;
    emit(&shop, "order", "b", &noise(1_200_000)).await;
    emit(&shop, "주문 내역", "c", "'1'").await;
    // More than a whole window of held-back rows sits ahead of the good ones.
    let held_back = "
        SELECT 'order', CASE WHEN n % 2 = 0 THEN 'a' ELSE 'b' END, '9'
        FROM generate_series(1, 6000) AS n";
    emit_all(&shop, held_back).await;
    emit_numbered(&shop, "order", "good", 1, 3).await;

    let _worker = shop.worker("relay").await;
    let topic = shop.events("order").await;
    let sent = values(&topic.take(4).await);
    assert_eq!(sent, ["a=1", "good=1", "good=2", "good=3"]);

    // Kafka may have the good ones before the bad ones are recorded.
    shop.until_count("outbox_parked", 3).await;

    // An operator sees each bad event, with its cause and what waits behind it.
    let causes = json!([
        {"queue": "outbox:main", "cause": "too_large", "count": 2},
        {"queue": "outbox:main", "cause": "illegal_topic", "count": 1},
    ]);
    assert_eq!(shop.ask(&["letters"]).await["causes"], causes);
    assert_eq!(shop.status().await["queues"]["dead_letters"], 3);
    let blocker = shop.ask(&["letters", "--key", "a"]).await["letters"][0].take();
    assert_eq!(blocker["held_back"], 3000);
    let id = blocker["id"].text();
    let letter = shop.ask(&["letter", "outbox:main", id]).await;
    assert_eq!(letter["payload"].text().len(), 40_002);

    let unconfirmed = shop.cli(&["retry", id]).await;
    unconfirmed.exits(2).says("Retry 1 dead letter?");
    assert_eq!(shop.ask(&["retry", id]).await["count"], 1);

    // Once mended, it goes out ahead of those that it held back.
    let mend = format!("UPDATE outbox SET payload = '2' WHERE id = '{id}'");
    shop.sql(&mend).await;
    assert_eq!(values(&topic.take(3001).await)[..2], ["a=2", "a=9"]);

    // Discarding the others frees their keys too.
    assert_eq!(shop.ask(&["discard", "--since", "1h"]).await["count"], 2);
    for value in values(&topic.take(3000).await) {
        assert_eq!(value, "b=9");
    }
    shop.until_count("outbox", 0).await;
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn every_committed_event_arrives_in_order_through_kills_and_a_kafka_restart() {
    needs::kafka();
    let servers = Servers::start("kafka", "").await;
    let shop = Shop::with(&[("kafka_brokers", &servers.address("kafka"))]).await;
    let accounts = "CREATE TABLE account AS SELECT id, 0 AS n FROM generate_series(0, 19) AS id";
    shop.sql(accounts).await;

    let writing = Cell::new(true);
    let writers = join_all((0..4).map(|seed| count_up_accounts(&shop, seed, &writing)));
    let faults = async {
        crash_relays(&shop).await;
        kill_relays_and_restart_kafka(&shop, &servers).await;
        writing.set(false);
    };
    let (ids_by_writer, ()) = tokio::join!(writers, faults);
    let committed: HashSet<_> = ids_by_writer.into_iter().flatten().collect();
    assert!(committed.len() > 200, "only {} events", committed.len());

    let _worker = shop.worker("relay").await;
    shop.until_count("outbox", 0).await;
    assert_each_account_counts_up(&shop, &committed).await;
    assert_eq!(shop.count("outbox_parked").await, 0);
}

/// Writes each account's next number as an event, and rolls one in five back. Returns the ids of
/// the events that were committed.
async fn count_up_accounts(shop: &Shop, seed: u64, writing: &Cell<bool>) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut committed = Vec::new();
    while writing.get() {
        let mut tx = shop.db.begin().await.unwrap();
        let id: String = sqlx::query_scalar(
            "WITH locked AS (UPDATE account SET n = n + 1 WHERE id = $1 RETURNING *)
             INSERT INTO outbox (aggregatetype, aggregateid, type, payload)
             SELECT 'account', id, 'Counted', to_jsonb(n) FROM locked
             RETURNING id::text",
        )
        .bind(random.i32(0..20))
        .fetch_one(&mut *tx)
        .await
        .unwrap();

        // Holding the lock a while makes commits overtake each other, and paces the writers.
        tokio::time::sleep(Duration::from_millis(random.u64(..20))).await;
        if random.u8(..5) == 0 {
            tx.rollback().await.unwrap();
        } else {
            tx.commit().await.unwrap();
            committed.push(id);
        }
    }
    committed
}

/// A dead relay leaves its lease to run out. This cuts that short, to keep the test quick.
async fn end_lease(shop: &Shop) {
    let lapse = "UPDATE outbox_relay SET lease_until = now()";
    shop.sql(lapse).await;
}

async fn crash_relays(shop: &Shop) {
    for point in ["relay:after-send", "relay:after-read", "relay:after-send"] {
        let mut doomed = shop.spawn("relay", &[("CRASH_AT", point)]);
        assert_eq!(doomed.exit_code().await, None);
        end_lease(shop).await;
    }
}

/// Kills four relays in turn, each in the midst of its work. The third also sees Kafka restart.
async fn kill_relays_and_restart_kafka(shop: &Shop, servers: &Servers) {
    for turn in 1..=4 {
        let mut relay = shop.worker("relay").await;
        let batches_before = shop.count("outbox_sent").await;
        if turn == 3 {
            restart_kafka(shop, servers, &mut relay).await;
        }
        until("the relay has sent some batches", async || {
            shop.count("outbox_sent").await > batches_before + 5
        })
        .await;

        drop(relay);
        end_lease(shop).await;
    }
}

async fn restart_kafka(shop: &Shop, servers: &Servers, relay: &mut Worker) {
    servers.stack(&["stop", "kafka"]).await;
    relay.logs("Kafka").await;
    until("the source shows the error", async || {
        shop.status().await["sources"][0]["error_since"].is_string()
    })
    .await;

    servers.stack(&["start", "kafka"]).await;
    let has_resumed = async || shop.count("outbox").await < 20;
    until("the relay resumes unaided", has_resumed).await;
}

async fn assert_each_account_counts_up(shop: &Shop, committed: &HashSet<String>) {
    let topic = shop.events("account").await;
    let mut seen = HashSet::new();
    let mut last_numbers = HashMap::new();
    while seen.len() < committed.len() {
        let message = topic.next().await;
        let id = &message.headers["id"];
        assert!(committed.contains(id), "a rolled-back event was sent");

        // Repeats are allowed.
        if seen.insert(id.clone()) {
            let number = message.value.unwrap().integer();
            let previous = last_numbers.insert(message.key, number).unwrap_or(0);
            assert_eq!(number, previous + 1);
        }
    }
}
