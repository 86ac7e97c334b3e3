//! Vectors kept in PostgreSQL by model and text, and the list of those still owed.

use std::collections::HashMap;

use crate::{
    indexing::letters::Rejection,
    models::{ModelSpec, Models},
    platform::{
        Code, Platform, Result,
        postgres::{Db, column},
        sha256,
    },
    search::{Entry, Layout},
};

/// By product id.
pub type Vectors = HashMap<String, Vec<f32>>;

type TextHash = [u8; 32];

/// What one product's vector is made from.
struct Text<'a> {
    product_id: &'a str,
    hash: TextHash,
    text: String,
}

#[derive(Clone)]
pub struct VectorCache {
    db: Db,
    models: Models,
}

impl VectorCache {
    pub fn new(platform: &Platform, models: &Models) -> Self {
        Self {
            db: platform.db.clone(),
            models: models.clone(),
        }
    }

    /// Whether the layout has a model, and that model is loaded. Asking starts the load.
    pub fn can_embed(&self, layout: &Layout) -> bool {
        let model = layout.model.as_ref();
        model.is_some_and(|model| self.models.get(model).is_ok())
    }

    /// The vectors of these entries that have been made already.
    pub async fn cached(&self, layout: &Layout, entries: &[Entry]) -> Result<Vectors> {
        let Some(model) = &layout.model else {
            return Ok(Vectors::new());
        };
        let texts = texts(model, entries);
        let known = self.read(model, &texts).await?;
        Ok(by_product(&texts, &known))
    }

    /// Makes the vectors that are not in the cache, and returns the entries whose text the
    /// embedder will not take.
    pub async fn fill(&self, layout: &Layout, entries: &[Entry]) -> Result<Vec<Rejection>> {
        let Some(model) = &layout.model else {
            return Ok(Vec::new());
        };
        match self.make_missing(model, entries).await {
            Err(error) if error.code() == Code::TextRefused => {}
            made => return made.map(|()| Vec::new()),
        }

        // If a harmless text is refused too, the fault is in the settings and not in a product.
        self.models.embed(model, vec!["부산".into()]).await?;
        let mut rejections = Vec::new();
        for entry in entries {
            match self.make_missing(model, std::slice::from_ref(entry)).await {
                Err(error) if error.code() == Code::TextRefused => {
                    rejections.push(Rejection::new(entry, "not_embedded", error.to_string()));
                }
                made => made?,
            }
        }
        Ok(rejections)
    }

    async fn make_missing(&self, model: &ModelSpec, entries: &[Entry]) -> Result<()> {
        let texts = texts(model, entries);
        let known = self.read(model, &texts).await?;

        // Products with the same text share one embedding.
        let missing: HashMap<TextHash, String> = texts
            .into_iter()
            .filter(|text| !known.contains_key(&text.hash))
            .map(|text| (text.hash, text.text))
            .collect();
        if missing.is_empty() {
            return Ok(());
        }
        let (hashes, missing): (Vec<_>, Vec<_>) = missing.into_iter().unzip();
        let made = self.models.embed(model, missing).await?;
        metrics::counter!("waypost_embedded_texts_total").increment(made.len() as u64);
        self.store(model, &hashes, &made).await
    }

    /// Notes the entries that were written without the vector that the layout wants, and returns
    /// their ids.
    pub async fn owe(
        &self,
        layout: &Layout,
        entries: &[Entry],
        vectors: &Vectors,
    ) -> Result<Vec<String>> {
        let owed: Vec<&Entry> = entries
            .iter()
            .filter(|entry| entry.product.is_some() && !vectors.contains_key(&entry.id))
            .collect();
        if layout.model.is_none() || owed.is_empty() {
            return Ok(Vec::new());
        }
        // Rows are locked in the order of their ids, so that two writers cannot deadlock.
        self.db
            .query(
                "INSERT INTO @vector_backlog AS known (product_id, version)
                 SELECT product_id, version
                 FROM unnest($1::text[], $2::bigint[]) AS owed (product_id, version)
                 ORDER BY product_id
                 ON CONFLICT (product_id) DO UPDATE
                 SET version = greatest(known.version, excluded.version),
                     claimed_until = '-infinity'",
            )
            .bind(column(&owed, |entry| entry.id.as_str()))
            .bind(column(&owed, |entry| entry.version))
            .execute(&self.db.pool)
            .await?;
        Ok(column(&owed, |entry| entry.id.clone()))
    }

    async fn read(
        &self,
        model: &ModelSpec,
        texts: &[Text<'_>],
    ) -> Result<HashMap<TextHash, Vec<f32>>> {
        let rows: Vec<(TextHash, Vec<u8>)> = self
            .db
            .rows(
                "SELECT text_hash, vector
                 FROM @embedding
                 WHERE model = $1 AND text_hash = ANY ($2)",
            )
            .bind(model.key())
            .bind(column(texts, |text| text.hash.as_slice()))
            .fetch_all(&self.db.pool)
            .await?;
        let decoded = rows.iter().map(|(hash, bytes)| (*hash, decode(bytes)));
        Ok(decoded.collect())
    }

    async fn store(
        &self,
        model: &ModelSpec,
        hashes: &[TextHash],
        vectors: &[Vec<f32>],
    ) -> Result<()> {
        self.db
            .query(
                "INSERT INTO @embedding (model, text_hash, vector)
                 SELECT $1, text_hash, vector
                 FROM unnest($2::bytea[], $3::bytea[]) AS made (text_hash, vector)
                 ORDER BY text_hash
                 ON CONFLICT DO NOTHING",
            )
            .bind(model.key())
            .bind(column(hashes, |hash| hash.as_slice()))
            .bind(column(vectors, |vector| encode(vector)))
            .execute(&self.db.pool)
            .await?;
        Ok(())
    }
}

/// A deleted product has no text.
fn texts<'a>(model: &ModelSpec, entries: &'a [Entry]) -> Vec<Text<'a>> {
    let text_of = |entry: &'a Entry| {
        let text = entry.embedded_text(&model.document_prefix)?;
        Some(Text {
            product_id: &entry.id,
            hash: sha256(&text),
            text,
        })
    };
    entries.iter().filter_map(text_of).collect()
}

fn by_product(texts: &[Text], known: &HashMap<TextHash, Vec<f32>>) -> Vectors {
    let mut vectors = Vectors::new();
    for text in texts {
        if let Some(vector) = known.get(&text.hash) {
            vectors.insert(text.product_id.into(), vector.clone());
        }
    }
    vectors
}

fn encode(vector: &[f32]) -> Vec<u8> {
    vector
        .iter()
        .flat_map(|float| float.to_le_bytes())
        .collect()
}

fn decode(bytes: &[u8]) -> Vec<f32> {
    let (floats, _) = bytes.as_chunks();
    floats.iter().copied().map(f32::from_le_bytes).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vector_is_stored_as_little_endian_floats() {
        let stored = [0, 0, 0x80, 0x3f, 0, 0, 0, 0xc0];
        assert_eq!(encode(&[1.0, -2.0]), stored);
        assert_eq!(decode(&stored), [1.0, -2.0]);
    }
}
