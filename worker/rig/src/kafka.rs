//! A Kafka consumer that shares nothing with the worker.

use std::{collections::BTreeMap, time::Duration};

use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions, NewTopic, TopicReplication},
    client::DefaultClientContext,
    consumer::{Consumer, StreamConsumer},
    message::{BorrowedMessage, Headers},
};
use serde_json::Value;

use crate::{Shop, until, wait::PATIENCE};

/// One message, as any consumer sees it.
#[derive(Debug, Clone, PartialEq)]
pub struct Received {
    pub partition: i32,
    pub key: String,
    pub headers: BTreeMap<String, String>,
    /// `None` for a message with no payload, or with one that is not JSON.
    pub value: Option<Value>,
    /// The payload as it came.
    pub bytes: Vec<u8>,
}

/// Reads all the partitions of one topic.
pub struct Topic {
    consumer: StreamConsumer,
}

fn config(brokers: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", brokers)
        .set("allow.auto.create.topics", "false")
        .set("reconnect.backoff.max.ms", "500");
    config
}

fn admin_client(brokers: &str) -> AdminClient<DefaultClientContext> {
    config(brokers).create().unwrap()
}

impl Shop {
    /// Creates a topic. `settings` are Kafka's, such as `max.message.bytes`.
    pub async fn create_topic(&self, name: &str, partitions: i32, settings: &[(&str, &str)]) {
        let admin = admin_client(&self.env["WAYPOST_KAFKA_BROKERS"]);
        let topic = NewTopic {
            config: settings.to_vec(),
            ..NewTopic::new(name, partitions, TopicReplication::Fixed(1))
        };
        let results = admin.create_topics([&topic], &AdminOptions::new()).await;
        for result in results.unwrap() {
            result.unwrap();
        }
    }

    /// Waits for the topic to exist, and reads it from its beginning.
    pub async fn topic(&self, name: &str) -> Topic {
        let consumer: StreamConsumer = config(&self.env["WAYPOST_KAFKA_BROKERS"])
            .set("group.id", "unused")
            .set("enable.auto.commit", "false")
            .set("fetch.wait.max.ms", "100")
            .set("fetch.queue.backoff.ms", "10")
            .create()
            .unwrap();

        let mut partitions = Vec::new();
        until(&format!("topic {name} exists"), async || {
            partitions = partitions_of(&consumer, name);
            !partitions.is_empty()
        })
        .await;

        let mut assignment = TopicPartitionList::new();
        for partition in partitions {
            assignment
                .add_partition_offset(name, partition, Offset::Beginning)
                .unwrap();
        }
        consumer.assign(&assignment).unwrap();
        Topic { consumer }
    }

    /// The name of the namespace's own topic for an aggregate type.
    pub fn event_topic(&self, aggregate_type: &str) -> String {
        format!("{}.outbox.event.{aggregate_type}", self.name)
    }

    /// Reads the namespace's own topic for an aggregate type.
    pub async fn events(&self, aggregate_type: &str) -> Topic {
        self.topic(&self.event_topic(aggregate_type)).await
    }
}

/// There are none while the topic or the broker is missing.
fn partitions_of(consumer: &StreamConsumer, topic: &str) -> Vec<i32> {
    let Ok(metadata) = consumer.fetch_metadata(Some(topic), Duration::from_secs(1)) else {
        return Vec::new();
    };
    let partitions = metadata.topics()[0].partitions();
    partitions.iter().map(|partition| partition.id()).collect()
}

impl Topic {
    /// Waits for the next message.
    pub async fn next(&self) -> Received {
        let message = async {
            loop {
                // An error only says that the broker is away for now.
                if let Ok(message) = self.consumer.recv().await {
                    return decode(&message);
                }
            }
        };
        let in_time = tokio::time::timeout(PATIENCE, message).await;
        in_time.expect("gave up waiting for another message")
    }

    /// Everything that is in it now. It must not have been read from yet.
    pub async fn all(&self) -> Vec<Received> {
        let mut count = 0;
        for assigned in self.consumer.assignment().unwrap().elements() {
            let (first, end) = self
                .consumer
                .fetch_watermarks(assigned.topic(), assigned.partition(), PATIENCE)
                .unwrap();
            count += end - first;
        }
        self.take(count as usize).await
    }

    /// Waits for the next `count` messages.
    pub async fn take(&self, count: usize) -> Vec<Received> {
        let mut messages = Vec::new();
        while messages.len() < count {
            messages.push(self.next().await);
        }
        messages
    }
}

fn decode(message: &BorrowedMessage) -> Received {
    let mut headers = BTreeMap::new();
    if let Some(all) = message.headers() {
        for header in all.iter() {
            headers.insert(header.key.into(), text(header.value));
        }
    }
    let payload = message.payload();
    Received {
        partition: message.partition(),
        key: text(message.key()),
        headers,
        value: payload.and_then(|json| serde_json::from_slice(json).ok()),
        bytes: payload.unwrap_or_default().into(),
    }
}

fn text(bytes: Option<&[u8]>) -> String {
    String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned()
}

/// Only on the shared broker: a test's own goes with all it has.
pub(crate) async fn delete_topics(brokers: &str, prefix: &str) {
    let is_shared = std::env::var("WAYPOST_KAFKA_BROKERS").as_deref() == Ok(brokers);
    if !is_shared || brokers == "embedded" {
        return;
    }

    let admin = admin_client(brokers);
    let Ok(metadata) = admin.inner().fetch_metadata(None, Duration::from_secs(2)) else {
        return;
    };
    let names: Vec<_> = metadata
        .topics()
        .iter()
        .map(|topic| topic.name())
        .filter(|name| name.starts_with(prefix))
        .collect();
    if !names.is_empty() {
        let _ = admin.delete_topics(&names, &AdminOptions::new()).await;
    }
}
