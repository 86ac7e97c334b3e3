//! Three workers under load, faults chosen by a seed, and then a check that shares no code with the worker.

mod check;
mod load;

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use futures_util::future::join_all;
use serde_json::json;

use self::load::Load;
use super::{DATE, Servers, Shop, Worker, free_port};

const ROLES: &str = "http,holds,relay,indexing,search,planning";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    Kill,
    /// Often for longer than a lease.
    Freeze,
    FlushRedis,
    Restart(&'static str),
}

pub struct Chaos {
    pub workers: RefCell<Vec<Worker>>,
    addresses: [String; 3],
    pub shop: Shop,
    servers: Servers,
    random: RefCell<fastrand::Rng>,
}

#[derive(Debug)]
pub struct Verdict {
    pub violations: Vec<String>,
    /// How much was done, by kind, so that a run which did nothing cannot pass for a clean one.
    pub work: Vec<(&'static str, i64)>,
}

impl Chaos {
    pub async fn new(seed: u64) -> Self {
        let servers = Servers::start("postgres", "").await;
        servers.stack(&["up"]).await;
        let [postgres, redis, kafka, search] =
            ["postgres", "redis", "kafka", "search"].map(|service| servers.address(service));
        let shop = Shop::with(&[
            (
                "database_url",
                &format!("postgres://waypost@{postgres}/postgres"),
            ),
            ("redis_url", &format!("redis://{redis}")),
            ("kafka_brokers", &kafka),
            ("search_url", &format!("http://{search}")),
            ("indexing.part_size", "50"),
            ("holds.check_secs", "20"),
        ])
        .await;
        shop.admin(&["seed", "--regions", "부산", "--days", "14"])
            .await
            .exits(0);
        let seats: Vec<_> = (1..=12).map(|seat| format!("A-{seat}")).collect();
        let skus = [
            json!({"id": "show", "date": DATE, "price": 500, "seats": seats}),
            json!({"id": "room", "date": DATE, "price": 900, "capacity": 10}),
        ];
        shop.import(&[
            json!({"id": "contested", "category": "performance", "name": "contested", "region": "서울", "skus": skus}),
        ])
        .await
        .exits(0);
        shop.sql(
            "CREATE TABLE counter AS SELECT key::text, 0 AS n FROM generate_series(0, 19) AS key",
        )
        .await;
        let addresses = [(); 3].map(|()| format!("127.0.0.1:{}", free_port()));
        let workers = join_all(addresses.iter().map(async |address| {
            shop.worker_with(ROLES, &[("WAYPOST_HTTP_LISTEN", address)])
                .await
        }))
        .await;
        shop.caught_up().await;
        Self {
            workers: workers.into(),
            addresses,
            shop,
            servers,
            random: fastrand::Rng::with_seed(seed).into(),
        }
    }

    async fn pause(&self, most_ms: u64) {
        let wait = self.random.borrow_mut().u64(most_ms / 10..most_ms);
        tokio::time::sleep(Duration::from_millis(wait)).await;
    }

    pub async fn inject(&self, fault: Fault) {
        self.pause(3000).await;
        let victim = self.random.borrow_mut().usize(..3);
        match fault {
            Fault::Kill => {
                self.workers.borrow()[victim].signal("KILL");
                self.pause(1500).await;
                self.workers.borrow_mut()[victim] = self
                    .shop
                    .spawn(ROLES, &[("WAYPOST_HTTP_LISTEN", &self.addresses[victim])]);
            }
            Fault::Freeze => {
                self.workers.borrow()[victim].signal("STOP");
                self.pause(16_000).await;
                self.workers.borrow()[victim].signal("CONT");
            }
            Fault::FlushRedis => redis::cmd("FLUSHALL")
                .exec_async(&mut self.shop.redis().await)
                .await
                .unwrap(),
            Fault::Restart(service) => {
                self.servers.stack(&["stop", service]).await;
                self.servers.stack(&["start", service]).await;
            }
        }
    }

    /// Keeps up the load until `trouble` ends, lets the workers settle, and checks every promise.
    pub async fn run(&self, trouble: impl Future<Output = ()>) -> Verdict {
        let (going, seed) = (Cell::new(true), self.random.borrow_mut().u64(..));
        let load = Load::new(&self.shop, &self.addresses, &going, seed);
        let trouble = async {
            trouble.await;
            going.set(false);
        };
        tokio::join!(biased; trouble, load.run());
        let mut verdict = check::verdict(&self.shop, &load).await;
        let died = self
            .workers
            .borrow_mut()
            .iter_mut()
            .filter_map(|worker| {
                worker
                    .has_exited()
                    .then(|| format!("a worker exited: {}", worker.log()))
            })
            .collect::<Vec<_>>();
        verdict.violations.extend(died);
        verdict
    }

    /// Takes out one guard: the trigger that announces a changed product.
    pub async fn remove_guard(&self) {
        self.shop
            .sql("ALTER TABLE product DISABLE TRIGGER updated")
            .await;
    }
}
