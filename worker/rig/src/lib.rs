//! What the tests and benchmarks share: a namespace, its workers, and servers that may be broken.

pub mod chaos;
mod debezium;
mod kafka;
pub mod needs;
mod plans;
mod servers;
mod terminal;
mod worker;

use std::{
    collections::BTreeMap,
    path::Path,
    process::Stdio,
    time::{Duration, Instant},
};

pub use debezium::Debezium;
pub use kafka::Received;
pub use plans::{items, public_data};
use redis::aio::MultiplexedConnection;
use serde_json::{Value, json};
pub use servers::{Servers, free_port};
use sqlx::{AssertSqlSafe, PgPool, postgres::PgPoolOptions};
pub use terminal::Terminal;
pub use worker::{Api, Worker, client};

const PATIENCE: Duration = Duration::from_secs(100);
pub const DATE: &str = "2099-08-14";

pub fn root() -> &'static Path {
    let worker = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    worker.parent().unwrap()
}

/// Polls until the condition holds, and fails with `what` if it never does.
pub async fn until(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !condition().await {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(
            (started.elapsed() / 10).clamp(Duration::from_millis(20), Duration::from_millis(250)),
        )
        .await;
    }
}

/// Says past the test runner's capture that a test did not run.
pub fn skip(why: &str) {
    use std::io::Write;
    let _ = writeln!(
        std::io::stderr(),
        "SKIPPED {}: {why}",
        std::thread::current().name().unwrap_or_default()
    );
}

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:?}");
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.stdout.contains(words) || self.stderr.contains(words),
            "{words:?} is not in {self:?}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

/// One migrated namespace. It has no vectors and no schedules unless a test turns them on.
pub struct Shop {
    pub name: String,
    pub env: BTreeMap<String, String>,
    pub db: PgPool,
    pub folder: tempfile::TempDir,
}

impl Shop {
    pub async fn new() -> Self {
        Self::with(&[]).await
    }

    /// `settings` are named as in the file.
    pub async fn with(settings: &[(&str, &str)]) -> Self {
        let name = format!("test_{}", &uuid::Uuid::new_v4().simple().to_string()[..12]);
        let services = [
            "DATABASE_URL",
            "REDIS_URL",
            "KAFKA_BROKERS",
            "SEARCH_URL",
            "STATE_DIR",
        ]
        .map(|name| format!("WAYPOST_{name}"));
        let mut env: BTreeMap<_, _> = services
            .map(|name| {
                (
                    name.clone(),
                    std::env::var(name)
                        .expect("run scripts/test, or eval \"$(scripts/stack env)\""),
                )
            })
            .into();
        let defaults = [
            ("namespace", &*name),
            ("http_listen", "127.0.0.1:0"),
            ("embedder.provider", "off"),
            ("indexing.rebuild_cron", "off"),
            ("indexing.audit_cron", "off"),
        ];
        env.extend(
            defaults
                .iter()
                .chain(settings)
                .map(|(name, value)| (variable(name), (*value).to_owned())),
        );
        let options = env["WAYPOST_DATABASE_URL"]
            .parse::<sqlx::postgres::PgConnectOptions>()
            .unwrap()
            .options([("search_path", &name)]);
        let db = PgPoolOptions::new()
            .max_connections(6)
            .connect_lazy_with(options);
        let shop = Self {
            name,
            env,
            db,
            folder: tempfile::tempdir().unwrap(),
        };
        shop.admin(&["migrate"]).await.exits(0);
        if settings.contains(&("embedder.provider", "local"))
            && !shop.env.contains_key("WAYPOST_EMBEDDER__MODEL")
        {
            shop.download_model().await;
        }
        shop
    }

    /// Once, and with more patience than a test has: a new machine must fetch half a gigabyte.
    async fn download_model(&self) {
        static DONE: tokio::sync::OnceCell<()> = tokio::sync::OnceCell::const_new();
        let download = async || {
            let (worker, started) = (self.spawn("search", &[]), Instant::now());
            while !worker.log().contains("embedding model loaded") {
                assert!(
                    started.elapsed() < PATIENCE * 12,
                    "the model could not be downloaded"
                );
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        };
        DONE.get_or_init(download).await;
    }

    /// For the processes started from now on.
    pub fn set(&mut self, name: &str, value: &str) {
        self.env.insert(variable(name), value.into());
    }

    pub fn command(&self, program: &str) -> std::process::Command {
        // A test runs from `deps`, one folder below the programs of its profile.
        let test = std::env::current_exe().unwrap();
        let path = test.parent().unwrap().with_file_name(program);
        assert!(
            path.exists(),
            "{program} is not built; test with --workspace"
        );
        let mut command = std::process::Command::new(path);
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("WAYPOST_")) {
            command.env_remove(name);
        }
        command
            .envs(&self.env)
            .env("WAYPOST_ACTOR", "tester")
            .env("XDG_CONFIG_HOME", self.folder.path())
            .stdin(Stdio::null());
        command
    }

    async fn run(&self, program: &str, args: &[&str]) -> Output {
        let mut command = self.command(program);
        command.args(args);
        let output = tokio::task::spawn_blocking(move || command.output().unwrap())
            .await
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Output {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// Runs `waypost-worker` to its end.
    pub async fn admin(&self, args: &[&str]) -> Output {
        self.run("waypost-worker", args).await
    }

    /// Runs `waypost`.
    pub async fn cli(&self, args: &[&str]) -> Output {
        self.run("waypost", args).await
    }

    /// The JSON reply of a `waypost` command that must succeed.
    pub async fn ask(&self, args: &[&str]) -> Value {
        self.cli(&[args, &["--json", "--yes", "--reason", "testing"]].concat())
            .await
            .exits(0)
            .json()
    }

    pub async fn status(&self) -> Value {
        self.cli(&["status", "--json"]).await.json()
    }

    pub async fn caught_up(&self) {
        until("indexing has caught up", async || {
            let status = self.status().await;
            status["queues"]["indexing"] == 0 && status["index"]["indices"][0]["state"] == "live"
        })
        .await;
    }

    pub async fn found(&self, args: &[&str]) -> Vec<String> {
        let reply = self.ask(&[&["search"], args].concat()).await;
        reply["hits"]
            .as_array()
            .unwrap()
            .iter()
            .map(|hit| hit["product_id"].as_str().unwrap().into())
            .collect()
    }

    pub async fn try_sql(&self, sql: &str) -> sqlx::Result<()> {
        sqlx::raw_sql(AssertSqlSafe(sql.to_owned()))
            .execute(&self.db)
            .await
            .map(drop)
    }

    pub async fn sql(&self, sql: &str) {
        self.try_sql(sql)
            .await
            .unwrap_or_else(|error| panic!("{sql}: {error}"));
    }

    /// The first column of the first row, as JSON.
    pub async fn value(&self, sql: &str) -> Value {
        let query = sqlx::query_scalar::<_, Option<Value>>(AssertSqlSafe(format!(
            "SELECT to_jsonb(({sql}))"
        )));
        query
            .fetch_one(&self.db)
            .await
            .unwrap_or_else(|error| panic!("{sql}: {error}"))
            .unwrap_or_default()
    }

    pub async fn count(&self, from: &str) -> i64 {
        self.value(&format!("SELECT count(*) FROM {from}"))
            .await
            .as_i64()
            .unwrap()
    }

    pub async fn until_count(&self, from: &str, count: i64) {
        until(&format!("{from} has {count} rows"), async || {
            self.count(from).await == count
        })
        .await;
    }

    /// Blocks every use of a table until the returned transaction ends.
    pub async fn lock_table(&self, table: &str) -> sqlx::PgTransaction<'static> {
        let mut tx = self.db.begin().await.unwrap();
        let lock = sqlx::raw_sql(AssertSqlSafe(format!("LOCK {table}")));
        lock.execute(&mut *tx).await.unwrap();
        tx
    }

    pub fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        let path = self.folder.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        path.to_str().unwrap().into()
    }

    pub async fn import(&self, products: &[Value]) -> Output {
        let lines: Vec<_> = products.iter().map(Value::to_string).collect();
        self.admin(&["import", &self.file("catalog.jsonl", lines.join("\n"))])
            .await
    }

    pub async fn redis(&self) -> MultiplexedConnection {
        let config = redis::AsyncConnectionConfig::new().set_response_timeout(Some(PATIENCE));
        redis::Client::open(&*self.env["WAYPOST_REDIS_URL"])
            .unwrap()
            .get_multiplexed_async_connection_with_config(&config)
            .await
            .unwrap()
    }

    /// `{}` in the path stands for the search alias.
    pub async fn engine(&self, method: &str, path: &str, body: Value) -> Value {
        let url = format!(
            "{}/{}",
            self.env["WAYPOST_SEARCH_URL"],
            path.replace("{}", &format!("{}-products", self.name))
        );
        let request = client().request(method.parse().unwrap(), url);
        let request = if body.is_null() {
            request
        } else {
            request.json(&body)
        };
        request.send().await.unwrap().json().await.unwrap()
    }
}

fn variable(setting: &str) -> String {
    format!("WAYPOST_{}", setting.replace('.', "__").to_uppercase())
}

impl Drop for Shop {
    /// Best effort: the test's servers may be gone already.
    fn drop(&mut self) {
        let (name, env) = (&self.name, &self.env);
        let clean = async {
            let url = format!("{}/{name}-products*", env["WAYPOST_SEARCH_URL"]);
            let indices: Value = async {
                client()
                    .get(format!("{url}/_alias"))
                    .send()
                    .await?
                    .json()
                    .await
            }
            .await
            .unwrap_or(json!({}));
            for index in indices
                .as_object()
                .into_iter()
                .flat_map(|indices| indices.keys())
                .filter(|index| index.starts_with(name))
            {
                let _ = client()
                    .delete(format!("{}/{index}", env["WAYPOST_SEARCH_URL"]))
                    .send()
                    .await;
            }
            if let Ok(mut db) =
                <sqlx::PgConnection as sqlx::Connection>::connect(&env["WAYPOST_DATABASE_URL"])
                    .await
            {
                let _ = sqlx::raw_sql(AssertSqlSafe(format!(
                    "SET lock_timeout = '2s'; DROP SCHEMA {name} CASCADE"
                )))
                .execute(&mut db)
                .await;
            }
            let unlink = "for _, key in ipairs(redis.call('KEYS', ARGV[1])) do redis.call('UNLINK', key) end";
            let _ = redis::Client::open(&*env["WAYPOST_REDIS_URL"]).and_then(|mut redis| {
                redis::cmd("EVAL")
                    .arg(unlink)
                    .arg(0)
                    .arg(format!("{name}:*"))
                    .exec(&mut redis)
            });
            let _ = std::fs::remove_dir_all(
                Path::new(&env["WAYPOST_STATE_DIR"])
                    .join("parts")
                    .join(name),
            );
            kafka::delete_topics(&env["WAYPOST_KAFKA_BROKERS"], name).await;
        };
        std::thread::scope(|scope| {
            scope.spawn(|| {
                tokio::runtime::Builder::new_current_thread()
                    .enable_all()
                    .build()
                    .unwrap()
                    .block_on(clean)
            });
        });
    }
}
