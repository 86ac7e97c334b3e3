//! Reads settings from flags, the environment, credential files and a TOML file, in that order of
//! precedence.

use std::{
    collections::BTreeMap,
    fmt::Display,
    path::{Path, PathBuf},
    str::FromStr,
    sync::LazyLock,
};

use figment::{
    Figment,
    error::Kind,
    providers::{Format, Serialized, Toml},
};
use regex::Regex;
use secrecy::SecretString;
use serde::{Deserialize, Deserializer, de::Error as _};

use super::Settings;
use crate::platform::{Error, Result};

/// `WAYPOST_` variables that belong to the console or the command line.
const NOT_SETTINGS: [&str; 5] = ["config", "context", "console_config", "actor", "log"];

impl Settings {
    /// `flags` are pairs of a dotted name and its value.
    pub fn load(file: Option<&Path>, flags: &[(String, String)]) -> Result<Self> {
        let mut figment = Figment::new();
        if let Some(file) = file {
            figment = figment.merge(Toml::string(&read_file(file)?));
        }
        // What is merged later wins.
        for (name, value) in credentials()?.iter().chain(&environment()).chain(flags) {
            figment = figment.merge(Serialized::default(name, value));
        }
        let settings: Self = figment.extract_lossy().map_err(explain)?;
        settings.check()?;
        Ok(settings)
    }
}

fn read_file(file: &Path) -> Result<String> {
    let context = format!("settings file {}", file.display());
    let text = std::fs::read_to_string(file).map_err(|error| Error::fault_in(&context, error))?;
    if let Err(error) = text.parse::<toml::Table>() {
        // The parser's own rendering quotes the line, which may hold a secret.
        let offset = error.span().map_or(0, |span| span.start);
        let line = text[..offset].matches('\n').count() + 1;
        return Err(Error::fault(format!(
            "{context}: line {line}: {}",
            error.message()
        )));
    }
    Ok(text)
}

/// The `WAYPOST_` variables that are set, by the dotted names of their settings.
fn environment() -> Vec<(String, String)> {
    let named = std::env::vars_os().filter_map(|(name, value)| {
        let name = name
            .to_str()?
            .strip_prefix("WAYPOST_")?
            .to_lowercase()
            .replace("__", ".");
        Some((name, value.to_string_lossy().into_owned()))
    });
    named
        .filter(|(name, value)| !value.is_empty() && !NOT_SETTINGS.contains(&name.as_str()))
        .filter(|(name, value)| !is_a_service_link(name, value))
        .collect()
}

/// Kubernetes sets these for each service, and so for any whose name begins with `waypost`.
fn is_a_service_link(name: &str, value: &str) -> bool {
    static LINK: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(^|_)(service_host|service_port(_\w+)?|port_\d+_(tcp|udp|sctp)(_\w+)?)$";
        Regex::new(pattern).expect("tested")
    });
    let is_an_address = ["tcp://", "udp://", "sctp://"]
        .iter()
        .any(|it| value.starts_with(it));
    LINK.is_match(name) || name.ends_with("port") && is_an_address
}

/// systemd's `LoadCredential=`: each file is named after the setting it holds.
fn credentials() -> Result<Vec<(String, String)>> {
    let Some(folder) = std::env::var_os("CREDENTIALS_DIRECTORY") else {
        return Ok(Vec::new());
    };
    read_folder(Path::new(&folder))
        .map_err(|error| Error::fault_in(format!("credentials in {}", folder.display()), error))
}

fn read_folder(folder: &Path) -> std::io::Result<Vec<(String, String)>> {
    let mut files = Vec::new();
    for file in std::fs::read_dir(folder)? {
        let file = file?;
        let name = file.file_name().to_string_lossy().into_owned();
        // Kubernetes keeps folders such as `..data` beside the files of a secret.
        if name.starts_with('.') {
            continue;
        }
        let text = std::fs::read_to_string(file.path())?;
        // Some editors begin a file with a byte order mark, which would become part of a secret.
        let value = text.trim_start_matches('\u{feff}').trim();
        files.push((name, value.to_owned()));
    }
    Ok(files)
}

fn explain(error: figment::Error) -> Error {
    let name = error.path.join(".");
    match error.kind {
        Kind::UnknownField(_, known) => Error::setting(
            &name,
            format!("no such setting; known here: {}", known.join(", ")),
        ),
        // The value itself is left out, as it may be a secret.
        Kind::InvalidType(_, expected) => {
            Error::setting(&name, format!("wrong kind of value; expected {expected}"))
        }
        other => Error::setting(&name, other),
    }
}

/// A list in the file, and comma-separated elsewhere.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a list of texts")]
enum List {
    Items(Vec<String>),
    Text(String),
}

impl List {
    fn items(self) -> Vec<String> {
        let text = match self {
            Self::Items(items) => items.join(","),
            Self::Text(text) => text,
        };
        text.split(',').map(|item| item.trim().into()).collect()
    }
}

pub fn names<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    let names = List::deserialize(deserializer)?.items();
    let parsed = names.iter().map(|name| name.parse());
    parsed.map(|name| name.map_err(D::Error::custom)).collect()
}

/// A secret may hold a comma, so outside the file they have spaces or lines between them.
pub fn secrets<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<SecretString>, D::Error> {
    Ok(match List::deserialize(deserializer)? {
        List::Items(items) => items.into_iter().map(SecretString::from).collect(),
        List::Text(text) => text.split_whitespace().map(SecretString::from).collect(),
    })
}

pub fn lists<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, Vec<String>>, D::Error> {
    let lists = BTreeMap::<String, List>::deserialize(deserializer)?.into_iter();
    Ok(lists.map(|(name, list)| (name, list.items())).collect())
}

pub fn default_state_dir() -> PathBuf {
    let from = |name| std::env::var_os(name).map(PathBuf::from);
    let cache = from("XDG_CACHE_HOME").or_else(|| Some(from("HOME")?.join(".cache")));
    from("STATE_DIRECTORY")
        .or_else(|| Some(cache?.join("waypost")))
        .unwrap_or_else(|| "/var/lib/waypost".into())
}
