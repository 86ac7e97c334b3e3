//! An outbox table in some database, and the three tables that the relay keeps beside it.

use std::{collections::BTreeMap, sync::Arc};

use secrecy::ExposeSecret;
use sqlx::{
    FromRow, Postgres,
    postgres::{PgArguments, PgRow},
    query::{Query, QueryAs},
};

use super::reading::Event;
use crate::platform::{
    Code, Error, Platform, Result,
    kafka::is_legal_topic,
    postgres::{Db, quoted},
};

/// The name of the namespace's own outbox among the sources.
pub const OWN: &str = "main";

pub struct Source {
    pub name: String,
    pub(super) db: Db,
    pub(super) table: TableName,
    topic_prefix: String,
}

#[derive(Clone)]
pub struct Sources(Arc<BTreeMap<String, Arc<Source>>>);

pub(super) struct TableName {
    pub schema: String,
    pub name: String,
}

impl TableName {
    /// `table` or `schema.table`, spelled as PostgreSQL stores it.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (schema, name) = text.split_once('.').unwrap_or(("public", text));
        let plain = |part: &str| {
            !part.is_empty()
                && part
                    .chars()
                    .all(|c| c.is_alphanumeric() || c == '_' || c == '-')
        };
        // The longest suffix must still fit in PostgreSQL's 63 bytes.
        if !plain(schema) || !plain(name) || name.len() > 50 {
            return Err(format!(
                "{text:?} is not a table; expected schema.table, of letters, digits, _ and -, up to 50 bytes"
            ));
        }
        Ok(Self {
            schema: schema.into(),
            name: name.into(),
        })
    }

    /// Puts the names in for `{outbox}`, `{parked}`, `{sent}` and `{relay}`.
    pub fn fill(&self, sql: &str) -> String {
        let tables = [
            ("{outbox}", ""),
            ("{parked}", "_parked"),
            ("{sent}", "_sent"),
            ("{relay}", "_relay"),
        ];
        tables.iter().fold(sql.into(), |sql, (mark, suffix)| {
            sql.replace(
                mark,
                &format!(
                    "{}.{}",
                    quoted(&self.schema),
                    quoted(&format!("{}{suffix}", self.name))
                ),
            )
        })
    }
}

impl Sources {
    pub fn new(platform: &Platform) -> Result<Self> {
        let settings = &platform.settings;
        let own = Source {
            name: OWN.into(),
            db: platform.db.clone(),
            table: TableName {
                schema: settings.namespace.to_string(),
                name: "outbox".into(),
            },
            topic_prefix: super::topic(&settings.namespace, ""),
        };
        let mut sources = BTreeMap::from([(OWN.to_owned(), Arc::new(own))]);
        for (name, source) in &settings.outbox.sources {
            let setting = |field: &str| format!("outbox.sources.{name}.{field}");
            if name == OWN {
                return Err(Error::setting(
                    "outbox.sources",
                    "`main` is the namespace's own outbox; pick another name",
                ));
            }
            if !is_legal_topic(&format!("{}x", source.topic_prefix)) {
                return Err(Error::setting(
                    &setting("topic_prefix"),
                    "use only letters, digits, dots, _ and -",
                ));
            }
            let table = TableName::parse(&source.table)
                .map_err(|why| Error::setting(&setting("table"), why))?;
            let url = source
                .database_url
                .as_ref()
                .or(settings.database_url.as_ref());
            let db = Db::new(
                &setting("database_url"),
                url.map_or("", |url| url.expose_secret()),
                &table.schema,
                4,
            )?;
            let source = Source {
                name: name.clone(),
                db,
                table,
                topic_prefix: source.topic_prefix.clone(),
            };
            sources.insert(name.clone(), Arc::new(source));
        }
        Ok(Self(Arc::new(sources)))
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Source>> {
        self.0.values()
    }

    pub fn named(&self, name: &str) -> Result<&Arc<Source>> {
        self.0.get(name).ok_or_else(|| {
            let known: Vec<_> = self.0.keys().map(String::as_str).collect();
            Error::new(
                Code::UnknownSource,
                format!(
                    "no outbox source is named {name:?}; there are: {}",
                    known.join(", ")
                ),
            )
        })
    }
}

impl Source {
    /// Its name as a task, a lock and a dead-letter queue.
    pub fn job(&self) -> String {
        format!("outbox:{}", self.name)
    }

    pub fn is_own(&self) -> bool {
        self.name == OWN
    }

    pub(super) fn topic(&self, aggregate_type: &str) -> String {
        format!("{}{aggregate_type}", self.topic_prefix)
    }

    pub(super) fn query(&self, sql: &str) -> Query<'static, Postgres, PgArguments> {
        self.db.query(&self.table.fill(sql))
    }

    pub(super) fn rows<T: for<'r> FromRow<'r, PgRow>>(
        &self,
        sql: &str,
    ) -> QueryAs<'static, Postgres, T, PgArguments> {
        self.db.rows(&self.table.fill(sql))
    }

    /// Blames this source, where the general message would blame the namespace's database.
    pub(super) fn failed(&self, error: sqlx::Error) -> Error {
        if self.is_own() {
            return error.into();
        }
        let (
            name,
            TableName {
                schema,
                name: table,
            },
        ) = (&self.name, &self.table);
        let advice = match error
            .as_database_error()
            .and_then(|error| error.code())
            .as_deref()
        {
            Some("42P01" | "42703" | "3F000") => {
                format!("apply `waypost-worker outbox-sql --table {schema}.{table}`")
            }
            _ => format!("check outbox.sources.{name}.database_url and its server"),
        };
        Error::outage(format!("outbox source {name}: {error}; {advice}"))
    }

    pub(super) async fn park(&self, event: &Event, cause: &str, detail: &str) -> Result<()> {
        tracing::warn!(
            source = self.name,
            event = event.id,
            cause,
            "parked: {detail}"
        );
        metrics::counter!("waypost_outbox_parked_total", "source" => self.name.clone())
            .increment(1);
        let park = self.query(
            "INSERT INTO {parked} (seq, aggregatetype, aggregateid, cause, detail)
             SELECT seq, coalesce(aggregatetype::text, ''), coalesce(aggregateid::text, ''), $2, $3
             FROM {outbox} WHERE seq = $1 ON CONFLICT DO NOTHING",
        );
        park.bind(event.seq)
            .bind(cause)
            .bind(detail)
            .execute(&self.db.pool)
            .await
            .map_err(|error| self.failed(error))?;
        Ok(())
    }
}
