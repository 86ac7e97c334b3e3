//! The outboxes that are relayed: the namespace's own, and those named in the settings.

use std::{collections::BTreeMap, sync::Arc};

use secrecy::ExposeSecret;
use sqlx::{
    FromRow, Postgres,
    postgres::{PgArguments, PgRow},
    query::{Query, QueryAs},
};
use waypost_shared::ids::{JobName, SourceName};

use super::{own, relay::MOST_RECORDINGS, table::TableName};
use crate::platform::{
    Code, Error, Platform, Result, SqlState,
    kafka::is_legal_topic,
    postgres::Db,
    settings::{self, Settings},
};

/// Beside the recordings, one each for the reading, the lease, pruning and status.
const CONNECTIONS: u32 = MOST_RECORDINGS as u32 + 4;

/// An outbox table in some database.
pub struct Source {
    pub name: SourceName,
    pub(super) db: Db,
    pub(super) table: TableName,
    pub(super) topic_prefix: String,
}

#[derive(Clone)]
pub struct Sources(Arc<BTreeMap<SourceName, Arc<Source>>>);

impl Sources {
    pub fn new(platform: &Platform) -> Result<Self> {
        let mut sources = vec![Source::own(platform)];
        for (name, source) in &platform.settings.outbox.sources {
            sources.push(Source::configured(name, source, &platform.settings)?);
        }
        let by_name = sources
            .into_iter()
            .map(|source| (source.name.clone(), Arc::new(source)));
        Ok(Self(Arc::new(by_name.collect())))
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Source>> {
        self.0.values()
    }

    pub fn named(&self, name: &SourceName) -> Result<&Arc<Source>> {
        self.0.get(name).ok_or_else(|| {
            let name = name.as_str();
            let known: Vec<_> = self.0.keys().map(SourceName::as_str).collect();
            let known = known.join(", ");
            let message = format!("no outbox source is named {name:?}; there are: {known}");
            Error::new(Code::UnknownSource, message)
        })
    }
}

impl Source {
    fn own(platform: &Platform) -> Self {
        let namespace = &platform.settings.namespace;
        Self {
            name: SourceName::own(),
            db: platform.db.clone(),
            table: TableName {
                schema: namespace.to_string(),
                name: "outbox".into(),
            },
            topic_prefix: own::topic_prefix(namespace),
        }
    }

    fn configured(name: &str, source: &settings::Source, settings: &Settings) -> Result<Self> {
        let setting = |field: &str| format!("outbox.sources.{name}.{field}");
        let name = SourceName::from(name);
        if name == SourceName::own() {
            let why = "`main` is the namespace's own outbox; pick another name";
            return Err(Error::setting("outbox.sources", why));
        }
        // The prefix may be empty, so it is checked with an aggregate type after it.
        if !is_legal_topic(&format!("{}x", source.topic_prefix)) {
            let why = "use only letters, digits, dots, _ and -";
            return Err(Error::setting(&setting("topic_prefix"), why));
        }
        let table = TableName::parse(&source.table)
            .map_err(|why| Error::setting(&setting("table"), why))?;

        let url = source.database_url.as_ref();
        let url = url.or(settings.database_url.as_ref());
        let url = url.map_or("", ExposeSecret::expose_secret);
        Ok(Self {
            name,
            db: Db::new(&setting("database_url"), url, &table.schema, CONNECTIONS)?,
            table,
            topic_prefix: source.topic_prefix.clone(),
        })
    }

    /// Its name as a task, a lock and a dead-letter queue.
    pub fn job(&self) -> JobName {
        JobName::Relay(self.name.clone())
    }

    pub fn is_own(&self) -> bool {
        self.name == SourceName::own()
    }

    /// The error for a source that took too long.
    pub fn silence(&self) -> Error {
        Error::outage(format!("outbox source {} does not answer", self.name))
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

    /// Blames this source for a database error, which would otherwise name the namespace's own.
    pub(super) fn blame(&self, error: impl Into<Error>) -> Error {
        let error = error.into();
        let Some(cause) = error.cause::<sqlx::Error>().filter(|_| !self.is_own()) else {
            return error;
        };
        let name = &self.name;
        let advice = match SqlState::of(cause) {
            Some(
                SqlState::UndefinedSchema | SqlState::UndefinedTable | SqlState::UndefinedColumn,
            ) => format!("apply `waypost-worker outbox-sql --table {}`", self.table),
            Some(SqlState::NotGranted) => "see `waypost-worker outbox-sql --grant ROLE`".into(),
            _ => format!("check outbox.sources.{name}.database_url and its server"),
        };
        // Its server is not the namespace's, whose outage says nothing of this one.
        let code = match error.code() {
            Code::NotMigrated => Code::Unavailable,
            code => code,
        };
        Error::new(code, format!("outbox source {name}: {cause}; {advice}")).caused_by(error)
    }
}
