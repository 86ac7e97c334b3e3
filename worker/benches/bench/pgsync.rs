//! A rebuild of text alone, beside PGSync loading the same products with their SKUs.

use std::{
    process::{Command, Output},
    time::Instant,
};

use rig::{Servers, Shop, root};
use serde_json::{Value, json};

use crate::{
    figures::Figures,
    measure::per_second,
    rebuild::{fill_catalog, rebuild_rate},
};

/// Indexes the same `count` products both ways.
pub async fn run(figures: &mut Figures, count: usize) {
    let shop = Shop::new().await;
    fill_catalog(&shop, count).await;
    let _worker = shop.worker("relay,indexing").await;
    shop.caught_up().await;

    // The first rebuild only warms the engine, for both sides.
    rebuild_rate(&shop, count).await;
    let ours = rebuild_rate(&shop, count).await;
    figures.add(
        "ours",
        ours,
        "documents/s from the request to the alias move, with no vectors",
    );

    let baseline = pgsync_rate(&shop, count).await;
    figures.add("baseline", baseline, "documents/s with PGSync");
    figures.add("ratio", ours / baseline, "times PGSync");
}

/// Documents a second until they are searchable. Setting up its triggers is not timed.
async fn pgsync_rate(shop: &Shop, count: usize) -> f64 {
    // The shop deletes the indices that begin like this.
    let index = format!("{}-products-pgsync", shop.name);
    let config = shop.file("schema.json", schema(shop, &index).to_string());
    run_program(shop, "bootstrap", &["--config", &config]);

    let started = Instant::now();
    let output = run_program(shop, "pgsync", &["--config", &config]);
    let refresh = format!("{index}/_refresh");
    shop.engine("POST", &refresh, Value::Null).await;
    let took = started.elapsed();

    // Before anything can fail, since a replication slot that is left behind keeps all WAL.
    run_program(shop, "bootstrap", &["--config", &config, "--teardown"]);
    let counted = shop
        .engine("GET", &format!("{index}/_count"), Value::Null)
        .await;
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert_eq!(counted["count"], count, "{complaints}");
    per_second(count, took)
}

fn schema(shop: &Shop, index: &str) -> Value {
    let skus = json!({
        "schema": shop.name,
        "table": "sku",
        "columns": ["date", "price"],
        "relationship": {"variant": "object", "type": "one_to_many"},
    });
    let products = json!({
        "schema": shop.name,
        "table": "product",
        "columns": [
            "id", "category", "name", "description", "region", "district", "tags", "min_age",
        ],
        "children": [skus],
    });
    json!([{
        "database": "postgres",
        "index": index,
        // The settings that make a bulk load fastest.
        "setting": {"number_of_replicas": 0, "refresh_interval": "-1"},
        "nodes": products,
    }])
}

/// Runs one of PGSync's programs against the shared stack.
fn run_program(shop: &Shop, program: &str, args: &[&str]) -> Output {
    let mut command = Command::new(root().join(".stack/peers/bin").join(program));
    point_at(&mut command, "PG", "postgres");
    point_at(&mut command, "REDIS", "redis");
    point_at(&mut command, "ELASTICSEARCH", "search");
    command
        .env("PG_USER", "waypost")
        .env("PG_PASSWORD", "none")
        .env("ELASTICSEARCH", "false")
        .env("OPENSEARCH", "true")
        .current_dir(shop.folder.path())
        .args(args)
        .output()
        .unwrap()
}

fn point_at(command: &mut Command, variable_prefix: &str, service: &str) {
    let address = Servers::address_in("main", service);
    let (host, port) = address.split_once(':').unwrap();
    command.env(format!("{variable_prefix}_HOST"), host);
    command.env(format!("{variable_prefix}_PORT"), port);
}
