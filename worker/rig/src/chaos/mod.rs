//! Three workers under load, faults chosen by a seed, and then a check of every promise.

mod catalog;
mod check;
mod faults;
mod feeds;
mod honesty;
mod load;
mod recovery;
mod sale;
mod seat;

use std::{
    cell::{Cell, RefCell},
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use serde_json::json;

use self::{
    catalog::Catalog, feeds::Feed, honesty::Honesty, load::Load, recovery::Recovery, seat::Seat,
};
pub use self::{
    check::STORED_WORK,
    faults::{Fault, Server, Weather},
    sale::MISREFUNDED,
};
use crate::{DATE, Engine, Json, RedisGroup, Servers, Shop, until};

const ROLES: &str = "http,holds,relay,indexing,search,planning";
const WORKERS: usize = 3;

/// A stocked shop with its workers, on servers of its own.
pub struct Chaos {
    // Fields are dropped in this order: the workers, then their shop, then its servers.
    seats: Vec<Seat>,
    /// The one in MySQL comes first.
    feeds: [Feed; 2],
    catalog: Catalog,
    pub shop: Shop,
    redis: RedisGroup,
    servers: Servers,
    random: RefCell<fastrand::Rng>,
    /// How soon after a fault's end each job must work again.
    pub time_to_recover: Duration,
    /// How long a job may fail before status shows it.
    pub time_to_show: Duration,
    /// The frequent kinds of load pause this many times as long.
    pub leisure: u64,
}

/// A run that is under way.
pub struct Run<'a> {
    chaos: &'a Chaos,
    load: &'a Load<'a>,
    rounds: Cell<u32>,
    slowest_recovery: Cell<Duration>,
    violations: RefCell<Vec<String>>,
}

/// What the check found after a run.
#[derive(Debug)]
pub struct Verdict {
    /// Each broken promise, in words.
    pub violations: Vec<String>,
    /// How much was done, by kind, so that a run which did nothing cannot pass for a clean one.
    pub work: Vec<(&'static str, i64)>,
    /// The longest from a fault's end until every job worked and status was clear.
    pub slowest_recovery: Duration,
}

impl Chaos {
    /// Starts the servers and the workers. The seed decides each pause and each victim.
    pub async fn new(seed: u64) -> Self {
        let servers = Servers::start("postgres", "").await;
        for service in ["kafka", "search", "mysql"] {
            servers.stack(&["start", service]).await;
        }
        let redis = RedisGroup::start().await;
        let mut shop = Shop::with(&[
            ("database_url", &servers.database_url()),
            ("redis_url", &redis.url()),
            ("kafka_brokers", &servers.address("kafka")),
            ("search_url", &servers.http_url("search")),
            ("indexing.part_size", "50"),
            ("holds.check_secs", "20"),
            // An audit that the clock starts would mend what the checks are to find.
            ("indexing.audit_cron", "off"),
        ])
        .await;
        stock(&shop).await;
        let feeds = [
            Feed::new(Engine::MySql, &servers, &mut shop).await,
            Feed::new(Engine::Postgres, &servers, &mut shop).await,
        ];
        let catalog = Catalog::new(&feeds[0], &mut shop).await;

        let seats = join_all((0..WORKERS).map(|_| Seat::new(&shop, &redis, &feeds))).await;
        shop.caught_up().await;
        Self {
            seats,
            feeds,
            catalog,
            shop,
            redis,
            servers,
            random: fastrand::Rng::with_seed(seed).into(),
            time_to_recover: Duration::from_secs(60),
            time_to_show: Duration::from_secs(15),
            leisure: 1,
        }
    }

    /// The workers' process ids.
    pub fn pids(&self) -> Vec<u32> {
        self.seats
            .iter()
            .map(|seat| seat.worker.borrow().pid())
            .collect()
    }

    fn below(&self, limit: usize) -> usize {
        self.random.borrow_mut().usize(..limit)
    }

    async fn pause(&self, most_ms: u64) {
        let wait = self.random.borrow_mut().u64(most_ms / 10..most_ms);
        tokio::time::sleep(Duration::from_millis(wait)).await;
    }

    /// Edits the catalog source until `going` is false.
    async fn edit_catalog(&self, going: &Cell<bool>) {
        let mut random = fastrand::Rng::with_seed(self.below(usize::MAX) as u64);
        while going.get() {
            self.catalog
                .edit(&self.feeds[0], random.u64(..1 << 20))
                .await;
            self.catalog.tick(&self.feeds[0]).await;
            let pause = random.u64(..500 * self.leisure);
            tokio::time::sleep(Duration::from_millis(pause)).await;
        }
    }

    /// Keeps up the load until `trouble` ends, lets the workers settle, and checks every promise.
    pub async fn run(&self, trouble: impl AsyncFnOnce(&Run)) -> Verdict {
        let going = Cell::new(true);
        let seed = self.random.borrow_mut().u64(..);
        let addresses: Vec<_> = self.seats.iter().map(|seat| seat.address.clone()).collect();
        let honesty = Honesty::new(self.time_to_show);
        let load = Load::new(&self.shop, &self.feeds, &addresses, &going, &honesty, seed);
        let run = Run {
            chaos: self,
            load: &load,
            rounds: Cell::new(0),
            slowest_recovery: Cell::default(),
            violations: RefCell::default(),
        };
        let trouble = async {
            Box::pin(trouble(&run)).await;
            going.set(false);
        };
        // The trouble goes first, so that when there is none the load does nothing.
        tokio::join!(
            biased;
            trouble,
            Box::pin(load.run(self.leisure)),
            self.edit_catalog(&going),
            honesty.watch(self, &going),
            honesty.watch_backlogs(self, &going),
        );

        let mut verdict = check::verdict(&self.shop, &load).await;
        let source = &self.feeds[0].upstream;
        verdict
            .violations
            .extend(source.differences_in(&self.shop).await);
        let edits = "SELECT sum(version) FROM product_version WHERE product_id ~ '^[0-9]+$'";
        verdict
            .work
            .push(("source_changes", self.shop.value(edits).await.integer()));
        verdict.violations.extend(run.violations.take());
        verdict.violations.extend(honesty.violations.take());
        verdict.work.push(("failures_shown", honesty.shown.get()));
        verdict.slowest_recovery = run.slowest_recovery.get();
        for seat in &self.seats {
            let mut worker = seat.worker.borrow_mut();
            if worker.has_exited() || worker.log().contains("panicked") {
                let violation = format!("a worker exited or panicked: {}", worker.log());
                verdict.violations.push(violation);
            }
        }
        verdict
    }
}

impl Run<'_> {
    /// Causes the fault, puts it right, and returns how long every job then took to work again.
    pub async fn inject(&self, fault: Fault) -> Duration {
        self.chaos.cause(fault).await;
        self.expect_recovery(&format!("{fault:?}")).await
    }

    /// The control, which each check must notice. The trigger that announces a changed product is
    /// taken out, the catalog source is edited behind its log, and one worker is out of buyers'
    /// reach while it reports health.
    pub async fn remove_guards(&self) {
        let Chaos {
            shop,
            catalog,
            feeds,
            ..
        } = self.chaos;
        // This comes before any wait, or the load would ask for a rebuild.
        self.load.misroute_first_worker(true);
        catalog.edit_unlogged(&feeds[0]).await;
        shop.sql("ALTER TABLE product DISABLE TRIGGER updated")
            .await;
        self.expect_recovery("the control").await;
        // On a busy machine status may show some other problem for a while.
        let is_reported = async || self.load.honesty.has_reported("holds on worker 0");
        until("the misrouted worker is reported", is_reported).await;
        self.load.misroute_first_worker(false);
    }

    async fn expect_recovery(&self, fault: &str) -> Duration {
        let ended = Instant::now();
        let limit = self.chaos.time_to_recover;
        self.rounds.set(self.rounds.get() + 1);
        let recovery = Recovery {
            chaos: self.chaos,
            load: self.load,
            round: self.rounds.get(),
            deadline: ended + limit,
        };
        let broken = Box::pin(recovery.jobs_left_broken()).await;
        let took = ended.elapsed();
        self.slowest_recovery
            .set(self.slowest_recovery.get().max(took));

        if broken.is_empty() {
            self.load.honesty.end_streaks();
        } else {
            let jobs = broken.join(", ");
            let problems = &self.chaos.shop.status().await["problems"];
            let violation =
                format!("{limit:?} after {fault}, these did not work: {jobs}; {problems}");
            eprintln!("{violation}");
            self.violations.borrow_mut().push(violation);
        }
        took
    }
}

/// A catalog to plan from, seats and rooms at two prices each for buyers to fight over, a SKU to try
/// the jobs on, and the counters that events number.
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
            {"id": "show", "date": DATE, "price": 500, "section": "hall", "seats": seats},
            {"id": "child", "date": DATE, "price": 300, "section": "hall", "seats": seats},
            {"id": "room", "date": DATE, "price": 900, "section": "inn", "capacity": 10},
            {"id": "bargain", "date": DATE, "price": 700, "section": "inn", "capacity": 4},
        ],
    });
    let probe = json!({
        "id": "probe", "category": "activity", "name": "probe", "region": "서울",
        "skus": [{"id": "plenty", "date": DATE, "price": 100, "capacity": 1_000_000}],
    });
    shop.import(&[contested, probe]).await.exits(0);

    shop.sql(
        "CREATE TABLE counter AS
         SELECT key::text, 0 AS n FROM generate_series(0, 19) AS key",
    )
    .await;
}
