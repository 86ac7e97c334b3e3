//! A Kafka consumer that shares nothing with the worker.

use std::{collections::BTreeMap, time::Duration};

use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions, NewTopic, TopicReplication},
    client::DefaultClientContext,
    consumer::{Consumer, StreamConsumer},
    message::Headers,
};
use serde_json::Value;

use super::{PATIENCE, Shop, until};

#[derive(Debug, Clone, PartialEq)]
pub struct Received {
    pub partition: i32,
    pub key: String,
    pub headers: BTreeMap<String, String>,
    pub value: Option<Value>,
}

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

impl Shop {
    pub async fn create_topic(&self, name: &str, partitions: i32, settings: &[(&str, &str)]) {
        let admin: AdminClient<DefaultClientContext> =
            config(&self.env["WAYPOST_KAFKA_BROKERS"]).create().unwrap();
        let topic = NewTopic {
            config: settings.to_vec(),
            ..NewTopic::new(name, partitions, TopicReplication::Fixed(1))
        };
        admin
            .create_topics([&topic], &AdminOptions::new())
            .await
            .unwrap()
            .pop()
            .unwrap()
            .unwrap();
    }

    /// Waits for the topic to exist, and reads it from its beginning.
    pub async fn topic(&self, name: &str) -> Topic {
        let mut config = config(&self.env["WAYPOST_KAFKA_BROKERS"]);
        config
            .set("group.id", "unused")
            .set("enable.auto.commit", "false")
            .set("fetch.wait.max.ms", "100")
            .set("fetch.queue.backoff.ms", "10");
        let consumer: StreamConsumer = config.create().unwrap();
        let mut partitions = TopicPartitionList::new();
        until(&format!("topic {name} exists"), async || {
            for partition in consumer
                .fetch_metadata(Some(name), Duration::from_secs(1))
                .iter()
                .flat_map(|all| all.topics()[0].partitions())
            {
                partitions
                    .add_partition_offset(name, partition.id(), Offset::Beginning)
                    .unwrap();
            }
            partitions.count() > 0
        })
        .await;
        consumer.assign(&partitions).unwrap();
        Topic { consumer }
    }

    /// The namespace's own topic for an aggregate type.
    pub async fn events(&self, aggregate_type: &str) -> Topic {
        self.topic(&format!("{}.outbox.event.{aggregate_type}", self.name))
            .await
    }
}

impl Topic {
    pub async fn next(&self) -> Received {
        let text =
            |bytes: Option<&[u8]>| String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned();
        loop {
            let Ok(message) = tokio::time::timeout(PATIENCE, self.consumer.recv())
                .await
                .expect("another message")
            else {
                continue;
            };
            return Received {
                partition: message.partition(),
                key: text(message.key()),
                headers: message
                    .headers()
                    .iter()
                    .flat_map(|all| all.iter())
                    .map(|header| (header.key.into(), text(header.value)))
                    .collect(),
                value: message
                    .payload()
                    .map(|json| serde_json::from_slice(json).unwrap()),
            };
        }
    }

    /// Everything that is in it now. It must not have been read from yet.
    pub async fn all(&self) -> Vec<Received> {
        let size = |partition: &rdkafka::topic_partition_list::TopicPartitionListElem| {
            self.consumer
                .fetch_watermarks(partition.topic(), partition.partition(), PATIENCE)
                .map(|(first, end)| end - first)
                .unwrap()
        };
        let count: i64 = self
            .consumer
            .assignment()
            .unwrap()
            .elements()
            .iter()
            .map(size)
            .sum();
        self.take(count as usize).await
    }

    pub async fn take(&self, count: usize) -> Vec<Received> {
        let mut messages = Vec::new();
        while messages.len() < count {
            messages.push(self.next().await);
        }
        messages
    }
}

/// Only on the shared broker: a test's own goes with all it has.
pub async fn delete_topics(brokers: &str, prefix: &str) {
    if brokers == "embedded" || std::env::var("WAYPOST_KAFKA_BROKERS").as_deref() != Ok(brokers) {
        return;
    }
    let admin: AdminClient<DefaultClientContext> = config(brokers).create().unwrap();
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
