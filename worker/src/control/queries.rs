//! Commands that only read.

use serde_json::{Value, json};
use waypost_shared::command::{Command, Request};

use super::Control;
use crate::platform::{Error, Result, audit, label};

impl Control {
    pub(super) async fn query(
        &self,
        request: &Request,
        command: Command,
        progress: &(dyn Fn(&str) + Sync),
    ) -> Result<Value> {
        let Self {
            holds,
            indexing,
            search,
            planning,
            ..
        } = self;
        Ok(match command {
            Command::Status => json!(self.fresh_summary().await?),
            Command::Activity { limit } => json!(audit::recent(&self.platform.db, limit).await?),
            Command::Holds {
                filter,
                offset,
                limit,
            } => json!(holds.page(&filter, offset, limit).await?),
            Command::Availability { sku_id } => json!(holds.availability(&sku_id).await?),
            Command::Trace { id, seat } => json!(holds.trace(&id, seat.as_deref()).await?),
            Command::DeadLetters { filter, limit } => {
                json!(self.dead_letters(&filter, limit, false).await?)
            }
            Command::DeadLetter { queue, id } => json!(self.dead_letter(queue, id).await?),
            Command::Rebuilds { limit } => json!(indexing.rebuilds(limit).await?),
            Command::CompareProduct { product_id } => {
                json!(indexing.compare_named(&product_id).await?)
            }
            Command::Search { query } => json!(search.search(&query).await?),
            Command::Suggest { prefix } => json!(search.suggest(&prefix).await?),
            Command::Plan { text, today } => {
                json!(
                    planning
                        .plan(
                            request.id,
                            &label("actor", &request.actor)?,
                            &text,
                            today,
                            progress
                        )
                        .await?
                )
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
