//! Ranking by words and by vectors, side by side.

use serde_json::{Value, json};

use super::{
    Filter, Search,
    fusion::{Ranked, fuse},
    matching::{coverage_clauses, words_clause},
};
use crate::platform::{Error, Kind, Result};

impl Search {
    /// The text's vector. The inner error says why there is none, and leaves ranking by words
    /// possible. The outer one means that the index cannot be searched at all.
    pub async fn query_vector(&self, text: &str) -> Result<Result<Vec<f32>, String>> {
        let layout = self.layout().await?;
        let Some(model) = &layout.model else {
            return Ok(Err("the index has no vectors".into()));
        };
        let vector = self.models.embed_query(model, text).await;
        Ok(vector.map_err(|error| error.to_string()))
    }

    /// Up to `depth` products by each ranking, fused. With `fill`, those that match no word still
    /// count, last.
    pub async fn rank(
        &self,
        text: Option<&str>,
        vector: Option<&[f32]>,
        filter: &Filter,
        depth: usize,
        fill: bool,
    ) -> Result<Vec<Ranked>> {
        let filters = filter.clauses();
        let (by_words, by_vector) = tokio::try_join!(
            self.rank_by_words(text, &filters, depth, fill),
            self.rank_by_vector(vector, &filters, depth),
        )?;
        Ok(fuse(by_words, by_vector))
    }

    async fn rank_by_words(
        &self,
        text: Option<&str>,
        filters: &[Value],
        depth: usize,
        fill: bool,
    ) -> Result<Vec<Ranked>> {
        let Some(text) = text else {
            return Ok(Vec::new());
        };
        let mut must = Vec::new();
        let mut should = coverage_clauses(text);
        let words = words_clause(text);
        if fill {
            should.push(words);
        } else {
            must.push(words);
        }
        let body = json!({
            "query": { "bool": { "filter": filters, "must": must, "should": should } },
            "sort": ["_score", "id"],
        });
        self.fetch_in_order(body, depth).await
    }

    pub(super) async fn rank_by_vector(
        &self,
        vector: Option<&[f32]>,
        filters: &[Value],
        depth: usize,
    ) -> Result<Vec<Ranked>> {
        let Some(vector) = vector else {
            return Ok(Vec::new());
        };
        let nearest = async || {
            let body = self.layout().await?.nearest(vector, filters, depth);
            Ok::<_, Error>(self.fetch_in_order(body, depth).await)
        };
        match nearest().await? {
            // The alias may have just moved to an index that stores its vectors in another way.
            Err(error) if error.kind() == Kind::Fault => *self.live.lock() = None,
            other => return other,
        }

        match nearest().await? {
            // The alias has just moved to an index of another model.
            Err(error) if error.kind() == Kind::Fault => {
                tracing::warn!("ranking by words alone: {error}");
                Ok(Vec::new())
            }
            other => other,
        }
    }
}
