//! What a catch-up did, and what it leaves to a person.

use waypost_shared::text::{counted, listed};

use super::events::Sent;
use crate::{
    holds::record::{Happening, Record},
    platform::Error,
};

#[derive(Default)]
pub struct Report {
    events: u64,
    orders: u64,
    cancellations: u64,
    refused_payments: u64,
    left: Vec<String>,
}

impl Report {
    pub(super) fn count(&mut self, event: &Sent, is_new: bool) {
        self.events += 1;
        match event.event {
            _ if !is_new => {}
            Happening::Confirmed => self.orders += 1,
            Happening::Cancelled | Happening::PartlyCancelled => self.cancellations += 1,
            Happening::RefundRequired => self.refused_payments += 1,
            _ => {}
        }
    }

    pub(super) fn fail(&mut self, event: &Sent, error: &Error) {
        self.events += 1;
        self.left.push(format!(
            "Not entered: {}, {} at {}: {error}. Mend that, and run this again.",
            event.subject(),
            event.event,
            event.at.format("%FT%TZ")
        ));
    }

    /// Redis knows of its sale, and Kafka does not.
    pub(super) fn miss(&mut self, hold: &Record) {
        self.left.push(format!(
            "No event: hold {} of {} ({}) was sold. Send its confirmation again before sales reopen.",
            hold.id,
            hold.holder,
            listed(&hold.items)
        ));
    }

    pub fn is_complete(&self) -> bool {
        self.left.is_empty()
    }

    pub(super) fn summary(&self) -> String {
        format!(
            "Read {}, and entered {}, {} and {} to refund.",
            counted(self.events, "event"),
            counted(self.orders, "order"),
            counted(self.cancellations, "cancellation"),
            counted(self.refused_payments, "payment"),
        )
    }

    pub fn lines(&self) -> Vec<String> {
        const REFUNDS: &str = "Refunds that were paid back after the backup are listed as owed again. \
                               Check `waypost refunds` before you pay any.";
        [vec![self.summary(), REFUNDS.into()], self.left.clone()].concat()
    }
}
