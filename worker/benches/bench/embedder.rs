//! The built-in embedder beside sentence-transformers, on one core each, with the same model files
//! and texts.

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::Instant,
};

use rig::{Shop, root};
use serde::Deserialize;
use waypost_worker::models::LocalModel;

use crate::{figures::Figures, measure::per_second};

const BATCH: usize = 32;
/// Far more than rounding explains. Past it the two are not doing the same work.
const MOST_DIFFERENCE: f64 = 1e-4;

/// `embedder.py` prints one as JSON.
#[derive(Deserialize)]
struct Embedded {
    per_second: f64,
    vectors: Vec<Vec<f32>>,
}

/// Embeds the texts of `count` seeded products, or of all of them if there are fewer.
pub async fn run(figures: &mut Figures, count: usize) {
    let shop = Shop::with(&[("embedder.provider", "local")]).await;
    let texts = product_texts(&shop, count).await;
    let folder = model_folder(&shop);

    let theirs = with_sentence_transformers(&shop, &folder, &texts);
    figures.add(
        "baseline",
        theirs.per_second,
        "texts/s with sentence-transformers",
    );
    let ours = with_waypost(&folder, &texts);
    figures.add("ours", ours.per_second, "texts/s with Waypost");
    figures.add(
        "ratio",
        ours.per_second / theirs.per_second,
        "times sentence-transformers",
    );

    let difference = largest_difference(&ours.vectors.concat(), &theirs.vectors.concat());
    figures.add(
        "largest_difference_millionths",
        difference * 1e6,
        "millionths, the largest difference in any component",
    );
    if difference.is_nan() || difference > MOST_DIFFERENCE {
        figures.fail("the two embedders give different vectors");
    }
}

async fn product_texts(shop: &Shop, count: usize) -> Vec<String> {
    shop.admin(&["seed", "--days", "1"]).await.exits(0);
    let texts = format!(
        "SELECT jsonb_agg(concat_ws('. ', name, array_to_string(tags, ', '), description))
         FROM (SELECT * FROM product LIMIT {count}) AS chosen"
    );
    serde_json::from_value(shop.value(&texts).await).unwrap()
}

/// Where the rig had the worker download the default model.
fn model_folder(shop: &Shop) -> PathBuf {
    let models = Path::new(&shop.env["WAYPOST_STATE_DIR"]).join("models");
    std::fs::read_dir(models)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .find(|path| path.to_string_lossy().contains("paraphrase-multilingual"))
        .expect("the default model is downloaded")
}

fn with_sentence_transformers(shop: &Shop, folder: &Path, texts: &[String]) -> Embedded {
    let texts_file = shop.file("texts.json", serde_json::to_string(texts).unwrap());
    let output = Command::new(root().join(".stack/peers/bin/python"))
        .arg(root().join("worker/benches/bench/embedder.py"))
        .arg(folder)
        .arg(texts_file)
        .arg(BATCH.to_string())
        .output()
        .unwrap();
    serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
}

fn with_waypost(folder: &Path, texts: &[String]) -> Embedded {
    let model = LocalModel::open(folder).unwrap();
    let warm_up = &texts[..texts.len().min(BATCH)];
    model.embed(warm_up).unwrap();

    let started = Instant::now();
    let vectors = texts
        .chunks(BATCH)
        .flat_map(|batch| model.embed(batch).unwrap())
        .collect();
    Embedded {
        per_second: per_second(texts.len(), started.elapsed()),
        vectors,
    }
}

/// By `total_cmp`, since `f64::max` would pass over a component that is not a number.
fn largest_difference(ours: &[f32], theirs: &[f32]) -> f64 {
    assert_eq!(ours.len(), theirs.len(), "the numbers of components");
    ours.iter()
        .zip(theirs)
        .map(|(our, their)| f64::from(our - their).abs())
        .max_by(f64::total_cmp)
        .unwrap()
}
