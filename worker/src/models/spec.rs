//! What identifies an embedding model.

use serde::{Deserialize, Serialize};

use crate::platform::settings::{EmbedProvider, Settings};

const DEFAULT_LOCAL_MODEL: &str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";
const DEFAULT_LOCAL_REVISION: &str = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42";
const DEFAULT_BEDROCK_MODEL: &str = "amazon.titan-embed-text-v2:0";

/// All that decides a text's vector. Each index records the one it was built with.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ModelSpec {
    pub provider: EmbedProvider,
    /// A name on the hub, or a folder.
    pub model: String,
    pub revision: String,
    pub dimensions: usize,
    pub query_prefix: String,
    pub document_prefix: String,
}

impl ModelSpec {
    /// `None` if vectors are switched off.
    pub fn configured(settings: &Settings) -> Option<Self> {
        let embedder = settings.embedder.clone();
        let default_model = match embedder.provider {
            EmbedProvider::Off => return None,
            EmbedProvider::Local => DEFAULT_LOCAL_MODEL,
            EmbedProvider::Bedrock => DEFAULT_BEDROCK_MODEL,
            _ => "",
        };
        // The pinned revision belongs to the default model, and to no other.
        let is_default = embedder.provider == EmbedProvider::Local && embedder.model.is_none();
        let default_revision = if is_default {
            DEFAULT_LOCAL_REVISION
        } else {
            "main"
        };
        Some(Self {
            provider: embedder.provider,
            model: embedder.model.unwrap_or_else(|| default_model.into()),
            revision: embedder.revision.unwrap_or_else(|| default_revision.into()),
            dimensions: embedder.dimensions,
            query_prefix: embedder.query_prefix,
            document_prefix: embedder.document_prefix,
        })
    }

    /// Its name in the vector cache.
    pub fn key(&self) -> String {
        format!("{}@{:.12}/{}", self.model, self.revision, self.dimensions)
    }
}
