//! Workers are replaced one at a time, after a migration, while buyers go on buying.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
};

use futures_util::future::join_all;
use rig::{Api, Json, Reply, Shop, Worker, needs, until};
use serde_json::{Value, json};

use super::{add_musical, migrate_as_a_later_release, other_release};

const ROLES: &str = "http,holds,relay,indexing,search";
const BUYERS: usize = 6;
/// How many buyers are served between two steps of the upgrade.
const BETWEEN_STEPS: usize = 60;

/// Buyers behind a load balancer that retries nothing.
#[derive(Default)]
struct Crowd {
    workers: RefCell<Vec<Api>>,
    begun: Cell<usize>,
    served: Cell<usize>,
    requests: Cell<usize>,
    orders: Cell<i64>,
    is_over: Cell<bool>,
}

impl Crowd {
    /// Each request goes to any worker, so that every step of a sale meets both releases.
    fn any(&self) -> Api {
        self.requests.update(|count| count + 1);
        fastrand::choice(self.workers.borrow().iter())
            .unwrap()
            .clone()
    }

    async fn buy(&self) {
        while !self.is_over.get() {
            let number = self.begun.replace(self.begun.get() + 1);
            let name = format!("buyer-{number}");
            let items = json!([
                {"sku_id": "seats", "seats": [format!("S-{}", number + 1)]},
                {"sku_id": "standing", "quantity": 1},
            ]);
            let hold = self.any().hold(&name, items, 600).await;
            succeeded(
                self.any()
                    .act(&hold, "extend", json!({"ttl_secs": 900}))
                    .await,
            );
            succeeded(self.any().get("/v1/search?q=달빛").await);
            if number.is_multiple_of(4) {
                succeeded(self.any().act(&hold, "release", json!({})).await);
            } else {
                assert_eq!(
                    succeeded(self.any().try_pay(&hold, &name).await)["outcome"],
                    "confirmed"
                );
                self.orders.update(|count| count + 1);
            }
            if number % 4 == 1 {
                succeeded(
                    self.any()
                        .post(&format!("/v1/orders/{name}/cancel"), json!({}))
                        .await,
                );
            }
            self.served.update(|count| count + 1);
        }
    }

    async fn goes_on(&self) {
        let goal = self.served.get() + BETWEEN_STEPS;
        until("more buyers are served", async || self.served.get() >= goal).await;
    }

    async fn admit(&self, shop: &Shop) -> Worker {
        let worker = shop.worker(ROLES).await;
        until("it is ready", async || {
            worker.api.get("/readyz").await.status() == 200
        })
        .await;
        self.workers.borrow_mut().push(worker.api.clone());
        worker
    }

    /// The balancer learns of the stop only from the probe.
    async fn retire(&self, mut worker: Worker) {
        worker.signal("TERM");
        until("it is unready", async || {
            worker.api.get("/readyz").await.status() == 503
        })
        .await;
        self.workers
            .borrow_mut()
            .retain(|api| api.url != worker.api.url);
        assert_eq!(worker.exit_code().await, Some(0));
    }
}

#[track_caller]
fn succeeded((status, body): (u16, Value)) -> Value {
    assert_eq!(status, 200, "{body}");
    body
}

/// `upgrade` migrates the schema, and has the shop start the later release's programs from then on.
async fn roll(upgrade: impl AsyncFnOnce(&mut Shop)) {
    needs::kafka();
    let mut shop = Shop::with(&[("http.drain_secs", "2")]).await;
    let earlier = shop.programs.clone();
    add_musical(&shop).await;
    let crowd = Crowd::default();
    let first = crowd.admit(&shop).await;
    let second = crowd.admit(&shop).await;
    shop.caught_up().await;

    let operating = async {
        crowd.goes_on().await;
        upgrade(&mut shop).await;
        let later = shop.programs.clone();
        crowd.goes_on().await;

        // The earlier release can still be started, as after a crash or to go back.
        crowd.retire(first).await;
        shop.programs.clone_from(&earlier);
        let restarted = crowd.admit(&shop).await;
        let mut upgraded = Vec::new();
        for old in [second, restarted] {
            crowd.retire(old).await;
            shop.programs.clone_from(&later);
            upgraded.push(crowd.admit(&shop).await);
            crowd.goes_on().await;
            // Each release's console is answered by whichever worker takes its command.
            for programs in [&earlier, &earlier, &later, &later] {
                shop.programs.clone_from(programs);
                shop.cli(&["trace", "buyer-2"])
                    .await
                    .exits(0)
                    .says("Confirmed");
                assert_eq!(shop.status().await["queues"]["dead_letters"], 0);
            }
        }
        crowd.is_over.set(true);
        upgraded
    };
    let (workers, _) = tokio::join!(operating, join_all((0..BUYERS).map(|_| crowd.buy())));

    assert_eq!(shop.count("orders").await, crowd.orders.get());
    let standing = shop.count("orders WHERE cancelled_at IS NULL").await;
    for sku in ["seats", "standing"] {
        let stock = workers[0].api.stock(sku).await;
        assert_eq!(
            [stock["sold"].integer(), stock["held"].integer()],
            [standing, 0]
        );
    }
    shop.until_count("hold WHERE state = 'held'", 0).await;
    shop.until_count("outbox", 0).await;
    let events = shop.events("hold").await.all().await;
    let ids = BTreeSet::from_iter(events.iter().map(|event| &event.headers["id"]));
    assert_eq!(ids.len() as i64, shop.count("hold_history").await);
    println!(
        "{} requests of {} buyers, and none failed",
        crowd.requests.get(),
        crowd.served.get()
    );
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn no_request_fails_while_columns_are_added_and_the_workers_are_restarted() {
    roll(async |shop| {
        let sql = crate::releases::read("worker/tests/data/later-release.sql");
        let is_done = async || {
            migrate_as_a_later_release(shop, &sql, "max(version)")
                .await
                .is_ok()
        };
        until("the tables are free", is_done).await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs a second build; run scripts/prove upgrade"]
async fn no_request_fails_while_a_later_build_takes_over() {
    roll(async |shop| {
        shop.programs = other_release();
        println!("{}", shop.admin(&["migrate"]).await.exits(0).stdout);
        assert_eq!(shop.count("schema_compatibility").await, 2);
    })
    .await;
}
