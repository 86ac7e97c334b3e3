//! The order of a run's stages.

use chrono::{Days, NaiveDate};
use waypost_shared::plan::{Conditions, Plan, PlanReply};

use super::{
    PLANS,
    attempt::Attempt,
    explain::Explainer,
    hosted::HostedComposer,
    reader::{Reader, Understood},
    recorder::{BUILTIN, Recorder, Stage},
    retrieve::{Breadth, Question, Retriever, query_text},
    stock::Stock,
    window::Window,
};
use crate::{catalog::sale::Moment, platform::Result};

/// With no date given, the trip starts no later than this after the first day with stock.
const OPEN_WINDOW: Days = Days::new(21);

pub struct Pipeline {
    pub reader: Reader,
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
        let today = now.date();
        recorder.begin(Stage::Extract, BUILTIN);
        let Understood {
            mut reply,
            language,
        } = self.reader.read(text, today, recorder).await?;
        if reply.refusal.is_some() {
            return Ok(reply);
        }

        let starts = self.starts(&reply.conditions, now).await?;
        let query = query_text(&reply.conditions, &reply.unread);
        recorder.searched_for(&query);

        recorder.begin(Stage::Embed, self.embedder);
        let vector = self.retriever.embed(&query).await?;
        if let Err(why) = &vector {
            reply.notes.push(format!("ranked by words alone: {why}"));
        }

        let attempt = Attempt {
            retriever: &self.retriever,
            question: Question {
                conditions: &reply.conditions,
                text: &query,
                vector: vector.as_deref().ok(),
                starts,
                now,
            },
            language,
            drafted: &[],
        };
        reply.plans = attempt.run(recorder).await?;

        // A model costs money, so it is asked only for a date that is known to give three plans.
        if let Some(composer) = &self.hosted_composer
            && reply.plans.len() == PLANS
            && let Some(start) = reply.plans[0].start()
        {
            reply.plans = redraft(composer, attempt, start, &mut reply.notes, recorder).await?;
        }

        if reply.plans.len() < PLANS {
            recorder.begin(Stage::Explain, BUILTIN);
            let explainer = Explainer {
                failed: attempt,
                plans_made: reply.plans.len(),
                stock: &self.stock,
                today,
            };
            reply.refusal = Some(explainer.explain().await?);
            if self.stock.is_ahead_of_index().await? {
                let note = "some catalog changes are not searchable yet; try again shortly";
                reply.notes.push(note.into());
            }
        }

        if let Some(plan) = reply.plans.first() {
            reply.conditions.start_date = plan.start();
        }
        Ok(reply)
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
) -> Result<Vec<Plan>> {
    let question = Question {
        starts: Window::on(start),
        ..attempt.question
    };
    let found = attempt.retriever.retrieve(question, Breadth::Usual).await?;
    let drafts = composer
        .compose(
            question.conditions,
            start,
            &found.places,
            attempt.language,
            recorder,
        )
        .await;
    if let Some(why) = drafts.shortfall {
        let model = composer.model();
        notes.push(format!("the built-in composer stood in for {model}: {why}"));
    }

    // The model took a while, so its drafts are checked against stock that is read afresh.
    let with_drafts = Attempt {
        question,
        drafted: &drafts.accepted,
        ..attempt
    };
    let plans = with_drafts.run(recorder).await?;
    if plans.len() == PLANS {
        return Ok(plans);
    }
    attempt.run(recorder).await
}
