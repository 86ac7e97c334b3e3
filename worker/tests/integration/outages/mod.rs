//! Outages that are not clean, and what status says during them.

mod health;
mod silence;

use std::time::Duration;

/// How soon after a fault each job must work again, with nothing restarted.
pub const TIME_TO_RECOVER: Duration = Duration::from_secs(30);
