//! Real Debezium on Kafka Connect, with its outbox router, reading one outbox.

use std::{
    fs::File,
    process::{Child, Command},
};

use super::{Engine, Shop, Upstream, free_port, root, servers::QUICK_JVM, until};

/// More than it needs, for a test that is not about memory.
const AMPLE_HEAP_MEGABYTES: usize = 512;
const CONNECTOR: &str = "peer";
/// Killed when dropped.
pub struct Debezium {
    pub child: Child,
    /// Of the connector, in Connect's REST API.
    pub url: String,
}

impl Debezium {
    pub fn is_installed() -> bool {
        root().join(".stack/connect-mysql.version").exists()
    }

    /// Routes the table `outbox` to `<namespace>.peer.<aggregatetype>`, and returns once it is
    /// streaming.
    pub async fn start(shop: &Shop, upstream: &Upstream) -> Self {
        Self::launch(shop, upstream, AMPLE_HEAP_MEGABYTES, &[QUICK_JVM])
            .await
            .expect("Debezium exited; see .stack/run/main/debezium-*.log")
    }

    /// `None` if it exits before it is streaming, as it does when it runs out of memory.
    pub async fn start_with_heap(
        shop: &Shop,
        upstream: &Upstream,
        heap_megabytes: usize,
    ) -> Option<Self> {
        Self::launch(shop, upstream, heap_megabytes, &[]).await
    }

    async fn launch(
        shop: &Shop,
        upstream: &Upstream,
        heap_megabytes: usize,
        jvm_options: &[&str],
    ) -> Option<Self> {
        let service = upstream.engine.service();
        let port = free_port();
        let worker = shop.file("worker.properties", worker_properties(shop, port));
        let connector = shop.file("connector.properties", connector_properties(upstream));
        let log_path = root().join(format!(".stack/run/main/debezium-{service}.log"));
        let log = File::create(&log_path).unwrap();
        let child = Command::new(root().join(".stack/tools/lib/jvm/bin/java"))
            .arg(format!("-Xms{heap_megabytes}m"))
            .arg(format!("-Xmx{heap_megabytes}m"))
            // Otherwise one thread dies, and the process lives on without relaying anything.
            .arg("-XX:+ExitOnOutOfMemoryError")
            .args(jvm_options)
            .arg("-cp")
            .arg(root().join(format!(".stack/connect-{service}/*")))
            .arg("org.apache.kafka.connect.cli.ConnectStandalone")
            .args([worker, connector])
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap();
        let mut debezium = Self {
            child,
            url: format!("http://127.0.0.1:{port}/connectors/{CONNECTOR}"),
        };

        let streaming = upstream
            .engine
            .pick("Keepalive thread is running", "Processing messages");
        until("Debezium is streaming", async || {
            debezium.has_exited()
                || std::fs::read_to_string(&log_path)
                    .unwrap()
                    .contains(streaming)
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

fn connector_properties(upstream: &Upstream) -> String {
    let name = &upstream.name;
    let user = upstream.admin();
    let (host, port) = upstream.address.split_once(':').unwrap();
    let particular = match upstream.engine {
        Engine::MySql => format!(
            "connector.class=io.debezium.connector.mysql.MySqlConnector
             database.server.id={}
             database.include.list={name}
             table.include.list={name}.outbox
             snapshot.locking.mode=none
             include.schema.changes=false
             schema.history.internal=io.debezium.relational.history.MemorySchemaHistory
             schema.history.internal.store.only.captured.databases.ddl=true",
            fastrand::u32(100_000..1 << 30)
        ),
        Engine::Postgres => format!(
            "connector.class=io.debezium.connector.postgresql.PostgresConnector
             database.password=none
             database.dbname={name}
             table.include.list=public.outbox
             plugin.name=pgoutput
             slot.name={name}
             publication.autocreate.mode=filtered"
        ),
    };
    format!(
        "name={CONNECTOR}
         topic.prefix={name}
         database.hostname={host}
         database.port={port}
         database.user={user}
         {particular}

         # Only the rows that are inserted from now on.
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
         transforms.outbox.route.topic.replacement={name}.peer.${{routedByValue}}"
    )
}

impl Drop for Debezium {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
