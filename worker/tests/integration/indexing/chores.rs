//! The work around a rebuild, when several workers share it or one stops.

use futures_util::future::join_all;
use rig::{Shop, needs, until};

use super::{assert_index_equals_database, indexer_freezing_at, shop, until_phase};

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn several_workers_clear_up_after_rebuilds_without_a_warning() {
    needs::kafka();
    let at_once = [
        ("indexing.keep_previous_hours", "0"),
        ("indexing.keep_parts_hours", "0"),
    ];
    let shop = shop(5, &at_once).await;
    let workers = join_all([(); 3].map(|()| shop.worker("relay,indexing"))).await;
    shop.caught_up().await;

    for runs in 1..=2 {
        shop.ask(&["reindex", "--wait"]).await;
        shop.until_count("search_index", 1).await;
        shop.until_count("rebuild WHERE parts_deleted", runs).await;
    }
    for worker in &workers {
        let log = worker.log();
        let is_false_alarm = |line: &str| line.contains("WARN") && line.contains("housekeeping");
        assert!(!log.lines().any(is_false_alarm), "{log}");
    }
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_loader_that_stops_with_parts_in_flight_leaves_them_to_the_next() {
    needs::kafka();
    let shop = shop(300, &[]).await;
    let _door = shop.worker("relay,search").await;
    let mut leaving = indexer_freezing_at(&shop, "rebuild:after-load").await;
    shop.caught_up().await;
    shop.ask(&["reindex"]).await;
    leaving.frozen().await;

    leaving.signal("TERM");
    leaving.signal("CONT");
    assert_eq!(leaving.exit_code().await, Some(0));
    assert!(shop.count("rebuild_part WHERE loaded IS NULL").await > 0);

    let _heir = shop.worker("indexing").await;
    assert_eq!(until_phase(&shop, "done").await["loaded"], 300);
    assert_index_equals_database(&shop).await;
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_deposed_driver_cannot_fail_its_successors_run() {
    needs::kafka();
    let shop = shop(5, &[]).await;
    let _door = shop.worker("relay,search").await;
    let deposed = indexer_freezing_at(&shop, "rebuild:before-verify").await;
    shop.caught_up().await;
    shop.ask(&["reindex"]).await;
    deposed.frozen().await;

    // The fence rises as it does for a successor, and the index will be found short.
    let lock = shop.key("lock:Full_Indexing_Lock");
    shop.tell_redis(&format!("EXPIRE {lock} 3600")).await;
    shop.sql("UPDATE rebuild SET fence = 10, expected = 99")
        .await;
    deposed.signal("CONT");

    // It fails the run only after it has taken the lease anew.
    until_phase(&shop, "failed").await;
    assert_eq!(shop.value("SELECT fence FROM rebuild").await, 11);
}

/// Whether a worker's scan is waiting for the table, and any transaction that it began before.
async fn is_scan_in_a_transaction(shop: &Shop, table: &str) -> bool {
    let waiting = format!(
        "pg_stat_activity JOIN pg_locks USING (pid)
         WHERE NOT granted AND relation = '{table}'::regclass"
    );
    until("the scan waits", async || shop.count(&waiting).await > 0).await;
    let idle = format!(
        "pg_stat_activity WHERE usename = '{}' AND state = 'idle in transaction'
         AND xact_start < (SELECT min(query_start) FROM {waiting})",
        shop.name
    );
    shop.count(&idle).await > 0
}

#[tokio::test]
async fn an_audit_and_a_check_of_holds_keep_no_transaction_open_while_they_scan() {
    let shop = shop(5, &[]).await;
    let url = shop.own_role().await;
    let env = [("WAYPOST_DATABASE_URL", url.as_str())];
    let _worker = shop.worker_with("holds,relay,indexing", &env).await;
    shop.caught_up().await;

    for (command, table) in [("audit", "product_version"), ("check-holds", "hold")] {
        let blocker = shop.lock_table(table).await;
        let watch = async {
            assert!(!is_scan_in_a_transaction(&shop, table).await, "{command}");
            blocker.rollback().await.unwrap();
        };
        let command = [command];
        let (receipt, ()) = tokio::join!(shop.ask(&command), watch);
        assert_eq!(receipt["count"], 0);
    }
}
