//! The task that moves one source's events to Kafka, for as long as it holds the source's lease.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    Source,
    conveyor::Conveyor,
    ledger::{Ledger, Report, SOME_WAIT, Switch},
    log::Follower,
};
use crate::platform::{
    Code, Platform, Result,
    kafka::Kafka,
    lease::{Custody, Lease, Tenure},
    stall::Stall,
    task::{Pulse, Step, Task},
    work::{Job, Tallies},
};

const RENEW_EVERY: Duration = Duration::from_secs(1);

pub struct Relay {
    source: Arc<Source>,
    conveyor: Conveyor,
    /// `None` for a source that is read from its table.
    follower: Option<Follower>,
    ledger: Ledger,
    /// It lives with the source's records, so that the relay does not need Redis.
    lease: Lease,
    tenure: Option<Tenure>,
    switch: Switch,
    /// Why the last step failed, or what it had to leave out.
    error: Option<String>,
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
    async fn step(&mut self, pulse: &Pulse) -> Result<Step> {
        if self.stall.is_standing_back() {
            return Ok(Step::idle_ms(250));
        }

        let began = Instant::now();
        let result = match self.relay(pulse).await {
            Err(error) if error.code() == Code::Fenced => {
                // Whatever was sent and not recorded, the new holder sends again.
                tracing::warn!(source = self.source.name.as_str(), "{error}");
                self.end_tenure();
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
        Self {
            source: source.clone(),
            conveyor: Conveyor::new(source, kafka, platform.settings.outbox.retention()),
            follower: Follower::of(source),
            ledger: Ledger::of(source),
            lease: Lease::new(
                source.fence_row(),
                Custody::InRow(platform.worker_id.clone()),
            ),
            tenure: None,
            switch: Switch::Running,
            error: None,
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
        let dispatcher = &self.conveyor.dispatcher;
        let silence = dispatcher.silence().filter(|_| is_sending);
        let refusal = dispatcher.refusal().filter(|_| is_sending);
        let failure = result.as_ref().err().or(silence).map(ToString::to_string);
        self.error = failure.or(refusal.map(|error| format!("{SOME_WAIT}{error}")));

        match result {
            Err(error) => {
                self.tallies.count(&job, Some(error));
                Headway::None
            }
            Ok(Step::Idle(_)) if silence.is_some() => Headway::None,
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

    async fn relay(&mut self, pulse: &Pulse) -> Result<Step> {
        if is_due(self.asked_at, RENEW_EVERY) {
            self.keep_lease().await?;
        }
        let Some(tenure) = self.tenure.clone() else {
            return Ok(Step::idle_ms(250));
        };

        // A reading may outlast a term. If the lease lapsed then, two workers would take it from
        // each other for ever, and neither would be allowed to record what it had sent.
        let conveyor = &mut self.conveyor;
        if let Some(follower) = &mut self.follower {
            let following = follower.step(&tenure, conveyor, self.switch, pulse);
            // It has waited for the log already.
            return Ok(match self.lease.renewing(&tenure, following).await? {
                0 => Step::Idle(Duration::ZERO),
                _ => Step::Busy,
            });
        }
        if self.switch == Switch::Paused {
            return Ok(Step::idle_ms(250));
        }
        let sent = self
            .lease
            .renewing(&tenure, conveyor.drain_table(&tenure))
            .await?;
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
            None => {
                self.source.enrol().await?;
                self.tenure = self.lease.take().await?;
            }
        }
        if let Some(tenure) = self.tenure.clone() {
            self.publish_report(&tenure).await?;
        }
        self.asked_at = Some(asked_at);
        Ok(())
    }

    async fn publish_report(&mut self, tenure: &Tenure) -> Result<()> {
        let report = Report {
            sent: self.conveyor.sent,
            error: self.error.clone(),
        };
        let mut fenced = tenure.begin().await?;
        self.switch = self.ledger.report(&mut fenced, &report).await?;
        fenced.commit().await?;
        self.conveyor.sent = 0;
        Ok(())
    }

    /// Lets another worker take over at once.
    async fn hand_back(&mut self) -> Result<()> {
        if let Some(tenure) = self.end_tenure() {
            // The counters are only for show, and must not keep a rival waiting.
            let _ = self.publish_report(&tenure).await;
        }
        self.lease.release().await
    }

    fn end_tenure(&mut self) -> Option<Tenure> {
        if let Some(follower) = &mut self.follower {
            follower.close();
        }
        self.tenure.take()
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
