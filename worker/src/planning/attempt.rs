//! One try at the plans: retrieve, compose and validate, and again with more dates and candidates.

use std::sync::Arc;

use waypost_shared::plan::{Language, Plan};

use super::{
    compose::{Brief, Composer, preferred_starts},
    place::Place,
    recorder::{BUILTIN, Recorder, Stage},
    retrieve::{Breadth, Question, Retriever, Unfit},
    validate::{Validator, sentences},
    window::Window,
    wording::Presenter,
};
use crate::platform::Result;

#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub retriever: &'a Retriever,
    pub question: Question<'a>,
    pub language: Language,
    pub brief: &'a Brief,
}

/// What an attempt came to.
#[derive(Default)]
pub struct Outcome {
    /// They are valid, and all start on one date.
    pub plans: Vec<Plan>,
    /// The candidates of the last round.
    pub places: Arc<[Place]>,
    pub unfit: Vec<(Place, Unfit)>,
}

impl Attempt<'_> {
    pub async fn run(self, recorder: &mut Recorder<'_>) -> Result<Outcome> {
        let starts = self.question.starts;
        let trip = self.question.trip;

        // The preferred date usually works, and its stock is a small part of the window's.
        let preferred = Window::on(preferred_starts(starts, trip.conditions.days)[0]);
        let mut rounds = vec![
            (preferred, Breadth::Usual),
            (starts, Breadth::Usual),
            (starts, Breadth::Wide),
        ];
        rounds.dedup();

        let mut outcome = Outcome::default();
        for (round, (window, breadth)) in (1..).zip(rounds) {
            recorder.begin(Stage::Retrieve, "search");
            let question = Question {
                starts: window,
                ..self.question
            };
            let found = self.retriever.retrieve(question, breadth).await?;
            recorder.found(found.candidates);
            outcome.places = found.places.into();
            outcome.unfit = found.unfit;

            recorder.begin(Stage::Compose, BUILTIN);
            let drafts = self.compose(outcome.places.clone(), window).await?;

            recorder.begin(Stage::Validate, BUILTIN);
            outcome.plans = self.keep_valid(drafts, &outcome.places, round, recorder);
            let is_hopeless = !found.has_more || self.lacks_a_name(&outcome.places);
            if outcome.plans.len() == self.brief.plans_wanted() || window == starts && is_hopeless {
                break;
            }
        }

        if trip.conditions.cheapest_first {
            outcome.plans.sort_by_key(|plan| plan.total);
        }
        Presenter::new(trip, &outcome.places, self.language).present(&mut outcome.plans);
        Ok(outcome)
    }

    /// Whether a must that was looked up by name has no candidate. A wider search would find none.
    fn lacks_a_name(self, places: &[Place]) -> bool {
        let trip = self.question.trip;
        let mut names = trip.musts().filter(|it| !trip.meaning(it).is_concept());
        names.any(|must| !places.iter().any(|place| trip.meets(place, must)))
    }

    async fn compose(self, places: Arc<[Place]>, starts: Window) -> Result<Vec<Plan>> {
        let trip = self.question.trip.clone();
        let mut brief = self.brief.clone();
        // Stock may have gone while a model wrote.
        if let Brief::Three { drafted } = &mut brief {
            let dated = trip.starting_on(Some(starts.first));
            let validator = Validator::new(&dated, &places);
            drafted.retain(|plan| validator.violations(plan, &[]).is_empty());
        }
        let composing = move || Composer::new(&trip, &places, &brief).compose(starts);
        Ok(tokio::task::spawn_blocking(composing).await?)
    }

    fn keep_valid(
        self,
        drafts: Vec<Plan>,
        places: &[Place],
        round: u32,
        recorder: &mut Recorder<'_>,
    ) -> Vec<Plan> {
        // The first draft sets the date that the others are held to.
        let dated = self
            .question
            .trip
            .starting_on(drafts.first().and_then(Plan::start));
        let validator = Validator::new(&dated, places);

        let mut valid = Vec::new();
        for draft in drafts {
            let violations = validator.violations(&draft, &valid);
            // A model's drafts were noted in the trace when it wrote them.
            if draft.composer == BUILTIN {
                recorder.drafted(&draft.composer, round, sentences(&violations));
            }
            if violations.is_empty() {
                valid.push(draft);
            }
        }
        valid
    }
}
