//! Holds on one hot SKU, beside a PostgreSQL row lock and beside the bare script.

mod bare_script;
mod client;
pub mod confirm;
mod connections;
mod row_lock;

use std::{
    process::Command,
    time::{Duration, Instant},
};

use redis::AsyncCommands;
use rig::{DATE, Shop, Worker};
use serde_json::json;

use self::{
    client::{Load, Replies, Request},
    connections::{PAYING_TIME, Usage},
    row_lock::RowLock,
};
use crate::{
    figures::Figures,
    measure::{per_second, percentile_ms, watch},
};

/// For Waypost and for every baseline.
const CLIENTS: usize = 64;
const SKU: &str = "hot";
const PRICE: u32 = 50_000;
/// It never sells out.
const CAPACITY: u32 = 100_000_000;

/// Longer than the benchmark.
const LONG_LIFE_SECS: u32 = 900;
const SHORT_LIFE_SECS: u32 = 2;
/// Requests a second, where they are not sent as fast as they are answered.
const STEADY_PACE: f64 = 1000.0;

const WARM_UP_HOLDS: usize = 500;
const LONE_HOLDS: usize = 1000;
const EXPIRING_HOLDS: usize = 15_000;
const MOST_PROBED_HOLDS: usize = 25_000;

const JOURNAL_POLL: Duration = Duration::from_millis(10);
const EXPIRY_POLL: Duration = Duration::from_millis(500);
const EXPIRY_PATIENCE: Duration = Duration::from_secs(60);

/// Holds taken as fast as all the clients could.
pub struct Rush {
    /// Timed until the journal is in PostgreSQL, and not only until the last reply.
    pub per_second: f64,
    replies: Replies,
}

/// Times `count` holds, and then expiries on the same SKU.
pub async fn run(figures: &mut Figures, count: usize) {
    let shop = hot_shop().await;
    // Before the worker starts, so that the baseline has the cores to itself.
    let row_lock = RowLock::create(&shop).await;
    let baseline = row_lock.rate().await;
    figures.add(
        "baseline",
        baseline,
        &format!("holds/s with a PostgreSQL row lock (pgbench, {CLIENTS} clients)"),
    );

    let worker = shop.worker("http,holds").await;
    take_holds(&worker, Load::flat_out(WARM_UP_HOLDS)).await;

    let few_live_us = lone_hold_micros(&shop, &worker).await;
    let ours = rush(&shop, &worker, count).await;
    report_rush(figures, &ours, baseline);
    let taken = WARM_UP_HOLDS + LONE_HOLDS + count;
    let stored = shop.count("hold").await as usize;
    figures.must_be_zero(
        "lost_holds",
        taken.abs_diff(stored),
        "holds lost or stored twice",
    );

    figures.add(
        "few_live_us",
        few_live_us,
        "µs a hold (median, one client) with about 1,000 live",
    );
    figures.add(
        "many_live_us",
        lone_hold_micros(&shop, &worker).await,
        &format!("µs a hold with about {count} live"),
    );

    expire(figures, &shop, &worker).await;
    figures.add(
        "ceiling",
        bare_script::rate(&shop).await,
        &format!("holds/s of the script alone (redis-benchmark, {CLIENTS} clients)"),
    );
    // Last, and on loads of their own, so that the probe takes nothing from any rate.
    probe_baselines(figures, &shop, &row_lock).await;
    probe_waypost(figures, &shop, &worker, count).await;
}

/// A shop with the one SKU that every client wants.
pub async fn hot_shop() -> Shop {
    let shop = Shop::new().await;
    let product = json!({
        "id": "show",
        "category": "performance",
        "name": "show",
        "region": "서울",
        "skus": [{"id": SKU, "date": DATE, "price": PRICE, "capacity": CAPACITY}],
    });
    shop.import(&[product]).await.exits(0);
    shop
}

/// Takes `count` holds, and waits until PostgreSQL has them all.
pub async fn rush(shop: &Shop, worker: &Worker, count: usize) -> Rush {
    let started = Instant::now();
    let replies = take_holds(worker, Load::flat_out(count)).await;
    let ended = journal_stored(shop).await;
    Rush {
        per_second: per_second(count, ended - started),
        replies,
    }
}

fn report_rush(figures: &mut Figures, ours: &Rush, baseline: f64) {
    figures.add(
        "ours",
        ours.per_second,
        "holds/s over HTTP, until the journal is in PostgreSQL",
    );
    figures.add(
        "ratio",
        ours.per_second / baseline,
        "times the baseline, which commits each hold, while Waypost journals it a moment later",
    );
    figures.add(
        "p99_ms",
        percentile_ms(&ours.replies.latencies, 0.99),
        "ms, 99th percentile",
    );
}

/// The median time of a hold that has no other to wait for.
async fn lone_hold_micros(shop: &Shop, worker: &Worker) -> f64 {
    let load = Load {
        clients: 1,
        requests: LONE_HOLDS,
        per_second: Some(STEADY_PACE),
    };
    let replies = take_holds(worker, load).await;
    // So that the next measurement starts with an empty journal.
    journal_stored(shop).await;
    percentile_ms(&replies.latencies, 0.5) * 1000.0
}

async fn expire(figures: &mut Figures, shop: &Shop, worker: &Worker) {
    let load = Load {
        clients: CLIENTS,
        requests: EXPIRING_HOLDS,
        per_second: Some(STEADY_PACE),
    };
    load.send(worker, |buyer| hold_request(buyer, SHORT_LIFE_SECS))
        .await;

    let recorded = async || shop.count("hold_history WHERE event = 'expired'").await as usize;
    let all_recorded = watch(EXPIRY_POLL, async || recorded().await >= EXPIRING_HOLDS);
    // If it times out, the count says how many are missing.
    let _ = tokio::time::timeout(EXPIRY_PATIENCE, all_recorded).await;
    figures.must_be_zero(
        "lost_expiries",
        EXPIRING_HOLDS.abs_diff(recorded().await),
        "expiries not recorded, or recorded twice",
    );

    let lateness = shop.value(
        "SELECT percentile_cont(0.99) WITHIN GROUP (ORDER BY extract(epoch FROM recorded_at - at))
         FROM hold_history
         WHERE event = 'expired'",
    );
    let late_secs = lateness.await.as_f64().unwrap_or(f64::NAN);
    figures.add(
        "expiry_p99_ms",
        late_secs * 1000.0,
        "ms from deadline to record, 99th percentile, at 1,000 expiries/s",
    );
}

/// The same probe as on Waypost, on designs that must make each of its two counts rise.
async fn probe_baselines(figures: &mut Figures, shop: &Shop, row_lock: &RowLock<'_>) {
    let baseline = Usage::during(shop, "pgbench", row_lock.run_briefly()).await;
    figures.count(
        "baseline_busy_connections",
        baseline.most_busy,
        "database connections in a transaction at once, at most, as the baseline takes holds",
    );

    let control = Usage::during(shop, "pgbench", row_lock.stay_open_until_paid()).await;
    figures.count(
        "control_tied_connections",
        control.most_tied,
        &format!("tied up by a control whose {CLIENTS} holds stay uncommitted until paid"),
    );
    if baseline.most_busy == 0 || control.most_tied == 0 {
        figures.fail("the probe did not see the connections of the baseline or the control");
    }
}

async fn probe_waypost(figures: &mut Figures, shop: &Shop, worker: &Worker, count: usize) {
    let hold_and_wait = async {
        rush(shop, worker, count.min(MOST_PROBED_HOLDS)).await;
        tokio::time::sleep(PAYING_TIME).await;
    };
    let ours = Usage::during(shop, "waypost", hold_and_wait).await;
    figures.count(
        "busy_connections",
        ours.most_busy,
        "in a transaction at once, at most, as Waypost takes holds",
    );
    figures.must_be_zero(
        "tied_connections",
        ours.most_tied,
        "connections tied up, at most, as Waypost takes holds and they wait to be paid",
    );
    if ours.most_open == 0 {
        figures.fail("the probe did not see the worker's connections");
    }
}

async fn take_holds(worker: &Worker, load: Load) -> Replies {
    load.send(worker, |buyer| hold_request(buyer, LONG_LIFE_SECS))
        .await
}

/// Written by hand, since building JSON values would take from the cores under test.
fn hold_request(buyer: usize, life_secs: u32) -> Request {
    let items = format_args!(r#"[{{"sku_id":"{SKU}","quantity":1}}]"#);
    Request {
        path: "/v1/holds".into(),
        body: format!(r#"{{"holder":"buyer-{buyer}","items":{items},"ttl_secs":{life_secs}}}"#),
    }
}

/// Returns when the journal was seen to be empty, which it is only once PostgreSQL has it all.
async fn journal_stored(shop: &Shop) -> Instant {
    let mut redis = shop.redis().await;
    let journal = format!("{}:holds:journal", shop.name);
    watch(JOURNAL_POLL, async || redis.xlen(&journal).await == Ok(0)).await
}

/// Transactions a second. `length` is the option that says when to stop.
async fn pgbench(shop: &Shop, script: &str, length: &str) -> f64 {
    let mut pgbench = Command::new("pgbench");
    pgbench
        .args(["--no-vacuum", "--protocol=prepared", length])
        .arg(format!("--client={CLIENTS}"))
        .args(["--file", &shop.file("baseline.sql", script)])
        .arg(&shop.env["WAYPOST_DATABASE_URL"]);
    number_printed(pgbench, "(without initial connection time)").await
}

/// Runs a baseline's own load generator, and reads the number that it prints before `label`.
async fn number_printed(mut program: Command, label: &str) -> f64 {
    // Off this thread, so that a probe can run meanwhile.
    let run = tokio::task::spawn_blocking(move || program.output().unwrap());
    let output = run.await.unwrap();
    assert!(output.status.success(), "{output:?}");

    let printed = String::from_utf8_lossy(&output.stdout);
    let number = printed
        .rsplit_once(label)
        .and_then(|(before, _)| before.split_whitespace().next_back())
        .and_then(|word| word.parse().ok());
    number.unwrap_or_else(|| panic!("no number before {label:?} in {output:?}"))
}
