//! Hands a window of events to Kafka, and finds out which were acknowledged.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use rdkafka::{
    ClientContext,
    config::RDKafkaLogLevel,
    error::{KafkaError, RDKafkaErrorCode},
    message::{Header, OwnedHeaders},
    producer::{
        BaseRecord, DeliveryResult, Producer, ProducerContext, PurgeConfig, ThreadedProducer,
    },
};
use tokio::sync::Notify;

use super::reading::Event;
use crate::platform::{
    Result,
    kafka::{Kafka, Quiet},
};

/// With no acknowledgement for this long, the broker counts as down. It is shorter than the lease.
const PATIENCE: Duration = Duration::from_secs(7);

#[derive(Default)]
struct Tally {
    acknowledged: Vec<bool>,
    waiting: usize,
    /// The failure of the earliest event that failed for a reason of its own.
    failure: Option<(usize, RDKafkaErrorCode)>,
}

#[derive(Clone, Default)]
struct Reports {
    tally: Arc<Mutex<Tally>>,
    settled: Arc<Notify>,
}

impl Reports {
    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn record(&self, index: usize, failure: Option<RDKafkaErrorCode>) {
        use RDKafkaErrorCode::{Fatal, PurgeInflight, PurgeQueue};
        let mut tally = self.tally();
        tally.acknowledged[index] = failure.is_none();
        tally.waiting -= 1;
        if let Some(code) =
            failure.filter(|code| !matches!(code, PurgeQueue | PurgeInflight | Fatal))
            && tally.failure.is_none_or(|(first, _)| index < first)
        {
            tally.failure = Some((index, code));
        }
        if tally.waiting == 0 {
            self.settled.notify_one();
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
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, index: usize) {
        self.record(index, result.as_ref().err().map(|(error, _)| code(error)));
    }
}

fn code(error: &KafkaError) -> RDKafkaErrorCode {
    error
        .rdkafka_error_code()
        .unwrap_or(RDKafkaErrorCode::Unknown)
}

pub struct Delivery {
    /// For each event given.
    pub acknowledged: Vec<bool>,
    pub trouble: Option<Trouble>,
}

pub enum Trouble {
    /// The client would not take this event. Nothing after it was tried, and the sender is still good.
    Refused(usize, RDKafkaErrorCode),
    /// The broker refused the batch that starts with this event. The sender is spent.
    Failed(usize, RDKafkaErrorCode),
    /// No answer. The sender is spent.
    Silence,
}

pub struct Sender {
    producer: ThreadedProducer<Reports>,
    reports: Reports,
}

impl Sender {
    pub fn new(kafka: &Kafka) -> Result<Self> {
        let reports = Reports::default();
        Ok(Self {
            producer: kafka
                .producer_config()
                .create_with_context(reports.clone())?,
            reports,
        })
    }

    /// `topic` gives the topic for an aggregate type.
    pub async fn send<'a>(&self, events: &[Event], topic: impl Fn(&str) -> &'a str) -> Delivery {
        *self.reports.tally() = Tally {
            acknowledged: vec![false; events.len()],
            waiting: events.len(),
            failure: None,
        };
        let mut refused = None;
        for (index, event) in events.iter().enumerate() {
            if let Err(error) = self.enqueue(index, event, topic(&event.aggregatetype)) {
                refused = Some(Trouble::Refused(index, code(&error)));
                self.reports.tally().waiting -= events.len() - index;
                break;
            }
        }
        let settled = async {
            while self.reports.tally().waiting > 0 {
                self.reports.settled.notified().await;
            }
        };
        let answered = tokio::time::timeout(PATIENCE, settled).await.is_ok();
        let tally = self.reports.tally();
        let tried = if let Some(Trouble::Refused(index, _)) = refused {
            index
        } else {
            events.len()
        };
        let trouble = match tally.failure {
            Some((index, code)) => Some(Trouble::Failed(index, code)),
            None if !answered || tally.acknowledged[..tried].contains(&false) => {
                Some(Trouble::Silence)
            }
            None => refused,
        };
        Delivery {
            acknowledged: tally.acknowledged.clone(),
            trouble,
        }
    }

    fn enqueue(&self, index: usize, event: &Event, topic: &str) -> Result<(), KafkaError> {
        let headers = OwnedHeaders::new_with_capacity(3)
            .insert(Header {
                key: "id",
                value: Some(&event.id),
            })
            .insert(Header {
                key: "type",
                value: event.kind.as_ref(),
            })
            .insert(Header {
                key: "sequence",
                value: Some(&event.seq.to_string()),
            });
        let mut record =
            BaseRecord::<str, str, usize>::with_opaque_to(topic, index).headers(headers);
        (record.key, record.payload) = (event.aggregateid.as_deref(), event.payload.as_deref());
        self.producer.send(record).map_err(|(error, _)| error)
    }

    /// Drops whatever is still queued. Closing a client blocks, so it happens off the runtime.
    pub async fn close(self) -> Result<()> {
        let closing = tokio::task::spawn_blocking(move || {
            self.producer
                .purge(PurgeConfig::default().queue().inflight())
        });
        Ok(closing.await?)
    }
}
