//! MySQL servers that restart, fail over and forget their logs.

use rig::{Engine::MySql, Servers, until};

use super::{Feed, stop};

async fn purge_all_logs(feed: &Feed) {
    feed.sql("FLUSH BINARY LOGS").await;
    let newest = feed.upstream.text("SHOW BINARY LOGS").await;
    // A file stays for as long as the server thinks that a reader is in it.
    until("only the newest file is left", async || {
        feed.sql(&format!("PURGE BINARY LOGS TO '{newest}'")).await;
        let mut session = feed.upstream.session().await;
        session
            .try_sql(&format!("SHOW BINLOG EVENTS IN '{}'", previous(&newest)))
            .await
            .is_err()
    })
    .await;
}

fn previous(file: &str) -> String {
    let (name, number) = file.rsplit_once('.').unwrap();
    format!("{name}.{:06}", number.parse::<u32>().unwrap() - 1)
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn with_gtids_a_feed_follows_a_failover_and_without_them_it_never_skips() {
    let (primary, replica) = tokio::join!(Servers::start("mysql", ""), Servers::start("mysql", ""));
    let mut feed = Feed::at(MySql, primary.address("mysql")).await;
    feed.upstream.create_outbox().await;
    let worker = feed.start().await;
    feed.emit("k", 1).await;
    feed.expect(&["k=1"]).await;
    stop(worker).await;

    // The replica takes over with an event that the worker has not read.
    feed.emit("k", 2).await;
    let executed = feed.upstream.text("SELECT @@global.gtid_executed").await;
    let port = feed.upstream.text("SELECT concat(@@port)").await;
    feed.upstream.address = replica.address("mysql");
    let mut on_replica = feed.upstream.server_session().await;
    on_replica
        .sql(&format!(
            "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {port},
                 SOURCE_USER = 'root', SOURCE_AUTO_POSITION = 1;
             START REPLICA; DO WAIT_FOR_EXECUTED_GTID_SET('{executed}', 60);
             STOP REPLICA; RESET REPLICA ALL"
        ))
        .await;
    drop(primary);

    // Its certificate is its own, so it is trusted only where it is named.
    let url = feed.upstream.url();
    feed.set("database_url", &format!("{url}?ssl-mode=VERIFY_CA"));
    feed.shop
        .admin(&["doctor"])
        .await
        .exits(1)
        .says("certificate");
    let authority = replica.folder().join("mysql/ca.pem");
    feed.set(
        "database_url",
        &format!("{url}?ssl-mode=VERIFY_CA&ssl-ca={}", authority.display()),
    );
    let worker = feed.start().await;
    feed.emit("k", 3).await;
    feed.expect(&["k=2", "k=3"]).await;
    let readers = "SELECT connection_type FROM performance_schema.threads
                   WHERE processlist_command LIKE 'Binlog Dump%'";
    assert_eq!(feed.upstream.text(readers).await, "SSL/TLS");

    feed.emit("k", 4).await;
    replica.crash_and_start("mysql").await;
    feed.expect(&["k=4"]).await;

    // From here on there are only file positions, as by MySQL's default.
    for mode in ["ON_PERMISSIVE", "OFF_PERMISSIVE", "OFF"] {
        feed.sql(&format!("SET GLOBAL gtid_mode = {mode}")).await;
    }
    feed.emit("k", 5).await;
    feed.expect(&["k=5"]).await;
    stop(worker).await;

    feed.emit("lost", 1).await;
    purge_all_logs(&feed).await;
    feed.emit("k", 6).await;
    let _worker = feed.start().await;
    let problem = feed.shop.problem("has been purged").await.to_string();
    assert!(problem.contains("may be lost"), "{problem}");
    feed.shop
        .admin(&["doctor"])
        .await
        .exits(1)
        .says("set-position --source orders oldest");
    assert_eq!(feed.shop.count("feed WHERE seq = 5").await, 1);

    feed.set_position(&["oldest"]).await;
    feed.expect(&["k=6"]).await;
    feed.until_caught_up().await;
}
