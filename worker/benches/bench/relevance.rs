//! nDCG@10 of each ranking, on model-labelled queries over the public Busan files.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{Figures, watch};
use rig::{Shop, public_data};

#[derive(Deserialize)]
struct Query {
    q: String,
    kind: String,
    best: Vec<String>,
    good: Vec<String>,
}

impl Query {
    fn ndcg(&self, found: &[String]) -> f64 {
        let gain = |id: &String| {
            if self.best.contains(id) {
                3.0
            } else {
                f64::from(u8::from(self.good.contains(id)))
            }
        };
        let dcg = |ids: &[String]| {
            ids.iter()
                .zip(2..12)
                .map(|(id, place)| gain(id) / f64::from(place).log2())
                .sum::<f64>()
        };
        dcg(found) / dcg(&[&self.best[..], &self.good].concat())
    }
}

pub async fn run(figures: &mut Figures) {
    let folder = public_data().expect("PUBLIC_DATA names the folder with the Busan files");
    let shop = Shop::with(&[("embedder.provider", "local")]).await;
    shop.import_busan(&folder).await;
    let _worker = shop.worker("relay,indexing,search").await;
    watch(1000, async || {
        shop.status().await["queues"]["indexing"] == 0
    })
    .await;
    let queries: Vec<Query> = include_str!("relevance.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let mut means = Vec::new();
    for (ranking, name) in [
        ("words", "bm25"),
        ("vectors", "vectors"),
        ("hybrid", "ours"),
    ] {
        let mut scores = BTreeMap::<_, Vec<_>>::new();
        for query in &queries {
            scores.entry(&query.kind).or_default().push(
                100.0
                    * query.ndcg(
                        &shop
                            .found(&["--ranking", ranking, "--limit", "10", &query.q])
                            .await,
                    ),
            );
        }
        let kinds: Vec<_> = scores
            .iter()
            .map(|(kind, own)| format!("{kind} {:.0}", own.iter().sum::<f64>() / own.len() as f64))
            .collect();
        let mean = scores.values().flatten().sum::<f64>() / queries.len() as f64;
        means.push(figures.add(
            name,
            mean,
            &format!("% nDCG@10, {ranking}: {}", kinds.join(", ")),
        ));
    }
    let baseline = figures.add(
        "baseline",
        means[0].max(means[1]),
        "% for the better of the two alone",
    );
    figures.add(
        "ratio",
        means[2] / baseline,
        &format!("times that, over {} queries", queries.len()),
    );
}
