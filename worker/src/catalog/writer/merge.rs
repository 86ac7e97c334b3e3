//! Compares a staging table with the catalog's, and makes the catalog's agree with it.

use std::fmt;

use sqlx::FromRow;

use super::stage::{Stage, column_list, values_of};
use crate::{catalog::table::Table, platform::Result};

/// Staged rows are merged this many pages at a time, which bounds what the triggers hold and lets
/// progress be reported.
const PAGES_IN_A_STEP: i64 = 4000;

/// What becomes of stored rows for which the writer was given no record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    Keep,
    /// Rows with sales stay even so, and so does all of a table that was given no record.
    Delete,
}

/// What a change does to one table.
#[derive(Debug, Clone, Copy, FromRow)]
pub struct Counts {
    added: i64,
    changed: i64,
    unchanged: i64,
    /// `None` if missing rows are not looked for.
    #[sqlx(skip)]
    deleted: Option<i64>,
}

impl Counts {
    pub(super) fn rows_to_write(self) -> u64 {
        (self.added + self.changed) as u64
    }

    fn already_stored(self) -> i64 {
        self.changed + self.unchanged
    }

    fn staged(self) -> i64 {
        self.added + self.already_stored()
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} added, {} changed, {} unchanged",
            self.added, self.changed, self.unchanged
        )?;
        if let Some(deleted) = self.deleted {
            write!(f, ", {deleted} deleted")?;
        }
        Ok(())
    }
}

/// Counts what [`apply`] would do.
pub async fn compare(stage: &mut Stage, table: Table, missing: Missing) -> Result<Counts> {
    let differs = differs(table);
    let query = format!(
        "SELECT added, changed, staged - added - changed AS unchanged
         FROM (
             SELECT count(*) AS staged,
                    count(*) FILTER (WHERE t.id IS NULL) AS added,
                    count(*) FILTER (WHERE t.id IS NOT NULL AND {differs}) AS changed
             FROM pg_temp.new_{table} AS n
             LEFT JOIN @{table} AS t USING (id)
         ) AS counts"
    );
    let mut counts: Counts = stage.row(&query).await?;

    // Records of products alone say nothing about which SKUs should exist, nor the other way round.
    if missing == Missing::Delete && counts.staged() > 0 {
        let is_deletable = is_deletable(table);
        let query = format!("SELECT count(*) FROM @{table} AS t WHERE {is_deletable}");
        counts.deleted = Some(stage.number(&query).await?);
    }
    Ok(counts)
}

/// Updates, inserts and deletes. A kind of statement for which `counts` has no row is not run.
pub async fn apply(
    stage: &mut Stage,
    table: Table,
    counts: Counts,
    on_written: &mut impl FnMut(u64),
) -> Result<()> {
    let pages = staged_pages(stage, table).await?;
    for first_page in (0..pages).step_by(PAGES_IN_A_STEP as usize) {
        let in_step = in_step(first_page);
        if counts.changed > 0 {
            on_written(stage.execute(&update_sql(table, &in_step)).await?);
        }
        if counts.added > 0 {
            on_written(stage.execute(&insert_sql(table, &in_step, counts)).await?);
        }
    }
    if counts.deleted.is_some_and(|deleted| deleted > 0) {
        let is_deletable = is_deletable(table);
        let delete = format!("DELETE FROM @{table} AS t WHERE {is_deletable}");
        stage.execute(&delete).await?;
    }
    Ok(())
}

async fn staged_pages(stage: &mut Stage, table: Table) -> Result<i64> {
    let query = format!(
        "SELECT pg_relation_size('pg_temp.new_{table}') / current_setting('block_size')::int"
    );
    stage.number(&query).await
}

fn update_sql(table: Table, in_step: &str) -> String {
    let columns = column_list(table);
    let new_values = values_of(table, "n");
    let differs = differs(table);
    // A row that a source has let go of may still bear that source's marks.
    let unmarked = match table {
        Table::Product => "withdrawn = false",
        Table::Sku => "withdrawn = false, overbooked = 0",
    };
    format!(
        "UPDATE @{table} AS t
         SET ({columns}) = {new_values}, {unmarked}
         FROM pg_temp.new_{table} AS n
         WHERE t.id = n.id AND {in_step} AND {differs}"
    )
}

/// Rows go in by id, so that the primary key's index is filled in order.
fn insert_sql(table: Table, in_step: &str, counts: Counts) -> String {
    let columns = column_list(table);
    // A first load is spared a look-up for each row.
    let is_new = if counts.already_stored() == 0 {
        "true".to_owned()
    } else {
        format!("NOT EXISTS (SELECT FROM @{table} WHERE id = n.id)")
    };
    format!(
        "INSERT INTO @{table} (id, {columns})
         SELECT id, {columns}
         FROM pg_temp.new_{table} AS n
         WHERE {in_step} AND {is_new}
         ORDER BY id"
    )
}

/// Whether the staged row `n` is in the step that starts at this page. PostgreSQL reads such a
/// range of `ctid` without an index.
fn in_step(first_page: i64) -> String {
    let end_page = first_page + PAGES_IN_A_STEP;
    format!("n.ctid >= '({first_page},0)' AND n.ctid < '({end_page},0)'")
}

/// Whether the staged row `n` would change the stored row `t`.
fn differs(table: Table) -> String {
    let new_values = values_of(table, "n");
    let old_values = values_of(table, "t");
    format!("({new_values} IS DISTINCT FROM {old_values} OR t.withdrawn)")
}

/// Whether the stored row `t` is missing from the stage, is no source's, and nothing needs it.
fn is_deletable(table: Table) -> &'static str {
    match table {
        // A product's SKUs are deleted with it, so one that is sold or staged keeps it.
        Table::Product => {
            "NOT EXISTS (SELECT FROM pg_temp.new_product WHERE id = t.id)
             AND t.source IS NULL
             AND NOT EXISTS (SELECT FROM @sku WHERE product_id = t.id AND sold > 0)
             AND NOT EXISTS (SELECT FROM pg_temp.new_sku WHERE product_id = t.id)"
        }
        Table::Sku => {
            "NOT EXISTS (SELECT FROM pg_temp.new_sku WHERE id = t.id)
             AND t.source IS NULL
             AND t.sold = 0"
        }
    }
}
