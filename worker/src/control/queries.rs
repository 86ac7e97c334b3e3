//! Commands that only read.

use std::time::Duration;

use serde_json::{Value, json};
use waypost_shared::{
    Instant,
    command::{Command, Request},
    holds::Trace,
    orders::Holdings,
    past::{Events, Past},
    topic::{Match, Matches, Topic},
};

use super::{Jobs, letters::LetterQueues, summary::Summarizer};
use crate::{
    holds::OrderNo,
    planning::Progress,
    platform::{
        Code, Error, Platform, Result, audit, label,
        letters::Payloads,
        needle,
        past::Figures,
        postgres::Db,
        work::{Job, Tallies},
    },
};

#[derive(Clone)]
pub struct Queries {
    db: Db,
    tallies: Tallies,
    figures: Figures,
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
            figures: platform.figures.clone(),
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

    async fn past(&self, sku_id: Option<&str>, minutes: u32) -> Result<Past> {
        let skus = match sku_id {
            Some(sku_id) => self.jobs.holds.showings().mates(sku_id).await?,
            None => Vec::new(),
        };
        self.figures.past(&skus, minutes).await
    }

    /// An event has a SKU's id and not its name, so a name is looked for as those ids.
    async fn events(&self, filter: &str, until: Option<Instant>, limit: u32) -> Result<Events> {
        const MOST_SKUS: usize = 50;

        let text = needle("filter", filter)?;
        let mut any_of = Vec::new();
        if !text.is_empty() {
            let skus = self.jobs.holds.active_skus_titled(&text).await?;
            let quoted = |sku: &String| json!(sku).to_string().to_lowercase();
            any_of.extend(skus.iter().take(MOST_SKUS).map(quoted));
            any_of.push(text);
        }
        Ok(self.jobs.sources.tail(&any_of, until, limit).await)
    }

    /// Events and plan runs have only random ids, so they are looked for last.
    async fn find(&self, text: &str, with_customers: bool) -> Result<Matches> {
        let mut found = self.jobs.holds.find(text, with_customers).await?;
        if !found.matches.is_empty() || !with_customers {
            return Ok(found);
        }
        let part = needle("text", text)?;
        found.matches = self.jobs.planning.runs_like(&part).await?;
        let any_of = std::slice::from_ref(&part);
        for event in self.jobs.sources.tail(any_of, None, 30).await.events {
            if event.id.to_lowercase().contains(&part) {
                found.matches.push(Match {
                    detail: format!("{} of {}", event.kind, event.aggregateid),
                    topic: Topic::Event { id: event.id },
                });
            }
        }
        Ok(found)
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
            Command::Past { sku_id, minutes } => {
                json!(self.past(sku_id.as_deref(), minutes).await?)
            }
            Command::Events {
                filter,
                until,
                limit,
            } => json!(self.events(&filter, until, limit).await?),
            Command::Find { text, customers } => json!(self.find(&text, customers).await?),

            Command::Sales => json!(holds.board().board().await?),
            Command::Hall { sku_id } => json!(holds.board().hall(&sku_id).await?),
            Command::SeatNames { sku_id } => json!(holds.board().seat_names(&sku_id).await?),
            Command::Occupant { sku_id, seat } => {
                json!(holds.holders().of_seat(&sku_id, &seat).await?)
            }
            Command::TopHolders { sku_id } => {
                let skus = holds.showings().mates(&sku_id).await?;
                json!(holds.holders().top(&skus).await?)
            }
            Command::Payments {
                filter,
                limit,
                cursor,
            } => {
                json!(
                    holds
                        .payments()
                        .page(&filter, limit, cursor.as_deref())
                        .await?
                )
            }
            Command::PaymentTotals { filter, by } => {
                json!(holds.payments().totals(&filter, by).await?)
            }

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
