//! A consumer group's messages in batches. A batch is offered again until its work is done.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use rdkafka::{
    ClientContext, Message,
    config::RDKafkaLogLevel,
    consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance, StreamConsumer},
    error::KafkaError,
};
use tokio::time::{Instant, timeout_at};

use crate::platform::{
    Dependency, Error, Result,
    kafka::{Kafka, Quiet},
    stall::Stall,
};

/// How long one call waits for a first message.
const IDLE_WAIT: Duration = Duration::from_millis(500);
const CLOSING_TIME: Duration = Duration::from_secs(3);

/// The client would wait five minutes for the answer to a join, even on a silent connection.
const LONGEST_JOIN: Duration = Duration::from_secs(25);

pub struct Inbox {
    kafka: Kafka,
    group: &'static str,
    topic: String,
    /// Made on first use, since the broker may be down when the task starts.
    consumer: Option<StreamConsumer<Membership>>,
    batch: Batch,
    stall: Stall,
}

/// The consumer's context, which knows since when it has been waiting to be given its partitions.
struct Membership {
    joining_since: Mutex<Option<Instant>>,
}

impl ClientContext for Membership {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        Quiet.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        Quiet.error(error, reason);
    }
}

impl ConsumerContext for Membership {
    fn post_rebalance(&self, _: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        let has_joined = matches!(rebalance, Rebalance::Assign(_));
        *self.joining_since.lock() = (!has_joined).then(Instant::now);
    }
}

#[derive(Default)]
struct Batch {
    keys: Vec<String>,
    /// The last offset read from each partition.
    offsets: HashMap<i32, i64>,
}

impl Batch {
    fn add(&mut self, message: &impl Message) {
        self.offsets.insert(message.partition(), message.offset());
        // A key that PostgreSQL could not store names nothing, so its message is only passed over.
        if let Some(Ok(key)) = message.key_view::<str>()
            && !key.contains('\0')
            && !self.keys.iter().any(|known| known == key)
        {
            self.keys.push(key.into());
        }
    }
}

impl Inbox {
    pub fn new(kafka: &Kafka, group: &'static str, topic: String) -> Self {
        Self {
            kafka: kafka.clone(),
            group,
            topic,
            consumer: None,
            batch: Batch::default(),
            stall: Stall::default(),
        }
    }

    /// Up to `most` distinct keys, gathered for `linger` after the first.
    pub async fn keys(&mut self, most: usize, linger: Duration) -> Result<Vec<String>> {
        if self.batch.offsets.is_empty() {
            self.gather(most, linger).await?;
        }
        Ok(self.batch.keys.clone())
    }

    async fn gather(&mut self, most: usize, linger: Duration) -> Result<()> {
        let consumer = match &self.consumer {
            Some(consumer) => consumer,
            None => {
                let membership = Membership {
                    joining_since: Mutex::new(Some(Instant::now())),
                };
                let consumer = self
                    .kafka
                    .subscribe(self.group, &self.topic, membership)
                    .await?;
                self.consumer.insert(consumer)
            }
        };

        let mut deadline = Instant::now() + IDLE_WAIT;
        let mut failure = None;
        while self.batch.keys.len() < most
            && let Ok(received) = timeout_at(deadline, consumer.recv()).await
        {
            match received {
                Ok(message) => {
                    deadline = deadline.min(Instant::now() + linger);
                    self.batch.add(&message);
                }
                // An outage queues an error for each try to reconnect. They are all read here,
                // because backing off after each would far outlast the outage.
                Err(error) => failure = Some(error),
            }
        }

        let joining_since = *consumer.context().joining_since.lock();
        if joining_since.is_some_and(|since| since.elapsed() > LONGEST_JOIN) {
            self.leave();
        }

        let Some(error) = failure else {
            return Ok(());
        };
        // The cause may be that someone deleted the topic.
        self.kafka.forget_topics();
        self.kafka.ensure_topic(&self.topic).await?;
        Err(error.into())
    }

    /// Lets the group move past the batch.
    pub fn done(&mut self) {
        let batch = std::mem::take(&mut self.batch);
        let Some(consumer) = &self.consumer else {
            return;
        };
        for (partition, offset) in batch.offsets {
            // It fails if the partition has gone to another worker, which will repeat the work.
            let _ = consumer.store_offset(&self.topic, partition, offset);
        }
    }

    /// Notes how a step that began at `began` ended.
    ///
    /// A worker that keeps failing leaves the group, so that its partitions go to the others. It
    /// keeps its batch, and joins again only once that has worked.
    pub fn note_step(&mut self, began: std::time::Instant, error: Option<&Error>) {
        // Kafka itself drops a member that it cannot hear.
        if error.is_none_or(|error| error.server() == Some(Dependency::Kafka)) {
            self.stall.end();
        } else if self.stall.calls_for_giving_way(began) {
            self.leave();
        }
    }

    /// Leaving blocks while the broker is down, so it is not waited for.
    fn leave(&mut self) {
        if let Some(consumer) = self.consumer.take() {
            tokio::task::spawn_blocking(move || drop(consumer));
        }
    }

    /// Leaves the group, and waits a moment for the broker to hear of it.
    pub async fn close(self) {
        let closing = tokio::task::spawn_blocking(move || drop(self));
        let _ = tokio::time::timeout(CLOSING_TIME, closing).await;
    }
}

#[cfg(test)]
mod tests {
    use rdkafka::{Timestamp, message::OwnedMessage};

    use super::*;

    #[test]
    fn a_batch_has_each_usable_key_once_and_moves_past_every_message() {
        let keys: [Option<&[u8]>; 5] = [Some(b"a"), Some(b"a"), Some(b"b\0"), Some(b"\xff"), None];
        let mut batch = Batch::default();
        for (offset, key) in (0..).zip(keys) {
            let key = key.map(Vec::from);
            let at = Timestamp::NotAvailable;
            batch.add(&OwnedMessage::new(
                None,
                key,
                "t".into(),
                at,
                3,
                offset,
                None,
            ));
        }
        assert_eq!(batch.keys, ["a"]);
        assert_eq!(batch.offsets, HashMap::from([(3, 4)]));
    }
}
