//! Draining an outbox into Kafka, beside Debezium and beside PostgreSQL's own ceiling.

use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use rdkafka::{
    ClientConfig,
    consumer::{BaseConsumer, Consumer},
};

use crate::{Figures, peak_megabytes, percentile, watch};
use rig::{Debezium, Shop};

const PARTITIONS: i32 = 3;

/// A table of Debezium's columns, adapted by `outbox-sql`, and a worker's settings to relay it.
async fn outbox() -> Shop {
    let mut shop = Shop::new().await;
    let name = shop.name.clone();
    shop.sql(
        &shop
            .admin(&["outbox-sql", "--table", &format!("{name}.events")])
            .await
            .stdout,
    )
    .await;
    shop.set("outbox.sources.bench.table", &format!("{name}.events"));
    shop.set(
        "outbox.sources.bench.topic_prefix",
        &format!("{name}.peer."),
    );
    shop.create_topic(&format!("{name}.peer.order"), PARTITIONS, &[])
        .await;
    shop
}

/// Payloads of 300 bytes, half of them random, in transactions of 1,000.
async fn fill(shop: &Shop, count: usize, keys: usize) {
    shop.sql(&format!(
        "DO $$ BEGIN FOR batch IN 0..{count} / 1000 - 1 LOOP
             INSERT INTO events (id, aggregatetype, aggregateid, type, payload)
             SELECT gen_random_uuid(), 'order', 'order-' || (batch * 1000 + n) % {keys}, 'OrderPlaced', jsonb_build_object(
                 'customer', gen_random_uuid(), 'cart', gen_random_uuid(), 'payment', gen_random_uuid(), 'trace', md5(random()::text),
                 'note', rpad('', 98, 'leave it at the door '))
             FROM generate_series(1, 1000) AS n;
             COMMIT;
         END LOOP; END $$"
    ))
    .await;
    shop.sql("VACUUM ANALYZE events").await;
    shop.sql("CHECKPOINT").await;
}

struct Offsets(BaseConsumer, String);

impl Offsets {
    fn new(shop: &Shop) -> Self {
        Self(
            ClientConfig::new()
                .set("bootstrap.servers", &shop.env["WAYPOST_KAFKA_BROKERS"])
                .create()
                .unwrap(),
            format!("{}.peer.order", shop.name),
        )
    }

    fn total(&self) -> usize {
        (0..PARTITIONS)
            .map(|partition| {
                self.0
                    .fetch_watermarks(&self.1, partition, Duration::from_secs(30))
                    .unwrap()
                    .1 as usize
            })
            .sum()
    }

    /// Events a second, from the first one's arrival to the last, so that neither side's start-up counts.
    async fn rate(&self, before: usize, count: usize, finished: impl AsyncFn() -> bool) -> f64 {
        let first = watch(10, async || self.total() > before).await;
        let early = self.total() - before;
        let last = watch(50, async || {
            self.total() >= before + count && finished().await
        })
        .await;
        (count - early) as f64 / (last - first).as_secs_f64()
    }
}

/// The rate until all are also marked sent, and the worker's peak memory.
async fn ours(count: usize, keys: usize) -> (f64, f64) {
    let shop = outbox().await;
    fill(&shop, count, keys).await;
    let (offsets, worker) = (Offsets::new(&shop), shop.spawn("relay", &[]));
    let rate = offsets
        .rate(0, count, async || {
            shop.value("SELECT max(seq) FROM events").await.is_null()
        })
        .await;
    (rate, peak_megabytes(worker.pid()))
}

async fn set_paused(peer: &Debezium, paused: bool) {
    let (action, state) = if paused {
        ("pause", "PAUSED")
    } else {
        ("resume", "RUNNING")
    };
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    client
        .put(format!("{}/{action}", peer.url))
        .send()
        .await
        .unwrap()
        .error_for_status()
        .unwrap();
    let status = async || {
        client
            .get(format!("{}/status", peer.url))
            .send()
            .await
            .unwrap()
            .json::<serde_json::Value>()
            .await
            .unwrap()
    };
    watch(100, async || status().await["tasks"][0]["state"] == state).await;
}

async fn debezium(count: usize) -> (f64, f64) {
    let shop = outbox().await;
    let (offsets, peer) = (Offsets::new(&shop), Debezium::start(&shop, "events").await);
    // The first round only warms the JVM, and the broker for both.
    let mut rate = 0.0;
    for round in 0..2 {
        set_paused(&peer, true).await;
        fill(&shop, count, 10_000).await;
        rate = tokio::join!(
            offsets.rate(round * count, count, async || true),
            set_paused(&peer, false)
        )
        .0;
    }
    (rate, peak_megabytes(peer.child.id()))
}

async fn ceiling(count: usize) -> f64 {
    let shop = outbox().await;
    fill(&shop, count, 10_000).await;
    let started = Instant::now();
    for first in (0..count as i64).step_by(5000) {
        let read = sqlx::query(
            "SELECT seq, id::text, aggregatetype, aggregateid, type, payload::text FROM events WHERE seq > $1 ORDER BY seq LIMIT 5000",
        );
        read.bind(first)
            .fetch(&shop.db)
            .try_for_each(async |_| Ok(()))
            .await
            .unwrap();
        sqlx::query("DELETE FROM events WHERE seq > $1 AND seq <= $1 + 5000")
            .bind(first)
            .execute(&shop.db)
            .await
            .unwrap();
    }
    count as f64 / started.elapsed().as_secs_f64()
}

/// One transaction an event. Each is timed from just before its commit is asked for.
async fn latency() -> f64 {
    const EVENTS: usize = 15_000;
    let shop = outbox().await;
    let (_worker, topic) = (
        shop.worker("relay").await,
        shop.topic(&format!("{}.peer.order", shop.name)).await,
    );
    let (started, shop) = (tokio::time::Instant::now(), &shop);
    let write = |writer: usize| async move {
        for number in (writer..EVENTS).step_by(5) {
            tokio::time::sleep_until(started + Duration::from_millis(number as u64)).await;
            let insert = sqlx::query(
                "INSERT INTO events VALUES (gen_random_uuid(), 'order', $1, 'OrderPlaced', jsonb_build_array($2, repeat('x', 285)))",
            );
            insert
                .bind(format!("order-{}", number % 10_000))
                .bind(started.elapsed().as_secs_f64())
                .execute(&shop.db)
                .await
                .unwrap();
        }
    };
    let read = async {
        let mut latencies = Vec::new();
        while latencies.len() < EVENTS {
            let written =
                Duration::from_secs_f64(topic.next().await.value.unwrap()[0].as_f64().unwrap());
            latencies.push(started.elapsed() - written);
        }
        // The first second has the producer's connection being made.
        percentile(&mut latencies[1000..], 0.99)
    };
    tokio::join!(futures_util::future::join_all((0..5).map(write)), read).1
}

pub async fn run(figures: &mut Figures, count: usize) {
    let (baseline, their_memory) = debezium(count).await;
    figures.add("baseline", baseline, "events/s through Debezium, warmed");
    let (rate, memory) = ours(count, 10_000).await;
    figures.add(
        "ours",
        rate,
        "events/s through Waypost, marked sent and kept for replay",
    );
    figures.add("ratio", rate / baseline, "times Debezium");
    figures.add(
        "baseline_mb",
        their_memory,
        "MB, Debezium's peak resident memory",
    );
    figures.add("ours_mb", memory, "MB, Waypost's");
    let ceiling = figures.add(
        "ceiling",
        ceiling(count).await,
        "rows/s read and deleted over one connection, with no Kafka",
    );
    figures.add("share_of_ceiling", rate / ceiling, "of that ceiling");
    figures.add(
        "hot_key",
        ours(count, 1).await.0,
        "events/s when all have one key",
    );
    figures.add(
        "p99_ms",
        latency().await,
        "ms from commit to consumer, 99th percentile, at 1,000 events/s",
    );
    let (rate, memory) = ours(count * 10, 10_000).await;
    figures.add("tenfold", rate, "events/s with ten times the backlog");
    figures.add("tenfold_mb", memory, "MB with ten times the backlog");
}
