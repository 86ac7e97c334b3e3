//! Plans for the labelled requests: whether they are valid, how long they take, and how far they
//! travel beside a nearest-neighbour route.

mod busan;
mod routes;

use std::time::{Duration, Instant};

use chrono::NaiveDate;
use rig::{Shop, Worker, public_data};
use serde::Deserialize;
use serde_json::{Value, json};
use waypost_shared::{case::Case, plan::PlanReply};
use waypost_worker::catalog::{self, SeedSize};

use self::routes::Travel;
use crate::{
    figures::Figures,
    measure::{percentile_ms, watch},
    seeding::{SEEDED_PRODUCTS, worker_db},
};

const CASES: &str = include_str!("../../../tests/data/plan-requests.jsonl");
/// The day that the cases' dates count from.
const TODAY: NaiveDate = NaiveDate::from_ymd_opt(2027, 6, 1).unwrap();
/// Past the latest date that a case asks for.
const STOCKED_DAYS: u32 = 130;
const PLANS_PROMISED: usize = 3;
const TIMED_ROUNDS: usize = 3;
const INDEXING_POLL: Duration = Duration::from_secs(2);

/// What is wrong with the replies. Each is printed as it is found.
#[derive(Default)]
struct Faults {
    broken_rules: usize,
    short: usize,
    unrefused: usize,
    misread: usize,
}

pub async fn run(figures: &mut Figures, count: usize) {
    on_seeded_catalog(figures, count).await;
    match public_data() {
        Some(folder) => busan::run(figures, &folder).await,
        None => println!("Skipped the Busan part: PUBLIC_DATA names no folder with its files."),
    }
}

/// Asks for every labelled request, on a seeded catalog of at least `count` products.
async fn on_seeded_catalog(figures: &mut Figures, count: usize) {
    let shop = Shop::with(&[("embedder.provider", "local")]).await;
    figures.count("products", seed(&shop, count).await, "products");
    let worker = shop
        .worker("http,holds,relay,indexing,search,planning")
        .await;
    watch(INDEXING_POLL, async || {
        shop.status().await["queues"]["indexing"] == 0
    })
    .await;
    shop.sql("VACUUM ANALYZE sku").await;

    let cases: Vec<Case> = CASES
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();

    // The round that is checked is not timed, and warms the engine for those that are.
    let mut faults = Faults::default();
    let mut travel = Travel::default();
    for case in &cases {
        let json = ask(&worker, case).await;
        let reply = PlanReply::deserialize(&json).unwrap();
        faults.check_rules(case, &shop.broken_rules(&json).await);
        if case.feasible == Some(false) {
            faults.check_refused(case, &reply);
        } else {
            faults.check_enough_plans(case, &reply);
        }
        faults.check_reading(case, &reply);
        travel.add(&shop, &reply).await;
    }
    let times = time_requests(&worker, &cases).await;

    faults.report(figures, cases.len());
    figures.add("p50_ms", percentile_ms(&times, 0.5), "ms a request, median");
    figures.add("p95_ms", percentile_ms(&times, 0.95), "ms, 95th percentile");
    report_travel(figures, &travel);
}

/// Returns how many products there are, which is at least `count`.
async fn seed(shop: &Shop, count: usize) -> usize {
    let size = SeedSize {
        regions: Vec::new(),
        scale: count.div_ceil(SEEDED_PRODUCTS) as u32,
        days: STOCKED_DAYS,
    };
    catalog::seed(&worker_db(shop), TODAY, &size).await.unwrap();
    shop.count("product").await as usize
}

async fn ask(worker: &Worker, case: &Case) -> Value {
    let request = json!({"text": case.text, "today": TODAY});
    let (status, reply) = worker.api.post("/v1/plans", request).await;
    assert_eq!(status, 200, "{reply}");
    reply
}

async fn time_requests(worker: &Worker, cases: &[Case]) -> Vec<Duration> {
    let mut times = Vec::new();
    for _ in 0..TIMED_ROUNDS {
        for case in cases {
            let started = Instant::now();
            let _reply = ask(worker, case).await;
            times.push(started.elapsed());
        }
    }
    times
}

fn report_travel(figures: &mut Figures, travel: &Travel) {
    let baseline = travel.nearest_neighbour_km / travel.days as f64;
    let ours = travel.planned_km / travel.days as f64;
    figures.add(
        "baseline",
        baseline,
        "km a day, always going to the nearest candidate, whatever the budget and wishes",
    );
    figures.add("ours", ours, "km a day in the plans");
    figures.add(
        "ratio",
        baseline / ours,
        "nearest-neighbour's travel over the plans'; below 1, the plans go further",
    );
}

impl Faults {
    fn check_rules(&mut self, case: &Case, broken_rules: &[String]) {
        for rule in broken_rules {
            println!("BROKEN {:?}: {rule}", case.text);
            self.broken_rules += 1;
        }
    }

    fn check_refused(&mut self, case: &Case, reply: &PlanReply) {
        if reply.refusal.is_none() {
            println!("UNREFUSED {:?}", case.text);
            self.unrefused += 1;
        }
    }

    fn check_enough_plans(&mut self, case: &Case, reply: &PlanReply) {
        let plans = reply.plans.len();
        if plans < PLANS_PROMISED {
            println!("SHORT {:?}: {plans} plans", case.text);
            self.short += 1;
        }
    }

    /// The rules are checked against the conditions as read, so a misreading breaks none of them.
    fn check_reading(&mut self, case: &Case, reply: &PlanReply) {
        let misses = case.misses(reply, TODAY);
        if !misses.is_empty() {
            println!("MISREAD {:?}: {}", case.text, misses.join("; "));
            self.misread += 1;
        }
    }

    fn report(&self, figures: &mut Figures, requests: usize) {
        figures.must_be_zero(
            "broken_rules",
            self.broken_rules,
            &format!("rules broken in the plans for {requests} requests"),
        );
        figures.must_be_zero(
            "short",
            self.short,
            "feasible requests with fewer than three plans",
        );
        figures.must_be_zero(
            "unrefused",
            self.unrefused,
            "infeasible requests that were not refused",
        );
        figures.must_be_zero(
            "misread",
            self.misread,
            "requests not read or not refused as labelled",
        );
    }
}
