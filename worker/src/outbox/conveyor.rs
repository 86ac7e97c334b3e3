//! Carries a source's events to Kafka, and has what became of them recorded.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    Source,
    dispatcher::{Dispatched, Dispatcher},
    event::Event,
    reader::{Reading, Window},
    recorder::{Entry, Recorder},
};
use crate::platform::{Result, kafka::Kafka, lease::Tenure, lock::TERM};

/// How long one reading, and so one snapshot, is kept while there is a backlog.
pub const READING_LIFE: Duration = Duration::from_millis(700);

pub struct Conveyor {
    source: Arc<Source>,
    pub dispatcher: Dispatcher,
    retention: Duration,
    /// Events that were acknowledged since this was last taken.
    pub sent: u64,
}

impl Conveyor {
    pub fn new(source: &Arc<Source>, kafka: &Kafka, retention: Duration) -> Self {
        Self {
            source: source.clone(),
            dispatcher: Dispatcher::new(kafka, &source.name, &source.mapping),
            retention,
            sent: 0,
        }
    }

    pub fn recorder(&self, tenure: &Tenure) -> Recorder {
        Recorder::start(&self.source, tenure, self.retention)
    }

    pub async fn dispatch(&mut self, events: Vec<Event>) -> Dispatched {
        let dispatched = self.dispatcher.dispatch(events).await;
        let count = dispatched.acknowledged.len() as u64;
        self.sent += count;
        let source = self.source.name.to_string();
        metrics::counter!("waypost_outbox_sent_total", "source" => source).increment(count);
        dispatched
    }

    /// Sends one reading of the table, and returns how many of its events were acknowledged or
    /// parked.
    pub async fn drain_table(&mut self, tenure: &Tenure) -> Result<usize> {
        let mut recorder = self.recorder(tenure);
        let sending = self.send_reading(tenure, &mut recorder).await;
        // All must be recorded before the next reading starts, or it would send them again.
        recorder.finish().await?;
        sending
    }

    /// While a window is with Kafka, those before it are being recorded and the one after it is
    /// being fetched. That one is sent only if this one was acknowledged whole.
    async fn send_reading(&mut self, tenure: &Tenure, recorder: &mut Recorder) -> Result<usize> {
        let started = Instant::now();
        let mut reading = Reading::open(&self.source, &self.dispatcher.skipped_types()).await?;
        let mut asked = self.dispatcher.window();
        let mut window = reading.next(asked).await?;
        let mut done = 0;

        while !window.events.is_empty() {
            // After a freeze, a successor may have sent newer events of these keys.
            if started.elapsed() > TERM / 2 {
                tenure.begin().await?;
            }
            let size = window.events.len();
            if window.heavy {
                self.dispatcher.narrow_to(size);
            }
            let goes_on = size == asked && !window.heavy && started.elapsed() < READING_LIFE;
            asked = self.dispatcher.window();
            let fetch = async {
                if goes_on {
                    reading.next(asked).await
                } else {
                    Ok(Window::default())
                }
            };
            // The fetch is polled first, so that PostgreSQL works while the events are enqueued.
            let (fetched, dispatched) = tokio::join!(biased; fetch, self.dispatch(window.events));

            let entry = Entry {
                sent: dispatched.acknowledged,
                bad: dispatched.bad,
                ..Entry::default()
            };
            if !entry.sent.is_empty() || !entry.bad.is_empty() {
                done += entry.sent.len() + entry.bad.len();
                recorder.record(entry).await?;
            }
            if let Some(error) = dispatched.error {
                return Err(error);
            }
            if !dispatched.unsent.is_empty() {
                break;
            }
            window = fetched?;
        }
        Ok(done)
    }
}
