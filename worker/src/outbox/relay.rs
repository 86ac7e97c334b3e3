//! The task that moves one source's events to Kafka, for as long as it holds the source's lease.

use std::{
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::{task::JoinSet, time::timeout};

use super::{
    Source,
    dispatcher::{Dispatched, Dispatcher},
    event::{BadEvent, Event},
    ledger::{Ledger, Report, Switch},
    reader::{TableReader, Window},
};
use crate::platform::{
    Code, Platform, Result,
    kafka::Kafka,
    lease::{Custody, FenceRow, Lease, Tenure},
    task::{Pulse, Step, Task},
};

const RENEW_EVERY: Duration = Duration::from_secs(1);
const PRUNE_EVERY: Duration = Duration::from_secs(5);
/// How long one reading, and so one snapshot, is kept while there is a backlog.
const READING_LIFE: Duration = Duration::from_millis(700);
/// How many windows are recorded at once. A fenced transaction takes several round trips, and with
/// fewer than this the next window waits for them.
const MOST_RECORDINGS: usize = 3;
/// A source that hangs is an outage, and must not look like a stuck worker.
const LONGEST_STEP: Duration = Duration::from_secs(45);
/// The fault may be this worker's alone, such as its route to Kafka, so another gets a turn.
const TURN_WHILE_FAILING: Duration = Duration::from_secs(12);
const LONGEST_HAND_BACK: Duration = Duration::from_secs(5);

pub struct Relay {
    source: Arc<Source>,
    reader: TableReader,
    dispatcher: Dispatcher,
    ledger: Ledger,
    retention: Duration,
    /// It lives in the source's database, so that the relay does not need Redis.
    lease: Lease,
    tenure: Option<Tenure>,
    switch: Switch,
    report: Report,
    asked_at: Option<Instant>,
    pruned_at: Option<Instant>,
    last_event_at: Instant,
    failing_since: Option<Instant>,
}

impl Task for Relay {
    async fn step(&mut self, _: &Pulse) -> Result<Step> {
        let result = match timeout(LONGEST_STEP, self.relay()).await {
            Ok(Ok(step)) => Ok(step),
            Ok(Err(error)) if error.code() == Code::Fenced => {
                // Whatever was sent and not recorded, the new holder sends again.
                tracing::warn!(source = self.source.name.as_str(), "{error}");
                self.tenure = None;
                Ok(Step::idle_ms(250))
            }
            Ok(Err(error)) => Err(self.source.blame(error)),
            Err(_) => Err(self.source.silence()),
        };

        let error = result.as_ref().err().or(self.dispatcher.skip_reason());
        self.report.error = error.map(ToString::to_string);

        if result.is_ok() {
            self.failing_since = None;
        } else if self
            .failing_since
            .get_or_insert_with(Instant::now)
            .elapsed()
            > TURN_WHILE_FAILING
        {
            self.failing_since = None;
            // If this fails too, the lease lapses.
            let _ = timeout(LONGEST_HAND_BACK, self.hand_back()).await;
        }
        result
    }

    async fn finish(mut self) {
        if let Err(error) = self.hand_back().await {
            let error = self.source.blame(error);
            let source = self.source.name.as_str();
            tracing::warn!(source, "{error}; the lease is left to lapse");
        }
    }
}

impl Relay {
    pub fn new(platform: &Platform, source: &Arc<Source>, kafka: &Kafka) -> Self {
        let row = FenceRow {
            db: source.db.clone(),
            table: source.table.fill("{relay}"),
            // The table has exactly one row.
            condition: "true".into(),
            work: source.job().to_string(),
        };
        let retention_secs = platform.settings.outbox.retention_hours * 3600.0;
        Self {
            source: source.clone(),
            reader: TableReader::new(source),
            dispatcher: Dispatcher::new(kafka, &source.name, &source.topic_prefix),
            ledger: Ledger::of(source),
            retention: Duration::from_secs_f64(retention_secs),
            lease: Lease::new(row, Custody::InRow(platform.worker_id.clone())),
            tenure: None,
            switch: Switch::Running,
            report: Report::default(),
            asked_at: None,
            pruned_at: None,
            last_event_at: Instant::now(),
            failing_since: None,
        }
    }

    async fn relay(&mut self) -> Result<Step> {
        if is_due(self.asked_at, RENEW_EVERY) {
            self.keep_lease().await?;
        }
        let (Some(tenure), Switch::Running) = (self.tenure.clone(), self.switch) else {
            return Ok(Step::idle_ms(250));
        };

        if is_due(self.pruned_at, PRUNE_EVERY) {
            let mut fenced = tenure.begin().await?;
            self.ledger.prune(&mut fenced, self.retention).await?;
            fenced.commit().await?;
            self.pruned_at = Some(Instant::now());
        }

        // A reading may outlast a term. If the lease lapsed then, two workers would take it from
        // each other for ever, and neither would be allowed to record what it had sent.
        let lease = self.lease.clone();
        let read = tokio::select! {
            read = self.drain(&tenure) => read?,
            lost = lease.keep_renewing(&tenure) => return Err(lost),
        };
        if read > 0 {
            self.last_event_at = Instant::now();
        }
        Ok(pace(read, self.last_event_at.elapsed()))
    }

    /// Takes or renews the lease, and publishes the counters with it.
    async fn keep_lease(&mut self) -> Result<()> {
        let asked_at = Instant::now();
        match &self.tenure {
            Some(tenure) => self.lease.renew(tenure, "").await?,
            None => self.tenure = self.lease.take().await?,
        }
        if let Some(tenure) = self.tenure.clone() {
            self.publish_report(&tenure).await?;
        }
        self.asked_at = Some(asked_at);
        Ok(())
    }

    async fn publish_report(&mut self, tenure: &Tenure) -> Result<()> {
        let mut fenced = tenure.begin().await?;
        self.switch = self.ledger.report(&mut fenced, &self.report).await?;
        fenced.commit().await?;
        self.report.sent = 0;
        Ok(())
    }

    /// Lets another worker take over at once. This one does not ask again for a second.
    async fn hand_back(&mut self) -> Result<()> {
        self.asked_at = Some(Instant::now());
        if let Some(tenure) = self.tenure.take() {
            // The counters are only for show, and must not keep a rival waiting.
            let _ = self.publish_report(&tenure).await;
        }
        self.lease.release().await
    }

    /// Sends one reading, and returns how many events it read.
    ///
    /// While a window is with Kafka, those before it are being recorded and the one after it is
    /// being fetched. That one is sent only if this one was acknowledged whole.
    async fn drain(&mut self, tenure: &Tenure) -> Result<usize> {
        let mut reading = self.reader.open(&self.dispatcher.skipped_types()).await?;
        let started = Instant::now();
        let mut asked = self.dispatcher.window();
        let mut window = reading.next(asked).await?;
        let mut read = 0;
        let mut last = Dispatched::default();
        let mut recordings = JoinSet::new();

        while !window.events.is_empty() {
            let size = window.events.len();
            read += size;
            if window.heavy {
                self.dispatcher.narrow_to(size);
            }
            let goes_on = size == asked && !window.heavy && started.elapsed() < READING_LIFE;
            asked = self.dispatcher.window();

            recordings.spawn(self.record_sent(tenure, mem::take(&mut last.acknowledged)));
            let fetch = async {
                if goes_on {
                    reading.next(asked).await
                } else {
                    Ok(Window::default())
                }
            };
            // The fetch is polled first, so that PostgreSQL works while the events are enqueued.
            let fetched;
            (fetched, last) = tokio::join!(biased; fetch, self.dispatcher.dispatch(window.events));
            self.count_sent(last.acknowledged.len());

            // If a recording fails, its events are read and sent again: a repeat, and no loss.
            if recordings.len() >= MOST_RECORDINGS
                && let Some(recorded) = recordings.join_next().await
            {
                recorded??;
            }
            if last.acknowledged.len() < size {
                break;
            }
            window = fetched?;
        }
        drop(reading);

        // All must be recorded before the next reading starts, or it would send them again.
        self.record_sent(tenure, last.acknowledged).await?;
        while let Some(recorded) = recordings.join_next().await {
            recorded??;
        }
        self.park(tenure, &last.bad).await?;
        match last.error {
            Some(error) => Err(error),
            None => Ok(read),
        }
    }

    /// Moves the reader past the events and writes them in the ledger, in one transaction.
    fn record_sent(
        &self,
        tenure: &Tenure,
        events: Vec<Event>,
    ) -> impl Future<Output = Result<()>> + use<> {
        let tenure = tenure.clone();
        let reader = self.reader.clone();
        let ledger = self.ledger.clone();
        let retention = self.retention;
        async move {
            if events.is_empty() {
                return Ok(());
            }
            let mut fenced = tenure.begin().await?;
            reader.advance(&mut fenced, &events).await?;
            ledger.record_sent(&mut fenced, &events, retention).await?;
            fenced.commit().await
        }
    }

    async fn park(&self, tenure: &Tenure, bad: &[BadEvent]) -> Result<()> {
        if bad.is_empty() {
            return Ok(());
        }
        let mut fenced = tenure.begin().await?;
        for event in bad {
            self.ledger.park(&mut fenced, event).await?;
        }
        fenced.commit().await
    }

    fn count_sent(&mut self, count: usize) {
        self.report.sent += count as u64;
        let source = self.source.name.to_string();
        metrics::counter!("waypost_outbox_sent_total", "source" => source).increment(count as u64);
    }
}

fn is_due(last: Option<Instant>, period: Duration) -> bool {
    last.is_none_or(|at| at.elapsed() >= period)
}

/// When to read again, after a reading of `read` events.
fn pace(read: usize, quiet_for: Duration) -> Step {
    const SHORTEST_WAIT: Duration = Duration::from_millis(3);
    const LONGEST_WAIT: Duration = Duration::from_millis(100);
    match read {
        // Writers send no NOTIFY, which would slow their commits. So a source is polled, and ever
        // more lazily while it is quiet.
        0 => Step::Idle((quiet_for / 20).clamp(SHORTEST_WAIT, LONGEST_WAIT)),
        1..50 => Step::Rest(SHORTEST_WAIT),
        _ => Step::Busy,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quiet_source_is_polled_ever_more_lazily_up_to_a_limit() {
        let after = |quiet_ms| pace(0, Duration::from_millis(quiet_ms));
        assert_eq!(after(0), Step::idle_ms(3));
        assert_eq!(after(1000), Step::idle_ms(50));
        assert_eq!(after(3_600_000), Step::idle_ms(100));
        assert_eq!(pace(3000, Duration::ZERO), Step::Busy);
    }
}
