//! Indexing change by change, while the engine, Kafka or a worker fails.

use chrono::{TimeDelta, Utc};
use rig::{Json, Reply, Servers, Shop, needs, until};
use serde_json::{Value, json};
use waypost_shared::Instant;

use super::{
    ROLES, all_indices, assert_index_equals_database, indexer_freezing_at, live_index, rename, shop,
};

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn plain_sql_reaches_search_on_real_kafka() {
    needs::kafka();
    let shop = shop(3, &[]).await;
    let worker = shop.worker(ROLES).await;
    assert!(!worker.log().contains("not durable"));
    assert_plain_sql_reaches_search(&shop).await;
}

#[tokio::test]
async fn plain_sql_reaches_search_on_the_embedded_broker() {
    let shop = shop(3, &[("kafka_brokers", "embedded")]).await;
    let worker = shop.worker(ROLES).await;
    assert!(worker.log().contains("not durable"));
    assert_plain_sql_reaches_search(&shop).await;
}

async fn assert_plain_sql_reaches_search(shop: &Shop) {
    shop.sql(
        "UPDATE product SET name = '광안리 밀면' WHERE id = 'p1';
         DELETE FROM product WHERE id = 'p2'",
    )
    .await;
    shop.caught_up().await;
    assert_eq!(shop.found(&["밀면"]).await, ["p1"]);
    assert_eq!(shop.found(&["국밥"]).await, ["p3"]);

    assert_eq!(shop.ask(&["reindex", "--wait"]).await["phase"], "done");
    assert_index_equals_database(shop).await;
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_write_that_stalled_across_a_delete_and_a_rebuild_does_not_bring_the_product_back() {
    needs::kafka();
    let shop = shop(0, &[]).await;
    let _relay = shop.worker("relay,search").await;
    let mut stalled = indexer_freezing_at(&shop, "index:after-read").await;
    shop.sql(
        "INSERT INTO product (id, category, name, region)
         VALUES ('gone', 'food', '국밥', '부산'),
                ('kept', 'food', '국밥', '부산')",
    )
    .await;
    stalled.frozen().await;

    shop.sql("DELETE FROM product WHERE id = 'gone'").await;
    let _other = shop.worker("indexing").await;
    shop.caught_up().await;
    shop.ask(&["reindex", "--wait"]).await;
    // The engine's own memory of deletions must not be what keeps the product out.
    let forget_deletions = json!({"index.gc_deletes": "0s"});
    shop.engine("PUT", "{}/_settings", forget_deletions).await;

    // It finishes its step, stale write included, before it stops.
    stalled.signal("TERM");
    stalled.signal("CONT");
    assert_eq!(stalled.exit_code().await, Some(0));
    assert_eq!(shop.found(&["국밥"]).await, ["kept"]);
}

#[tokio::test]
async fn a_bad_item_is_parked_and_a_blocked_index_is_waited_out() {
    let shop = shop(2, &[]).await;
    // No engine takes a keyword this long.
    let spoil = "UPDATE product SET tags = ARRAY[repeat('x', 40000)] WHERE id = 'p1'";
    shop.sql(spoil).await;
    let mut worker = shop.worker(ROLES).await;
    shop.caught_up().await;
    assert_eq!(shop.found(&["국밥"]).await, ["p2"]);
    assert_eq!(shop.status().await["queues"]["dead_letters"], 1);
    let comparison = shop.cli(&["compare", "p1"]).await;
    comparison.says("Parked as a dead letter");

    // A rebuild and a retry each park it again.
    assert_eq!(shop.ask(&["reindex", "--wait"]).await["parked"], 1);
    let retry = shop.ask(&["retry", "--queue", "indexing"]).await;
    assert_eq!(retry["count"], 1);
    shop.until_count("index_dead_letter", 1).await;

    // This is what a full disk does. Each item is answered with 429, and none is to blame.
    let set_block = async |block: Value| {
        let settings = json!({"index.blocks.read_only_allow_delete": block});
        shop.engine("PUT", "{}/_settings", settings).await;
    };
    set_block(json!(true)).await;
    let mend = "UPDATE product SET tags = '{}', name = '밀면'";
    shop.sql(mend).await;
    worker.logs("not taking writes").await;
    let blamed = "index_dead_letter WHERE product_id = 'p2'";
    assert_eq!(shop.count(blamed).await, 0);

    set_block(Value::Null).await;
    assert_index_equals_database(&shop).await;
    assert_eq!(shop.count("index_dead_letter").await, 0);
}

/// How long the first worker's indexer has been failing, if it is.
async fn indexer_failing_for(shop: &Shop) -> Option<TimeDelta> {
    let status = shop.status().await;
    let mut tasks = status["workers"][0]["tasks"].list().iter();
    let indexer = tasks.find(|task| task["name"] == "indexer" && task["state"] == "failing")?;
    let since: Instant = indexer["since"].as_str()?.parse().ok()?;
    Some(Utc::now() - since)
}

#[tokio::test]
async fn an_engine_down_past_the_poll_limit_shows_as_a_stall_and_indexing_resumes_unaided() {
    let servers = Servers::start("search", "").await;
    let url = servers.http_url("search");
    let settings = [
        ("search_url", url.as_str()),
        ("kafka.properties.max_poll_interval_ms", "6000"),
        ("kafka.properties.session_timeout_ms", "6000"),
    ];
    let shop = shop(3, &settings).await;
    let worker = shop.worker(ROLES).await;
    shop.sql("DELETE FROM product WHERE id = 'p3'").await;
    shop.caught_up().await;

    servers.stack(&["stop", "search"]).await;
    shop.sql("UPDATE product SET name = '밀면'").await;
    until("it has been stalled past the limit", async || {
        let stall = indexer_failing_for(&shop).await;
        stall.is_some_and(|stall| stall.num_seconds() > 6)
    })
    .await;
    assert_eq!(worker.api.get("/v1/search?q=x").await.status(), 503);

    servers.stack(&["start", "search"]).await;
    rename(&shop, "p1", "냉면").await;
    assert_index_equals_database(&shop).await;
    assert_eq!(shop.count("index_dead_letter").await, 0);
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn once_kafka_is_back_the_errors_of_its_outage_are_not_waited_out_one_by_one() {
    needs::kafka();
    let servers = Servers::start("kafka", "").await;
    let shop = shop(3, &[("kafka_brokers", &servers.address("kafka"))]).await;
    let worker = shop.worker(ROLES).await;
    shop.caught_up().await;

    let before_outage = worker.api.failures_of("indexer").await;
    servers.stack(&["stop", "kafka"]).await;
    until("the indexer has failed twice", async || {
        worker.api.failures_of("indexer").await >= before_outage + 2
    })
    .await;
    servers.stack(&["start", "kafka"]).await;
    let after_outage = worker.api.failures_of("indexer").await;

    shop.sql("UPDATE product SET name = '밀면'").await;
    assert_index_equals_database(&shop).await;
    let since = worker.api.failures_of("indexer").await - after_outage;
    assert!(since < 8, "{since} steps failed with Kafka up");
}

#[tokio::test]
async fn a_missing_or_usurped_alias_is_named_and_nothing_is_created_by_accident() {
    let shop = shop(3, &[]).await;

    // An index has the alias's name.
    shop.engine("PUT", "{}", json!({})).await;
    let mut worker = shop.worker(ROLES).await;
    worker.logs("should be an alias but is a real index").await;
    shop.engine("DELETE", "{}", Value::Null).await;
    shop.caught_up().await;

    // The live index is deleted, and the alias goes with it.
    let live = live_index(&shop).await;
    shop.engine("DELETE", &live, Value::Null).await;
    shop.sql("UPDATE product SET name = '밀면'").await;
    worker.logs("is missing; run `waypost reindex`").await;
    assert_eq!(all_indices(&shop).await, Vec::<String>::new());

    shop.ask(&["reindex", "--wait"]).await;
    assert_index_equals_database(&shop).await;
}

#[tokio::test]
async fn the_audit_repairs_tampering_and_runs_by_itself_when_events_are_lost() {
    let shop = shop(1500, &[]).await;
    let _worker = shop.worker(ROLES).await;
    shop.caught_up().await;
    let forge = async |id: &str, name: &str| {
        let path = format!("{{}}/_doc/{id}");
        let document = json!({"id": id, "deleted": false, "name": name});
        shop.engine("PUT", &path, document).await;
    };

    shop.engine("DELETE", "{}/_doc/p7", Value::Null).await;
    // Each write raises the document's version further above the row's.
    forge("p999", "tampered").await;
    forge("p999", "tampered").await;
    forge("stray", "stray").await;
    let comparison = shop.cli(&["compare", "p999"]).await;
    comparison.says("differs from the row").says("tampered");
    assert_eq!(shop.ask(&["audit"]).await["count"], 3);

    let one_repair = shop.cli(&["reindex-product", "p7"]).await;
    one_repair.exits(0).says("In step");
    assert_eq!(shop.ask(&["audit", "--repair"]).await["count"], 2);
    assert_eq!(shop.ask(&["audit"]).await["count"], 0);

    // The event is gone before the relay can see it, and its change seems long overdue.
    shop.sql(
        "BEGIN;
         UPDATE product SET name = 'lost' WHERE id = 'p1';
         DELETE FROM outbox;
         UPDATE index_backlog SET since = now() - interval '1 hour';
         COMMIT",
    )
    .await;
    assert_index_equals_database(&shop).await;
}
