//! The first copy of a catalog from MySQL, beside piping the same SELECTs into `COPY`, and how soon
//! a change at the source then reaches search and holds.

use std::{
    process::Command,
    time::{Duration, Instant},
};

use rig::{Api, Engine, Reply, Shop, Upstream};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::{
    figures::Figures,
    freshness,
    measure::{peak_megabytes, per_second, percentile_ms, reset_peak, resident_megabytes, watch},
};

/// Each SELECT gives its table's columns as they are stored, so that `COPY` can take them too.
const TABLES: [(&str, &str, &str); 2] = [
    (
        "products",
        "product (id, category, name, region, attributes)",
        "SELECT e.id, 'performance' AS category, e.title AS name, LEFT(v.city, 2) AS region,
                JSON_OBJECT('venue', v.name) AS attributes
         FROM event e JOIN venue v ON v.code = e.venue WHERE e.status = 'open'",
    ),
    (
        "skus",
        "sku (id, product_id, date, start, price, capacity)",
        "SELECT id, event_id AS product_id, DATE(starts_at) AS date, TIME(starts_at) AS start,
                ROUND(price) AS price, seats AS capacity
         FROM schedule",
    ),
];

const POLL: Duration = Duration::from_millis(100);
const CHANGES_LAST: Duration = Duration::from_secs(30);
const BETWEEN_PRICES: Duration = Duration::from_millis(200);
const BETWEEN_HOLDS: Duration = Duration::from_millis(10);

/// A source, and the shop that has copied it.
struct Copied {
    upstream: Upstream,
    shop: Shop,
    per_second: f64,
    added_megabytes: f64,
}

/// Copies `count` products of three SKUs each, and a tenth as many.
pub async fn run(figures: &mut Figures, count: usize) {
    let tenth = copy(count / 10).await.added_megabytes;
    let copied = copy(count).await;
    let Copied { upstream, shop, .. } = &copied;
    let stored = shop.count("product").await + shop.count("sku").await;
    let lost = (count * 4).abs_diff(stored as usize);
    figures.must_be_zero("lost", lost, "rows lost by the first copy");

    let baseline = piped_rate(upstream, count).await;
    figures.add(
        "baseline",
        baseline,
        "products/s piped from mysql into COPY",
    );
    figures.add("ours", copied.per_second, "products/s in the first copy");
    figures.add("ratio", copied.per_second / baseline, "of the pipe");
    figures.add(
        "added_mb",
        copied.added_megabytes,
        "MB added to the worker at its peak",
    );
    figures.add(
        "tenth_added_mb",
        tenth,
        "MB added with a tenth of the products",
    );

    measure_changes(figures, &copied, count).await;
}

/// No worker relays meanwhile, so that indexing takes no time from the copy, as with the pipe.
async fn copy(count: usize) -> Copied {
    let mut shop = Shop::new().await;
    let upstream = Upstream::new(Engine::MySql, &shop).await;
    upstream.create_events(count).await;
    upstream.sql("ANALYZE TABLE venue, event, schedule").await;
    upstream.mirror_in(&mut shop);
    for (setting, _, select) in TABLES {
        shop.set(&format!("catalog.sources.events.{setting}"), select);
    }
    shop.sql("INSERT INTO paused_job (name) VALUES ('catalog:events')")
        .await;
    let worker = shop.worker("indexing").await;
    shop.until_count("search_index WHERE state = 'live'", 1)
        .await;
    shop.sql("CHECKPOINT").await;

    let before = resident_megabytes(worker.pid());
    reset_peak(worker.pid());
    shop.sql("DELETE FROM paused_job").await;
    let has = async |rows: &str| shop.count(rows).await > 0;
    let began = watch(POLL / 10, async || has("catalog_source").await).await;
    let ended = watch(POLL, async || has("catalog_source WHERE is_copied").await).await;
    let added_megabytes = peak_megabytes(worker.pid()) - before;
    worker.signal("TERM");
    watch(POLL, async || {
        has("catalog_source WHERE holder IS NULL").await
    })
    .await;
    Copied {
        upstream,
        shop,
        per_second: per_second(count, ended - began),
        added_megabytes,
    }
}

async fn piped_rate(upstream: &Upstream, count: usize) -> f64 {
    const PIPE: &str = r#"
        mysql --no-defaults --user=root --host="$1" --port="$2" --database="$3" \
            --default-character-set=utf8mb4 --batch --quick --skip-column-names --execute="$4" |
        psql --quiet "$5" --command="$6""#;

    let shop = Shop::new().await;
    shop.sql("CHECKPOINT").await;
    let (host, port) = upstream.address.split_once(':').unwrap();
    let began = Instant::now();
    for (_, table, select) in TABLES {
        let copy = format!("COPY {}.{table} FROM STDIN", shop.name);
        let own = &shop.env["WAYPOST_DATABASE_URL"];
        let mut pipe = Command::new("bash");
        pipe.args(["-o", "pipefail", "-c", PIPE, "pipe"]);
        pipe.args([host, port, &upstream.name, select, own, &copy]);
        assert!(pipe.status().unwrap().success());
    }
    let took = began.elapsed();
    assert_eq!(shop.count("sku").await as usize, count * 3);
    per_second(count, took)
}

async fn measure_changes(figures: &mut Figures, copied: &Copied, count: usize) {
    let Copied { upstream, shop, .. } = copied;
    // A rebuild fills the index sooner than the copy's own events would.
    shop.sql("TRUNCATE outbox, index_backlog").await;
    shop.sql("VACUUM ANALYZE product, sku, product_version")
        .await;
    let worker = shop.worker("http,holds,relay,indexing").await;
    shop.ask(&["reindex"]).await;
    let is_rebuilt = async || shop.count("rebuild WHERE finished_at IS NULL").await == 0;
    watch(POLL * 10, is_rebuilt).await;
    // The merges that follow a rebuild, and their writes to the disk, are no part of this.
    watch(POLL * 10, async || {
        let stats = shop.engine("GET", "{}/_stats/merge", Value::Null).await;
        stats["_all"]["total"]["merges"]["current"] == 0
    })
    .await;
    shop.engine("POST", "{}/_flush", Value::Null).await;
    shop.caught_up().await;

    let writer = Mutex::new(upstream.session().await);
    let rename = async |id, name: &str| {
        let update = format!("UPDATE event SET title = '{name}' WHERE id = {id}");
        writer.lock().await.sql(&update).await;
    };
    let (found, prices) = tokio::join!(
        freshness::measure(shop, count, rename, tokio::time::sleep(CHANGES_LAST)),
        change_prices(upstream, &worker.api, count),
    );
    figures.add(
        "searchable_p99_ms",
        found.p99_ms,
        "ms from a commit at the source to searchable, 99th percentile, at 200 changes/s",
    );
    figures.add(
        "price_p99_ms",
        percentile_ms(&prices, 0.99),
        "ms from a new price to a hold at that price, 99th percentile, meanwhile",
    );
    figures.must_be_zero(
        "never_found",
        found.lost,
        "changes that never became searchable",
    );
}

/// How long each new price took to be that of a hold, on a SKU that Redis has loaded.
async fn change_prices(upstream: &Upstream, api: &Api, count: usize) -> Vec<Duration> {
    let sku = (count * 10 + 1).to_string();
    let items = json!([{"sku_id": sku, "quantity": 1}]);
    let mut writer = upstream.session().await;
    let began = Instant::now();
    let mut latencies = Vec::new();
    for price in (2000..).take_while(|_| began.elapsed() < CHANGES_LAST) {
        let changed = Instant::now();
        let update =
            format!("UPDATE schedule SET price = {price}, seats = 100000 WHERE id = {sku}");
        writer.sql(&update).await;
        let is_charged =
            async || api.try_hold("buyer", items.clone(), 1).await.body()["total"] == price;
        latencies.push(watch(BETWEEN_HOLDS, is_charged).await - changed);
        tokio::time::sleep(BETWEEN_PRICES).await;
    }
    latencies
}
