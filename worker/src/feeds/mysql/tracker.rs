//! Follows one wanted table's description through the log: its id, its types and its names.

use std::sync::Arc;

use mysql_common::binlog::events::{Event, TableMapEvent};

use super::{
    Binlog, Table,
    columns::{Column, Columns},
    layout::{self, Layout},
    statement::{Effect, Subject},
    unreadable,
};
use crate::{
    feeds::{Change, Interest, lost},
    platform::Result,
};

pub struct Tracker<'a> {
    binlog: &'a Binlog,
    table: &'a Table,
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
    /// `known` is what a stored position says of its tables, which need not include this one.
    pub fn new(
        binlog: &'a Binlog,
        table: &'a Table,
        known: &[Columns],
        ignores_case: bool,
    ) -> Self {
        Self {
            binlog,
            table,
            subject: Subject {
                database: table.database.clone(),
                table: table.wanted.name.clone(),
                ignores_case,
            },
            columns: known.iter().find(|it| it.table() == table.sql()).cloned(),
            described: None,
        }
    }

    /// The layout of the rows that carry this id, if they are this table's.
    pub fn layout(&self, table_id: u64) -> Option<&Arc<Layout>> {
        let described = self.described.as_ref()?;
        (described.table_id == table_id).then_some(&described.layout)
    }

    /// Takes a statement that is none of those that begin and end transactions. Returns what it did
    /// to the table's rows, if that is wanted.
    pub fn take_statement(&mut self, sql: &str, database: &str) -> Result<Option<Change>> {
        let interest = self.binlog.wanted.interest;
        let change = match self.subject.effect_of(sql, database) {
            Effect::None => None,
            Effect::Inserts if interest == Interest::Inserts => {
                return Err(lost(format!(
                    "an insert into {} was logged as a statement, without its rows; \
                     every writer needs binlog_format = ROW",
                    self.table.sql()
                )));
            }
            Effect::Inserts | Effect::Rewrites => Some(Change::Unlisted),
            Effect::Empties => Some(Change::Emptied),
            Effect::Alters(changes) => {
                let change = (!changes.is_empty()).then_some(Change::Unlisted);
                self.columns = self.columns.as_ref().and_then(|it| it.altered(changes));
                self.described = None;
                change
            }
            Effect::Replaces => {
                self.columns = None;
                self.described = None;
                Some(Change::Unlisted)
            }
        };
        Ok(change.filter(|_| interest == Interest::Changes))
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
        let places = self.table.wanted.places(|name| columns.find(name))?;
        let layout = Layout::new(self.table.index, &map, &columns, &places);
        self.described = Some(Described {
            event: event.data().into(),
            table_id: map.table_id(),
            layout: Arc::new(layout.map_err(unreadable)?),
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

        let current = self.binlog.current_columns(self.table).await?;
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
                    self.table.sql(),
                    names.into_iter().map(column).collect(),
                ))
            }
            None if current.fits(&types) => Ok(current.columns),
            None => Err(lost(format!(
                "the log has rows of {} with other columns than it has now, and does not name them; \
                 binlog_row_metadata = FULL prevents this",
                self.table.sql()
            ))),
        }
    }
}
