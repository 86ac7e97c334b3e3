//! The rows in temporary tables: checked against each other and against what is sold, then merged into the catalog.

use indicatif::ProgressBar;

use super::{
    Counts,
    scan::{Batch, MOST_REJECTIONS, Place, Scanned, place},
};
use crate::platform::{
    Code, Error, Result,
    postgres::{Db, Tx},
};

/// Rows are merged this many pages at a time, which bounds what the triggers hold and moves the progress bar.
const PAGES_A_STEP: i64 = 4000;

pub struct Table {
    name: &'static str,
    /// All but the id, in the order of a [`Batch`].
    columns: &'static str,
    /// The columns that a file may leave out.
    optional: &'static [&'static str],
    /// What stops the row `t` from being deleted.
    has_sales: &'static str,
}

pub const PRODUCT: Table = Table {
    name: "product",
    columns: "category, name, description, region, district, lat, lng, tags, duration_min, min_age, hours",
    optional: &[
        "description",
        "district",
        "lat",
        "lng",
        "tags",
        "duration_min",
        "min_age",
        "hours",
    ],
    has_sales: "EXISTS (SELECT FROM @sku WHERE product_id = t.id AND sold > 0)",
};

pub const SKU: Table = Table {
    name: "sku",
    columns: "product_id, date, start, price, guests, capacity, seats, holder_limit",
    optional: &["start", "guests", "seats", "holder_limit"],
    has_sales: "t.sold > 0",
};

impl Table {
    fn of(&self, alias: &str) -> String {
        format!(
            "({alias}.{})",
            self.columns.replace(", ", &format!(", {alias}."))
        )
    }
}

pub struct Stage<'a> {
    db: &'a Db,
    pub tx: Tx,
}

impl<'a> Stage<'a> {
    pub async fn open(db: &'a Db) -> Result<Self> {
        let mut stage = Self {
            db,
            tx: db.begin_patiently().await?,
        };
        db.serialize(&mut stage.tx, "import").await?;
        stage
            .run("SET LOCAL work_mem = '128MB'; SET LOCAL jit = off")
            .await?;
        for Table { name, columns, .. } in [PRODUCT, SKU] {
            stage.run(&format!("CREATE TEMP TABLE new_{name} ON COMMIT DROP AS SELECT 0::bigint AS place, id, {columns} FROM @{name} WITH NO DATA")).await?;
        }
        Ok(stage)
    }

    async fn run(&mut self, sql: &str) -> Result<i64> {
        let done = sqlx::raw_sql(self.db.sql(sql)).execute(&mut *self.tx).await;
        let done = done.map_err(|error| match error.as_database_error() {
            Some(cause) if cause.constraint().is_some() => Error::new(
                Code::ImportConflict,
                format!("the catalog changed meanwhile, so nothing was imported: {cause}"),
            ),
            _ => error.into(),
        })?;
        Ok(done.rows_affected() as i64)
    }

    async fn count(&mut self, from: &str) -> Result<i64> {
        Ok(self
            .db
            .value(&format!("SELECT count(*) FROM {from}"))
            .fetch_one(&mut *self.tx)
            .await?)
    }

    pub async fn add(&mut self, batch: Batch) -> Result<()> {
        for (table, rows) in [("product", batch.products), ("sku", batch.skus)]
            .iter()
            .filter(|(_, rows)| !rows.is_empty())
        {
            let mut copy = self
                .tx
                .copy_in_raw(&format!("COPY pg_temp.new_{table} FROM STDIN (FORMAT csv)"))
                .await?;
            copy.send(rows.as_bytes()).await?;
            copy.finish().await?;
        }
        Ok(())
    }

    /// Takes out the rows that cannot be imported, and adds them to the rejections.
    pub async fn check(&mut self, scanned: &mut Scanned) -> Result<()> {
        self.run(
            "ANALYZE pg_temp.new_product (id, place), pg_temp.new_sku (id, product_id, place)",
        )
        .await?;
        for table @ Table { name, .. } in [PRODUCT, SKU] {
            self.keep_absent_columns(&table, scanned).await?;
            let (later, first) = (table.of("n"), table.of("f"));
            self.run(&format!(
                "CREATE TEMP TABLE repeated_{name} ON COMMIT DROP AS
                 SELECT n.place, n.id, f.place AS first, {later} IS DISTINCT FROM {first} AS differs
                 FROM (SELECT id, min(ctid) AS address FROM pg_temp.new_{name} GROUP BY id HAVING count(*) > 1) AS d
                 JOIN pg_temp.new_{name} AS f ON f.ctid = d.address
                 JOIN pg_temp.new_{name} AS n ON n.id = d.id AND n.ctid <> d.address"
            ))
            .await?;
            let why = format!(
                r#"format('column id: {name} "%s" is also in row %s, with other values', id, first & 4294967295)"#
            );
            self.reject(
                &format!("SELECT place, {why} FROM pg_temp.repeated_{name} WHERE differs"),
                scanned,
            )
            .await?;
        }
        self.reject(include_str!("conflicts.sql"), scanned).await?;
        let orphans = r#"SELECT place, format('column product_id: "%s" is no product in the catalog or these files', product_id)
            FROM pg_temp.new_sku AS n WHERE NOT EXISTS (SELECT FROM @product WHERE id = n.product_id)
            AND NOT EXISTS (SELECT FROM pg_temp.new_product WHERE id = n.product_id)"#;
        self.reject(orphans, scanned).await?;
        // Of rows that say the same, the first that is still there stays.
        for name in ["product", "sku"] {
            self.run(&format!("DELETE FROM pg_temp.new_{name} WHERE ctid = ANY (ARRAY(
                     SELECT unnest((array_agg(ctid))[2:]) FROM pg_temp.new_{name} WHERE id IN (SELECT id FROM pg_temp.repeated_{name}) GROUP BY id))")).await?;
        }
        Ok(())
    }

    async fn keep_absent_columns(&mut self, table: &Table, scanned: &Scanned) -> Result<()> {
        for (index, part) in scanned.parts.iter().enumerate() {
            let absent: Vec<_> = part
                .absent
                .iter()
                .filter(|field| table.optional.contains(&field.as_str()))
                .collect();
            let kept = |form: fn(&str) -> String, joint| {
                absent
                    .iter()
                    .map(|field| form(field.as_str()))
                    .collect::<Vec<_>>()
                    .join(joint)
            };
            // An empty cell leaves a default behind, and a value that came from another column, such as a date's time, wins.
            let set = kept(
                |name| {
                    if name == "start" {
                        "start = coalesce(n.start, t.start)".into()
                    } else {
                        format!("{name} = t.{name}")
                    }
                },
                ", ",
            );
            let differs = kept(|name| format!("n.{name} IS DISTINCT FROM t.{name}"), " OR ");
            let (name, first, last) = (table.name, place(index, 0), place(index, u32::MAX));
            if !absent.is_empty() {
                self.run(&format!("UPDATE pg_temp.new_{name} AS n SET {set} FROM @{name} AS t WHERE t.id = n.id AND n.place BETWEEN {first} AND {last} AND ({differs})")).await?;
            }
        }
        Ok(())
    }

    async fn reject(&mut self, sql: &str, scanned: &mut Scanned) -> Result<()> {
        // Under a plain LIMIT the planner would bet on finding bad rows early.
        let sql = format!(
            "WITH bad AS MATERIALIZED ({sql}) SELECT * FROM bad ORDER BY 1 LIMIT {}",
            MOST_REJECTIONS + 1
        );
        let rows: Vec<(Place, String)> = self.db.rows(&sql).fetch_all(&mut *self.tx).await?;
        if let Some((place, why)) = rows.first() {
            if rows.len() > MOST_REJECTIONS {
                return Err(Error::new(
                    Code::BadFile,
                    format!(
                        "more than 100,000 rows are bad; the first is {}, {why}",
                        scanned.name(*place)
                    ),
                ));
            }
            let places: Vec<_> = rows.iter().map(|(place, _)| *place).collect();
            for name in ["product", "sku"] {
                let delete = self.db.query(&format!(
                    "DELETE FROM pg_temp.new_{name} WHERE place IN (SELECT unnest($1))"
                ));
                delete.bind(&places).execute(&mut *self.tx).await?;
            }
        }
        scanned.rejections.extend(rows);
        Ok(())
    }

    /// What merging would do. `prune` also counts what the files leave out, if they have any row for this table.
    pub async fn compare(&mut self, table: &Table, prune: bool) -> Result<Counts> {
        let (name, new, old) = (table.name, table.of("n"), table.of("t"));
        let counts = self.db.rows(&format!(
            "SELECT count(*), count(*) FILTER (WHERE t.id IS NULL), count(*) FILTER (WHERE t.id IS NOT NULL AND {new} IS DISTINCT FROM {old})
             FROM pg_temp.new_{name} AS n LEFT JOIN @{name} AS t USING (id)"
        ));
        let (read, added, changed): (i64, _, _) = counts.fetch_one(&mut *self.tx).await?;
        let deleted = if prune && read > 0 {
            Some(self.count(&missing(table)).await?)
        } else {
            None
        };
        Ok(Counts {
            added,
            changed,
            unchanged: read - added - changed,
            deleted,
        })
    }

    pub async fn merge(
        &mut self,
        table: &Table,
        counts: &Counts,
        progress: &ProgressBar,
    ) -> Result<()> {
        let (Table { name, columns, .. }, new, old) = (table, table.of("n"), table.of("t"));
        let pages = self.db.value(&format!(
            "SELECT pg_relation_size('pg_temp.new_{name}') / current_setting('block_size')::int"
        ));
        let pages: i64 = pages.fetch_one(&mut *self.tx).await?;
        for first in (0..pages).step_by(PAGES_A_STEP as usize) {
            let step = format!(
                "n.ctid >= '({first},0)' AND n.ctid < '({},0)'",
                first + PAGES_A_STEP
            );
            if counts.changed > 0 {
                let update = format!(
                    "UPDATE @{name} AS t SET ({columns}) = {new} FROM pg_temp.new_{name} AS n WHERE t.id = n.id AND {step} AND {new} IS DISTINCT FROM {old}"
                );
                progress.inc(self.run(&update).await? as u64);
            }
            if counts.added > 0 {
                let is_new = if counts.changed + counts.unchanged == 0 {
                    "true".into()
                } else {
                    format!("NOT EXISTS (SELECT FROM @{name} WHERE id = n.id)")
                };
                let insert = format!(
                    "INSERT INTO @{name} (id, {columns}) SELECT id, {columns} FROM pg_temp.new_{name} AS n WHERE {step} AND {is_new} ORDER BY id"
                );
                progress.inc(self.run(&insert).await? as u64);
            }
        }
        if counts.deleted > Some(0) {
            self.run(&format!("DELETE FROM {}", missing(table))).await?;
        }
        Ok(())
    }
}

fn missing(
    Table {
        name, has_sales, ..
    }: &Table,
) -> String {
    let has_new_skus = if *name == "product" {
        "EXISTS (SELECT FROM pg_temp.new_sku WHERE product_id = t.id)"
    } else {
        "false"
    };
    format!(
        "@{name} AS t WHERE NOT EXISTS (SELECT FROM pg_temp.new_{name} WHERE id = t.id) AND NOT {has_sales} AND NOT {has_new_skus}"
    )
}
