//! Turns the measurements of a source into its status, with rates and an outlook.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use waypost_shared::queues::SourceStatus;

use super::{Source, ledger::SOME_WAIT, status::Measurement};
use crate::feeds::LogMeter;

const RATE_SPAN: Duration = Duration::from_secs(10);
const SAMPLE_EVERY: Duration = Duration::from_millis(500);

/// Remembers recent measurements of one source, to turn totals into rates.
#[derive(Default)]
pub struct Meter {
    samples: VecDeque<Sample>,
    log: LogMeter,
}

#[derive(Clone, Copy)]
struct Sample {
    at: Instant,
    backlog: i64,
    sent: i64,
}

#[derive(Debug, PartialEq)]
struct Rates {
    in_per_sec: f64,
    out_per_sec: f64,
}

impl Meter {
    pub fn status(&mut self, source: &Source, mut measured: Measurement) -> SourceStatus {
        let log = measured.log.take();
        if let Some(log) = &log
            && let Some(unread) = self.log.unread(Instant::now(), &log.lag, log.seq)
        {
            // What is in the table was written before what is still in the log.
            measured.backlog += unread.events;
            measured.oldest_age_secs.get_or_insert(unread.age_secs);
            measured.waiting_secs.get_or_insert(unread.age_secs);
        } else if log.is_none() && source.is_feed() {
            // A feed that has not begun must not read as caught up.
            measured.backlog += 1;
        }

        let rates = self.rates(Sample {
            at: Instant::now(),
            backlog: measured.backlog,
            sent: measured.sent,
        });
        SourceStatus {
            name: source.name.to_string(),
            reachable: true,
            backlog: measured.backlog as u64,
            oldest_age_secs: measured.oldest_age_secs,
            waiting_secs: measured.waiting_secs,
            in_per_sec: rates.in_per_sec,
            out_per_sec: rates.out_per_sec,
            drain_secs: rates.drain_secs(measured.backlog),
            parked: measured.parked as u64,
            paused: measured.paused,
            holder: measured.holder,
            lease_since: measured.lease_since,
            lease_until: measured.lease_until,
            partly_failing: measured
                .last_error
                .as_ref()
                .is_some_and(|it| it.starts_with(SOME_WAIT)),
            log_lag_bytes: log.as_ref().map(|log| log.lag.bytes),
            slot_retained_bytes: log.as_ref().and_then(|log| log.lag.retained_bytes),
            position: log.map(|log| log.position),
            last_error: measured.last_error,
            error_since: measured.error_since,
        }
    }

    fn rates(&mut self, now: Sample) -> Rates {
        while self.samples.len() > 1 && now.at - self.samples[0].at > RATE_SPAN {
            self.samples.pop_front();
        }
        let latest = self.samples.back();
        if latest.is_none_or(|latest| now.at - latest.at >= SAMPLE_EVERY) {
            self.samples.push_back(now);
        }

        let earliest = self.samples[0];
        let seconds = (now.at - earliest.at).as_secs_f64().max(1.0);
        let went_out = (now.sent - earliest.sent).max(0);
        // What came in is what went out, plus what the backlog grew by.
        let came_in = (went_out + now.backlog - earliest.backlog).max(0);
        Rates {
            in_per_sec: came_in as f64 / seconds,
            out_per_sec: went_out as f64 / seconds,
        }
    }
}

impl Rates {
    /// `None` if the backlog is not shrinking.
    fn drain_secs(&self, backlog: i64) -> Option<f64> {
        if backlog == 0 {
            return Some(0.0);
        }
        let gain = self.out_per_sec - self.in_per_sec;
        (gain > 0.0).then(|| backlog as f64 / gain)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rates_over_two_seconds(backlog_after: i64, sent: i64) -> Rates {
        let at = Instant::now();
        let mut meter = Meter::default();
        meter.rates(Sample {
            at,
            backlog: 1000,
            sent: 0,
        });
        meter.rates(Sample {
            at: at + Duration::from_secs(2),
            backlog: backlog_after,
            sent,
        })
    }

    #[test]
    fn a_shrinking_backlog_drains_at_the_difference_of_the_rates() {
        let rates = rates_over_two_seconds(800, 600);
        assert_eq!(
            rates,
            Rates {
                in_per_sec: 200.0,
                out_per_sec: 300.0
            }
        );
        assert_eq!(rates.drain_secs(800), Some(8.0));
    }

    #[test]
    fn a_growing_backlog_has_no_time_to_drain() {
        assert_eq!(rates_over_two_seconds(1200, 600).drain_secs(1200), None);
    }
}
