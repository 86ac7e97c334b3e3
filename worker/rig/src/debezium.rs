//! Real Debezium on Kafka Connect, with its outbox router, reading one table.

use std::{
    fs::File,
    process::{Child, Command},
};

use super::{Servers, Shop, free_port, root, until};

/// More than it needs, for a test that is not about memory.
const AMPLE_HEAP_MEGABYTES: usize = 512;
const CONNECTOR: &str = "peer";
/// In the checkout.
const LOG: &str = ".stack/run/main/debezium.log";

/// Killed when dropped.
pub struct Debezium {
    pub child: Child,
    /// Of the connector, in Connect's REST API.
    pub url: String,
    /// Of its replication slot, and of its publication.
    name: String,
    database_url: String,
}

impl Debezium {
    pub fn is_installed() -> bool {
        root().join(".stack/connect.version").exists()
    }

    /// Routes the namespace's `table` to `<namespace>.peer.<aggregatetype>`, and returns once it
    /// is streaming.
    pub async fn start(shop: &Shop, table: &str) -> Self {
        Self::start_with_heap(shop, table, AMPLE_HEAP_MEGABYTES)
            .await
            .unwrap_or_else(|| panic!("Debezium exited; see {LOG}"))
    }

    /// `None` if it exits before it is streaming, as it does when it runs out of memory.
    pub async fn start_with_heap(shop: &Shop, table: &str, heap_megabytes: usize) -> Option<Self> {
        let port = free_port();
        let worker = shop.file("worker.properties", worker_properties(shop, port));
        let connector = shop.file("connector.properties", connector_properties(shop, table));
        let log = File::create(root().join(LOG)).unwrap();
        let child = Command::new(root().join(".stack/tools/lib/jvm/bin/java"))
            .arg(format!("-Xms{heap_megabytes}m"))
            .arg(format!("-Xmx{heap_megabytes}m"))
            // Otherwise one thread dies, and the process lives on without relaying anything.
            .arg("-XX:+ExitOnOutOfMemoryError")
            .arg("-cp")
            .arg(root().join(".stack/connect/*"))
            .arg("org.apache.kafka.connect.cli.ConnectStandalone")
            .args([worker, connector])
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap();
        let mut debezium = Self {
            child,
            url: format!("http://127.0.0.1:{port}/connectors/{CONNECTOR}"),
            name: shop.name.clone(),
            database_url: shop.env["WAYPOST_DATABASE_URL"].clone(),
        };

        let streaming_slots = format!(
            "pg_replication_slots
             WHERE slot_name = '{}' AND active AND confirmed_flush_lsn IS NOT NULL",
            shop.name
        );
        until("Debezium is streaming", async || {
            debezium.has_exited() || shop.count(&streaming_slots).await == 1
        })
        .await;
        (!debezium.has_exited()).then_some(debezium)
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }
}

/// Java ignores the indentation of a property.
fn worker_properties(shop: &Shop, port: u16) -> String {
    let brokers = &shop.env["WAYPOST_KAFKA_BROKERS"];
    let folder = shop.folder.path().display();
    format!(
        "bootstrap.servers={brokers}
         listeners=http://127.0.0.1:{port}
         plugin.discovery=service_load
         offset.storage.file.filename={folder}/offsets
         offset.flush.interval.ms=5000

         # Strings skip the JSON converter's parsing, so this is its fastest set-up.
         key.converter=org.apache.kafka.connect.storage.StringConverter
         value.converter=org.apache.kafka.connect.storage.StringConverter

         # The promises that Waypost's producer makes, in large compressed batches.
         producer.acks=all
         producer.enable.idempotence=true
         producer.linger.ms=10
         producer.batch.size=524288
         producer.compression.type=lz4"
    )
}

fn connector_properties(shop: &Shop, table: &str) -> String {
    let namespace = &shop.name;
    let postgres = Servers::address_in("main", "postgres");
    let (host, port) = postgres.split_once(':').unwrap();
    format!(
        "name={CONNECTOR}
         connector.class=io.debezium.connector.postgresql.PostgresConnector
         topic.prefix={namespace}

         database.hostname={host}
         database.port={port}
         database.user=waypost
         database.password=none
         database.dbname=postgres

         # Only the rows that are inserted into the one table from now on.
         plugin.name=pgoutput
         slot.name={namespace}
         publication.name={namespace}
         publication.autocreate.mode=filtered
         table.include.list={namespace}.{table}
         snapshot.mode=no_data
         skipped.operations=u,d,t
         tombstones.on.delete=false

         # Tuned for speed.
         max.batch.size=8192
         max.queue.size=32768
         poll.interval.ms=10
         extended.headers.enabled=false

         transforms=outbox
         transforms.outbox.type=io.debezium.transforms.outbox.EventRouter
         transforms.outbox.route.topic.replacement={namespace}.peer.${{routedByValue}}"
    )
}

impl Drop for Debezium {
    /// A slot that is left behind keeps all WAL until the disk is full.
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();

        let name = &self.name;
        let clean_up = format!(
            "SELECT pg_terminate_backend(active_pid, 5000)
             FROM pg_replication_slots
             WHERE slot_name = '{name}';

             SELECT pg_drop_replication_slot(slot_name)
             FROM pg_replication_slots
             WHERE slot_name = '{name}';

             DROP PUBLICATION IF EXISTS {name}"
        );
        let _ = Command::new("psql")
            .args([&self.database_url, "--command", &clean_up])
            .output();
    }
}
