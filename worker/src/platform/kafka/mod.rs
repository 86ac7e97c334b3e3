//! Kafka clients and topics.

mod handshake;
mod past;
mod properties;

use std::{
    collections::{HashMap, HashSet, hash_map::Entry},
    sync::Arc,
    time::Duration,
};

use backon::{ConstantBuilder, Retryable};
use parking_lot::Mutex;
use rdkafka::{
    ClientConfig, ClientContext, TopicPartitionList,
    admin::{AdminClient, AdminOptions, NewTopic, TopicReplication},
    config::RDKafkaLogLevel,
    consumer::{BaseConsumer, Consumer, ConsumerContext, StreamConsumer},
    error::{KafkaError, RDKafkaErrorCode},
    producer::{BaseProducer, Producer},
};

use self::properties::{CONSUMER, PRODUCER, common_config, wrong_brokers};
use super::{Code, Dependency, Error, Result, settings::Settings};

const TIMEOUT: Duration = Duration::from_secs(4);

/// Sends librdkafka's chatter to the debug log. Jobs report failures themselves, once.
pub struct Quiet;

impl ClientContext for Quiet {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, "{message}");
    }

    fn error(&self, _: KafkaError, reason: &str) {
        tracing::debug!("{reason}");
    }
}

impl ConsumerContext for Quiet {}

#[derive(Clone)]
pub struct Kafka(Arc<Inner>);

struct Inner {
    settings: Arc<Settings>,
    common: ClientConfig,
    admin: AdminClient<Quiet>,
    /// The client that hosts librdkafka's in-process broker.
    embedded: Option<BaseProducer>,
    known_topics: Mutex<HashSet<String>>,
    /// A client for each group whose lag is measured. None subscribes, so none is a member.
    observers: Mutex<HashMap<String, BaseConsumer<Quiet>>>,
}

impl Kafka {
    pub fn new(settings: &Arc<Settings>) -> Result<Self> {
        let configured = settings.kafka_brokers.as_deref();
        let configured = configured.ok_or_else(|| wrong_brokers("it is not set"))?;
        let embedded = (configured == "embedded")
            .then(start_embedded_broker)
            .transpose()?;
        let brokers = match &embedded {
            Some(host) => {
                let cluster = host.client().mock_cluster();
                let cluster = cluster.ok_or_else(|| wrong_brokers("it did not start"))?;
                cluster.bootstrap_servers()
            }
            None => configured.to_owned(),
        };

        let common = common_config(&brokers, settings)?;
        let admin = common
            .create_with_context(Quiet)
            .map_err(|error| match error {
                // Its rendering would include the value, which may be a password.
                KafkaError::ClientConfig(_, why, name, _) => {
                    Error::setting("kafka.properties", format!("{name}: {why}"))
                }
                other => Error::setting("kafka.properties", other),
            })?;
        Ok(Self(Arc::new(Inner {
            settings: settings.clone(),
            common,
            admin,
            embedded,
            known_topics: Mutex::default(),
            observers: Mutex::default(),
        })))
    }

    pub fn is_embedded(&self) -> bool {
        self.0.embedded.is_some()
    }

    /// The common properties, over `defaults` and under `fixed`.
    fn config(&self, defaults: &[(&str, &str)], fixed: &[(&str, &str)]) -> ClientConfig {
        let mut config = self.0.common.clone();
        for (name, value) in defaults {
            if config.get(name).is_none() {
                config.set(*name, *value);
            }
        }
        for (name, value) in fixed {
            config.set(*name, *value);
        }
        config
    }

    fn group_id(&self, group: &str) -> String {
        format!("{}.{group}", self.0.settings.namespace)
    }

    pub fn producer_config(&self) -> ClientConfig {
        self.config(
            &[
                ("linger.ms", "2"),
                ("compression.type", "lz4"),
                ("retry.backoff.ms", "20"),
            ],
            &PRODUCER,
        )
    }

    /// Joins the namespace's consumer group of this name.
    pub async fn subscribe<C: ConsumerContext + 'static>(
        &self,
        group: &str,
        topic: &str,
        context: C,
    ) -> Result<StreamConsumer<C>> {
        self.ensure_topic(topic).await?;
        let defaults = [
            ("session.timeout.ms", "10000"),
            ("heartbeat.interval.ms", "1000"),
            ("auto.commit.interval.ms", "1000"),
            ("queued.max.messages.kbytes", "4096"),
            ("fetch.queue.backoff.ms", "50"),
            ("fetch.wait.max.ms", "200"),
        ];
        let mut config = self.config(&defaults, &CONSUMER);
        config.set("group.id", self.group_id(group));
        let consumer: StreamConsumer<C> = config.create_with_context(context)?;
        consumer.subscribe(&[topic])?;
        Ok(consumer)
    }

    /// Whether the cluster answers, and has this topic.
    pub async fn has_topic(&self, topic: &str) -> Result<bool> {
        let kafka = self.clone();
        let topic = topic.to_owned();
        let metadata = tokio::task::spawn_blocking(move || {
            kafka.0.admin.inner().fetch_metadata(Some(&topic), TIMEOUT)
        });
        let metadata = match metadata.await? {
            Ok(metadata) => metadata,
            Err(error) => return Err(Box::pin(self.silence(error)).await),
        };
        Ok(metadata
            .topics()
            .iter()
            .any(|topic| topic.error().is_none() && !topic.partitions().is_empty()))
    }

    async fn silence(&self, error: KafkaError) -> Error {
        let brokers = self.0.settings.kafka_brokers.as_deref().unwrap_or_default();
        let what = match handshake::refusal(&self.0.common).await {
            Some(why) => format!("cannot be logged in to: {why}"),
            None => format!("does not answer: {error}"),
        };
        Error::outage(format!("Kafka (WAYPOST_KAFKA_BROKERS) at {brokers} {what}"))
            .at(Dependency::Kafka)
            .caused_by(error)
    }

    /// How many messages of the topic the namespace's group of this name has yet to finish.
    pub async fn lag(&self, group: &str, topic: &str) -> Result<u64> {
        let kafka = self.clone();
        let group_id = self.group_id(group);
        let topic = topic.to_owned();
        tokio::task::spawn_blocking(move || kafka.measure_lag(group_id, &topic)).await?
    }

    fn measure_lag(&self, group_id: String, topic: &str) -> Result<u64> {
        let mut observers = self.0.observers.lock();
        let observer = match observers.entry(group_id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let config = self.config(&[], &[("group.id", new.key())]);
                new.insert(config.create_with_context(Quiet)?)
            }
        };
        // Its queue of errors would grow without bound if nothing read it.
        while observer.poll(Duration::ZERO).is_some() {}

        let metadata = observer.fetch_metadata(Some(topic), TIMEOUT)?;
        let mut partitions = TopicPartitionList::new();
        for partition in metadata
            .topics()
            .iter()
            .flat_map(|topic| topic.partitions())
        {
            partitions.add_partition(topic, partition.id());
        }
        if partitions.count() == 0 {
            return Ok(0);
        }

        let mut lag = 0;
        for committed in observer.committed_offsets(partitions, TIMEOUT)?.elements() {
            let (first, end) = observer.fetch_watermarks(topic, committed.partition(), TIMEOUT)?;
            let next = committed.offset().to_raw().unwrap_or(0).max(first);
            lag += (end - next).max(0) as u64;
        }
        Ok(lag)
    }

    /// Creates the topic if it is missing. [`Code::MissingTopic`] means that this topic, and only
    /// this one, cannot be had for now, and [`Code::IllegalTopic`] that it never can.
    pub async fn ensure_topic(&self, topic: &str) -> Result<()> {
        if self.0.known_topics.lock().contains(topic) {
            return Ok(());
        }
        if let Some(host) = &self.0.embedded {
            // It fails only if the topic exists.
            let _ = host
                .client()
                .mock_cluster()
                .map(|cluster| cluster.create_topic(topic, 4, 1));
        } else if !self.has_topic(topic).await? {
            let created = self.create_topic(topic).await;
            if created.is_err() {
                self.refuse_collision(topic).await?;
            }
            created?;
        }
        self.0.known_topics.lock().insert(topic.into());
        Ok(())
    }

    /// Kafka takes `.` and `_` for the same, and refuses a name that differs from another only so.
    async fn refuse_collision(&self, topic: &str) -> Result<()> {
        let kafka = self.clone();
        let listing = move || kafka.0.admin.inner().fetch_metadata(None, TIMEOUT);
        let metadata = tokio::task::spawn_blocking(listing).await??;
        let unified = topic.replace('.', "_");
        let mut names = metadata.topics().iter().map(|other| other.name());
        match names.find(|other| *other != topic && other.replace('.', "_") == unified) {
            None => Ok(()),
            Some(other) => Err(Error::new(
                Code::IllegalTopic,
                format!(
                    "Kafka refuses the topic {topic}, which collides with its topic {other}; \
                     give the event another aggregate type, or delete that topic"
                ),
            )),
        }
    }

    async fn create_topic(&self, topic: &str) -> Result<()> {
        let settings = &self.0.settings.kafka;
        let missing = |why: &dyn std::fmt::Display| {
            let message = format!("Kafka topic {topic} is missing or closed to us, and {why}");
            Error::new(Code::MissingTopic, message)
        };
        if !settings.create_topics {
            return Err(missing(&"kafka.create_topics is off"));
        }
        let new = NewTopic::new(
            topic,
            settings.partitions,
            TopicReplication::Fixed(settings.replication_factor),
        );
        let options = AdminOptions::new()
            .request_timeout(Some(TIMEOUT * 2))
            .operation_timeout(Some(TIMEOUT));
        match self.0.admin.create_topics([&new], &options).await?.pop() {
            Some(Ok(_) | Err((_, RDKafkaErrorCode::TopicAlreadyExists))) | None => {}
            Some(Err((_, code))) => {
                return Err(missing(&format_args!("creating it was refused ({code})")));
            }
        }
        // A client that asks before the brokers have heard of the topic would not ask again for a
        // second.
        let appeared = || async {
            match self.has_topic(topic).await? {
                true => Ok(()),
                false => Err(missing(&"it did not appear once created")),
            }
        };
        let polling = ConstantBuilder::new()
            .with_delay(Duration::from_millis(20))
            .with_max_times(100);
        appeared
            .retry(polling)
            .when(|error| error.code() == Code::MissingTopic)
            .await
    }

    /// Makes `ensure_topic` ask again, after a failure that a deleted topic could explain.
    pub fn forget_topics(&self) {
        self.0.known_topics.lock().clear();
    }
}

fn start_embedded_broker() -> Result<BaseProducer> {
    tracing::warn!(
        "using the embedded Kafka broker: one worker, not durable, for trying things only"
    );
    Ok(ClientConfig::new()
        .set("test.mock.num.brokers", "1")
        .create()?)
}

pub fn is_legal_topic(name: &str) -> bool {
    let legal = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-');
    (1..=249).contains(&name.len()) && name.chars().all(legal) && name != "." && name != ".."
}
