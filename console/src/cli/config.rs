//! Where to connect: flags, then the environment, then a TOML file with named contexts.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
    time::Duration,
};

use figment::{
    Figment,
    providers::{Format, Toml},
};
use serde::Deserialize;
use waypost_shared::ids::Namespace;

use super::exit::Stop;
use crate::{args::Options, link::Link};

/// The settings file, or one of the contexts in it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Context {
    redis_url: Option<String>,
    namespace: Option<Namespace>,
    actor: Option<String>,
    contexts: BTreeMap<String, Context>,
}

/// Where to connect, and in whose name.
pub struct Place {
    redis_url: Option<String>,
    pub namespace: Namespace,
    actor: String,
}

/// A link to the place that the options name.
pub fn link(options: &Options) -> Result<Link, Stop> {
    let place = place(options)?;
    let Some(url) = place.redis_url else {
        return Err(Stop::bad_setting(
            "setting redis_url (WAYPOST_REDIS_URL): it is not set; \
             expected something like redis://host:6379",
        ));
    };
    let patience = Duration::from_secs(options.timeout);
    Link::new(&url, place.namespace, place.actor, patience).map_err(Stop::bad_setting)
}

/// A context named outright is a choice of where to connect, so it outranks the environment.
pub fn place(options: &Options) -> Result<Place, Stop> {
    let mut file = match options.config.clone().or_else(usual_file) {
        Some(path) => read(&path)?,
        None => Context::default(),
    };
    let context = match &options.context {
        Some(name) => file.take_context(name)?,
        None => Context::default(),
    };

    let redis_url = if options.redis_url_is_flag {
        options.redis_url.clone()
    } else {
        context.redis_url.or(options.redis_url.clone())
    };
    let namespace = if options.namespace_is_flag {
        options.namespace.clone()
    } else {
        context.namespace.or(options.namespace.clone())
    };
    let actor = options
        .actor
        .clone()
        .or(context.actor)
        .or(file.actor)
        .or_else(|| env::var("USER").ok())
        .filter(|name| !name.is_empty());
    Ok(Place {
        redis_url: redis_url.or(file.redis_url),
        namespace: namespace.or(file.namespace).unwrap_or_default(),
        actor: actor.unwrap_or_else(|| "unnamed".into()),
    })
}

impl Context {
    fn take_context(&mut self, name: &str) -> Result<Self, Stop> {
        self.contexts.remove(name).ok_or_else(|| {
            let known: Vec<_> = self.contexts.keys().collect();
            Stop::bad_setting(format!(
                "there is no context {name:?}; the settings file has {known:?}"
            ))
        })
    }
}

/// The file that is read when none is named, if it exists.
fn usual_file() -> Option<PathBuf> {
    let folder = match env::var_os("XDG_CONFIG_HOME") {
        Some(folder) => PathBuf::from(folder),
        None => env::home_dir()?.join(".config"),
    };
    let path = folder.join("waypost/console.toml");
    path.exists().then_some(path)
}

fn read(path: &Path) -> Result<Context, Stop> {
    let file = Figment::from(Toml::file_exact(path));
    file.extract().map_err(|error| {
        let setting = error.path.join(".");
        // A syntax error goes on to quote the line, which may hold a password.
        let cause = error.kind.to_string();
        let cause = cause.lines().next().unwrap_or_default();
        let path = path.display();
        Stop::bad_setting(format!("settings file {path}: {setting} {cause}"))
    })
}
