//! Dead letters across every queue that has them.

use std::cmp::Reverse;

use futures_util::future::join_all;
use waypost_shared::{
    command::Receipt,
    ids::JobName,
    queues::{DeadLetter, DeadLetters, LetterFilter},
    text::counted,
};

use super::Jobs;
use crate::{
    catalog::mirror::Mirrors,
    holds::Holds,
    indexing::Indexing,
    outbox::{Ledger, Sources},
    platform::{
        Code, Error, Result,
        letters::{Payloads, Queue},
    },
};

const MOST_LISTED: u32 = 1000;

/// How letters leave their queue.
#[derive(Clone, Copy)]
pub enum Disposal {
    Retry,
    Discard,
}

#[derive(Clone)]
pub struct LetterQueues {
    sources: Sources,
    mirrors: Mirrors,
    indexing: Indexing,
    holds: Holds,
}

impl LetterQueues {
    pub fn new(jobs: &Jobs) -> Self {
        Self {
            sources: jobs.sources.clone(),
            mirrors: jobs.mirrors.clone(),
            indexing: jobs.indexing.clone(),
            holds: jobs.holds.clone(),
        }
    }

    /// The letters that match, newest first. Of several queues, those that are down are named.
    pub async fn list(
        &self,
        filter: &LetterFilter,
        limit: u32,
        payloads: Payloads,
    ) -> Result<DeadLetters> {
        let queues = self.chosen_by(filter).await?;
        let limit = limit.min(MOST_LISTED);
        let readings = queues
            .iter()
            .map(|queue| self.read(queue, filter, limit, payloads));
        let readings = join_all(readings).await;

        let mut all = DeadLetters::default();
        for (queue, reading) in queues.iter().zip(readings) {
            match reading {
                Ok(found) => {
                    all.causes.extend(found.causes);
                    all.letters.extend(found.letters);
                }
                Err(error) if queues.len() == 1 => return Err(error),
                Err(_) => all.unreachable.push(queue.name.to_string()),
            }
        }
        all.total = all.causes.iter().map(|cause| cause.count).sum();
        all.letters.sort_by_key(|letter| Reverse(letter.parked_at));
        all.letters.truncate(limit as usize);
        Ok(all)
    }

    /// One letter, with its payload.
    pub async fn get(&self, queue: &str, id: &str) -> Result<DeadLetter> {
        let filter = LetterFilter {
            queue: Some(queue.into()),
            ids: vec![id.into()],
            ..LetterFilter::default()
        };
        let mut found = self.list(&filter, 1, Payloads::Included).await?;
        found.letters.pop().ok_or_else(|| {
            Error::new(
                Code::UnknownLetter,
                format!("{queue} has no dead letter {id:?}"),
            )
        })
    }

    pub async fn dispose(&self, filter: &LetterFilter, disposal: Disposal) -> Result<Receipt> {
        let mut count = 0;
        let mut failures = String::new();
        for queue in self.chosen_by(filter).await? {
            let taken = match disposal {
                Disposal::Retry => queue.retry(filter).await,
                Disposal::Discard => queue.discard(filter).await,
            };
            match taken {
                Ok(taken) => count += taken,
                Err(error) if filter.queue.is_some() => return Err(error),
                // What the other queues have done must still reach the audit.
                Err(error) => failures += &format!(" {} was left as it is: {error}.", queue.name),
            }
        }
        let outcome = match disposal {
            Disposal::Retry => "will be tried again",
            Disposal::Discard if count == 1 => "was discarded",
            Disposal::Discard => "were discarded",
        };
        let letters = counted(count, "dead letter");
        Ok(Receipt::new(format!("{letters} {outcome}.{failures}")).with_count(count))
    }

    async fn read(
        &self,
        queue: &Queue,
        filter: &LetterFilter,
        limit: u32,
        payloads: Payloads,
    ) -> Result<DeadLetters> {
        let mut found = DeadLetters {
            causes: queue.causes(filter).await?,
            ..DeadLetters::default()
        };
        // Listing also counts the events held back, which is costly, so an empty queue is spared it.
        if found.causes.is_empty() {
            return Ok(found);
        }
        found.letters = queue.list(filter, limit, payloads).await?;
        if let Some(name) = queue.name.source() {
            let source = self.sources.named(name)?;
            source.add_types(&mut found.letters).await?;
            if let (Payloads::Included, [letter]) = (payloads, &mut found.letters[..]) {
                letter.behind = source.behind(letter).await?;
            }
        }
        Ok(found)
    }

    /// The queue that the filter names, or else all of them.
    async fn chosen_by(&self, filter: &LetterFilter) -> Result<Vec<Queue>> {
        let of_sources = self
            .sources
            .all()
            .map(|source| Ledger::of(source).dead_letters());
        let mut queues: Vec<_> = of_sources.collect();
        queues.push(self.indexing.dead_letters());
        queues.push(self.holds.dead_letters());
        let wanted = filter.queue.as_deref();
        // Only the namespace's database knows the catalog sources, and an outbox does not need it.
        if !queues.iter().any(|it| wanted == Some(&it.name.to_string())) {
            queues.extend(self.mirrors.dead_letters().await);
        }
        let Some(wanted) = wanted else {
            return Ok(queues);
        };

        let names: Vec<_> = queues.iter().map(|queue| queue.name.to_string()).collect();
        queues.retain(|queue| queue.name == JobName::from(wanted));
        if queues.is_empty() {
            let message = format!(
                "there is no queue {wanted:?}; there are: {}",
                names.join(", ")
            );
            return Err(Error::new(Code::UnknownQueue, message));
        }
        Ok(queues)
    }
}
