//! Does in one go the work that waits at the same moment.
//!
//! Nobody waits for company. A lone request is worked on at once, and those that arrive meanwhile
//! make up the next batch.

use std::{
    collections::{HashMap, VecDeque},
    hash::Hash,
    panic::AssertUnwindSafe,
    sync::Arc,
};

use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{Error, Result};

/// Requests `T` with answers `R`. Each key `K` has a queue of its own, and one batch at a time.
pub struct Together<K, T, R>(Arc<Queues<K, T, R>>);

type Work<K, T, R> = dyn Fn(K, Vec<T>) -> BoxFuture<'static, Result<Vec<R>>> + Send + Sync;
type Waiter<T, R> = (T, oneshot::Sender<Result<R>>);

struct Queues<K, T, R> {
    /// A key is here exactly while a task is draining its queue.
    waiting: Mutex<HashMap<K, VecDeque<Waiter<T, R>>>>,
    largest_batch: usize,
    work: Box<Work<K, T, R>>,
}

impl<K, T, R> Clone for Together<K, T, R> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K, T, R> Together<K, T, R>
where
    K: Clone + Eq + Hash + Send + 'static,
    T: Send + 'static,
    R: Send + 'static,
{
    /// `work` is given a copy of `owner` each time. It answers each request in order, or fails them
    /// all.
    pub fn new<O, F>(largest_batch: usize, owner: O, work: fn(O, K, Vec<T>) -> F) -> Self
    where
        O: Clone + Send + Sync + 'static,
        F: Future<Output = Result<Vec<R>>> + Send + 'static,
    {
        Self(Arc::new(Queues {
            waiting: Mutex::default(),
            largest_batch,
            work: Box::new(move |key, requests| work(owner.clone(), key, requests).boxed()),
        }))
    }

    /// The answer comes from work that began after this call.
    pub async fn ask(&self, key: K, request: T) -> Result<R> {
        let (sender, answer) = oneshot::channel();
        {
            let mut waiting = self.0.waiting.lock();
            let queue = waiting.entry(key).or_insert_with_key(|key| {
                tokio::spawn(self.0.clone().drain(key.clone()));
                VecDeque::new()
            });
            queue.push_back((request, sender));
        }
        answer.await.unwrap_or_else(|_| Err(unanswered()))
    }
}

impl<K: Clone + Eq + Hash, T, R> Queues<K, T, R> {
    async fn drain(self: Arc<Self>, key: K) {
        while let Some(batch) = self.next_batch(&key) {
            let (requests, senders): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
            let working = AssertUnwindSafe((self.work)(key.clone(), requests));
            match working.catch_unwind().await {
                Ok(Ok(answers)) => {
                    for (sender, answer) in senders.into_iter().zip(answers) {
                        let _ = sender.send(Ok(answer));
                    }
                }
                Ok(Err(error)) => {
                    for sender in senders {
                        let _ = sender.send(Err(error.clone()));
                    }
                }
                // Dropping the senders fails this batch, and the next may do better.
                Err(_panic) => {}
            }
        }
    }

    /// Passes over those who no longer wait. `None` ends the queue.
    fn next_batch(&self, key: &K) -> Option<Vec<Waiter<T, R>>> {
        let mut waiting = self.waiting.lock();
        let queue = waiting.get_mut(key)?;
        let all = std::iter::from_fn(|| queue.pop_front());
        let wanted = all.filter(|(_, sender)| !sender.is_closed());
        let batch: Vec<_> = wanted.take(self.largest_batch).collect();
        if batch.is_empty() {
            waiting.remove(key);
            return None;
        }
        Some(batch)
    }
}

fn unanswered() -> Error {
    Error::fault("the work on this request ended with no answer")
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    /// Answers each request with its whole batch.
    fn echo() -> Together<char, u8, Vec<u8>> {
        Together::new(3, (), |(), key, batch: Vec<u8>| async move {
            assert!(!batch.contains(&13), "unlucky");
            if key == 'z' {
                std::future::pending::<()>().await;
            }
            Ok(vec![batch.clone(); batch.len()])
        })
    }

    #[tokio::test]
    async fn those_who_wait_together_are_served_together_and_in_order() {
        let echo = echo();
        let answers = join_all((1..=4).map(|number| echo.ask('a', number))).await;
        assert_eq!(answers[2].as_ref().unwrap(), &[1, 2, 3]);
        assert_eq!(answers[3].as_ref().unwrap(), &[4]);
    }

    #[tokio::test]
    async fn neither_a_stuck_queue_nor_a_panic_stops_later_work() {
        let echo = echo();
        assert!(echo.ask('z', 1).now_or_never().is_none());
        assert!(echo.ask('a', 13).await.is_err());
        assert_eq!(echo.ask('a', 2).await.unwrap(), [2]);
    }
}
