//! `waypost-worker doctor`: one line for each thing that this worker's roles depend on.

use std::process::ExitCode;

use futures_util::future::join_all;
use waypost_shared::text::harmless;

use super::tasks::Jobs;
use crate::{
    control::Dependency,
    platform::{Result, schema, settings::Settings},
};

pub async fn examine(settings: Settings) -> Result<ExitCode> {
    let jobs = &Jobs::new(settings)?;
    let platform = &jobs.control.platform;
    let dependency = |dependency| async move {
        let result = match dependency {
            Dependency::Postgres => schema::check(&platform.db, &platform.settings).await.map(|()| None),
            Dependency::Search => jobs.engine.new_layout(&platform.settings).await.map(|layout| layout.warning()),
            other => jobs.control.probe(other).await,
        };
        (dependency.to_string(), result)
    };
    let others = jobs.control.sources.all().filter(|source| !source.is_own());
    let sources = others.map(async |source| (source.job(), source.status().await.map(|_| None)));
    let (dependencies, sources) = tokio::join!(join_all(jobs.dependencies().map(dependency)), join_all(sources));

    let mut code = ExitCode::SUCCESS;
    for (name, result) in dependencies.into_iter().chain(sources) {
        let (word, detail) = match result {
            Ok(None) => ("ok", String::new()),
            Ok(Some(warning)) => ("warning", warning),
            Err(error) => {
                code = ExitCode::FAILURE;
                ("FAILED", error.message)
            }
        };
        println!("{}", format!("{word:<8} {name:<10} {}", harmless(&detail)).trim_end());
    }
    Ok(code)
}
