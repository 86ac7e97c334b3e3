//! Turns a sentence into three itineraries that can be booked.
//!
//! Promise: every plan shown passed every rule against live stock; otherwise the reply says why,
//! and what would work. It uses search, holds, models and the catalog. Making a plan takes no
//! holds.
//!
//! A run goes through these stages, which `pipeline` puts in order:
//!
//! | Stage | Type or function | What it gives |
//! |---|---|---|
//! | extract | `Reader` | the request's conditions, or why it cannot be planned |
//! | retrieve | `Retriever` | candidates that have stock |
//! | compose | `Composer`, `HostedComposer` | drafts |
//! | validate | `Validator` | the rules that a draft breaks |
//! | explain | `Explainer` | the condition that blocks three plans, and a change that works |
//!
//! From the second stage on, the conditions are a `Trip`: their names have been looked up in the
//! region's `Atlas`. `Reviser` takes a follow-up through the same stages.

mod atlas;
mod attempt;
mod compose;
mod daylight;
mod explain;
pub mod extract;
mod history;
mod hosted;
mod meaning;
mod pipeline;
mod place;
mod queue;
mod reader;
mod recorder;
mod regions;
pub mod request;
mod retrieve;
mod revise;
mod stock;
mod support;
mod travel;
mod trip;
mod validate;
mod window;
mod wording;

use std::sync::Arc;

use chrono::{NaiveDate, Utc};
use futures_util::future::join_all;
use uuid::Uuid;
use waypost_shared::{
    plan::{Finding, FollowUp, PlanEntry, PlanReply, PlanRun, PlanTrace},
    topic::Match,
};

pub use self::recorder::Progress;
use self::{
    atlas::Shelf,
    history::History,
    hosted::{HostedComposer, HostedExtractor},
    pipeline::Pipeline,
    queue::Queue,
    reader::Reader,
    recorder::Recorder,
    regions::Regions,
    retrieve::Retriever,
    revise::Reviser,
    stock::Stock,
    support::Support,
};
use crate::{
    catalog::sale::Moment,
    holds::{Holds, Taken},
    models::Chat,
    platform::{Platform, Result, checkup::Check, settings::Settings, task::Task},
    search::Search,
};
pub use waypost_shared::plan::Language;

/// How many plans a request is promised.
const PLANS: usize = 3;

/// The planner, and what support can ask about its runs.
#[derive(Clone)]
pub struct Planning {
    settings: Arc<Settings>,
    queue: Queue,
    pipeline: Arc<Pipeline>,
    history: History,
    support: Support,
}

impl Planning {
    pub fn new(platform: &Platform, search: &Search, holds: &Holds) -> Result<Self> {
        let settings = &platform.settings;
        let db = &platform.db;
        let stock = Stock::new(db, holds, settings.holds.limit_per_holder);
        let shelf = Shelf::new(db);
        let history = History::new(db, settings.retention.plans_days);
        let pipeline = Pipeline {
            reader: Reader::new(Regions::new(db), &shelf, HostedExtractor::new(settings)?),
            shelf: shelf.clone(),
            retriever: Retriever::new(search, &stock),
            hosted_composer: HostedComposer::new(settings)?,
            stock: stock.clone(),
            embedder: settings.embedder.provider.as_str(),
        };
        Ok(Self {
            settings: settings.clone(),
            queue: Queue::new(settings.planning.max_concurrent),
            pipeline: Arc::new(pipeline),
            support: Support::new(db, &stock, &shelf, holds),
            history,
        })
    }

    fn now(&self) -> Moment {
        Moment::now(self.settings.time_zone)
    }

    /// Compiles the grammar, so that the first request does not wait for it.
    pub fn warm_up(&self) {
        extract::warm_up(self.settings.today());
    }

    /// Calls each hosted model once.
    pub async fn model_checks(&self) -> Result<Vec<Check>> {
        let extractor = HostedExtractor::new(&self.settings)?.map(|it| it.chat);
        let composer = HostedComposer::new(&self.settings)?.map(|it| it.chat);
        Ok(join_all(extractor.iter().chain(&composer).map(Chat::check)).await)
    }

    /// Fails if PostgreSQL would not allow a run.
    pub async fn rehearse(&self) -> Result<()> {
        self.history.rehearse().await
    }

    /// How many runs are working or waiting.
    pub fn running(&self) -> u64 {
        self.queue.occupied() as u64
    }

    /// Only reads the request. The reply has no plans, and it has a refusal if the request could
    /// not be planned at all.
    pub async fn understand(&self, text: &str, today: Option<NaiveDate>) -> Result<PlanReply> {
        let _turn = self.queue.turn().await?;
        let today = today.unwrap_or(self.settings.today());
        let mut recorder = Recorder::unwatched();
        self.pipeline.reader.read(text, today, &mut recorder).await
    }

    /// Plans, and stores the run under `id`.
    pub async fn plan(
        &self,
        id: Uuid,
        actor: &str,
        text: &str,
        today: Option<NaiveDate>,
        progress: Progress<'_>,
    ) -> Result<PlanReply> {
        let _turn = self.queue.turn().await?;
        let now = today.map_or(self.now(), |today| self.now().on(today));

        let mut recorder = Recorder::new(progress);
        let reply = self.pipeline.run(text, now, &mut recorder).await?;
        let trace = PlanTrace {
            today,
            ..recorder.finish()
        };
        self.store(PlanReply { id, ..reply }, actor, text, trace)
            .await
    }

    /// Changes one plan of the run `earlier`, and stores the result as the run `id`.
    pub async fn revise(
        &self,
        id: Uuid,
        actor: &str,
        earlier: Uuid,
        follow_up: &FollowUp,
        progress: Progress<'_>,
    ) -> Result<PlanReply> {
        let _turn = self.queue.turn().await?;
        let run = self.history.get(earlier).await?;
        let today = follow_up.today.or(run.trace.today);
        let reviser = Reviser {
            pipeline: &self.pipeline,
            run: &run,
            follow_up,
            now: today.map_or(self.now(), |today| self.now().on(today)),
        };

        let mut recorder = Recorder::new(progress);
        let reply = Box::pin(reviser.revise(&mut recorder)).await?;
        let trace = PlanTrace {
            today,
            ..recorder.finish()
        };
        self.store(
            PlanReply { id, ..reply },
            actor,
            &follow_up.in_words(),
            trace,
        )
        .await
    }

    async fn store(
        &self,
        reply: PlanReply,
        actor: &str,
        text: &str,
        trace: PlanTrace,
    ) -> Result<PlanReply> {
        let outcome = match &reply.refusal {
            Some(refusal) => refusal.code.clone(),
            None => "planned".into(),
        };
        metrics::counter!("waypost_plans_total", "outcome" => outcome).increment(1);

        let run = PlanRun {
            at: Utc::now(),
            actor: actor.into(),
            text: request::head(text),
            reply,
            trace,
        };
        self.history.store(&run).await?;
        Ok(run.reply)
    }

    /// The latest runs, newest first.
    pub async fn history(&self, limit: u32) -> Result<Vec<PlanEntry>> {
        self.history.latest(limit).await
    }

    pub async fn stored(&self, id: Uuid) -> Result<PlanRun> {
        self.history.get(id).await
    }

    /// Why a product is in a run's plans, or is not. `product` is an id, or part of a name.
    pub async fn why(&self, id: Uuid, product: &str) -> Result<Finding> {
        let run = self.history.get(id).await?;
        self.support.why(&run, product, self.now()).await
    }

    /// The runs that have this in their id.
    pub async fn runs_like(&self, part: &str) -> Result<Vec<Match>> {
        self.history.like(part).await
    }

    /// Checks a run's plans against today's stock and prices.
    pub async fn recheck(&self, id: Uuid) -> Result<Finding> {
        let run = self.history.get(id).await?;
        self.support.recheck(&run, self.now()).await
    }

    /// Holds everything in one plan, or nothing, at today's prices. `number` counts from 1.
    pub async fn hold(
        &self,
        id: Uuid,
        number: usize,
        holder: &str,
        ttl_secs: Option<u32>,
        key: Option<&str>,
    ) -> Result<Taken> {
        let run = self.history.get(id).await?;
        self.support.hold(&run, number, holder, ttl_secs, key).await
    }

    /// The task that removes old runs.
    pub fn pruning_task(&self) -> impl Task + use<> {
        self.history.clone()
    }
}
