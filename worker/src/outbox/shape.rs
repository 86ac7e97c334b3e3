//! What an outbox table really is like: its columns' types, and whether all its rows can be seen.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use sqlx::FromRow;

use super::{Source, mapping::Mapping};
use crate::platform::{Error, Result, postgres::quoted};

/// How long a change to the table may go unnoticed.
const LIFE: Duration = Duration::from_secs(1);

/// The columns that the setup SQL adds.
const ADDED: [&str; 2] = ["seq", "written_at"];

#[derive(Default)]
pub(super) struct ShapeCache(Mutex<Option<(Instant, Arc<Shape>)>>);

pub(super) struct Shape {
    pub columns: Vec<Column>,
    /// The names that the table has, which for a feed are not the shop's.
    pub mapping: Mapping,
    /// The columns to read into an event's extras.
    pub extras: Vec<Arc<str>>,
    pub is_of_feed: bool,
}

#[derive(FromRow)]
pub(super) struct Column {
    pub name: String,
    pub sql_type: String,
    /// PostgreSQL's letter for the kind of its type.
    pub category: String,
    pub is_binary: bool,
    pub is_generated: bool,
    /// An insert must give it one.
    pub needs_value: bool,
    is_unique: bool,
    shows_some_rows: bool,
    shows_all_rows: bool,
}

impl Source {
    /// It fails if the table lacks a column, or shows this role none of its rows.
    pub(super) async fn shape(&self) -> Result<Arc<Shape>> {
        if let Some((at, shape)) = &*self.shape.0.lock()
            && at.elapsed() < LIFE
        {
            return Ok(shape.clone());
        }
        self.current_shape().await
    }

    pub(super) async fn current_shape(&self) -> Result<Arc<Shape>> {
        let columns = self
            .db
            .rows(include_str!("shape.sql"))
            .bind(self.db.sql(&self.tables.fill("{outbox}")).0)
            .fetch_all(&self.db.pool)
            .await?;
        let shape = Arc::new(Shape::new(columns, &self.mapping, self.is_feed()));
        self.check_columns(&shape)?;
        if !shape.columns[0].shows_some_rows {
            return Err(self.hidden_rows("hides"));
        }
        *self.shape.0.lock() = Some((Instant::now(), shape.clone()));
        Ok(shape)
    }

    fn check_columns(&self, shape: &Shape) -> Result<()> {
        let name = &self.name;
        let mapping = &shape.mapping;
        let is_optional = |column: &str| {
            let is_header = mapping.headers.iter().any(|it| *it.column == *column);
            if is_header {
                shape.is_of_feed
            } else {
                mapping.is_kind_optional && column == mapping.kind
            }
        };
        let mut needed = mapping.columns().filter(|it| !is_optional(it)).chain(ADDED);
        let Some(missing) = needed.find(|column| shape.column(column).is_none()) else {
            return Ok(());
        };

        let advice = if ADDED.contains(&missing) {
            format!("apply {}", self.setup_command())
        } else {
            format!("give its own names in outbox.sources.{name}.columns and .headers")
        };
        Err(Error::fault(format!(
            "outbox source {name}: its table has no column {missing:?}; {advice}"
        )))
    }

    /// Fails unless it is sure that no policy keeps a row from this role.
    pub(super) async fn demand_all_rows(&self) -> Result<()> {
        if self.shape().await?.columns[0].shows_all_rows {
            return Ok(());
        }
        Err(self.hidden_rows("may hide some of"))
    }

    fn hidden_rows(&self, verb: &str) -> Error {
        let policy = if self.is_own() || self.is_feed() {
            "a policy USING (true)".into()
        } else {
            format!("the policy that {} makes", self.setup_command())
        };
        Error::fault(format!(
            "outbox source {}: row-level security {verb} the table's rows from the relay's role; \
             give that role {policy}, or BYPASSRLS",
            self.name
        ))
    }
}

impl Shape {
    fn new(columns: Vec<Column>, mapping: &Mapping, is_of_feed: bool) -> Self {
        let mapping = if is_of_feed {
            mapping.with_usual_columns()
        } else {
            mapping.clone()
        };
        let is_mapped = |name: &str| mapping.columns().chain(ADDED).any(|mapped| mapped == name);
        let for_replay = columns
            .iter()
            .filter(|it| it.needs_value && !is_of_feed && !is_mapped(&it.name));
        let for_headers = mapping.headers.iter().map(|header| header.column.clone());
        let mut extras =
            Vec::from_iter(for_headers.chain(for_replay.map(|it| it.name.as_str().into())));
        extras.sort();
        extras.dedup();
        Self {
            columns,
            mapping,
            extras,
            is_of_feed,
        }
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// No index can promise this of a partitioned table.
    pub fn has_unique_seq(&self) -> bool {
        self.is_of_feed || self.column("seq").is_some_and(|seq| seq.is_unique)
    }

    /// SQL for a column as text. Sixteen bytes read as a UUID, and any other number as hex.
    pub fn text_of(&self, name: &str) -> String {
        let sql = quoted(name);
        match self.column(name) {
            Some(column) if column.is_binary => format!(
                "CASE length({sql}) WHEN 16 THEN encode({sql}, 'hex')::uuid::text \
                 ELSE encode({sql}, 'hex') END"
            ),
            Some(_) => format!("{sql}::text"),
            None => "NULL::text".into(),
        }
    }
}
