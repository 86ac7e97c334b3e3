//! Takes events to Kafka, and says which were acknowledged and which are bad.
//!
//! It knows no database, so it serves any reader. No event is acknowledged ahead of an earlier one
//! of its key that may still fail.

mod sender;
mod verdict;

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use waypost_shared::ids::SourceName;

use self::{
    sender::{Delivery, Sender, Trouble},
    verdict::{TOPIC_RETRY, Verdict},
};
use super::event::{BadEvent, Event, Flaw};
use crate::platform::{
    Code, Dependency, Error, Result, crash,
    kafka::{Kafka, is_legal_topic},
};

const LARGEST_WINDOW: usize = 3000;

pub struct Dispatcher {
    kafka: Kafka,
    source: SourceName,
    topic_prefix: String,
    sender: Option<Sender>,
    /// Shrinks when the broker refuses a batch, until the event at fault stands alone.
    window: usize,
    /// The aggregate types whose topic cannot be had.
    skipped: HashMap<String, Skip>,
    /// What has been logged since all was last well, so that a retry does not log it again.
    warnings: HashSet<String>,
}

struct Skip {
    until: Instant,
    error: Error,
}

/// What became of a window. An event that is in neither list must be read again.
#[derive(Default)]
pub struct Dispatched {
    pub acknowledged: Vec<Event>,
    pub bad: Vec<BadEvent>,
    /// An outage that cut the window short.
    pub error: Option<Error>,
}

/// The topic of each aggregate type that can be sent now.
type Topics = HashMap<String, String>;

impl Dispatcher {
    pub fn new(kafka: &Kafka, source: &SourceName, topic_prefix: &str) -> Self {
        Self {
            kafka: kafka.clone(),
            source: source.clone(),
            topic_prefix: topic_prefix.into(),
            sender: None,
            window: LARGEST_WINDOW,
            skipped: HashMap::new(),
            warnings: HashSet::new(),
        }
    }

    /// How many events it wants at a time.
    pub fn window(&self) -> usize {
        self.window
    }

    /// Asks for no more than this next time, because the events are large.
    pub fn narrow_to(&mut self, window: usize) {
        self.window = window;
    }

    /// The aggregate types that a reader should leave out for now.
    pub fn skipped_types(&mut self) -> Vec<String> {
        self.skipped.retain(|_, skip| skip.until > Instant::now());
        self.skipped.keys().cloned().collect()
    }

    /// Why some aggregate type is being left out, if any is.
    pub fn skip_reason(&self) -> Option<&Error> {
        self.skipped.values().next().map(|skip| &skip.error)
    }

    pub async fn dispatch(&mut self, events: Vec<Event>) -> Dispatched {
        let mut dispatched = Dispatched::default();
        if let Err(error) = self.send(events, &mut dispatched).await {
            dispatched.error = Some(error);
        }
        dispatched
    }

    async fn send(&mut self, mut events: Vec<Event>, dispatched: &mut Dispatched) -> Result<()> {
        set_aside_defective(&mut events, &mut dispatched.bad);
        let topics = self.find_topics(&events, &mut dispatched.bad).await?;
        events.retain(|event| topics.contains_key(&event.aggregate_type));
        if events.is_empty() {
            return Ok(());
        }

        crash::point("relay:after-read");
        // The sender is taken out, so that one which is dropped in mid-window is never used again.
        let sender = match self.sender.take() {
            Some(sender) => sender,
            None => Sender::new(&self.kafka)?,
        };
        let delivery = sender.send(&events, &topics).await;
        crash::point("relay:after-send");

        if delivery.leaves_sender_usable() {
            self.sender = Some(sender);
        } else {
            self.kafka.forget_topics();
            sender.close().await?;
        }

        let outcome = self.react(&delivery, &events, &mut dispatched.bad);
        let mut acknowledged = delivery.acknowledged.into_iter();
        events.retain(|_| acknowledged.next() == Some(true));
        dispatched.acknowledged = events;
        outcome
    }

    /// Makes sure of each event's topic. Of the events with an illegal topic, the first of each
    /// key goes into `bad`.
    async fn find_topics(&mut self, events: &[Event], bad: &mut Vec<BadEvent>) -> Result<Topics> {
        let mut topics = Topics::new();
        let mut bad_keys = HashSet::new();
        for event in events {
            let kind = &event.aggregate_type;
            if topics.contains_key(kind) || self.skipped.contains_key(kind) {
                continue;
            }

            let topic = self.topic(kind);
            if kind.is_empty() || !is_legal_topic(&topic) {
                if bad_keys.insert((kind, &event.aggregate_id)) {
                    let rule = "up to 249 letters, digits, dots, _ and -";
                    bad.push(BadEvent {
                        event: event.clone(),
                        flaw: Flaw::IllegalTopic,
                        detail: format!("{topic:?} is not a topic name: {rule}"),
                    });
                }
                continue;
            }

            match self.kafka.ensure_topic(&topic).await {
                Ok(()) => {
                    topics.insert(kind.clone(), topic);
                }
                Err(error) if error.code() == Code::MissingTopic => {
                    self.skip(kind, error, TOPIC_RETRY);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(topics)
    }

    /// Acts on a delivery's trouble, and fails if that is an outage.
    fn react(
        &mut self,
        delivery: &Delivery,
        events: &[Event],
        bad: &mut Vec<BadEvent>,
    ) -> Result<()> {
        let (refusal, is_alone) = match delivery.trouble {
            None => {
                self.window = (self.window * 2).min(LARGEST_WINDOW);
                if self.skipped.is_empty() {
                    self.warnings.clear();
                }
                return Ok(());
            }
            Some(Trouble::Silence) => return Err(self.skip_silent_topics(delivery, events)),
            Some(Trouble::RefusedByClient(refusal)) => (refusal, true),
            Some(Trouble::RefusedByBroker(refusal)) => (refusal, events.len() == 1),
        };

        let event = &events[refusal.index];
        let topic = self.topic(&event.aggregate_type);
        let code = refusal.code;
        match verdict::on_refusal(code, is_alone) {
            Verdict::Park(flaw) => bad.push(BadEvent {
                event: event.clone(),
                flaw,
                detail: format!(
                    "{topic} refused its {} bytes: {code}",
                    event.payload_bytes()
                ),
            }),
            Verdict::Narrow => self.window = (events.len() / 8).max(1),
            Verdict::SkipTopic => {
                let error = Error::outage(format!("Kafka topic {topic}: {code}"));
                self.skip(&event.aggregate_type, error, TOPIC_RETRY);
            }
            Verdict::Outage => {
                let message = format!("Kafka (WAYPOST_KAFKA_BROKERS), topic {topic}: {code}");
                return Err(Error::outage(message).at(Dependency::Kafka));
            }
        }
        Ok(())
    }

    /// Returns the outage to report.
    fn skip_silent_topics(&mut self, delivery: &Delivery, events: &[Event]) -> Error {
        let silence = verdict::on_silence(events, &delivery.acknowledged);
        for kind in silence.aggregate_types {
            let topic = self.topic(kind);
            let error = Error::outage(format!(
                "Kafka is not acknowledging events of topic {topic}"
            ));
            self.skip(kind, error, silence.retry_in);
        }
        Error::outage("Kafka (WAYPOST_KAFKA_BROKERS) is not acknowledging events")
            .at(Dependency::Kafka)
    }

    fn skip(&mut self, aggregate_type: &str, error: Error, wait: Duration) {
        if self.warnings.insert(error.to_string()) {
            tracing::warn!(source = self.source.as_str(), "{error}");
        }
        let until = Instant::now() + wait;
        self.skipped
            .insert(aggregate_type.into(), Skip { until, error });
    }

    fn topic(&self, aggregate_type: &str) -> String {
        format!("{}{aggregate_type}", self.topic_prefix)
    }
}

/// Takes out each event whose row has a defect, and the later events of its key.
fn set_aside_defective(events: &mut Vec<Event>, bad: &mut Vec<BadEvent>) {
    events.retain(|event| {
        if bad
            .iter()
            .any(|earlier| earlier.event.shares_key_with(event))
        {
            return false;
        }
        let Some(defect) = event.defect else {
            return true;
        };
        bad.push(BadEvent {
            event: event.clone(),
            flaw: Flaw::BadRow,
            detail: defect.into(),
        });
        false
    });
}
