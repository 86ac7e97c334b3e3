//! Servers of a test's own, which it may stop and restart.

use std::{path::PathBuf, process::Command};

use super::root;

pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

pub struct Servers {
    instance: String,
    pub kafka_properties: String,
}

impl Servers {
    pub async fn start(service: &str, kafka_properties: &str) -> Self {
        let servers = Self {
            instance: format!("test-{}", fastrand::u32(..)),
            kafka_properties: kafka_properties.into(),
        };
        servers.stack(&["start", service]).await;
        servers
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(root().join("scripts/stack"));
        command
            .args(args)
            .env("STACK_INSTANCE", &self.instance)
            .env("STACK_KAFKA_PROPERTIES", &self.kafka_properties);
        command
    }

    pub async fn stack(&self, args: &[&str]) {
        let mut command = self.command(args);
        let output = tokio::task::spawn_blocking(move || command.output().unwrap())
            .await
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }

    pub fn folder(&self) -> PathBuf {
        root().join(".stack/run").join(&self.instance)
    }

    pub fn address(&self, service: &str) -> String {
        Self::address_in(&self.instance, service)
    }

    /// `main` is the stack that all tests share.
    pub fn address_in(instance: &str, service: &str) -> String {
        let ports = std::fs::read_to_string(root().join(".stack/run").join(instance).join("ports"))
            .unwrap();
        format!(
            "127.0.0.1:{}",
            ports
                .lines()
                .find_map(|line| line.strip_prefix(service)?.strip_prefix(' '))
                .unwrap()
        )
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        let _ = self.command(&["wipe"]).output();
    }
}
