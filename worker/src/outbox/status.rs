//! How a source is doing, measured from any worker without counting a large table.

use sqlx::FromRow;
use waypost_shared::Instant;

use super::{Source, log::Bookmark};
use crate::{
    feeds::Lag,
    platform::{Error, Result},
};

/// A longer backlog is estimated from its sequence numbers.
const EXACT_UP_TO: i64 = 10_000;

/// One look at a source.
#[derive(FromRow)]
pub struct Measurement {
    /// The events in its table.
    pub(super) backlog: i64,
    pub(super) oldest_age_secs: Option<f64>,
    pub(super) waiting_secs: Option<f64>,
    pub(super) parked: i64,
    pub(super) paused: bool,
    pub(super) holder: Option<String>,
    pub(super) lease_since: Option<Instant>,
    pub(super) lease_until: Option<Instant>,
    /// The total ever sent.
    pub(super) sent: i64,
    pub(super) last_error: Option<String>,
    pub(super) error_since: Option<Instant>,
    /// `None` for a table, and for a feed that has not begun.
    #[sqlx(skip)]
    pub(super) log: Option<LogStanding>,
}

pub(super) struct LogStanding {
    pub position: String,
    /// How many events have ever been read.
    pub seq: i64,
    pub lag: Lag,
}

impl Source {
    pub async fn measure(&self) -> Result<Measurement> {
        self.look().await.map_err(|error| self.blame(error))
    }

    pub(super) async fn look(&self) -> Result<Measurement> {
        self.demand_all_rows().await?;
        // Before the table, so that an event which moves there meanwhile is not missed.
        let log = self.log_standing().await?;
        let mut found = self.look_at_tables().await?;
        if found.is_none() {
            self.enrol().await?;
            found = self.look_at_tables().await?;
        }
        let found = found.ok_or_else(|| {
            Error::fault(format!(
                "the relay's row is missing; apply {}",
                self.setup_command()
            ))
        })?;
        Ok(Measurement { log, ..found })
    }

    async fn look_at_tables(&self) -> Result<Option<Measurement>> {
        let looking = self.rows(include_str!("status.sql")).bind(EXACT_UP_TO);
        Ok(looking.fetch_optional(&self.db.pool).await?)
    }

    async fn log_standing(&self) -> Result<Option<LogStanding>> {
        let Some(log) = &self.log else {
            return Ok(None);
        };
        let Some(bookmark) = Bookmark::load(self).await? else {
            return Ok(None);
        };
        Ok(Some(LogStanding {
            lag: log.lag(&bookmark.position).await?,
            position: bookmark.position.to_string(),
            seq: bookmark.seq,
        }))
    }
}
