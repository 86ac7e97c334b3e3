//! A namespace of a test's own: a schema, Redis keys, topics and indices that no other test sees.

mod cleanup;
mod programs;
mod stores;

use std::{collections::BTreeMap, path::PathBuf};

use sqlx::{
    PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};
use tokio::sync::OnceCell;

pub use self::stores::redis_command;
use crate::wait::{PATIENCE, until_within};

/// The variables that `scripts/stack env` sets, which say where the shared servers are.
const STACK_VARIABLES: [&str; 5] = [
    "WAYPOST_DATABASE_URL",
    "WAYPOST_REDIS_URL",
    "WAYPOST_KAFKA_BROKERS",
    "WAYPOST_SEARCH_URL",
    "WAYPOST_STATE_DIR",
];

const DEFAULTS: [(&str, &str); 4] = [
    ("http_listen", "127.0.0.1:0"),
    ("embedder.provider", "off"),
    ("indexing.rebuild_cron", "off"),
    ("indexing.audit_cron", "off"),
];

/// One migrated namespace, which is removed when this is dropped.
///
/// It has no vectors and no schedules unless a test turns them on.
pub struct Shop {
    /// The namespace.
    pub name: String,
    /// The environment of each program that the shop starts.
    pub env: BTreeMap<String, String>,
    /// Connections that find the namespace's tables by their bare names.
    pub db: PgPool,
    /// Holds the test's files and its workers' logs.
    pub folder: tempfile::TempDir,
    /// The folder of the programs that it starts. It is this build's unless a test changes it.
    pub programs: PathBuf,
}

impl Shop {
    /// A shop on the shared servers.
    pub async fn new() -> Self {
        Self::with(&[]).await
    }

    /// A shop with `settings` changed. They are named as in the settings file.
    pub async fn with(settings: &[(&str, &str)]) -> Self {
        let random = uuid::Uuid::new_v4().simple().to_string();
        let name = format!("test_{}", &random[..12]);

        let mut env = stack_environment();
        env.insert(variable("namespace"), name.clone());
        for &(setting, value) in DEFAULTS.iter().chain(settings) {
            env.insert(variable(setting), value.into());
        }

        let shop = Self {
            db: connect(&env["WAYPOST_DATABASE_URL"], &name),
            folder: tempfile::tempdir().unwrap(),
            programs: this_build(),
            name,
            env,
        };
        shop.admin(&["migrate"]).await.exits(0);

        let embeds_locally = settings.contains(&("embedder.provider", "local"));
        let names_a_model = shop.env.contains_key("WAYPOST_EMBEDDER__MODEL");
        if embeds_locally && !names_a_model {
            shop.download_model().await;
        }
        shop
    }

    /// Once, and with more patience than a test has: a new machine must fetch half a gigabyte.
    async fn download_model(&self) {
        static DONE: OnceCell<()> = OnceCell::const_new();
        let download = async || {
            let mut worker = self.spawn("search", &[]);
            let loaded = "embedding model loaded";
            let is_over = async || worker.has_exited() || worker.log().contains(loaded);
            until_within(PATIENCE * 12, "the model is downloaded", is_over).await;
            worker.logs(loaded).await;
        };
        DONE.get_or_init(download).await;
    }

    /// Changes a setting for the processes started from now on.
    pub fn set(&mut self, name: &str, value: &str) {
        self.env.insert(variable(name), value.into());
    }

    /// Writes a file in the shop's folder, and returns its path.
    pub fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        let path = self.folder.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        path.to_str().unwrap().into()
    }
}

/// A test runs from `deps`, one folder below the programs of its profile.
fn this_build() -> PathBuf {
    let test = std::env::current_exe().unwrap();
    test.ancestors().nth(2).unwrap().into()
}

fn stack_environment() -> BTreeMap<String, String> {
    let mut env = BTreeMap::new();
    for name in STACK_VARIABLES {
        let Ok(value) = std::env::var(name) else {
            panic!("{name} is not set; run scripts/test, or eval \"$(scripts/stack env)\"");
        };
        env.insert(name.into(), value);
    }
    env
}

fn connect(url: &str, schema: &str) -> PgPool {
    let options: PgConnectOptions = url.parse().unwrap();
    PgPoolOptions::new()
        .max_connections(6)
        .connect_lazy_with(options.options([
            ("search_path", schema),
            // A test goes on writing while the workers may not.
            ("default_transaction_read_only", "off"),
        ]))
}

/// The environment variable that holds a setting.
fn variable(setting: &str) -> String {
    format!("WAYPOST_{}", setting.replace('.', "__").to_uppercase())
}
