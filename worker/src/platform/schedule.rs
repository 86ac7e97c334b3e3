//! Cron schedules that fire once however many workers watch them, and make up a missed run.

use chrono::Utc;
use chrono_tz::Tz;
use croner::Cron;
use waypost_shared::Instant;

use super::{
    Result,
    postgres::{Db, Tx},
    settings::{Settings, parse_cron},
};

pub struct Schedule {
    name: String,
    /// `None` is switched off.
    cron: Option<Cron>,
    zone: Tz,
}

impl Schedule {
    /// When the index is rebuilt.
    pub fn of_rebuilds(settings: &Settings) -> Result<Self> {
        Self::new(
            "indexing.rebuild_cron",
            &settings.indexing.rebuild_cron,
            settings.time_zone,
        )
    }

    /// When the index is compared with the database.
    pub fn of_audits(settings: &Settings) -> Result<Self> {
        Self::new(
            "indexing.audit_cron",
            &settings.indexing.audit_cron,
            settings.time_zone,
        )
    }

    /// `name` is the setting's.
    pub fn new(name: &str, expression: &str, zone: Tz) -> Result<Self> {
        let cron = parse_cron(name, expression)?;
        Ok(Self {
            name: name.into(),
            cron,
            zone,
        })
    }

    pub fn next_after(&self, instant: Instant) -> Option<Instant> {
        let cron = self.cron.as_ref()?;
        let local = instant.with_timezone(&self.zone);
        let next = cron.find_next_occurrence(&local, false).ok()?;
        Some(next.to_utc())
    }

    /// If a run is due, a transaction that claims it. Commit it together with the run's start.
    pub async fn claim(&self, db: &Db) -> Result<Option<Tx>> {
        let last_due: Option<Instant> = db
            .value("SELECT last_due FROM @schedule WHERE name = $1")
            .bind(&self.name)
            .fetch_optional(&db.pool)
            .await?;
        let Some(last_due) = last_due else {
            // A new schedule starts from now, and has no missed run to make up.
            db.query(
                "INSERT INTO @schedule (name, last_due) VALUES ($1, now())
                 ON CONFLICT DO NOTHING",
            )
            .bind(&self.name)
            .execute(&db.pool)
            .await?;
            return Ok(None);
        };

        let now = Utc::now();
        if self.next_after(last_due).is_none_or(|due| due > now) {
            return Ok(None);
        }

        // Of the workers that read the same `last_due`, only one finds it still there.
        let mut tx = db.begin().await?;
        let claimed = db
            .query("UPDATE @schedule SET last_due = $3 WHERE name = $1 AND last_due = $2")
            .bind(&self.name)
            .bind(last_due)
            .bind(now)
            .execute(&mut *tx)
            .await?;
        Ok((claimed.rows_affected() == 1).then_some(tx))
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
