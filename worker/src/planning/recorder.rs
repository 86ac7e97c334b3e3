//! Notes each stage of a run in its trace, and tells whoever is watching.

use std::time::Instant;

use waypost_shared::plan::{PlanTrace, Stage};

use crate::models::Tokens;

pub struct Recorder<'a> {
    pub trace: PlanTrace,
    progress: &'a (dyn Fn(&str) + Sync),
    since: Instant,
}

impl<'a> Recorder<'a> {
    pub fn new(progress: &'a (dyn Fn(&str) + Sync)) -> Self {
        Self {
            trace: PlanTrace::default(),
            progress,
            since: Instant::now(),
        }
    }

    pub fn begin(&mut self, name: &str, by: &str) {
        self.end();
        (self.progress)(name);
        self.trace.stages.push(Stage {
            name: name.into(),
            by: by.into(),
            ..Stage::default()
        });
    }

    pub fn spent(&mut self, tokens: Tokens) {
        if let Some(stage) = self.trace.stages.last_mut() {
            (stage.input_tokens, stage.output_tokens) = (tokens.input, tokens.output);
        }
    }

    pub fn end(&mut self) {
        let elapsed = std::mem::replace(&mut self.since, Instant::now()).elapsed();
        self.trace
            .stages
            .last_mut()
            .into_iter()
            .for_each(|stage| stage.millis += elapsed.as_secs_f64() * 1000.0);
    }
}
