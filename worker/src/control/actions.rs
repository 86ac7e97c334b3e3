//! What each command that changes something does, and how its receipt reads.

use uuid::Uuid;
use waypost_shared::{
    Instant, catalog,
    command::{Command, Receipt, Request},
    ids::{HoldId, JobName},
    text::{counted, won},
};

use super::{
    Jobs,
    letters::{Disposal, LetterQueues},
    pauses::{Pauses, Switch},
    sales::Sales,
};
use crate::{
    holds::Authority,
    indexing::{RebuildId, Repair},
    platform::{Code, Error, Platform, Result, lock, postgres::Tx},
};

#[derive(Clone)]
pub struct Actions {
    platform: Platform,
    jobs: Jobs,
    letters: LetterQueues,
    pauses: Pauses,
    pub sales: Sales,
}

impl Actions {
    pub fn new(platform: &Platform, jobs: &Jobs, letters: &LetterQueues, pauses: &Pauses) -> Self {
        Self {
            platform: platform.clone(),
            jobs: jobs.clone(),
            letters: letters.clone(),
            pauses: pauses.clone(),
            sales: Sales::new(&jobs.holds),
        }
    }

    /// Carries out a command that reads a whole store, and gives `None` for any other.
    pub async fn scan(&self, command: &Command) -> Result<Option<Receipt>> {
        Ok(Some(match command {
            Command::CheckHolds => self.check_holds().await?,
            Command::Audit { repair: true } => self.audit(Repair::Yes).await?,
            Command::Audit { repair: false } => self.audit(Repair::No).await?,
            _ => return Ok(None),
        }))
    }

    /// `note` says who asked and why.
    ///
    /// What is not done through `tx`, because it lives in Redis or another database, must be
    /// harmless to repeat.
    pub async fn act(
        &self,
        tx: &mut Tx,
        request: &Request,
        command: &Command,
        note: &str,
    ) -> Result<Receipt> {
        if let Some(receipt) = Box::pin(self.sales.act(tx, request, command, note)).await? {
            return Ok(receipt);
        }
        let indexing = &self.jobs.indexing;
        let actor = &request.actor;
        match command {
            Command::Pause { job } => self.switch(tx, job, Switch::Paused).await,
            Command::Resume { job } => self.switch(tx, job, Switch::Running).await,
            Command::ReleaseLock { lock } => self.release_lock(lock).await,

            Command::ReleaseHold { hold_id } => self.release_hold(*hold_id, note).await,
            Command::ReleaseHolder { holder } => self.release_holder(holder, note).await,
            Command::ExtendHold { hold_id, ttl_secs } => {
                self.extend_hold(*hold_id, *ttl_secs, note).await
            }

            Command::HoldPlan { id, number, holder } => {
                self.hold_plan(request, *id, *number, holder).await
            }

            Command::Retry { filter } => self.letters.dispose(filter, Disposal::Retry).await,
            Command::Discard { filter } => self.letters.dispose(filter, Disposal::Discard).await,
            Command::Replay { source, from, to } => self.replay(source, *from, *to).await,

            Command::CompareSource {
                source,
                allow_removals,
            } => {
                let mirrors = &self.jobs.mirrors;
                let number = mirrors.compare(tx, source, actor, *allow_removals).await?;
                Ok(Receipt {
                    id: Some(number.to_string()),
                    ..Receipt::new(format!("Comparison {number} of source {source} is next."))
                })
            }

            Command::Reindex => indexing.request_rebuild(tx, actor).await.map(started),
            Command::Restore { snapshot } => indexing
                .request_restore(tx, actor, snapshot)
                .await
                .map(started),
            Command::CancelRebuild => {
                let id = indexing.cancel_rebuild(tx).await?;
                Ok(Receipt::new(format!("Rebuild {id} is cancelled.")))
            }
            Command::Rollback => {
                let index = indexing.rollback(tx).await?;
                Ok(Receipt::new(format!("{index} is live again.")))
            }
            Command::ReindexProduct { product_id } => {
                let comparison = indexing.reindex_product(product_id).await?;
                Ok(Receipt::new(comparison.verdict))
            }

            other => Err(Error::fault(format!("{other:?} is not a change"))),
        }
    }

    async fn switch(&self, tx: &mut Tx, job: &str, switch: Switch) -> Result<Receipt> {
        self.pauses.set(tx, &job.into(), switch).await?;
        Ok(Receipt::new(format!("{job} is {switch}.")))
    }

    async fn release_lock(&self, name: &str) -> Result<Receipt> {
        // A source's lease is listed among the locks, but Redis does not keep it.
        if JobName::from(name).source().is_some() || catalog::source_of(name).is_some() {
            let why =
                "a source's lease ends by itself 10 seconds after its holder stops renewing it";
            return Err(Error::new(Code::LeaseNotReleasable, why));
        }
        match lock::force_release(&self.platform.redis, name).await? {
            Some(owner) => Ok(Receipt::new(format!("{name} was taken from {owner}."))),
            None => Err(Error::new(
                Code::UnknownLock,
                format!("nobody holds {name:?}"),
            )),
        }
    }

    async fn release_hold(&self, id: HoldId, note: &str) -> Result<Receipt> {
        let hold = self
            .jobs
            .holds
            .release(id, Authority::Operator(note))
            .await?;
        Ok(Receipt::new(format!("Hold {id} is {}.", hold.state)))
    }

    async fn release_holder(&self, holder: &str, note: &str) -> Result<Receipt> {
        let holds = &self.jobs.holds;
        let released = holds.release_holder(holder, note).await?;
        let items = released.iter().flat_map(|hold| &hold.items);
        let units = counted(items.map(|item| u64::from(item.quantity)).sum(), "unit");
        let count = released.len() as u64;

        let mut message = format!(
            "Released {} of {holder}, with {units}.",
            counted(count, "hold")
        );
        if let left @ 1.. = holds.of_holder(holder).await?.len() {
            message += &format!(" The holder still has {left}, new or being paid for.");
        }
        Ok(Receipt::new(message).with_count(count))
    }

    async fn extend_hold(&self, id: HoldId, ttl_secs: u32, note: &str) -> Result<Receipt> {
        let authority = Authority::Operator(note);
        let hold = self
            .jobs
            .holds
            .extend(id, authority, Some(ttl_secs))
            .await?;
        let deadline = self.platform.settings.local_time(hold.expires_at);
        Ok(Receipt::new(format!("Hold {id} lasts until {deadline}.")))
    }

    async fn check_holds(&self) -> Result<Receipt> {
        let repaired = self.jobs.holds.check().await?;
        let what = "differences between Redis and PostgreSQL were repaired.";
        Ok(Receipt::counted(repaired, what))
    }

    async fn hold_plan(
        &self,
        request: &Request,
        run: Uuid,
        number: usize,
        holder: &str,
    ) -> Result<Receipt> {
        // With the request's id as its idempotency key, a resend after a crash takes no second
        // hold.
        let key = request.id.to_string();
        let taken = self
            .jobs
            .planning
            .hold(run, number, holder, None, Some(&key))
            .await?;
        let id = taken.hold.hold_id;
        let total = won(taken.hold.total);
        let deadline = self.platform.settings.local_time(taken.hold.expires_at);
        Ok(Receipt {
            message: format!("Hold {id} has all of plan {number}, for {total}, until {deadline}."),
            id: Some(id.to_string()),
            count: None,
            token: Some(taken.token),
        })
    }

    async fn replay(&self, source: &str, from: Instant, to: Option<Instant>) -> Result<Receipt> {
        let source = self.jobs.sources.named(&source.into())?;
        let events = source.replay(from, to).await?;
        let message = format!("{} will be sent again.", counted(events, "event"));
        Ok(Receipt::new(message).with_count(events))
    }

    async fn audit(&self, repair: Repair) -> Result<Receipt> {
        let documents = self.jobs.indexing.audit(repair).await?;
        let what = match repair {
            Repair::Yes => "documents differed from the database, and were repaired.",
            Repair::No => "documents differ from the database.",
        };
        Ok(Receipt::counted(documents, what))
    }
}

fn started(id: RebuildId) -> Receipt {
    Receipt {
        id: Some(id.to_string()),
        ..Receipt::new(format!("Rebuild {id} has been started."))
    }
}
