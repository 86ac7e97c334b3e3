//! What is particular to MySQL's log.

use rig::Engine::MySql;
use serde_json::json;

use super::{Feed, event, stop};

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn rotations_compression_and_two_phase_commits_lose_and_repeat_nothing() {
    let feed = Feed::new(MySql).await;
    let worker = feed.start().await;
    let xa = |id: &str, key| {
        let id = format!("'{}{id}'", feed.shop.name);
        format!(
            "XA START {id}; {} XA END {id}; XA PREPARE {id}",
            event(key, 1)
        )
    };

    feed.sql(&format!("{} FLUSH BINARY LOGS", event("rotated", 1)))
        .await;
    feed.sql(&format!(
        "SET binlog_transaction_compression = ON; BEGIN; {} {} COMMIT",
        event("packed", 1),
        event("packed", 2)
    ))
    .await;
    // Beside a statement that cannot be rolled back, what is undone stays in the log.
    feed.sql(&format!(
        "BEGIN; {} SAVEPOINT s; {} CREATE TEMPORARY TABLE t (n int); ROLLBACK TO s; COMMIT",
        event("kept", 1),
        event("undone", 1)
    ))
    .await;
    let mut sessions = [feed.upstream.session().await, feed.upstream.session().await];
    sessions[0].sql(&xa("a", "prepared")).await;
    sessions[1].sql(&xa("b", "abandoned")).await;
    feed.emit("between", 1).await;
    feed.expect(&["rotated=1", "packed=1", "packed=2", "kept=1", "between=1"])
        .await;

    stop(worker).await;
    sessions[1]
        .sql(&format!("XA ROLLBACK '{}b'", feed.shop.name))
        .await;
    sessions[0]
        .sql(&format!("XA COMMIT '{}a'", feed.shop.name))
        .await;
    feed.emit("last", 1).await;
    let _worker = feed.start().await;
    feed.expect(&["prepared=1", "last=1"]).await;
    feed.until_caught_up().await;
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_value_reads_the_same_from_the_table_and_from_the_log() {
    let mut feed = Feed::without_table(MySql).await;
    feed.sql(
        "CREATE TABLE outbox (
             id bigint AUTO_INCREMENT PRIMARY KEY, place point, flags set('a'), born year,
             aggregatetype enum('coupon', 'order'), aggregateid char(90) CHARACTER SET euckr,
             type tinytext CHARACTER SET latin1, payload json, price decimal(20, 2),
             at datetime(3), stamp timestamp(6), day date, small mediumint, hidden int INVISIBLE,
             KEY ((lower(aggregateid)))
         ) AUTO_INCREMENT = 9007199254740993",
    )
    .await;
    for column in ["price", "at", "stamp", "day", "small"] {
        feed.set(&format!("headers.{column}"), column);
    }
    let insert = r#"
        SET time_zone = '+09:00';
        INSERT INTO outbox VALUES (
            NULL, POINT(1, 2), 'a', 2026, 'order', '주문', 'Café',
            JSON_OBJECT('n', 1.50, 'list', JSON_ARRAY(true, NULL, -70000, '줄\n"🎫"')), -12.30,
            '2026-08-14 09:00:00.120', '2026-08-14 09:00:00.000007', '2026-08-14', -5
        )"#;
    feed.sql(insert).await;
    let _worker = feed.start().await;
    feed.sql(insert).await;

    let sent = feed.topic.take(2).await;
    for (number, message) in (1u64..).zip(&sent) {
        let headers = json!({
            "id": (9_007_199_254_740_992 + number).to_string(), "sequence": number.to_string(),
            "type": "Café", "price": "-12.30", "small": "-5", "day": "2026-08-14",
            "at": "2026-08-14 09:00:00.120", "stamp": "2026-08-14 00:00:00.000007",
        });
        assert_eq!(json!(message.headers), headers);
        assert_eq!(message.key, "주문");
    }
    assert_eq!(sent[0].value, sent[1].value);
    let text = r#"{"n":1.50,"list":[true,null,-70000,"줄\n\"🎫\""]}"#;
    assert_eq!(String::from_utf8_lossy(&sent[1].bytes), text);
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_table_that_an_online_schema_change_swaps_in_is_followed() {
    let feed = Feed::new(MySql).await;
    let _worker = feed.start().await;

    feed.sql(&format!(
        "{} CREATE TABLE _new LIKE outbox; ALTER TABLE _new ADD tenant int FIRST;
         INSERT INTO _new SELECT 1, outbox.* FROM outbox;
         RENAME TABLE outbox TO _old, _new TO outbox; {}",
        event("k", 1),
        event("k", 2)
    ))
    .await;

    feed.expect(&["k=1", "k=2"]).await;
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn an_insert_that_the_log_does_not_have_whole_is_never_passed_over() {
    let feed = Feed::new(MySql).await;
    feed.sql("ALTER TABLE outbox ALTER type SET DEFAULT 'Usual'")
        .await;
    let _worker = feed.start().await;

    feed.sql(
        "SET binlog_row_image = MINIMAL;
         INSERT INTO outbox (id, aggregatetype, aggregateid) VALUES ('short', 'order', 'a')",
    )
    .await;
    feed.shop
        .until_count("feed_parked WHERE detail LIKE '%binlog_row_image%'", 1)
        .await;

    feed.sql(&format!("SET binlog_format = STATEMENT; {}", event("k", 1)))
        .await;
    feed.emit("k", 2).await;
    let problem = feed.shop.problem("was logged as a statement").await;
    assert!(
        problem.to_string().contains("set-position --source orders"),
        "{problem}"
    );

    feed.sql("DELETE FROM outbox WHERE id = 'short'").await;
    feed.set_position(&["now", "--existing-rows"]).await;
    feed.expect(&["k=1", "k=2"]).await;
}

#[tokio::test]
async fn what_cannot_be_read_is_refused_by_name() {
    let shop = rig::Shop::new().await;
    for (settings, words) in [
        (
            [
                "database_url=mariadb://relay@127.0.0.1/shop",
                "table=outbox",
            ],
            "MariaDB",
        ),
        (
            ["database_url=mysql://relay@127.0.0.1/shop", "read=table"],
            "only by its log",
        ),
        (
            [
                "database_url=mysql://relay:s3cret@127.0.0.1",
                "table=outbox",
            ],
            "names no database",
        ),
        (
            [
                "database_url=mysql://relay@127.0.0.1/shop?ssl-mode=on",
                "table=outbox",
            ],
            "verify_ca",
        ),
        (["read=table", "existing_rows=skip"], "need read = \"log\""),
    ] {
        let [first, second] =
            settings.map(|setting| format!("--set=outbox.sources.orders.{setting}"));
        let output = shop
            .admin(&["check", &first, &second])
            .await
            .exits(1)
            .says(words);
        assert!(!output.stderr.contains("s3cret"));
    }
}
