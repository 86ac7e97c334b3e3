//! Cron schedules that fire once however many workers watch them, and make up a missed run.

use chrono::Utc;
use chrono_tz::Tz;
use croner::Cron;
use waypost_shared::Instant;

use super::{
    Error, Result,
    postgres::{Db, Tx},
};

pub struct Schedule {
    name: &'static str,
    /// `None` is switched off.
    cron: Option<Cron>,
    zone: Tz,
}

impl Schedule {
    /// `name` is the setting's.
    pub fn new(name: &'static str, expression: &str, zone: Tz) -> Result<Self> {
        let wrong = |error| {
            Error::setting(
                name,
                format!("{expression:?} is neither `off` nor a cron expression: {error}"),
            )
        };
        let cron = (expression != "off")
            .then(|| expression.parse().map_err(wrong))
            .transpose()?;
        Ok(Self { name, cron, zone })
    }

    pub fn next_after(&self, instant: Instant) -> Option<Instant> {
        let next = self
            .cron
            .as_ref()?
            .find_next_occurrence(&instant.with_timezone(&self.zone), false)
            .ok()?;
        Some(next.to_utc())
    }

    /// If a run is due, a transaction that claims it. Commit it together with the run's start.
    pub async fn claim(&self, db: &Db) -> Result<Option<Tx>> {
        let last = db
            .value("SELECT last_due FROM @schedule WHERE name = $1")
            .bind(self.name);
        let Some(last): Option<Instant> = last.fetch_optional(&db.pool).await? else {
            let first = db.query("INSERT INTO @schedule VALUES ($1, now()) ON CONFLICT DO NOTHING");
            first.bind(self.name).execute(&db.pool).await?;
            return Ok(None);
        };
        let now = Utc::now();
        if self.next_after(last).is_none_or(|due| due > now) {
            return Ok(None);
        }
        let mut tx = db.begin().await?;
        let claim =
            db.query("UPDATE @schedule SET last_due = $3 WHERE name = $1 AND last_due = $2");
        let claimed = claim
            .bind(self.name)
            .bind(last)
            .bind(now)
            .execute(&mut *tx)
            .await?
            .rows_affected()
            == 1;
        Ok(claimed.then_some(tx))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_in_the_morning_is_read_in_the_shops_zone() {
        let nightly = Schedule::new("cron", "0 2 * * *", Tz::Asia__Seoul).unwrap();
        let next = nightly.next_after("2027-06-01T12:00:00Z".parse().unwrap());
        assert_eq!(next, Some("2027-06-01T17:00:00Z".parse().unwrap()));
    }
}
