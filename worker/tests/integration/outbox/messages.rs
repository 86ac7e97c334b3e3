//! A consumer that was written for Debezium's messages can read the relay's.

use std::process::Command;

use rig::{Debezium, Shop, needs, root, succeed};
use serde_json::json;

use super::{emit_all, insert};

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

/// Six payloads that a converter might change, for each of thirty keys.
const AWKWARD_ROWS: &str = r#"
    SELECT 'order', '주문 ' || n, payload
    FROM generate_series(1, 30) AS n,
         unnest(ARRAY[
             '{"b": [1, 2.50, null], "a": {"이름": "줄\n바꿈 \"🎫\""}}',
             '[]',
             '"text"',
             '12345678901234567890',
             'null',
             NULL
         ]) AS payload"#;

#[tokio::test]
#[cfg_attr(
    any(feature = "no-kafka", feature = "no-debezium"),
    ignore = "needs real Kafka and Debezium"
)]
async fn the_same_rows_through_real_debezium_give_the_same_messages() {
    needs::kafka();
    needs::debezium();
    let mut shop = Shop::new().await;
    let table = format!("{}.events", shop.name);
    let prefix = format!("{}.peer.", shop.name);
    let topic_name = format!("{prefix}order");
    let setup = shop.admin(&["outbox-sql", "--table", &table]).await;
    shop.sql(&setup.exits(0).stdout).await;
    shop.create_topic(&topic_name, 7, &[]).await;

    // Debezium reads the log, and so leaves the rows in the table.
    let debezium = Debezium::start(&shop, "events").await;
    shop.sql(&insert("events", AWKWARD_ROWS)).await;
    let topic = shop.topic(&topic_name).await;
    let mut theirs = topic.take(180).await;
    drop(debezium);

    // The relay then sends those rows to the same topic, with two headers more.
    shop.set("outbox.sources.peer.table", &table);
    shop.set("outbox.sources.peer.topic_prefix", &prefix);
    let _worker = shop.worker("relay").await;
    let mut ours = topic.take(180).await;
    for message in &mut ours {
        assert!(message.headers.remove("type").is_some());
        assert!(message.headers.remove("sequence").is_some());
    }

    // A stable sort, so the order within each partition is compared too.
    ours.sort_by_key(|message| message.partition);
    theirs.sort_by_key(|message| message.partition);
    assert_eq!(ours, theirs);
}
