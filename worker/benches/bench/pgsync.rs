//! A rebuild of text alone, beside PGSync loading the same products with their SKUs.

use std::{process::Command, time::Instant};

use serde_json::{Value, json};

use crate::{
    Figures,
    rebuild::{catalog, rebuild_rate},
};
use rig::{Servers, Shop, root};

pub async fn run(figures: &mut Figures, count: usize) {
    let shop = Shop::new().await;
    catalog(&shop, count).await;
    let _worker = shop.worker("relay,indexing").await;
    shop.caught_up().await;
    // The first run only warms the engine, for both.
    rebuild_rate(&shop, count).await;
    let ours = figures.add(
        "ours",
        rebuild_rate(&shop, count).await,
        "documents/s from the request to the alias move, with no vectors",
    );

    let (name, index) = (&shop.name, format!("{}-products-pgsync", shop.name));
    let skus = json!({"table": "sku", "schema": name, "columns": ["date", "price"], "relationship": {"variant": "object", "type": "one_to_many"}});
    let columns = [
        "id",
        "category",
        "name",
        "description",
        "region",
        "district",
        "tags",
        "min_age",
    ];
    let nodes = json!({"table": "product", "schema": name, "columns": columns, "children": [skus]});
    let setting = json!({"number_of_replicas": 0, "refresh_interval": "-1"});
    let schema = shop.file(
        "schema.json",
        json!([{"database": "postgres", "index": index, "setting": setting, "nodes": nodes}])
            .to_string(),
    );
    let run = |program: &str, flags: &[&str]| {
        let mut command = Command::new(root().join(".stack/peers/bin").join(program));
        for (prefix, service) in [
            ("PG", "postgres"),
            ("REDIS", "redis"),
            ("ELASTICSEARCH", "search"),
        ] {
            let address = Servers::address_in("main", service);
            let (host, port) = address.split_once(':').unwrap();
            command
                .env(format!("{prefix}_HOST"), host)
                .env(format!("{prefix}_PORT"), port);
        }
        command.envs([
            ("PG_USER", "waypost"),
            ("PG_PASSWORD", "none"),
            ("ELASTICSEARCH", "false"),
            ("OPENSEARCH", "true"),
        ]);
        command
            .current_dir(shop.folder.path())
            .args(["--config", &schema])
            .args(flags)
            .output()
            .unwrap()
    };
    run("bootstrap", &[]);
    let (started, output) = (Instant::now(), run("pgsync", &[]));
    shop.engine("POST", &format!("{index}/_refresh"), Value::Null)
        .await;
    let seconds = started.elapsed().as_secs_f64();
    run("bootstrap", &["--teardown"]);
    assert_eq!(
        shop.engine("GET", &format!("{index}/_count"), Value::Null)
            .await["count"],
        count,
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let baseline = figures.add(
        "baseline",
        count as f64 / seconds,
        "documents/s with PGSync",
    );
    figures.add("ratio", ours / baseline, "times PGSync");
}
