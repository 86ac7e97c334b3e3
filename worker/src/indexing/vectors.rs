//! Vectors, cached in PostgreSQL by model and text. Text never waits for them: they follow.

use std::collections::HashMap;

use super::{Indexing, targets::State};
use crate::{
    platform::{Result, postgres::column, sha256, task::Step},
    search::{Entry, Layout},
};

const BATCH: i64 = 32;

/// By product id.
pub type Vectors = HashMap<String, Vec<f32>>;

impl Indexing {
    /// The cached vectors of these entries. With `embed`, those that are missing are made and cached.
    pub(super) async fn vectors(
        &self,
        layout: &Layout,
        entries: &[Entry],
        embed: bool,
    ) -> Result<Vectors> {
        let (db, Some(model)) = (self.db(), &layout.model) else {
            return Ok(Vectors::new());
        };
        let texts = entries
            .iter()
            .filter_map(|entry| Some((&entry.id, entry.embedded_text(&model.document_prefix)?)));
        let texts: Vec<_> = texts.map(|(id, text)| (id, sha256(&text), text)).collect();
        let cached = db.rows::<([u8; 32], Vec<u8>)>(
            "SELECT text_hash, vector FROM @embedding WHERE model = $1 AND text_hash = ANY ($2)",
        );
        let cached = cached
            .bind(model.key())
            .bind(column(&texts, |(_, hash, _)| &hash[..]));
        let floats = |bytes: &[u8]| {
            bytes
                .as_chunks::<4>()
                .0
                .iter()
                .map(|float| f32::from_le_bytes(*float))
                .collect::<Vec<_>>()
        };
        let mut known: HashMap<_, _> = cached
            .fetch_all(&db.pool)
            .await?
            .iter()
            .map(|(hash, bytes)| (*hash, floats(bytes)))
            .collect();

        let missing: HashMap<_, _> = texts
            .iter()
            .filter(|(_, hash, _)| embed && !known.contains_key(hash))
            .map(|(_, hash, text)| (*hash, text.clone()))
            .collect();
        if !missing.is_empty() {
            let (hashes, texts): (Vec<_>, Vec<_>) = missing.into_iter().unzip();
            let made = self.models.embed(model, texts).await?;
            metrics::counter!("waypost_embedded_texts_total").increment(made.len() as u64);
            let store = db.query("INSERT INTO @embedding SELECT $1, * FROM unnest($2::bytea[], $3::bytea[]) ORDER BY 2 ON CONFLICT DO NOTHING");
            let bytes = column(&made, |vector| {
                vector
                    .iter()
                    .flat_map(|float| float.to_le_bytes())
                    .collect::<Vec<_>>()
            });
            store
                .bind(model.key())
                .bind(column(&hashes, |hash| &hash[..]))
                .bind(bytes)
                .execute(&db.pool)
                .await?;
            known.extend(hashes.into_iter().zip(made));
        }
        Ok(texts
            .iter()
            .filter_map(|(id, hash, _)| Some(((*id).clone(), known.get(hash)?.clone())))
            .collect())
    }

    /// Notes the entries that were written to an index of this layout without the vector it wants.
    pub(super) async fn owe_vectors(
        &self,
        layout: &Layout,
        entries: &[Entry],
        vectors: &Vectors,
    ) -> Result<Vec<String>> {
        let lacks = |entry: &&Entry| {
            layout.model.is_some() && entry.product.is_some() && !vectors.contains_key(&entry.id)
        };
        let owed: Vec<_> = entries.iter().filter(lacks).collect();
        if !owed.is_empty() {
            let owe = self.db().query(
                "INSERT INTO @vector_backlog AS b (product_id, version) SELECT * FROM unnest($1::text[], $2::bigint[]) ORDER BY 1
                 ON CONFLICT (product_id) DO UPDATE SET version = greatest(b.version, excluded.version), claimed_until = '-infinity'",
            );
            owe.bind(column(&owed, |entry| &*entry.id))
                .bind(column(&owed, |entry| entry.version))
                .execute(&self.db().pool)
                .await?;
        }
        Ok(column(&owed, |entry| entry.id.clone()))
    }

    /// One step of the task that embeds what is owed. Workers share it by claiming a batch each.
    pub async fn fill_vectors(&self) -> Result<Step> {
        let db = self.db();
        let owed = db.value::<bool>(
            "SELECT EXISTS (SELECT FROM @vector_backlog WHERE claimed_until < now())",
        );
        if !owed.fetch_one(&db.pool).await? {
            return Ok(Step::idle_ms(200));
        }
        let mut targets = self.targets(&db.pool).await?;
        targets.retain(|target| target.state != State::Previous);
        for model in targets
            .iter()
            .filter_map(|target| target.layout.model.as_ref())
        {
            // The model's own task reports why it is not there.
            if self.models.get(model).is_err() {
                return Ok(Step::idle_ms(200));
            }
        }
        let claim = db.value::<String>(
            "UPDATE @vector_backlog SET claimed_until = now() + interval '20 seconds' WHERE product_id IN (
                 SELECT product_id FROM @vector_backlog WHERE claimed_until < now()
                 ORDER BY claimed_until LIMIT $1 FOR UPDATE SKIP LOCKED)
             RETURNING product_id",
        );
        self.sync(&claim.bind(BATCH).fetch_all(&db.pool).await?, true)
            .await?;
        Ok(Step::Busy)
    }
}
