//! Compares the index with the database, and repairs the difference.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{Indexing, targets::Target};
use crate::{
    platform::{
        Result, audit,
        postgres::column,
        schedule::Schedule,
        task::{Pulse, Step},
    },
    search::Method,
};

const PAGE: i64 = 1000;
const STALL: Duration = Duration::from_secs(10);

/// Notices changes whose events will never come: Kafka lost them, or its offsets, or someone discarded them.
#[derive(Default)]
pub struct Watch {
    overdue: Option<(i64, Instant)>,
    due: bool,
}

impl Indexing {
    /// One step of the audit task.
    pub async fn audit_when_due(&self, watch: &mut Watch, pulse: &Pulse) -> Result<Step> {
        let db = self.db();
        let overdue = db.value::<i64>(
            "SELECT CASE WHEN EXISTS (SELECT FROM @paused_job WHERE name = 'indexer')
                           THEN 0
             ELSE (SELECT count(*) FROM @index_backlog WHERE since < now() - interval '10 seconds'
                   AND product_id NOT IN (SELECT aggregateid FROM @outbox WHERE aggregatetype = 'product' AND aggregateid IS NOT NULL LIMIT 20000)
                   AND NOT EXISTS (SELECT FROM @outbox OFFSET 20000)) END",
        );
        let overdue = overdue.fetch_one(&db.pool).await?;
        match watch.overdue {
            Some((before, since)) if before == overdue => {
                watch.due |= overdue > 0 && since.elapsed() > STALL
            }
            _ => watch.overdue = Some((overdue, Instant::now())),
        }
        let schedule = Schedule::new(
            "indexing.audit_cron",
            &self.settings().audit_cron,
            self.platform.settings.time_zone,
        )?;
        if let Some(claim) = schedule.claim(db).await? {
            claim.commit().await?;
            watch.due = true;
        }
        if watch.due {
            let Some(found) = pulse
                .stop
                .run_until_cancelled(self.audit(true, || pulse.beat("comparing")))
                .await
            else {
                return Ok(Step::Busy);
            };
            let found = found?;
            *watch = Watch::default();
            if found > 0 {
                audit::note(
                    db,
                    &db.pool,
                    "audit index",
                    &format!("{found} documents differed from the database, and were repaired"),
                )
                .await?;
            }
        }
        Ok(Step::idle_ms(3000))
    }

    /// How many documents of the live index differ, leaving out changes that are on their way and parked products.
    pub async fn audit(&self, repair: bool, beat: impl Fn()) -> Result<u64> {
        self.audit_index(&self.live().await?, repair, beat).await
    }

    pub(super) async fn audit_index(
        &self,
        target: &Target,
        repair: bool,
        beat: impl Fn(),
    ) -> Result<u64> {
        let (db, mut after, mut found) = (self.db(), String::new(), 0);
        self.engine
            .call(
                Method::Post,
                &format!("{}/_refresh", target.name),
                &Value::Null,
            )
            .await?;
        loop {
            beat();
            // The index is read first, so it can be ahead of the database only if something else wrote to it.
            let page = json!({"size": PAGE, "_source": false, "version": true, "sort": ["id"], "search_after": [after]});
            let hits = self.engine.search(&target.name, &page).await?;
            let version = |hit: &Value| {
                Some((
                    hit["sort"][0].as_str()?.to_owned(),
                    hit["_version"].as_i64()?,
                ))
            };
            let documents: Vec<_> = hits.iter().filter_map(version).collect();
            let mut last = documents
                .last()
                .filter(|_| hits.len() as i64 == PAGE)
                .map(|(id, _)| id.clone());
            let rows = db.rows::<(String, i64, bool, bool, bool)>(
                "SELECT product_id, version, EXISTS (SELECT FROM @product WHERE id = v.product_id),
                        EXISTS (SELECT FROM @index_backlog WHERE product_id = v.product_id),
                        EXISTS (SELECT FROM @index_dead_letter WHERE product_id = v.product_id)
                 FROM @product_version AS v WHERE product_id > $1 AND (product_id <= $2 OR $2 IS NULL) ORDER BY 1 LIMIT $3",
            );
            let rows = rows
                .bind(&after)
                .bind(&last)
                .bind(PAGE)
                .fetch_all(&db.pool)
                .await?;
            if rows.len() as i64 == PAGE {
                last = rows.last().map(|row| row.0.clone());
            }
            let mut documents: HashMap<_, _> = documents
                .into_iter()
                .filter(|(id, _)| last.as_ref().is_none_or(|last| id <= last))
                .collect();

            let (mut wrong, mut late) = (Vec::new(), Vec::new());
            for (id, version, exists, waiting, parked) in rows {
                let document = documents.remove(&id).unwrap_or(0);
                let lacks_vector =
                    exists && target.layout.model.is_some() && document == 2 * version;
                if document / 2 > version || (document / 2 < version && !waiting && !parked) {
                    wrong.push((id, document));
                } else if waiting || (lacks_vector && !parked) {
                    late.push(id);
                }
            }
            wrong.extend(documents);
            found += wrong.len() as u64;
            if repair {
                self.outrank(&wrong).await?;
                late.extend(wrong.into_iter().map(|(id, _)| id));
                if !late.is_empty() {
                    self.sync(&late, false).await?;
                }
            }
            let Some(last) = last else { return Ok(found) };
            after = last;
        }
    }

    /// Raises products' versions past their documents', and past the version that deleting a document leaves behind.
    pub(super) async fn outrank(&self, documents: &[(String, i64)]) -> Result<()> {
        let raise = self.db().query(
            "INSERT INTO @product_version AS v SELECT id, version / 2 + 2 FROM unnest($1::text[], $2::bigint[]) AS d(id, version) ORDER BY 1
             ON CONFLICT (product_id) DO UPDATE SET version = greatest(v.version + 2, excluded.version)",
        );
        raise
            .bind(column(documents, |(id, _)| &**id))
            .bind(column(documents, |(_, version)| *version))
            .execute(&self.db().pool)
            .await?;
        Ok(())
    }
}
