//! Keeps a comparison's reading under a rate, and measures it.

use std::time::{Duration, Instant};

use super::reader::PORTION;

pub struct Pace {
    /// Zero is no limit.
    most_per_sec: u32,
    began: Instant,
    admitted: usize,
}

impl Pace {
    pub fn new(most_per_sec: u32) -> Self {
        Self {
            most_per_sec,
            began: Instant::now(),
            admitted: 0,
        }
    }

    /// Small enough under a low limit that the source sees an even load.
    pub fn portion(&self) -> usize {
        match self.most_per_sec as usize {
            0 => PORTION,
            rate => (rate / 4).clamp(1, PORTION),
        }
    }

    pub async fn admit(&mut self, products: usize) {
        self.admitted += products;
        if self.most_per_sec > 0 {
            let due = Duration::from_secs_f64(self.admitted as f64 / f64::from(self.most_per_sec));
            tokio::time::sleep(due.saturating_sub(self.began.elapsed())).await;
        }
    }

    pub fn seconds_for(&self, products: u64) -> Option<u64> {
        let each = self.began.elapsed().as_secs_f64() / self.admitted as f64;
        each.is_finite()
            .then(|| (each * products as f64).ceil() as u64)
    }
}
