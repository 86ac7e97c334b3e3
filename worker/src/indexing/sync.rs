//! Writes products as they are now to every index that needs them.

use std::collections::HashSet;

use super::{
    Indexing,
    targets::{State, Target},
};
use crate::{
    catalog::COLUMNS,
    platform::{Code, Error, Result, audit, crash, postgres::column},
    search::Entry,
};

impl Indexing {
    /// Rows and their versions from one statement, so they belong together. `condition` is over `v.product_id`.
    pub fn entries_sql(condition: &str) -> String {
        format!(
            "SELECT v.product_id, v.version, {COLUMNS},
                    ARRAY(SELECT DISTINCT (date - '1970-01-01') * 10000000000 + price FROM @sku
                          WHERE product_id = v.product_id ORDER BY 1) AS offers
             FROM @product_version AS v LEFT JOIN LATERAL (SELECT * FROM @product WHERE id = v.product_id OFFSET 0) AS p ON true
             WHERE {condition}"
        )
    }

    pub(super) async fn entries(&self, ids: &[String]) -> Result<Vec<Entry>> {
        let entries = self
            .db()
            .rows(&Self::entries_sql("v.product_id = ANY ($1)"));
        Ok(entries.bind(ids).fetch_all(&self.db().pool).await?)
    }

    /// Returns once the products are searchable or parked. With `embed`, missing vectors are made first.
    pub(super) async fn sync(&self, ids: &[String], embed: bool) -> Result<()> {
        let (db, entries) = (self.db(), self.entries(ids).await?);
        crash::point("index:after-read");
        let (mut written, mut rejections, mut owed) =
            (Vec::<Target>::new(), Vec::new(), HashSet::new());
        // Read again after writing: a rebuild may have registered a target, or finished loading one, meanwhile.
        loop {
            let mut targets = self.targets(&db.pool).await?;
            if targets
                .last()
                .is_none_or(|target| target.state != State::Live)
            {
                return Err(Error::outage("there is no live index yet"));
            }
            targets.retain(|target| !written.contains(target));
            if targets.is_empty() {
                break;
            }
            let mut sick = None;
            for target in &targets {
                if target.state == State::Building {
                    db.query("INSERT INTO @rebuild_queue (product_id) SELECT unnest($1::text[])")
                        .bind(ids)
                        .execute(&db.pool)
                        .await?;
                    continue;
                }
                let can_embed = target
                    .layout
                    .model
                    .as_ref()
                    .is_some_and(|model| self.models.get(model).is_ok());
                let vectors = self
                    .vectors(&target.layout, &entries, embed && can_embed)
                    .await?;
                match self.write(target, &entries, &vectors, true).await {
                    Ok(bad) => rejections.extend(bad),
                    // Losing an index that nobody searches must not stop the one that they do.
                    Err(error)
                        if error.code() == Code::IndexMissing && target.state != State::Live =>
                    {
                        self.retire(&db.pool, &target.name).await?
                    }
                    Err(_) if target.state == State::Previous => sick = Some(target.name.clone()),
                    Err(error) => return Err(error),
                }
                if can_embed || target.state != State::Previous {
                    owed.extend(self.owe_vectors(&target.layout, &entries, &vectors).await?);
                }
            }
            // The live index took what the previous one would not, so that one is no longer fit to roll back to.
            if let Some(name) = sick {
                self.retire(&db.pool, &name).await?;
                audit::note(
                    db,
                    &db.pool,
                    "retire index",
                    &format!("{name} stopped taking writes, so it cannot be rolled back to"),
                )
                .await?;
            }
            written.extend(targets);
        }

        self.park(&db.pool, &rejections).await?;
        let is_bad = |entry: &Entry| rejections.iter().any(|bad| bad.id == entry.id);
        let settle = db.query(
            "WITH done AS (SELECT * FROM unnest($1::text[], $2::bigint[], $3::boolean[], $4::boolean[]) AS d(id, version, bad, owed)),
                  text AS (DELETE FROM @index_backlog AS b USING done
                           WHERE b.product_id = ANY ($1) AND b.product_id = id AND b.version <= done.version),
                  vector AS (DELETE FROM @vector_backlog AS b USING done
                             WHERE b.product_id = ANY ($1) AND b.product_id = id AND b.version <= done.version AND (bad OR NOT owed))
             DELETE FROM @index_dead_letter WHERE product_id IN (SELECT id FROM done WHERE NOT bad)",
        );
        let settle = settle
            .bind(column(&entries, |entry| &*entry.id))
            .bind(column(&entries, |entry| entry.version));
        let settle = settle
            .bind(column(&entries, is_bad))
            .bind(column(&entries, |entry| owed.contains(&entry.id)));
        settle.execute(&db.pool).await?;
        metrics::counter!("waypost_indexed_products_total").increment(entries.len() as u64);
        Ok(())
    }
}
