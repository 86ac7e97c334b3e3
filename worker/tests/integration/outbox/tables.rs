//! Outbox tables as shops really have them.

use std::collections::BTreeSet;

use rig::{Engine, Json, Shop, Topic, Upstream, needs, until};
use serde_json::json;

use super::{emit, emit_numbered, insert, values};

const COLUMNS: &str = "id uuid, aggregatetype text, aggregateid text, type text, payload jsonb";

/// A shop whose source `orders` is a table in another database.
struct Table {
    upstream: Upstream,
    shop: Shop,
}

impl Table {
    async fn new(create: &str, settings: &[(&str, &str)]) -> Self {
        needs::kafka();
        let mut shop = Shop::new().await;
        let upstream = Upstream::new(Engine::Postgres, &shop).await;
        upstream.add_to(&mut shop, "orders", "table");
        upstream
            .sql(&format!("CREATE USER {}; {create}", shop.name))
            .await;
        shop.set(
            "outbox.sources.orders.database_url",
            &upstream.url_for(&shop.name),
        );
        for (name, value) in settings {
            shop.set(&format!("outbox.sources.orders.{name}"), value);
        }
        Self { upstream, shop }
    }

    async fn setup_sql(&self) -> String {
        self.shop
            .admin(&["outbox-sql", "--source", "orders"])
            .await
            .exits(0)
            .stdout
    }

    /// Twice, which must do no harm.
    async fn set_up(&self) {
        self.upstream.sql(&self.setup_sql().await.repeat(2)).await;
        self.shop.admin(&["doctor"]).await.exits(0);
    }

    async fn topic(&self) -> Topic {
        self.shop
            .topic(&format!("{}.orders.order", self.shop.name))
            .await
    }

    async fn until_empty(&self, table: &str) {
        let count = format!("SELECT count(*)::text FROM {table}");
        until(&format!("{table} is empty"), async || {
            self.upstream.text(&count).await == "0"
        })
        .await;
    }

    async fn replay(&self) -> i64 {
        self.shop.ask(&["replay", "orders", "--from", "1h"]).await["count"].integer()
    }
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn every_row_of_every_partition_is_sent_under_a_publication_of_all_tables() {
    let create = format!(
        "CREATE PUBLICATION dbz_publication FOR ALL TABLES;
         CREATE TABLE outbox ({COLUMNS}) PARTITION BY LIST (aggregateid);
         CREATE TABLE outbox_a PARTITION OF outbox FOR VALUES IN ('a');
         CREATE TABLE outbox_b PARTITION OF outbox FOR VALUES IN ('b')"
    );
    let table = Table::new(&create, &[]).await;
    table.set_up().await;
    let rows = |key| format!("SELECT 'order', '{key}', n::text FROM generate_series(1, 5000) AS n");
    // A writer needs no new grant, even to write to a partition itself.
    let as_writer = format!(
        "GRANT INSERT ON outbox_b TO {0}; SET ROLE {0};",
        table.shop.name
    );
    table.upstream.sql(&insert("outbox", &rows("a"))).await;
    table
        .upstream
        .sql(&format!("{as_writer} {}", insert("outbox_b", &rows("b"))))
        .await;
    // Partitions that were once tables of their own may have the same numbers.
    table
        .upstream
        .sql("UPDATE outbox_b SET seq = seq - 5001")
        .await;

    let _worker = table.shop.worker("relay").await;
    table.until_empty("outbox").await;
    let sent = values(&table.topic().await.all().await);
    assert_eq!(sent.len(), 10_000);
    assert_eq!(BTreeSet::from_iter(sent).len(), 10_000);

    assert_eq!(table.replay().await, 10_000);
    table.until_empty("outbox").await;
    table
        .upstream
        .sql("UPDATE outbox_sent SET sent_at = '2000-01-01'")
        .await;
    table.until_empty("outbox_sent").await;

    table
        .upstream
        .sql("CREATE TABLE outbox_c PARTITION OF outbox DEFAULT")
        .await;
    let doctor = table.shop.admin(&["doctor"]).await.exits(1);
    doctor.says("outbox_c is published and has no replica identity");
}

#[tokio::test]
async fn each_of_the_namespaces_own_tables_has_a_replica_identity() {
    let shop = Shop::new().await;

    let without = "
        SELECT array_agg(relname) FROM pg_class
        WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r' AND relreplident <> 'f'
            AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = pg_class.oid AND indisprimary)";

    assert_eq!(shop.value(without).await, json!(null));
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_table_with_its_own_names_bytes_and_demands_is_sent_and_replayed() {
    let create = r#"
        CREATE PUBLICATION dbz_publication FOR ALL TABLES;
        CREATE TYPE channel AS ENUM ('app', 'web');
        CREATE TABLE outbox (
            no bigint GENERATED ALWAYS AS IDENTITY (START 9007199254740993), "Entity" text NOT NULL,
            entity_id bytea NOT NULL, body bytea, trace text, created_at timestamp NOT NULL,
            channel channel NOT NULL, length int GENERATED ALWAYS AS (length(body)) STORED
        )"#;
    let settings = [
        ("columns.id", "no"),
        ("columns.aggregatetype", "Entity"),
        ("columns.aggregateid", "entity_id"),
        ("columns.payload", "body"),
        ("headers.traceparent", "trace"),
    ];
    let table = Table::new(create, &settings).await;
    table.set_up().await;
    let body = Vec::from_iter(0..=255);
    table
        .upstream
        .sql(&format!(
            r#"INSERT INTO outbox ("Entity", entity_id, body, trace, created_at, channel)
               VALUES ('order', '\x0123456789abcdef0123456789ab0000', '\x{}', '00-01', now(), 'web')"#,
            hex::encode(&body)
        ))
        .await;
    let _worker = table.shop.worker("relay").await;

    let topic = table.topic().await;
    let message = topic.next().await;
    assert_eq!(message.bytes, body);
    assert_eq!(message.key, "01234567-89ab-cdef-0123-456789ab0000");
    let headers = json!({"id": "9007199254740993", "sequence": "1", "traceparent": "00-01"});
    assert_eq!(json!(message.headers), headers);

    // The event was sent before the table had this column.
    table.until_empty("outbox").await;
    table
        .upstream
        .sql("ALTER TABLE outbox ADD noted_at timestamptz NOT NULL")
        .await;
    assert_eq!(table.replay().await, 1);
    assert_eq!(topic.next().await, message);

    let wrong = ["doctor", "--set", "outbox.sources.orders.columns.type=kind"];
    table
        .shop
        .admin(&wrong)
        .await
        .exits(1)
        .says("has no column \"kind\"");
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn rows_that_a_policy_hides_are_a_problem_until_the_setup_sql_is_applied() {
    let table = Table::new(&format!("CREATE TABLE outbox ({COLUMNS})"), &[]).await;
    table.set_up().await;
    table
        .upstream
        .sql(&insert("outbox", "SELECT 'order', 'k', '1'"))
        .await;
    table
        .upstream
        .sql(
            "DROP POLICY waypost_relay ON outbox; ALTER TABLE outbox ENABLE ROW LEVEL SECURITY;
             CREATE POLICY tenant ON outbox USING (aggregateid = current_setting('app.tenant', true))",
        )
        .await;
    let _worker = table.shop.worker("relay").await;

    table
        .shop
        .admin(&["doctor"])
        .await
        .exits(1)
        .says("row-level security");
    table.shop.problem("row-level security").await;
    assert!(table.shop.status().await["queues"]["outbox"].is_null());

    table.set_up().await;
    assert_eq!(values(&table.topic().await.take(1).await), ["k=1"]);
    table.shop.until_nothing_is_broken().await;
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_column_seq_that_the_writers_fill_is_not_taken_over() {
    let table = Table::new(&format!("CREATE TABLE outbox ({COLUMNS}, seq int)"), &[]).await;

    let applied = table
        .upstream
        .session()
        .await
        .try_sql(&table.setup_sql().await)
        .await;

    assert!(applied.unwrap_err().contains("a column seq of its own"));
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn an_event_whose_topic_collides_with_another_is_parked_and_names_it() {
    needs::kafka();
    let shop = Shop::new().await;
    shop.create_topic(&shop.event_topic("order_item"), 1, &[])
        .await;
    emit(&shop, "order.item", "k", "'1'").await;
    emit(&shop, "order_item", "k", "'2'").await;
    let _worker = shop.worker("relay").await;

    assert_eq!(
        values(&shop.events("order_item").await.take(1).await),
        ["k=2"]
    );
    shop.problem("1 dead letter is").await;
    let letter = shop.ask(&["letters"]).await["letters"][0].take();
    assert_eq!(letter["cause"], "illegal_topic");
    assert!(
        letter["detail"].text().contains("event.order_item"),
        "{letter}"
    );
    assert!(
        !shop.status().await["problems"]
            .to_string()
            .contains("not being relayed")
    );
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_keys_last_message_is_its_newest_though_one_window_could_not_be_recorded() {
    needs::kafka();
    let shop = Shop::new().await;
    shop.create_topic(&shop.event_topic("order"), 1, &[]).await;
    emit_numbered(&shop, "order", "other", 1, 1).await;
    emit_numbered(&shop, "order", "k", 2, 2).await;
    emit_numbered(&shop, "order", "other", 3, 3499).await;
    emit_numbered(&shop, "order", "k", 3500, 3500).await;
    let mut locker = shop.db.begin().await.unwrap();
    let lock = sqlx::raw_sql("SELECT FROM outbox WHERE seq = 1 FOR UPDATE");
    lock.execute(&mut *locker).await.unwrap();

    let mut worker = shop.worker("relay").await;
    worker.logs("lock timeout").await;
    drop(locker);
    shop.until_count("outbox", 0).await;

    let mut sent = values(&shop.events("order").await.all().await);
    sent.retain(|message| message.starts_with("k="));
    assert!(sent.len() > 2, "{sent:?}");
    assert_eq!(sent.last().unwrap(), "k=3500");
}
