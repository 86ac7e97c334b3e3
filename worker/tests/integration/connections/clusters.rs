//! Servers that are set up as a cluster's are. They take too long to start for every run.

use std::{cell::Cell, collections::HashMap};

use futures_util::future::join_all;
use rig::{Json, Servers, Shop, until};
use serde_json::{Value, json};

use super::add_show;

const KEYS: i64 = 50;

async fn three_brokers() -> Vec<Servers> {
    let mut brokers = Vec::new();
    for _ in 0..3 {
        brokers.push(Servers::idle().await);
    }
    let voters = (1..)
        .zip(&brokers)
        .map(|(id, it)| format!("{id}@{}", it.address("controller")));
    let voters = Vec::from_iter(voters).join(",");
    for (id, broker) in (1..).zip(&mut brokers) {
        broker.kafka_properties = format!(
            "node.id={id}
             controller.quorum.voters={voters}
             default.replication.factor=3
             offsets.topic.replication.factor=3
             min.insync.replicas=2"
        );
    }
    // None is ready until two are running.
    join_all(brokers.iter().map(|it| it.stack(&["start", "kafka"]))).await;
    brokers
}

#[tokio::test]
#[ignore = "starts three brokers; run scripts/prove clusters"]
async fn the_relay_loses_and_reorders_nothing_while_each_of_three_brokers_is_killed_in_turn() {
    let brokers = three_brokers().await;
    let addresses = Vec::from_iter(brokers.iter().map(|it| it.address("kafka"))).join(",");
    let shop = Shop::with(&[("kafka_brokers", &addresses), ("kafka.partitions", "6")]).await;
    let _worker = shop.worker("relay,indexing,search").await;

    let rounds = Cell::new(0);
    let is_over = Cell::new(false);
    let writing = async {
        while !is_over.get() {
            let round = rounds.get();
            shop.sql(&format!(
                "INSERT INTO outbox (aggregatetype, aggregateid, type, payload)
                 SELECT 'order', key, 'Counted', '{round}' FROM generate_series(1, {KEYS}) AS key;
                 SELECT pg_sleep(0.02)"
            ))
            .await;
            rounds.set(round + 1);
        }
    };
    let all_so_far_is_sent = async || {
        let unsent = format!(
            "outbox WHERE type = 'Counted' AND payload < '{}'",
            rounds.get() + 20
        );
        let goal = rounds.get() + 20;
        until("more is written", async || rounds.get() >= goal).await;
        shop.until_count(&unsent, 0).await;
    };
    let breaking = async {
        for broker in &brokers {
            all_so_far_is_sent().await;
            broker.crash("kafka").await;
            all_so_far_is_sent().await;
            broker.stack(&["start", "kafka"]).await;
        }
        brokers[0].crash("kafka").await;
        add_show(&shop).await;
        shop.caught_up().await;
        is_over.set(true);
    };
    tokio::join!(writing, breaking);
    shop.until_count("outbox", 0).await;
    assert_eq!(shop.found(&["뮤지컬"]).await, ["musical"]);

    // A repeat is allowed, and a gap is not.
    let messages = shop.events("order").await.all().await;
    let mut next = HashMap::new();
    for message in &messages {
        let round = message.value.as_ref().unwrap().integer();
        let expected = next.entry(&message.key).or_insert(0);
        assert!(round <= *expected, "key {} skipped to {round}", message.key);
        *expected = (round + 1).max(*expected);
    }
    assert_eq!(next.values().sum::<i64>(), rounds.get() * KEYS);
    println!(
        "{} events arrived in order, as {} messages",
        rounds.get() * KEYS,
        messages.len()
    );
}

#[tokio::test]
#[ignore = "starts an engine of its own; run scripts/prove clusters"]
async fn an_engine_that_is_spread_over_three_zones_takes_the_number_of_replicas_that_is_set() {
    let servers = Servers::start("search", "").await;
    let mut shop = Shop::with(&[("search_url", &servers.http_url("search"))]).await;
    // Every node has this attribute, with the value `true`, so it can stand for a zone.
    let zone = "shard_indexing_pressure_enabled";
    let awareness =
        json!({"attributes": zone, "balance": true, "force": {zone: {"values": "true,b,c"}}});
    let settings = json!({"persistent": {"cluster.routing.allocation.awareness": awareness}});
    assert_eq!(
        shop.engine("PUT", "_cluster/settings", settings).await["acknowledged"],
        true
    );
    add_show(&shop).await;

    let mut refused = shop.worker("relay,indexing").await;
    refused.logs("setting indexing.replicas").await;
    drop(refused);

    shop.set("indexing.replicas", "2");
    let _worker = shop.worker("relay,indexing,search").await;
    shop.caught_up().await;
    assert_eq!(shop.ask(&["reindex", "--wait"]).await["phase"], "done");
    assert_eq!(shop.found(&["뮤지컬"]).await, ["musical"]);
    let shards = shop
        .engine("GET", "_cat/shards/{}?format=json", Value::Null)
        .await;
    assert_eq!(shards.list().len(), 3);
}
