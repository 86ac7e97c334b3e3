//! A full rebuild beside replaying ready-made bulk bodies, and how soon a change is searchable.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    time::{Duration, Instant},
};

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use waypost_worker::{
    indexing::Indexing,
    models::ModelSpec,
    platform::{postgres::Db, settings::Settings, sha256},
    search::{Document, Entry, Layout},
};

use crate::{Figures, peak_megabytes, percentile, watch};
use rig::{self, Shop};

/// The seeded products over and over, each with its own name and three SKUs, and none announced.
pub async fn catalog(shop: &Shop, count: usize) {
    shop.admin(&["seed", "--days", "1"]).await.exits(0);
    shop.sql(&format!(
        "BEGIN; SET LOCAL session_replication_role = replica;
         CREATE TEMP TABLE kinds ON COMMIT DROP AS SELECT row_number() OVER () - 1 AS kind, * FROM product;
         TRUNCATE product, sku, product_version, outbox, index_backlog;
         INSERT INTO product SELECT 'p' || lpad(n::text, 8, '0'), category, name || ' ' || n || '호', description, region, district, lat, lng, tags,
             duration_min, min_age, hours FROM generate_series(1, {count}) AS n JOIN kinds ON kind = n % 900 ORDER BY n;
         INSERT INTO sku (id, product_id, date, price, capacity) SELECT id || '-' || day, id, current_date + day, 10000 * day, 10 FROM product, generate_series(1, 3) AS day;
         INSERT INTO product_version SELECT id, 1 FROM product; ANALYZE product, sku, product_version; COMMIT"
    ))
    .await;
}

/// Caches a generated vector for each product, in 900 clusters, and writes the bulk bodies to files.
async fn prepare(shop: &Shop, layout: &Layout, model: &ModelSpec, count: usize) -> Vec<String> {
    let db = Db::new(
        "database_url",
        &shop.env["WAYPOST_DATABASE_URL"],
        &shop.name,
        2,
    )
    .unwrap();
    let mut bodies = Vec::new();
    for first in (0..count).step_by(Indexing::LOAD_CHUNK) {
        let entries = db.rows::<Entry>(&Indexing::entries_sql(
            "v.product_id > $1 AND v.product_id <= $2",
        ));
        let entries = entries
            .bind(format!("p{first:08}"))
            .bind(format!("p{:08}", first + Indexing::LOAD_CHUNK))
            .fetch_all(&db.pool)
            .await
            .unwrap();
        let (mut body, mut hashes, mut vectors) = (Vec::new(), Vec::new(), Vec::new());
        for (number, entry) in (first as u64..).zip(&entries) {
            let (mut centre, mut own) = (
                fastrand::Rng::with_seed(number % 900),
                fastrand::Rng::with_seed(number + 900),
            );
            let vector: Vec<_> = (0..model.dimensions)
                .map(|_| (centre.f32() - 0.5 + (own.f32() - 0.5) / 2.0) / 6.3)
                .collect();
            body.extend(Document::bulk_lines(entry, layout, Some(&vector)).unwrap());
            hashes.push(sha256(entry.embedded_text("").unwrap()).to_vec());
            vectors.push(
                vector
                    .iter()
                    .flat_map(|float| float.to_le_bytes())
                    .collect::<Vec<_>>(),
            );
        }
        let cache =
            db.query("INSERT INTO @embedding SELECT $1, * FROM unnest($2::bytea[], $3::bytea[])");
        cache
            .bind(model.key())
            .bind(hashes)
            .bind(vectors)
            .execute(&db.pool)
            .await
            .unwrap();
        bodies.push(shop.file(&format!("body-{first}"), body));
    }
    shop.sql("VACUUM ANALYZE product, sku, product_version, embedding")
        .await;
    shop.sql("CHECKPOINT").await;
    bodies
}

/// Documents a second, with as many requests at a time as the loader sends, until they are searchable.
async fn replay(shop: &Shop, layout: &Layout, bodies: &[String]) -> f64 {
    let (client, started) = (rig::client(), Instant::now());
    shop.engine("PUT", "{}-replay", layout.definition(1)).await;
    let url = format!(
        "{}/{}-products-replay/_bulk?filter_path=errors",
        shop.env["WAYPOST_SEARCH_URL"], shop.name
    );
    let send = async |path| {
        let request = client
            .post(&url)
            .header("content-type", "application/x-ndjson")
            .body(std::fs::read(path).unwrap());
        assert_eq!(
            request.send().await.unwrap().json::<Value>().await.unwrap(),
            json!({"errors": false})
        );
    };
    stream::iter(bodies)
        .for_each_concurrent(Settings::default().indexing.parallelism, send)
        .await;
    shop.engine("POST", "{}-replay/_refresh", Value::Null).await;
    let rate = shop.engine("GET", "{}-replay/_count", Value::Null).await["count"]
        .as_f64()
        .unwrap()
        / started.elapsed().as_secs_f64();
    shop.engine("DELETE", "{}-replay", Value::Null).await;
    rate
}

pub async fn rebuild_rate(shop: &Shop, count: usize) -> f64 {
    shop.ask(&["reindex"]).await;
    watch(500, async || {
        shop.count("rebuild WHERE finished_at IS NULL").await == 0
    })
    .await;
    let run = shop.ask(&["rebuilds"]).await[0].take();
    assert!(run["phase"] == "done" && run["loaded"] == count, "{run}");
    eprintln!("phases: {}", run["phases"]);
    let seconds = shop.value(
        "SELECT extract(epoch FROM finished_at - started_at) FROM rebuild ORDER BY id DESC LIMIT 1",
    );
    count as f64 / seconds.await.as_f64().unwrap()
}

/// Renames 200 products a second until `done`. One in ten is looked for through the alias, ten times a second.
async fn freshness(shop: &Shop, count: usize, done: impl Future) -> f64 {
    let (going, started, round) = (
        Cell::new(true),
        tokio::time::Instant::now(),
        fastrand::u32(..),
    );
    let (unseen, writing) = (RefCell::new(HashMap::new()), Cell::new(true));
    let changes = stream::iter(0..)
        .take_while(|_| std::future::ready(going.get()))
        .then(async |number: usize| {
            tokio::time::sleep_until(started + Duration::from_millis(5 * number as u64)).await;
            number
        });
    let change = async |number: usize| {
        let word = format!("w{round}n{number}");
        unseen.borrow_mut().extend(
            number
                .is_multiple_of(10)
                .then(|| (word.clone(), Instant::now())),
        );
        shop.sql(&format!(
            "UPDATE product SET name = '{word}' WHERE id = 'p{:08}'",
            number * 7 % count + 1
        ))
        .await;
    };
    let write = async {
        changes.for_each_concurrent(1000, change).await;
        writing.set(false);
    };
    let stop = async {
        done.await;
        going.set(false);
    };
    let (client, mut latencies) = (rig::client(), Vec::new());
    let url = format!(
        "{}/{}-products/_search",
        shop.env["WAYPOST_SEARCH_URL"], shop.name
    );
    let look = watch(100, async || {
        let words: Vec<_> = unseen.borrow().keys().cloned().collect();
        let query =
            json!({"size": 1000, "_source": ["name"], "query": {"terms": {"title": words}}});
        let reply: Value = client
            .post(&url)
            .json(&query)
            .send()
            .await
            .unwrap()
            .json()
            .await
            .unwrap();
        let names = reply["hits"]["hits"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|hit| hit["_source"]["name"].as_str());
        latencies.extend(
            names
                .filter_map(|name| unseen.borrow_mut().remove(name))
                .map(|at| at.elapsed()),
        );
        !writing.get() && unseen.borrow().is_empty()
    });
    tokio::join!(write, stop, look);
    percentile(&mut latencies, 0.99)
}

pub async fn run(figures: &mut Figures, count: usize) {
    let shop = Shop::with(&[
        ("embedder.provider", "local"),
        ("indexing.keep_previous_hours", "0"),
    ])
    .await;
    catalog(&shop, count).await;
    let mut worker = shop.worker("relay,indexing").await;
    worker.logs("embedding model loaded").await;
    shop.caught_up().await;
    let layout: Layout =
        serde_json::from_value(shop.value("SELECT layout FROM search_index").await).unwrap();
    let bodies = prepare(
        &shop,
        &layout,
        &ModelSpec::configured(&Settings::default()).unwrap(),
        count,
    )
    .await;
    replay(&shop, &layout, &bodies[..bodies.len().min(60)]).await;
    let before = replay(&shop, &layout, &bodies).await;

    // The model's own memory is left out by restarting the kernel's high-water mark, and counting from there.
    std::fs::write(format!("/proc/{}/clear_refs", worker.pid()), "5").unwrap();
    let with_model = peak_megabytes(worker.pid());
    let ours = figures.add(
        "ours",
        rebuild_rate(&shop, count).await,
        "documents/s from the request to the alias move, export included",
    );
    assert_eq!(shop.count("embedding").await as usize, count);
    figures.add(
        "idle_mb",
        with_model,
        "MB resident before it, the model included",
    );
    figures.add(
        "added_mb",
        peak_megabytes(worker.pid()) - with_model,
        "MB more at its peak",
    );
    shop.until_count("search_index", 1).await;
    // The engine's pace drifts, so the replay is run on both sides, except where that would take too long.
    let baseline = if count > 100_000 {
        before
    } else {
        (before + replay(&shop, &layout, &bodies).await) / 2.0
    };
    figures.add(
        "baseline",
        baseline,
        &format!("documents/s replayed ({} vectors)", layout.dialect),
    );
    figures.add("ratio", ours / baseline, "of the replay");
    if count > 100_000 {
        return;
    }

    let quiet = freshness(&shop, count, tokio::time::sleep(Duration::from_secs(20))).await;
    figures.add(
        "fresh_p99_ms",
        quiet,
        "ms from commit to searchable text, 99th percentile, at 200 changes/s",
    );
    let stopped = Instant::now();
    let lag = watch(200, async || shop.count("vector_backlog").await == 0).await - stopped;
    figures.add(
        "vector_lag_secs",
        lag.as_secs_f64(),
        "s more until those 4,000 new texts all have vectors",
    );
    shop.ask(&["reindex"]).await;
    let loading = watch(500, async || {
        shop.count("rebuild WHERE phase IN ('queued', 'export', 'load', 'catch_up')")
            .await
            == 0
    });
    figures.add(
        "fresh_in_rebuild_p99_ms",
        freshness(&shop, count, loading).await,
        "ms, the same during a rebuild",
    );
}
