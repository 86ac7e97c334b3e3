//! Commands that change something. Each is audited, and its id commits with it, so a resend gets the first answer.

use serde_json::{Value, json};
use tokio::sync::Semaphore;
use waypost_shared::{
    command::{Command, Receipt, Request},
    ids::JobName,
};

use super::{Control, PAUSABLE};
use crate::{
    holds::{Authority, Cancellation, OrderNo},
    platform::{Code, Error, Result, label, lock, postgres::Tx},
};

impl Control {
    pub(super) async fn change(&self, request: &Request, command: &Command) -> Result<Value> {
        let (db, actor) = (&self.platform.db, label("actor", &request.actor)?);
        let reason = request
            .reason
            .as_deref()
            .filter(|reason| !reason.trim().is_empty())
            .map(|reason| label("reason", reason))
            .transpose()?;
        if command.needs_reason() && reason.is_none() {
            return Err(Error::invalid(
                "reason",
                "this action needs one, for the audit",
            ));
        }
        // A change holds one connection while it uses another, so a crowd of them could take the whole pool.
        static TURNS: Semaphore = Semaphore::const_new(3);
        let _turn = TURNS.acquire().await;
        let mut tx = db.begin_patiently().await?;
        // A resend that arrives while the first is at work waits here for its row.
        let claim =
            db.query("INSERT INTO @audit (id, actor, action, reason) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING");
        if claim
            .bind(request.id)
            .bind(&actor)
            .bind(describe(command))
            .bind(&reason)
            .execute(&mut *tx)
            .await?
            .rows_affected()
            == 0
        {
            let first: Value = db
                .value("SELECT receipt FROM @audit WHERE id = $1")
                .bind(request.id)
                .fetch_one(&mut *tx)
                .await?;
            // Anyone can read a request's id in the audit, so a token is never given out twice.
            if let (Command::HoldPlan { .. }, Some(hold)) = (command, first["id"].as_str()) {
                return Err(Error::new(
                    Code::TokenLost,
                    format!("hold {hold} was taken, but the reply with its token was lost"),
                ));
            }
            return Ok(first);
        }
        let note = format!(
            "by {actor}: {}",
            reason.as_deref().unwrap_or("no reason given")
        );
        let receipt = self.act(&mut tx, request, command, &note).await?;
        let stored = json!(Receipt {
            token: None,
            ..receipt.clone()
        });
        db.query("UPDATE @audit SET receipt = $2 WHERE id = $1")
            .bind(request.id)
            .bind(stored)
            .execute(&mut *tx)
            .await?;
        tx.commit().await?;
        tracing::info!(actor, action = describe(command), "{}", receipt.message);
        Ok(json!(receipt))
    }

    /// What is not done through `tx`, because it lives in Redis or another database, is harmless to repeat.
    async fn act(
        &self,
        tx: &mut Tx,
        request: &Request,
        command: &Command,
        note: &str,
    ) -> Result<Receipt> {
        let Self {
            holds,
            indexing,
            platform,
            ..
        } = self;
        let started = |id: i64| Receipt {
            id: Some(id.to_string()),
            ..Receipt::new(format!("Rebuild {id} has been started."))
        };
        Ok(match command {
            Command::Pause { job } => self.pause(tx, job, true).await?,
            Command::Resume { job } => self.pause(tx, job, false).await?,
            Command::ReleaseLock { lock } if JobName::from(lock.as_str()).source().is_some() => {
                return Err(Error::new(
                    Code::LeaseNotReleasable,
                    "a source's lease ends by itself 10 seconds after its holder stops renewing it",
                ));
            }
            Command::ReleaseLock { lock } => {
                match lock::force_release(&platform.redis, lock).await? {
                    Some(owner) => Receipt::new(format!("{lock} was taken from {owner}.")),
                    None => {
                        return Err(Error::new(
                            Code::UnknownLock,
                            format!("nobody holds {lock:?}"),
                        ));
                    }
                }
            }
            Command::ReleaseHold { hold_id } => Receipt::new(format!(
                "Hold {hold_id} is {}.",
                holds
                    .release(*hold_id, Authority::Operator(note))
                    .await?
                    .state
            )),
            Command::ExtendHold { hold_id, ttl_secs } => {
                let hold = holds
                    .extend(*hold_id, Authority::Operator(note), Some(*ttl_secs))
                    .await?;
                Receipt::new(format!(
                    "Hold {hold_id} lasts until {}.",
                    platform.settings.local_time(hold.expires_at)
                ))
            }
            Command::CancelOrder { order_no } => Receipt::new(
                match holds.cancel(&OrderNo::parse(order_no)?, note).await? {
                    Cancellation::StockReturned => {
                        format!("Order {order_no} is cancelled, and its stock is back on sale.")
                    }
                    Cancellation::AlreadyCancelled => {
                        format!("Order {order_no} was already cancelled.")
                    }
                },
            ),
            Command::CheckHolds => Receipt::counted(
                holds.check().await?,
                "differences between Redis and PostgreSQL were repaired.",
            ),
            Command::Retry { filter } | Command::Discard { filter } => {
                let (is_retry, mut count) = (matches!(command, Command::Retry { .. }), 0);
                let mut what = String::from(if is_retry {
                    "dead letters will be tried again."
                } else {
                    "dead letters were discarded."
                });
                // What one queue has done must reach the audit even if the next is down.
                for queue in self.queues(filter)? {
                    match if is_retry {
                        queue.retry(filter).await
                    } else {
                        queue.discard(filter).await
                    } {
                        Ok(taken) => count += taken,
                        Err(error) if filter.queue.is_some() => return Err(error),
                        Err(error) => {
                            what += &format!(" {} was left as it is: {error}.", queue.name)
                        }
                    }
                }
                Receipt::counted(count, &what)
            }
            Command::Replay { source, from, to } => Receipt::counted(
                crate::outbox::Ledger::of(self.sources.named(&source.as_str().into())?)
                    .replay(*from, *to)
                    .await?,
                "events will be sent again.",
            ),
            Command::Reindex => started(indexing.request_rebuild(tx, &request.actor, None).await?),
            Command::Restore { snapshot } => started(
                indexing
                    .request_rebuild(tx, &request.actor, Some(snapshot))
                    .await?,
            ),
            Command::CancelRebuild => Receipt::new(format!(
                "Rebuild {} is cancelled.",
                indexing.cancel_rebuild(tx).await?
            )),
            Command::Rollback => {
                Receipt::new(format!("{} is live again.", indexing.rollback(tx).await?))
            }
            Command::ReindexProduct { product_id } => {
                Receipt::new(indexing.reindex_product(product_id).await?.verdict)
            }
            Command::Audit { repair } => {
                let what = if *repair {
                    "documents differed from the database, and were repaired."
                } else {
                    "documents differ from the database."
                };
                Receipt::counted(indexing.audit(*repair, || ()).await?, what)
            }
            Command::HoldPlan { id, number, holder } => {
                let taken = self
                    .planning
                    .hold(*id, *number, holder, None, Some(&request.id.to_string()))
                    .await?;
                let (hold, total) = (&taken.hold, waypost_shared::text::won(taken.hold.total));
                let message = format!(
                    "Hold {} has all of plan {number}, for {total}, until {}.",
                    hold.hold_id,
                    platform.settings.local_time(hold.expires_at)
                );
                Receipt {
                    id: Some(hold.hold_id.to_string()),
                    token: Some(taken.token),
                    ..Receipt::new(message)
                }
            }
            other => return Err(Error::fault(format!("{other:?} is not a change"))),
        })
    }

    async fn pause(&self, tx: &mut Tx, job: &str, paused: bool) -> Result<Receipt> {
        if let Some(source) = job.strip_prefix("outbox:") {
            crate::outbox::Ledger::of(self.sources.named(&source.into())?)
                .set_paused(paused)
                .await?;
        } else if PAUSABLE.contains(&job) {
            let sql = if paused {
                "INSERT INTO @paused_job VALUES ($1) ON CONFLICT DO NOTHING"
            } else {
                "DELETE FROM @paused_job WHERE name = $1"
            };
            self.platform
                .db
                .query(sql)
                .bind(job)
                .execute(&mut **tx)
                .await?;
        } else {
            return Err(Error::invalid(
                "job",
                format!(
                    "{job:?} cannot be paused; these can: outbox:SOURCE, {}",
                    PAUSABLE.join(", ")
                ),
            ));
        }
        Ok(Receipt::new(format!(
            "{job} is {}.",
            if paused { "paused" } else { "running" }
        )))
    }
}

/// The command's name and whatever it was given, such as `retry cause=too_large`.
fn describe(command: &Command) -> String {
    fn words(value: &Value, into: &mut Vec<String>) {
        for (name, value) in value.as_object().into_iter().flatten() {
            match value {
                Value::Object(_) => words(value, into),
                Value::String(text) if name == "name" => into.push(text.replace('_', " ")),
                Value::String(text) => into.push(format!("{name}={text}")),
                Value::Null => {}
                Value::Array(items) if items.is_empty() => {}
                other => into.push(format!("{name}={other}")),
            }
        }
    }
    let mut all = Vec::new();
    words(&json!(command), &mut all);
    all.join(" ")
}
