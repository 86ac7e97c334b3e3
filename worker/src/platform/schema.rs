//! The migrations, built into the binary.

use std::cmp::Ordering;

use sqlx::{Connection, migrate::Migrator};

use super::{
    Error, Result,
    postgres::{Db, quoted},
    settings::Settings,
};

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
    db.probe().await?;
    let mut tx = db.begin_patiently().await?;
    db.serialize(&mut tx, "migrate").await?;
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
