//! What is particular to a PostgreSQL slot.

use rig::{Engine::Postgres, Servers, until};

use super::{Feed, stop};

const SLOT: &str = "FROM pg_replication_slots WHERE database = current_database()";

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn an_idle_slot_keeps_no_wal_and_one_that_is_lost_or_left_behind_is_dealt_with() {
    let servers = Servers::start("postgres", "").await;
    let mut feed = Feed::at(Postgres, servers.address("postgres")).await;
    feed.upstream.create_outbox().await;
    let worker = feed.start().await;
    let name = feed
        .upstream
        .text(&format!("SELECT slot_name::text {SLOT}"))
        .await;
    assert_eq!(name, format!("waypost_{}_orders", feed.shop.name));

    // Only another database is written to.
    let mut elsewhere = feed.upstream.server_session().await;
    elsewhere
        .sql("CREATE TABLE noise AS SELECT generate_series(1, 100000)")
        .await;
    let end = feed
        .upstream
        .text("SELECT pg_current_wal_lsn()::text")
        .await;
    until("the slot has moved on", async || {
        elsewhere.sql("CHECKPOINT").await;
        feed.upstream
            .text(&format!("SELECT (restart_lsn >= '{end}')::text {SLOT}"))
            .await
            == "true"
    })
    .await;
    let retained = worker
        .api
        .metric(r#"waypost_outbox_slot_retained_bytes{source="orders"}"#)
        .await;
    assert!(retained.is_some_and(f64::is_finite));

    feed.emit("k", 1).await;
    feed.until_read(1).await;
    servers.crash_and_start("postgres").await;
    feed.emit("k", 2).await;
    feed.expect(&["k=1", "k=2"]).await;

    let drop_slot = ["drop-slot", "--source", "orders"];
    feed.shop.admin(&drop_slot).await.exits(1).says("is active");
    stop(worker).await;
    until("the slot is dropped", async || {
        feed.shop.admin(&drop_slot).await.code == 0
    })
    .await;
    feed.sql("DELETE FROM outbox").await;
    feed.emit("k", 3).await;
    let worker = feed.start().await;
    feed.shop.problem("may be lost").await;
    feed.set_position(&["oldest", "--existing-rows"]).await;
    feed.expect(&["k=3"]).await;

    stop(worker).await;
    feed.shop
        .env
        .retain(|variable, _| !variable.contains("SOURCES"));
    feed.shop
        .admin(&drop_slot)
        .await
        .exits(0)
        .says("has no slot");
    let url = feed.upstream.url();
    let by_url = [&drop_slot[..], &["--url", &url]].concat();
    until("the slot is dropped", async || {
        feed.shop.admin(&by_url).await.stdout.contains(&name)
    })
    .await;
    assert_eq!(
        feed.upstream
            .text(&format!("SELECT count(*)::text {SLOT}"))
            .await,
        "0"
    );
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_partitioned_table_with_no_key_is_read_and_stays_as_it_is() {
    let feed = Feed::without_table(Postgres).await;
    feed.sql(
        "CREATE TABLE outbox (id text, aggregatetype text, aggregateid text, type text, payload jsonb)
             PARTITION BY LIST (aggregateid);
         CREATE TABLE outbox_a PARTITION OF outbox FOR VALUES IN ('a')",
    )
    .await;
    let _worker = feed.start().await;

    // A partition that is added later may have its columns in another order.
    feed.sql(
        "CREATE TABLE outbox_b (payload jsonb, type text, aggregateid text, aggregatetype text, id text);
         ALTER TABLE outbox ATTACH PARTITION outbox_b FOR VALUES IN ('b')",
    )
    .await;
    feed.emit("a", 1).await;
    feed.emit("b", 1).await;
    feed.sql("DELETE FROM outbox").await;

    feed.expect(&["a=1", "b=1"]).await;
    let columns =
        "SELECT count(*)::text FROM information_schema.columns WHERE table_schema = 'public'";
    assert_eq!(feed.upstream.text(columns).await, "15");
}
