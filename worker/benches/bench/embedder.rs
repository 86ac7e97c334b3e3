//! The built-in embedder beside sentence-transformers, on one core each, with the same model files and texts.

use std::{path::Path, process::Command, time::Instant};

use serde_json::Value;
use waypost_worker::models::LocalModel;

use crate::Figures;
use rig::{Shop, root};

pub async fn run(figures: &mut Figures, count: usize) {
    let shop = Shop::with(&[("embedder.provider", "local")]).await;
    shop.admin(&["seed", "--days", "1"]).await.exits(0);
    shop.worker("search")
        .await
        .logs("embedding model loaded")
        .await;
    let texts = format!(
        "SELECT jsonb_agg(concat_ws('. ', name, array_to_string(tags, ', '), description)) FROM (SELECT * FROM product LIMIT {count}) AS p"
    );
    let texts = shop.value(&texts).await;
    let models =
        std::fs::read_dir(Path::new(&shop.env["WAYPOST_STATE_DIR"]).join("models")).unwrap();
    let folder = models
        .map(|entry| entry.unwrap().path())
        .find(|path| path.to_string_lossy().contains("paraphrase-multilingual"))
        .unwrap();

    let mut python = Command::new(root().join(".stack/peers/bin/python"));
    let output = python
        .arg(root().join("worker/benches/bench/embedder.py"))
        .arg(&folder)
        .arg(shop.file("texts.json", texts.to_string()))
        .output()
        .unwrap();
    let theirs: Value = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    let baseline = figures.add(
        "baseline",
        theirs["rate"].as_f64().unwrap(),
        "texts/s with sentence-transformers",
    );

    let (model, texts) = (
        LocalModel::open(&folder).unwrap(),
        serde_json::from_value::<Vec<String>>(texts).unwrap(),
    );
    model.embed(&texts[..texts.len().min(32)]).unwrap();
    let started = Instant::now();
    let vectors: Vec<_> = texts
        .chunks(32)
        .flat_map(|batch| model.embed(batch).unwrap())
        .collect();
    let ours = figures.add(
        "ours",
        texts.len() as f64 / started.elapsed().as_secs_f64(),
        "texts/s with Waypost",
    );
    figures.add("ratio", ours / baseline, "times sentence-transformers");
    let difference = |(ours, theirs): (&Vec<f32>, Vec<f32>)| {
        ours.iter()
            .zip(theirs)
            .map(|(a, b)| f64::from(a - b).abs())
            .fold(0.0, f64::max)
    };
    let largest = vectors
        .iter()
        .zip(serde_json::from_value::<Vec<_>>(theirs["vectors"].clone()).unwrap())
        .map(difference)
        .fold(0.0, f64::max);
    figures.add(
        "largest_difference_millionths",
        largest * 1e6,
        "millionths, the largest difference in any component",
    );
}
