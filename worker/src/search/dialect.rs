//! An index's mapping, and everything that differs between engines: all of it concerns vectors.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Engine, document::FORMAT};
use crate::{
    models::ModelSpec,
    platform::{
        Error, Result,
        settings::{EngineKind, Settings},
        sha256,
    },
};

/// In Painless. The engine refuses a negative score, hence the number added at the end.
const DOT_PRODUCT: &str = "\
    def v = doc[params.field].value; \
    long sum = 0; \
    for (int i = 0; i < v.length; i++) { \
        sum += v.bytes[v.offset + i] * (int) params.query[i]; \
    } \
    return sum + 1048576;";

const BY_SCRIPT: &str = "vectors are scored exactly by script, which is slow on a large catalog; \
                         install the k-NN plugin, or if the engine has it and does not say so, \
                         set indexing.dialect to opensearch";

/// The links of each vector in the HNSW graph.
const GRAPH_LINKS: u32 = 16;
/// The neighbours considered when a vector joins the graph.
const GRAPH_CANDIDATES: u32 = 64;
/// Elasticsearch considers at least this many neighbours for a query.
const FEWEST_QUERY_CANDIDATES: usize = 100;
/// For the script, a byte's range covers this many times a unit vector's typical component.
const SCRIPT_RANGE: f32 = 5.0;

/// How an index stores and searches vectors.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Dialect {
    Elasticsearch,
    OpenSearch,
    /// For an engine with no vector type: every filtered document is scored exactly.
    Script,
}

/// What an index was built with. It is stored in the index's own mapping, and in PostgreSQL.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub dialect: Dialect,
    /// `None` for an index without vectors.
    pub model: Option<ModelSpec>,
    /// Of its documents. An index of the first format does not say.
    #[serde(default)]
    pub format: u32,
}

impl Dialect {
    /// The best that a node can do, by its description of itself.
    fn of_node(node: &Value) -> Self {
        // Only Elasticsearch comes in flavours.
        if node["build_flavor"].is_string() {
            return Self::Elasticsearch;
        }
        let mut plugins = node["plugins"].as_array().into_iter().flatten();
        if plugins.any(|plugin| plugin["name"] == "opensearch-knn") {
            return Self::OpenSearch;
        }
        tracing::warn!("OpenSearch lists no k-NN plugin, so {BY_SCRIPT}");
        Self::Script
    }

    fn vector_mapping(self, dimensions: usize) -> Value {
        match self {
            Self::Elasticsearch => json!({
                "type": "dense_vector",
                "dims": dimensions,
                "index": true,
                "similarity": "cosine",
                "element_type": "byte",
                "index_options": {
                    "type": "hnsw",
                    "m": GRAPH_LINKS,
                    "ef_construction": GRAPH_CANDIDATES,
                },
            }),
            Self::OpenSearch => json!({
                "type": "knn_vector",
                "dimension": dimensions,
                "data_type": "byte",
                "method": {
                    "name": "hnsw",
                    "engine": "lucene",
                    "space_type": "cosinesimil",
                    "parameters": { "m": GRAPH_LINKS, "ef_construction": GRAPH_CANDIDATES },
                },
            }),
            Self::Script => json!({ "type": "binary", "doc_values": true }),
        }
    }
}

impl Engine {
    /// The layout for a new index.
    pub async fn new_layout(&self, settings: &Settings) -> Result<Layout> {
        let dialect = match settings.indexing.dialect {
            _ if settings.indexing.exact_vectors => Dialect::Script,
            Some(EngineKind::Elasticsearch) => Dialect::Elasticsearch,
            Some(EngineKind::OpenSearch) => Dialect::OpenSearch,
            None => {
                let reply = self.get("_nodes/_local/plugins").await?;
                Dialect::of_node(first_member(&reply["nodes"]))
            }
        };
        Ok(Layout {
            dialect,
            model: ModelSpec::configured(settings),
            format: FORMAT,
        })
    }

    /// The layout of an index or an alias, or `None` if there is none of that name.
    pub async fn layout(&self, index: &str) -> Result<Option<Layout>> {
        let Some(indices) = self.find(&format!("{index}/_mapping")).await? else {
            return Ok(None);
        };
        let stored = &first_member(&indices)["mappings"]["_meta"]["waypost"];
        let layout = Layout::deserialize(stored).map_err(|error| {
            let message =
                format!("{index} is an index that Waypost did not make; delete or rename it");
            Error::fault(message).caused_by(error)
        })?;
        Ok(Some(layout))
    }
}

/// The engine keys some replies by a name that the caller does not know. `null` if there is none.
fn first_member(object: &Value) -> &Value {
    let first = object.as_object().and_then(|all| all.values().next());
    first.unwrap_or(&Value::Null)
}

impl Layout {
    /// An older index has no positions, facts or order of terms, and counts nothing.
    pub fn is_current(&self) -> bool {
        self.format >= FORMAT
    }

    /// What an operator should know about an index of this layout, if anything.
    pub fn warning(&self) -> Option<String> {
        let is_slow = self.dialect == Dialect::Script && self.model.is_some();
        is_slow.then(|| BY_SCRIPT.into())
    }

    /// Named after the model, so that a query never meets another model's vectors, even as the
    /// alias moves.
    pub fn vector_field(&self) -> String {
        let model_key = self.model.as_ref().map(ModelSpec::key).unwrap_or_default();
        let hash = sha256(model_key);
        format!("vector_{:02x}{:02x}{:02x}", hash[0], hash[1], hash[2])
    }

    /// The body that creates an index, set up for loading: with no replicas and no refreshes.
    pub fn definition(&self, shards: u32) -> Value {
        let mut settings = json!({
            "number_of_shards": shards,
            "number_of_replicas": 0,
            "refresh_interval": "-1",
            // A product has one for each of its prices, however many those are.
            "mapping.nested_objects.limit": i32::MAX,
        });
        let mut properties = common_properties();
        if let Some(model) = &self.model {
            properties[self.vector_field()] = self.dialect.vector_mapping(model.dimensions);
            if self.dialect == Dialect::OpenSearch {
                settings["knn"] = true.into();
            }
        }
        json!({
            "settings": { "index": settings },
            "mappings": {
                "dynamic": false,
                "_meta": { "waypost": self },
                "properties": properties,
            },
        })
    }

    /// The value of a document's vector field, as JSON text.
    pub fn vector_json(&self, vector: &[f32]) -> String {
        let components = self.quantised(vector);
        match self.dialect {
            Dialect::Elasticsearch | Dialect::OpenSearch => {
                serde_json::to_string(&components).unwrap_or_default()
            }
            Dialect::Script => {
                let bytes: Vec<u8> = components.into_iter().map(i8::cast_unsigned).collect();
                format!("\"{}\"", BASE64_STANDARD.encode(bytes))
            }
        }
    }

    /// One byte for each component.
    fn quantised(&self, vector: &[f32]) -> Vec<i8> {
        let full_scale = match self.dialect {
            // Cosine ignores scale, so each vector may use a byte's whole range.
            Dialect::Elasticsearch | Dialect::OpenSearch => {
                let sizes = vector.iter().map(|value| value.abs());
                sizes.fold(f32::MIN_POSITIVE, f32::max)
            }
            // A dot product needs one scale for all vectors. The cast clips what lies outside it.
            Dialect::Script => SCRIPT_RANGE / (vector.len() as f32).sqrt(),
        };
        vector
            .iter()
            .map(|value| (value / full_scale * f32::from(i8::MAX)).round() as i8)
            .collect()
    }

    /// The search body for the `size` products nearest to a vector. The filter sits inside the
    /// clause: applied afterwards, it could leave far fewer than `size` hits.
    pub fn nearest(&self, vector: &[f32], filters: &[Value], size: usize) -> Value {
        let field = self.vector_field();
        let vector = self.quantised(vector);
        let filter = json!({
            "bool": {
                "filter": filters,
                "must": { "term": { "has_vector": true } },
            },
        });
        match self.dialect {
            Dialect::Elasticsearch => json!({
                "knn": {
                    "field": field,
                    "query_vector": vector,
                    "k": size,
                    "num_candidates": (size * 2).max(FEWEST_QUERY_CANDIDATES),
                    "filter": filter,
                },
            }),
            Dialect::OpenSearch => json!({
                "query": {
                    "knn": {
                        field: { "vector": vector, "k": size, "filter": filter },
                    },
                },
            }),
            Dialect::Script => json!({
                "query": {
                    "script_score": {
                        "query": filter,
                        "script": {
                            "source": DOT_PRODUCT,
                            "params": { "field": field, "query": vector },
                        },
                    },
                },
            }),
        }
    }
}

/// The mapping of every field but the vector.
fn common_properties() -> Value {
    // Doc values are only for what is sorted by or counted.
    let numbers = json!({ "type": "long", "doc_values": false });
    let keyword = json!({ "type": "keyword", "doc_values": false });
    let counted = json!({ "type": "keyword" });
    // Text arrives already split into terms, so no analysis module is needed.
    let terms = json!({ "type": "text", "analyzer": "whitespace" });
    json!({
        "id": { "type": "keyword" },
        "deleted": { "type": "boolean" },
        "has_vector": { "type": "boolean" },
        "category": counted,
        "region": keyword,
        "district": counted,
        "tags": keyword,
        "concepts": keyword,
        "starts": keyword,
        "min_age": { "type": "integer" },
        "has_position": { "type": "boolean" },
        "title": terms,
        "body": terms,
        "keys": keyword,
        "spelled": terms,
        "family": { "type": "keyword", "index": false },
        "facts": keyword,
        "appeal": { "type": "float", "index": false },
        "position": { "type": "geo_point" },
        "offers": numbers,
        "prices": numbers,
        "fares": {
            "type": "nested",
            "properties": { "price": { "type": "long" }, "days": numbers },
        },
    })
}
