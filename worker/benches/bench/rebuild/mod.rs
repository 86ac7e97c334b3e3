//! A full rebuild beside replaying ready-made bulk bodies, and how soon a change is searchable.

mod replay;

use std::time::{Duration, Instant};

use rig::{Shop, Worker};

pub use self::replay::Replay;
use crate::{
    figures::Figures,
    freshness,
    measure::{peak_megabytes, reset_peak, watch},
    seeding::SEEDED_PRODUCTS,
};

/// With more products than this, the second replay and the changes would take too long.
const MOST_FOR_A_FULL_RUN: usize = 100_000;
const QUIET_CHANGES_LAST: Duration = Duration::from_secs(20);
const REBUILD_POLL: Duration = Duration::from_millis(500);
const VECTOR_POLL: Duration = Duration::from_millis(200);

/// Rebuilds an index of `count` products whose vectors are all cached.
pub async fn run(figures: &mut Figures, count: usize) {
    let is_full_run = count <= MOST_FOR_A_FULL_RUN;
    let shop = Shop::with(&[
        ("embedder.provider", "local"),
        ("indexing.keep_previous_hours", "0"),
    ])
    .await;
    fill_catalog(&shop, count).await;
    let mut worker = shop.worker("relay,indexing").await;
    worker.logs("embedding model loaded").await;
    shop.caught_up().await;

    let replay = Replay::prepare(&shop, count).await;
    replay.warm_up().await;
    let mut baseline = replay.rate().await;
    let ours = measure_rebuild(figures, &shop, &worker, count).await;
    // The previous index is deleted first, so that deleting it does not slow the next replay.
    shop.until_count("search_index", 1).await;
    if is_full_run {
        // The engine's pace drifts, so the baseline is the mean of a replay on either side.
        baseline = baseline.midpoint(replay.rate().await);
    }
    figures.add(
        "baseline",
        baseline,
        &format!("documents/s replayed ({} vectors)", replay.layout.dialect),
    );
    figures.add("ratio", ours / baseline, "of the replay");

    if is_full_run {
        measure_changes(figures, &shop, count).await;
    }
}

/// The seeded products over and over, each with its own name and three SKUs.
pub async fn fill_catalog(shop: &Shop, count: usize) {
    shop.admin(&["seed", "--days", "1"]).await.exits(0);
    shop.sql(&format!(
        "BEGIN;
         -- No trigger announces these products, so only a rebuild indexes them.
         SET LOCAL session_replication_role = replica;

         CREATE TEMP TABLE kinds ON COMMIT DROP AS
         SELECT row_number() OVER () - 1 AS kind, * FROM product;
         TRUNCATE product, sku, product_version, outbox, index_backlog CASCADE;

         INSERT INTO product (
             id, category, name, description, region, district, lat, lng,
             tags, duration_min, min_age, hours
         )
         SELECT 'p' || lpad(n::text, 8, '0'), category, name || ' ' || n || '호', description,
                region, district, lat, lng, tags, duration_min, min_age, hours
         FROM generate_series(1, {count}) AS n
         JOIN kinds ON kind = n % {SEEDED_PRODUCTS}
         ORDER BY n;

         INSERT INTO sku (id, product_id, date, price, capacity)
         SELECT id || '-' || day, id, current_date + day, 10000 * day, 10
         FROM product, generate_series(1, 3) AS day;

         INSERT INTO product_version (product_id, version)
         SELECT id, 1 FROM product;

         ANALYZE product, sku, product_version;
         COMMIT"
    ))
    .await;
}

/// As `fill_catalog` makes them, from 1.
fn product_id(number: usize) -> String {
    format!("p{number:08}")
}

/// Documents a second, by the times that the rebuild itself records.
pub async fn rebuild_rate(shop: &Shop, count: usize) -> f64 {
    shop.ask(&["reindex"]).await;
    watch(REBUILD_POLL, async || {
        shop.count("rebuild WHERE finished_at IS NULL").await == 0
    })
    .await;

    let rebuild = shop.ask(&["rebuilds"]).await[0].take();
    assert_eq!(rebuild["phase"], "done", "{rebuild}");
    assert_eq!(rebuild["loaded"], count, "{rebuild}");
    eprintln!("phases: {}", rebuild["phases"]);

    let seconds = shop.value(
        "SELECT extract(epoch FROM finished_at - started_at)
         FROM rebuild
         ORDER BY id DESC
         LIMIT 1",
    );
    count as f64 / seconds.await.as_f64().unwrap()
}

/// Returns the rate.
async fn measure_rebuild(figures: &mut Figures, shop: &Shop, worker: &Worker, count: usize) -> f64 {
    // Loading the model made a peak of its own, which would hide the rebuild's.
    reset_peak(worker.pid());
    let idle = peak_megabytes(worker.pid());
    let rate = rebuild_rate(shop, count).await;
    let added = peak_megabytes(worker.pid()) - idle;

    // If it had missed the cache, it would have done work that the replay does not.
    let cached = shop.count("embedding").await as usize;
    assert_eq!(cached, count, "the rebuild embedded some texts itself");

    figures.add(
        "ours",
        rate,
        "documents/s from the request to the alias move, export included",
    );
    figures.add("idle_mb", idle, "MB resident before it, the model included");
    figures.add("added_mb", added, "MB more at its peak");
    rate
}

async fn measure_changes(figures: &mut Figures, shop: &Shop, count: usize) {
    let rename = async |number, name: &str| {
        let id = product_id(number);
        let update = format!("UPDATE product SET name = '{name}' WHERE id = '{id}'");
        shop.sql(&update).await;
    };
    let quiet =
        freshness::measure(shop, count, rename, tokio::time::sleep(QUIET_CHANGES_LAST)).await;
    figures.add(
        "fresh_p99_ms",
        quiet.p99_ms,
        "ms from commit to searchable text, 99th percentile, at 200 changes/s",
    );

    let stopped = Instant::now();
    let embedded = watch(VECTOR_POLL, async || {
        shop.count("vector_backlog").await == 0
    })
    .await;
    figures.add(
        "vector_lag_secs",
        (embedded - stopped).as_secs_f64(),
        "s more until those new texts all have vectors",
    );

    shop.ask(&["reindex"]).await;
    let loaded = watch(REBUILD_POLL, async || {
        let loading = "rebuild WHERE phase IN ('queued', 'export', 'load', 'catch_up')";
        shop.count(loading).await == 0
    });
    let in_rebuild = freshness::measure(shop, count, rename, loaded).await;
    figures.add(
        "fresh_in_rebuild_p99_ms",
        in_rebuild.p99_ms,
        "ms, the same during a rebuild",
    );
    figures.must_be_zero(
        "lost",
        quiet.lost + in_rebuild.lost,
        "changes that were looked for and never found",
    );
}
