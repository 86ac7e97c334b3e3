//! Reads settings from flags, the environment, credential files and a TOML file, in that order of precedence.

use std::path::{Path, PathBuf};

use figment::{
    Figment,
    error::Kind,
    providers::{Format, Serialized, Toml},
};
use serde::{Deserialize, Deserializer, de::Error as _};
use waypost_shared::status::Role;

use super::Settings;
use crate::platform::{Error, Result, schedule::Schedule};

/// `WAYPOST_` variables that belong to the console or the command line.
const NOT_SETTINGS: [&str; 5] = ["config", "context", "console_config", "actor", "log"];

impl Settings {
    /// `flags` are pairs of a dotted name and its value.
    pub fn load(file: Option<&Path>, flags: &[(String, String)]) -> Result<Self> {
        let mut figment = Figment::new();
        if let Some(file) = file {
            let unreadable = |why: &dyn std::fmt::Display| {
                Error::fault(format!("settings file {}: {why}", file.display()))
            };
            let text = std::fs::read_to_string(file).map_err(|error| unreadable(&error))?;
            // The parser's own rendering quotes the line, which may hold a secret.
            text.parse::<toml::Table>().map_err(|error| {
                let line = error
                    .span()
                    .map_or(1, |span| text[..span.start].matches('\n').count() + 1);
                unreadable(&format_args!("line {line}: {}", error.message()))
            })?;
            figment = figment.merge(Toml::string(&text));
        }
        for (name, value) in credentials()?.iter().chain(&environment()).chain(flags) {
            figment = figment.merge(Serialized::default(name, value));
        }
        let settings: Self = figment.extract_lossy().map_err(explain)?;
        settings.check()?;
        Ok(settings)
    }

    fn check(&self) -> Result<()> {
        let Self {
            holds, indexing, ..
        } = self;
        let ranges = [
            (
                "database_connections",
                self.database_connections.into(),
                4.0,
                1000.0,
            ),
            (
                "http.max_concurrent",
                self.http.max_concurrent as f64,
                1.0,
                1e6,
            ),
            (
                "holds.max_life_secs",
                holds.max_life_secs.into(),
                1.0,
                86_400.0,
            ),
            (
                "holds.ttl_secs",
                holds.ttl_secs.into(),
                1.0,
                holds.max_life_secs.into(),
            ),
            ("holds.max_items", holds.max_items as f64, 1.0, 1000.0),
            ("holds.pin_secs", holds.pin_secs.into(), 1.0, 600.0),
            ("holds.check_secs", holds.check_secs as f64, 1.0, 86_400.0),
            (
                "outbox.retention_hours",
                self.outbox.retention_hours,
                0.0,
                1e5,
            ),
            ("indexing.shards", indexing.shards.into(), 1.0, 1024.0),
            (
                "indexing.part_size",
                indexing.part_size.into(),
                1.0,
                50_000.0,
            ),
            (
                "indexing.parallelism",
                indexing.parallelism as f64,
                1.0,
                32.0,
            ),
            (
                "indexing.keep_previous_hours",
                indexing.keep_previous_hours,
                0.0,
                1e5,
            ),
            (
                "indexing.keep_parts_hours",
                indexing.keep_parts_hours,
                0.0,
                1e5,
            ),
            (
                "indexing.keep_snapshots_hours",
                indexing.keep_snapshots_hours,
                0.0,
                1e5,
            ),
            (
                "embedder.dimensions",
                self.embedder.dimensions as f64,
                1.0,
                4096.0,
            ),
            (
                "planning.max_concurrent",
                self.planning.max_concurrent as f64,
                1.0,
                256.0,
            ),
            (
                "planning.model_secs",
                self.planning.model_secs as f64,
                1.0,
                600.0,
            ),
            (
                "planning.rewrites",
                self.planning.rewrites.into(),
                0.0,
                10.0,
            ),
            (
                "providers.retries",
                self.providers.retries as f64,
                0.0,
                10.0,
            ),
            // Payment callbacks are retried for four days, and must still find their hold.
            (
                "retention.holds_days",
                self.retention.holds_days.into(),
                5.0,
                36_500.0,
            ),
            (
                "retention.plans_days",
                self.retention.plans_days.into(),
                1.0,
                36_500.0,
            ),
            (
                "retention.audit_days",
                self.retention.audit_days.into(),
                1.0,
                36_500.0,
            ),
        ];
        for (name, value, least, most) in ranges {
            if !(least..=most).contains(&value) {
                return Err(Error::setting(
                    name,
                    format!("{value} is out of range; expected {least} to {most}"),
                ));
            }
        }
        Schedule::new(
            "indexing.rebuild_cron",
            &indexing.rebuild_cron,
            self.time_zone,
        )?;
        Schedule::new("indexing.audit_cron", &indexing.audit_cron, self.time_zone)?;
        Ok(())
    }
}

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
        .collect()
}

/// systemd's `LoadCredential=`: each file is named after the setting it holds.
fn credentials() -> Result<Vec<(String, String)>> {
    let Some(folder) = std::env::var_os("CREDENTIALS_DIRECTORY") else {
        return Ok(Vec::new());
    };
    let read = || -> std::io::Result<Vec<_>> {
        let files = std::fs::read_dir(&folder)?.collect::<std::io::Result<Vec<_>>>()?;
        let pair = |file: &std::fs::DirEntry| {
            Ok((
                file.file_name().to_string_lossy().into_owned(),
                std::fs::read_to_string(file.path())?.trim().into(),
            ))
        };
        files.iter().map(pair).collect()
    };
    read().map_err(|error| Error::fault(format!("credentials in {}: {error}", folder.display())))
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
pub fn roles<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Role>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a list of roles")]
    enum Spelling {
        List(Vec<String>),
        Text(String),
    }
    let text = match Spelling::deserialize(deserializer)? {
        Spelling::List(names) => names.join(","),
        Spelling::Text(text) => text,
    };
    text.split(',')
        .map(|name| name.trim().parse().map_err(D::Error::custom))
        .collect()
}

pub fn default_state_dir() -> PathBuf {
    let from = |name| std::env::var_os(name).map(PathBuf::from);
    let cache = from("XDG_CACHE_HOME").or_else(|| Some(from("HOME")?.join(".cache")));
    from("STATE_DIRECTORY")
        .or_else(|| Some(cache?.join("waypost")))
        .unwrap_or_else(|| "/var/lib/waypost".into())
}
