//! An index's mapping, and everything that differs between engines: all of it concerns vectors.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use waypost_shared::named_enum;

use super::Engine;
use crate::{
    models::ModelSpec,
    platform::{Error, Result, settings::Settings},
};

const DOT_PRODUCT: &str = "def v = doc[params.field].value; long sum = 0; \
    for (int i = 0; i < v.length; i++) { sum += v.bytes[v.offset + i] * (int) params.query[i]; } return sum + 1048576;";

named_enum! {
    /// `Script` is for an engine with no vector type: every filtered document is scored exactly.
    Dialect { Elasticsearch = "elasticsearch", OpenSearch = "opensearch", Script = "script" }
}

/// What an index was built with. It is stored in the index's own mapping, and in PostgreSQL.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub dialect: Dialect,
    pub model: Option<ModelSpec>,
}

impl Engine {
    /// The layout for a new index.
    pub async fn new_layout(&self, settings: &Settings) -> Result<Layout> {
        let nodes = self.get("_nodes/_local/plugins").await?;
        let node = nodes["nodes"]
            .as_object()
            .and_then(|nodes| nodes.values().next())
            .unwrap_or(&Value::Null);
        let has_knn = node["plugins"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|plugin| plugin["name"] == "opensearch-knn");
        // Only Elasticsearch comes in flavours.
        let dialect = if settings.indexing.exact_vectors {
            Dialect::Script
        } else if node["build_flavor"].is_string() {
            Dialect::Elasticsearch
        } else if has_knn {
            Dialect::OpenSearch
        } else {
            tracing::warn!(
                "OpenSearch has no k-NN plugin, so vectors will be scored exactly by script"
            );
            Dialect::Script
        };
        Ok(Layout {
            dialect,
            model: ModelSpec::configured(settings),
        })
    }

    pub async fn layout(&self, index: &str) -> Result<Option<Layout>> {
        let Some(reply) = self.find(&format!("{index}/_mapping")).await? else {
            return Ok(None);
        };
        let meta = reply
            .as_object()
            .and_then(|indices| indices.values().next())
            .map(|index| &index["mappings"]["_meta"]);
        let layout = meta.and_then(|meta| Layout::deserialize(&meta["waypost"]).ok());
        layout.map(Some).ok_or_else(|| {
            Error::fault(format!(
                "{index} is an index that Waypost did not make; delete or rename it"
            ))
        })
    }
}

impl Layout {
    pub fn warning(&self) -> Option<String> {
        let slow = self.dialect == Dialect::Script && self.model.is_some();
        slow.then(|| {
            "vectors are scored exactly by script, which is slow on a large catalog; install the k-NN plugin".into()
        })
    }

    /// Named after the model, so that a query never meets another model's vectors, even as the alias moves.
    pub fn vector_field(&self) -> String {
        let hash =
            crate::platform::sha256(self.model.as_ref().map(ModelSpec::key).unwrap_or_default());
        format!("vector_{:02x}{:02x}{:02x}", hash[0], hash[1], hash[2])
    }

    /// The body that creates an index. Text arrives already split into terms, so no analysis module is needed.
    pub fn definition(&self, shards: u32) -> Value {
        let (keyword, terms) = (
            json!({"type": "keyword", "doc_values": false}),
            json!({"type": "text", "analyzer": "whitespace", "index_options": "freqs"}),
        );
        let mut settings =
            json!({"number_of_shards": shards, "number_of_replicas": 0, "refresh_interval": "-1"});
        let mut properties = json!({
            "id": {"type": "keyword"}, "deleted": {"type": "boolean"}, "has_vector": {"type": "boolean"},
            "category": keyword, "region": keyword, "district": keyword, "tags": keyword, "concepts": keyword, "starts": keyword,
            "min_age": {"type": "integer"}, "has_position": {"type": "boolean"}, "title": terms, "body": terms,
            "offers": {"type": "long", "doc_values": false}, "prices": {"type": "long", "doc_values": false},
        });
        if let Some(ModelSpec { dimensions, .. }) = self.model {
            properties[self.vector_field()] = match self.dialect {
                Dialect::Script => json!({"type": "binary", "doc_values": true}),
                Dialect::Elasticsearch => json!({
                    "type": "dense_vector", "dims": dimensions, "index": true, "similarity": "cosine",
                    "element_type": "byte", "index_options": {"type": "hnsw", "m": 16, "ef_construction": 64},
                }),
                Dialect::OpenSearch => {
                    settings["knn"] = true.into();
                    json!({
                        "type": "knn_vector", "dimension": dimensions, "data_type": "byte",
                        "method": {"name": "hnsw", "engine": "lucene", "space_type": "cosinesimil", "parameters": {"m": 16, "ef_construction": 64}},
                    })
                }
            };
        }
        json!({"settings": {"index": settings}, "mappings": {"dynamic": false, "_meta": {"waypost": self}, "properties": properties}})
    }

    pub fn vector_json(&self, vector: &[f32]) -> String {
        let bytes = self.quantised(vector);
        match self.dialect {
            Dialect::Script => {
                format!(
                    "\"{}\"",
                    BASE64_STANDARD
                        .encode(bytes.iter().map(|byte| *byte as u8).collect::<Vec<_>>())
                )
            }
            _ => serde_json::to_string(&bytes).unwrap_or_default(),
        }
    }

    /// Cosine ignores scale, so each vector may use a byte's whole range. The script's dot product needs one scale.
    fn quantised(&self, vector: &[f32]) -> Vec<i8> {
        let largest = match self.dialect {
            Dialect::Script => 5.0 / (vector.len() as f32).sqrt(),
            _ => vector
                .iter()
                .fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs())),
        };
        vector
            .iter()
            .map(|value| (value / largest * 127.0).round() as i8)
            .collect()
    }

    /// The filter sits inside the clause: applied afterwards, it could leave far fewer than `size` hits.
    pub fn nearest(&self, vector: &[f32], filters: &[Value], size: usize) -> Value {
        let (field, vector) = (self.vector_field(), self.quantised(vector));
        let filter = json!({"bool": {"filter": filters, "must": {"term": {"has_vector": true}}}});
        match self.dialect {
            Dialect::Elasticsearch => json!({"knn": {
                "field": field, "query_vector": vector, "k": size, "num_candidates": (size * 2).max(100), "filter": filter,
            }}),
            Dialect::OpenSearch => {
                json!({"query": {"knn": {field: {"vector": vector, "k": size, "filter": filter}}}})
            }
            Dialect::Script => json!({"query": {"script_score": {
                "query": filter, "script": {"source": DOT_PRODUCT, "params": {"field": field, "query": vector}},
            }}}),
        }
    }
}
