//! Where to connect: flags, then the environment, then a TOML file with named contexts.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use figment::{
    Figment,
    providers::{Format, Toml},
};
use serde::Deserialize;
use waypost_shared::ids::Namespace;

use crate::{args::Options, link::Link};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Context {
    redis_url: Option<String>,
    namespace: Option<Namespace>,
    actor: Option<String>,
    contexts: BTreeMap<String, Context>,
}

fn read(options: &Options) -> Result<Context, String> {
    let folder = std::env::var_os("XDG_CONFIG_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".config")));
    let usual = folder
        .map(|folder| folder.join("waypost/console.toml"))
        .filter(|path| path.exists());
    let Some(path) = options.config.clone().or(usual) else {
        return Ok(Context::default());
    };
    Figment::from(Toml::file_exact(&path))
        .extract()
        .map_err(|error| {
            // A syntax error goes on to quote the line, which may hold a password.
            let cause = error.kind.to_string();
            format!(
                "settings file {}: {} {}",
                path.display(),
                error.path.join("."),
                cause.lines().next().unwrap_or_default()
            )
        })
}

/// A context named outright is a choice of where to connect, so it outranks the environment.
pub fn place(options: &Options) -> Result<(Option<String>, Namespace, String), String> {
    let mut file = read(options)?;
    let known = file.contexts.keys().cloned().collect::<Vec<_>>();
    let named = |name: &String| {
        file.contexts
            .remove(name)
            .ok_or_else(|| format!("there is no context {name:?}; the settings file has {known:?}"))
    };
    let context = options
        .context
        .as_ref()
        .map(named)
        .transpose()?
        .unwrap_or_default();
    let actor = options
        .actor
        .clone()
        .or(context.actor)
        .or(file.actor)
        .or_else(|| std::env::var("USER").ok())
        .filter(|name| !name.is_empty());
    Ok((
        context
            .redis_url
            .or(options.redis_url.clone())
            .or(file.redis_url),
        context
            .namespace
            .filter(|_| !options.namespace_is_flag)
            .or(options.namespace.clone())
            .or(file.namespace)
            .unwrap_or_default(),
        actor.unwrap_or_else(|| "unnamed".into()),
    ))
}

pub fn link(options: &Options) -> Result<Link, String> {
    let (url, namespace, actor) = place(options)?;
    let url =
        url.ok_or("setting redis_url (WAYPOST_REDIS_URL): it is not set; expected something like redis://host:6379")?;
    Link::new(&url, namespace, actor, Duration::from_secs(options.timeout))
}
