//! Compares the index with the database, and repairs the difference.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use waypost_shared::index::{Comparison, Difference};

use super::{Indexing, targets::Target};
use crate::{
    platform::{
        Error, Result, audit, label,
        postgres::column,
        schedule::Schedule,
        task::{Pulse, Step},
    },
    search::{Document, Method},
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
            Some((before, since)) if before == overdue => watch.due |= overdue > 0 && since.elapsed() > STALL,
            _ => watch.overdue = Some((overdue, Instant::now())),
        }
        let schedule =
            Schedule::new("indexing.audit_cron", &self.settings().audit_cron, self.platform.settings.time_zone)?;
        if let Some(claim) = schedule.claim(db).await? {
            claim.commit().await?;
            watch.due = true;
        }
        if watch.due {
            let Some(found) = pulse.stop.run_until_cancelled(self.audit(true, || pulse.beat("comparing"))).await else {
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

    pub(super) async fn audit_index(&self, target: &Target, repair: bool, beat: impl Fn()) -> Result<u64> {
        let (db, mut after, mut found) = (self.db(), String::new(), 0);
        self.engine.call(Method::Post, &format!("{}/_refresh", target.name), &Value::Null).await?;
        loop {
            beat();
            // The index is read first, so it can be ahead of the database only if something else wrote to it.
            let page =
                json!({"size": PAGE, "_source": false, "version": true, "sort": ["id"], "search_after": [after]});
            let hits = self.engine.search(&target.name, &page).await?;
            let version = |hit: &Value| Some((hit["sort"][0].as_str()?.to_owned(), hit["_version"].as_i64()?));
            let documents: Vec<_> = hits.iter().filter_map(version).collect();
            let mut last = documents.last().filter(|_| hits.len() as i64 == PAGE).map(|(id, _)| id.clone());
            let rows = db.rows::<(String, i64, bool, bool, bool)>(
                "SELECT product_id, version, EXISTS (SELECT FROM @product WHERE id = v.product_id),
                        EXISTS (SELECT FROM @index_backlog WHERE product_id = v.product_id),
                        EXISTS (SELECT FROM @index_dead_letter WHERE product_id = v.product_id)
                 FROM @product_version AS v WHERE product_id > $1 AND (product_id <= $2 OR $2 IS NULL) ORDER BY 1 LIMIT $3",
            );
            let rows = rows.bind(&after).bind(&last).bind(PAGE).fetch_all(&db.pool).await?;
            if rows.len() as i64 == PAGE {
                last = rows.last().map(|row| row.0.clone());
            }
            let mut documents: HashMap<_, _> =
                documents.into_iter().filter(|(id, _)| last.as_ref().is_none_or(|last| id <= last)).collect();

            let (mut wrong, mut late) = (Vec::new(), Vec::new());
            for (id, version, exists, waiting, parked) in rows {
                let document = documents.remove(&id).unwrap_or(0);
                let lacks_vector = exists && target.layout.model.is_some() && document == 2 * version;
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
    async fn outrank(&self, documents: &[(String, i64)]) -> Result<()> {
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

    pub async fn reindex_product(&self, id: &str) -> Result<Comparison> {
        let id = label("product_id", id)?;
        self.outrank(&[(id.clone(), self.compare(&id).await?.document_version.unwrap_or(0) * 2)]).await?;
        self.sync(std::slice::from_ref(&id), false).await?;
        self.compare(&id).await
    }

    /// `product` is an id, or part of a name.
    pub async fn compare_named(&self, product: &str) -> Result<Comparison> {
        let (db, product) = (self.db(), label("product_id", product)?);
        let named = db.rows::<(String, String)>(
            "SELECT id, name FROM @product WHERE strpos(name, $1) > 0
             AND NOT EXISTS (SELECT FROM @product_version WHERE product_id = $1) ORDER BY length(name), id LIMIT 1",
        );
        let Some((id, name)) = named.bind(&product).fetch_optional(&db.pool).await? else {
            return self.compare(&product).await;
        };
        let comparison = self.compare(&id).await?;
        Ok(Comparison { verdict: format!("{name} ({id}). {}", comparison.verdict), ..comparison })
    }

    async fn compare(&self, id: &str) -> Result<Comparison> {
        let (db, id) = (self.db(), label("product_id", id)?);
        let found =
            self.engine.call(Method::Post, &format!("{}/_mget", self.engine.alias), &json!({"ids": [id]})).await?;
        let (document, document_version) =
            (&found["docs"][0]["_source"], found["docs"][0]["_version"].as_i64().map(|version| version / 2));
        let entry = self.entries(std::slice::from_ref(&id)).await?.pop();
        if entry.is_none() && document.is_null() {
            return Err(Error::not_found(
                "unknown_product",
                format!("neither the catalog nor the index has ever had a product {id:?}"),
            ));
        }
        let has_vector = document["has_vector"] == true;
        let expected = entry.as_ref().map(|entry| json!(Document::new(entry, has_vector))).unwrap_or_default();
        let differing = expected
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(field, row)| !document.is_null() && document[*field] != **row);
        let differences: Vec<_> = differing
            .map(|(field, row)| Difference {
                field: field.clone(),
                row: row.clone(),
                document: document[field].clone(),
            })
            .collect();
        let (parked, waiting): (Option<String>, bool) = db
            .rows("SELECT (SELECT cause || ': ' || detail FROM @index_dead_letter WHERE product_id = $1), EXISTS (SELECT FROM @index_backlog WHERE product_id = $1)")
            .bind(&id)
            .fetch_one(&db.pool)
            .await?;

        let row_version = entry.as_ref().map(|entry| entry.version);
        let in_step = row_version == document_version && differences.is_empty();
        let verdict = match (&entry, parked) {
            (_, Some(why)) => format!("Parked as a dead letter ({why}). Mend the row, or retry the letter."),
            _ if !in_step && waiting => "Its last change is still on its way to the index; see the queues.".into(),
            _ if document.is_null() => {
                "Missing from the index, with no change on its way. Reindex this product.".into()
            }
            _ if !in_step => {
                "The document differs from the row, with no change on its way. Reindex this product.".into()
            }
            (Some(entry), _) if entry.product.is_none() => {
                "Deleted from the catalog, and so hidden from search.".into()
            }
            (Some(entry), _) if entry.offers.is_empty() => {
                "In step, but it has no SKU, so date and price filters leave it out.".into()
            }
            _ if !has_vector => "In step and found by its words; it has no vector.".into(),
            _ => "In step: the document matches the row.".into(),
        };
        Ok(Comparison { verdict, in_step, row_version, document_version, has_vector, differences })
    }
}
