//! The migrations, built into the binary, and which workers may run on which schema.
//!
//! A migration after [`OLDEST_WORKER`] runs under older workers and their load. So it only adds, and
//! it neither reads nor rewrites a table that it has locked. A test holds it to that.

use std::time::Duration;

use sqlx::{
    Connection, PgConnection,
    migrate::{MigrateError, Migrator},
};

use super::{
    Error, Result, SqlState,
    postgres::{Db, quoted},
    settings::Settings,
};

/// The oldest schema whose workers can run on the latest, and beside this release's workers.
const OLDEST_WORKER: i64 = 11;

const LONGEST_MIGRATION: Duration = Duration::from_secs(3600);
/// While a migration waits for a table, all who want that table wait behind it.
const IMPATIENT: &str = "SET LOCAL lock_timeout = '100ms'";
const PAUSE: Duration = Duration::from_millis(500);
/// Of the tries that find a table in use, one in this many is logged.
const TRIES_TO_A_LINE: u32 = 20;

enum Attempt {
    Done,
    TableInUse,
}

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
    let migrating = Box::pin(async {
        let mut connection = db.connect().await?;
        let mut tries = 0;
        while let Attempt::TableInUse = apply_migrations(db, &mut connection, settings).await? {
            if tries % TRIES_TO_A_LINE == 0 {
                tracing::info!(
                    "another transaction is using a table that must change; trying again"
                );
            }
            tries += 1;
            tokio::time::sleep(PAUSE).await;
        }
        Ok(())
    });
    let migrated = tokio::time::timeout(LONGEST_MIGRATION, migrating).await;
    migrated.unwrap_or_else(|_| Err(Error::outage("PostgreSQL has not migrated within an hour")))
}

/// The migrator works only on sqlx's own connections and transactions.
async fn apply_migrations(
    db: &Db,
    connection: &mut PgConnection,
    settings: &Settings,
) -> Result<Attempt> {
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

    db.query(IMPATIENT).execute(&mut *tx).await?;

    let mut migrator = migrator();
    // Its own lock belongs to the session, which a transaction pooler does not keep.
    migrator.set_locking(false);
    // Whether this release can use a later one's schema is for `check` to say.
    migrator.set_ignore_missing(true);
    db.query("SAVEPOINT untouched").execute(&mut *tx).await?;
    let attempt = match migrator.run(&mut *tx).await {
        Ok(()) => {
            db.query(
                "INSERT INTO @schema_compatibility (version, oldest_worker) VALUES ($1, $2)
                 ON CONFLICT DO NOTHING",
            )
            .bind(latest())
            .bind(OLDEST_WORKER)
            .execute(&mut *tx)
            .await?;
            Attempt::Done
        }
        Err(MigrateError::ExecuteMigration(error, _))
            if SqlState::of(&error) == Some(SqlState::LockNotAvailable) =>
        {
            db.query("ROLLBACK TO untouched").execute(&mut *tx).await?;
            Attempt::TableInUse
        }
        Err(error) => {
            return Err(Error::fault_in(
                format!("cannot migrate schema {schema}"),
                error,
            ));
        }
    };
    // The migrator names its statements, which must not outlive the transaction on a pooled server.
    tx.clear_cached_statements().await?;
    match attempt {
        Attempt::Done => tx.commit().await?,
        Attempt::TableInUse => tx.rollback().await?,
    }
    Ok(attempt)
}

/// Whether migrating would make the schema one that its present workers cannot use.
pub async fn needs_a_stop(db: &Db, settings: &Settings) -> Result<bool> {
    db.probe().await?;
    let found = applied(db, &settings.namespace.to_string()).await?;
    Ok((1..OLDEST_WORKER).contains(&found))
}

/// An outage if PostgreSQL cannot be asked, and a fault if this release cannot use the schema.
pub async fn check(db: &Db, settings: &Settings) -> Result<()> {
    usable_version(db, settings).await.map(drop)
}

/// As [`check`], with the schema's version.
pub async fn usable_version(db: &Db, settings: &Settings) -> Result<i64> {
    db.probe().await?;
    let namespace = &settings.namespace;
    let found = applied(db, &namespace.to_string()).await?;
    let needed = latest();
    if found == needed || found > needed && admits(db, found, needed).await? {
        return Ok(found);
    }
    let advice = match found < needed {
        true => "run `waypost-worker migrate`",
        false => "upgrade waypost-worker",
    };
    Err(Error::fault(format!(
        "schema {namespace} is at version {found}, and this worker needs {needed}: {advice}"
    )))
}

/// Whether the schema of this version has declared that such a worker may run on it.
async fn admits(db: &Db, version: i64, worker: i64) -> Result<bool> {
    let declared = db
        .value(
            "SELECT EXISTS (
                 SELECT FROM @schema_compatibility WHERE version = $1 AND oldest_worker <= $2
             )",
        )
        .bind(version)
        .bind(worker)
        .fetch_one(&db.pool)
        .await?;
    Ok(declared)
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
