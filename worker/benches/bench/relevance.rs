//! nDCG@10 of each ranking, on model-labelled queries over the public Busan files.

use std::{collections::BTreeMap, time::Duration};

use rig::{Shop, public_data};
use serde::Deserialize;

use crate::{figures::Figures, measure::watch};

/// How many results are scored.
const DEPTH: usize = 10;
const BEST_GAIN: f64 = 3.0;
const GOOD_GAIN: f64 = 1.0;
const INDEXING_POLL: Duration = Duration::from_secs(1);

/// Those that the ranking was tuned on.
const TUNED: &str = include_str!("relevance.jsonl");
/// The ranking is not to be fitted to these, or their score would say nothing of other queries.
pub const UNSEEN: &str = include_str!("relevance-unseen.jsonl");

/// `best` and `good` are product ids. Nonsense has none.
#[derive(Deserialize)]
pub struct Query {
    #[serde(rename = "q")]
    pub text: String,
    kind: String,
    best: Vec<String>,
    good: Vec<String>,
}

/// One ranking's score for each query, in percent.
#[derive(Default)]
struct Scores {
    by_kind: BTreeMap<String, Vec<f64>>,
}

pub fn queries(lines: &str) -> Vec<Query> {
    let queries = lines.lines().map(serde_json::from_str);
    queries.map(Result::unwrap).collect()
}

/// Scores words alone, vectors alone and the two together.
pub async fn run(figures: &mut Figures) {
    let folder = public_data().expect("PUBLIC_DATA names the folder with the Busan files");
    let shop = Shop::with(&[("embedder.provider", "local")]).await;
    shop.import_busan(&folder).await;
    shop.enrich_busan(&folder).await;
    let _worker = shop.worker("relay,indexing,search").await;
    watch(INDEXING_POLL, async || {
        shop.status().await["queues"]["indexing"] == 0
    })
    .await;

    for ranking in ["words", "vectors", "hybrid"] {
        let scores = score(&shop, ranking, &queries(UNSEEN)).await;
        let meaning = format!("% on unseen queries, {ranking}: {}", scores.means_by_kind());
        figures.add(&format!("unseen_{ranking}"), scores.mean(), &meaning);
    }

    let queries = queries(TUNED);
    let mut report = async |name: &str, ranking: &str| {
        let scores = score(&shop, ranking, &queries).await;
        let meaning = format!("% nDCG@{DEPTH}, {ranking}: {}", scores.means_by_kind());
        figures.add(name, scores.mean(), &meaning);
        scores.mean()
    };
    let words = report("bm25", "words").await;
    let vectors = report("vectors", "vectors").await;
    let fused = report("ours", "hybrid").await;

    let baseline = words.max(vectors);
    figures.add("baseline", baseline, "% for the better of the two alone");
    figures.add(
        "ratio",
        fused / baseline,
        &format!("times that, over {} queries", queries.len()),
    );
}

async fn score(shop: &Shop, ranking: &str, queries: &[Query]) -> Scores {
    let limit = DEPTH.to_string();
    let mut scores = Scores::default();
    for query in queries {
        let args = ["--ranking", ranking, "--limit", &limit, &query.text];
        let found = shop.found(&args).await;
        let of_its_kind = scores.by_kind.entry(query.kind.clone()).or_default();
        of_its_kind.push(100.0 * query.ndcg(&found));
    }
    scores
}

impl Query {
    fn ndcg(&self, found: &[String]) -> f64 {
        let ideal = [self.best.as_slice(), self.good.as_slice()].concat();
        if ideal.is_empty() {
            return f64::from(found.is_empty());
        }
        self.dcg(found) / self.dcg(&ideal)
    }

    fn dcg(&self, ids: &[String]) -> f64 {
        (1..=DEPTH)
            .zip(ids)
            .map(|(rank, id)| self.gain(id) / (rank as f64 + 1.0).log2())
            .sum()
    }

    fn gain(&self, id: &String) -> f64 {
        if self.best.contains(id) {
            BEST_GAIN
        } else if self.good.contains(id) {
            GOOD_GAIN
        } else {
            0.0
        }
    }
}

impl Scores {
    /// Over the queries, so a kind with more of them counts for more.
    fn mean(&self) -> f64 {
        let all: Vec<_> = self.by_kind.values().flatten().copied().collect();
        mean(&all)
    }

    fn means_by_kind(&self) -> String {
        let means: Vec<_> = self
            .by_kind
            .iter()
            .map(|(kind, scores)| format!("{kind} {:.0}", mean(scores)))
            .collect();
        means.join(", ")
    }
}

fn mean(scores: &[f64]) -> f64 {
    scores.iter().sum::<f64>() / scores.len() as f64
}
