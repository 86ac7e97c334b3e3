//! A comparison of a whole source with the catalog, as it is asked for and as it is stored. It is
//! pure.

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use waypost_shared::{
    Instant,
    catalog::{Progress, Removals, Report},
};

use crate::feeds::Position;

/// A comparison may always take this many off sale, unless that is all there are.
const FEW: u64 = 10;
/// A catalog smaller than this may be emptied.
const SMALLEST_GUARDED: u64 = 5;

/// Comparisons that nobody waits for take at most about a tenth of the time.
const REST_PER_SECOND_OF_WORK: i32 = 10;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Request {
    pub cause: String,
    pub urgency: Urgency,
    /// What it may take off sale beyond the usual share.
    pub allowed: Removals,
    /// A replica may not have what it is to find.
    pub needs_primary: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Urgency {
    /// Nothing is known to differ.
    #[default]
    Routine,
    /// Something may differ, and such causes can come without end.
    AfterRest,
    Now,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Comparison {
    pub request: Request,
    pub progress: Progress,
    pub is_first_copy: bool,
    /// The log covers what came after this, so a replica must have all that came before.
    pub floor: Option<Position>,
    pub stage: Stage,
    /// Rows that have no id which a product could have.
    pub nameless: u64,
    pub withheld: Option<Removals>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Counting,
    /// Walking the source's ids, for what is new or changed.
    Source {
        after: Option<String>,
    },
    /// Walking the catalog's ids, for what is gone.
    Stored {
        after: String,
    },
    /// Waiting for what was found to be read again and stored.
    Repairing,
}

impl Request {
    pub fn new(cause: impl Into<String>, urgency: Urgency) -> Self {
        Self {
            cause: cause.into(),
            urgency,
            ..Self::default()
        }
    }

    /// One comparison that serves both.
    pub fn and(self, later: Self) -> Self {
        Self {
            allowed: Removals {
                products: self.allowed.products.max(later.allowed.products),
                skus: self.allowed.skus.max(later.allowed.skus),
            },
            needs_primary: self.needs_primary || later.needs_primary,
            ..if later.urgency > self.urgency {
                later
            } else {
                self
            }
        }
    }

    /// Whether a person must first agree to taking `removed` off sale, of all that is `on_sale`.
    pub fn is_exceeded_by(&self, removed: Removals, on_sale: Removals, share: f64) -> bool {
        let is_too_many = |removed: u64, of: u64, allowed: u64| {
            let unasked = removed.saturating_sub(allowed);
            let is_all = unasked >= of.max(SMALLEST_GUARDED);
            share < 1.0 && (is_all || unasked > FEW.max((of as f64 * share) as u64))
        };
        is_too_many(removed.products, on_sale.products, self.allowed.products)
            || is_too_many(removed.skus, on_sale.skus, self.allowed.skus)
    }
}

/// Whether the source has been left alone for long enough since its last comparison.
pub fn has_rested(last: Option<&Report>, at_least: TimeDelta, now: Instant) -> bool {
    last.is_none_or(|last| {
        let took = last.finished_at - last.started_at;
        // A first copy is slow for its writing, and says nothing of the load on the source.
        let rest = took
            * if last.is_first_copy {
                1
            } else {
                REST_PER_SECOND_OF_WORK
            };
        now - last.finished_at >= rest.clamp(at_least, TimeDelta::hours(1))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_share_must_be_agreed_to_and_the_agreement_covers_little_more() {
        let asks = |removed, of, allowed| {
            let products = |products| Removals { products, skus: 0 };
            let request = Request {
                allowed: products(allowed),
                ..Request::default()
            };
            request.is_exceeded_by(products(removed), products(of), 0.2)
        };
        assert!(!asks(200, 1000, 0));
        assert!(asks(201, 1000, 0));
        assert!(!asks(10, 12, 0));
        assert!(asks(6, 6, 0));
        assert!(!asks(2, 2, 0));
        assert!(!asks(310, 1000, 300));
        assert!(asks(1000, 1000, 300));
    }
}
