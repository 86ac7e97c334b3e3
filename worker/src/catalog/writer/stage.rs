//! The temporary tables `new_product` and `new_sku`, and the transaction that they last for.
//!
//! Each has a record's origin, its id and its table's columns. In the writer's SQL, `n` is a staged
//! row and `t` is the stored row with the same id.

use sqlx::{FromRow, postgres::PgRow};

use super::Origin;
use crate::{
    catalog::table::Table,
    platform::{
        Code, Error, Result,
        postgres::{self, Db, Tx},
    },
};

/// Joins over a million rows should stay in memory, and compiling them costs more than it saves.
const TUNING: &str = "SET LOCAL work_mem = '128MB'; SET LOCAL jit = off";

/// Records that PostgreSQL holds but the catalog does not yet.
pub struct Stage {
    db: Db,
    tx: Tx,
}

impl Stage {
    /// Creates the tables, empty.
    pub async fn create(db: Db, tx: Tx) -> Result<Self> {
        let mut stage = Self { db, tx };
        stage.execute(TUNING).await?;
        for table in Table::ALL {
            let columns = column_list(table);
            let create = format!(
                "CREATE TEMP TABLE new_{table} ON COMMIT DROP AS
                 SELECT 0::bigint AS origin, id, {columns}
                 FROM @{table}
                 WITH NO DATA"
            );
            stage.execute(&create).await?;
        }
        Ok(stage)
    }

    /// Adds the rows that a batch has for this table.
    pub async fn copy_in(&mut self, table: Table, rows: &str) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let columns = column_list(table);
        let statement = format!(
            "COPY pg_temp.new_{table} (origin, id, {columns})
             FROM STDIN (FORMAT csv)"
        );
        Ok(self.tx.copy_in(&statement, rows.as_bytes()).await?)
    }

    /// Takes out every product and SKU that has one of these origins.
    pub async fn remove(&mut self, origins: &[Origin]) -> Result<()> {
        if origins.is_empty() {
            return Ok(());
        }
        for table in Table::ALL {
            let delete = format!(
                "DELETE FROM pg_temp.new_{table}
                 WHERE origin IN (SELECT unnest($1))"
            );
            let query = self.db.query(&delete).bind(origins);
            query.execute(&mut *self.tx).await?;
        }
        Ok(())
    }

    /// Runs a statement, and returns how many rows it affected.
    pub async fn execute(&mut self, sql: &str) -> Result<u64> {
        let statement = sqlx::raw_sql(self.db.sql(sql));
        let done = statement.execute(&mut *self.tx).await.map_err(explained)?;
        Ok(done.rows_affected())
    }

    /// The rows of a query.
    pub async fn rows<T>(&mut self, sql: &str) -> Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, PgRow> + Send + Unpin,
    {
        Ok(self.db.rows(sql).fetch_all(&mut *self.tx).await?)
    }

    /// The only row of a query.
    pub async fn row<T>(&mut self, sql: &str) -> Result<T>
    where
        T: for<'r> FromRow<'r, PgRow> + Send + Unpin,
    {
        Ok(self.db.rows(sql).fetch_one(&mut *self.tx).await?)
    }

    /// The only value of a query.
    pub async fn number(&mut self, sql: &str) -> Result<i64> {
        Ok(self.db.value(sql).fetch_one(&mut *self.tx).await?)
    }

    /// Ends the transaction, which drops the tables.
    pub async fn commit(mut self) -> Result<()> {
        self.execute("SET CONSTRAINTS ALL IMMEDIATE").await?;
        Ok(self.tx.commit().await?)
    }
}

/// The checks leave no row that breaks a constraint, so one that does has met a sale or an edit
/// that was made after them.
fn explained(error: sqlx::Error) -> Error {
    if postgres::violated(&error).is_some()
        && let Some(cause) = error.as_database_error()
    {
        let message = format!("the catalog changed meanwhile, so nothing was imported: {cause}");
        return Error::new(Code::ImportConflict, message).caused_by(error);
    }
    error.into()
}

/// The table's columns beside its id, as in `product_id, date, …`.
pub fn column_list(table: Table) -> String {
    table.column_names().join(", ")
}

/// The same columns of one row, as a value that can be compared: `(n.product_id, n.date, …)`.
pub fn values_of(table: Table, alias: &str) -> String {
    let names = table.column_names();
    let values: Vec<_> = names.iter().map(|name| format!("{alias}.{name}")).collect();
    format!("({})", values.join(", "))
}
