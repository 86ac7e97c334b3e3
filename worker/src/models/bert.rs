//! BERT's forward pass.
//!
//! Texts are laid end to end instead of padded, and word embeddings, which are four fifths of a multilingual model,
//! are read from the file as needed instead of held in memory.

use std::{fs::File, io, os::unix::fs::FileExt, path::Path};

use anyhow::{Context, ensure};
use safetensors::{Dtype, tensor::Metadata};
use serde::Deserialize;

use super::tensor::{Matrix, add_product, gelu, normalise, softmax};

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

/// The weights and biases of a linear or normalising step.
struct Affine {
    weight: Vec<f32>,
    bias: Vec<f32>,
}

struct Layer {
    query: Affine,
    key: Affine,
    value: Affine,
    merge: Affine,
    merge_norm: Affine,
    widen: Affine,
    narrow: Affine,
    narrow_norm: Affine,
}

pub struct Bert {
    config: Config,
    file: File,
    words_at: u64,
    positions: Vec<f32>,
    token_type: Vec<f32>,
    input_norm: Affine,
    layers: Vec<Layer>,
}

fn read_floats(file: &File, at: u64, count: usize) -> io::Result<Vec<f32>> {
    let mut bytes = vec![0; count * 4];
    file.read_exact_at(&mut bytes, at)?;
    Ok(bytes
        .as_chunks::<4>()
        .0
        .iter()
        .map(|float| f32::from_le_bytes(*float))
        .collect())
}

impl Affine {
    /// Stores a linear step's weights input by input, which the kernels read without gathering.
    fn transposed(self) -> Self {
        let (outputs, inputs) = (self.bias.len(), self.weight.len() / self.bias.len());
        let mut weight = Vec::with_capacity(self.weight.len());
        for input in 0..inputs {
            weight.extend(self.weight[input..].iter().step_by(inputs).take(outputs));
        }
        Self {
            weight,
            bias: self.bias,
        }
    }

    fn apply(&self, input: &[f32]) -> Vec<f32> {
        let (outputs, inputs) = (self.bias.len(), self.weight.len() / self.bias.len());
        let rows = input.len() / inputs;
        let mut output = self.bias.repeat(rows);
        let weight = Matrix::rows(&self.weight, inputs, outputs, outputs);
        add_product(
            &mut output,
            outputs,
            Matrix::rows(input, rows, inputs, inputs),
            weight,
            1.0,
        );
        output
    }
}

impl Bert {
    pub fn open(config: &str, weights: &Path) -> anyhow::Result<Self> {
        let config: Config = serde_json::from_str(config).context("config.json")?;
        ensure!(
            config.model_type == "bert" && config.hidden_act == "gelu",
            "only BERT models with GELU can be run"
        );
        let file = File::open(weights).context("model.safetensors")?;
        let mut length = [0; 8];
        file.read_exact_at(&mut length, 0)?;
        let length = u64::from_le_bytes(length);
        ensure!(
            length < 100 << 20,
            "model.safetensors is not a safetensors file"
        );
        let mut header = vec![0; length as usize];
        file.read_exact_at(&mut header, 8)?;
        let header: Metadata = serde_json::from_slice(&header).context("model.safetensors")?;

        let locate = |name: &str| {
            let info = header
                .info(name)
                .with_context(|| format!("the weights have no {name}"))?;
            ensure!(
                info.dtype == Dtype::F32,
                "{name} is not stored as 32-bit floats"
            );
            Ok((
                8 + length + info.data_offsets.0 as u64,
                info.shape.iter().product::<usize>(),
            ))
        };
        let tensor =
            |name: &str| locate(name).and_then(|(at, count)| Ok(read_floats(&file, at, count)?));
        let affine = |name: &str| {
            anyhow::Ok(Affine {
                weight: tensor(&format!("{name}.weight"))?,
                bias: tensor(&format!("{name}.bias"))?,
            })
        };
        let layer = |number| {
            let norm = |name| affine(&format!("encoder.layer.{number}.{name}"));
            let linear = |name| norm(name).map(Affine::transposed);
            anyhow::Ok(Layer {
                query: linear("attention.self.query")?,
                key: linear("attention.self.key")?,
                value: linear("attention.self.value")?,
                merge: linear("attention.output.dense")?,
                merge_norm: norm("attention.output.LayerNorm")?,
                widen: linear("intermediate.dense")?,
                narrow: linear("output.dense")?,
                narrow_norm: norm("output.LayerNorm")?,
            })
        };
        Ok(Self {
            words_at: locate("embeddings.word_embeddings.weight")?.0,
            positions: tensor("embeddings.position_embeddings.weight")?,
            token_type: tensor("embeddings.token_type_embeddings.weight")?,
            input_norm: affine("embeddings.LayerNorm")?,
            layers: (0..config.num_hidden_layers)
                .map(layer)
                .collect::<anyhow::Result<_>>()?,
            config,
            file,
        })
    }

    pub fn width(&self) -> usize {
        self.config.hidden_size
    }

    pub fn longest_input(&self) -> usize {
        self.config.max_position_embeddings
    }

    /// One row of `width` numbers for each token of each text.
    pub fn encode(&self, texts: &[Vec<u32>]) -> io::Result<Vec<f32>> {
        let width = self.width();
        let (mut states, mut positions) = (Vec::new(), Vec::new());
        for tokens in texts {
            for (token, position) in tokens.iter().zip(self.positions.chunks(width)) {
                states.extend(read_floats(
                    &self.file,
                    self.words_at + u64::from(*token) * width as u64 * 4,
                    width,
                )?);
                positions.extend(
                    position
                        .iter()
                        .zip(&self.token_type)
                        .map(|(position, kind)| position + kind),
                );
            }
        }
        let add_and_normalise = |states: &mut [f32], added: &[f32], norm: &Affine| {
            normalise(
                states,
                added,
                &norm.weight,
                &norm.bias,
                self.config.layer_norm_eps,
            );
        };
        add_and_normalise(&mut states, &positions, &self.input_norm);
        for layer in &self.layers {
            let attended = layer.merge.apply(&self.attend(layer, &states, texts));
            add_and_normalise(&mut states, &attended, &layer.merge_norm);
            let mut wide = layer.widen.apply(&states);
            gelu(&mut wide);
            add_and_normalise(&mut states, &layer.narrow.apply(&wide), &layer.narrow_norm);
        }
        Ok(states)
    }

    fn attend(&self, layer: &Layer, states: &[f32], texts: &[Vec<u32>]) -> Vec<f32> {
        let (width, head) = (self.width(), self.width() / self.config.num_attention_heads);
        let [queries, keys, values] =
            [&layer.query, &layer.key, &layer.value].map(|step| step.apply(states));
        let (mut output, mut first_row) = (vec![0.0; states.len()], 0);
        for length in texts.iter().map(Vec::len) {
            for start in (0..width)
                .step_by(head)
                .map(|column| first_row * width + column)
            {
                let [query, key, value] = [&queries, &keys, &values]
                    .map(|all| Matrix::rows(&all[start..], length, head, width));
                let mut weights = vec![0.0; length * length];
                add_product(
                    &mut weights,
                    length,
                    query,
                    key.transposed(),
                    (head as f32).sqrt().recip(),
                );
                softmax(&mut weights, length);
                add_product(
                    &mut output[start..],
                    width,
                    Matrix::rows(&weights, length, length, length),
                    value,
                    1.0,
                );
            }
            first_row += length;
        }
        output
    }
}
