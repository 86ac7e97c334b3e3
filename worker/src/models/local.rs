//! A sentence-transformers model of the BERT family, run inside the worker.

use std::{path::Path, str::FromStr};

use anyhow::{Context, anyhow};
use serde::Deserialize;
use tokenizers::{Tokenizer, TruncationParams};

use super::bert::Bert;
use crate::platform::{Error, Result};

/// Enough rows to keep the matrix kernels busy, and few enough to stay in the processor's cache.
const TOKENS_PER_PASS: usize = 512;

#[derive(Deserialize)]
struct Pooling {
    #[serde(default)]
    pooling_mode_cls_token: bool,
}

pub struct LocalModel {
    tokenizer: Tokenizer,
    bert: Bert,
    pooling: Pooling,
}

impl LocalModel {
    pub fn open(folder: &Path) -> Result<Self> {
        let read = |name: &str| std::fs::read_to_string(folder.join(name)).context(name.to_owned());
        let open = || -> anyhow::Result<Self> {
            let bert = Bert::open(&read("config.json")?, &folder.join("model.safetensors"))?;
            let mut tokenizer =
                Tokenizer::from_str(&read("tokenizer.json")?).map_err(|error| anyhow!(error))?;
            let max_length = tokenizer
                .get_truncation()
                .map_or(256, |own| own.max_length)
                .min(bert.longest_input());
            let truncation = TruncationParams {
                max_length,
                ..TruncationParams::default()
            };
            tokenizer
                .with_padding(None)
                .with_truncation(Some(truncation))
                .map_err(|error| anyhow!(error))?;
            Ok(Self {
                tokenizer,
                bert,
                pooling: serde_json::from_str(&read("1_Pooling/config.json")?)?,
            })
        };
        open().map_err(|error| {
            Error::fault(format!(
                "cannot load it from {}: {error:#}",
                folder.display()
            ))
        })
    }

    pub fn dimensions(&self) -> usize {
        self.bert.width()
    }

    /// Vectors of length 1. It keeps one core busy.
    pub fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let (mut vectors, mut pass) = (Vec::new(), Vec::<Vec<u32>>::new());
        for (index, text) in texts.iter().enumerate() {
            // Far more than the model will read, and a bound on the tokenizer's work.
            let text: String = text.chars().take(4000).collect();
            let encoded = self
                .tokenizer
                .encode_fast(text, true)
                .map_err(|error| Error::fault(error.to_string()))?;
            pass.push(encoded.get_ids().to_vec());
            if index + 1 == texts.len()
                || pass.iter().map(Vec::len).sum::<usize>() >= TOKENS_PER_PASS
            {
                let states = self
                    .bert
                    .encode(&pass)
                    .map_err(|error| Error::fault(format!("embedding model: {error}")))?;
                let mut rows = states.chunks(self.dimensions());
                vectors.extend(
                    pass.drain(..)
                        .map(|tokens| self.pool(rows.by_ref().take(tokens.len()).collect())),
                );
            }
        }
        Ok(vectors)
    }

    fn pool(&self, rows: Vec<&[f32]>) -> Vec<f32> {
        let rows = if self.pooling.pooling_mode_cls_token {
            &rows[..1]
        } else {
            &rows[..]
        };
        let sum: Vec<f32> = (0..self.dimensions())
            .map(|index| rows.iter().map(|row| row[index]).sum())
            .collect();
        let length = sum
            .iter()
            .map(|value| value * value)
            .sum::<f32>()
            .sqrt()
            .max(f32::MIN_POSITIVE);
        sum.iter().map(|value| value / length).collect()
    }
}
