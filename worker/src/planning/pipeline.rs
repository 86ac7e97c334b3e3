//! The order of a run's stages.

use chrono::{Days, NaiveDate};
use waypost_shared::plan::{Conditions, PlanReply};

use super::{
    PLANS,
    atlas::Shelf,
    attempt::{Attempt, Outcome},
    compose::Brief,
    explain::Explainer,
    hosted::HostedComposer,
    reader::Reader,
    recorder::{BUILTIN, Recorder, Stage},
    retrieve::{Breadth, Question, Retriever, query_text},
    stock::Stock,
    window::Window,
    wording::{Voice, catalog_warnings},
};
use crate::{catalog::sale::Moment, platform::Result};

/// With no date given, the trip starts no later than this after the first day with stock.
const OPEN_WINDOW: Days = Days::new(21);

pub struct Pipeline {
    pub reader: Reader,
    pub shelf: Shelf,
    pub retriever: Retriever,
    pub hosted_composer: Option<HostedComposer>,
    pub stock: Stock,
    /// What the trace calls the maker of the query's vector.
    pub embedder: &'static str,
}

impl Pipeline {
    /// Three plans, or a refusal beside as many as could be made.
    pub async fn run(
        &self,
        text: &str,
        now: Moment,
        recorder: &mut Recorder<'_>,
    ) -> Result<PlanReply> {
        recorder.begin(Stage::Extract, BUILTIN);
        let mut reply = self.reader.read(text, now.date(), recorder).await?;
        if reply.refusal.is_none() {
            let brief = Brief::Three {
                drafted: Vec::new(),
            };
            self.fulfil(&mut reply, &brief, now, recorder).await?;
        }
        Ok(reply)
    }

    /// Gives a reply that has its conditions the plans that the brief asks for, or a refusal.
    pub async fn fulfil(
        &self,
        reply: &mut PlanReply,
        brief: &Brief,
        now: Moment,
        recorder: &mut Recorder<'_>,
    ) -> Result<()> {
        let trip = self.shelf.trip(&reply.conditions).await?;
        let starts = self.starts(&trip.conditions, now).await?;
        let query = query_text(&trip.conditions);
        recorder.searched_for(&query);

        recorder.begin(Stage::Embed, self.embedder);
        let vector = self.retriever.embed(&query).await?;
        if let Err(why) = &vector {
            reply.notes.push(format!("ranked by words alone: {why}"));
        }

        let kept = brief.kept_products();
        let attempt = Attempt {
            retriever: &self.retriever,
            question: Question {
                trip: &trip,
                text: &query,
                vector: vector.as_deref().ok(),
                starts,
                now,
                kept: &kept,
            },
            language: reply.language,
            brief,
        };
        let mut outcome = attempt.run(recorder).await?;

        // A model costs money, so it is asked only for a date that is known to give three plans.
        if let Some(composer) = &self.hosted_composer
            && outcome.plans.len() == PLANS
            && let Some(start) = outcome.plans[0].start()
        {
            outcome = redraft(composer, attempt, start, &mut reply.notes, recorder).await?;
        }

        // Whoever sets a ceiling knows what to say when it is too low.
        if outcome.plans.len() < brief.plans_wanted() && brief.ceiling().is_none() {
            recorder.begin(Stage::Explain, BUILTIN);
            let explainer = Explainer {
                failed: attempt,
                outcome: &outcome,
                stock: &self.stock,
            };
            reply.refusal = Some(explainer.explain().await?);
            if self.stock.is_ahead_of_index().await? {
                let note = "some catalog changes are not searchable yet; try again shortly";
                reply.notes.push(note.into());
            }
        }

        let warnings = catalog_warnings(&trip, &outcome, Voice(reply.language));
        reply.warnings.extend(warnings);
        reply.plans = outcome.plans;
        if let Some(plan) = reply.plans.first() {
            reply.conditions.start_date = plan.start();
        }
        Ok(())
    }

    /// The dates on which the trip may start.
    async fn starts(&self, conditions: &Conditions, now: Moment) -> Result<Window> {
        let tomorrow = now.date() + Days::new(1);
        if let Some(asked) = Window::asked(conditions) {
            return Ok(asked.searched_from(tomorrow));
        }
        let first = self.stock.first_date(conditions, tomorrow, now).await?;
        Ok(Window::starting(first.unwrap_or(tomorrow), OPEN_WINDOW))
    }
}

/// Has the model write the plans for one start. The built-in composer makes up what it lacks.
async fn redraft(
    composer: &HostedComposer,
    attempt: Attempt<'_>,
    start: NaiveDate,
    notes: &mut Vec<String>,
    recorder: &mut Recorder<'_>,
) -> Result<Outcome> {
    let question = Question {
        starts: Window::on(start),
        ..attempt.question
    };
    let found = attempt.retriever.retrieve(question, Breadth::Usual).await?;
    let dated = question.trip.starting_on(Some(start));
    let drafts = composer
        .compose(&dated, start, &found.places, recorder)
        .await;
    if let Some(why) = drafts.shortfall {
        let model = composer.model();
        notes.push(format!("the built-in composer stood in for {model}: {why}"));
    }

    // The model took a while, so its drafts are checked against stock that is read afresh.
    let with_drafts = Attempt {
        question,
        brief: &Brief::Three {
            drafted: drafts.accepted,
        },
        ..attempt
    };
    let outcome = with_drafts.run(recorder).await?;
    if outcome.plans.len() == PLANS {
        return Ok(outcome);
    }
    attempt.run(recorder).await
}
