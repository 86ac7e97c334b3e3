//! Notes each stage of a run in its trace, and tells whoever is watching.

use std::time::Instant;

use waypost_shared::plan::{self, Candidate, Draft, PlanTrace};

use crate::models::Tokens;

/// Stands for a stage's maker in the trace, where that is no hosted model.
pub const BUILTIN: &str = "builtin";

/// Is told the name of each stage as it begins.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

#[derive(Debug, Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Stage {
    Extract,
    Embed,
    Retrieve,
    Compose,
    Validate,
    Explain,
}

pub struct Recorder<'a> {
    trace: PlanTrace,
    progress: Progress<'a>,
    stage_began: Instant,
}

impl<'a> Recorder<'a> {
    pub fn new(progress: Progress<'a>) -> Self {
        Self {
            trace: PlanTrace::default(),
            progress,
            stage_began: Instant::now(),
        }
    }

    /// For work that nobody follows.
    pub fn unwatched() -> Self {
        Self::new(&|_| ())
    }

    /// Ends the stage under way, and begins one that `by` carries out.
    pub fn begin(&mut self, stage: Stage, by: &str) {
        self.end_stage();
        let name: &str = stage.into();
        (self.progress)(name);
        self.trace.stages.push(plan::Stage {
            name: name.into(),
            by: by.into(),
            ..plan::Stage::default()
        });
    }

    /// Charges the stage under way.
    pub fn spent(&mut self, tokens: Tokens) {
        if let Some(stage) = self.trace.stages.last_mut() {
            stage.input_tokens = tokens.input;
            stage.output_tokens = tokens.output;
        }
    }

    pub fn searched_for(&mut self, query: &str) {
        self.trace.query = query.into();
    }

    /// Only the latest search's candidates are kept, since the plans came from those.
    pub fn found(&mut self, candidates: Vec<Candidate>) {
        self.trace.candidates = candidates;
    }

    pub fn drafted(&mut self, composer: &str, round: u32, violations: Vec<String>) {
        self.trace.drafts.push(Draft {
            composer: composer.into(),
            round,
            violations,
        });
    }

    pub fn finish(mut self) -> PlanTrace {
        self.end_stage();
        self.trace
    }

    fn end_stage(&mut self) {
        if let Some(stage) = self.trace.stages.last_mut() {
            stage.millis = self.stage_began.elapsed().as_secs_f64() * 1000.0;
        }
        self.stage_began = Instant::now();
    }
}
