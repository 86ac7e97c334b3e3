//! Draining an outbox into Kafka, beside Debezium. A table is also set beside PostgreSQL's own
//! ceiling.

mod debezium;
mod latency;
mod outbox;

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, PgPool};

pub use self::outbox::Way;
use self::outbox::{KEYS, Outbox, TRANSACTION_EVENTS};
use crate::{
    figures::Figures,
    measure::{peak_megabytes, per_second},
};

const CEILING_BATCH: usize = 5000;

struct Drained {
    per_second: f64,
    peak_megabytes: f64,
}

/// What a consumer would find wrong with the topic.
struct Faults {
    lost: usize,
    out_of_order: usize,
}

/// Drains a backlog of `count` events, rounded up to whole transactions.
pub async fn run(figures: &mut Figures, way: Way, count: usize) {
    let count = count.next_multiple_of(TRANSACTION_EVENTS);

    // Debezium goes first, because its rounds also warm the broker for Waypost.
    let theirs = debezium::under_smallest_heap(way, count).await;
    figures.count(
        "baseline_heap_mb",
        theirs.heap_megabytes,
        &format!(
            "MB, the smallest heap tried that keeps Debezium within {}% of its best rate",
            debezium::MARGIN_PERCENT
        ),
    );
    figures.add(
        "baseline",
        theirs.drained.per_second,
        "events/s through Debezium under that heap, warmed",
    );
    figures.add(
        "baseline_mb",
        theirs.drained.peak_megabytes,
        "MB, Debezium's peak resident memory",
    );
    figures.add(
        "baseline_p99_ms",
        theirs.p99_ms,
        "ms from commit to consumer through Debezium, 99th percentile, at 1,000 events/s",
    );

    let ours = drain_and_check(figures, way, count).await;
    figures.add(
        "ours",
        ours.per_second,
        "events/s through Waypost, marked sent and kept for replay",
    );
    figures.add(
        "ratio",
        ours.per_second / theirs.drained.per_second,
        "times Debezium",
    );
    figures.add(
        "ours_mb",
        ours.peak_megabytes,
        "MB, Waypost's peak resident memory",
    );

    figures.add(
        "memory_ratio",
        theirs.drained.peak_megabytes / ours.peak_megabytes,
        "times that in Debezium",
    );
    other_loads(figures, way, count).await;

    if way == Way::Table {
        let ceiling = ceiling(count).await;
        figures.add(
            "ceiling",
            ceiling,
            "rows/s read and deleted over one connection, with no Kafka",
        );
        figures.add(
            "share_of_ceiling",
            ours.per_second / ceiling,
            "of that ceiling",
        );
        long_backlog(figures, count * 10).await;
    } else {
        one_transaction(figures, way, (count * 2).min(1_000_000)).await;
    }
}

async fn drain_and_check(figures: &mut Figures, way: Way, count: usize) -> Drained {
    let outbox = Outbox::filled(way, count, KEYS).await;
    let drained = drain(&outbox, count).await;
    // Only now, so that the consumer takes nothing from the rate.
    let faults = read_back(&outbox, count).await;
    figures.must_be_zero("lost", faults.lost, "events lost by Waypost");
    figures.must_be_zero(
        "out_of_order",
        faults.out_of_order,
        "events out of order within their key",
    );
    drained
}

/// Waypost alone: with one key, and with a steady trickle.
async fn other_loads(figures: &mut Figures, way: Way, count: usize) {
    let hot_key = drain(&Outbox::filled(way, count, 1).await, count).await;
    figures.add(
        "hot_key",
        hot_key.per_second,
        "events/s when all have one key",
    );

    figures.add(
        "p99_ms",
        our_p99_ms(way).await,
        "ms from commit to consumer, 99th percentile, at 1,000 events/s",
    );
}

async fn one_transaction(figures: &mut Figures, way: Way, count: usize) {
    let outbox = Outbox::for_waypost(way).await;
    outbox.write(count, KEYS, count).await;
    outbox.settle().await;
    let drained = drain(&outbox, count).await;
    figures.add(
        "one_transaction",
        drained.per_second,
        &format!("events/s from one transaction of {count}"),
    );
    figures.add(
        "one_transaction_mb",
        drained.peak_megabytes,
        "MB with that transaction",
    );
}

async fn long_backlog(figures: &mut Figures, backlog: usize) {
    let tenfold = drain(&Outbox::filled(Way::Table, backlog, KEYS).await, backlog).await;
    figures.add(
        "tenfold",
        tenfold.per_second,
        "events/s with ten times the backlog",
    );
    figures.add(
        "tenfold_mb",
        tenfold.peak_megabytes,
        "MB with ten times the backlog",
    );
}

/// Waypost is timed until it has also kept the events for replay, which Debezium never does.
async fn drain(outbox: &Outbox, count: usize) -> Drained {
    let worker = outbox.shop.spawn("relay", &[]);
    let rate = outbox.drain_rate(0..count, async || outbox.is_recorded(count).await);
    let Ok(per_second) = tokio::time::timeout(patience(count), rate).await else {
        let delivered = outbox.delivered();
        panic!("Waypost stopped after delivering {delivered} of {count} events");
    };
    Drained {
        per_second,
        peak_megabytes: peak_megabytes(worker.pid()),
    }
}

/// Long past what a drain takes, so that one which has lost events fails and does not hang.
fn patience(count: usize) -> Duration {
    const TO_START: Duration = Duration::from_secs(60);
    const AN_EVENT: Duration = Duration::from_micros(200);
    TO_START + AN_EVENT * count as u32
}

async fn our_p99_ms(way: Way) -> f64 {
    let outbox = Outbox::for_waypost(way).await;
    let _worker = outbox.shop.worker("relay").await;
    latency::p99_ms(&outbox).await
}

async fn read_back(outbox: &Outbox, count: usize) -> Faults {
    let topic = outbox.shop.topic(&outbox.backlog_topic()).await;
    let mut seen = HashSet::new();
    let mut latest_of_key = HashMap::new();
    let mut out_of_order = 0;
    for _ in 0..outbox.delivered() {
        let event = topic.next().await;
        let sequence: i64 = event.headers["sequence"].parse().unwrap();
        // Delivery is at least once, so a repeat is no fault.
        if !seen.insert(sequence) {
            continue;
        }
        let previous = latest_of_key.insert(event.key, sequence);
        if previous.is_some_and(|previous| previous > sequence) {
            out_of_order += 1;
        }
    }
    Faults {
        lost: count.saturating_sub(seen.len()),
        out_of_order,
    }
}

/// Rows a second for the least that a relay which polls must ask of PostgreSQL.
async fn ceiling(count: usize) -> f64 {
    let outbox = Outbox::filled(Way::Table, count, KEYS).await;
    let db = &PgPool::connect(&outbox.upstream.url()).await.unwrap();
    let read = format!(
        "SELECT seq, id::text, aggregatetype, aggregateid, type, payload::text
         FROM outbox
         WHERE seq > $1
         ORDER BY seq
         LIMIT {CEILING_BATCH}"
    );
    let delete = format!("DELETE FROM outbox WHERE seq > $1 AND seq <= $1 + {CEILING_BATCH}");
    let query =
        |sql: &str, done: usize| sqlx::query(AssertSqlSafe(sql.to_owned())).bind(done as i64);

    let started = Instant::now();
    for done in (0..count).step_by(CEILING_BATCH) {
        let rows = query(&read, done).fetch(db);
        rows.try_for_each(async |_| Ok(())).await.unwrap();
        query(&delete, done).execute(db).await.unwrap();
    }
    per_second(count, started.elapsed())
}
