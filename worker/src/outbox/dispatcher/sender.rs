//! Hands a window of events to a Kafka producer, and counts its delivery reports.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use rdkafka::{
    ClientContext,
    config::RDKafkaLogLevel,
    error::{KafkaError, RDKafkaErrorCode as KafkaCode},
    message::{Header, OwnedHeaders},
    producer::{
        BaseRecord, DeliveryResult, Producer, ProducerContext, PurgeConfig, ThreadedProducer,
    },
};
use tokio::sync::Notify;

use super::Topics;
use crate::{
    outbox::{event::Event, mapping},
    platform::{
        Result,
        kafka::{Kafka, Quiet},
    },
};

/// With no acknowledgement for this long, the broker counts as down. It is shorter than the lease.
const PATIENCE: Duration = Duration::from_secs(7);

pub struct Sender {
    producer: ThreadedProducer<Reports>,
    reports: Reports,
    headers: Vec<mapping::Header>,
}

pub struct Delivery {
    /// One answer for each event given.
    pub acknowledged: Vec<bool>,
    pub trouble: Option<Trouble>,
}

#[derive(Clone, Copy)]
pub enum Trouble {
    /// The client would not take this event, and nothing after it was tried.
    RefusedByClient(Refusal),
    /// The broker refused the batch that starts with this event.
    RefusedByBroker(Refusal),
    Silence,
}

#[derive(Clone, Copy)]
pub struct Refusal {
    /// The event's place in the window.
    pub index: usize,
    pub code: KafkaCode,
}

impl Delivery {
    /// A producer that has failed a message must send no more, or a later one could pass it.
    pub fn leaves_sender_usable(&self) -> bool {
        match self.trouble {
            None => true,
            Some(Trouble::RefusedByClient(refusal)) => {
                refusal.code == KafkaCode::MessageSizeTooLarge
            }
            Some(Trouble::RefusedByBroker(_) | Trouble::Silence) => false,
        }
    }
}

impl Sender {
    pub fn new(kafka: &Kafka, headers: &[mapping::Header]) -> Result<Self> {
        let reports = Reports::default();
        let producer = kafka
            .producer_config()
            .create_with_context(reports.clone())?;
        Ok(Self {
            producer,
            reports,
            headers: headers.into(),
        })
    }

    pub async fn send(&self, events: &[&Event], topics: &Topics) -> Delivery {
        *self.reports.tally.lock() = Tally {
            acknowledged: vec![false; events.len()],
            waiting: events.len(),
            first_failure: None,
        };

        let refused = self.enqueue_all(events, topics).err();
        let tried = refused.map_or(events.len(), |refusal| refusal.index);
        self.reports.tally.lock().waiting -= events.len() - tried;
        // Running out of patience shows below, as events that were not acknowledged.
        let _ = tokio::time::timeout(PATIENCE, self.reports.settled()).await;

        let tally = self.reports.tally.lock();
        let trouble = match tally.first_failure {
            Some(refusal) => Some(Trouble::RefusedByBroker(refusal)),
            None if tally.acknowledged[..tried].contains(&false) => Some(Trouble::Silence),
            None => refused.map(Trouble::RefusedByClient),
        };
        Delivery {
            acknowledged: tally.acknowledged.clone(),
            trouble,
        }
    }

    /// Stops at the first event that the client refuses.
    fn enqueue_all(&self, events: &[&Event], topics: &Topics) -> Result<(), Refusal> {
        for (index, event) in events.iter().enumerate() {
            let topic = &topics[&event.aggregate_type];
            let mut record = BaseRecord::<str, [u8], usize>::with_opaque_to(topic, index);
            record.key = event.aggregate_id.as_deref();
            record.payload = event.value();
            record.headers = Some(headers(event, &self.headers));
            if let Err((error, _)) = self.producer.send(record) {
                let code = code_of(&error);
                return Err(Refusal { index, code });
            }
        }
        Ok(())
    }

    /// Drops whatever is still queued. Closing a client blocks, so it happens off the runtime.
    pub async fn close(self) -> Result<()> {
        let everything = PurgeConfig::default().queue().inflight();
        tokio::task::spawn_blocking(move || self.producer.purge(everything)).await?;
        Ok(())
    }
}

/// A mapped header takes the place of a usual one of its name. One whose column is NULL is left out.
fn headers(event: &Event, mapped: &[mapping::Header]) -> OwnedHeaders {
    let sequence = event.seq.to_string();
    let usual = [
        Some(("id", Some(event.id.as_str()))),
        (!event.is_untyped).then_some(("type", event.kind.as_deref())),
        Some(("sequence", Some(&sequence))),
    ];
    let usual = usual.into_iter().flatten();
    let usual = usual.filter(|(key, _)| !mapped.iter().any(|header| header.name == *key));
    let others = mapped
        .iter()
        .map(|it| (it.name.as_str(), event.extra(&it.column)));

    let mut headers = OwnedHeaders::new_with_capacity(3 + mapped.len());
    for (key, value) in usual.chain(others.filter(|(_, value)| value.is_some())) {
        headers = headers.insert(Header { key, value });
    }
    headers
}

fn code_of(error: &KafkaError) -> KafkaCode {
    error.rdkafka_error_code().unwrap_or(KafkaCode::Unknown)
}

/// The producer's context, which its polling thread calls with each delivery report.
#[derive(Clone, Default)]
struct Reports {
    tally: Arc<Mutex<Tally>>,
    all_in: Arc<Notify>,
}

#[derive(Default)]
struct Tally {
    acknowledged: Vec<bool>,
    waiting: usize,
    /// The earliest event that failed for a reason of its own.
    first_failure: Option<Refusal>,
}

impl Reports {
    async fn settled(&self) {
        while self.tally.lock().waiting > 0 {
            self.all_in.notified().await;
        }
    }
}

impl Tally {
    fn note_failure(&mut self, refusal: Refusal) {
        // These only say that the producer gave up because of another event.
        let is_aftermath = matches!(
            refusal.code,
            KafkaCode::PurgeQueue | KafkaCode::PurgeInflight | KafkaCode::Fatal
        );
        let is_earliest = self
            .first_failure
            .is_none_or(|first| refusal.index < first.index);
        if is_earliest && !is_aftermath {
            self.first_failure = Some(refusal);
        }
    }
}

impl ClientContext for Reports {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        Quiet.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        Quiet.error(error, reason);
    }
}

impl ProducerContext for Reports {
    /// The event's place in the window.
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, index: usize) {
        let mut tally = self.tally.lock();
        match result {
            Ok(_) => tally.acknowledged[index] = true,
            Err((error, _)) => tally.note_failure(Refusal {
                index,
                code: code_of(error),
            }),
        }
        tally.waiting -= 1;
        if tally.waiting == 0 {
            self.all_in.notify_one();
        }
    }
}
