//! Commands that only read.

use std::time::Duration;

use serde_json::{Value, json};
use waypost_shared::{
    command::{Command, Request},
    holds::Trace,
    orders::Holdings,
};

use super::{Jobs, letters::LetterQueues, summary::Summarizer};
use crate::{
    holds::OrderNo,
    planning::Progress,
    platform::{
        Code, Error, Platform, Result, audit, label,
        letters::Payloads,
        postgres::Db,
        work::{Job, Tallies},
    },
};

#[derive(Clone)]
pub struct Queries {
    db: Db,
    tallies: Tallies,
    jobs: Jobs,
    letters: LetterQueues,
    summarizer: Summarizer,
}

impl Queries {
    pub fn new(
        platform: &Platform,
        jobs: &Jobs,
        letters: &LetterQueues,
        summarizer: &Summarizer,
    ) -> Self {
        Self {
            db: platform.db.clone(),
            tallies: platform.tallies.clone(),
            jobs: jobs.clone(),
            letters: letters.clone(),
            summarizer: summarizer.clone(),
        }
    }

    fn counted<T>(&self, job: Job, result: Result<T>) -> Result<T> {
        self.tallies.count(&job, result.as_ref().err());
        result
    }

    /// What is no order, hold or payment may be a product, or else an event.
    async fn trace(&self, id: &str, seat: Option<&str>) -> Result<Trace> {
        let unknown = match self.jobs.holds.trace(id, seat).await {
            Err(error) if error.code() == Code::UnknownId => error,
            traced => return traced,
        };
        let id = id.trim();
        // A shop's order numbers and its products' ids may both be plain numbers.
        let product = id.strip_prefix("product:").unwrap_or(id);
        let Some(way) = self.jobs.mirrors.trace(product).await? else {
            return self.jobs.sources.trace(id).await.ok_or(unknown);
        };
        let mut in_index = None;
        if way.was_ever_stored {
            in_index = Some(match self.jobs.indexing.compare(product).await {
                Ok(comparison) => comparison.verdict,
                Err(error) => format!("The index could not be asked: {error}"),
            });
        }
        Ok(way.ending_in(in_index))
    }

    pub async fn answer(
        &self,
        request: &Request,
        command: Command,
        progress: Progress<'_>,
    ) -> Result<Value> {
        let Jobs {
            holds,
            indexing,
            search,
            planning,
            ..
        } = &self.jobs;
        Ok(match command {
            Command::Status => json!(self.summarizer.fresh().await?),
            Command::Activity { limit } => json!(audit::recent(&self.db, limit).await?),

            Command::Holds {
                filter,
                offset,
                limit,
            } => json!(holds.page(&filter, offset, limit).await?),
            Command::Availability { sku_id } => {
                json!(holds.stock(&sku_id, Duration::ZERO).await?.availability())
            }
            Command::Showing { sku_id } => json!(holds.showings().of_sku(&sku_id).await?),
            Command::Stakes { sku_id } => json!(holds.show_canceller().stakes(&sku_id).await?),
            Command::Order { order_no } => {
                json!(holds.orders().get(&OrderNo::parse(&order_no)?).await?)
            }
            Command::Holder {
                holder,
                limit,
                cursor,
            } => json!(Holdings {
                holds: holds.of_holder(&holder).await?,
                orders: holds
                    .orders()
                    .of_holder(&holder, limit, cursor.as_deref())
                    .await?,
            }),
            Command::Refunds { limit, cursor } => {
                json!(holds.refunds().owed(limit, cursor.as_deref()).await?)
            }
            Command::Trace { id, seat } => json!(self.trace(&id, seat.as_deref()).await?),

            Command::DeadLetters { filter, limit } => {
                json!(self.letters.list(&filter, limit, Payloads::LeftOut).await?)
            }
            Command::DeadLetter { queue, id } => json!(self.letters.get(&queue, &id).await?),

            Command::Rebuilds { limit } => json!(indexing.rebuilds(limit).await?),
            Command::CompareProduct { product_id } => json!(indexing.compare(&product_id).await?),
            Command::Search { query } => {
                json!(self.counted(Job::Search, search.search(&query).await)?)
            }
            Command::Suggest { prefix } => json!(search.suggest(&prefix).await?),

            Command::Plan { text, today } => {
                let actor = label("actor", &request.actor)?;
                let planned = planning.plan(request.id, &actor, &text, today, progress);
                json!(self.counted(Job::Plans, planned.await)?)
            }
            Command::Revise { id, follow_up } => {
                let actor = label("actor", &request.actor)?;
                let revised = planning.revise(request.id, &actor, id, &follow_up, progress);
                json!(self.counted(Job::Plans, revised.await)?)
            }
            Command::Understand { text, today } => json!(planning.understand(&text, today).await?),
            Command::Plans { limit } => json!(planning.history(limit).await?),
            Command::PlanRun { id } => json!(planning.stored(id).await?),
            Command::Why { id, product } => json!(planning.why(id, &product).await?),
            Command::Recheck { id } => json!(planning.recheck(id).await?),

            other => return Err(Error::fault(format!("{other:?} is not a query"))),
        })
    }
}
