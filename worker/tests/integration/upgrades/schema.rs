//! Which schemas a worker takes, and what a migration may do under running workers.

use rig::{Json, Shop, root};
use sqlx::AssertSqlSafe;

use super::migrate_as_a_later_release;
use crate::releases::shop_of_release_0_1;

/// The tables that this transaction has kept writers from, and has also read whole or rewritten.
const HELD_FOR_LONG: &str = "
    SELECT DISTINCT before.relname::text
    FROM before
    JOIN pg_class AS after USING (oid)
    JOIN pg_locks ON relation = oid AND pid = pg_backend_pid()
    WHERE (mode NOT IN ('AccessShareLock', 'RowShareLock', 'ShareUpdateExclusiveLock')
           AND pg_stat_get_xact_numscans(oid) > before.scans)
       OR after.relfilenode <> before.relfilenode";

/// The columns that an older worker would miss, or would fail to fill.
const NOT_ONLY_ADDED: &str = "
    WITH now AS (SELECT * FROM information_schema.columns WHERE table_schema = current_schema)
    SELECT table_name || '.' || column_name
    FROM now FULL JOIN columns_before AS old USING (table_name, column_name)
    WHERE table_name IN (SELECT relname FROM before)
      AND (old.udt_name <> now.udt_name OR now.udt_name IS NULL
           OR now.is_nullable = 'NO' AND now.column_default IS NULL AND old.is_nullable IS DISTINCT FROM 'NO')";

/// Runs a migration, and returns what of it could not be done under running workers.
async fn offences_of(shop: &Shop, migration: &str) -> Vec<String> {
    let remember = "
        CREATE TEMP TABLE before ON COMMIT DROP AS
            SELECT oid, relname, relfilenode, pg_stat_get_xact_numscans(oid) AS scans FROM pg_class
            WHERE relnamespace = current_schema::regnamespace AND relkind = 'r';
        CREATE TEMP TABLE columns_before ON COMMIT DROP AS
            SELECT * FROM information_schema.columns WHERE table_schema = current_schema";
    let mut tx = shop.db.begin().await.unwrap();
    let both = AssertSqlSafe(format!("{remember};\n{migration}"));
    sqlx::raw_sql(both).execute(&mut *tx).await.unwrap();

    let asking = AssertSqlSafe(format!("({HELD_FOR_LONG}) UNION ALL ({NOT_ONLY_ADDED})"));
    let offences = sqlx::query_scalar(asking)
        .fetch_all(&mut *tx)
        .await
        .unwrap();
    tx.commit().await.unwrap();
    offences
}

#[tokio::test]
async fn a_migration_that_older_workers_may_run_under_only_adds_and_holds_no_table_for_long() {
    let declared = "SELECT oldest_worker FROM schema_compatibility";
    let oldest_worker = Shop::new().await.value(declared).await.integer();

    let shop = shop_of_release_0_1().await;
    let folder = std::fs::read_dir(root().join("migrations")).unwrap();
    let mut files = Vec::from_iter(folder.map(|file| file.unwrap().path()));
    files.sort();
    for (version, file) in (1..).zip(files).skip(5) {
        let offences = offences_of(&shop, &std::fs::read_to_string(&file).unwrap()).await;
        assert!(
            version <= oldest_worker || offences.is_empty(),
            "{file:?}: {offences:?}"
        );
    }

    // The control: each of these is caught.
    for (migration, offence) in [
        ("CREATE INDEX ON hold (holder)", "hold"),
        ("ALTER TABLE payment ADD CHECK (amount >= 0)", "payment"),
        (
            "ALTER TABLE orders ADD noise float DEFAULT random()",
            "orders",
        ),
        ("ALTER TABLE audit RENAME reason TO why", "audit.reason"),
    ] {
        assert_eq!(offences_of(&shop, migration).await, [offence]);
    }
}

#[tokio::test]
async fn a_later_schema_is_used_only_if_it_says_that_this_release_may() {
    let shop = Shop::new().await;
    migrate_as_a_later_release(&shop, "SELECT", "max(version)")
        .await
        .unwrap();
    shop.admin(&["migrate"]).await.exits(0);
    shop.worker("holds").await;

    migrate_as_a_later_release(&shop, "SELECT", "max(version)")
        .await
        .unwrap();
    for command in ["migrate", "run"] {
        shop.admin(&[command])
            .await
            .exits(1)
            .says("upgrade waypost-worker");
    }
}

#[tokio::test]
async fn a_migration_gives_way_to_those_who_use_its_table() {
    let shop = shop_of_release_0_1().await;
    let mut reader = shop.db.begin().await.unwrap();
    sqlx::query("SELECT FROM outbox")
        .execute(&mut *reader)
        .await
        .unwrap();

    // A writer would wait behind a migration that waited for the reader, and so for good.
    let writing = async {
        let waiting = "pg_locks WHERE relation = 'outbox'::regclass AND NOT granted";
        while shop.count(waiting).await == 0 {}
        shop.sql(
            "SET LOCAL lock_timeout = '20s';
             INSERT INTO outbox (aggregatetype, aggregateid, type) VALUES ('order', '1', 'Placed')",
        )
        .await;
        reader.commit().await.unwrap();
    };
    let (migrated, ()) = tokio::join!(shop.admin(&["migrate"]), writing);
    migrated.exits(0).says("trying again");
}

#[tokio::test]
async fn a_migration_that_needs_a_stop_is_refused_while_a_worker_runs() {
    let shop = Shop::new().await;
    let worker = shop.worker("holds").await;
    shop.sql("DELETE FROM _sqlx_migrations WHERE version > 5")
        .await;
    let refusal = shop.admin(&["migrate"]).await.exits(3);
    refusal
        .says("stop every worker first")
        .says(&format!(":{}:", worker.pid()));
}
