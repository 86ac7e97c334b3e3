//! The opening of a stadium's sale, beside the same crowd and seats spread over small halls.

mod crowd;

use std::time::{Duration, Instant};

use rig::{DATE, Json, Shop, Worker};
use serde_json::{Value, json};

use self::crowd::{CONNECTIONS, Crowd, GRADES, HOLDER_LIMIT, sku_id};
use crate::{
    connection::Connection,
    figures::Figures,
    measure::{peak_megabytes, per_second, percentile_ms, watch},
};

const SMALL_HALL: usize = 500;
const BUYERS_TO_A_SEAT: usize = 2;
const SEATS_IN_A_ROW: usize = 25;
const LONE_HOLDS: usize = 500;

/// A sale that has ended.
struct Sale {
    crowd: Crowd,
    shop: Shop,
    worker: Worker,
    /// For the best two seats, with nobody else asking.
    lone_hold_us: f64,
}

pub async fn run(figures: &mut Figures, seats: usize) {
    let halls = seats.div_ceil(SMALL_HALL);
    let seats = halls * SMALL_HALL;

    let small = Sale::play(halls, SMALL_HALL).await;
    let baseline = per_second(seats, small.crowd.time_to_sell_out());
    let meaning = format!("seats sold a second in {halls} halls of {SMALL_HALL}");
    figures.add("baseline", baseline, &meaning);
    let meaning = format!("µs for the best two seats of {SMALL_HALL} (median, one client)");
    figures.add("small_hall_us", small.lone_hold_us, &meaning);
    small.check(figures, "baseline_", seats).await;
    drop(small);

    let sale = Sale::play(1, seats).await;
    let took = sale.crowd.time_to_sell_out();
    let ours = per_second(seats, took);
    figures.add(
        "ours",
        ours,
        &format!("seats sold a second in one stadium of {seats}"),
    );
    figures.add("ratio", ours / baseline, "times the baseline");
    let meaning = format!("µs for the best two seats of {seats}");
    figures.add("stadium_us", sale.lone_hold_us, &meaning);
    let buyers = seats * BUYERS_TO_A_SEAT;
    let meaning = format!("s to sell out, to {buyers} buyers on {CONNECTIONS} connections");
    figures.add("sell_out_secs", took.as_secs_f64(), &meaning);
    let rush = sale.crowd.time_to_three_quarters.get().as_secs_f64();
    figures.add("three_quarters_secs", rush, "s to sell three quarters");
    for (call, times) in sale.crowd.times.borrow().iter() {
        let meaning = format!("ms for {call}, 99th percentile of {}", times.len());
        figures.add(
            &format!("{call}_p99_ms"),
            percentile_ms(times, 0.99),
            &meaning,
        );
    }
    figures.count(
        "overloaded",
        sale.crowd.overloaded.get(),
        "replies of overloaded, with Retry-After",
    );
    figures.add(
        "peak_mb",
        peak_megabytes(sale.worker.pid()),
        "MB in the worker at most",
    );
    sale.check(figures, "", seats).await;
}

impl Sale {
    async fn play(halls: usize, seats_each: usize) -> Self {
        let shop = Shop::new().await;
        // One more hall is for the lone buyer.
        let products = (0..=halls).map(|hall| product(hall, seats_each));
        shop.import(&Vec::from_iter(products)).await.exits(0);
        let worker = shop.worker("http,holds").await;
        let lone_hold_us = lone_hold_micros(&worker, &sku_id(halls, GRADES.len() - 1)).await;

        shop.sql("UPDATE sku SET sale_from = now() + '4 s'").await;
        let first = sku_id(0, 0);
        for sale in ["not_on_sale_yet", "open"] {
            let has_come = async || worker.api.stock(&first).await["sale"] == sale;
            watch(Duration::from_millis(20), has_come).await;
        }
        let crowd = Crowd::new(halls, halls * seats_each);
        crowd
            .arrive(&worker, halls * seats_each * BUYERS_TO_A_SEAT)
            .await;
        Self {
            crowd,
            shop,
            worker,
            lone_hold_us,
        }
    }

    async fn check(&self, figures: &mut Figures, prefix: &str, seats: usize) {
        let count = async |sql| self.shop.value(sql).await.integer() as usize;
        let tallies = [
            self.crowd.seats_sold.get(),
            count("SELECT sum(sold) FROM sku").await,
            count("SELECT count(DISTINCT (sku_id, seat)) FROM order_seat").await,
        ];
        figures.must_be_zero(
            &format!("{prefix}miscounted"),
            tallies.iter().map(|tally| tally.abs_diff(seats)).sum(),
            "seats unsold or sold twice, by the buyers' count or PostgreSQL's",
        );
        let faults = self.crowd.faults.borrow();
        figures.must_be_zero(
            &format!("{prefix}faults"),
            faults.len(),
            "other replies of 5xx",
        );
        if let Some(first) = faults.first() {
            figures.fail(format!("the first was {first}"));
        }
    }
}

/// The grades have one, two, three and four tenths of the seats.
fn product(hall: usize, seats: usize) -> Value {
    let grade = |(index, grade): (usize, &&str)| {
        let names = (0..seats * (index + 1) / 10).map(|seat| {
            let row = seat / SEATS_IN_A_ROW + 1;
            format!("{grade}구역 {row}열 {}번", seat % SEATS_IN_A_ROW + 1)
        });
        json!({
            "id": sku_id(hall, index),
            "date": DATE,
            "start": "19:00",
            "grade": grade,
            "price": 160_000 - 20_000 * index,
            "seats": Value::from_iter(names),
        })
    };
    json!({
        "id": format!("concert-{hall}"),
        "category": "performance",
        "name": "concert",
        "region": "서울",
        "holder_limit": HOLDER_LIMIT,
        "skus": Value::from_iter(GRADES.iter().enumerate().map(grade)),
    })
}

async fn lone_hold_micros(worker: &Worker, sku: &str) -> f64 {
    let mut connection = Connection::open(worker).await;
    let request = json!({"holder": "lone", "items": [{"sku_id": sku, "quantity": 2}]}).to_string();
    let mut times = Vec::new();
    for _ in 0..LONE_HOLDS {
        let sent = Instant::now();
        let reply = connection.post("/v1/holds", &request).await;
        times.push(sent.elapsed());
        let hold = serde_json::from_slice(reply.body).unwrap();
        worker.api.act(&hold, "release", json!({})).await;
    }
    percentile_ms(&times, 0.5) * 1000.0
}
