//! The task that moves one source's events to Kafka, for as long as it holds the source's lease.

use std::{
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::task::JoinSet;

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
    stall::Stall,
    task::{Pulse, Step, Task},
    work::{Job, Tallies},
};

const RENEW_EVERY: Duration = Duration::from_secs(1);

/// How long one reading, and so one snapshot, is kept while there is a backlog.
const READING_LIFE: Duration = Duration::from_millis(700);
/// How many windows are recorded at once. A fenced transaction takes several round trips, and with
/// fewer than this the next window waits for them.
pub(super) const MOST_RECORDINGS: usize = 3;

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

    last_event_at: Instant,
    stall: Stall,
    tallies: Tallies,
}

/// What a step came to.
#[derive(PartialEq)]
enum Headway {
    Made,
    NotNeeded,
    None,
}

impl Task for Relay {
    async fn step(&mut self, _: &Pulse) -> Result<Step> {
        if self.stall.is_standing_back() {
            return Ok(Step::idle_ms(250));
        }

        let began = Instant::now();
        let result = match self.relay().await {
            Err(error) if error.code() == Code::Fenced => {
                // Whatever was sent and not recorded, the new holder sends again.
                tracing::warn!(source = self.source.name.as_str(), "{error}");
                self.tenure = None;
                Ok(Step::idle_ms(250))
            }
            result => result.map_err(|error| self.source.blame(error)),
        };

        if self.judge(&result) == Headway::None {
            if self.stall.calls_for_giving_way(began) {
                // If this fails too, the lease lapses.
                let _ = self.hand_back().await;
            }
        } else {
            self.stall.end();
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

        Self {
            source: source.clone(),
            reader: TableReader::new(source),
            dispatcher: Dispatcher::new(kafka, &source.name, &source.topic_prefix),
            ledger: Ledger::of(source),
            retention: platform.settings.outbox.retention(),
            lease: Lease::new(row, Custody::InRow(platform.worker_id.clone())),
            tenure: None,
            switch: Switch::Running,
            report: Report::default(),
            asked_at: None,

            last_event_at: Instant::now(),
            stall: Stall::default(),
            tallies: platform.tallies.clone(),
        }
    }

    /// Tells the tally and the source's row how a step went.
    fn judge(&mut self, result: &Result<Step>) -> Headway {
        let job = Job::Relay(self.source.name.clone());
        // A step that leaves a silent topic out reads nothing, and must not pass for idle.
        let is_sending = self.tenure.is_some() && self.switch == Switch::Running;
        let skip_reason = self.dispatcher.skip_reason().filter(|_| is_sending);
        let error = result.as_ref().err().or(skip_reason);
        self.report.error = error.map(ToString::to_string);

        match result {
            Err(error) => {
                self.tallies.count(&job, Some(error));
                Headway::None
            }
            Ok(Step::Idle(_)) if skip_reason.is_some() => Headway::None,
            Ok(Step::Idle(_)) => {
                self.tallies.found_idle(&job);
                Headway::NotNeeded
            }
            Ok(Step::Busy | Step::Rest(_)) => {
                self.tallies.count(&job, None);
                Headway::Made
            }
        }
    }

    async fn relay(&mut self) -> Result<Step> {
        if is_due(self.asked_at, RENEW_EVERY) {
            self.keep_lease().await?;
        }
        let (Some(tenure), Switch::Running) = (self.tenure.clone(), self.switch) else {
            return Ok(Step::idle_ms(250));
        };

        // A reading may outlast a term. If the lease lapsed then, two workers would take it from
        // each other for ever, and neither would be allowed to record what it had sent.
        let lease = self.lease.clone();
        let sent = lease.renewing(&tenure, self.drain(&tenure)).await?;
        if sent > 0 {
            self.last_event_at = Instant::now();
        }
        Ok(pace(sent, self.last_event_at.elapsed()))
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

    /// Lets another worker take over at once.
    async fn hand_back(&mut self) -> Result<()> {
        if let Some(tenure) = self.tenure.take() {
            // The counters are only for show, and must not keep a rival waiting.
            let _ = self.publish_report(&tenure).await;
        }
        self.lease.release().await
    }

    /// Sends one reading, and returns how many of its events were acknowledged or parked.
    ///
    /// While a window is with Kafka, those before it are being recorded and the one after it is
    /// being fetched. That one is sent only if this one was acknowledged whole.
    async fn drain(&mut self, tenure: &Tenure) -> Result<usize> {
        let mut reading = self.reader.open(&self.dispatcher.skipped_types()).await?;
        let started = Instant::now();
        let mut asked = self.dispatcher.window();
        let mut window = reading.next(asked).await?;
        let mut sent = 0;
        let mut last = Dispatched::default();
        let mut recordings = JoinSet::new();

        while !window.events.is_empty() {
            let size = window.events.len();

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
            sent += last.acknowledged.len();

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
            None => Ok(sent + last.bad.len()),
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

/// When to read again, after a reading that sent this many events.
fn pace(sent: usize, quiet_for: Duration) -> Step {
    const SHORTEST_WAIT: Duration = Duration::from_millis(3);
    const LONGEST_WAIT: Duration = Duration::from_millis(100);
    match sent {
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
