//! Three workers under load, faults chosen by a seed, and then a check of every promise.

mod check;
mod load;

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use futures_util::future::join_all;
use serde_json::json;

use self::load::Load;
use crate::{DATE, Servers, Shop, Worker, free_port};

const ROLES: &str = "http,holds,relay,indexing,search,planning";
const WORKERS: usize = 3;

/// Something that goes wrong, and is then put right.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// A worker is killed, and another is started at its address.
    Kill,
    /// A worker is stopped, often for longer than a lease.
    Freeze,
    /// Redis loses all it has.
    FlushRedis,
    /// A service of `scripts/stack` is stopped and started.
    Restart(&'static str),
}

/// A stocked shop with its workers, on servers of its own.
pub struct Chaos {
    // Fields are dropped in this order: the workers, then their shop, then its servers.
    pub workers: RefCell<Vec<Worker>>,
    addresses: [String; WORKERS],
    pub shop: Shop,
    servers: Servers,
    random: RefCell<fastrand::Rng>,
}

/// What the check found after a run.
#[derive(Debug)]
pub struct Verdict {
    /// Each broken promise, in words.
    pub violations: Vec<String>,
    /// How much was done, by kind, so that a run which did nothing cannot pass for a clean one.
    pub work: Vec<(&'static str, i64)>,
}

impl Chaos {
    /// Starts the servers and the workers. The seed decides each pause and each victim.
    pub async fn new(seed: u64) -> Self {
        let servers = Servers::start("postgres", "").await;
        servers.stack(&["up"]).await;
        let shop = Shop::with(&[
            ("database_url", &servers.database_url()),
            ("redis_url", &servers.redis_url()),
            ("kafka_brokers", &servers.address("kafka")),
            ("search_url", &servers.http_url("search")),
            ("indexing.part_size", "50"),
            ("holds.check_secs", "20"),
        ])
        .await;
        stock(&shop).await;

        // The addresses are fixed, so that the load finds a killed worker's successor.
        let addresses = std::array::from_fn(|_| format!("127.0.0.1:{}", free_port()));
        let start = async |address: &String| {
            let env = [("WAYPOST_HTTP_LISTEN", address.as_str())];
            shop.worker_with(ROLES, &env).await
        };
        let workers = join_all(addresses.iter().map(start)).await;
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

    /// Lets the load run a little, causes the fault, and returns once it has been put right.
    pub async fn inject(&self, fault: Fault) {
        self.pause(3000).await;
        let victim = self.random.borrow_mut().usize(..WORKERS);
        match fault {
            Fault::Kill => {
                self.workers.borrow()[victim].signal("KILL");
                self.pause(1500).await;
                let env = [("WAYPOST_HTTP_LISTEN", self.addresses[victim].as_str())];
                self.workers.borrow_mut()[victim] = self.shop.spawn(ROLES, &env);
            }
            Fault::Freeze => {
                self.workers.borrow()[victim].signal("STOP");
                self.pause(16_000).await;
                self.workers.borrow()[victim].signal("CONT");
            }
            Fault::FlushRedis => self.shop.tell_redis("FLUSHALL").await,
            Fault::Restart(service) => {
                self.servers.stack(&["stop", service]).await;
                self.servers.stack(&["start", service]).await;
            }
        }
    }

    /// Keeps up the load until `trouble` ends, lets the workers settle, and checks every promise.
    pub async fn run(&self, trouble: impl Future<Output = ()>) -> Verdict {
        let going = Cell::new(true);
        let seed = self.random.borrow_mut().u64(..);
        let load = Load::new(&self.shop, &self.addresses, &going, seed);
        let trouble = async {
            trouble.await;
            going.set(false);
        };
        // The trouble goes first, so that when there is none the load does nothing.
        tokio::join!(biased; trouble, load.run());

        let mut verdict = check::verdict(&self.shop, &load).await;
        for worker in self.workers.borrow_mut().iter_mut() {
            if worker.has_exited() {
                let violation = format!("a worker exited: {}", worker.log());
                verdict.violations.push(violation);
            }
        }
        verdict
    }

    /// Takes out one guard: the trigger that announces a changed product.
    pub async fn remove_guard(&self) {
        let disable = "ALTER TABLE product DISABLE TRIGGER updated";
        self.shop.sql(disable).await;
    }
}

/// A catalog to plan from, two SKUs for buyers to fight over, and the counters that events number.
async fn stock(shop: &Shop) {
    let seed = ["seed", "--regions", "부산", "--days", "14"];
    shop.admin(&seed).await.exits(0);

    let seats: Vec<_> = (1..=12).map(|seat| format!("A-{seat}")).collect();
    let contested = json!({
        "id": "contested",
        "category": "performance",
        "name": "contested",
        "region": "서울",
        "skus": [
            {"id": "show", "date": DATE, "price": 500, "seats": seats},
            {"id": "room", "date": DATE, "price": 900, "capacity": 10},
        ],
    });
    shop.import(&[contested]).await.exits(0);

    shop.sql(
        "CREATE TABLE counter AS
         SELECT key::text, 0 AS n FROM generate_series(0, 19) AS key",
    )
    .await;
}
