//! A probe of how many database connections a design keeps from other work.
//!
//! A connection is busy while it is in a transaction. It is tied up if it has been in one
//! transaction, or has sat idle on a session's advisory lock, for longer than storing a hold could
//! explain: then it is waiting for a customer. Each count is the most in any one sample.
//!
//! PostgreSQL knows every worker by one name, so any other worker on the server is counted too.

use std::{cell::Cell, time::Duration};

use rig::Shop;
use sqlx::FromRow;

use crate::measure::watch;

/// How long customers wait before they pay. It must be well over `TIED_AFTER`.
pub const PAYING_TIME: Duration = Duration::from_secs(4);
const TIED_AFTER: Duration = Duration::from_secs(2);
const BETWEEN_SAMPLES: Duration = Duration::from_millis(20);

/// What one application did with its connections while the probe looked.
#[derive(Default)]
pub struct Usage {
    /// In any state. If it is zero, the probe was not looking at the right application.
    pub most_open: usize,
    pub most_busy: usize,
    pub most_tied: usize,
}

#[derive(FromRow)]
struct Sample {
    open: i64,
    busy: i64,
    tied: i64,
}

impl Usage {
    /// Samples the connections that PostgreSQL knows as `application`'s, until `work` ends.
    pub async fn during(shop: &Shop, application: &str, work: impl Future<Output = ()>) -> Self {
        let has_ended = Cell::new(false);
        let work = async {
            work.await;
            has_ended.set(true);
        };

        let mut usage = Self::default();
        let probe = watch(BETWEEN_SAMPLES, async || {
            let sample = sample(shop, application).await;
            usage.most_open = usage.most_open.max(sample.open as usize);
            usage.most_busy = usage.most_busy.max(sample.busy as usize);
            usage.most_tied = usage.most_tied.max(sample.tied as usize);
            has_ended.get()
        });
        tokio::join!(work, probe);
        usage
    }
}

async fn sample(shop: &Shop, application: &str) -> Sample {
    sqlx::query_as(
        "SELECT count(*) AS open,
                count(*) FILTER (WHERE xact_start IS NOT NULL) AS busy,
                count(*) FILTER (
                    WHERE xact_start < long_ago
                       OR (state_change < long_ago
                           AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory'))
                ) AS tied
         FROM pg_stat_activity,
              (SELECT now() - make_interval(secs => $2) AS long_ago) AS clock
         WHERE application_name = $1",
    )
    .bind(application)
    .bind(TIED_AFTER.as_secs_f64())
    .fetch_one(&shop.db)
    .await
    .unwrap()
}
