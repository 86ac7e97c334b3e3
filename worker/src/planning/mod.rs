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

mod attempt;
mod compose;
mod explain;
pub mod extract;
mod history;
mod hosted;
mod pipeline;
mod place;
mod queue;
mod reader;
mod recorder;
mod regions;
pub mod request;
mod retrieve;
mod stock;
mod support;
mod validate;
mod window;
mod wording;

use std::sync::Arc;

use chrono::{NaiveDate, Utc};
use uuid::Uuid;
use waypost_shared::plan::{Finding, PlanEntry, PlanReply, PlanRun};

use self::{
    history::History,
    hosted::{HostedComposer, HostedExtractor},
    pipeline::Pipeline,
    queue::Queue,
    reader::Reader,
    recorder::Recorder,
    regions::Regions,
    retrieve::Retriever,
    stock::Stock,
    support::Support,
};
pub use self::{recorder::Progress, wording::Language};
use crate::{
    catalog::sale::Moment,
    holds::{Holds, Taken},
    platform::{Platform, Result, settings::Settings, task::Task},
    search::Search,
};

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
        let stock = Stock::new(db, holds);
        let history = History::new(db, settings.retention.plans_days);
        let pipeline = Pipeline {
            reader: Reader::new(Regions::new(db), HostedExtractor::new(settings)?),
            retriever: Retriever::new(search, &stock),
            hosted_composer: HostedComposer::new(settings)?,
            stock: stock.clone(),
            embedder: settings.embedder.provider.as_str(),
        };
        Ok(Self {
            settings: settings.clone(),
            queue: Queue::new(settings.planning.max_concurrent),
            pipeline: Arc::new(pipeline),
            support: Support::new(db, &stock, holds),
            history,
        })
    }

    fn now(&self) -> Moment {
        Moment::now(self.settings.time_zone)
    }

    /// Compiles the grammar, so that the first request does not wait for it.
    pub fn warm_up(&self) {
        let request = "8월 3일부터 부산 2박3일 아이랑, 인당 20만원, 회는 빼고";
        extract::extract(request, self.settings.today(), &[]);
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
        let understood = self
            .pipeline
            .reader
            .read(text, today, &mut recorder)
            .await?;
        Ok(understood.reply)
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
        let mut reply = self.pipeline.run(text, now, &mut recorder).await?;
        reply.id = id;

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
            trace: recorder.finish(),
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
