//! Reads documents back from an index, and says how they differ from their rows.

use serde_json::{Value, json};
use waypost_shared::index::Difference;

use super::{entries::WrongDocument, version::DocumentVersion};
use crate::{
    platform::Result,
    search::{Document, Engine, Entry, Method},
};

/// The fields that are never compared.
pub const VECTORS: &str = "vector_*";

/// A document as an index holds it.
pub struct Stored {
    pub id: String,
    pub version: DocumentVersion,
    /// Null if it was not asked for.
    pub source: Value,
}

impl Stored {
    /// Reads a hit of a search, or an answer to a get. `None` if there is no such document.
    pub fn read(mut hit: Value) -> Option<Self> {
        Some(Self {
            id: hit["_id"].as_str()?.into(),
            version: DocumentVersion(hit["_version"].as_i64()?),
            source: hit["_source"].take(),
        })
    }

    /// Those of the documents that exist, as they are now, refreshed or not.
    pub async fn get(engine: &Engine, index: &str, ids: &[String]) -> Result<Vec<Self>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        // With `_mget` the ids travel in the body, where they need no escaping.
        let path = format!("{index}/_mget?_source_excludes={VECTORS}");
        let mut reply = engine
            .call(Method::POST, &path, &json!({ "ids": ids }))
            .await?;
        let answers: Vec<Value> = serde_json::from_value(reply["docs"].take())?;
        Ok(answers.into_iter().filter_map(Self::read).collect())
    }

    pub fn has_vector(&self) -> bool {
        self.source["has_vector"] == true
    }

    pub fn differences(&self, entry: &Entry) -> Vec<Difference> {
        let expected = json!(Document::new(entry, self.has_vector()));
        let fields = expected.as_object().into_iter().flatten();
        fields
            .filter(|(field, _)| Document::is_comparable(&self.source, field))
            .filter(|(field, row)| self.source[*field] != **row)
            .map(|(field, row)| Difference {
                field: field.clone(),
                row: row.clone(),
                document: self.source[field].clone(),
            })
            .collect()
    }

    /// Whether it says something else under its row's own version, as it may once the database has
    /// been restored and has given that version out again.
    pub fn contradicts(&self, entry: &Entry) -> bool {
        self.version.of_row() == entry.version && !self.differences(entry).is_empty()
    }

    pub fn as_wrong(&self) -> WrongDocument {
        WrongDocument {
            product_id: self.id.clone(),
            version: self.version,
        }
    }
}
