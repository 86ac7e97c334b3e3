//! One try at three plans: retrieve, compose and validate, and once more with wider candidates.

use std::sync::Arc;

use waypost_shared::plan::{Conditions, Plan};

use super::{
    PLANS,
    compose::Composer,
    place::Place,
    recorder::{BUILTIN, Recorder, Stage},
    retrieve::{Breadth, Question, Retriever},
    validate::{Validator, sentences},
    wording::Language,
};
use crate::platform::Result;

#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub retriever: &'a Retriever,
    pub question: Question<'a>,
    pub language: Language,
    /// Plans that a hosted model wrote. They are kept if they still hold, and made up to three.
    pub drafted: &'a [Plan],
}

impl Attempt<'_> {
    /// Up to three valid plans, which all start on one date.
    pub async fn run(self, recorder: &mut Recorder<'_>) -> Result<Vec<Plan>> {
        let mut plans = Vec::new();
        for (round, breadth) in (1..).zip([Breadth::Usual, Breadth::Wide]) {
            recorder.begin(Stage::Retrieve, "search");
            let found = self.retriever.retrieve(self.question, breadth).await?;
            recorder.found(found.candidates);
            let places: Arc<[Place]> = found.places.into();

            recorder.begin(Stage::Compose, BUILTIN);
            let drafts = self.compose(places.clone()).await?;

            recorder.begin(Stage::Validate, BUILTIN);
            plans = self.keep_valid(drafts, &places, round, recorder);
            if plans.len() == PLANS || !found.has_more {
                break;
            }
        }
        Ok(plans)
    }

    async fn compose(self, places: Arc<[Place]>) -> Result<Vec<Plan>> {
        let starts = self.question.starts;
        let language = self.language;
        let conditions = self.question.conditions.clone();

        // Stock may have gone while the model wrote.
        let dated = Conditions {
            start_date: Some(starts.first),
            ..conditions.clone()
        };
        let validator = Validator::new(&dated, &places);
        let mut drafted = self.drafted.to_vec();
        drafted.retain(|plan| validator.violations(plan, &[]).is_empty());

        let composing = tokio::task::spawn_blocking(move || {
            let composer = Composer {
                conditions: &conditions,
                places: &places,
                drafted: &drafted,
                language,
            };
            composer.compose(starts)
        });
        Ok(composing.await?)
    }

    fn keep_valid(
        self,
        drafts: Vec<Plan>,
        places: &[Place],
        round: u32,
        recorder: &mut Recorder<'_>,
    ) -> Vec<Plan> {
        // The first draft sets the date that the others are held to.
        let dated = Conditions {
            start_date: drafts.first().and_then(Plan::start),
            ..self.question.conditions.clone()
        };
        let validator = Validator::new(&dated, places);

        let mut valid = Vec::new();
        for draft in drafts {
            let violations = validator.violations(&draft, &valid);
            // A model's drafts were noted in the trace when it wrote them.
            if !self.drafted.contains(&draft) {
                recorder.drafted(&draft.composer, round, sentences(&violations));
            }
            if violations.is_empty() {
                valid.push(draft);
            }
        }
        valid
    }
}
