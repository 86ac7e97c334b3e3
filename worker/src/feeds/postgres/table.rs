//! The table itself: its columns, and the rows that are in it now.

use chrono::Utc;
use futures_util::TryStreamExt;
use sqlx::{FromRow, Row as _, postgres::PgRow};

use super::{Slot, table_sql};
use crate::{
    feeds::{Cell, Row, WantedTable, feed::Outlet},
    platform::{
        Error, Result,
        postgres::{Limits, quoted},
    },
};

#[derive(Clone, FromRow)]
struct Column {
    name: String,
    is_binary: bool,
    is_generated: bool,
}

impl Slot {
    pub(super) async fn check_columns(&self) -> Result<()> {
        for table in &self.wanted.tables {
            self.wanted_columns(table).await?;
        }
        Ok(())
    }

    /// The table's column for each wanted one.
    async fn wanted_columns(&self, table: &WantedTable) -> Result<Vec<Option<Column>>> {
        let columns: Vec<Column> = self
            .db
            .rows(
                "SELECT attname::text AS name, typsend = 'byteasend'::regproc AS is_binary,
                        attgenerated <> '' AS is_generated
                 FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
                 WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped",
            )
            .bind(table_sql(table))
            .fetch_all(&self.db.pool)
            .await
            .map_err(|error| self.blame(error))?;
        let find = |name: &str| columns.iter().position(|column| column.name == name);
        table.check_order(find)?;
        let places = table.places(find)?;
        let column_at = |place: Option<usize>| match place.map(|place| &columns[place]) {
            Some(column) if column.is_generated => Err(Error::fault(format!(
                "column {:?} is generated, and the log leaves such columns out",
                column.name
            ))),
            column => Ok(column.cloned()),
        };
        places.into_iter().map(column_at).collect()
    }

    pub(in crate::feeds) async fn read_table(&self, outlet: &Outlet) -> Result<()> {
        let columns = self.wanted_columns(&self.wanted.tables[0]).await?;
        outlet.open();
        let reading = self.read_columns(&columns, outlet);
        reading.await.map_err(|error| self.blame(error))
    }

    async fn read_columns(&self, columns: &[Option<Column>], outlet: &Outlet) -> Result<()> {
        let selected = columns.iter().map(|column| match column {
            Some(column) if column.is_binary => format!("{}::bytea", quoted(&column.name)),
            Some(column) => format!("{}::text", quoted(&column.name)),
            None => "NULL::text".into(),
        });
        let table = &self.wanted.tables[0];
        let first = table.order_by.as_deref();
        let sql = format!(
            "SELECT {} FROM {} AS existing ORDER BY {}age(xmin) DESC, ctid",
            Vec::from_iter(selected).join(", "),
            table_sql(table),
            first.map_or(String::new(), |name| format!("existing.{}, ", quoted(name))),
        );

        let mut tx = self.db.begin_under(Limits::BULK).await?;
        // A policy that would hide a row then makes the query fail.
        let unhidden = self.db.query("SET LOCAL row_security = off");
        unhidden.execute(&mut *tx).await?;
        let mut rows = self.db.query(&sql).fetch(&mut *tx);
        while let Some(row) = rows.try_next().await? {
            let cells = columns.iter().enumerate();
            let cells = cells.map(|(index, column)| cell(&row, index, column.as_ref()));
            let cells = cells.collect::<Result<_>>()?;
            outlet.give(Row::written(0, cells, Utc::now())).await;
        }
        Ok(())
    }
}

fn cell(row: &PgRow, index: usize, column: Option<&Column>) -> Result<Cell> {
    let cell = if column.is_some_and(|column| column.is_binary) {
        row.try_get::<Option<_>, _>(index)?.map(Cell::Bytes)
    } else {
        row.try_get::<Option<_>, _>(index)?.map(Cell::Text)
    };
    Ok(cell.unwrap_or(Cell::Null))
}
