//! Watches each showing for one holder with an unusual share, and for payments that go wrong.
//!
//! Figures of the whole shop would hide either behind the showings that sell well.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use redis::AsyncCommands;
use serde::{Deserialize, Serialize};
use waypost_shared::{
    past::Measure,
    payments::{Grouping, PaymentFilter},
    sales::{Hoard, Refunding, Selling},
    status::Problem,
    text::grouped,
    topic::Topic,
};

use super::failing;
use crate::{
    holds::Holds,
    platform::{
        Platform, Result,
        past::Figures,
        redis::Redis,
        task::{Pulse, Step, Task},
    },
};

const KEY: &str = "sales:findings";
const EVERY: Duration = Duration::from_secs(3);
/// A little less, so that the turn is free again at the next step.
const TURN: Duration = Duration::from_millis(2900);
const KEPT_SECS: u64 = 30;

/// More than the largest party that a plan is made for.
const FEWEST_UNITS: u64 = 40;
const ONE_IN: u64 = 50;
/// So many are unusual in a hall of any size.
const MANY_UNITS: u64 = 200;
const MOST_OF_A_SHOWING: usize = 3;

const REFUND_MINUTES: u32 = 15;
const CANCELLED: &str = "cancelled";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Findings {
    pub hoards: Vec<Hoard>,
    pub refunding: Vec<Refunding>,
}

pub struct SalesWatch {
    redis: Redis,
    figures: Figures,
    holds: Holds,
}

impl Task for SalesWatch {
    async fn step(&mut self, pulse: &Pulse) -> Result<Step> {
        // What keeps it from looking keeps holds from working too, and is reported there.
        if let Some(Err(error)) = pulse.stop.run_until_cancelled(self.look()).await {
            tracing::debug!("the showings could not be watched: {error}");
        }
        Ok(Step::Idle(EVERY))
    }
}

impl SalesWatch {
    pub fn new(platform: &Platform, holds: &Holds) -> Self {
        Self {
            redis: platform.redis.clone(),
            figures: platform.figures.clone(),
            holds: holds.clone(),
        }
    }

    async fn look(&self) -> Result<()> {
        if !self.redis.take_turn("sales:turn", TURN).await? {
            return Ok(());
        }
        let mut found = Findings::default();
        for selling in self.holds.board().board().await?.showings {
            let grades = selling.showing.grades.iter();
            let skus = Vec::from_iter(grades.map(|grade| grade.sku_id.clone()));
            found.hoards.extend(self.hoards(&selling, &skus).await?);
            found
                .refunding
                .extend(self.refunding(&selling, &skus).await?);
        }
        let json = serde_json::to_string(&found)?;
        let mut link = self.redis.link().await?;
        Ok(link.set_ex(self.redis.key(KEY), json, KEPT_SECS).await?)
    }

    async fn hoards(&self, selling: &Selling, skus: &[String]) -> Result<Vec<Hoard>> {
        if selling.stock.sold + selling.stock.held < FEWEST_UNITS {
            return Ok(Vec::new());
        }
        let capacity = selling.stock.capacity();
        let top = self.holds.holders().top(skus).await?.holders.into_iter();
        let unusual = top.filter(|share| is_unusual(share.units(), capacity));
        let hoards = unusual.take(MOST_OF_A_SHOWING).map(|share| Hoard {
            share,
            sku_id: selling.sku_id().into(),
            showing: selling.showing.title(),
            capacity,
        });
        Ok(hoards.collect())
    }

    async fn refunding(&self, selling: &Selling, skus: &[String]) -> Result<Option<Refunding>> {
        // Redis's counts spare PostgreSQL the question for every showing that is well.
        let lately = self
            .figures
            .count_of(skus, Measure::Refunds, REFUND_MINUTES);
        if lately.await? < failing::FEWEST_REFUNDS {
            return Ok(None);
        }
        let filter = PaymentFilter {
            sku_id: Some(selling.sku_id().into()),
            since: Some(Utc::now() - TimeDelta::minutes(REFUND_MINUTES.into())),
            ..PaymentFilter::default()
        };
        let payments = self.holds.payments();
        let totals = payments.totals(&filter, Grouping::Reason).await?;
        // A cancellation is the refund of a payment that went well.
        let failed = totals.groups.iter().filter(|it| it.label != CANCELLED);
        let worst = failed.clone().max_by_key(|it| it.owed.count);
        let refunds = failed.clone().map(|it| it.refunds.count).sum::<u64>();
        let found = Refunding {
            sku_id: selling.sku_id().into(),
            showing: selling.showing.title(),
            payments: totals.all.confirmed.count + refunds,
            owed: failed.map(|it| it.owed.count).sum(),
            reason: worst.map(|it| it.label.clone()).unwrap_or_default(),
        };
        Ok(failing::are_many_refunds(found.owed, found.payments).then_some(found))
    }
}

fn is_unusual(units: u64, capacity: u64) -> bool {
    units >= MANY_UNITS || units >= FEWEST_UNITS && units * ONE_IN >= capacity
}

/// What the watch last found, on whichever worker.
pub async fn latest(redis: &Redis) -> Result<Findings> {
    let json: Option<String> = redis.link().await?.get(redis.key(KEY)).await?;
    let found = json.and_then(|json| serde_json::from_str(&json).ok());
    Ok(found.unwrap_or_default())
}

pub fn of_refunding(found: &Refunding) -> Problem {
    let [owed, payments] = [found.owed, found.payments].map(|it| grouped(it as i64));
    Problem {
        critical: false,
        what: format!(
            "{owed} of the {payments} payments of the last {REFUND_MINUTES} minutes for {} are \
             owed a refund, most for {}",
            found.showing, found.reason
        ),
        since: None,
        advice: failing::refund_advice(&found.reason).into(),
        about: Some(Topic::Showing {
            id: found.sku_id.clone(),
        }),
    }
}

pub fn of_hoard(hoard: &Hoard) -> Problem {
    let share = &hoard.share;
    let [units, capacity, held] =
        [share.units(), hoard.capacity, share.held].map(|it| grouped(it as i64));
    Problem {
        critical: false,
        what: format!(
            "{} has {units} of the {capacity} places of {}, and {held} of those are unpaid",
            share.holder, hoard.showing
        ),
        since: None,
        advice: "If that is no group booking, release their holds, and set the product's \
                 holder_limit."
            .into(),
        about: Some(Topic::Holder {
            id: share.holder.clone(),
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_party_is_no_hoard_however_small_the_house() {
        assert!(!is_unusual(30, 30));
        assert!(is_unusual(40, 2000));
        assert!(!is_unusual(199, 50_000));
        assert!(is_unusual(200, 50_000));
    }
}
