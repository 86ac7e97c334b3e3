use serde_json::json;

use super::{emit, insert, values};
use rig::needs;
use rig::{Debezium, Servers, Shop, until};

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn eight_sources_go_on_while_one_is_down_and_one_is_flooded() {
    needs::kafka();
    let servers = Servers::start("postgres", "").await;
    let url = |user: &str, database: &str| {
        format!(
            "postgres://{user}@{}/{database}",
            servers.address("postgres")
        )
    };
    let mut shop = Shop::new().await;
    let run = async |database: &str, sql: String| {
        let mut connection =
            <sqlx::PgConnection as sqlx::Connection>::connect(&url("waypost", database))
                .await
                .unwrap();
        sqlx::raw_sql(sqlx::AssertSqlSafe(sql))
            .execute(&mut connection)
            .await
            .unwrap();
    };
    run("postgres", "CREATE ROLE relay LOGIN".into()).await;
    for number in 0..8 {
        let (database, table) = (format!("shop{number}"), format!("events{number}"));
        run("postgres", format!("CREATE DATABASE {database}")).await;
        if number % 2 == 1 {
            // A table that Debezium used, with a row that it had yet to send.
            run(&database, format!("CREATE TABLE {table} (id uuid PRIMARY KEY, aggregatetype text, aggregateid text, type text, payload json)")).await;
            run(&database, insert(&table, "SELECT 'order', 'k', '0'")).await;
        }
        let setup = shop
            .admin(&["outbox-sql", "--table", &table, "--grant", "relay"])
            .await
            .exits(0)
            .stdout;
        run(&database, setup.repeat(2)).await;
        for (field, value) in [
            ("database_url", url("relay", &database)),
            ("table", table),
            ("topic_prefix", format!("{}.{database}.", shop.name)),
        ] {
            shop.set(&format!("outbox.sources.{database}.{field}"), &value);
        }
    }
    run(
        "postgres",
        "ALTER DATABASE shop0 ALLOW_CONNECTIONS false".into(),
    )
    .await;
    run(
        "shop2",
        insert(
            "events2",
            "SELECT 'flood', n::text, '{}' FROM generate_series(1, 150000) AS n",
        ),
    )
    .await;
    for number in [1, 3, 4, 5, 6, 7] {
        run(
            &format!("shop{number}"),
            insert(&format!("events{number}"), "SELECT 'order', 'k', '1'"),
        )
        .await;
    }
    let _workers = [shop.worker("relay").await, shop.worker("relay").await];
    for number in [1, 3, 4, 5, 6, 7] {
        let expected = &["k=0", "k=1"][1 - number % 2..];
        assert_eq!(
            values(
                &shop
                    .topic(&format!("{}.shop{number}.order", shop.name))
                    .await
                    .take(expected.len())
                    .await
            ),
            expected
        );
    }
    until("the flood has drained", async || {
        shop.status().await["sources"][3]["backlog"] == 0
    })
    .await;
    let down = shop.status().await["sources"][1].take();
    assert!(
        down["reachable"] == false
            && down["last_error"]
                .to_string()
                .contains("outbox.sources.shop0.database_url"),
        "{down}"
    );
    assert_eq!(
        shop.ask(&["replay", "shop1", "--from", "1h"]).await["count"],
        2
    );
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_message_has_debeziums_shape_and_javas_partition() {
    needs::kafka();
    let shop = Shop::new().await;
    let topic = format!("{}.outbox.event.order", shop.name);
    shop.create_topic(&topic, 7, &[]).await;
    shop.sql(&insert(
        "outbox",
        "SELECT 'order', '주문-' || n, json_build_object('n', n) FROM generate_series(1, 20) AS n",
    ))
    .await;
    let first = shop
        .value("SELECT id FROM outbox ORDER BY seq LIMIT 1")
        .await;
    let _worker = shop.worker("relay").await;
    let mut messages = shop.topic(&topic).await.take(20).await;
    messages.sort_by_key(|message| message.headers["sequence"].parse::<u32>().unwrap());
    assert_eq!(
        (json!(messages[0].headers), &messages[0].value),
        (
            json!({"id": first, "sequence": "1", "type": "Tested"}),
            &Some(json!({"n": 1}))
        )
    );

    let program = r#"class P { public static void main(String[] none) { for (int n = 1; n <= 20; n++) System.out.println(
        (org.apache.kafka.common.utils.Utils.murmur2(("주문-" + n).getBytes(java.nio.charset.StandardCharsets.UTF_8)) & 0x7fffffff) % 7); } }"#;
    let stack = rig::root().join(".stack");
    let java = std::process::Command::new(stack.join("tools/lib/jvm/bin/java"))
        .arg("-cp")
        .arg(stack.join("kafka/*"))
        .arg(shop.file("P.java", program))
        .output();
    let ours: String = messages
        .iter()
        .map(|message| format!("{}\n", message.partition))
        .collect();
    assert_eq!(ours, String::from_utf8(java.unwrap().stdout).unwrap());
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_topic_that_may_not_be_created_is_named_and_delays_no_other() {
    needs::kafka();
    let shop = Shop::with(&[("kafka.create_topics", "false")]).await;
    let [absent, present] =
        ["absent", "present"].map(|kind| format!("{}.outbox.event.{kind}", shop.name));
    shop.create_topic(&present, 1, &[]).await;
    shop.sql(&insert(
        "outbox",
        "SELECT 'absent', 'k', n::text FROM generate_series(1, 5500) AS n",
    ))
    .await;
    emit(&shop, "present", "k", "'1'").await;
    let _worker = shop.worker("relay").await;
    shop.topic(&present).await.next().await;
    until("it is named", async || {
        shop.status().await["problems"][0]["what"]
            .to_string()
            .contains(&absent)
    })
    .await;
    shop.create_topic(&absent, 1, &[]).await;
    assert_eq!(
        values(&shop.topic(&absent).await.take(2).await),
        ["k=1", "k=2"]
    );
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
    shop.ask(&["pause", "outbox:main"]).await;
    let between = shop.value("SELECT clock_timestamp()").await;
    emit(&shop, "order", "k", "'2'").await;
    emit(&shop, "order", "k", "NULL").await;
    until("the backlog ages", async || {
        shop.status().await["sources"][0]["oldest_age_secs"].as_f64() > Some(1.5)
    })
    .await;
    let source = shop.status().await["sources"][0].take();
    assert!(
        source["backlog"] == 2
            && source["paused"] == true
            && source["drain_secs"].is_null()
            && source["holder"].is_string(),
        "{source}"
    );
    let metrics = worker.api.metrics().await;
    assert!(
        metrics.contains("waypost_outbox_backlog{source=\"main\"} 2"),
        "{metrics}"
    );

    shop.ask(&["resume", "outbox:main"]).await;
    let first_time = topic.take(2).await;
    shop.until_count("outbox", 0).await;
    assert_eq!(
        shop.ask(&["replay", "main", "--from", between.as_str().unwrap()])
            .await["count"],
        2
    );
    assert_eq!(topic.take(2).await, first_time);
    shop.until_count("outbox", 0).await;
    shop.sql("UPDATE outbox_sent SET sent_at = sent_at - interval '73 hours'")
        .await;
    shop.until_count("outbox_sent", 0).await;
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn sasl_can_be_set_but_not_what_would_break_the_promise() {
    needs::kafka();
    let secured = "listener.security.protocol.map=PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT\ninter.broker.listener.name=PLAINTEXT
sasl.enabled.mechanisms=PLAIN\nsasl.mechanism.inter.broker.protocol=PLAIN
listener.name.plaintext.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username=\"w\" password=\"s3cret\" user_w=\"s3cret\";";
    let servers = Servers::start("kafka", secured).await;
    let mut shop = Shop::with(&[("kafka_brokers", &servers.address("kafka"))]).await;
    for property in [
        "acks",
        "enable_idempotence",
        "partitioner",
        "request_required_acks",
    ] {
        shop.admin(&["run", "--set", &format!("kafka.properties.{property}=0")])
            .await
            .exits(1)
            .says("cannot be set");
    }
    for (name, value) in [
        ("security_protocol", "sasl_plaintext"),
        ("sasl_mechanism", "PLAIN"),
        ("sasl_username", "w"),
        ("sasl_password", "s3cret"),
    ] {
        shop.set(&format!("kafka.properties.{name}"), value);
    }
    emit(&shop, "order", "k", "'1'").await;
    let worker = shop
        .worker_with("relay", &[("WAYPOST_LOG", "waypost_worker=debug")])
        .await;
    shop.until_count("outbox_sent", 1).await;
    assert!(!worker.log().contains("s3cret"));
}

#[tokio::test]
#[cfg_attr(
    any(feature = "no-kafka", feature = "no-debezium"),
    ignore = "needs real Kafka and Debezium"
)]
async fn the_same_rows_through_real_debezium_give_the_same_messages() {
    needs::kafka();
    needs::debezium();
    let mut shop = Shop::new().await;
    let (name, topic) = (shop.name.clone(), format!("{}.peer.order", shop.name));
    shop.sql(
        &shop
            .admin(&["outbox-sql", "--table", &format!("{name}.events")])
            .await
            .stdout,
    )
    .await;
    shop.create_topic(&topic, 7, &[]).await;
    let debezium = Debezium::start(&shop, "events").await;
    let payloads = r#"'{"b": [1, 2.50, null], "a": {"이름": "줄\n바꿈 \"🎫\""}}', '[]', '"text"', '12345678901234567890', 'null', NULL"#;
    shop.sql(&insert(
        "events",
        &format!("SELECT 'order', '주문 ' || n, p FROM generate_series(1, 30) AS n, unnest(ARRAY[{payloads}]) AS p"),
    ))
    .await;
    let topic = shop.topic(&topic).await;
    let mut theirs = topic.take(180).await;
    drop(debezium);

    shop.set("outbox.sources.peer.table", &format!("{name}.events"));
    shop.set("outbox.sources.peer.topic_prefix", &format!("{name}.peer."));
    let _worker = shop.worker("relay").await;
    let mut ours = topic.take(180).await;
    for message in &mut ours {
        assert!(
            message.headers.remove("type").is_some()
                && message.headers.remove("sequence").is_some()
        );
    }
    // A stable sort, so the order within each partition is compared too.
    [&mut ours, &mut theirs]
        .iter_mut()
        .for_each(|messages| messages.sort_by_key(|message| message.partition));
    assert_eq!(ours, theirs);
}
