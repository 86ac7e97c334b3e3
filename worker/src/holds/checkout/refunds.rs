//! How many of this worker's latest payments had to be refunded.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use waypost_shared::status::Refunds;

/// Few enough that a rise shows at once, however many payments went well before it.
const MOST_REMEMBERED: usize = 100;
const MEMORY: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Default)]
pub struct LatestPayments(Arc<Mutex<VecDeque<Settled>>>);

struct Settled {
    at: Instant,
    refund_reason: Option<&'static str>,
}

impl LatestPayments {
    pub fn add(&self, refund_reason: Option<&'static str>) {
        let mut latest = self.0.lock();
        latest.push_front(Settled {
            at: Instant::now(),
            refund_reason,
        });
        latest.truncate(MOST_REMEMBERED);
    }

    pub fn refunds(&self) -> Refunds {
        let latest = self.0.lock();
        let mut refunds = Refunds::default();
        for settled in latest.iter().take_while(|it| it.at.elapsed() < MEMORY) {
            refunds.payments += 1;
            if let Some(reason) = settled.refund_reason {
                *refunds.by_reason.entry(reason.into()).or_default() += 1;
            }
        }
        refunds
    }
}
