//! The outboxes that are relayed: the namespace's own, and those named in the settings.

use std::{collections::BTreeMap, sync::Arc};

use sqlx::{
    FromRow, Postgres,
    postgres::{PgArguments, PgRow},
    query::{Query, QueryAs},
};
use waypost_shared::ids::{JobName, SourceName};

use super::{
    mapping::Mapping,
    own,
    shape::ShapeCache,
    spec::{self, Spec, Way},
    tables::{TableName, Tables},
};
use crate::{
    feeds::Log,
    platform::{
        Code, Error, Platform, Result, SqlState,
        lease::FenceRow,
        postgres::Db,
        settings::{ExistingRows, Settings},
    },
};

/// One each for the reading, the recording, the lease, pruning, status and a command.
const CONNECTIONS: u32 = 6;

/// An outbox in some database.
pub struct Source {
    pub name: SourceName,
    pub(super) mapping: Mapping,
    /// Where its [`Tables`] are: in the shop's database, or for a feed in the namespace's.
    pub(super) db: Db,
    pub(super) tables: Tables,
    pub(super) shape: ShapeCache,
    /// `None` if it is read from its table.
    pub(super) log: Option<Log>,
    pub(super) existing_rows: ExistingRows,
}

#[derive(Clone)]
pub struct Sources(Arc<BTreeMap<SourceName, Arc<Source>>>);

impl Sources {
    pub fn new(platform: &Platform) -> Result<Self> {
        let mut sources = vec![Source::own(platform)];
        for name in platform.settings.outbox.sources.keys() {
            sources.push(Source::configured(name, &platform.settings)?);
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
        self.0
            .get(name)
            .ok_or_else(|| spec::unknown(name.as_str(), self.0.keys()))
    }
}

impl Source {
    fn own(platform: &Platform) -> Self {
        let namespace = &platform.settings.namespace;
        let table = TableName {
            schema: namespace.to_string(),
            name: "outbox".into(),
        };
        let mapping = own::mapping(namespace);
        Self::of_table(SourceName::own(), mapping, platform.db.clone(), &table)
    }

    pub(super) fn configured(name: &str, settings: &Settings) -> Result<Self> {
        let spec = Spec::named(name, settings)?;
        match spec.way {
            Way::Table(table) => {
                let setting = format!("{}.database_url", spec.setting);
                let db = Db::new(&setting, spec.url, &table.schema, CONNECTIONS)?;
                Ok(Self::of_table(name.into(), spec.mapping, db, &table))
            }
            Way::Log(log, existing_rows) => Ok(Self {
                name: name.into(),
                mapping: spec.mapping,
                // Connections of its own, so that a flood of events keeps no payment waiting.
                db: Db::own_with(settings, CONNECTIONS)?,
                tables: Tables::of_feed(name),
                shape: ShapeCache::default(),
                log: Some(log),
                existing_rows,
            }),
        }
    }

    fn of_table(name: SourceName, mapping: Mapping, db: Db, table: &TableName) -> Self {
        Self {
            name,
            tables: Tables::beside(table, &mapping),
            mapping,
            db,
            shape: ShapeCache::default(),
            log: None,
            existing_rows: ExistingRows::Send,
        }
    }

    /// Its name as a task, a lock and a dead-letter queue.
    pub fn job(&self) -> JobName {
        JobName::Relay(self.name.clone())
    }

    pub fn is_own(&self) -> bool {
        self.name == SourceName::own()
    }

    pub fn is_feed(&self) -> bool {
        self.log.is_some()
    }

    /// The error for a source that took too long.
    pub fn silence(&self) -> Error {
        Error::outage(format!("outbox source {} does not answer", self.name))
    }

    pub(super) fn fence_row(&self) -> FenceRow {
        FenceRow {
            db: self.db.clone(),
            table: self.tables.fill("{relay}"),
            condition: self.tables.fill("{ours}"),
            work: self.job().to_string(),
        }
    }

    /// Gives a feed its row, unless it has one. A table's is made by its setup SQL.
    pub(super) async fn enrol(&self) -> Result<()> {
        if self.is_feed() {
            self.query("INSERT INTO {relay} (source) VALUES ($1) ON CONFLICT DO NOTHING")
                .bind(self.name.as_str())
                .execute(&self.db.pool)
                .await?;
        }
        Ok(())
    }

    pub(super) fn query(&self, sql: &str) -> Query<'static, Postgres, PgArguments> {
        self.db.query(&self.tables.fill(sql))
    }

    pub(super) fn rows<T: for<'r> FromRow<'r, PgRow>>(
        &self,
        sql: &str,
    ) -> QueryAs<'static, Postgres, T, PgArguments> {
        self.db.rows(&self.tables.fill(sql))
    }

    /// The command that prints what it needs.
    pub(super) fn setup_command(&self) -> String {
        format!("`waypost-worker outbox-sql --source {}`", self.name)
    }

    /// Says what to do about an error of this source. A database error would otherwise name the
    /// namespace's own database.
    pub(super) fn blame(&self, error: impl Into<Error>) -> Error {
        let error = error.into();
        let name = &self.name;
        if error.code() == Code::PositionLost {
            return Error::fault(format!(
                "{error}. Events that were committed after that position may be lost. \
                 To go on with what the log still has, run \
                 `waypost-worker set-position --source {name} oldest`, or `now` in place of \
                 `oldest`; add --existing-rows to send every row that is in the table"
            ));
        }
        let is_elsewhere = !self.is_own() && !self.is_feed();
        let Some(cause) = error.cause::<sqlx::Error>().filter(|_| is_elsewhere) else {
            return error;
        };

        let advice = match SqlState::of(cause) {
            Some(
                SqlState::UndefinedSchema
                | SqlState::UndefinedTable
                | SqlState::UndefinedColumn
                | SqlState::NotGranted
                | SqlState::NotPrepared,
            ) => format!("apply {}", self.setup_command()),
            _ => format!("check outbox.sources.{name}.database_url and its server"),
        };
        // Its server is not the namespace's, whose outage says nothing of this one.
        let code = match error.code() {
            Code::NotMigrated => Code::Unavailable,
            code => code,
        };
        let said = cause
            .as_database_error()
            .map(|refusal| refusal.message().to_owned());
        let cause = said.unwrap_or_else(|| cause.to_string());
        Error::new(code, format!("outbox source {name}: {cause}; {advice}")).caused_by(error)
    }
}
