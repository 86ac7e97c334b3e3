//! Reaching PostgreSQL, Redis and the search engine behind the worker's back.

use std::process::Command;

use redis::{AsyncConnectionConfig, aio::MultiplexedConnection};
use serde_json::Value;
use sqlx::{AssertSqlSafe, PgTransaction};

use crate::{Json, Shop, client, process, until, wait::PATIENCE};

/// A Redis command from its words, which spaces separate.
pub fn redis_command(line: &str) -> redis::Cmd {
    let mut command = redis::Cmd::new();
    for word in line.split_whitespace() {
        command.arg(word);
    }
    command
}

impl Shop {
    /// Runs statements that may fail. Several in one string make one transaction.
    pub async fn try_sql(&self, sql: &str) -> sqlx::Result<()> {
        let statements = sqlx::raw_sql(AssertSqlSafe(sql.to_owned()));
        statements.execute(&self.db).await?;
        Ok(())
    }

    /// Runs statements that must succeed.
    pub async fn sql(&self, sql: &str) {
        if let Err(error) = self.try_sql(sql).await {
            panic!("{sql}: {error}");
        }
    }

    /// The one value that a query selects, as JSON. It is null if there is no row.
    pub async fn value(&self, sql: &str) -> Value {
        let as_json = AssertSqlSafe(format!("SELECT to_jsonb(({sql}))"));
        let value: Option<Value> = sqlx::query_scalar(as_json)
            .fetch_one(&self.db)
            .await
            .unwrap_or_else(|error| panic!("{sql}: {error}"));
        value.unwrap_or_default()
    }

    /// Counts rows. `from` is all that follows `FROM`, such as `hold WHERE state = 'held'`.
    pub async fn count(&self, from: &str) -> i64 {
        let sql = format!("SELECT count(*) FROM {from}");
        self.value(&sql).await.integer()
    }

    /// Whether [`Self::count`] would be above 0, or `None` if the database does not answer.
    pub async fn has_any(&self, from: &str) -> Option<bool> {
        let exists = AssertSqlSafe(format!("SELECT EXISTS (SELECT FROM {from})"));
        sqlx::query_scalar(exists).fetch_one(&self.db).await.ok()
    }

    /// Makes a role, named as the shop is, with every grant on its tables. Returns its URL.
    pub async fn own_role(&self) -> String {
        let name = &self.name;
        self.sql(&format!(
            "CREATE ROLE {name} LOGIN;
             GRANT USAGE ON SCHEMA {name} TO {name};
             GRANT ALL ON ALL TABLES IN SCHEMA {name} TO {name};
             GRANT ALL ON ALL SEQUENCES IN SCHEMA {name} TO {name}"
        ))
        .await;
        self.env["WAYPOST_DATABASE_URL"].replace("//waypost@", &format!("//{name}@"))
    }

    /// Has each such statement on a table fail with the condition, until [`Self::allow`].
    pub async fn refuse(&self, statements: &str, table: &str, condition: &str) {
        self.sql(&format!(
            "CREATE FUNCTION refuse_{table}() RETURNS trigger LANGUAGE plpgsql
                 AS $$ BEGIN RAISE {condition} USING MESSAGE = 'refused by a trigger'; END $$;
             CREATE TRIGGER refused BEFORE {statements} ON {table}
                 EXECUTE FUNCTION refuse_{table}()"
        ))
        .await;
    }

    /// Undoes [`Self::refuse`].
    pub async fn allow(&self, table: &str) {
        let drop = format!("DROP FUNCTION refuse_{table} CASCADE");
        self.sql(&drop).await;
    }

    /// The shop's schema and rows, as `pg_dump` writes them.
    pub async fn dump(&self) -> String {
        let mut dump = Command::new("pg_dump");
        dump.arg(&self.env["WAYPOST_DATABASE_URL"]);
        dump.args(["--schema", &self.name]);
        process::run(dump).await.exits(0).stdout
    }

    /// Puts a dump in place of the shop's schema, in one transaction.
    pub async fn restore(&self, dump: &str) {
        let script = format!("DROP SCHEMA {} CASCADE;\n{dump}", self.name);
        let file = self.file("dump.sql", script);
        // The drop can lose a deadlock to a worker's transaction.
        until("the dump is restored", async || {
            let mut psql = Command::new("psql");
            psql.arg(&self.env["WAYPOST_DATABASE_URL"]);
            psql.args([
                "--set=ON_ERROR_STOP=1",
                "--single-transaction",
                "--file",
                &file,
            ]);
            let output = process::run(psql).await;
            !output.stderr.contains("deadlock") && output.exits(0).code == 0
        })
        .await;
    }

    /// Drops the workers' connections to a database, and makes their new ones read-only for good.
    pub async fn start_read_only(&self, database: &str) {
        self.sql(&format!(
            "ALTER DATABASE {database} SET default_transaction_read_only = on"
        ))
        .await;
        self.sql(&format!(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
             WHERE datname = '{database}' AND application_name = 'waypost'"
        ))
        .await;
    }

    /// Lets connections that are made from now on write.
    pub async fn end_read_only(&self, database: &str) {
        self.sql(&format!(
            "ALTER DATABASE {database} RESET default_transaction_read_only"
        ))
        .await;
    }

    /// Waits until [`Self::count`] gives exactly `count`.
    pub async fn until_count(&self, from: &str, count: i64) {
        let what = format!("{from} has {count} rows");
        until(&what, async || self.count(from).await == count).await;
    }

    /// Blocks every use of a table until the returned transaction ends.
    pub async fn lock_table(&self, table: &str) -> PgTransaction<'static> {
        let mut tx = self.db.begin().await.unwrap();
        let lock = sqlx::raw_sql(AssertSqlSafe(format!("LOCK {table}")));
        lock.execute(&mut *tx).await.unwrap();
        tx
    }

    /// A new connection to the shop's Redis.
    pub async fn redis(&self) -> MultiplexedConnection {
        let config = AsyncConnectionConfig::new().set_response_timeout(Some(PATIENCE));
        redis::Client::open(&*self.env["WAYPOST_REDIS_URL"])
            .unwrap()
            .get_multiplexed_async_connection_with_config(&config)
            .await
            .unwrap()
    }

    /// Gives the shop's Redis a command that must succeed.
    pub async fn tell_redis(&self, line: &str) {
        let mut redis = self.redis().await;
        if let Err(error) = redis_command(line).exec_async(&mut redis).await {
            panic!("{line}: {error}");
        }
    }

    /// The namespace's Redis key of that name.
    pub fn key(&self, name: &str) -> String {
        format!("{}:{name}", self.name)
    }

    /// Calls the search engine. `{}` in the path stands for the alias, and a null body for none.
    pub async fn engine(&self, method: &str, path: &str, body: Value) -> Value {
        let alias = format!("{}-products", self.name);
        let path = path.replace("{}", &alias);
        let url = format!("{}/{path}", self.env["WAYPOST_SEARCH_URL"]);

        let mut request = client().request(method.parse().unwrap(), url);
        if !body.is_null() {
            request = request.json(&body);
        }
        request.send().await.unwrap().json().await.unwrap()
    }
}
