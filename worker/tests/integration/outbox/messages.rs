//! A consumer that was written for Debezium's messages can read the relay's.

use std::process::Command;

use rig::{Debezium, Engine, Shop, Upstream, needs, root, succeed};
use serde_json::json;

use super::emit_all;

/// Prints the partition, of seven, that Kafka's Java client gives each of twenty keys.
const JAVA_PARTITIONER: &str = r#"
    import java.nio.charset.StandardCharsets;
    import org.apache.kafka.common.utils.Utils;

    class Partitions {
        public static void main(String[] arguments) {
            for (int n = 1; n <= 20; n++) {
                byte[] key = ("주문-" + n).getBytes(StandardCharsets.UTF_8);
                System.out.println((Utils.murmur2(key) & 0x7fffffff) % 7);
            }
        }
    }"#;

fn partitions_by_java(shop: &Shop) -> Vec<i32> {
    let stack = root().join(".stack");
    let mut java = Command::new(stack.join("tools/lib/jvm/bin/java"));
    java.arg("-cp").arg(stack.join("kafka/*"));
    java.arg(shop.file("Partitions.java", JAVA_PARTITIONER));
    let printed = succeed(&mut java).stdout;
    printed.lines().map(|line| line.parse().unwrap()).collect()
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_message_has_debeziums_shape_and_javas_partition() {
    needs::kafka();
    let shop = Shop::new().await;
    shop.create_topic(&shop.event_topic("order"), 7, &[]).await;
    let orders = "
        SELECT 'order', '주문-' || n, json_build_object('n', n)
        FROM generate_series(1, 20) AS n";
    emit_all(&shop, orders).await;
    let first_id = "SELECT id FROM outbox ORDER BY seq LIMIT 1";
    let first_id = shop.value(first_id).await;

    let _worker = shop.worker("relay").await;
    let mut messages = shop.events("order").await.take(20).await;
    messages.sort_by_key(|message| message.headers["sequence"].parse::<u32>().unwrap());

    let headers = json!({"id": first_id, "sequence": "1", "type": "Tested"});
    assert_eq!(json!(messages[0].headers), headers);
    assert_eq!(messages[0].value, Some(json!({"n": 1})));
    let partitions: Vec<_> = messages.iter().map(|message| message.partition).collect();
    assert_eq!(partitions, partitions_by_java(&shop));
}

/// Payloads that a converter might change.
const AWKWARD: [&str; 6] = [
    r#"'{"bb": [1, 2.50, null, -1e-7], "a": {"이름": "줄\n바꿈 \"🎫\""}}'"#,
    "'[]'",
    r#"'"text"'"#,
    "'12345678901234567890'",
    "'null'",
    "NULL",
];

/// Each of them, for each of thirty keys.
fn awkward_rows(engine: Engine) -> String {
    let mut rows = Vec::new();
    for key in 1..=30 {
        for (number, payload) in AWKWARD.iter().enumerate() {
            rows.push(format!(
                "('{key}-{number}', 'order', '주문 {key}', 'Tested', {payload})"
            ));
        }
    }
    let mode = engine.pick("SET sql_mode = 'NO_BACKSLASH_ESCAPES';", "");
    format!("{mode} INSERT INTO outbox VALUES {}", rows.join(", "))
}

/// Debezium sends the rows, and then Waypost sends them in each of these ways.
async fn compare_with_debezium(engine: Engine, ways: &[&str]) {
    needs::kafka();
    needs::debezium();
    let mut shop = Shop::new().await;
    let upstream = Upstream::new(engine, &shop).await;
    upstream.create_outbox().await;
    upstream.add_to(&mut shop, "peer", "log");
    shop.admin(&["set-position", "--source", "peer", "now"])
        .await
        .exits(0);
    let topic_name = format!("{}.peer.order", shop.name);
    shop.create_topic(&topic_name, 7, &[]).await;

    let debezium = Debezium::start(&shop, &upstream).await;
    upstream.sql(&awkward_rows(engine)).await;
    let topic = shop.topic(&topic_name).await;
    let mut theirs = topic.take(180).await;
    drop(debezium);
    // A stable sort, so the order within each partition is compared too.
    theirs.sort_by_key(|message| message.partition);

    for way in ways {
        upstream.add_to(&mut shop, "peer", way);
        if *way == "table" {
            let setup = shop.admin(&["outbox-sql", "--source", "peer"]).await;
            upstream.sql(&setup.exits(0).stdout).await;
        }
        let _worker = shop.worker("relay").await;

        let mut ours = topic.take(180).await;
        ours.sort_by_key(|message| message.partition);
        for (mut ours, theirs) in ours.into_iter().zip(&theirs) {
            assert!(ours.headers.remove("type").is_some());
            assert!(ours.headers.remove("sequence").is_some());
            // From MySQL, Debezium prints a double with every digit of its binary value.
            if engine == Engine::MySql {
                ours.bytes.clone_from(&theirs.bytes);
            }
            assert_eq!(ours, *theirs, "{way}");
        }
    }
}

#[tokio::test]
#[cfg_attr(
    any(feature = "no-kafka", feature = "no-debezium"),
    ignore = "needs real Kafka and Debezium"
)]
async fn postgres_rows_give_the_messages_that_real_debezium_gives() {
    compare_with_debezium(Engine::Postgres, &["log", "table"]).await;
}

#[tokio::test]
#[cfg_attr(
    any(feature = "no-kafka", feature = "no-debezium"),
    ignore = "needs real Kafka and Debezium"
)]
async fn mysql_rows_give_the_messages_that_real_debezium_gives() {
    compare_with_debezium(Engine::MySql, &["log"]).await;
}
