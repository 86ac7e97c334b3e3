//! One source's settings, checked and made sense of.

use secrecy::ExposeSecret;
use waypost_shared::ids::SourceName;

use super::{log, mapping::Mapping, tables::TableName};
use crate::{
    feeds::{Interest, Log, Wanted, WantedTable, is_mysql},
    platform::{
        Code, Error, Result, is_plain,
        settings::{self, ExistingRows, Reading, Settings},
    },
};

pub(super) struct Spec<'a> {
    /// The name of its table of settings.
    pub setting: String,
    pub url: &'a str,
    pub mapping: Mapping,
    pub way: Way,
}

pub(super) enum Way {
    Table(TableName),
    Log(Log, ExistingRows),
}

impl<'a> Spec<'a> {
    pub fn named(name: &str, settings: &'a Settings) -> Result<Self> {
        let sources = &settings.outbox.sources;
        let source = sources
            .get(name)
            .ok_or_else(|| unknown(name, sources.keys()))?;
        if SourceName::from(name) == SourceName::own() {
            let why = "`main` is the namespace's own outbox; pick another name";
            return Err(Error::setting("outbox.sources", why));
        }

        let setting = format!("outbox.sources.{name}");
        let wrong = |field: &str, why: &str| Error::setting(&format!("{setting}.{field}"), why);
        let url = source
            .database_url
            .as_ref()
            .or(settings.database_url.as_ref());
        let url = url.map_or("", ExposeSecret::expose_secret);
        let mapping = Mapping::configured(&setting, source)?;
        let table = source.table.as_deref().unwrap_or("outbox");

        let way = match (source.read, is_mysql(url)) {
            (Some(Reading::Table), true) => {
                return Err(wrong("read", "MySQL is read only by its log"));
            }
            (Some(Reading::Table) | None, false) => {
                if source.existing_rows == ExistingRows::Skip || source.order_by.is_some() {
                    let why = "existing_rows and order_by need read = \"log\"; \
                               of a table, every row that is not deleted is sent";
                    return Err(wrong("read", why));
                }
                Way::Table(TableName::parse(table).map_err(|why| wrong("table", &why))?)
            }
            (Some(Reading::Log), _) | (None, true) => {
                if !is_plain(name) {
                    let why = format!("{name:?} must be made of letters, digits, _ and -");
                    return Err(Error::setting("outbox.sources", why));
                }
                let wanted = wanted(&setting, table, source, &mapping)?;
                let log = Log::new(url, wanted, &reader(name, settings), &settings.state_dir)?;
                Way::Log(log, source.existing_rows)
            }
        };
        Ok(Self {
            setting,
            url,
            mapping,
            way,
        })
    }
}

fn wanted(
    setting: &str,
    table: &str,
    source: &settings::Source,
    mapping: &Mapping,
) -> Result<Wanted> {
    if !table.splitn(2, '.').all(is_plain) {
        let why = format!("{table:?} is not a table; expected a name of letters, digits, _ and -");
        return Err(Error::setting(&format!("{setting}.table"), why));
    }
    let named_in = format!("{setting}.columns and .headers");
    let table = WantedTable {
        order_by: source.order_by.clone(),
        ..WantedTable::new(table, log::wanted_columns(mapping), named_in)
    };
    Ok(Wanted {
        setting: setting.into(),
        interest: Interest::Inserts,
        tables: vec![table],
    })
}

/// Tells a source apart from those of other namespaces that read the same server.
pub(super) fn reader(source: &str, settings: &Settings) -> String {
    format!("{}_{source}", settings.namespace)
}

pub(super) fn unknown(name: &str, known: impl Iterator<Item = impl ToString>) -> Error {
    let known = Vec::from_iter(known.map(|name| name.to_string())).join(", ");
    let others = match known.as_str() {
        "" => "the settings have none".into(),
        known => format!("there are: {known}"),
    };
    Error::new(
        Code::UnknownSource,
        format!("no outbox source is named {name:?}; {others}"),
    )
}
