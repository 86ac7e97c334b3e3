//! Models behind an HTTP API.
//!
//! A vendor only shapes requests and reads replies. Deadlines and retries are shared.

mod anthropic;
mod bedrock;
mod chat;
mod embedder;
mod endpoint;
mod openai;
mod vendor;

pub use self::{
    chat::{Chat, Prompt},
    embedder::HostedEmbedder,
};

/// What a call used, as its vendor counts.
#[derive(Debug, Default, Clone, Copy)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
}

impl Tokens {
    /// An embedding has no output tokens.
    fn input_only(input: u64) -> Self {
        Self { input, output: 0 }
    }

    /// Adds them to the model's metrics.
    fn record(self, model: &str) {
        for (direction, count) in [("input", self.input), ("output", self.output)] {
            let counter = metrics::counter!(
                "waypost_model_tokens_total",
                "model" => model.to_owned(),
                "direction" => direction,
            );
            counter.increment(count);
        }
    }
}
