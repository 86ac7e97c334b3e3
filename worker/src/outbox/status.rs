//! How a source is doing, measured from any worker without counting a large table.

use std::collections::VecDeque;

use sqlx::FromRow;
use waypost_shared::{Instant, queues::SourceStatus};

use super::Source;
use crate::platform::Result;

const EXACT_UP_TO: i64 = 10_000;
const RATE_SPAN_SECS: f64 = 10.0;

#[derive(FromRow)]
struct Reading {
    counted: i64,
    spread: Option<i64>,
    oldest_age_secs: Option<f64>,
    parked: i64,
    paused: bool,
    holder: Option<String>,
    lease_since: Option<Instant>,
    lease_until: Option<Instant>,
    sent: i64,
    last_error: Option<String>,
    error_since: Option<Instant>,
}

/// Remembers recent readings of one source, to turn totals into rates.
#[derive(Default)]
pub struct Meter {
    /// When, the backlog, and the total sent.
    samples: VecDeque<(std::time::Instant, i64, i64)>,
}

impl Source {
    /// The status without its rates, and the total ever sent.
    pub async fn status(&self) -> Result<(SourceStatus, i64)> {
        let reading = self.rows::<Reading>(
            "SELECT (SELECT count(*) FROM (SELECT FROM {outbox} ORDER BY seq LIMIT $1) AS head) AS counted,
                    (SELECT max(seq) FROM {outbox}) - (SELECT seq FROM {outbox} ORDER BY seq OFFSET $1 - 1 LIMIT 1) AS spread,
                    (SELECT extract(epoch FROM clock_timestamp() - written_at)::float8 FROM {outbox} ORDER BY seq LIMIT 1)
                        AS oldest_age_secs,
                    (SELECT count(*) FROM {parked}) AS parked, paused,
                    CASE WHEN lease_until > now() THEN holder END AS holder,
                    lease_since, lease_until, sent, last_error, error_since
             FROM {relay}",
        );
        let reading = reading
            .bind(EXACT_UP_TO)
            .fetch_one(&self.db.pool)
            .await
            .map_err(|error| self.failed(error))?;
        let backlog = reading.counted + reading.spread.unwrap_or(0);
        let status = SourceStatus {
            name: self.name.clone(),
            reachable: true,
            backlog: backlog as u64,
            oldest_age_secs: reading.oldest_age_secs,
            parked: reading.parked as u64,
            paused: reading.paused,
            holder: reading.holder,
            lease_since: reading.lease_since,
            lease_until: reading.lease_until,
            last_error: reading.last_error,
            error_since: reading.error_since,
            ..SourceStatus::default()
        };
        Ok((status, reading.sent))
    }
}

impl Meter {
    pub fn with_rates(&mut self, status: SourceStatus, sent: i64) -> SourceStatus {
        let (in_per_sec, out_per_sec) = self.rates(status.backlog as i64, sent);
        let drain_secs = match status.backlog {
            0 => Some(0.0),
            backlog => {
                (out_per_sec > in_per_sec).then(|| backlog as f64 / (out_per_sec - in_per_sec))
            }
        };
        SourceStatus {
            in_per_sec,
            out_per_sec,
            drain_secs,
            ..status
        }
    }

    /// Events a second, in and out. What came in is what went out plus what the backlog grew by.
    fn rates(&mut self, backlog: i64, sent: i64) -> (f64, f64) {
        while self.samples.len() > 1 && self.samples[0].0.elapsed().as_secs_f64() > RATE_SPAN_SECS {
            self.samples.pop_front();
        }
        if self
            .samples
            .back()
            .is_none_or(|(at, ..)| at.elapsed().as_millis() >= 500)
        {
            self.samples
                .push_back((std::time::Instant::now(), backlog, sent));
        }
        let (at, earlier_backlog, earlier_sent) = self.samples[0];
        let (seconds, out) = (
            at.elapsed().as_secs_f64().max(1.0),
            (sent - earlier_sent).max(0),
        );
        (
            (out + backlog - earlier_backlog).max(0) as f64 / seconds,
            out as f64 / seconds,
        )
    }
}
