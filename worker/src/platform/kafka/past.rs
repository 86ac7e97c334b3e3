//! Reads what a topic has been sent since some instant, outside any consumer group.

use std::{collections::HashSet, time::Duration};

use rdkafka::{
    Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
    error::KafkaError,
    message::OwnedMessage,
};
use waypost_shared::Instant;

use super::{Kafka, Quiet};
use crate::platform::{Dependency, Error, Result};

const PATIENCE: Duration = Duration::from_secs(20);

impl Kafka {
    /// Each partition's messages are in their order.
    pub async fn messages_since(&self, topic: &str, since: Instant) -> Result<Vec<OwnedMessage>> {
        if !self.has_topic(topic).await? {
            return Err(Error::fault(format!("Kafka has no topic {topic}")));
        }
        let group = self.group_id("catch-up");
        let fixed = [
            ("group.id", group.as_str()),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "earliest"),
        ];
        let consumer = self.config(&[], &fixed).create_with_context(Quiet)?;
        let topic = topic.to_owned();
        tokio::task::spawn_blocking(move || read(&consumer, &topic, since)).await?
    }
}

fn read(consumer: &BaseConsumer<Quiet>, topic: &str, since: Instant) -> Result<Vec<OwnedMessage>> {
    let metadata = consumer.fetch_metadata(Some(topic), PATIENCE)?;
    let mut unfinished = HashSet::new();
    let mut times = TopicPartitionList::new();
    for partition in metadata.topics().iter().flat_map(|it| it.partitions()) {
        let time = Offset::Offset(since.timestamp_millis().max(0));
        times.add_partition_offset(topic, partition.id(), time)?;
        unfinished.insert(partition.id());
    }
    consumer.assign(&consumer.offsets_for_times(times, PATIENCE)?)?;

    let mut messages = Vec::new();
    while !unfinished.is_empty() {
        match consumer.poll(PATIENCE) {
            Some(Ok(message)) => messages.push(message.detach()),
            Some(Err(KafkaError::PartitionEOF(partition))) => drop(unfinished.remove(&partition)),
            Some(Err(error)) => return Err(error.into()),
            None => {
                let message = format!("Kafka stopped answering while {topic} was read");
                return Err(Error::outage(message).at(Dependency::Kafka));
            }
        }
    }
    Ok(messages)
}
