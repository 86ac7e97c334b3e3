//! Reads products as the index needs them, each with its version.

use super::version::DocumentVersion;
use crate::{
    catalog::{COLUMNS, FACT_COLUMNS},
    platform::{
        Platform, Result,
        postgres::{Db, column},
    },
    search::Entry,
};

#[derive(Clone)]
pub struct Entries {
    db: Db,
}

/// A product whose document has to be replaced, even though the engine takes it for current.
#[derive(Debug, PartialEq, Eq)]
pub struct WrongDocument {
    pub product_id: String,
    pub version: DocumentVersion,
}

impl Entries {
    pub fn new(platform: &Platform) -> Self {
        Self {
            db: platform.db.clone(),
        }
    }

    /// Rows and their versions come from one statement, so they belong together. `condition` is
    /// over `v.product_id`.
    pub fn sql(condition: &str) -> String {
        // `OFFSET 0` keeps the planner to one index lookup for each product.
        format!(
            "SELECT v.product_id, v.version, {COLUMNS}, {FACT_COLUMNS},
                    nullif(p.attributes, '{{}}')::text AS attributes,
                    ARRAY(SELECT DISTINCT
                                 (date - '1970-01-01'
                                  + generate_series(0, coalesce(valid_until - date, 0)))
                                 * 10000000000 + price
                          FROM @sku
                          WHERE product_id = p.id AND NOT (withdrawn OR cancelled)
                          ORDER BY 1) AS offers
             FROM @product_version AS v
             LEFT JOIN LATERAL (
                 SELECT * FROM @product
                 WHERE id = v.product_id AND NOT (hidden OR withdrawn)
                 OFFSET 0
             ) AS p ON true
             WHERE {condition}"
        )
    }

    /// An id that the catalog has never had is left out.
    pub async fn read(&self, ids: &[String]) -> Result<Vec<Entry>> {
        let sql = Self::sql("v.product_id = ANY ($1)");
        Ok(self
            .db
            .rows(&sql)
            .bind(ids)
            .fetch_all(&self.db.pool)
            .await?)
    }

    /// Raises the products' versions past their documents', so that the next write is accepted.
    pub async fn outrank(&self, documents: &[WrongDocument]) -> Result<()> {
        // The step is two, because deleting a document by hand leaves a higher version behind.
        self.db
            .query(
                "INSERT INTO @product_version AS known (product_id, version)
                 SELECT id, version + 2
                 FROM unnest($1::text[], $2::bigint[]) AS document (id, version)
                 ORDER BY id
                 ON CONFLICT (product_id) DO UPDATE
                 SET version = greatest(known.version + 2, excluded.version)",
            )
            .bind(column(documents, |wrong| wrong.product_id.as_str()))
            .bind(column(documents, |wrong| wrong.version.of_row()))
            .execute(&self.db.pool)
            .await?;
        Ok(())
    }
}
