//! The rows that are in the table now.

use std::time::Duration;

use chrono::Utc;
use mysql_async::{Value, prelude::Queryable};
use mysql_common::constants::ColumnType;

use super::{Binlog, server::quoted};
use crate::{
    feeds::{COMMITS_TO_SHOW, Cell, Row, feed::Outlet},
    platform::Result,
};

/// The first row comes only once the server has sorted them all.
const TIME_TO_SORT: Duration = Duration::from_secs(3600);
const TIME_FOR_A_ROW: Duration = Duration::from_secs(30);

pub(super) const BINARY_COLLATION: u16 = 63;

impl Binlog {
    pub(in crate::feeds) async fn read_table(&self, outlet: &Outlet) -> Result<()> {
        let select = self.select_all().await?;
        let server = &self.server;
        let mut connection = server.connect().await?;
        let session = "SET time_zone = '+00:00', max_execution_time = 0";
        server.wait(connection.query_drop(session)).await?;
        outlet.open();
        tokio::time::sleep(COMMITS_TO_SHOW).await;

        let mut rows = server
            .wait_up_to(TIME_TO_SORT, connection.query_iter(select))
            .await?;
        while let Some(row) = server.wait_up_to(TIME_FOR_A_ROW, rows.next()).await? {
            let columns = row.columns();
            let cells = row.unwrap().into_iter().zip(columns.iter());
            let cells = cells.map(|(value, column)| cell(value, column)).collect();
            outlet.give(Row::written(0, cells, Utc::now())).await;
        }
        Ok(())
    }

    async fn select_all(&self) -> Result<String> {
        let table = &self.tables[0];
        let columns = self.current_columns(table).await?.columns;
        let places = table.wanted.places(|name| columns.find(name))?;
        let selected = places.iter().map(|place| match place {
            Some(place) => quoted(&columns.list()[*place].name),
            None => "NULL".into(),
        });
        let selected = Vec::from_iter(selected).join(", ");

        let order = match &table.wanted.order_by {
            Some(name) => format!("ORDER BY existing.{}", quoted(name)),
            // With no index to use, InnoDB gives its rows in the order of the primary key.
            None => "USE INDEX ()".into(),
        };
        Ok(format!(
            "SELECT {selected} FROM {} AS existing {order}",
            table.sql()
        ))
    }
}

/// Every value comes as bytes, and all but those of a binary string are text.
fn cell(value: Value, column: &mysql_async::Column) -> Cell {
    let kind = column.column_type();
    let is_string = kind.is_character_type() || kind == ColumnType::MYSQL_TYPE_BIT;
    match value {
        Value::Bytes(bytes) if is_string && column.character_set() == BINARY_COLLATION => {
            Cell::Bytes(bytes)
        }
        Value::Bytes(bytes) => Cell::of_text(bytes),
        _ => Cell::Null,
    }
}
