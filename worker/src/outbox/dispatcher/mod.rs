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
use super::{
    event::{BadEvent, Event, Flaw},
    mapping::Mapping,
};
use crate::platform::{
    Code, Dependency, Error, Result, crash,
    kafka::{Kafka, is_legal_topic},
};

const LARGEST_WINDOW: usize = 3000;

pub struct Dispatcher {
    kafka: Kafka,
    source: SourceName,
    mapping: Mapping,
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
    /// Kafka said nothing, which may be the fault of this worker. Otherwise it refused.
    is_silence: bool,
}

/// What became of a window.
#[derive(Default)]
pub struct Dispatched {
    pub acknowledged: Vec<Event>,
    /// All the others, in their order.
    pub unsent: Vec<Event>,
    /// Those of the unsent that are to be parked.
    pub bad: Vec<BadEvent>,
    /// An outage that cut the window short.
    pub error: Option<Error>,
}

/// The topic of each aggregate type that can be sent now.
type Topics = HashMap<String, String>;

impl Dispatcher {
    pub fn new(kafka: &Kafka, source: &SourceName, mapping: &Mapping) -> Self {
        Self {
            kafka: kafka.clone(),
            source: source.clone(),
            mapping: mapping.clone(),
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

    /// Why some aggregate type is being left out, if that is because its topic did not answer.
    pub fn silence(&self) -> Option<&Error> {
        let skip = self.skipped.values().find(|skip| skip.is_silence)?;
        Some(&skip.error)
    }

    /// The same, if it is because its topic was refused.
    pub fn refusal(&self) -> Option<&Error> {
        let skip = self.skipped.values().find(|skip| !skip.is_silence)?;
        Some(&skip.error)
    }

    pub async fn dispatch(&mut self, mut events: Vec<Event>) -> Dispatched {
        let mut dispatched = Dispatched::default();
        let mut is_acknowledged = vec![false; events.len()];
        let sending = self.send(&events, &mut is_acknowledged, &mut dispatched.bad);
        dispatched.error = sending.await.err();

        let mut is_acknowledged = is_acknowledged.into_iter();
        dispatched.unsent = events
            .extract_if(.., |_| is_acknowledged.next() == Some(false))
            .collect();
        dispatched.acknowledged = events;
        dispatched
    }

    async fn send(
        &mut self,
        all: &[Event],
        is_acknowledged: &mut [bool],
        bad: &mut Vec<BadEvent>,
    ) -> Result<()> {
        let (places, topics) = self.choose(all, bad).await?;
        if places.is_empty() {
            return Ok(());
        }
        let events = Vec::from_iter(places.iter().map(|place| &all[*place]));
        crash::point("relay:after-read");

        // The sender is taken out, so that one which is dropped in mid-window is never used again.
        let sender = match self.sender.take() {
            Some(sender) => sender,
            None => Sender::new(&self.kafka, &self.mapping.headers)?,
        };
        let delivery = sender.send(&events, &topics).await;
        crash::point("relay:after-send");
        for (place, answer) in places.iter().zip(&delivery.acknowledged) {
            is_acknowledged[*place] = *answer;
        }

        if delivery.leaves_sender_usable() {
            self.sender = Some(sender);
        } else {
            self.kafka.forget_topics();
            sender.close().await?;
        }
        self.react(&delivery, &events, bad)
    }

    /// The places of the events that can be sent now, and their topics. Of the others, the first of
    /// each key goes into `bad` if it can never be sent.
    async fn choose(
        &mut self,
        events: &[Event],
        bad: &mut Vec<BadEvent>,
    ) -> Result<(Vec<usize>, Topics)> {
        let mut places = Vec::with_capacity(events.len());
        let mut topics = Topics::new();
        let mut illegal = HashMap::new();
        let mut bad_keys = HashSet::new();
        for (place, event) in events.iter().enumerate() {
            let kind = &event.aggregate_type;
            if bad_keys.contains(&event.key()) || self.skipped.contains_key(kind) {
                continue;
            }
            if !topics.contains_key(kind) && !illegal.contains_key(kind) && event.defect.is_none() {
                match self.find_topic(kind).await {
                    Ok(topic) => drop(topics.insert(kind.clone(), topic)),
                    Err(error) if error.code() == Code::IllegalTopic => {
                        drop(illegal.insert(kind, error))
                    }
                    Err(error) if error.code() == Code::MissingTopic => {
                        self.skip(kind, error, None);
                        continue;
                    }
                    Err(error) => return Err(error),
                }
            }

            bad.push(match (&event.defect, illegal.get(kind)) {
                (Some(defect), _) => BadEvent::new(event, Flaw::BadRow, defect),
                (None, Some(error)) => BadEvent::new(event, Flaw::IllegalTopic, error.message()),
                (None, None) => {
                    places.push(place);
                    continue;
                }
            });
            bad_keys.insert(event.key());
        }
        Ok((places, topics))
    }

    async fn find_topic(&self, aggregate_type: &str) -> Result<String> {
        let topic = self.topic(aggregate_type);
        if aggregate_type.is_empty() && self.mapping.routes_by_type() || !is_legal_topic(&topic) {
            let rule = "up to 249 letters, digits, dots, _ and -";
            let why = format!("{topic:?} is not a topic name: {rule}");
            return Err(Error::new(Code::IllegalTopic, why));
        }
        self.kafka.ensure_topic(&topic).await?;
        Ok(topic)
    }

    /// Acts on a delivery's trouble, and fails if that is an outage.
    fn react(
        &mut self,
        delivery: &Delivery,
        events: &[&Event],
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

        let event = events[refusal.index];
        let topic = self.topic(&event.aggregate_type);
        let code = refusal.code;
        match verdict::on_refusal(code, is_alone) {
            Verdict::Park(flaw) => {
                let detail = format!("{topic} refused its {} bytes: {code}", event.size());
                bad.push(BadEvent::new(event, flaw, detail));
            }
            Verdict::Narrow => self.window = (events.len() / 8).max(1),
            Verdict::SkipTopic => {
                let error = Error::outage(format!("Kafka topic {topic}: {code}"));
                self.skip(&event.aggregate_type, error, None);
            }
            Verdict::Outage => {
                let message = format!("Kafka (WAYPOST_KAFKA_BROKERS), topic {topic}: {code}");
                return Err(Error::outage(message).at(Dependency::Kafka));
            }
        }
        Ok(())
    }

    /// Returns the outage to report.
    fn skip_silent_topics(&mut self, delivery: &Delivery, events: &[&Event]) -> Error {
        let silence = verdict::on_silence(events, &delivery.acknowledged);
        for kind in silence.aggregate_types {
            let topic = self.topic(kind);
            let error = Error::outage(format!(
                "Kafka is not acknowledging events of topic {topic}"
            ));
            self.skip(kind, error, Some(silence.retry_in));
        }
        Error::outage("Kafka (WAYPOST_KAFKA_BROKERS) is not acknowledging events")
            .at(Dependency::Kafka)
    }

    /// `silence` is how long to leave out a topic that did not answer.
    fn skip(&mut self, aggregate_type: &str, error: Error, silence: Option<Duration>) {
        if self.warnings.insert(error.to_string()) {
            tracing::warn!(source = self.source.as_str(), "{error}");
        }
        let skip = Skip {
            until: Instant::now() + silence.unwrap_or(TOPIC_RETRY),
            error,
            is_silence: silence.is_some(),
        };
        self.skipped.insert(aggregate_type.into(), skip);
    }

    fn topic(&self, aggregate_type: &str) -> String {
        self.mapping.topic_of(aggregate_type)
    }
}
