//! Records expiries, and settles the pins of confirmations that died or stalled.

use waypost_shared::holds::HoldState;

use super::{Holds, gate, record::Record};
use crate::platform::{Result, audit, task::Step};

const BATCH: usize = 200;

impl Holds {
    /// One step of the sweeper task. Any number of workers may run it.
    pub async fn sweep(&self) -> Result<Step> {
        let (expired, abandoned): (usize, Vec<Record>) =
            self.ask(&gate::SWEEP, &BATCH).await?.json()?;
        metrics::counter!("waypost_holds_expired_total").increment(expired as u64);
        futures_util::future::join_all(abandoned.iter().take(4).map(|hold| self.lift_pin(hold)))
            .await
            .into_iter()
            .collect::<Result<()>>()?;
        Ok(match expired {
            _ if abandoned.len() > 4 => Step::Busy,
            0 => Step::idle_ms(100),
            BATCH => Step::Busy,
            _ => Step::Rest(std::time::Duration::from_millis(50)),
        })
    }

    /// Under the row's lock, either the attempt has committed or it is voided and never will.
    async fn lift_pin(&self, hold: &Record) -> Result<()> {
        let Some(pin) = &hold.pin else { return Ok(()) };
        let (db, mut link) = (self.db(), self.platform.redis.link().await?);
        let void = db.rows::<Record>(
            "UPDATE @hold SET voided = array_append(voided, $2) WHERE id = $1 RETURNING *",
        );
        let outcome = match void
            .bind(hold.id.0)
            .bind(pin.attempt)
            .fetch_optional(&db.pool)
            .await?
        {
            Some(row) if row.state == HoldState::Confirmed => {
                self.load(&mut link, &row.sku_ids()).await?;
                self.mark_sold(&mut link, &row, &[]).await?;
                "its order was stored, so it is now marked sold"
            }
            _ => {
                self.call(
                    &mut link,
                    &gate::UNPIN,
                    &(hold.id.to_string(), pin.attempt.to_string()),
                )
                .await?;
                "no order was stored, so the attempt is void"
            }
        };
        audit::note(
            db,
            &db.pool,
            "lift pin",
            &format!(
                "a confirmation of hold {} was abandoned; {outcome}",
                hold.id
            ),
        )
        .await
    }
}
