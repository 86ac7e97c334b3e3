//! Plans for the labelled requests: validity, time, and distance beside taking the top-ranked candidates in order.

use std::{collections::HashMap, time::Instant};

use serde_json::{Value, json};
use waypost_shared::case::Case;
use waypost_worker::{
    catalog::{self, SeedSize},
    platform::postgres::Db,
};

use crate::{Figures, percentile, watch};
use rig::{Shop, items};

const TODAY: &str = "2027-06-01";

/// In straight lines from stop to stop, lodgings included.
fn km(route: &[&str], positions: &Value) -> f64 {
    let position = |id: &str| [0, 1].map(|axis| positions[id][axis].as_f64().unwrap());
    let leg = |[lat, lng]: [f64; 2], [to_lat, to_lng]: [f64; 2]| {
        111.2 * (lat - to_lat).hypot((lng - to_lng) * lat.to_radians().cos())
    };
    route
        .windows(2)
        .map(|ends| leg(position(ends[0]), position(ends[1])))
        .sum()
}

/// Each plan's own slots, filled with the next candidate of that category. A plan keeps one lodging.
fn in_rank_order<'a>(plans: &[Value], candidates: &'a [Value]) -> Vec<Vec<&'a str>> {
    let mut taken = HashMap::<&str, usize>::new();
    let mut routes = Vec::new();
    for (number, plan) in plans.iter().enumerate() {
        let stop = |item: &Value| {
            let ranked: Vec<_> = candidates
                .iter()
                .filter(|candidate| {
                    candidate["category"] == item["category"] && candidate["dropped"].is_null()
                })
                .collect();
            let count = taken
                .entry(ranked[0]["category"].as_str().unwrap())
                .or_default();
            let place = if item["category"] == "lodging" {
                number
            } else {
                std::mem::replace(count, *count + 1)
            };
            ranked[place % ranked.len()]["product_id"].as_str().unwrap()
        };
        routes.push(items(plan).map(stop).collect());
    }
    routes
}

pub async fn run(figures: &mut Figures, count: usize) {
    let shop = Shop::with(&[("embedder.provider", "local")]).await;
    let db = Db::new(
        "database_url",
        &shop.env["WAYPOST_DATABASE_URL"],
        &shop.name,
        2,
    )
    .unwrap();
    let size = SeedSize {
        regions: Vec::new(),
        scale: count.div_ceil(900) as u32,
        days: 130,
    };
    figures.count(
        "products",
        catalog::seed(&db, TODAY.parse().unwrap(), &size)
            .await
            .unwrap()
            .0 as i64,
        "products",
    );
    let worker = shop
        .worker("http,holds,relay,indexing,search,planning")
        .await;
    watch(2000, async || {
        shop.status().await["queues"]["indexing"] == 0
    })
    .await;
    shop.sql("VACUUM ANALYZE sku").await;
    let positions = shop
        .value("SELECT jsonb_object_agg(id, ARRAY[lat, lng]) FROM product")
        .await;

    let cases: Vec<Case> = include_str!("../../tests/data/plan-requests.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let (mut times, mut invalid, mut short, mut days, mut ours, mut baseline) =
        (Vec::new(), 0, 0, 0.0, 0.0, 0.0);
    // The first round only warms the engine.
    for (round, case) in (0..4).flat_map(|round| cases.iter().map(move |case| (round, case))) {
        let started = Instant::now();
        let (status, reply) = worker
            .api
            .post("/v1/plans", json!({"text": case.text, "today": TODAY}))
            .await;
        times.extend((round > 0).then(|| started.elapsed()));
        assert_eq!(status, 200, "{reply}");
        let plans = reply["plans"].as_array().unwrap();
        if round == 0 {
            invalid += shop.broken_rules(&reply).await.len() as i64;
            short += i64::from(case.feasible == Some(true) && plans.len() < 3);
            let trace = shop
                .ask(&["show-plan", reply["id"].as_str().unwrap()])
                .await["trace"]
                .take();
            for (plan, naive) in plans.iter().zip(in_rank_order(
                plans,
                trace["candidates"].as_array().unwrap(),
            )) {
                let route: Vec<_> = items(plan)
                    .map(|item| item["product_id"].as_str().unwrap())
                    .collect();
                (days, ours, baseline) = (
                    days + reply["conditions"]["days"].as_f64().unwrap(),
                    ours + km(&route, &positions),
                    baseline + km(&naive, &positions),
                );
            }
        }
    }
    figures.count(
        "broken_rules",
        invalid,
        &format!("rules broken in the plans for {} requests", cases.len()),
    );
    figures.count(
        "short",
        short,
        "feasible requests with fewer than three plans",
    );
    figures.add(
        "p50_ms",
        percentile(&mut times, 0.5),
        "ms a request, median",
    );
    figures.add(
        "p95_ms",
        percentile(&mut times, 0.95),
        "ms, 95th percentile",
    );
    figures.add(
        "baseline",
        baseline / days,
        "km a day, taking the top-ranked candidates in order",
    );
    figures.add("ours", ours / days, "km a day in the plans");
    figures.add("ratio", baseline / ours, "times less travel");
}
