//! A SELECT that the shop wrote, read by ids or in keyset pages.
//!
//! It is only ever wrapped, as a derived table, and every value reaches the server as a parameter.

use std::time::Duration;

use chrono_tz::Tz;
use uuid::Uuid;

use super::{Cell, Point, Position, is_mysql, mysql, postgres};
use crate::platform::Result;

/// For the rows of some ids.
const BRIEF: Duration = Duration::from_secs(30);
/// For a page of ids, for which a server may have to group every row.
const LONG: Duration = Duration::from_secs(300);

/// A database that is only read. Nothing connects until it is first used.
pub enum Database {
    MySql(mysql::Reader),
    Postgres(postgres::Reader),
}

/// A SELECT, and the columns that it gave when it was last asked.
#[derive(Debug, Clone)]
pub struct Query {
    statement: Statement,
    pub columns: Vec<Column>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
    /// PostgreSQL's name for its type.
    pub(super) sql_type: String,
}

/// What the text of a column's cells stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Integer,
    Decimal,
    /// `true` or `false`.
    Boolean,
    /// PostgreSQL's arrays are given as JSON too.
    Json,
    /// A date, with or without a time, that is in no zone.
    Date,
    /// A moment, as the date and time that it is in the database's configured zone.
    Instant,
    /// Sixteen bytes, or PostgreSQL's `uuid`.
    Uuid,
    Bytes,
    Text,
}

/// SQL, and a value of some kind for each of its parameters.
#[derive(Debug, Clone, Default)]
pub(super) struct Statement {
    pub sql: String,
    pub values: Vec<(Kind, String)>,
}

/// How much one statement may take.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    pub time: Duration,
    pub bytes: usize,
}

pub struct Counted {
    pub rows: u64,
    pub with_key: u64,
}

pub enum Fetched {
    Rows(Vec<Vec<Cell>>),
    /// The rows took more memory than was allowed, and were dropped.
    TooMany,
}

impl Database {
    /// `setting` is the name that errors blame, and `zone` the one in which moments are given.
    pub fn new(setting: &str, url: &str, zone: Tz, connections: usize) -> Result<Self> {
        Ok(if is_mysql(url) {
            Self::MySql(mysql::Reader::new(setting, url, zone)?)
        } else {
            Self::Postgres(postgres::Reader::new(setting, url, zone, connections)?)
        })
    }

    /// Learns the columns of a SELECT, and so whether the server would run it.
    pub async fn describe(&self, select: &str) -> Result<Query> {
        self.described(Statement::of(select)).await
    }

    /// A query for these columns of a table.
    pub async fn describe_table(&self, table: &str, columns: &[String]) -> Result<Query> {
        let table = Vec::from_iter(table.splitn(2, '.').map(|part| self.quoted(part))).join(".");
        let columns = Vec::from_iter(columns.iter().map(|name| self.quoted(name))).join(", ");
        self.describe(&format!("SELECT {columns} FROM {table}"))
            .await
    }

    /// A SELECT of one column, with a parameter between each two of its pieces. It is `None` if a
    /// value cannot be one of its column's.
    pub async fn describe_with(
        &self,
        pieces: &[String],
        values: &[(&Column, &str)],
        known: Option<&Query>,
    ) -> Result<Option<Query>> {
        let mut statement = Statement::of("SELECT id FROM (");
        for (piece, (column, value)) in pieces.iter().zip(values) {
            if !column.can_hold(value) {
                return Ok(None);
            }
            statement.sql += piece;
            self.bind(&mut statement, column, value);
        }
        statement.sql += pieces.last().map_or("", |piece| without_end(piece));
        statement.sql += "\n) AS watched (id)";
        Ok(Some(match known {
            Some(known) => Query {
                statement,
                columns: known.columns.clone(),
            },
            None => self.described(statement).await?,
        }))
    }

    async fn described(&self, statement: Statement) -> Result<Query> {
        let columns = match self {
            Self::MySql(reader) => reader.columns(&statement).await?,
            Self::Postgres(reader) => reader.columns(&statement).await?,
        };
        Ok(Query { statement, columns })
    }

    /// The rows whose `key` is one of the ids. Each has a cell for each of `columns`.
    pub async fn rows_with(
        &self,
        query: &Query,
        columns: &[Column],
        key: &Column,
        ids: &[String],
        most_bytes: usize,
    ) -> Result<Fetched> {
        let Some(statement) = self.select_with(query, columns, key, ids) else {
            return Ok(Fetched::Rows(Vec::new()));
        };
        let allowance = Allowance {
            time: BRIEF,
            bytes: most_bytes,
        };
        self.fetch(&statement, columns, allowance).await
    }

    /// The first values of `key` after this one, in the server's own order. They may repeat.
    pub async fn ids_after(
        &self,
        query: &Query,
        key: &Column,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<String>> {
        let name = self.qualified(key);
        let columns = std::slice::from_ref(key);
        let mut statement = self.select(query, columns);
        match after {
            Some(after) => {
                statement.sql += &format!(" WHERE {name} > ");
                self.bind(&mut statement, key, after);
            }
            None => statement.sql += &format!(" WHERE {name} IS NOT NULL"),
        }
        statement.sql += &format!(" ORDER BY {name} LIMIT {limit}");

        let rows = self.fetch_all(&statement, columns).await?;
        let ids = rows.into_iter().flatten().filter_map(Cell::into_id);
        Ok(ids.collect())
    }

    /// How many rows it gives, and how many of those have a `key`.
    pub async fn count(&self, query: &Query, key: &Column) -> Result<Counted> {
        let name = self.qualified(key);
        let counts = format!("CONCAT(COUNT(*)), CONCAT(COUNT({name}))");
        let text = Column {
            kind: Kind::Text,
            ..key.clone()
        };
        let statement = query.statement.inside(&counts);
        let rows = self.fetch_all(&statement, &[text.clone(), text]).await?;
        let mut numbers = rows.into_iter().flatten().filter_map(Cell::into_id);
        let mut next = || numbers.next().and_then(|it| it.parse().ok()).unwrap_or(0);
        Ok(Counted {
            rows: next(),
            with_key: next(),
        })
    }

    /// Any one of its rows.
    pub async fn sample(&self, query: &Query) -> Result<Option<Vec<Cell>>> {
        let mut statement = self.select(query, &query.columns);
        statement.sql += " LIMIT 1";
        Ok(self.fetch_all(&statement, &query.columns).await?.pop())
    }

    /// The tables that the server would read whole, to give the query's rows or those of one id.
    pub async fn scanned_tables(
        &self,
        query: &Query,
        by: Option<(&Column, &str)>,
    ) -> Result<Vec<String>> {
        let columns = &query.columns;
        let by_id = by.and_then(|(key, id)| self.select_with(query, columns, key, &[id.into()]));
        let statement = by_id.unwrap_or_else(|| self.select(query, columns));
        let mut tables = match self {
            Self::MySql(reader) => reader.scanned_tables(&statement).await?,
            Self::Postgres(reader) => reader.scanned_tables(&statement).await?,
        };
        tables.sort();
        tables.dedup();
        Ok(tables)
    }

    /// False while it is a replica that lacks changes from before this place in its primary's log.
    pub async fn has_reached(&self, position: &Position) -> Result<bool> {
        match (self, &position.point) {
            (Self::MySql(reader), Point::Binlog(point)) => reader.has_reached(point).await,
            (Self::Postgres(reader), Point::Wal(lsn)) => reader.has_reached(*lsn).await,
            _ => Ok(true),
        }
    }

    fn select(&self, query: &Query, columns: &[Column]) -> Statement {
        let selected = columns.iter().map(|column| match self {
            Self::MySql(_) => self.qualified(column),
            Self::Postgres(_) => postgres::Reader::selection(&self.qualified(column), column),
        });
        let selected = Vec::from_iter(selected).join(", ");
        query.statement.inside(&selected)
    }

    /// `None` if no id can be one of the column's.
    fn select_with(
        &self,
        query: &Query,
        columns: &[Column],
        key: &Column,
        ids: &[String],
    ) -> Option<Statement> {
        let ids = Vec::from_iter(ids.iter().filter(|id| key.can_hold(id)));
        let last = ids.last()?;
        // Lists come in a few lengths only, since MySQL prepares a statement for each.
        let mut length = 1;
        while length < ids.len() {
            length *= 4;
        }

        let mut statement = self.select(query, columns);
        statement.sql += &format!(" WHERE {} IN (", self.qualified(key));
        for place in 0..length {
            statement.sql += if place == 0 { "" } else { ", " };
            self.bind(&mut statement, key, ids.get(place).unwrap_or(last));
        }
        statement.sql += ")";
        Some(statement)
    }

    fn bind(&self, statement: &mut Statement, column: &Column, value: &str) {
        statement.values.push((column.kind, value.into()));
        statement.sql += &match self {
            Self::MySql(_) => "?".into(),
            Self::Postgres(_) => postgres::Reader::parameter(statement.values.len(), column),
        };
    }

    fn qualified(&self, column: &Column) -> String {
        format!("source_rows.{}", self.quoted(&column.name))
    }

    fn quoted(&self, name: &str) -> String {
        match self {
            Self::MySql(_) => mysql::quoted(name),
            Self::Postgres(_) => crate::platform::postgres::quoted(name),
        }
    }

    /// For a statement whose LIMIT bounds it.
    async fn fetch_all(&self, statement: &Statement, columns: &[Column]) -> Result<Vec<Vec<Cell>>> {
        let allowance = Allowance {
            time: LONG,
            bytes: usize::MAX,
        };
        Ok(match self.fetch(statement, columns, allowance).await? {
            Fetched::Rows(rows) => rows,
            Fetched::TooMany => Vec::new(),
        })
    }

    async fn fetch(
        &self,
        statement: &Statement,
        columns: &[Column],
        allowance: Allowance,
    ) -> Result<Fetched> {
        match self {
            Self::MySql(reader) => Box::pin(reader.fetch(statement, columns, allowance)).await,
            Self::Postgres(reader) => Box::pin(reader.fetch(statement, columns, allowance)).await,
        }
    }
}

impl Statement {
    fn of(sql: &str) -> Self {
        Self {
            sql: without_end(sql).into(),
            values: Vec::new(),
        }
    }

    /// `SELECT selected FROM (this)`. The line break ends any comment that it ends with.
    pub fn inside(&self, selected: &str) -> Self {
        Self {
            sql: format!("SELECT {selected} FROM ({}\n) AS source_rows", self.sql),
            values: self.values.clone(),
        }
    }
}

fn without_end(sql: &str) -> &str {
    sql.trim_end_matches(|c: char| c == ';' || c.is_whitespace())
}

impl Column {
    /// A server refuses the whole statement over one value that its column cannot have.
    fn can_hold(&self, value: &str) -> bool {
        match self.kind {
            Kind::Integer if self.sql_type.is_empty() => value.parse::<i128>().is_ok(),
            Kind::Integer => value.parse::<i64>().is_ok(),
            Kind::Decimal => value.parse::<f64>().is_ok(),
            Kind::Uuid => Uuid::try_parse(value).is_ok() || value.len() == 16,
            _ => !value.contains('\0'),
        }
    }
}

impl Allowance {
    /// Counts a row, and returns whether there was room for it.
    pub fn take(&mut self, row: &[Cell]) -> bool {
        let bytes = row
            .iter()
            .map(|cell| size_of::<Cell>() * 2 + cell.bytes().len());
        let left = self.bytes.checked_sub(bytes.sum());
        self.bytes = left.unwrap_or(0);
        left.is_some()
    }
}
