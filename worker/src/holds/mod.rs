//! Holds, orders and sold counts.
//!
//! Promise: nothing is sold twice, and every payment ends as exactly one order or exactly one refund-required event.
//! Redis is the gate that answers buyers; PostgreSQL is the truth that Redis is loaded from and checked against.
//! It uses the catalog's tables and the outbox.

mod cancel;
mod confirm;
mod gate;
mod history;
mod journal;
mod reconcile;
mod record;
mod seating;
mod stock;
mod sweep;
mod take;
mod trace;
mod view;

pub use confirm::{Outcome, Payment, RefundReason};
pub use take::{Authority, HoldRequest, Taken, Wanted};

use crate::platform::{Platform, postgres::Db, settings};

#[derive(Clone)]
pub struct Holds {
    platform: Platform,
    /// Lets one request load from PostgreSQL while the others wait for it.
    loading: std::sync::Arc<tokio::sync::Mutex<()>>,
}

impl Holds {
    pub fn new(platform: &Platform) -> Self {
        Self {
            platform: platform.clone(),
            loading: Default::default(),
        }
    }

    fn db(&self) -> &Db {
        &self.platform.db
    }

    fn settings(&self) -> &settings::Holds {
        &self.platform.settings.holds
    }
}
