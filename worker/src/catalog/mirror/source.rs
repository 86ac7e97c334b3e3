//! One source's settings, checked and made sense of.

use std::sync::Arc;

use chrono_tz::Tz;
use secrecy::ExposeSecret;
use serde_json::json;
use url::Url;
use waypost_shared::catalog::job_of;

use super::watch::Watch;
use crate::{
    feeds::{Database, Interest, Log, Wanted, is_mysql},
    platform::{
        Code, Error, Result, is_plain,
        schedule::Schedule,
        settings::{CatalogSource, Settings, required},
        sha256,
    },
};

const NIGHTLY: &str = "0 3 * * *";
/// For the refresher and the listener, beside those of a comparison.
const OTHER_CONNECTIONS: usize = 3;

/// A database of the shop's, and how products are read from it.
pub struct Source {
    pub name: String,
    pub(super) options: CatalogSource,
    pub(super) products: String,
    pub(super) zone: Tz,
    pub(super) primary: Database,
    pub(super) replica: Option<Database>,
    /// In the order of the log's wanted tables.
    pub(super) watches: Vec<Watch>,
    /// `None` if no table is watched.
    pub(super) log: Option<Log>,
    pub(super) schedule: Schedule,
    /// Changes with any setting that changes what is read.
    pub(super) fingerprint: String,
}

impl Source {
    pub fn configured(name: &str, settings: &Settings) -> Result<Arc<Self>> {
        let sources = &settings.catalog.sources;
        let options = sources
            .get(name)
            .ok_or_else(|| unknown(name, sources.keys()))?;
        if !is_plain(name) {
            let why = format!("{name:?} must be made of letters, digits, _ and -");
            return Err(Error::setting("catalog.sources", why));
        }
        let setting = |field: &str| setting_of(name, field);
        let zone = settings.time_zone;

        let example = "mysql://reader@host/shop";
        let url = required(&setting("database_url"), &options.database_url, example)?;
        if !is_mysql(url) && !url.starts_with("postgres") {
            let why = "expected a URL that starts with mysql:// or postgres://";
            return Err(Error::setting(&setting("database_url"), why));
        }
        let products = options.products.clone().ok_or_else(|| {
            let why = "it is not set; expected a SELECT of id, category, name and region";
            Error::setting(&setting("products"), why)
        })?;
        let connections = options.parallelism + OTHER_CONNECTIONS;
        let database = |field, url| Database::new(&setting(field), url, zone, connections);
        let replica_url = options.replica_url.as_ref().map(|it| it.expose_secret());
        if replica_url.is_some_and(|replica| is_mysql(replica) != is_mysql(url)) {
            let why = "it is another kind of database than database_url";
            return Err(Error::setting(&setting("replica_url"), why));
        }

        let mut watches = Vec::new();
        for (table, rule) in &options.watch {
            let wrong = |why| Error::setting(&setting("watch"), format!("{table}: {why}"));
            watches.push(Watch::parse(table, rule).map_err(wrong)?);
        }
        let cron = options.compare_cron.as_deref().unwrap_or(NIGHTLY);

        Ok(Arc::new(Self {
            name: name.into(),
            options: options.clone(),
            products,
            zone,
            primary: database("database_url", url)?,
            replica: replica_url
                .map(|url| database("replica_url", url))
                .transpose()?,
            log: log(name, url, &watches, settings)?,
            watches,
            schedule: Schedule::new(&setting("compare_cron"), cron, zone)?,
            fingerprint: fingerprint(options, url, zone),
        }))
    }

    /// The name of its task, its lease and its dead-letter queue.
    pub fn job(&self) -> String {
        job_of(&self.name)
    }

    /// The full name of one of its settings.
    pub(super) fn setting(&self, field: &str) -> String {
        setting_of(&self.name, field)
    }

    /// What an administrator must run. The grants go to `user`, or else to the URL's.
    pub fn setup_sql(&self, user: Option<&str>) -> String {
        let reading = "-- Its user needs SELECT on every table that its queries name.\n";
        match &self.log {
            Some(log) => format!("{reading}{}", log.setup_sql(user)),
            None => format!("{reading}-- No table is watched, so it needs nothing else.\n"),
        }
    }
}

fn setting_of(source: &str, field: &str) -> String {
    format!("catalog.sources.{source}.{field}")
}

fn log(name: &str, url: &str, watches: &[Watch], settings: &Settings) -> Result<Option<Log>> {
    if watches.is_empty() {
        return Ok(None);
    }
    let table = |watch: &Watch| watch.wanted(setting_of(name, "watch"));
    let wanted = Wanted {
        setting: format!("catalog.sources.{name}"),
        interest: Interest::Changes,
        tables: watches.iter().map(table).collect(),
    };
    let reader = log_reader(name, settings);
    Log::new(url, wanted, &reader, &settings.state_dir).map(Some)
}

/// No outbox source's name has a dot, so the two kinds never share a slot.
pub(super) fn log_reader(source: &str, settings: &Settings) -> String {
    format!("{}.catalog.{source}", settings.namespace)
}

/// The host is left out, since each worker may have a way of its own to one server.
fn fingerprint(options: &CatalogSource, url: &str, zone: Tz) -> String {
    let database = Url::parse(url).map(|url| url.path().to_owned()).ok();
    let CatalogSource {
        products,
        skus,
        watch,
        adopt,
        ..
    } = options;
    let all = json!([database, products, skus, watch, adopt, zone.name()]);
    hex::encode(sha256(all.to_string()))
}

pub(super) fn unknown<'a>(name: &str, known: impl IntoIterator<Item = &'a String>) -> Error {
    let known = Vec::from_iter(known.into_iter().map(String::as_str)).join(", ");
    let others = match known.as_str() {
        "" => "there are none".into(),
        known => format!("there are: {known}"),
    };
    let message = format!("no catalog source is named {name:?}; {others}");
    Error::new(Code::UnknownSource, message)
}
