//! Servers of a test's own, which it may stop and restart.

use std::{
    net::TcpListener,
    path::PathBuf,
    process::Command,
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
};

use tokio::net::TcpStream;

use crate::{process, root, until};

/// A JVM that lives for one test would spend most of that time in its optimizing compiler.
pub(crate) const QUICK_JVM: &str = "-XX:TieredStopAtLevel=1";

/// Below those of `scripts/stack`, and below those that the kernel gives to any new socket. All
/// have five digits, as the kernel's do, since a proxy writes its own port over a server's.
const OWN_PORTS: std::ops::Range<u32> = 10_000..12_000;

/// A loopback port that nothing was listening on a moment ago, and that no other test is given.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| fastrand::u32(OWN_PORTS).into());
    let count = OWN_PORTS.end - OWN_PORTS.start;
    let next = |_| (OWN_PORTS.start + NEXT.fetch_add(1, Ordering::Relaxed) % count) as u16;
    let is_free = |port: &u16| TcpListener::bind(("127.0.0.1", *port)).is_ok();
    OWN_PORTS.map(next).find(is_free).expect("a port is free")
}

/// Waits until something accepts connections on a loopback port.
pub async fn until_listening(port: u16) {
    let accepts = async || TcpStream::connect(("127.0.0.1", port)).await.is_ok();
    until(&format!("port {port} is open"), accepts).await;
}

/// An instance of `scripts/stack`, which is stopped and deleted when this is dropped.
pub struct Servers {
    instance: String,
    /// Lines that are added to Kafka's settings each time it starts.
    pub kafka_properties: String,
}

impl Servers {
    /// A new instance with one service running. [`Self::stack`] can start more.
    pub async fn start(service: &str, kafka_properties: &str) -> Self {
        let mut servers = Self::idle().await;
        servers.kafka_properties = kafka_properties.into();
        servers.stack(&["start", service]).await;
        servers
    }

    /// A new instance that has its ports, and runs nothing yet.
    pub async fn idle() -> Self {
        let servers = Self {
            instance: format!("test-{}", fastrand::u32(..)),
            kafka_properties: String::new(),
        };
        servers.stack(&["status"]).await;
        servers
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(root().join("scripts/stack"));
        command
            .args(args)
            .env("STACK_INSTANCE", &self.instance)
            .env("STACK_KAFKA_PROPERTIES", &self.kafka_properties);
        for variable in ["JDK_JAVA_OPTIONS", "OPENSEARCH_JAVA_OPTS", "ES_JAVA_OPTS"] {
            command.env(variable, QUICK_JVM);
        }
        command
    }

    /// Runs `scripts/stack` on this instance. It must succeed.
    pub async fn stack(&self, args: &[&str]) {
        let output = process::run(self.command(args)).await;
        assert_eq!(output.code, 0, "{}", output.stderr);
    }

    /// Gives a service `kill -9`.
    pub async fn crash(&self, service: &str) {
        let pid = std::fs::read_to_string(self.folder().join(format!("{service}.pid"))).unwrap();
        let pid = pid.split_whitespace().next().unwrap();
        process::signal(pid.parse().unwrap(), "KILL");
        self.stack(&["stop", service]).await;
    }

    /// Gives a service `kill -9`, and starts it again.
    pub async fn crash_and_start(&self, service: &str) {
        self.crash(service).await;
        // PostgreSQL will not start until the children of the dead one have noticed.
        until(&format!("{service} starts"), async || {
            process::run(self.command(&["start", service])).await.code == 0
        })
        .await;
    }

    /// Where the instance keeps its data and logs.
    pub fn folder(&self) -> PathBuf {
        folder_of(&self.instance)
    }

    /// The `host:port` of a service, whether or not it is running.
    pub fn address(&self, service: &str) -> String {
        Self::address_in(&self.instance, service)
    }

    /// The `host:port` of a service in any instance. `main` is the one that all tests share.
    pub fn address_in(instance: &str, service: &str) -> String {
        let ports = std::fs::read_to_string(folder_of(instance).join("ports")).unwrap();
        let prefix = format!("{service} ");
        let port = ports.lines().find_map(|line| line.strip_prefix(&prefix));
        format!("127.0.0.1:{}", port.expect("the stack has such a service"))
    }

    /// The `database_url` setting for this instance.
    pub fn database_url(&self) -> String {
        format!("postgres://waypost@{}/postgres", self.address("postgres"))
    }

    /// The `redis_url` setting for this instance.
    pub fn redis_url(&self) -> String {
        format!("redis://{}", self.address("redis"))
    }

    /// The URL of a service that speaks HTTP.
    pub fn http_url(&self, service: &str) -> String {
        format!("http://{}", self.address(service))
    }
}

fn folder_of(instance: &str) -> PathBuf {
    root().join(".stack/run").join(instance)
}

impl Drop for Servers {
    fn drop(&mut self) {
        let _ = self.command(&["wipe"]).output();
    }
}
