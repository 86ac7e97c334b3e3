//! Dead letters across every queue that has them.

use futures_util::future::join_all;
use waypost_shared::queues::{DeadLetter, DeadLetters, LetterFilter};

use super::Control;
use crate::platform::{
    Code, Error, Result,
    letters::{Payloads, Queue},
};

impl Control {
    pub(super) fn queues(&self, filter: &LetterFilter) -> Result<Vec<Queue>> {
        let all: Vec<_> = self
            .sources
            .all()
            .map(|source| crate::outbox::Ledger::of(source).dead_letters())
            .chain([self.indexing.dead_letters()])
            .collect();
        let Some(wanted) = &filter.queue else {
            return Ok(all);
        };
        let names: Vec<_> = all.iter().map(|queue| queue.name.to_string()).collect();
        let queue = all
            .into_iter()
            .find(|queue| queue.name == wanted.as_str().into());
        Ok(vec![queue.ok_or_else(|| {
            Error::new(
                Code::UnknownQueue,
                format!(
                    "there is no queue {wanted:?}; there are: {}",
                    names.join(", ")
                ),
            )
        })?])
    }

    pub(super) async fn dead_letters(
        &self,
        filter: &LetterFilter,
        limit: u32,
        payloads: bool,
    ) -> Result<DeadLetters> {
        let (queues, limit) = (self.queues(filter)?, limit.min(1000));
        let payloads = if payloads {
            Payloads::Included
        } else {
            Payloads::LeftOut
        };
        let read = |queue| async move {
            let causes = Queue::causes(queue, filter).await?;
            let letters = if causes.is_empty() {
                Vec::new()
            } else {
                queue.list(filter, limit, payloads).await?
            };
            Result::<_>::Ok((causes, letters))
        };
        let mut all = DeadLetters::default();
        for (queue, result) in queues.iter().zip(join_all(queues.iter().map(read)).await) {
            match result {
                Ok((causes, letters)) => {
                    all.causes.extend(causes);
                    all.letters.extend(letters);
                }
                Err(error) if queues.len() == 1 => return Err(error),
                Err(_) => all.unreachable.push(queue.name.to_string()),
            }
        }
        all.total = all.causes.iter().map(|cause| cause.count).sum();
        all.letters
            .sort_by_key(|letter| std::cmp::Reverse(letter.parked_at));
        all.letters.truncate(limit as usize);
        Ok(all)
    }

    pub(super) async fn dead_letter(&self, queue: String, id: String) -> Result<DeadLetter> {
        let missing = Error::new(
            Code::UnknownLetter,
            format!("{queue} has no dead letter {id:?}"),
        );
        let filter = LetterFilter {
            queue: Some(queue),
            ids: vec![id],
            ..LetterFilter::default()
        };
        self.dead_letters(&filter, 1, true)
            .await?
            .letters
            .pop()
            .ok_or(missing)
    }
}
