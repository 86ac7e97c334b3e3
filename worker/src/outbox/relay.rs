//! The loop that moves one source's events to Kafka.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use rdkafka::error::RDKafkaErrorCode as KafkaCode;
use tokio::task::JoinSet;

use super::{
    Source,
    lease::{Lease, Standing},
    reading::{Event, Window},
    sender::{Sender, Trouble},
};
use crate::platform::{
    Error, Kind, Platform, Result, crash,
    kafka::{Kafka, is_legal_topic},
    task::{Pulse, Step},
};

const LARGEST_WINDOW: usize = 3000;
/// How long one reading, and so one snapshot, is kept while there is a backlog.
const READING_LIFE: Duration = Duration::from_millis(700);
/// How long the events of a topic that cannot be had are left out before it is tried again.
const TOPIC_RETRY: Duration = Duration::from_secs(3);
/// The same for a topic that was silent while others were acknowledged.
const SILENT_TOPIC_RETRY: Duration = Duration::from_secs(20);
/// A source that hangs is an outage, and must not look like a stuck worker.
const LONGEST_STEP: Duration = Duration::from_secs(45);
const TURN_WHILE_FAILING: Duration = Duration::from_secs(12);

pub struct Relay {
    platform: Platform,
    source: Arc<Source>,
    kafka: Kafka,
    lease: Lease,
    sender: Option<Sender>,
    /// Shrinks when the broker refuses a batch, until the event at fault stands alone.
    window: usize,
    /// Aggregate types whose topic cannot be had, and until when they are left out.
    skipped: HashMap<String, (Instant, Error)>,
    last_event: Instant,
    failing_since: Option<Instant>,
    last_pruning: Option<Instant>,
}

/// What became of one window.
#[derive(Default)]
struct Outcome {
    acknowledged: Vec<Event>,
    error: Option<Error>,
}

impl Relay {
    pub fn new(platform: &Platform, source: &Arc<Source>, kafka: &Kafka) -> Self {
        Self {
            platform: platform.clone(),
            source: source.clone(),
            kafka: kafka.clone(),
            lease: Lease::default(),
            sender: None,
            window: LARGEST_WINDOW,
            skipped: HashMap::new(),
            last_event: Instant::now(),
            last_pruning: None,
            failing_since: None,
        }
    }

    pub async fn run(mut self, mut pulse: Pulse) {
        loop {
            let silent = Error::outage(format!(
                "outbox source {} does not answer",
                self.source.name
            ));
            let result = tokio::time::timeout(LONGEST_STEP, self.step())
                .await
                .unwrap_or(Err(silent));
            self.make_way_if_failing(result.is_err()).await;
            let skipped = self.skipped.values().next().map(|(_, error)| error);
            self.lease.error = result.as_ref().err().or(skipped).map(ToString::to_string);
            if !pulse.next(result).await {
                break;
            }
        }
        if let Err(error) = self
            .lease
            .hand_back(&self.source, &self.platform.worker_id)
            .await
        {
            tracing::warn!(
                source = self.source.name,
                "{error}; the lease is left to lapse"
            );
        }
    }

    /// The fault may be this worker's alone, such as its route to Kafka, so another gets a turn.
    async fn make_way_if_failing(&mut self, failed: bool) {
        self.failing_since = self
            .failing_since
            .or(Some(Instant::now()))
            .filter(|_| failed);
        if self
            .failing_since
            .is_some_and(|since| since.elapsed() > TURN_WHILE_FAILING)
        {
            self.failing_since = None;
            let _ = tokio::time::timeout(
                Duration::from_secs(5),
                self.lease.hand_back(&self.source, &self.platform.worker_id),
            )
            .await;
        }
    }

    fn retention(&self) -> Duration {
        Duration::from_secs_f64(self.platform.settings.outbox.retention_hours * 3600.0)
    }

    async fn step(&mut self) -> Result<Step> {
        let (source, retention) = (self.source.clone(), self.retention());
        if self.lease.keep(&source, &self.platform.worker_id).await? != Standing::Holding {
            return Ok(Step::idle_ms(250));
        }
        if self
            .last_pruning
            .is_none_or(|at| at.elapsed().as_secs() >= 5)
        {
            source.prune_sent(retention).await?;
            self.last_pruning = Some(Instant::now());
        }

        let read = self.drain(&source, retention).await?;
        if read > 0 {
            self.last_event = Instant::now();
            return Ok(if read < 50 {
                Step::Rest(Duration::from_millis(3))
            } else {
                Step::Busy
            });
        }
        // Writers send no NOTIFY, which would slow their commits, so an idle source is polled ever more lazily.
        Ok(Step::Idle((self.last_event.elapsed() / 20).clamp(
            Duration::from_millis(3),
            Duration::from_millis(100),
        )))
    }

    /// Sends one reading, and returns how many events it read. While a window is with Kafka, the two before are
    /// marked sent and the one after is fetched; that one is sent only if this one was acknowledged whole.
    async fn drain(&mut self, source: &Arc<Source>, retention: Duration) -> Result<usize> {
        self.skipped.retain(|_, (until, _)| *until > Instant::now());
        let mut reading = source
            .reading(&self.skipped.keys().map(String::as_str).collect::<Vec<_>>())
            .await?;
        let (started, mut asked, mut read) = (Instant::now(), self.window, 0);
        let (mut window, mut done) = (reading.next(asked).await?, Outcome::default());
        let mut marks = JoinSet::new();
        while !window.events.is_empty() {
            let size = window.events.len();
            read += size;
            if window.heavy {
                self.window = size;
            }
            let more = size == asked && !window.heavy && started.elapsed() < READING_LIFE;
            asked = self.window;
            let fetch = async {
                if more {
                    reading.next(asked).await
                } else {
                    Ok(Window::default())
                }
            };
            let (own, leaving) = (source.clone(), done.acknowledged);
            marks.spawn(async move { own.mark_sent(&leaving, retention).await });
            let (fetched, sent) = tokio::join!(biased; fetch, self.send(window.events));
            done = sent.unwrap_or_else(|error| Outcome {
                error: Some(error),
                ..Outcome::default()
            });
            // If marking fails they are read and sent again, which is a repeat and no loss.
            if marks.len() > 1 {
                marks.join_next().await.transpose()?.transpose()?;
            }
            self.lease.sent += done.acknowledged.len() as u64;
            metrics::counter!("waypost_outbox_sent_total", "source" => source.name.clone())
                .increment(done.acknowledged.len() as u64);
            if done.acknowledged.len() < size {
                break;
            }
            window = fetched?;
        }
        drop(reading);
        source.mark_sent(&done.acknowledged, retention).await?;
        marks.join_all().await.into_iter().collect::<Result<()>>()?;
        done.error.map_or(Ok(read), Err)
    }

    async fn send(&mut self, mut events: Vec<Event>) -> Result<Outcome> {
        let topics = self.topics(&events).await?;
        events.retain(|event| topics.contains_key(&event.aggregatetype));
        if events.is_empty() {
            return Ok(Outcome::default());
        }

        crash::point("relay:after-read");
        let sender = self
            .sender
            .take()
            .map_or_else(|| Sender::new(&self.kafka), Ok)?;
        let delivery = sender.send(&events, |kind| &topics[kind]).await;
        crash::point("relay:after-send");
        if matches!(
            delivery.trouble,
            None | Some(Trouble::Refused(_, KafkaCode::MessageSizeTooLarge))
        ) {
            self.sender = Some(sender);
        } else {
            self.kafka.forget_topics();
            sender.close().await?;
        }
        if matches!(delivery.trouble, Some(Trouble::Silence)) {
            let (heard, silent): (Vec<_>, Vec<_>) = events
                .iter()
                .zip(&delivery.acknowledged)
                .partition(|(_, heard)| **heard);
            let kinds = |events: Vec<(&Event, _)>| {
                events
                    .iter()
                    .map(|(event, _)| event.aggregatetype.clone())
                    .collect::<HashSet<_>>()
            };
            let (heard, silent) = (kinds(heard), kinds(silent));
            // With every topic silent it is the cluster that is down, and that is soon tried again.
            let wait = if heard.is_subset(&silent) {
                TOPIC_RETRY
            } else {
                SILENT_TOPIC_RETRY
            };
            for kind in silent {
                self.skip(
                    &kind,
                    Error::outage(format!(
                        "Kafka is not acknowledging events of topic {}",
                        topics[&kind]
                    )),
                    wait,
                );
            }
        }
        let error = match delivery.trouble {
            Some(trouble) => self.handle(trouble, &events).await.err(),
            None => {
                self.window = (self.window * 2).min(LARGEST_WINDOW);
                None
            }
        };
        let mut verdicts = delivery.acknowledged.into_iter();
        events.retain(|_| verdicts.next() == Some(true));
        Ok(Outcome {
            acknowledged: events,
            error,
        })
    }

    /// The topic of each aggregate type that can be sent now. Events with an illegal topic are parked.
    async fn topics(&mut self, events: &[Event]) -> Result<HashMap<String, String>> {
        let mut topics = HashMap::new();
        let mut parked = HashSet::new();
        for event in events {
            let kind = &event.aggregatetype;
            if topics.contains_key(kind) || self.skipped.contains_key(kind) {
                continue;
            }
            let topic = self.source.topic(kind);
            if kind.is_empty() || !is_legal_topic(&topic) {
                if parked.insert((kind, &event.aggregateid)) {
                    let detail = format!(
                        "{topic:?} is not a topic name: up to 249 letters, digits, dots, _ and -"
                    );
                    self.source.park(event, "illegal_topic", &detail).await?;
                }
                continue;
            }
            match self.kafka.ensure_topic(&topic).await {
                Ok(()) => drop(topics.insert(kind.clone(), topic)),
                Err(error) if error.kind() == Kind::Refused => self.skip(kind, error, TOPIC_RETRY),
                Err(error) => return Err(error),
            }
        }
        Ok(topics)
    }

    fn skip(&mut self, kind: &str, error: Error, wait: Duration) {
        if self.lease.error.as_ref() != Some(&error.to_string()) {
            tracing::warn!(source = self.source.name, "{error}");
        }
        self.skipped
            .insert(kind.into(), (Instant::now() + wait, error));
    }

    /// Parks an event only when it is certain that the event itself is at fault.
    async fn handle(&mut self, trouble: Trouble, events: &[Event]) -> Result<()> {
        let (index, code, alone) = match trouble {
            Trouble::Refused(index, code) => (index, code, true),
            Trouble::Failed(index, code) => (index, code, events.len() == 1),
            Trouble::Silence => {
                return Err(Error::outage(
                    "Kafka (WAYPOST_KAFKA_BROKERS) is not acknowledging events",
                ));
            }
        };
        let event = &events[index];
        let topic = self.source.topic(&event.aggregatetype);
        let cause = match code {
            KafkaCode::MessageSizeTooLarge | KafkaCode::MessageBatchTooLarge => "too_large",
            KafkaCode::InvalidRecord | KafkaCode::InvalidTimestamp => "invalid_record",
            KafkaCode::TopicAuthorizationFailed
            | KafkaCode::UnknownTopic
            | KafkaCode::UnknownTopicOrPartition
            | KafkaCode::InvalidTopic => {
                self.skip(
                    &event.aggregatetype,
                    Error::outage(format!("Kafka topic {topic}: {code}")),
                    TOPIC_RETRY,
                );
                return Ok(());
            }
            _ => {
                return Err(Error::outage(format!(
                    "Kafka (WAYPOST_KAFKA_BROKERS), topic {topic}: {code}"
                )));
            }
        };
        if !alone {
            self.window = (events.len() / 8).max(1);
            return Ok(());
        }
        let size = event.payload.as_ref().map_or(0, String::len);
        self.source
            .park(
                event,
                cause,
                &format!("{topic} refused its {size} bytes: {code}"),
            )
            .await
    }
}
