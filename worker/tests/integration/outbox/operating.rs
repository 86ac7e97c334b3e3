//! Running the relay: its sources, its topics, its settings and an operator's commands.

use rig::{Json, Servers, Shop, needs, until};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::{emit, emit_numbered, insert, values};

/// An outbox table in a database of its own. The source is named after the database.
struct Source {
    /// Of the server.
    address: String,
    database: String,
    table: String,
}

impl Source {
    async fn create(servers: &Servers, number: usize) -> Self {
        let database = format!("shop{number}");
        let create = format!("CREATE DATABASE {database}");
        run_sql(&servers.database_url(), &create).await;
        Self {
            address: servers.address("postgres"),
            database,
            table: format!("events{number}"),
        }
    }

    fn url(&self, user: &str) -> String {
        format!("postgres://{user}@{}/{}", self.address, self.database)
    }

    fn topic_prefix(&self, shop: &Shop) -> String {
        format!("{}.{}.", shop.name, self.database)
    }

    async fn sql(&self, sql: &str) {
        run_sql(&self.url("waypost"), sql).await;
    }

    async fn emit_all(&self, rows: &str) {
        self.sql(&insert(&self.table, rows)).await;
    }

    /// Makes the table as Debezium would have used it, with a row that it had yet to send.
    async fn inherit_from_debezium(&self) {
        self.sql(&format!(
            "CREATE TABLE {} (
                 id uuid PRIMARY KEY,
                 aggregatetype text,
                 aggregateid text,
                 type text,
                 payload json
             )",
            self.table
        ))
        .await;
        self.emit_all("SELECT 'order', 'k', '0'").await;
    }

    /// Prepares the table for the user `relay`, and adds it to the shop's settings.
    async fn add_to(&self, shop: &mut Shop) {
        let args = ["outbox-sql", "--table", &self.table, "--grant", "relay"];
        let setup = shop.admin(&args).await.exits(0).stdout;
        // Running it twice must do no harm.
        self.sql(&setup.repeat(2)).await;

        let section = format!("outbox.sources.{}", self.database);
        let prefix = self.topic_prefix(shop);
        shop.set(&format!("{section}.database_url"), &self.url("relay"));
        shop.set(&format!("{section}.table"), &self.table);
        shop.set(&format!("{section}.topic_prefix"), &prefix);
    }
}

async fn run_sql(url: &str, sql: &str) {
    let mut connection = PgConnection::connect(url).await.unwrap();
    let statements = sqlx::raw_sql(AssertSqlSafe(sql.to_owned()));
    statements.execute(&mut connection).await.unwrap();
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn eight_sources_go_on_while_one_is_down_and_one_is_flooded() {
    const DOWN: usize = 0;
    const FLOODED: usize = 2;
    const HEALTHY: [usize; 6] = [1, 3, 4, 5, 6, 7];
    const INHERITED: [usize; 4] = [1, 3, 5, 7];

    needs::kafka();
    let servers = Servers::start("postgres", "").await;
    let mut shop = Shop::new().await;
    run_sql(&servers.database_url(), "CREATE ROLE relay LOGIN").await;
    let mut sources = Vec::new();
    for number in 0..8 {
        let source = Source::create(&servers, number).await;
        if INHERITED.contains(&number) {
            source.inherit_from_debezium().await;
        }
        source.add_to(&mut shop).await;
        sources.push(source);
    }

    let close = format!("ALTER DATABASE shop{DOWN} ALLOW_CONNECTIONS false");
    run_sql(&servers.database_url(), &close).await;
    let flood = "SELECT 'flood', n::text, '{}' FROM generate_series(1, 50000) AS n";
    sources[FLOODED].emit_all(flood).await;
    for number in HEALTHY {
        sources[number].emit_all("SELECT 'order', 'k', '1'").await;
    }

    let _workers = [shop.worker("relay").await, shop.worker("relay").await];
    for number in HEALTHY {
        let mut expected = vec!["k=1"];
        if INHERITED.contains(&number) {
            expected.insert(0, "k=0");
        }
        let prefix = sources[number].topic_prefix(&shop);
        let topic = shop.topic(&format!("{prefix}order")).await;
        assert_eq!(values(&topic.take(expected.len()).await), expected);
    }

    // The summary lists the shop's own source first.
    let status_of = async |number: usize| shop.status().await["sources"][1 + number].take();
    let has_drained = async || status_of(FLOODED).await["backlog"] == 0;
    until("the flood has drained", has_drained).await;
    let down = status_of(DOWN).await;
    assert_eq!(down["reachable"], false);
    let setting = format!("outbox.sources.shop{DOWN}.database_url");
    assert!(down["last_error"].to_string().contains(&setting), "{down}");

    let replay = shop.ask(&["replay", "shop1", "--from", "1h"]).await;
    assert_eq!(replay["count"], 2);
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_topic_that_may_not_be_created_is_named_and_delays_no_other() {
    needs::kafka();
    let shop = Shop::with(&[("kafka.create_topics", "false")]).await;
    let absent = shop.event_topic("absent");
    let present = shop.event_topic("present");
    shop.create_topic(&present, 1, &[]).await;

    // More than a whole window of events with no topic sits ahead of the one that has its own.
    emit_numbered(&shop, "absent", "k", 1, 5500).await;
    emit(&shop, "present", "k", "'1'").await;
    let _worker = shop.worker("relay").await;
    shop.topic(&present).await.next().await;
    until("the missing topic is named", async || {
        let worst = shop.status().await["problems"][0]["what"].to_string();
        worst.contains(&absent) && worst.contains("is being relayed, but")
    })
    .await;

    shop.create_topic(&absent, 1, &[]).await;
    let sent = shop.topic(&absent).await.take(2).await;
    assert_eq!(values(&sent), ["k=1", "k=2"]);
    assert_eq!(shop.count("outbox_parked").await, 0);
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_source_can_be_paused_and_its_sent_events_replayed_until_they_are_removed() {
    needs::kafka();
    let shop = Shop::new().await;
    let worker = shop.worker("relay").await;
    emit(&shop, "order", "k", "'1'").await;
    let topic = shop.events("order").await;
    topic.next().await;

    // Paused, it keeps its lease and shows a backlog that will not drain.
    shop.ask(&["pause", "outbox:main"]).await;
    let paused_at = shop.value("SELECT clock_timestamp()").await;
    emit(&shop, "order", "k", "'2'").await;
    emit(&shop, "order", "k", "NULL").await;
    until("the backlog ages", async || {
        let age = shop.status().await["sources"][0]["oldest_age_secs"].as_f64();
        age.is_some_and(|secs| secs > 1.5)
    })
    .await;
    let source = shop.status().await["sources"][0].take();
    assert_eq!(source["backlog"], 2);
    assert_eq!(source["paused"], true);
    assert!(source["drain_secs"].is_null(), "{source}");
    assert!(source["holder"].is_string(), "{source}");
    let metrics = worker.api.metrics().await;
    let gauge = r#"waypost_outbox_backlog{source="main"} 2"#;
    assert!(metrics.contains(gauge), "{metrics}");

    shop.ask(&["resume", "outbox:main"]).await;
    let first_time = topic.take(2).await;
    shop.until_count("outbox", 0).await;

    // A replay sends the very same messages again.
    let replay = ["replay", "main", "--from", paused_at.text()];
    assert_eq!(shop.ask(&replay).await["count"], 2);
    assert_eq!(topic.take(2).await, first_time);
    shop.until_count("outbox", 0).await;

    // Sent events are kept for three days.
    let age = "UPDATE outbox_sent SET sent_at = sent_at - interval '73 hours'";
    shop.sql(age).await;
    shop.until_count("outbox_sent", 0).await;
}

const SASL_BROKER: &str = r#"
    listener.security.protocol.map=PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
    inter.broker.listener.name=PLAINTEXT
    sasl.enabled.mechanisms=PLAIN
    sasl.mechanism.inter.broker.protocol=PLAIN
    listener.name.plaintext.plain.sasl.jaas.config=\
        org.apache.kafka.common.security.plain.PlainLoginModule required \
        username="w" password="s3cret" user_w="s3cret";"#;

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn sasl_can_be_set_but_not_what_would_break_the_promise() {
    needs::kafka();
    let servers = Servers::start("kafka", SASL_BROKER).await;
    let mut shop = Shop::with(&[("kafka_brokers", &servers.address("kafka"))]).await;

    for property in [
        "acks",
        "enable_idempotence",
        "partitioner",
        "request_required_acks",
    ] {
        let setting = format!("kafka.properties.{property}=0");
        let output = shop.admin(&["run", "--set", &setting]).await;
        output.exits(1).says("cannot be set");
    }

    shop.set("kafka.properties.security_protocol", "sasl_plaintext");
    shop.set("kafka.properties.sasl_mechanism", "PLAIN");
    shop.set("kafka.properties.sasl_username", "w");
    shop.set("kafka.properties.sasl_password", "s3cret");
    emit(&shop, "order", "k", "'1'").await;
    let verbose = [("WAYPOST_LOG", "waypost_worker=debug")];
    let worker = shop.worker_with("relay", &verbose).await;
    shop.until_count("outbox_sent", 1).await;
    assert!(!worker.log().contains("s3cret"));
}
