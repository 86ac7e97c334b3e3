//! A consumer group's messages in batches. A batch is offered again until its work is done.

use std::{collections::HashMap, time::Duration};

use rdkafka::{
    Message,
    consumer::{Consumer, StreamConsumer},
};
use tokio::time::{Instant, timeout_at};

use crate::platform::{
    Result,
    kafka::{Kafka, Quiet},
};

const IDLE_WAIT: Duration = Duration::from_millis(500);

pub struct Inbox {
    kafka: Kafka,
    group: &'static str,
    topic: String,
    consumer: Option<StreamConsumer<Quiet>>,
    keys: Vec<String>,
    /// The batch's last offset in each partition.
    offsets: HashMap<i32, i64>,
}

impl Inbox {
    pub fn new(kafka: &Kafka, group: &'static str, topic: String) -> Self {
        Self {
            kafka: kafka.clone(),
            group,
            topic,
            consumer: None,
            keys: Vec::new(),
            offsets: HashMap::new(),
        }
    }

    /// The distinct keys of up to `most` messages, gathered for `linger` after the first.
    pub(super) async fn batch(&mut self, most: usize, linger: Duration) -> Result<Vec<String>> {
        let consumer = match &self.consumer {
            Some(consumer) => consumer,
            None => self
                .consumer
                .insert(self.kafka.subscribe(self.group, &self.topic).await?),
        };
        if self.offsets.is_empty() {
            let (mut deadline, mut failure) = (Instant::now() + IDLE_WAIT, None);
            while self.keys.len() < most
                && let Ok(message) = timeout_at(deadline, consumer.recv()).await
            {
                // An outage queues an error for each try to reconnect. Backing off for each would far outlast it.
                let Ok(message) = message.map_err(|error| failure = Some(error)) else {
                    continue;
                };
                deadline = deadline.min(Instant::now() + linger);
                self.offsets.insert(message.partition(), message.offset());
                let key = message
                    .key_view::<str>()
                    .and_then(Result::ok)
                    .filter(|key| !key.contains('\0'));
                self.keys.extend(
                    key.filter(|key| !self.keys.iter().any(|known| known == key))
                        .map(String::from),
                );
            }
            if let Some(error) = failure {
                self.kafka.forget_topics();
                self.kafka.ensure_topic(&self.topic).await?;
                return Err(error.into());
            }
        }
        Ok(self.keys.clone())
    }

    pub(super) fn done(&mut self) {
        self.keys.clear();
        for (partition, offset) in self.offsets.drain() {
            // It fails if the partition has gone to another worker, which will then repeat the work.
            let _ = self
                .consumer
                .as_ref()
                .map(|consumer| consumer.store_offset(&self.topic, partition, offset));
        }
    }

    /// Leaves the group. That blocks while the broker is down, so it is given only a moment.
    pub async fn close(self) {
        let closing = tokio::task::spawn_blocking(move || drop(self));
        let _ = tokio::time::timeout(Duration::from_secs(3), closing).await;
    }
}
