//! The things that go wrong in a run, and how each is put right.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Chaos, WORKERS};
use crate::{Json, Proxy, Trouble};

/// The longest that a fault lasts, in milliseconds. It is more than any lease, and more than status
/// is given to show a problem.
const LONGEST_MS: u64 = 22_000;

/// A server that workers depend on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Server {
    Postgres,
    Redis,
    Kafka,
    Search,
    MySql,
}

/// Something that goes wrong, and is then put right.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// A worker is killed, and another is started at its address.
    Kill,
    /// A worker is stopped, often for longer than a lease.
    Freeze,
    /// A server is stopped cleanly, and started.
    Restart(Server),
    /// A server gets `kill -9`, and is started.
    Crash(Server),
    /// Redis loses all it has.
    FlushRedis,
    /// Redis is at its `maxmemory`.
    FullRedis,
    /// The Sentinel replaces a master that is dead, or one that is alive.
    Failover,
    /// Connections made meanwhile are read-only, and stay so.
    ReadOnly,
    /// One of the indices takes no writes.
    BlockIndex,
    /// On the way to a server, from one worker or from all.
    Network(Weather, Server),
    /// One worker hears nothing from any server.
    CutOff,
}

/// What the network does.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Weather {
    Silence,
    /// Only the connections that are open fall silent.
    StaleConnections,
    LostReplies,
    Resets,
    Delay,
}

impl Fault {
    /// Whether a proxy causes it.
    pub fn is_of_network(self) -> bool {
        matches!(self, Self::Network(..) | Self::CutOff)
    }
}

impl Server {
    fn service(self) -> &'static str {
        match self {
            Self::Postgres => "postgres",
            Self::Redis => "redis",
            Self::Kafka => "kafka",
            Self::Search => "search",
            Self::MySql => "mysql",
        }
    }
}

impl Chaos {
    /// Lets the load run a little, causes the fault, and returns once it has been put right.
    pub(super) async fn cause(&self, fault: Fault) {
        self.pause(2000).await;
        let victim = &self.seats[self.below(WORKERS)];
        match fault {
            Fault::Kill => {
                victim.worker.borrow().signal("KILL");
                self.pause(1500).await;
                victim.refill(&self.shop);
            }
            Fault::Freeze => {
                victim.worker.borrow().signal("STOP");
                self.pause(LONGEST_MS).await;
                victim.worker.borrow().signal("CONT");
            }
            Fault::Restart(Server::Redis) | Fault::Crash(Server::Redis) => {
                self.restart_redis(fault).await;
            }
            Fault::Restart(server) => {
                self.servers.stack(&["stop", server.service()]).await;
                self.servers.stack(&["start", server.service()]).await;
            }
            Fault::Crash(server) => self.servers.crash_and_start(server.service()).await,
            Fault::FlushRedis => self.redis.tell(self.redis.master().await, "FLUSHALL").await,
            Fault::FullRedis => {
                let master = self.redis.master().await;
                self.redis.tell(master, "CONFIG SET maxmemory 1").await;
                self.pause(LONGEST_MS).await;
                self.redis.tell(master, "CONFIG SET maxmemory 0").await;
            }
            Fault::Failover => self.fail_over().await,
            Fault::ReadOnly => {
                self.shop.start_read_only("postgres").await;
                self.pause(LONGEST_MS).await;
                self.shop.end_read_only("postgres").await;
            }
            Fault::BlockIndex => self.block_an_index().await,
            Fault::Network(weather, server) => {
                let proxies = match self.below(2) {
                    0 => victim.proxies(Some(server)).collect(),
                    _ => Vec::from_iter(self.seats.iter().flat_map(|it| it.proxies(Some(server)))),
                };
                self.spoil(&proxies, weather).await;
            }
            Fault::CutOff => {
                let proxies: Vec<_> = victim.proxies(None).collect();
                self.spoil(&proxies, Weather::Silence).await;
            }
        }
    }

    async fn spoil(&self, proxies: &[&Proxy], weather: Weather) {
        let trouble = match weather {
            Weather::StaleConnections => {
                proxies.iter().for_each(|it| it.silence_open_connections());
                return self.pause(3000).await;
            }
            Weather::Silence => Trouble::Silence,
            Weather::LostReplies => Trouble::LostReplies,
            Weather::Resets => Trouble::Resets,
            Weather::Delay => Trouble::Delay(Duration::from_millis(self.below(1500) as u64)),
        };
        proxies.iter().for_each(|it| it.cause(trouble.clone()));
        self.pause(LONGEST_MS).await;
        proxies.iter().for_each(|it| it.heal());
    }

    async fn restart_redis(&self, fault: Fault) {
        let master = self.redis.master().await;
        if let Fault::Restart(_) = fault {
            self.redis.query::<()>(master, "SHUTDOWN").await;
        }
        self.redis.kill(master);
        self.redis.launch(master).await;
        self.redis.until_in_step().await;
    }

    async fn fail_over(&self) {
        if self.below(2) == 0 {
            self.redis.fail_over().await;
        } else {
            let old = self.redis.master().await;
            self.redis.kill(old);
            self.redis.until_replaced(old).await;
            self.redis.launch(old).await;
        }
        self.redis.until_in_step().await;
    }

    async fn block_an_index(&self) {
        let indices = self.shop.engine("GET", "{}*/_alias", Value::Null).await;
        let names: Vec<_> = indices.members().keys().collect();
        let path = format!("{}/_settings", names[self.below(names.len())]);
        let block = |block: Value| json!({"index.blocks.write": block});
        self.shop.engine("PUT", &path, block(true.into())).await;
        self.pause(LONGEST_MS).await;
        self.shop.engine("PUT", &path, block(Value::Null)).await;
    }
}
