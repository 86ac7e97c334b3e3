//! A Redis master, its replica, and a Sentinel that watches them.

use std::{
    cell::RefCell,
    process::{Command, Stdio},
    time::Duration,
};

use redis::AsyncConnectionConfig;

use crate::{Daemon, Proxy, free_port, redis_command, until, until_listening};

const DATA_SERVER: &str = r#"
    save ""
    appendonly yes
    requirepass secret
    masterauth secret
    repl-diskless-sync-delay 0"#;

/// Its servers are killed when it is dropped.
pub struct RedisGroup {
    /// The two data servers, either of which may be the master, and then the Sentinel.
    ports: [u16; 3],
    servers: RefCell<[Option<Daemon>; 3]>,
    folder: tempfile::TempDir,
}

const SENTINEL: usize = 2;

impl RedisGroup {
    /// Returns once a failover would work.
    pub async fn start() -> Self {
        let group = Self {
            ports: std::array::from_fn(|_| free_port()),
            servers: RefCell::default(),
            folder: tempfile::tempdir().unwrap(),
        };
        let master = group.ports[0];
        let watching = format!(
            "sentinel monitor shop 127.0.0.1 {master} 1
             sentinel auth-pass shop secret
             sentinel down-after-milliseconds shop 2000
             sentinel failover-timeout shop 5000"
        );
        let following = format!("{DATA_SERVER}\nreplicaof 127.0.0.1 {master}");
        for (server, settings) in [DATA_SERVER, &following, &watching].iter().enumerate() {
            let folder = group.folder.path().join(server.to_string());
            std::fs::create_dir(&folder).unwrap();
            let port = group.ports[server];
            let settings = format!(
                "bind 127.0.0.1\nport {port}\ndir {}\n{settings}",
                folder.display()
            );
            std::fs::write(folder.join("redis.conf"), settings).unwrap();

            // The Sentinel learns of the replica from the master, and asks only now and then.
            if server == SENTINEL {
                group
                    .until_answer_has(0, "INFO replication", "state=online")
                    .await;
            }
            group.launch(server).await;
        }
        group.until_in_step().await;
        group
    }

    /// The `redis_url` setting that goes through the Sentinel.
    pub fn url(&self) -> String {
        sentinel_url(self.ports[SENTINEL])
    }

    /// A proxy to each server, and the setting that reaches them all through those.
    pub fn proxies(&self) -> (Vec<Proxy>, String) {
        let proxies = self
            .ports
            .map(|port| Proxy::to(&format!("127.0.0.1:{port}")));
        let line = |port: u16| format!("\n{port}\r").into_bytes();
        for server in 0..SENTINEL {
            proxies[SENTINEL].rename(line(self.ports[server]), line(proxies[server].port));
        }
        let url = sentinel_url(proxies[SENTINEL].port);
        (proxies.into(), url)
    }

    /// Which data server the Sentinel names.
    pub async fn master(&self) -> usize {
        let mut master = None;
        until("the Sentinel names a master", async || {
            let answer = self
                .ask(SENTINEL, "SENTINEL get-master-addr-by-name shop")
                .await;
            let is_named = |server: &usize| answer.contains(&self.ports[*server].to_string());
            master = (0..SENTINEL).find(is_named);
            master.is_some()
        })
        .await;
        master.unwrap()
    }

    /// Starts a server from the files that it left.
    pub async fn launch(&self, server: usize) {
        let mut command = Command::new("redis-server");
        command.arg(self.folder.path().join(format!("{server}/redis.conf")));
        command.args((server == SENTINEL).then_some("--sentinel"));
        self.servers.borrow_mut()[server] = Some(Daemon::spawn(command.stdout(Stdio::null())));
        until_listening(self.ports[server]).await;
    }

    /// As `kill -9` does.
    pub fn kill(&self, server: usize) {
        self.servers.borrow_mut()[server] = None;
    }

    /// Has the Sentinel replace a master that is alive, and goes on taking writes for a while.
    pub async fn fail_over(&self) {
        let old = self.master().await;
        self.until_answer_has(SENTINEL, "SENTINEL failover shop", "ok")
            .await;
        self.until_replaced(old).await;
    }

    /// Waits until the Sentinel names the other data server.
    pub async fn until_replaced(&self, old: usize) {
        until("there is a new master", async || self.master().await != old).await;
    }

    /// Waits until the master has a replica that the Sentinel could promote.
    pub async fn until_in_step(&self) {
        until("the replica is in step", async || {
            let master = self.master().await;
            let replicas = self.ask(SENTINEL, "SENTINEL replicas shop").await;
            let is_known = replicas.contains(&self.ports[1 - master].to_string());
            let replication = self.ask(master, "INFO replication").await;
            is_known && !replicas.contains("s_down") && replication.contains("state=online")
        })
        .await;
    }

    /// Gives a server a command until it takes it.
    pub async fn tell(&self, server: usize, command: &str) {
        self.until_answer_has(server, command, "ok").await;
    }

    /// A server's reply, or `None` if it gives none in a second.
    pub async fn query<T: redis::FromRedisValue>(&self, server: usize, command: &str) -> Option<T> {
        let login = if server == SENTINEL { "" } else { ":secret@" };
        let client =
            redis::Client::open(format!("redis://{login}127.0.0.1:{}", self.ports[server]));
        let config =
            AsyncConnectionConfig::new().set_response_timeout(Some(Duration::from_secs(1)));
        let client = client.unwrap();
        let connecting = client.get_multiplexed_async_connection_with_config(&config);
        let mut connection = connecting.await.ok()?;
        redis_command(command)
            .query_async(&mut connection)
            .await
            .ok()
    }

    async fn ask(&self, server: usize, command: &str) -> String {
        let answer: Option<redis::Value> = self.query(server, command).await;
        answer
            .map(|answer| format!("{answer:?}"))
            .unwrap_or_default()
    }

    async fn until_answer_has(&self, server: usize, command: &str, words: &str) {
        let what = format!("{command} gives {words}");
        until(&what, async || {
            self.ask(server, command).await.contains(words)
        })
        .await;
    }
}

fn sentinel_url(port: u16) -> String {
    format!("redis+sentinel://:secret@127.0.0.1:{port}/shop")
}
