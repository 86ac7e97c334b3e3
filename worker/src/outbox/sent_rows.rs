//! Cuts sent events into the rows that the ledger keeps for replay.

use waypost_shared::Instant;

use super::event::Event;
use crate::platform::Result;

/// A row of sent events ends once it has about this many bytes. Each connection of a pool keeps a
/// buffer as large as the largest statement that it has carried.
const ROW_BYTES: usize = 256 << 10;

pub struct SentRow {
    pub first_written_at: Instant,
    /// A JSON array.
    pub events: String,
}

pub struct SentRows<'a> {
    pub rest: &'a [Event],
    /// If not, one empty row stands for all of them.
    pub keeps_events: bool,
}

impl SentRows<'_> {
    pub fn take(&mut self) -> Result<Option<SentRow>> {
        let (events, rest) = self.rest.split_at(self.next_length());
        self.rest = rest;
        let Some(first_written_at) = events.iter().map(|event| event.written_at).min() else {
            return Ok(None);
        };
        let kept = if self.keeps_events { events } else { &[] };
        Ok(Some(SentRow {
            first_written_at,
            events: serde_json::to_string(kept)?,
        }))
    }

    fn next_length(&self) -> usize {
        let mut bytes = 0;
        let fits = |event: &&Event| {
            let has_room = !self.keeps_events || bytes < ROW_BYTES;
            bytes += event.weight();
            has_room
        };
        self.rest.iter().take_while(fits).count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lengths(payload_sizes: &[usize], keeps_events: bool) -> Vec<usize> {
        let event = |size: &usize| Event {
            payload: Some("x".repeat(*size)),
            ..Event::example(1, "order")
        };
        let events = Vec::from_iter(payload_sizes.iter().map(event));
        let mut rows = SentRows {
            rest: &events,
            keeps_events,
        };
        std::iter::from_fn(|| rows.take().unwrap())
            .map(|row| serde_json::from_str::<Vec<serde_json::Value>>(&row.events).unwrap())
            .map(|events| events.len())
            .collect()
    }

    #[test]
    fn every_event_is_in_one_row_however_large_it_is() {
        let sizes = [ROW_BYTES * 2, 1, 1, ROW_BYTES, 1];
        assert_eq!(lengths(&sizes, true), [1, 3, 1]);
        assert_eq!(lengths(&sizes, false), [0]);
        assert!(lengths(&[], true).is_empty());
    }
}
