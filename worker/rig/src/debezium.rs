//! Real Debezium on Kafka Connect, with its outbox router, reading one table.

use std::process::{Child, Command};

use super::{Servers, Shop, root};

pub struct Debezium {
    pub child: Child,
    /// Of the connector, in Connect's REST API.
    pub url: String,
    name: String,
    database_url: String,
}

impl Debezium {
    pub fn is_installed() -> bool {
        root().join(".stack/connect.version").exists()
    }

    /// Routes the namespace's `table` to `<namespace>.peer.<aggregatetype>`, and returns once it is streaming.
    pub async fn start(shop: &Shop, table: &str) -> Self {
        let (name, folder) = (&shop.name, shop.folder.path().display());
        let port = super::free_port();
        // Strings skip the JSON converter's parsing, so this is its fastest set-up.
        let worker = format!(
            "bootstrap.servers={}\nlisteners=http://127.0.0.1:{port}\noffset.storage.file.filename={folder}/offsets\nplugin.discovery=service_load
key.converter=org.apache.kafka.connect.storage.StringConverter\nvalue.converter=org.apache.kafka.connect.storage.StringConverter
producer.acks=all\nproducer.enable.idempotence=true\nproducer.linger.ms=10\nproducer.batch.size=524288\nproducer.compression.type=lz4
offset.flush.interval.ms=5000",
            shop.env["WAYPOST_KAFKA_BROKERS"]
        );
        let connector = format!(
            "name=peer\nconnector.class=io.debezium.connector.postgresql.PostgresConnector\ndatabase.hostname={}\ndatabase.user=waypost
database.password=none\ndatabase.dbname=postgres\ntopic.prefix={name}\nplugin.name=pgoutput\nslot.name={name}\npublication.name={name}
publication.autocreate.mode=filtered\ntable.include.list={name}.{table}\nsnapshot.mode=no_data\nskipped.operations=u,d,t\ntombstones.on.delete=false
max.batch.size=8192\nmax.queue.size=32768\npoll.interval.ms=10\nextended.headers.enabled=false
transforms=outbox\ntransforms.outbox.type=io.debezium.transforms.outbox.EventRouter
transforms.outbox.route.topic.replacement={name}.peer.${{routedByValue}}",
            Servers::address_in("main", "postgres").replace(':', "\ndatabase.port=")
        );
        let stack = root().join(".stack");
        let mut java = Command::new(stack.join("tools/lib/jvm/bin/java"));
        java.args(["-Xms512m", "-Xmx512m", "-cp"])
            .arg(stack.join("connect/*"))
            .arg("org.apache.kafka.connect.cli.ConnectStandalone");
        java.args([
            shop.file("worker.properties", worker),
            shop.file("connector.properties", connector),
        ]);
        let log = std::fs::File::create(stack.join("run/main/debezium.log")).unwrap();
        let child = java
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap();
        let url = format!("http://127.0.0.1:{port}/connectors/peer");
        let debezium = Self {
            child,
            url,
            name: name.clone(),
            database_url: shop.env["WAYPOST_DATABASE_URL"].clone(),
        };
        shop.until_count(
            &format!("pg_replication_slots WHERE slot_name = '{name}' AND active AND confirmed_flush_lsn IS NOT NULL"),
            1,
        )
        .await;
        debezium
    }
}

impl Drop for Debezium {
    /// A slot that is left behind keeps all WAL until the disk is full.
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        let slot = format!(
            "FROM pg_replication_slots WHERE slot_name = '{}'",
            self.name
        );
        let sql = format!(
            "SELECT pg_terminate_backend(active_pid, 5000) {slot}; SELECT pg_drop_replication_slot(slot_name) {slot}; DROP PUBLICATION {}",
            self.name
        );
        let _ = Command::new("psql")
            .args([&self.database_url, "--command", &sql])
            .output();
    }
}
