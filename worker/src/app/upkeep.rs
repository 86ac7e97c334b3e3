//! The commands that change a namespace's records as a whole: `migrate` and `catch-up`.

use std::process::ExitCode;

use waypost_shared::{Instant, text::harmless};

use super::{REFUSED, migrated};
use crate::{
    control,
    holds::CatchUp,
    platform::{
        Code, Error, Platform, Result, kafka::Kafka, postgres::Db, schema, settings::Settings,
    },
};

pub async fn migrate(settings: &Settings) -> Result<()> {
    let db = Db::own(settings)?;
    // Migrating needs no Redis, so it goes on without what only Redis can tell or be told.
    let platform = Platform::new(settings.clone()).ok();
    if let Some(platform) = &platform
        && schema::needs_a_stop(&db, settings).await?
        && let Ok(running) = control::running_workers(platform).await
    {
        demand_none(&running, "the new schema is not one that they can use")?;
    }

    schema::migrate(&db, settings).await?;
    if let Some(platform) = &platform {
        let _ = control::announce_namespace(platform).await;
    }
    let version = schema::usable_version(&db, settings).await?;
    println!("Schema {} is at version {version}.", settings.namespace);
    Ok(())
}

pub async fn catch_up(settings: Settings, since: Instant) -> Result<ExitCode> {
    migrated(&settings).await?;
    let platform = Platform::new(settings)?;
    let running = control::running_workers(&platform).await?;
    demand_none(&running, "they would sell what the backup shows as free")?;

    let kafka = Kafka::new(&platform.settings)?;
    let report = CatchUp::new(&platform).run(&kafka, since).await?;
    // The namespace's keys in Redis have just been removed.
    control::announce_namespace(&platform).await?;
    for line in report.lines() {
        println!("{}", harmless(&line));
    }
    Ok(match report.is_complete() {
        true => ExitCode::SUCCESS,
        false => ExitCode::from(REFUSED),
    })
}

fn demand_none(running: &[String], why: &str) -> Result<()> {
    if running.is_empty() {
        return Ok(());
    }
    let message = format!(
        "stop every worker first, since {why}; still running: {}",
        running.join(", ")
    );
    Err(Error::new(Code::LockHeld, message))
}
