//! Which worker relays a source. The lease lives in the source's database, so the relay does not need Redis.
//!
//! It saves duplicates, and order does not depend on it: whoever sends starts from the lowest unsent event, so a
//! worker that wakes after its lease can only repeat events or send the next ones due.

use std::time::{Duration, Instant};

use super::Source;
use crate::platform::Result;

const LEASE_SECS: f64 = 10.0;
const RENEW_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub enum Standing {
    #[default]
    Waiting,
    Paused,
    Holding,
}

#[derive(Default)]
pub struct Lease {
    standing: Standing,
    asked_at: Option<Instant>,
    /// Events sent since the last renewal.
    pub sent: u64,
    pub error: Option<String>,
}

impl Lease {
    /// Takes or renews the lease, at most once a second, and publishes the counters with it.
    pub async fn keep(&mut self, source: &Source, worker: &str) -> Result<Standing> {
        if self.asked_at.is_some_and(|at| at.elapsed() < RENEW_EVERY) {
            return Ok(self.standing);
        }
        let asked_at = Instant::now();
        let renew = source.rows::<(bool,)>(
            "UPDATE {relay} SET
                 fence = fence + (holder IS DISTINCT FROM $1)::int,
                 lease_since = CASE WHEN holder = $1 THEN lease_since ELSE now() END,
                 holder = $1, lease_until = now() + make_interval(secs => $2), sent = sent + $3,
                 last_error = coalesce($4, last_error),
                 error_since = CASE WHEN $4 IS NOT NULL THEN coalesce(error_since, now()) END
             WHERE holder IS NULL OR holder = $1 OR lease_until < now() RETURNING paused",
        );
        let renew = renew
            .bind(worker)
            .bind(LEASE_SECS)
            .bind(self.sent as i64)
            .bind(&self.error);
        self.standing = match renew
            .fetch_optional(&source.db.pool)
            .await
            .map_err(|error| source.failed(error))?
        {
            None => Standing::Waiting,
            Some((true,)) => Standing::Paused,
            Some((false,)) => Standing::Holding,
        };
        (self.asked_at, self.sent) = (Some(asked_at), 0);
        Ok(self.standing)
    }

    /// Lets another worker take over at once. This one does not ask for it again for a second.
    pub async fn hand_back(&mut self, source: &Source, worker: &str) -> Result<()> {
        (self.standing, self.asked_at) = (Standing::Waiting, Some(Instant::now()));
        let end =
            source.query("UPDATE {relay} SET holder = NULL, lease_until = NULL, sent = sent + $2 WHERE holder = $1");
        end.bind(worker)
            .bind(std::mem::take(&mut self.sent) as i64)
            .execute(&source.db.pool)
            .await
            .map_err(|error| source.failed(error))?;
        Ok(())
    }
}

impl Source {
    pub async fn set_paused(&self, paused: bool) -> Result<()> {
        let switch = self.query("UPDATE {relay} SET paused = $1").bind(paused);
        switch
            .execute(&self.db.pool)
            .await
            .map_err(|error| self.failed(error))?;
        Ok(())
    }
}
