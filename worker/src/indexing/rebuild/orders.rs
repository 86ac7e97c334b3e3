//! What operators and the schedule can ask for: start, cancel, roll back.

use waypost_shared::{index::Phase, keys::FULL_INDEXING_LOCK};

use crate::{
    indexing::{Indexing, targets::State},
    platform::{Code, Error, Result, lock, postgres::Tx},
};

impl Indexing {
    /// Queues a rebuild, from the database or else from a snapshot, and returns its number.
    pub async fn request_rebuild(
        &self,
        tx: &mut Tx,
        by: &str,
        snapshot: Option<&str>,
    ) -> Result<i64> {
        let db = self.db();
        if let Some(snapshot) = snapshot {
            let known = db.value::<String>(
                "SELECT snapshot FROM @rebuild WHERE snapshot_state = 'taken' ORDER BY id DESC",
            );
            let known = known.fetch_all(&mut **tx).await?;
            if !known.iter().any(|name| name == snapshot) {
                return Err(Error::new(
                    Code::UnknownSnapshot,
                    format!("there is no snapshot {snapshot:?}; those kept are {known:?}"),
                ));
            }
        }
        self.lock_alias(tx).await?;
        self.refuse_if_rebuilding(tx).await?;
        let name = format!(
            "{}-{}-{:04x}",
            self.engine.alias,
            chrono::Utc::now().format("%Y%m%d-%H%M%S"),
            fastrand::u16(..)
        );
        let insert =
            db.value("INSERT INTO @rebuild (index_name, requested_by, restore_from) VALUES ($1, $2, $3) RETURNING id");
        Ok(insert
            .bind(name)
            .bind(by)
            .bind(snapshot)
            .fetch_one(&mut **tx)
            .await?)
    }

    async fn refuse_if_rebuilding(&self, tx: &mut Tx) -> Result<()> {
        let running = self.db().rows::<(i64, String, String)>(
            "SELECT id, phase, requested_by FROM @rebuild WHERE finished_at IS NULL",
        );
        let Some((id, phase, by)) = running.fetch_optional(&mut **tx).await? else {
            return Ok(());
        };
        let holder = match lock::owner(&self.platform.redis, FULL_INDEXING_LOCK).await? {
            Some(owner) => format!("is held by {owner}"),
            None => "is about to be taken by a worker".into(),
        };
        Err(Error::new(
            Code::LockHeld,
            format!(
                "{FULL_INDEXING_LOCK} {holder}: rebuild {id}, asked for by {by}, is in phase {phase}"
            ),
        ))
    }

    pub async fn cancel_rebuild(&self, tx: &mut Tx) -> Result<i64> {
        let running = self.db().rows::<(i64, String, String)>(
            "SELECT id, index_name, phase FROM @rebuild WHERE finished_at IS NULL FOR UPDATE",
        );
        match running.fetch_optional(&mut **tx).await? {
            None => Err(Error::new(Code::NoRebuild, "no rebuild is running")),
            Some((id, _, phase)) if phase == Phase::Swap.as_str() => Err(Error::new(
                Code::TooLate,
                format!("rebuild {id} is moving the alias"),
            )),
            Some((id, index, _)) => self
                .abandon(tx, id, &index, Phase::Cancelled, None)
                .await
                .map(|()| id),
        }
    }

    /// Ends a run without its index going live.
    pub(super) async fn abandon(
        &self,
        tx: &mut Tx,
        id: i64,
        index: &str,
        phase: Phase,
        error: Option<&str>,
    ) -> Result<()> {
        self.enter(tx, id, phase).await?;
        let end = self.db().query(
            "WITH emptied AS (DELETE FROM @rebuild_queue), noted AS (UPDATE @rebuild SET error = $2 WHERE id = $1)
             INSERT INTO @search_index (name, state, layout, retire_at) VALUES ($3, 'retired', '{\"dialect\": \"script\"}', now() + interval '5 seconds')
             ON CONFLICT (name) DO UPDATE SET state = 'retired', retire_at = now()",
        );
        end.bind(id)
            .bind(error)
            .bind(index)
            .execute(&mut **tx)
            .await?;
        Ok(())
    }

    /// Records how long the current phase took, and starts the next.
    pub(super) async fn enter(&self, tx: &mut Tx, id: i64, phase: Phase) -> Result<()> {
        let enter = self.db().query(
            "UPDATE @rebuild SET phase = $2, phase_since = clock_timestamp(), finished_at = CASE WHEN $3 THEN clock_timestamp() END,
                 phases = phases || jsonb_build_object('phase', phase, 'seconds', extract(epoch FROM clock_timestamp() - phase_since))
             WHERE id = $1",
        );
        enter
            .bind(id)
            .bind(phase.as_str())
            .bind(phase.is_over())
            .execute(&mut **tx)
            .await?;
        Ok(())
    }

    /// The previous index has had every change too, so this is one move of the alias. Returns its name.
    pub async fn rollback(&self, tx: &mut Tx) -> Result<String> {
        self.lock_alias(tx).await?;
        self.refuse_if_rebuilding(tx).await?;
        let previous = self
            .targets(&mut **tx)
            .await?
            .into_iter()
            .find(|target| target.state == State::Previous);
        let previous = previous
            .ok_or_else(|| Error::new(Code::NoPreviousIndex, "no previous index is kept"))?;
        self.make_live(tx, &previous.name).await?;
        Ok(previous.name)
    }
}
