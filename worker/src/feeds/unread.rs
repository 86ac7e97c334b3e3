//! Estimates what waits in a log, which cannot be counted without reading it.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use super::Lag;

/// A position is stored about once a second, and other tables keep the log growing. So a feed is
/// behind only once it has not reached, within this time, what was then the log's end.
const GRACE: Duration = Duration::from_secs(3);
const MOST_ENDS: usize = 600;

#[derive(Default)]
pub struct LogMeter {
    /// When the log was seen to end at each place that has not been reached.
    ends: VecDeque<(Instant, u64)>,
    has_kept_up: bool,
    /// The place and the count of events at the last look.
    last: Option<(u64, i64)>,
    /// Of the log that was read lately. Older looks weigh less.
    events: f64,
    bytes: f64,
}

#[derive(Debug, PartialEq)]
pub struct Unread {
    /// At least 1.
    pub events: i64,
    pub age_secs: f64,
}

impl LogMeter {
    /// `None` if the feed is keeping up. `seq` is how many rows have been read so far.
    pub fn unread(&mut self, now: Instant, lag: &Lag, seq: i64) -> Option<Unread> {
        if let Some((place, earlier_seq)) = self.last.replace((lag.place, seq))
            && let Some(bytes @ 1..Lag::LEAP) = lag.place.checked_sub(place)
        {
            self.events = self.events * 0.9 + (seq - earlier_seq) as f64;
            self.bytes = self.bytes * 0.9 + bytes as f64;
        }

        // An end past today's is of another server's log.
        let waited_for = self.ends.len();
        self.ends
            .retain(|(_, end)| lag.place < *end && *end <= lag.end);
        self.has_kept_up |= self.ends.len() < waited_for || lag.bytes == 0;
        if lag.bytes > 0
            && self.ends.len() < MOST_ENDS
            && self.ends.back().is_none_or(|it| it.1 < lag.end)
        {
            self.ends.push_back((now, lag.end));
        }

        let age = now - self.ends.front()?.0;
        let events = lag.bytes as f64 * self.events / self.bytes.max(1.0);
        (age > GRACE || !self.has_kept_up).then(|| Unread {
            events: (events as i64).max(1),
            age_secs: age.as_secs_f64(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lag(place: u64, end: u64) -> Lag {
        Lag {
            bytes: end - place,
            place,
            end,
            retained_bytes: None,
        }
    }

    #[test]
    fn a_feed_is_behind_once_it_stops_reaching_the_end_that_the_log_had() {
        let start = Instant::now();
        let mut meter = LogMeter::default();
        let mut look = |secs, place, end, seq| {
            meter.unread(start + Duration::from_secs(secs), &lag(place, end), seq)
        };

        assert_eq!(look(0, 0, 1000, 0).map(|it| it.events), Some(1));
        assert_eq!(look(1, 1000, 2000, 10), None);
        assert_eq!(look(2, 1000, 3000, 10), None);
        assert_eq!(
            look(9, 1000, 6000, 10),
            Some(Unread {
                events: 50,
                age_secs: 8.0
            })
        );
        assert_eq!(look(10, 6000, 6000, 60), None);
    }
}
