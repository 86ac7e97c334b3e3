//! What is read from either kind of log.

use std::collections::BTreeSet;

use rig::{Engine, Json};
use serde_json::json;

use super::{Feed, event, stop};

on_both!(
    only_committed_inserts_are_sent_in_the_order_of_their_commits,
    a_shops_own_names_and_bytes_arrive_whole,
    columns_may_change_while_no_worker_runs,
    a_kill_in_a_large_transaction_loses_nothing_and_keeps_the_numbers,
    rows_that_were_there_first_are_sent_once_or_not_at_all,
);

async fn only_committed_inserts_are_sent_in_the_order_of_their_commits(engine: Engine) {
    let feed = Feed::new(engine).await;
    feed.sql("CREATE TABLE other (id int PRIMARY KEY)").await;
    let _worker = feed.start().await;

    let mut slow = feed.upstream.session().await;
    slow.sql(&format!("BEGIN; {}", event("slow", 1))).await;
    feed.sql(&format!("BEGIN; {} ROLLBACK", event("undone", 1)))
        .await;
    feed.sql(&format!(
        "BEGIN; {} DELETE FROM outbox WHERE id = 'deleted-1'; INSERT INTO other VALUES (1);
         SAVEPOINT s; {} ROLLBACK TO SAVEPOINT s; {} COMMIT",
        event("deleted", 1),
        event("undone", 2),
        event("kept", 1),
    ))
    .await;
    feed.sql("UPDATE outbox SET payload = '9' WHERE id = 'kept-1'")
        .await;
    slow.sql("COMMIT").await;
    feed.emit("last", 1).await;

    feed.expect(&["deleted=1", "kept=1", "slow=1", "last=1"])
        .await;
    feed.until_caught_up().await;
    let rows = feed
        .upstream
        .text("SELECT concat(count(*)) FROM outbox")
        .await;
    assert_eq!(rows, "3");
}

async fn a_shops_own_names_and_bytes_arrive_whole(engine: Engine) {
    let mut feed = Feed::without_table(engine).await;
    let [wide, uuid, blob] = engine.pick(
        ["bigint unsigned", "binary(16)", "longblob"],
        ["numeric", "bytea", "bytea"],
    );
    feed.sql(&format!(
        "CREATE TABLE order_event (
             body {blob}, event_no {wide}, entity varchar(20), entity_id {uuid}, trace_parent text
         )"
    ))
    .await;
    feed.set("table", "order_event");
    feed.set("columns.id", "event_no");
    feed.set("columns.aggregatetype", "entity");
    feed.set("columns.aggregateid", "entity_id");
    feed.set("columns.payload", "body");
    feed.set("headers.traceparent", "trace_parent");
    feed.shop
        .env
        .remove("WAYPOST_OUTBOX__SOURCES__ORDERS__TOPIC_PREFIX");
    feed.set(
        "topic",
        &format!("{}.orders.${{routedByValue}}", feed.shop.name),
    );

    // The key ends in zeros, which MySQL's log leaves out. The body is stored out of line.
    let mut random = fastrand::Rng::with_seed(1);
    let body = Vec::from_iter((0..300_000).map(|_| random.u8(..)));
    let bytes = |hex: &str| engine.pick(format!("x'{hex}'"), format!("'\\x{hex}'"));
    let insert = |id: &str, trace: &str| {
        let body = bytes(&hex::encode(&body));
        let key = bytes("0123456789abcdef0123456789ab0000");
        format!("INSERT INTO order_event VALUES ({body}, {id}, 'order', {key}, {trace})")
    };
    feed.sql(&insert("9007199254740993", "'00-주문-01'")).await;
    let _worker = feed.start().await;
    feed.sql(&insert("18446744073709551615", "NULL")).await;

    let sent = feed.topic.take(2).await;
    let headers = [
        json!({"id": "9007199254740993", "sequence": "1", "traceparent": "00-주문-01"}),
        json!({"id": "18446744073709551615", "sequence": "2"}),
    ];
    for (message, headers) in sent.iter().zip(headers) {
        assert_eq!(json!(message.headers), headers);
        assert_eq!(message.key, "01234567-89ab-cdef-0123-456789ab0000");
        assert!(message.bytes == body);
    }

    feed.until_read(2).await;
    let replay = feed.shop.ask(&["replay", "orders", "--from", "1h"]).await;
    assert_eq!(replay["count"], 2);
    assert!(feed.topic.take(2).await == sent);
}

async fn columns_may_change_while_no_worker_runs(engine: Engine) {
    let feed = Feed::new(engine).await;
    stop(feed.start().await).await;

    let first = engine.pick("FIRST", "");
    let changes = [
        format!("ALTER TABLE outbox ADD tenant varchar(255) DEFAULT 'x' {first}"),
        "ALTER TABLE outbox DROP tenant, ADD region varchar(255) DEFAULT 'y'".into(),
        format!("ALTER TABLE outbox ADD version int {first}"),
        "ALTER TABLE outbox RENAME COLUMN region TO zone".into(),
    ];
    for (number, change) in (1..).zip(changes) {
        feed.emit("k", number).await;
        feed.sql(&change).await;
    }
    feed.emit("k", 5).await;
    let _worker = feed.start().await;

    feed.expect(&["k=1", "k=2", "k=3", "k=4", "k=5"]).await;
    feed.sql("ALTER TABLE outbox DROP version").await;
    feed.emit("k", 6).await;
    feed.expect(&["k=6"]).await;
}

async fn a_kill_in_a_large_transaction_loses_nothing_and_keeps_the_numbers(engine: Engine) {
    const COUNT: usize = 30_000;
    let feed = Feed::new(engine).await;
    feed.set_position(&["now"]).await;
    feed.sql(&format!(
        "INSERT INTO outbox SELECT concat(n), 'order', 'k', repeat('x', 99), '0' FROM {} ORDER BY n",
        engine.numbers(COUNT)
    ))
    .await;

    let worker = feed.shop.spawn("relay", &[]);
    feed.shop.until_count("feed WHERE seq > 0", 1).await;
    worker.signal("KILL");
    feed.shop.sql("UPDATE feed SET lease_until = now()").await;
    let _successor = feed.shop.spawn("relay", &[]);

    let mut seen = BTreeSet::new();
    while seen.len() < COUNT {
        let headers = feed.topic.next().await.headers;
        assert_eq!(headers["sequence"], headers["id"]);
        let number: usize = headers["id"].parse().unwrap();
        assert!(
            !seen.insert(number) || number == seen.len(),
            "{number} came early"
        );
    }
}

async fn rows_that_were_there_first_are_sent_once_or_not_at_all(engine: Engine) {
    let mut feed = Feed::new(engine).await;
    feed.emit("old", 2).await;
    feed.emit("old", 1).await;
    feed.set("existing_rows", "skip");
    let worker = feed.start().await;
    feed.emit("new", 1).await;
    feed.expect(&["new=1"]).await;
    stop(worker).await;

    // What is written after the position, and before the copy, is in both the table and the log.
    feed.set("order_by", "id");
    let said = feed.set_position(&["now", "--existing-rows"]).await;
    said.says("are sent first");
    feed.sql(&format!(
        "{} DELETE FROM outbox WHERE id = 'old-3'",
        event("old", 3)
    ))
    .await;
    feed.emit("old", 4).await;
    let _worker = feed.start().await;
    feed.emit("last", 1).await;

    feed.expect(&["new=1", "old=1", "old=2", "old=3", "old=4", "last=1"])
        .await;
    feed.until_caught_up().await;
    assert!(!feed.status().await["position"].text().is_empty());
}
