//! The baseline: the bodies that a rebuild would send, made beforehand and sent from files.

use std::{ops::Range, time::Instant};

use futures_util::{StreamExt, stream};
use rig::Shop;
use serde_json::{Value, json};
use waypost_worker::{
    indexing::Indexing,
    models::ModelSpec,
    platform::{postgres::Db, settings::Settings, sha256},
    search::{Document, Entry, Layout},
};

use super::product_id;
use crate::{
    measure::per_second,
    seeding::{SEEDED_PRODUCTS, worker_db},
};

const WARM_UP_BODIES: usize = 60;

/// Real vectors of products that are alike lie close together, and the engine's work depends on it.
const CLUSTERS: u64 = SEEDED_PRODUCTS as u64;
/// How far a vector strays from its cluster's centre, beside how far the centres are apart.
const SPREAD: f32 = 0.5;
/// About the length of a generated vector of the default model's size, before it is scaled to 1.
const RAW_LENGTH: f32 = 6.3;

/// The whole catalog as bulk bodies, and the layout of the index that they are for.
pub struct Replay<'a> {
    shop: &'a Shop,
    pub layout: Layout,
    /// The paths of the bulk bodies.
    bodies: Vec<String>,
}

impl<'a> Replay<'a> {
    /// Also puts each generated vector in the worker's cache, so that both sides load the same
    /// documents and neither runs the model.
    pub async fn prepare(shop: &'a Shop, count: usize) -> Self {
        let db = worker_db(shop);
        let model = ModelSpec::configured(&Settings::default()).unwrap();
        let layout = shop.value("SELECT layout FROM search_index").await;
        let layout: Layout = serde_json::from_value(layout).unwrap();

        let mut bodies = Vec::new();
        for first in (0..count).step_by(Indexing::LOAD_CHUNK) {
            let entries = read_entries(&db, first..first + Indexing::LOAD_CHUNK).await;
            let vectors: Vec<_> = (first..first + entries.len())
                .map(|place| generate_vector(place as u64, &model))
                .collect();
            cache_vectors(&db, &model, &entries, &vectors).await;

            let mut body = Vec::new();
            for (entry, vector) in entries.iter().zip(&vectors) {
                body.extend(Document::bulk_lines(entry, &layout, Some(vector)).unwrap());
            }
            bodies.push(shop.file(&format!("body-{first}"), body));
        }

        // PostgreSQL would otherwise do these in the middle of a timed run.
        shop.sql("VACUUM ANALYZE product, sku, product_version, embedding")
            .await;
        shop.sql("CHECKPOINT").await;
        Self {
            shop,
            layout,
            bodies,
        }
    }

    /// Warms the engine, for both sides.
    pub async fn warm_up(&self) {
        let few = self.bodies.len().min(WARM_UP_BODIES);
        self.load(&self.bodies[..few]).await;
    }

    /// Documents a second, from making the index until they are searchable.
    pub async fn rate(&self) -> f64 {
        self.load(&self.bodies).await
    }

    async fn load(&self, bodies: &[String]) -> f64 {
        let shop = self.shop;
        let client = rig::client();
        // As many requests at a time as a rebuild sends.
        let parallelism = Settings::default().indexing.parallelism;

        let started = Instant::now();
        let definition = self.layout.definition(1);
        shop.engine("PUT", "{}-replay", definition).await;
        stream::iter(bodies)
            .for_each_concurrent(parallelism, |path| self.send(&client, path))
            .await;
        shop.engine("POST", "{}-replay/_refresh", Value::Null).await;
        let counted = shop.engine("GET", "{}-replay/_count", Value::Null).await;
        let took = started.elapsed();

        shop.engine("DELETE", "{}-replay", Value::Null).await;
        per_second(counted["count"].as_u64().unwrap() as usize, took)
    }

    async fn send(&self, client: &reqwest::Client, path: &str) {
        let engine = &self.shop.env["WAYPOST_SEARCH_URL"];
        let index = format!("{}-products-replay", self.shop.name);
        let response = client
            .post(format!("{engine}/{index}/_bulk?filter_path=errors"))
            .header("content-type", "application/x-ndjson")
            .body(std::fs::read(path).unwrap())
            .send()
            .await
            .unwrap();
        let reply: Value = response.json().await.unwrap();
        assert_eq!(reply, json!({"errors": false}));
    }
}

/// `places` count from 0, and product ids from 1.
async fn read_entries(db: &Db, places: Range<usize>) -> Vec<Entry> {
    let sql = Indexing::entries_sql("v.product_id > $1 AND v.product_id <= $2");
    db.rows(&sql)
        .bind(product_id(places.start))
        .bind(product_id(places.end))
        .fetch_all(&db.pool)
        .await
        .unwrap()
}

fn generate_vector(place: u64, model: &ModelSpec) -> Vec<f32> {
    // The seeds below `CLUSTERS` are the centres'.
    let mut centre = fastrand::Rng::with_seed(place % CLUSTERS);
    let mut own = fastrand::Rng::with_seed(place + CLUSTERS);
    let around_zero = |random: &mut fastrand::Rng| random.f32() - 0.5;
    (0..model.dimensions)
        .map(|_| (around_zero(&mut centre) + around_zero(&mut own) * SPREAD) / RAW_LENGTH)
        .collect()
}

async fn cache_vectors(db: &Db, model: &ModelSpec, entries: &[Entry], vectors: &[Vec<f32>]) {
    let hashes: Vec<_> = entries
        .iter()
        .map(|entry| sha256(entry.embedded_text("").unwrap()).to_vec())
        .collect();
    let encoded: Vec<Vec<u8>> = vectors
        .iter()
        .map(|vector| vector.iter().copied().flat_map(f32::to_le_bytes).collect())
        .collect();
    db.query(
        "INSERT INTO @embedding (model, text_hash, vector)
         SELECT $1, text_hash, vector
         FROM unnest($2::bytea[], $3::bytea[]) AS cached (text_hash, vector)",
    )
    .bind(model.key())
    .bind(hashes)
    .bind(encoded)
    .execute(&db.pool)
    .await
    .unwrap();
}
