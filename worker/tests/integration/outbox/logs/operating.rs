//! An operator's commands work on a feed as they do on a table.

use rig::{Engine, Json, Trouble, until};

use super::{Feed, event, stop};

on_both!(
    a_parked_event_holds_back_its_key_until_it_is_retried_or_discarded,
    a_paused_feed_counts_what_waits_and_sends_it_in_order,
    the_printed_sql_is_all_that_a_new_user_needs,
);

async fn a_parked_event_holds_back_its_key_until_it_is_retried_or_discarded(engine: Engine) {
    let mut feed = Feed::new(engine).await;
    feed.shop.set("kafka.properties.message_max_bytes", "20000");
    let worker = feed.start().await;
    let large = format!("'\"{}\"')", "x".repeat(30_000));
    for key in ["a", "b"] {
        feed.sql(&event(key, 1).replace("'1')", &large)).await;
        feed.emit(key, 2).await;
    }
    feed.emit("free", 1).await;
    feed.expect(&["free=1"]).await;

    // The waiting events outlive the worker, and the rows that they came from.
    feed.shop.until_count("feed_parked", 2).await;
    stop(worker).await;
    feed.sql("DELETE FROM outbox").await;
    feed.shop.set("kafka.properties.message_max_bytes", "90000");
    let _worker = feed.start().await;
    feed.emit("a", 3).await;
    feed.emit("free", 2).await;
    feed.expect(&["free=2"]).await;
    feed.shop.until_count("feed_event", 5).await;

    let letter = feed.shop.ask(&["letters", "--key", "a"]).await["letters"][0].take();
    assert_eq!(letter["queue"], "outbox:orders");
    assert_eq!(letter["cause"], "too_large");
    assert_eq!(letter["held_back"], 2);
    let whole = feed.shop.ask(&["letter", "outbox:orders", "a-1"]).await;
    assert_eq!(whole["payload"].text().len(), 30_002);
    for (id, verdict) in [
        ("a-1", "Parked"),
        ("a-3", "Held back"),
        ("free", "Sent: event free-2"),
    ] {
        feed.shop.cli(&["trace", id]).await.exits(0).says(verdict);
    }

    feed.shop.ask(&["discard", "b-1"]).await;
    feed.expect(&["b=2"]).await;
    feed.shop.ask(&["retry", "a-1"]).await;
    assert_eq!(feed.topic.next().await.bytes.len(), 30_002);
    feed.expect(&["a=2", "a=3"]).await;
    feed.until_caught_up().await;
}

async fn a_paused_feed_counts_what_waits_and_sends_it_in_order(engine: Engine) {
    let feed = Feed::new(engine).await;
    let worker = feed.start().await;
    feed.emit("k", 1).await;
    feed.expect(&["k=1"]).await;

    feed.shop.ask(&["pause", "outbox:orders"]).await;
    feed.emit("k", 2).await;
    feed.emit("k", 3).await;
    until("two events wait", async || {
        worker
            .api
            .metric(r#"waypost_outbox_backlog{source="orders"}"#)
            .await
            == Some(2.0)
    })
    .await;
    // The backlog also counts what is still in the log.
    feed.shop.until_count("feed_event", 2).await;
    let lag = worker
        .api
        .metric(r#"waypost_outbox_log_lag_bytes{source="orders"}"#)
        .await;
    assert!(lag.is_some_and(f64::is_finite));

    feed.shop.ask(&["resume", "outbox:orders"]).await;
    feed.emit("k", 4).await;
    feed.expect(&["k=2", "k=3", "k=4"]).await;
    feed.until_caught_up().await;
}

async fn the_printed_sql_is_all_that_a_new_user_needs(engine: Engine) {
    let mut feed = Feed::new(engine).await;
    let user = feed.shop.name.clone();
    let password = engine.pick("IDENTIFIED BY", "PASSWORD");
    feed.sql(&format!("CREATE USER {user} {password} 's3 cret'"))
        .await;
    feed.set(
        "database_url",
        &feed.upstream.url_for(&format!("{user}:s3%20cret")),
    );
    let doctor = feed.shop.admin(&["doctor"]).await.exits(1);
    doctor
        .says("FAILED   outbox:orders")
        .says("outbox-sql --source orders");

    let setup = feed.shop.admin(&["outbox-sql", "--source", "orders"]).await;
    feed.sql(&setup.exits(0).stdout.repeat(2)).await;
    let wrong_header = [
        "doctor",
        "--set",
        "outbox.sources.orders.headers.tenant=tenant_id",
    ];
    let doctor = feed.shop.admin(&wrong_header).await.exits(1);
    doctor.says("has no column \"tenant_id\"");
    feed.shop.admin(&["doctor"]).await.exits(0);

    feed.emit("k", 1).await;
    let worker = feed.start().await;
    feed.emit("k", 2).await;
    feed.expect(&["k=1", "k=2"]).await;
    assert!(!worker.log().contains("cret"));
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn events_wait_out_a_silent_kafka_and_a_silent_source() {
    let mut feed = Feed::new(Engine::MySql).await;
    let (to_kafka, brokers) = feed.shop.proxy("WAYPOST_KAFKA_BROKERS");
    let (to_source, url) = feed
        .shop
        .proxy("WAYPOST_OUTBOX__SOURCES__ORDERS__DATABASE_URL");
    feed.set_position(&["now"]).await;
    feed.set("database_url", &url);
    let _worker = feed
        .shop
        .worker_with("relay", &[("WAYPOST_KAFKA_BROKERS", &brokers)])
        .await;

    to_kafka.cause(Trouble::Silence);
    feed.emit("k", 1).await;
    feed.shop.until_count("feed_event", 1).await;
    feed.shop
        .problem("Outbox orders is not being relayed")
        .await;
    to_source.silence_open_connections();
    feed.emit("k", 2).await;
    to_kafka.heal();

    feed.expect(&["k=1", "k=2"]).await;
}
