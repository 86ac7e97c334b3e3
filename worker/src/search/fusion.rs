//! Reciprocal rank fusion of the word ranking and the vector ranking.

use std::collections::HashMap;

use serde::Deserialize;
use waypost_shared::search::Category;

/// The default model is weak in Korean, so words lead. With these two, vectors reorder the list but
/// cannot push aside the best match by words, and a product that has no vector yet is still found
/// first by its name.
const RANK_CONSTANT: f64 = 2.0;
const VECTOR_WEIGHT: f64 = 0.24;

/// A product that a search found. The ranks count from 1, and are `None` in a ranking that did not
/// find it.
#[derive(Debug, Clone, Deserialize)]
pub struct Ranked {
    pub id: String,
    pub name: String,
    pub category: Category,
    pub region: String,
    pub district: String,
    #[serde(skip)]
    pub word_rank: Option<u32>,
    #[serde(skip)]
    pub vector_rank: Option<u32>,
    #[serde(skip)]
    pub score: f64,
}

/// Best first, and by id among equals.
pub fn fuse(by_words: Vec<Ranked>, by_vector: Vec<Ranked>) -> Vec<Ranked> {
    let mut fused: HashMap<String, Ranked> = HashMap::new();
    for (rank, mut hit) in (1..).zip(by_words) {
        hit.word_rank = Some(rank);
        hit.score = 1.0 / (RANK_CONSTANT + f64::from(rank));
        fused.insert(hit.id.clone(), hit);
    }
    for (rank, hit) in (1..).zip(by_vector) {
        let hit = fused.entry(hit.id.clone()).or_insert(hit);
        hit.vector_rank = Some(rank);
        hit.score += VECTOR_WEIGHT / (RANK_CONSTANT + f64::from(rank));
    }
    let mut fused: Vec<_> = fused.into_values().collect();
    fused.sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| a.id.cmp(&b.id)));
    fused
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One product for each letter.
    fn hits(ids: &str) -> Vec<Ranked> {
        let hit = |id: char| Ranked {
            id: id.into(),
            name: String::new(),
            category: Category::Food,
            region: String::new(),
            district: String::new(),
            word_rank: None,
            vector_rank: None,
            score: 0.0,
        };
        ids.chars().map(hit).collect()
    }

    #[test]
    fn vectors_reorder_all_but_the_best_match_by_words() {
        let fused: String = fuse(hits("abcd"), hits("dbx"))
            .iter()
            .map(|hit| hit.id.as_str())
            .collect();
        assert_eq!(fused, "abdcx");
    }
}
