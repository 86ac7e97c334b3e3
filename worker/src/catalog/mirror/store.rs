//! Reads what the catalog has of a source's products, and writes their edits.
//!
//! In its SQL, `n` is a row from the source and `t` is the stored row with the same id.

use std::{collections::HashSet, sync::Arc};

use chrono::NaiveDate;
use serde_json::Value;
use waypost_shared::catalog::Removals;

use super::{
    Source,
    edit::{Claim, Edit, ProductEdit, Stored},
    shape::Shape,
    sighting::{Letter, Seen, Sighting},
};
use crate::{
    catalog::{
        record::{NewProduct, NewSku},
        sale::Moment,
        table::{self, Cell, Table},
        writer::{add_row, column_list},
    },
    platform::{
        Result,
        lease::Fenced,
        postgres::{Db, Limits, column},
    },
};

/// A table that has just been filled has no statistics, and only its indexes are always cheap.
const BY_INDEX: &str = "SET LOCAL enable_seqscan = off; SET LOCAL jit = off";

#[derive(Clone)]
pub struct Store {
    db: Db,
    source: Arc<Source>,
}

impl Store {
    pub fn new(db: &Db, source: &Arc<Source>) -> Self {
        Self {
            db: db.clone(),
            source: source.clone(),
        }
    }

    pub fn claim(&self) -> Claim<'_> {
        let options = &self.source.options;
        Claim {
            source: &self.source.name,
            adopts_products: options.adopt,
            adopts_skus: options.adopt && options.skus.is_some(),
        }
    }

    fn today(&self) -> NaiveDate {
        Moment::now(self.source.zone).date()
    }

    /// Those of the ids that any product has.
    pub async fn known_among(&self, ids: &[&str]) -> Result<HashSet<String>> {
        let known = self.db.value("SELECT id FROM @product WHERE id = ANY ($1)");
        let known: Vec<String> = known.bind(ids).fetch_all(&self.db.pool).await?;
        Ok(known.into_iter().collect())
    }

    /// The products under which this source's SKUs with these ids are on sale.
    pub async fn parents_of(&self, skus: &[&str]) -> Result<Vec<String>> {
        let parents = self
            .db
            .value(
                "SELECT DISTINCT product_id FROM @sku
                 WHERE id = ANY ($2) AND source = $1 AND NOT withdrawn",
            )
            .bind(&self.source.name)
            .bind(skus);
        Ok(parents.fetch_all(&self.db.pool).await?)
    }

    /// The next products that the source has on record, whether stored or parked.
    pub async fn ids_after(&self, after: &str, limit: usize) -> Result<Vec<String>> {
        let mut tx = self.db.begin_under(Limits::SLOW).await?;
        let ids = self
            .db
            .value(
                "(SELECT id FROM @product
                  WHERE id > $2 AND source = $1 AND NOT withdrawn ORDER BY id LIMIT $3)
                 UNION
                 (SELECT DISTINCT product_id FROM @catalog_parked
                  WHERE product_id > $2 AND source = $1 ORDER BY product_id LIMIT $3)
                 ORDER BY id LIMIT $3",
            )
            .bind(&self.source.name)
            .bind(after)
            .bind(limit as i64)
            .fetch_all(&mut *tx)
            .await?;
        tx.commit().await?;
        Ok(ids)
    }

    /// All that the source could take off sale.
    pub async fn on_sale(&self) -> Result<Removals> {
        let mut tx = self.db.begin_under(Limits::BACKLOG).await?;
        let (products, skus): (i64, i64) = self
            .db
            .rows(
                "SELECT (SELECT count(*) FROM @product WHERE source = $1 AND NOT (hidden OR withdrawn)),
                        (SELECT count(*) FROM @sku WHERE source = $1 AND NOT withdrawn AND date >= $2)",
            )
            .bind(&self.source.name)
            .bind(self.today())
            .fetch_one(&mut *tx)
            .await?;
        tx.commit().await?;
        Ok(Removals {
            products: products as u64,
            skus: skus as u64,
        })
    }

    pub async fn load(&self, shape: &Shape, sightings: &[Sighting]) -> Result<Stored> {
        let ids = column(sightings, |sighting| sighting.id.as_str());
        let products = sightings.iter().filter_map(|it| match &it.product {
            Seen::Good(product) => Some(&**product),
            _ => None,
        });
        let skus = Vec::from_iter(sightings.iter().flat_map(|sighting| &sighting.skus));
        let db = &self.db;
        let mut tx = db.begin().await?;
        sqlx::raw_sql(BY_INDEX).execute(&mut *tx).await?;

        let differing = differing_sql(Table::Product, &shape.products.owned);
        let products = db
            .rows(&format!(
                "SELECT id, source, hidden, withdrawn, id IN ({differing}) AS differs
                 FROM @product WHERE id = ANY ($2)"
            ))
            .bind(products_json(products))
            .bind(&ids)
            .fetch_all(&mut *tx)
            .await?;

        let differing = differing_sql(Table::Sku, &owned_of_skus(shape));
        let skus = db
            .rows(&format!(
                "SELECT id, product_id, source, withdrawn, sold > 0 AS is_sold,
                        seats IS NOT NULL AS is_seated, date < $4 AS is_past,
                        id IN ({differing}) AS differs
                 FROM @sku WHERE product_id = ANY ($2) OR id = ANY ($3)"
            ))
            .bind(skus_json(&skus))
            .bind(&ids)
            .bind(column(&skus, |sku| sku.id.as_str()))
            .bind(self.today())
            .fetch_all(&mut *tx)
            .await?;

        let letters = db
            .rows(
                "SELECT product_id, kind, id, cause, detail, payload
                 FROM @catalog_parked WHERE source = $1 AND product_id = ANY ($2)",
            )
            .bind(&self.source.name)
            .bind(&ids)
            .fetch_all(&mut *tx)
            .await?;
        tx.commit().await?;
        Ok(Stored {
            products,
            skus,
            letters,
        })
    }

    pub async fn write(
        &self,
        fenced: &mut Fenced,
        shape: &Shape,
        edits: &[Edit<'_>],
    ) -> Result<()> {
        if edits.is_empty() {
            return Ok(());
        }
        sqlx::raw_sql(BY_INDEX).execute(fenced.connection()).await?;
        self.lock_skus(fenced, edits).await?;
        self.add(fenced, edits).await?;
        self.change_products(fenced, shape, edits).await?;
        self.change_skus(fenced, shape, edits).await?;
        // This comes after the changes, which may move a SKU out of a product that goes.
        self.remove(fenced, edits).await?;

        let relettered = edits.iter().filter(|edit| edit.letters.is_some());
        let products = Vec::from_iter(relettered.map(|edit| edit.id));
        let letters = edits.iter().flat_map(|edit| edit.letters.iter().flatten());
        self.replace_letters(fenced, &products, &Vec::from_iter(letters))
            .await
    }

    /// In the order in which a payment locks them. It also fixes what is sold until the commit.
    async fn lock_skus(&self, fenced: &mut Fenced, edits: &[Edit<'_>]) -> Result<()> {
        let mut skus = Vec::new();
        let mut products = Vec::new();
        for edit in edits {
            skus.extend(edit.changed_skus.iter().map(|sku| sku.id.as_str()));
            skus.extend(&edit.removed_skus);
            products.extend(edit.is_restocked.then_some(edit.id));
        }
        if !skus.is_empty() || !products.is_empty() {
            let lock = "SELECT FROM @sku WHERE id = ANY ($1) OR product_id = ANY ($2)
                        ORDER BY id FOR UPDATE";
            let locking = self.db.query(lock).bind(skus).bind(products);
            locking.execute(fenced.connection()).await?;
        }
        Ok(())
    }

    async fn add(&self, fenced: &mut Fenced, edits: &[Edit<'_>]) -> Result<()> {
        let source = Cell::Text(&self.source.name);
        let mut products = String::new();
        let mut skus = String::new();
        for edit in edits {
            if let ProductEdit::Add(product) = edit.product {
                add_row(&mut products, source, edit.id, product, table::PRODUCT);
            }
            for sku in &edit.new_skus {
                add_row(&mut skus, source, &sku.id, *sku, table::SKU);
            }
        }
        for (table, rows) in [(Table::Product, products), (Table::Sku, skus)] {
            if !rows.is_empty() {
                let columns = column_list(table);
                let copy = format!("COPY @{table} (source, id, {columns}) FROM STDIN (FORMAT csv)");
                let copy = self.db.sql(&copy).0;
                fenced.connection().copy_in(&copy, rows.as_bytes()).await?;
            }
        }
        Ok(())
    }

    async fn change_products(
        &self,
        fenced: &mut Fenced,
        shape: &Shape,
        edits: &[Edit<'_>],
    ) -> Result<()> {
        let products = Vec::from_iter(edits.iter().filter_map(|edit| match edit.product {
            ProductEdit::Change(product) => Some(product),
            _ => None,
        }));
        if products.is_empty() {
            return Ok(());
        }
        let assignments = assignments(&shape.products.owned);
        self.db
            .query(&format!(
                "UPDATE @product AS t
                 SET {assignments}, source = $2, withdrawn = false
                 FROM jsonb_populate_recordset(NULL::@product, $1::jsonb) AS n
                 WHERE t.id = n.id"
            ))
            .bind(products_json(products))
            .bind(&self.source.name)
            .execute(fenced.connection())
            .await?;
        Ok(())
    }

    async fn change_skus(
        &self,
        fenced: &mut Fenced,
        shape: &Shape,
        edits: &[Edit<'_>],
    ) -> Result<()> {
        let skus = Vec::from_iter(edits.iter().flat_map(|edit| &edit.changed_skus).copied());
        if skus.is_empty() {
            return Ok(());
        }
        let mut columns = owned_of_skus(shape);
        columns.retain(|name| !["capacity", "seats"].contains(name));
        let assignments = assignments(&columns);
        // The last condition is for a first sale that came after the edit was decided.
        self.db
            .query(&format!(
                "UPDATE @sku AS t
                 SET {assignments}, source = $2, withdrawn = false,
                     (capacity, seats, overbooked) =
                         (SELECT * FROM @stock_with_sales(t.id, t.sold, n.capacity, n.seats))
                 FROM jsonb_populate_recordset(NULL::@sku, $1::jsonb) AS n
                 WHERE t.id = n.id AND (t.sold = 0 OR (t.seats IS NULL) = (n.seats IS NULL))"
            ))
            .bind(skus_json(&skus))
            .bind(&self.source.name)
            .execute(fenced.connection())
            .await?;
        Ok(())
    }

    /// A SKU with sales stays, off sale, and so does a product that still has any SKU.
    async fn remove(&self, fenced: &mut Fenced, edits: &[Edit<'_>]) -> Result<()> {
        let skus = Vec::from_iter(edits.iter().flat_map(|edit| &edit.removed_skus).copied());
        let gone = edits.iter().filter(|it| it.product == ProductEdit::Remove);
        let products = Vec::from_iter(gone.map(|edit| edit.id));
        let has_no_sku = "NOT EXISTS (SELECT FROM @sku WHERE product_id = t.id)";

        for (table, ids, is_free) in [
            (Table::Sku, skus, "sold = 0"),
            (Table::Product, products, has_no_sku),
        ] {
            if ids.is_empty() {
                continue;
            }
            for statement in [
                format!("DELETE FROM @{table} AS t WHERE id = ANY ($1) AND {is_free}"),
                format!("UPDATE @{table} SET withdrawn = true WHERE id = ANY ($1)"),
            ] {
                let query = self.db.query(&statement).bind(&ids);
                query.execute(fenced.connection()).await?;
            }
        }
        Ok(())
    }

    /// Leaves these products with these letters and no others.
    pub async fn replace_letters(
        &self,
        fenced: &mut Fenced,
        products: &[&str],
        letters: &[&Letter],
    ) -> Result<()> {
        if products.is_empty() {
            return Ok(());
        }
        self.db
            .query("DELETE FROM @catalog_parked WHERE source = $1 AND product_id = ANY ($2)")
            .bind(&self.source.name)
            .bind(products)
            .execute(fenced.connection())
            .await?;
        self.db
            .query(
                "INSERT INTO @catalog_parked (source, product_id, kind, id, cause, detail, payload)
                 SELECT $1, * FROM unnest(
                     $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[]
                 )
                 ON CONFLICT DO NOTHING",
            )
            .bind(&self.source.name)
            .bind(column(letters, |it| it.product_id.as_str()))
            .bind(column(letters, |it| it.kind.as_str()))
            .bind(column(letters, |it| it.id.as_str()))
            .bind(column(letters, |it| it.cause.as_str()))
            .bind(column(letters, |it| it.detail.as_str()))
            .bind(column(letters, |it| it.payload.as_str()))
            .execute(fenced.connection())
            .await?;
        Ok(())
    }
}

fn owned_of_skus(shape: &Shape) -> Vec<&'static str> {
    match &shape.skus {
        Some(selection) => selection.owned.clone(),
        None => Table::Sku.column_names(),
    }
}

/// Selects the ids of the rows in `$1` that differ from the stored ones in any of these columns.
fn differing_sql(table: Table, columns: &[&str]) -> String {
    // What is kept only because it is sold is no difference.
    let stored = columns.iter().map(|name| match *name {
        "capacity" => "t.capacity - t.overbooked".into(),
        "seats" => "t.seats[:t.capacity - t.overbooked]".into(),
        name => format!("t.{name}"),
    });
    let stored = Vec::from_iter(stored).join(", ");
    let given = Vec::from_iter(columns.iter().map(|name| format!("n.{name}"))).join(", ");
    format!(
        "SELECT id
         FROM jsonb_populate_recordset(NULL::@{table}, $1::jsonb) AS n JOIN @{table} AS t USING (id)
         WHERE ({given}) IS DISTINCT FROM ({stored})"
    )
}

fn assignments(columns: &[&str]) -> String {
    Vec::from_iter(columns.iter().map(|name| format!("{name} = n.{name}"))).join(", ")
}

fn products_json<'a>(products: impl IntoIterator<Item = &'a NewProduct>) -> String {
    let object = |product: &NewProduct| table::as_object(&product.id, product, table::PRODUCT);
    Value::from_iter(products.into_iter().map(object)).to_string()
}

fn skus_json(skus: &[&NewSku]) -> String {
    let object = |sku: &&NewSku| table::as_object(&sku.id, *sku, table::SKU);
    Value::from_iter(skus.iter().map(object)).to_string()
}
