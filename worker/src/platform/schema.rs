//! The migrations, built into the binary.

use std::{cmp::Ordering, time::Duration};

use sqlx::{Connection, migrate::Migrator};

use super::{
    Error, Result,
    postgres::{Db, quoted},
    settings::Settings,
};

const LONGEST_MIGRATION: Duration = Duration::from_secs(3600);

fn migrator() -> Migrator {
    sqlx::migrate!("../migrations")
}

pub fn latest() -> i64 {
    migrator()
        .iter()
        .map(|migration| migration.version)
        .max()
        .unwrap_or(0)
}

/// Applies what is missing, all or nothing. Any number of processes may call it at once.
pub async fn migrate(db: &Db, settings: &Settings) -> Result<()> {
    let migrating = Box::pin(apply_migrations(db, settings));
    let migrated = tokio::time::timeout(LONGEST_MIGRATION, migrating).await;
    migrated.unwrap_or_else(|_| Err(Error::outage("PostgreSQL has not migrated within an hour")))
}

/// The migrator works only on sqlx's own connections and transactions.
async fn apply_migrations(db: &Db, settings: &Settings) -> Result<()> {
    let mut connection = db.connect().await?;
    let mut tx = connection
        .begin_with("BEGIN ISOLATION LEVEL READ COMMITTED")
        .await?;
    db.query("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))")
        .bind(db.lock_name("migrate"))
        .execute(&mut *tx)
        .await?;

    let schema = quoted(&settings.namespace.to_string());
    // Asking first lets a role that owns the schema, but may not create one, migrate.
    let exists: bool = db
        .value("SELECT to_regnamespace($1) IS NOT NULL")
        .bind(&schema)
        .fetch_one(&mut *tx)
        .await?;
    if !exists {
        db.query(&format!("CREATE SCHEMA {schema}"))
            .execute(&mut *tx)
            .await?;
    }
    db.query(&format!("SET LOCAL search_path = {schema}, pg_temp"))
        .execute(&mut *tx)
        .await?;

    let mut migrator = migrator();
    // Its own lock belongs to the session, which a transaction pooler does not keep.
    migrator.set_locking(false);
    migrator
        .run(&mut *tx)
        .await
        .map_err(|error| Error::fault_in(format!("cannot migrate schema {schema}"), error))?;
    // The migrator names its statements, which must not outlive the transaction on a pooled server.
    tx.clear_cached_statements().await?;
    Ok(tx.commit().await?)
}

/// An outage if PostgreSQL cannot be asked, and a fault if the schema is not this release's.
pub async fn check(db: &Db, settings: &Settings) -> Result<()> {
    db.probe().await?;
    let namespace = &settings.namespace;
    let found = applied(db, &namespace.to_string()).await?;
    let needed = latest();
    let advice = match found.cmp(&needed) {
        Ordering::Equal => return Ok(()),
        Ordering::Less => "run `waypost-worker migrate`",
        Ordering::Greater => "upgrade waypost-worker",
    };
    Err(Error::fault(format!(
        "schema {namespace} is at version {found}, and this worker needs {needed}: {advice}"
    )))
}

/// The latest migration that the schema has had, or 0.
async fn applied(db: &Db, schema: &str) -> Result<i64> {
    let table = format!("{}._sqlx_migrations", quoted(schema));
    let exists: bool = db
        .value("SELECT to_regclass($1) IS NOT NULL")
        .bind(&table)
        .fetch_one(&db.pool)
        .await?;
    if !exists {
        return Ok(0);
    }
    let version = db
        .value(&format!("SELECT coalesce(max(version), 0) FROM {table}"))
        .fetch_one(&db.pool)
        .await?;
    Ok(version)
}
