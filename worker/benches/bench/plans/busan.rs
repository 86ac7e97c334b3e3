//! Plans on the public Busan files: whether they go where visitors go, and fill their days.
//!
//! The baseline is the same planner on the same catalog, before it is told what is popular.

use std::{
    collections::HashSet,
    path::Path,
    time::{Duration, Instant},
};

use chrono::NaiveTime;
use rig::{Shop, Worker};
use serde::Deserialize;
use serde_json::{Value, json};
use waypost_shared::{
    plan::{Day, Item, Plan, PlanReply},
    search::Category,
};

use super::INDEXING_POLL;
use crate::{
    figures::Figures,
    measure::{percentile_ms, watch},
    reading::{LONG_REQUESTS_TODAY, long_requests},
};

const SHORT_REQUESTS: &str = include_str!("busan.txt");
const LONG_GAP_MINUTES: i64 = 180;
/// Two products this near each other are one place if one's name holds the other's.
const ONE_PLACE_DEGREES: f64 = 0.001;

/// The replies to a list of requests, and how long each took.
struct Round {
    replies: Vec<Value>,
    times: Vec<Duration>,
}

pub async fn run(figures: &mut Figures, folder: &Path) {
    let shop = Shop::with(&[("embedder.provider", "local")]).await;
    shop.import_busan(folder).await;
    shop.stock_sample("2027-08-02", "2027-11-08").await;
    shop.sql("VACUUM ANALYZE sku").await;

    let short = Vec::from_iter(SHORT_REQUESTS.lines().map(String::from));
    let baseline = Round::ask(&indexed_worker(&shop).await, &short).await;
    shop.enrich_busan(folder).await;
    let worker = indexed_worker(&shop).await;

    // The round that is checked warms the engine for those that are timed.
    let long = long_requests().into_iter();
    let long = Vec::from_iter(
        long.filter(|it| it.expect["region"] == "부산")
            .map(|it| it.text),
    );
    let ours = Round::ask(&worker, &short).await;
    let of_long = Round::ask(&worker, &long).await;

    let sights = shop.value("SELECT jsonb_agg(id) FROM product WHERE popularity > 0");
    let sights = HashSet::deserialize(sights.await).unwrap();
    let meaning = "% of the first plans' outings are in the popularity file";
    let without = format!("{meaning}, planned without it");
    figures.add(
        "busan_known_baseline",
        baseline.known_share(&sights),
        &without,
    );
    let with = format!("{meaning}, for {} short requests", short.len());
    figures.add("busan_known", ours.known_share(&sights), &with);
    let with = format!("{meaning}, for {} long requests", long.len());
    figures.add("busan_known_long", of_long.known_share(&sights), &with);

    let replies = [ours.replies, of_long.replies].concat();
    report_faults(figures, &shop, &replies).await;
    for (name, requests) in [("short", &short), ("long", &long)] {
        let times = Round::ask(&worker, requests).await.times;
        let meaning = format!("ms for a {name} request on Busan, 95th percentile");
        figures.add(
            &format!("busan_{name}_p95_ms"),
            percentile_ms(&times, 0.95),
            &meaning,
        );
    }
}

async fn indexed_worker(shop: &Shop) -> Worker {
    let worker = shop
        .worker("http,holds,relay,indexing,search,planning")
        .await;
    watch(INDEXING_POLL, async || {
        shop.count("index_backlog").await == 0 && shop.status().await["queues"]["indexing"] == 0
    })
    .await;
    worker
}

impl Round {
    async fn ask(worker: &Worker, requests: &[String]) -> Self {
        let mut round = Self {
            replies: Vec::new(),
            times: Vec::new(),
        };
        for text in requests {
            let request = json!({"text": text, "today": LONG_REQUESTS_TODAY});
            let started = Instant::now();
            let (status, reply) = worker.api.post("/v1/plans", request).await;
            round.times.push(started.elapsed());
            assert_eq!(status, 200, "{reply}");
            round.replies.push(reply);
        }
        round
    }

    fn known_share(&self, sights: &HashSet<String>) -> f64 {
        let firsts = self
            .replies
            .iter()
            .filter_map(|reply| plans(reply).into_iter().next());
        let firsts = Vec::from_iter(firsts);
        let items = firsts.iter().flat_map(Plan::items);
        let outings = Vec::from_iter(items.filter(|item| item.category == Category::Activity));
        let known = outings.iter().filter(|it| sights.contains(&it.product_id));
        100.0 * known.count() as f64 / outings.len() as f64
    }
}

fn plans(reply: &Value) -> Vec<Plan> {
    PlanReply::deserialize(reply).unwrap().plans
}

async fn report_faults(figures: &mut Figures, shop: &Shop, replies: &[Value]) {
    let mut broken = 0;
    for reply in replies {
        for rule in shop.broken_rules(reply).await {
            println!(
                "BROKEN in run {} for {}: {rule}",
                reply["id"], reply["conditions"]
            );
            broken += 1;
        }
        if !reply["refusal"].is_null() {
            println!("REFUSED {}", reply["refusal"]["reason"]);
        }
    }
    let refused = replies.iter().filter(|it| !it["refusal"].is_null()).count();
    let meaning = format!("of {} requests got fewer than three plans", replies.len());
    figures.count("busan_refused", refused, &meaning);
    figures.must_be_zero("busan_broken_rules", broken, "rules broken on Busan");

    let plans = Vec::from_iter(replies.iter().flat_map(plans));
    let repeats = plans.iter().filter(|plan| has_a_place_twice(plan)).count();
    figures.must_be_zero("busan_twice", repeats, "plans with one place twice");

    let days = Vec::from_iter(plans.iter().flat_map(|plan| &plan.days));
    let idle = days.iter().filter(|day| has_a_long_gap(day)).count();
    let meaning = format!("% of {} days have a gap of over three hours", days.len());
    figures.add(
        "busan_gaps",
        100.0 * idle as f64 / days.len() as f64,
        &meaning,
    );
}

fn has_a_place_twice(plan: &Plan) -> bool {
    let is_one_place = |one: &Item, other: &Item| {
        let [name, other_name] = [one, other].map(|it| it.name.replace(' ', ""));
        let is_near = (one.lat - other.lat).hypot(one.lng - other.lng) < ONE_PLACE_DEGREES;
        name == other_name
            || is_near
                && one.category == other.category
                && (name.contains(&other_name) || other_name.contains(&name))
    };
    let visits = Vec::from_iter(plan.items().filter(|it| it.category != Category::Lodging));
    let mut numbered = visits.iter().enumerate();
    numbered.any(|(at, one)| visits[..at].iter().any(|other| is_one_place(one, other)))
}

fn has_a_long_gap(day: &Day) -> bool {
    let time = |text: &Option<String>| NaiveTime::parse_from_str(text.as_ref()?, "%H:%M").ok();
    day.items.windows(2).any(|pair| {
        let gap = time(&pair[0].end).zip(time(&pair[1].start));
        gap.is_some_and(|(end, start)| (start - end).num_minutes() > LONG_GAP_MINUTES)
    })
}
