//! PostgreSQL behind PgBouncer, where no session outlives its transaction.

use std::{os::unix::fs::MetadataExt, process::Command};

use rig::{Daemon, Servers, Shop, free_port, needs, until_listening};
use serde_json::json;

/// Starts PgBouncer in front of the shared PostgreSQL, and points the shop at it.
async fn put_behind_pooler(shop: &mut Shop) -> Daemon {
    let postgres = Servers::address_in("main", "postgres");
    let (server_host, server_port) = postgres.split_once(':').unwrap();
    let port = free_port();
    // As root it must be told to become someone else.
    let is_root = shop.folder.path().metadata().unwrap().uid() == 0;
    let user = if is_root { "user = nobody" } else { "" };

    // Round robin sends each transaction to another session than the last.
    let configuration = format!(
        "[databases]\n\
         * = host={server_host} port={server_port} user=waypost\n\
         [pgbouncer]\n\
         listen_addr = 127.0.0.1\n\
         listen_port = {port}\n\
         unix_socket_dir =\n\
         auth_type = any\n\
         pool_mode = transaction\n\
         default_pool_size = 4\n\
         server_round_robin = 1\n\
         {user}\n"
    );
    let file = shop.file("pgbouncer.ini", configuration);
    let pooler = Daemon::spawn(Command::new("pgbouncer").args(["--quiet", &file]));
    until_listening(port).await;

    let url = format!("postgres://waypost@127.0.0.1:{port}/postgres");
    shop.set("database_url", &url);
    pooler
}

#[tokio::test]
#[cfg_attr(
    any(feature = "no-kafka", feature = "no-pgbouncer"),
    ignore = "needs real Kafka and PgBouncer"
)]
async fn everything_works_behind_a_transaction_pooler() {
    needs::kafka();
    needs::pgbouncer();
    let mut shop = Shop::new().await;
    let _pooler = put_behind_pooler(&mut shop).await;

    // More runs than there are sessions, so that a lock left in one would be met again.
    for _ in 0..6 {
        shop.admin(&["migrate"]).await.exits(0);
    }
    let seed = ["seed", "--regions", "부산", "--days", "2"];
    shop.admin(&seed).await.exits(0);

    let worker = shop.worker("http,holds,relay,indexing").await;
    let second_relay = shop.worker("relay").await;
    shop.caught_up().await;
    assert_eq!(shop.ask(&["reindex", "--wait"]).await["phase"], "done");

    // A sale, as far as Kafka.
    let sku = shop.value("SELECT max(id) FROM sku").await;
    let items = json!([{"sku_id": sku, "quantity": 1}]);
    let hold = worker.api.hold("h", items, 60).await;
    assert_eq!(worker.api.pay(&hold, "p").await, "confirmed");
    let events = shop.events("hold").await.take(2).await;
    assert_eq!(events[1].headers["type"], "OrderConfirmed");

    // A retry could hide a failure, but not from the log.
    for log in [worker.log(), second_relay.log()] {
        assert!(!log.contains("PostgreSQL"), "{log}");
    }
}
