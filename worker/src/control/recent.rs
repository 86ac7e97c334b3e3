//! Answers that were lately made, so that consoles which watch the same thing share the work.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde_json::Value;
use waypost_shared::command::Reply;

use crate::platform::Result;

/// No answer is given again after this, whatever age a request allows.
const KEPT_FOR: Duration = Duration::from_secs(10);

/// By the question, as JSON.
#[derive(Clone, Default)]
pub struct RecentAnswers(Arc<Mutex<HashMap<String, Arc<Slot>>>>);

/// It is locked while its answer is being made.
type Slot = tokio::sync::Mutex<Option<Made>>;

struct Made {
    begun: Instant,
    ended: Instant,
    /// A failure is shared too, or each of those who waited would wait for one more.
    answer: Result<Value>,
}

impl RecentAnswers {
    /// The answer that ended at most `max_age` ago, or else the one that `making` gives.
    pub async fn reply(
        &self,
        question: &Value,
        max_age: Duration,
        making: impl Future<Output = Result<Value>>,
    ) -> Result<Reply> {
        let slot = self.slot(question.to_string());
        let mut latest = slot.lock().await;
        let made = match latest.take() {
            Some(made) if made.ended.elapsed() <= max_age => made,
            _ => Made {
                begun: Instant::now(),
                answer: making.await,
                ended: Instant::now(),
            },
        };
        let made = latest.insert(made);
        Ok(Reply::Recent {
            answer: made.answer.clone()?,
            age_ms: made.begun.elapsed().as_millis() as u64,
        })
    }

    fn slot(&self, question: String) -> Arc<Slot> {
        let is_old =
            |made: &Option<Made>| made.as_ref().is_none_or(|it| it.ended.elapsed() > KEPT_FOR);
        let mut slots = self.0.lock();
        slots.retain(|_, slot| {
            Arc::strong_count(slot) > 1 || slot.try_lock().is_ok_and(|made| !is_old(&made))
        });
        slots.entry(question).or_default().clone()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn an_answer_is_given_again_only_to_the_same_question_and_within_its_age() {
        let answers = RecentAnswers::default();
        let ask = async |question: &str, max_age, fresh: u8| {
            let question = json!(question);
            let reply = answers.reply(&question, max_age, async { Ok(json!(fresh)) });
            json!(reply.await.unwrap())["recent"]["answer"].take()
        };
        assert_eq!(ask("a", KEPT_FOR, 1).await, 1);
        assert_eq!(ask("a", KEPT_FOR, 2).await, 1);
        assert_eq!(ask("b", KEPT_FOR, 3).await, 3);
        assert_eq!(ask("a", Duration::ZERO, 4).await, 4);
    }
}
