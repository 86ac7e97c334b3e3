use serde_json::{Value, json};

use super::{ROLES, assert_index_equals_database, live_index, shop};
use rig::needs;
use rig::{Servers, Shop, until};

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
    let mut stalled = shop
        .worker_with("indexing", &[("FREEZE_AT", "index:after-read")])
        .await;
    shop.sql("INSERT INTO product (id, category, name, region) VALUES ('gone', 'food', '국밥', '부산'), ('kept', 'food', '국밥', '부산')").await;
    stalled.frozen().await;
    shop.sql("DELETE FROM product WHERE id = 'gone'").await;
    let _other = shop.worker("indexing").await;
    shop.caught_up().await;
    shop.ask(&["reindex", "--wait"]).await;
    shop.engine("PUT", "{}/_settings", json!({"index.gc_deletes": "0s"}))
        .await;
    // It finishes its step, stale write included, before it stops.
    stalled.signal("TERM");
    stalled.signal("CONT");
    assert_eq!(
        (stalled.exit_code().await, shop.found(&["국밥"]).await),
        (Some(0), vec!["kept".into()])
    );
}

#[tokio::test]
async fn a_bad_item_is_parked_and_a_blocked_index_is_waited_out() {
    let shop = shop(2, &[]).await;
    // No engine takes a keyword this long.
    shop.sql("UPDATE product SET tags = ARRAY[repeat('x', 40000)] WHERE id = 'p1'")
        .await;
    let mut worker = shop.worker(ROLES).await;
    shop.caught_up().await;
    assert_eq!(
        (
            shop.found(&["국밥"]).await,
            &shop.status().await["queues"]["dead_letters"]
        ),
        (vec!["p2".into()], &json!(1))
    );
    shop.cli(&["compare", "p1"])
        .await
        .says("Parked as a dead letter");
    assert_eq!(shop.ask(&["reindex", "--wait"]).await["parked"], 1);
    assert_eq!(
        shop.ask(&["retry", "--queue", "indexing"]).await["count"],
        1
    );
    shop.until_count("index_dead_letter", 1).await;

    // What a full disk does: each item is answered with 429.
    shop.engine(
        "PUT",
        "{}/_settings",
        json!({"index.blocks.read_only_allow_delete": true}),
    )
    .await;
    shop.sql("UPDATE product SET tags = '{}', name = '밀면'")
        .await;
    worker.logs("not taking writes").await;
    assert_eq!(
        shop.count("index_dead_letter WHERE product_id = 'p2'")
            .await,
        0
    );
    shop.engine(
        "PUT",
        "{}/_settings",
        json!({"index.blocks.read_only_allow_delete": null}),
    )
    .await;
    assert_index_equals_database(&shop).await;
    assert_eq!(shop.count("index_dead_letter").await, 0);
}

#[tokio::test]
async fn an_engine_down_past_the_poll_limit_shows_as_a_stall_and_indexing_resumes_unaided() {
    let servers = Servers::start("search", "").await;
    let url = format!("http://{}", servers.address("search"));
    let limits = [
        ("kafka.properties.max_poll_interval_ms", "6000"),
        ("kafka.properties.session_timeout_ms", "6000"),
    ];
    let shop = shop(3, &[("search_url", &url), limits[0], limits[1]]).await;
    let worker = shop.worker(ROLES).await;
    shop.sql("DELETE FROM product WHERE id = 'p3'").await;
    shop.caught_up().await;
    servers.stack(&["stop", "search"]).await;
    shop.sql("UPDATE product SET name = '밀면'").await;
    until("it has been stalled past the limit", async || {
        let status = shop.status().await;
        let tasks = status["workers"][0]["tasks"].as_array().unwrap().iter();
        let since = tasks
            .filter(|task| task["name"] == "indexer" && task["state"] == "failing")
            .find_map(|task| task["since"].as_str()?.parse().ok());
        since.is_some_and(|since: waypost_shared::Instant| {
            (chrono::Utc::now() - since).num_seconds() > 6
        })
    })
    .await;
    assert_eq!(worker.api.get("/v1/search?q=x").await.0, 503);
    servers.stack(&["start", "search"]).await;
    shop.sql("UPDATE product SET name = '냉면' WHERE id = 'p1'")
        .await;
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
    let failures = async || {
        let metrics = worker.api.metrics().await;
        let count = metrics
            .lines()
            .find_map(|line| line.strip_prefix("waypost_task_failures_total{task=\"indexer\"} "));
        count.map_or(0, |count| count.parse::<u32>().unwrap())
    };
    let before = failures().await;
    servers.stack(&["stop", "kafka"]).await;
    until("the indexer has failed twice", async || {
        failures().await >= before + 2
    })
    .await;
    servers.stack(&["start", "kafka"]).await;
    let during = failures().await;
    shop.sql("UPDATE product SET name = '밀면'").await;
    assert_index_equals_database(&shop).await;
    let after = failures().await - during;
    assert!(after < 8, "{after} steps failed with Kafka up");
}

#[tokio::test]
async fn a_missing_or_usurped_alias_is_named_and_nothing_is_created_by_accident() {
    let shop = shop(3, &[]).await;
    shop.engine("PUT", "{}", json!({})).await;
    let mut worker = shop.worker(ROLES).await;
    worker.logs("should be an alias but is a real index").await;
    shop.engine("DELETE", "{}", Value::Null).await;
    shop.caught_up().await;

    shop.engine("DELETE", &live_index(&shop).await, Value::Null)
        .await;
    shop.sql("UPDATE product SET name = '밀면'").await;
    worker.logs("is missing; run `waypost reindex`").await;
    assert_eq!(
        shop.engine("GET", "{}*/_alias", Value::Null).await,
        json!({})
    );
    shop.ask(&["reindex", "--wait"]).await;
    assert_index_equals_database(&shop).await;
}

#[tokio::test]
async fn the_audit_repairs_tampering_and_runs_by_itself_when_events_are_lost() {
    let shop = shop(1500, &[]).await;
    let _worker = shop.worker(ROLES).await;
    shop.caught_up().await;
    shop.engine("DELETE", "{}/_doc/p7", Value::Null).await;
    shop.engine(
        "PUT",
        "{}/_doc/p999",
        json!({"id": "p999", "deleted": false, "name": "tampered"}),
    )
    .await;
    shop.engine(
        "PUT",
        "{}/_doc/p999",
        json!({"id": "p999", "deleted": false, "name": "tampered"}),
    )
    .await;
    shop.engine(
        "PUT",
        "{}/_doc/stray",
        json!({"id": "stray", "deleted": false, "name": "stray"}),
    )
    .await;
    shop.cli(&["compare", "p999"])
        .await
        .says("differs from the row")
        .says("tampered");
    assert_eq!(shop.ask(&["audit"]).await["count"], 3);
    shop.cli(&["reindex-product", "p7"])
        .await
        .exits(0)
        .says("In step");
    assert_eq!(
        [
            shop.ask(&["audit", "--repair"]).await["count"].take(),
            shop.ask(&["audit"]).await["count"].take()
        ],
        [2, 0]
    );

    shop.sql("BEGIN; UPDATE product SET name = 'lost' WHERE id = 'p1'; DELETE FROM outbox; UPDATE index_backlog SET since = now() - interval '1 hour'; COMMIT").await;
    assert_index_equals_database(&shop).await;
}
