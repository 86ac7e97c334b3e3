//! BERT's forward pass.
//!
//! Texts are laid end to end instead of padded. Word embeddings, which are four fifths of a
//! multilingual model, are read from the file as needed instead of held in memory.

mod layer;
mod weights;

use std::{io, path::Path};

use anyhow::{Context, ensure};
use serde::Deserialize;

use self::{
    layer::{Layer, Norm},
    weights::{StoredRows, WeightsFile},
};

/// What is needed of `config.json`.
#[derive(Deserialize)]
struct Config {
    model_type: String,
    hidden_act: String,
    hidden_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    max_position_embeddings: usize,
    layer_norm_eps: f32,
}

pub struct Bert {
    config: Config,
    words: StoredRows,
    positions: Vec<f32>,
    /// Only the first row is used, since each text is a single segment.
    token_types: Vec<f32>,
    input_norm: Norm,
    layers: Vec<Layer>,
}

impl Bert {
    /// `config` is the text of `config.json`.
    pub fn open(config: &str, weights: &Path) -> anyhow::Result<Self> {
        let config: Config = serde_json::from_str(config).context("config.json")?;
        ensure!(
            config.model_type == "bert" && config.hidden_act == "gelu",
            "only BERT models with GELU can be run"
        );
        let file = WeightsFile::open(weights)?;
        Ok(Self {
            words: file.stored_rows("embeddings.word_embeddings.weight", config.hidden_size)?,
            positions: file.tensor("embeddings.position_embeddings.weight")?,
            token_types: file.tensor("embeddings.token_type_embeddings.weight")?,
            input_norm: Norm::read(&file, "embeddings.LayerNorm", &config)?,
            layers: (0..config.num_hidden_layers)
                .map(|number| Layer::read(&file, number, &config))
                .collect::<anyhow::Result<_>>()?,
            config,
        })
    }

    /// How many numbers stand for a token.
    pub fn width(&self) -> usize {
        self.config.hidden_size
    }

    /// The most tokens that a text may have.
    pub fn longest_input(&self) -> usize {
        self.config.max_position_embeddings
    }

    /// One row of `width` numbers for each token of each text.
    pub fn encode(&self, texts: &[Vec<u32>]) -> io::Result<Vec<f32>> {
        let mut states = self.embed_tokens(texts)?;
        for layer in &self.layers {
            layer.apply(&mut states, texts);
        }
        Ok(states)
    }

    /// What the first layer is given: each token's word, plus its place in its own text.
    fn embed_tokens(&self, texts: &[Vec<u32>]) -> io::Result<Vec<f32>> {
        let mut states = Vec::new();
        let mut places = Vec::new();
        for tokens in texts {
            let positions = self.positions.chunks(self.width());
            for (token, position) in tokens.iter().zip(positions) {
                states.extend(self.words.row(*token)?);
                let addends = position.iter().zip(&self.token_types);
                places.extend(addends.map(|(position, token_type)| position + token_type));
            }
        }
        self.input_norm.add_and_normalise(&mut states, &places);
        Ok(states)
    }
}
