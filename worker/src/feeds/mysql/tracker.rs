//! Follows the followed table's description through the log: its id, its types and its names.

use std::sync::Arc;

use mysql_common::binlog::events::{Event, TableMapEvent};

use super::{
    Binlog,
    columns::{Column, Columns},
    layout::{self, Layout},
    statement::{Effect, Subject},
    unreadable,
};
use crate::{feeds::lost, platform::Result};

pub struct Tracker<'a> {
    binlog: &'a Binlog,
    subject: Subject,
    /// `None` until they are next needed.
    pub columns: Option<Columns>,
    described: Option<Described>,
}

/// The log describes a table before each statement, nearly always as it did the last time.
struct Described {
    event: Vec<u8>,
    table_id: u64,
    layout: Arc<Layout>,
}

impl<'a> Tracker<'a> {
    pub fn new(binlog: &'a Binlog, columns: Option<Columns>, ignores_case: bool) -> Self {
        Self {
            binlog,
            subject: Subject {
                database: binlog.database.clone(),
                table: binlog.wanted.table.clone(),
                ignores_case,
            },
            // The settings may have named another table since the position was stored.
            columns: columns.filter(|columns| columns.table() == binlog.table()),
            described: None,
        }
    }

    /// The layout of the rows that carry this id, if they are the followed table's.
    pub fn layout(&self, table_id: u64) -> Option<&Arc<Layout>> {
        let described = self.described.as_ref()?;
        (described.table_id == table_id).then_some(&described.layout)
    }

    /// Takes a statement that is none of those that begin and end transactions.
    pub fn take_statement(&mut self, sql: &str, database: &str) -> Result<()> {
        self.columns = match self.subject.effect_of(sql, database) {
            Effect::None => return Ok(()),
            Effect::Inserts => {
                return Err(lost(format!(
                    "an insert into {} was logged as a statement, without its rows; \
                     every writer needs binlog_format = ROW",
                    self.binlog.table()
                )));
            }
            Effect::Alters(changes) => self.columns.as_ref().and_then(|it| it.altered(changes)),
            Effect::Replaces => None,
        };
        self.described = None;
        Ok(())
    }

    pub async fn take_table_map(&mut self, event: &Event) -> Result<()> {
        if self
            .described
            .as_ref()
            .is_some_and(|known| known.event == event.data())
        {
            return Ok(());
        }
        let map: TableMapEvent = event.read_event().map_err(unreadable)?;
        if !self.subject.is(&map.database_name(), &map.table_name()) {
            // A server that has restarted gives the same ids to other tables.
            self.described
                .take_if(|known| known.table_id == map.table_id());
            return Ok(());
        }

        let columns = self.columns_for(&map).await?;
        let places = self.binlog.wanted.places(|name| columns.find(name))?;
        self.described = Some(Described {
            event: event.data().into(),
            table_id: map.table_id(),
            layout: Arc::new(Layout::new(&map, &columns, &places).map_err(unreadable)?),
        });
        self.columns = Some(columns);
        Ok(())
    }

    async fn columns_for(&self, map: &TableMapEvent<'_>) -> Result<Columns> {
        let types = layout::types(map).map_err(unreadable)?;
        let names = layout::names(map).map_err(unreadable)?;
        let agrees = |columns: &&Columns| match &names {
            Some(names) => columns.list().iter().map(|it| &it.name).eq(names),
            None => columns.list().len() == types.len(),
        };
        if let Some(tracked) = self.columns.as_ref().filter(agrees) {
            return Ok(tracked.clone());
        }

        let current = self.binlog.current_columns().await?;
        match names {
            Some(names) => {
                let column = |name: String| match current.columns.find(&name) {
                    Some(place) => current.columns.list()[place].clone(),
                    None => Column {
                        name,
                        ..Column::default()
                    },
                };
                Ok(Columns::new(
                    self.binlog.table(),
                    names.into_iter().map(column).collect(),
                ))
            }
            None if current.fits(&types) => Ok(current.columns),
            None => Err(lost(format!(
                "the log has rows of {} with other columns than it has now, and does not name them; \
                 binlog_row_metadata = FULL prevents this",
                self.binlog.table()
            ))),
        }
    }
}
