//! One layer of the encoder, and the two kinds of step that it is made of.
//!
//! `states` is always one row of numbers for each token, with the texts laid end to end.

use super::{Config, weights::WeightsFile};
use crate::models::tensor::{Matrix, add_product, gelu, normalise, softmax};

/// Multiplies each row by a matrix, and adds a bias.
struct Linear {
    inputs: usize,
    outputs: usize,
    /// Input by input, which the kernels read without gathering. The file has it output by output.
    weight: Vec<f32>,
    bias: Vec<f32>,
}

/// Layer normalisation.
pub struct Norm {
    weight: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

/// Self-attention, and then a feed-forward network.
pub struct Layer {
    width: usize,
    heads: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    merge: Linear,
    merge_norm: Norm,
    widen: Linear,
    narrow: Linear,
    narrow_norm: Norm,
}

impl Linear {
    fn read(file: &WeightsFile, name: &str) -> anyhow::Result<Self> {
        let by_output = file.tensor(&format!("{name}.weight"))?;
        let bias = file.tensor(&format!("{name}.bias"))?;
        let outputs = bias.len();
        let inputs = by_output.len() / outputs;

        let mut weight = Vec::with_capacity(by_output.len());
        for input in 0..inputs {
            weight.extend(by_output[input..].iter().step_by(inputs).take(outputs));
        }
        Ok(Self {
            inputs,
            outputs,
            weight,
            bias,
        })
    }

    fn apply(&self, states: &[f32]) -> Vec<f32> {
        let rows = states.len() / self.inputs;
        let input = Matrix::packed(states, rows, self.inputs);
        let weight = Matrix::packed(&self.weight, self.inputs, self.outputs);
        let mut output = self.bias.repeat(rows);
        add_product(&mut output, self.outputs, input, weight, 1.0);
        output
    }
}

impl Norm {
    pub fn read(file: &WeightsFile, name: &str, config: &Config) -> anyhow::Result<Self> {
        Ok(Self {
            weight: file.tensor(&format!("{name}.weight"))?,
            bias: file.tensor(&format!("{name}.bias"))?,
            epsilon: config.layer_norm_eps,
        })
    }

    pub fn add_and_normalise(&self, states: &mut [f32], added: &[f32]) {
        normalise(states, added, &self.weight, &self.bias, self.epsilon);
    }
}

impl Layer {
    pub fn read(file: &WeightsFile, number: usize, config: &Config) -> anyhow::Result<Self> {
        let full_name = |name| format!("encoder.layer.{number}.{name}");
        let linear = |name| Linear::read(file, &full_name(name));
        let norm = |name| Norm::read(file, &full_name(name), config);
        Ok(Self {
            width: config.hidden_size,
            heads: config.num_attention_heads,
            query: linear("attention.self.query")?,
            key: linear("attention.self.key")?,
            value: linear("attention.self.value")?,
            merge: linear("attention.output.dense")?,
            merge_norm: norm("attention.output.LayerNorm")?,
            widen: linear("intermediate.dense")?,
            narrow: linear("output.dense")?,
            narrow_norm: norm("output.LayerNorm")?,
        })
    }

    /// `texts` tells where the rows of one text end and those of the next begin.
    pub fn apply(&self, states: &mut [f32], texts: &[Vec<u32>]) {
        let attended = self.merge.apply(&self.attend(states, texts));
        self.merge_norm.add_and_normalise(states, &attended);

        let mut wide = self.widen.apply(states);
        gelu(&mut wide);
        let narrowed = self.narrow.apply(&wide);
        self.narrow_norm.add_and_normalise(states, &narrowed);
    }

    /// A token attends only to the tokens of its own text, so no mask is needed.
    fn attend(&self, states: &[f32], texts: &[Vec<u32>]) -> Vec<f32> {
        let width = self.width;
        let head_width = width / self.heads;
        let scale = (head_width as f32).sqrt().recip();
        let queries = self.query.apply(states);
        let keys = self.key.apply(states);
        let values = self.value.apply(states);

        let mut output = vec![0.0; states.len()];
        let mut first_row = 0;
        for text in texts {
            let tokens = text.len();
            for first_column in (0..width).step_by(head_width) {
                // The block of this text's rows and this head's columns.
                let start = first_row * width + first_column;
                let query = Matrix::strided(&queries[start..], tokens, head_width, width);
                let key = Matrix::strided(&keys[start..], tokens, head_width, width);
                let value = Matrix::strided(&values[start..], tokens, head_width, width);

                let mut attention = vec![0.0; tokens * tokens];
                add_product(&mut attention, tokens, query, key.transposed(), scale);
                softmax(&mut attention, tokens);
                let attention = Matrix::packed(&attention, tokens, tokens);
                add_product(&mut output[start..], width, attention, value, 1.0);
            }
            first_row += tokens;
        }
        output
    }
}
