//! How well long requests are read, and concepts recognised in real products. Both sets are
//! model-labelled, and both are scored on the public Busan files.

use std::collections::HashMap;

use rig::{Shop, public_data};
use serde::Deserialize;
use waypost_shared::{case::Case, plan::PlanReply};
use waypost_worker::catalog::{Described, described_products};

use crate::{figures::Figures, seeding::worker_db};

/// The day that the long requests' dates count from.
pub const LONG_REQUESTS_TODAY: &str = "2027-08-02";

/// A line of `concepts.jsonl`.
#[derive(Deserialize)]
struct Labelled {
    id: String,
    concepts: Vec<String>,
}

/// The grammar is not to be fitted to these, or their score would say nothing of other requests.
pub fn long_requests() -> Vec<Case> {
    let lines = include_str!("long-requests.jsonl").lines();
    lines
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

pub async fn run(figures: &mut Figures) {
    let folder = public_data().expect("PUBLIC_DATA names the folder with the Busan files");
    let shop = Shop::new().await;
    shop.import_busan(&folder).await;
    score_concepts(figures, &shop).await;

    shop.enrich_busan(&folder).await;
    shop.stock_sample(LONG_REQUESTS_TODAY, "2027-08-09").await;
    let _worker = shop.worker("planning").await;
    score_requests(figures, &shop).await;
}

async fn score_requests(figures: &mut Figures, shop: &Shop) {
    let cases = long_requests();
    let mut right = 0;
    let (mut written, mut quoted) = (0, 0);
    for (line, case) in (1..).zip(&cases) {
        let args = [
            "understand",
            "--json",
            "--today",
            LONG_REQUESTS_TODAY,
            "--",
            &case.text,
        ];
        let json = shop.cli(&args).await.json();
        assert!(json["conditions"].is_object(), "{json}");
        let reply = PlanReply::deserialize(json).unwrap();
        let misses = case.misses(&reply, LONG_REQUESTS_TODAY.parse().unwrap());
        written += case.text.chars().count();
        quoted += reply.unsure.concat().chars().count();
        if misses.is_empty() {
            right += 1;
        } else {
            let (assumed, unread, unsure) = (reply.assumed, reply.unread, reply.unsure);
            println!(
                "MISREAD line {line}: {}\n  assumed {assumed:?}, unread {unread:?}\n  unsure {unsure:?}",
                misses.join("; ")
            );
        }
    }
    figures.count(
        "right",
        right,
        &format!("of {} long requests are read wholly right", cases.len()),
    );
    let share = 100.0 * quoted as f64 / written as f64;
    figures.add(
        "unsure_percent",
        share,
        "% of their text is quoted as unsure",
    );
}

/// The baseline goes by what a product's text plainly says, as a wish for the concept does.
async fn score_concepts(figures: &mut Figures, shop: &Shop) {
    let lines = include_str!("concepts.jsonl").lines();
    let labelled = lines.map(|line| serde_json::from_str::<Labelled>(line).unwrap());
    let labels: HashMap<_, _> = labelled.map(|it| (it.id, it.concepts)).collect();
    let ids = Vec::from_iter(labels.keys().cloned());
    let products = described_products(&worker_db(shop), &ids).await.unwrap();
    let mut concepts = Vec::from_iter(labels.values().flatten());
    concepts.sort();
    concepts.dedup();

    let mut report = |name: &str, how: &str, finds: &dyn Fn(&Described, &str) -> bool| {
        let (mut labelled, mut found, mut both) = (0.0, 0.0, 0.0);
        for described in &products {
            for concept in &concepts {
                let is_labelled = labels[&described.product.id].contains(concept);
                let is_found = finds(described, concept);
                labelled += f64::from(is_labelled);
                found += f64::from(is_found);
                both += f64::from(is_labelled && is_found);
            }
        }
        let meaning = format!("% of the concepts in {} products are {how}", products.len());
        figures.add(&format!("{name}_recall"), 100.0 * both / labelled, &meaning);
        let meaning = format!("% of those {how} are labelled so");
        figures.add(&format!("{name}_precision"), 100.0 * both / found, &meaning);
    };
    report("plain", "plainly said", &|it, concept| {
        it.product.concepts().contains(&concept)
    });
    report("excluded", "kept out when excluded", &|it, concept| {
        it.product.may_have(concept, &it.product.facts(&it.stated))
    });
}
