//! Runs the shop's own queries on MySQL, in sessions that cannot write.

use chrono::{Datelike, NaiveDate, Offset, TimeZone, Utc};
use chrono_tz::Tz;
use mysql_async::{Conn, Params, Row, Value, prelude::Queryable};
use mysql_common::constants::ColumnType;
use parking_lot::Mutex;
use uuid::Uuid;

use super::{
    BinlogPoint,
    server::{PATIENCE, Server},
    table::BINARY_COLLATION,
};
use crate::{
    feeds::{
        Cell,
        query::{Allowance, Column, Fetched, Kind, Statement},
    },
    platform::Result,
};

/// A table this small is read whole in a join, whatever its indexes.
const SMALL_TABLE: u64 = 1000;

pub struct Reader {
    server: Server,
    /// What each connection begins with.
    session: String,
    idle: Mutex<Vec<Conn>>,
}

impl Reader {
    pub fn new(setting: &str, url: &str, zone: Tz) -> Result<Self> {
        // By default GROUP_CONCAT cuts its result at 1,024 bytes, and says nothing.
        let session = format!(
            "SET time_zone = '{}', transaction_read_only = ON, autocommit = ON,
                 group_concat_max_len = 16777216, max_execution_time = 300000",
            zone_name(zone)
        );
        Ok(Self {
            server: Server::new(setting, url)?,
            session,
            idle: Mutex::default(),
        })
    }

    /// One that fails to answer takes the other idle ones with it, as they share its cause.
    async fn connection(&self) -> Result<Conn> {
        let idle = self.idle.lock().pop();
        if let Some(mut connection) = idle {
            if self.server.wait(connection.ping()).await.is_ok() {
                return Ok(connection);
            }
            self.idle.lock().clear();
        }
        let mut connection = self.server.connect().await?;
        let begun = connection.query_drop(self.session.as_str());
        self.server.wait(begun).await?;
        Ok(connection)
    }

    pub(in crate::feeds) async fn columns(&self, statement: &Statement) -> Result<Vec<Column>> {
        let sql = statement.inside("*").sql + " LIMIT 0";
        let mut connection = self.connection().await?;
        let describing = async {
            let rows = connection.exec_iter(sql, params(statement)).await?;
            let columns = rows.columns_ref().iter().map(column).collect();
            rows.drop_result().await?;
            Ok(columns)
        };
        let describing = Box::pin(describing);
        let columns = self.server.wait_up_to(PATIENCE * 2, describing).await?;
        self.idle.lock().push(connection);
        Ok(columns)
    }

    pub(in crate::feeds) async fn fetch(
        &self,
        statement: &Statement,
        columns: &[Column],
        mut allowance: Allowance,
    ) -> Result<Fetched> {
        let mut connection = self.connection().await?;
        let time = allowance.time;
        let fetching = async {
            let sql = statement.sql.as_str();
            let mut results = connection.exec_iter(sql, params(statement)).await?;
            let mut rows = Vec::new();
            while let Some(row) = results.next().await? {
                let cells = cells(row, columns);
                if !allowance.take(&cells) {
                    return Ok(Fetched::TooMany);
                }
                rows.push(cells);
            }
            Ok(Fetched::Rows(rows))
        };
        let fetched = self.server.wait_up_to(time, fetching).await?;
        if let Fetched::Rows(_) = fetched {
            self.idle.lock().push(connection);
        }
        Ok(fetched)
    }

    pub(in crate::feeds) async fn scanned_tables(
        &self,
        statement: &Statement,
    ) -> Result<Vec<String>> {
        let explain = format!("EXPLAIN FORMAT = TRADITIONAL {}", statement.sql);
        let mut connection = self.connection().await?;
        let explaining = connection.exec::<Row, _, _>(explain, params(statement));
        let steps = self.server.wait(explaining).await?;

        let text = |step: &Row, name: &str| step.get::<Option<String>, _>(name).flatten();
        let number = |step: &Row, name: &str| step.get::<Option<u64>, _>(name).flatten();
        let mut tables = Vec::new();
        let mut selects = Vec::new();
        for step in &steps {
            let is_joined = selects.contains(&number(step, "id"));
            selects.push(number(step, "id"));
            let is_by_choice = is_joined
                && text(step, "possible_keys").is_some()
                && number(step, "rows") < Some(SMALL_TABLE);
            if let Some("ALL" | "index") = text(step, "type").as_deref()
                && !is_by_choice
            {
                // A name in angle brackets is that of a result, and of no table.
                tables.extend(text(step, "table").filter(|name| !name.starts_with('<')));
            }
        }
        Ok(tables)
    }

    pub(in crate::feeds) async fn has_reached(&self, point: &BinlogPoint) -> Result<bool> {
        if let Some(gtids) = &point.gtids {
            let subset = "SELECT GTID_SUBSET(?, @@global.gtid_executed)";
            let answer: Vec<bool> = self.server.ask(subset, (gtids.to_string(),)).await?;
            return Ok(answer == [true]);
        }
        let channels: Vec<Row> = self.server.ask("SHOW REPLICA STATUS", ()).await?;
        let is_behind = |channel: &Row| {
            let applied = BinlogPoint {
                file: channel.get("Relay_Source_Log_File").unwrap_or_default(),
                offset: channel.get("Exec_Source_Log_Pos").unwrap_or_default(),
                ..point.clone()
            };
            channel.get("Source_UUID") == Some(point.server.clone())
                && applied.place() < point.place()
        };
        Ok(!channels.iter().any(is_behind))
    }
}

/// MySQL knows a zone by name only once its zone tables have been loaded. So one that has no
/// summer time is given as its offset.
fn zone_name(zone: Tz) -> String {
    let offset_in = |month| {
        let day = NaiveDate::from_ymd_opt(Utc::now().year(), month, 1).unwrap_or_default();
        zone.offset_from_utc_date(&day).fix()
    };
    if offset_in(1) == offset_in(7) {
        offset_in(1).to_string()
    } else {
        zone.name().into()
    }
}

fn params(statement: &Statement) -> Params {
    let value = |(kind, text): &(Kind, String)| {
        // As text, a number past 2^53 would be compared inexactly.
        let exact = match kind {
            Kind::Integer => {
                let signed = text.parse().map(Value::Int);
                signed.or_else(|_| text.parse().map(Value::UInt)).ok()
            }
            Kind::Uuid => Uuid::try_parse(text).ok().map(|id| id.as_bytes().into()),
            _ => None,
        };
        exact.unwrap_or_else(|| text.into())
    };
    Vec::from_iter(statement.values.iter().map(value)).into()
}

fn column(described: &mysql_async::Column) -> Column {
    use ColumnType::*;
    let is_binary = described.character_set() == BINARY_COLLATION;
    let kind = match described.column_type() {
        MYSQL_TYPE_BIT if described.column_length() == 1 => Kind::Boolean,
        MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG
        | MYSQL_TYPE_LONGLONG | MYSQL_TYPE_YEAR | MYSQL_TYPE_BIT => Kind::Integer,
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL | MYSQL_TYPE_FLOAT | MYSQL_TYPE_DOUBLE => {
            Kind::Decimal
        }
        MYSQL_TYPE_JSON => Kind::Json,
        MYSQL_TYPE_DATE | MYSQL_TYPE_DATETIME => Kind::Date,
        MYSQL_TYPE_TIMESTAMP => Kind::Instant,
        MYSQL_TYPE_TIME | MYSQL_TYPE_NULL => Kind::Text,
        _ if is_binary && described.column_length() == 16 => Kind::Uuid,
        _ if is_binary => Kind::Bytes,
        _ => Kind::Text,
    };
    Column {
        name: described.name_str().into(),
        kind,
        sql_type: String::new(),
    }
}

fn cells(row: Row, columns: &[Column]) -> Vec<Cell> {
    let sent = row.columns();
    let values = row.unwrap().into_iter().zip(sent.iter()).zip(columns);
    values
        .map(|((value, sent), column)| cell(value, sent.column_type(), column.kind))
        .collect()
}

fn cell(value: Value, sent_as: ColumnType, kind: Kind) -> Cell {
    let text = match value {
        Value::NULL => return Cell::Null,
        Value::Bytes(bits) if sent_as == ColumnType::MYSQL_TYPE_BIT => {
            let number = bits
                .iter()
                .fold(0u64, |sum, byte| sum << 8 | u64::from(*byte));
            return cell(Value::UInt(number), ColumnType::MYSQL_TYPE_LONGLONG, kind);
        }
        Value::Bytes(bytes) if matches!(kind, Kind::Uuid | Kind::Bytes) => {
            return Cell::Bytes(bytes);
        }
        Value::Bytes(bytes) => return Cell::of_text(bytes),
        Value::Int(number) if kind == Kind::Boolean => (number != 0).to_string(),
        Value::UInt(number) if kind == Kind::Boolean => (number != 0).to_string(),
        Value::Int(number) => number.to_string(),
        Value::UInt(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        Value::Double(number) => number.to_string(),
        Value::Date(year, month, day, ..) if sent_as == ColumnType::MYSQL_TYPE_DATE => {
            format!("{year:04}-{month:02}-{day:02}")
        }
        Value::Date(year, month, day, hour, minute, second, micros) => {
            let time = clock(hour.into(), minute, second, micros);
            format!("{year:04}-{month:02}-{day:02} {time}")
        }
        Value::Time(is_negative, days, hours, minute, second, micros) => {
            let sign = if is_negative { "-" } else { "" };
            let time = clock(days * 24 + u32::from(hours), minute, second, micros);
            format!("{sign}{time}")
        }
    };
    Cell::Text(text)
}

fn clock(hours: u32, minute: u8, second: u8, micros: u32) -> String {
    match micros {
        0 => format!("{hours:02}:{minute:02}:{second:02}"),
        _ => format!("{hours:02}:{minute:02}:{second:02}.{micros:06}"),
    }
}
