//! A sentence-transformers model of the BERT family, run inside the worker.

use std::{error::Error as StdError, path::Path, str::FromStr, sync::Arc};

use anyhow::{Context, anyhow};
use tokenizers::{Tokenizer, TruncationParams};

use super::{
    bert::Bert,
    download::LAYERS,
    pooling::{Pooling, check_layers},
};
use crate::platform::{Error, Result};

/// Enough rows to keep the matrix kernels busy, and few enough to stay in the processor's cache.
const TOKENS_PER_PASS: usize = 512;
/// The tokens that are read of a text, where the tokenizer has no limit of its own.
const USUAL_TOKENS: usize = 256;
/// In characters. Far more than the model will read, and a bound on the tokenizer's work.
const LONGEST_TEXT: usize = 4000;

/// A loaded model, which turns texts into vectors.
pub struct LocalModel {
    tokenizer: Tokenizer,
    bert: Bert,
    pooling: Pooling,
}

impl LocalModel {
    /// Loads the model whose files are in a folder. It blocks while it reads them.
    pub fn open(folder: &Path) -> Result<Self> {
        Self::read(folder).map_err(|error| {
            let message = format!("cannot load it from {}: {error:#}", folder.display());
            fault(message, error.into())
        })
    }

    fn read(folder: &Path) -> anyhow::Result<Self> {
        let text_of = |name: &'static str| std::fs::read_to_string(folder.join(name)).context(name);
        if folder.join(LAYERS).exists() {
            check_layers(&text_of(LAYERS)?)?;
        }
        let pooling = Pooling::read(&text_of("1_Pooling/config.json")?)?;
        let bert = Bert::open(&text_of("config.json")?, &folder.join("model.safetensors"))?;
        let tokenizer = unpadded_tokenizer(&text_of("tokenizer.json")?, bert.longest_input())
            .map_err(|error| anyhow!(error))?;
        Ok(Self {
            tokenizer,
            bert,
            pooling,
        })
    }

    /// How many numbers a vector has.
    pub fn dimensions(&self) -> usize {
        self.bert.width()
    }

    /// Vectors of length 1, in the order of the texts. It keeps one core busy.
    pub fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let mut vectors = Vec::new();
        let mut pass = Vec::new();
        for text in texts {
            pass.push(self.tokens(text)?);
            let tokens_in_pass: usize = pass.iter().map(Vec::len).sum();
            if tokens_in_pass >= TOKENS_PER_PASS {
                vectors.extend(self.run(&pass)?);
                pass.clear();
            }
        }
        if !pass.is_empty() {
            vectors.extend(self.run(&pass)?);
        }
        Ok(vectors)
    }

    fn tokens(&self, text: &str) -> Result<Vec<u32>> {
        let text: String = text.chars().take(LONGEST_TEXT).collect();
        let add_special_tokens = true;
        let encoded = self
            .tokenizer
            .encode_fast(text, add_special_tokens)
            .map_err(|error| fault(error.to_string(), error))?;
        Ok(encoded.get_ids().to_vec())
    }

    /// One pass of the model, which gives a vector for each text.
    fn run(&self, texts: &[Vec<u32>]) -> Result<Vec<Vec<f32>>> {
        let states = self.bert.encode(texts);
        let states = states.map_err(|error| Error::fault_in("embedding model", error))?;

        let mut rows = states.chunks(self.dimensions());
        let mut vectors = Vec::with_capacity(texts.len());
        for tokens in texts {
            let own_rows: Vec<_> = rows.by_ref().take(tokens.len()).collect();
            vectors.push(self.pool(&own_rows));
        }
        Ok(vectors)
    }

    fn pool(&self, rows: &[&[f32]]) -> Vec<f32> {
        let rows = match self.pooling {
            Pooling::FirstToken => &rows[..1],
            Pooling::Mean => rows,
        };
        // The sum points the same way as the mean, and only the direction is kept.
        let sum: Vec<f32> = (0..self.dimensions())
            .map(|column| rows.iter().map(|row| row[column]).sum())
            .collect();
        let squares: f32 = sum.iter().map(|value| value * value).sum();
        let length = squares.sqrt().max(f32::MIN_POSITIVE);
        sum.iter().map(|value| value / length).collect()
    }
}

/// The tokenizer that `json` describes, made to give no more than `most_tokens`.
fn unpadded_tokenizer(json: &str, most_tokens: usize) -> tokenizers::Result<Tokenizer> {
    let mut tokenizer = Tokenizer::from_str(json)?;
    let own_limit = match tokenizer.get_truncation() {
        Some(truncation) => truncation.max_length,
        None => USUAL_TOKENS,
    };
    tokenizer.with_padding(None);
    tokenizer.with_truncation(Some(TruncationParams {
        max_length: own_limit.min(most_tokens),
        ..TruncationParams::default()
    }))?;
    Ok(tokenizer)
}

/// Keeps a boxed error as the source. A `Box<dyn Error>` is not itself an error, and an `Arc` is.
fn fault(message: String, source: Box<dyn StdError + Send + Sync>) -> Error {
    let source: Arc<dyn StdError + Send + Sync> = source.into();
    Error::fault(message).caused_by(source)
}
