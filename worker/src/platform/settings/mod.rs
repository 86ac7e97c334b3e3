//! Every setting with its default.
//!
//! `worker/waypost.toml` documents them, and a test keeps the two in step.

mod check;
mod load;

use std::{collections::BTreeMap, net::SocketAddr, path::PathBuf};

use chrono::{NaiveDate, Utc};
use chrono_tz::Tz;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use waypost_shared::{Instant, ids::Namespace, named_enum, status::Role};

pub use self::check::{RADII, parse_cron};
use super::{Error, Result};

/// Declares a table of settings, each with its default, that refuses names it does not know.
macro_rules! table {
    ($name:ident { $($(#[$meta:meta])* $field:ident: $type:ty = $default:expr),+ $(,)? }) => {
        #[derive(Debug, Clone, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name { $($(#[$meta])* pub $field: $type),+ }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default),+ }
            }
        }
    };
}

table!(Settings {
    database_url: Option<SecretString> = None,
    redis_url: Option<SecretString> = None,
    kafka_brokers: Option<String> = None,
    search_url: Option<SecretString> = None,
    search_api_key: Option<SecretString> = None,
    namespace: Namespace = Namespace::default(),
    environment: String = "development".into(),
    time_zone: Tz = Tz::Asia__Seoul,
    #[serde(deserialize_with = "load::names")]
    roles: Vec<Role> = Role::ALL.to_vec(),
    state_dir: PathBuf = load::default_state_dir(),
    log_format: LogFormat = LogFormat::Text,
    database_connections: u32 = 16,
    shutdown_secs: u64 = 20,
    http_listen: SocketAddr = ([127, 0, 0, 1], 8080).into(),
    api_token: Option<SecretString> = None,
    api_tokens: BTreeMap<String, ApiToken> = BTreeMap::new(),
    http: Http = Http::default(),
    holds: Holds = Holds::default(),
    kafka: Kafka = Kafka::default(),
    outbox: Outbox = Outbox::default(),
    catalog: Catalog = Catalog::default(),
    indexing: Indexing = Indexing::default(),
    search: Search = Search::default(),
    embedder: Embedder = Embedder::default(),
    planning: Planning = Planning::default(),
    providers: Providers = Providers::default(),
    retention: Retention = Retention::default(),
});

named_enum!(LogFormat {
    Text = "text",
    Json = "json",
});

table!(Http {
    max_body_bytes: usize = 65_536,
    max_concurrent: usize = 2048,
    max_connections: usize = 16_384,
    drain_secs: u64 = 1,
});

named_enum!(Scope {
    Read = "read",
    Hold = "hold",
    Confirm = "confirm",
    Cancel = "cancel",
    Plan = "plan",
});

table!(ApiToken {
    #[serde(deserialize_with = "load::secrets")]
    secrets: Vec<SecretString> = Vec::new(),
    #[serde(deserialize_with = "load::names")]
    scopes: Vec<Scope> = Vec::new(),
    searches_per_second: u32 = 200,
});

table!(Holds {
    ttl_secs: u32 = 900,
    max_life_secs: u32 = 1800,
    max_items: usize = 128,
    limit_per_holder: u32 = 0,
    max_deposit_secs: u32 = 604_800,
    deposits_per_holder: u32 = 3,
    pin_secs: u32 = 10,
    check_secs: u64 = 60,
});

table!(Kafka {
    create_topics: bool = true,
    partitions: i32 = -1,
    replication_factor: i32 = -1,
    properties: BTreeMap<String, SecretString> = BTreeMap::new(),
});

table!(Outbox {
    retention_hours: f64 = 72.0,
    sources: BTreeMap<String, Source> = BTreeMap::new(),
});

table!(Source {
    database_url: Option<SecretString> = None,
    table: Option<String> = None,
    read: Option<Reading> = None,
    columns: Columns = Columns::default(),
    headers: BTreeMap<String, String> = BTreeMap::new(),
    topic_prefix: Option<String> = None,
    topic: Option<String> = None,
    existing_rows: ExistingRows = ExistingRows::Send,
    order_by: Option<String> = None,
});

named_enum!(Reading {
    Table = "table",
    Log = "log",
});

named_enum!(ExistingRows {
    Send = "send",
    Skip = "skip",
});

table!(Columns {
    id: Option<String> = None,
    aggregatetype: Option<String> = None,
    aggregateid: Option<String> = None,
    r#type: Option<String> = None,
    payload: Option<String> = None,
});

table!(Catalog {
    sources: BTreeMap<String, CatalogSource> = BTreeMap::new(),
});

table!(CatalogSource {
    database_url: Option<SecretString> = None,
    replica_url: Option<SecretString> = None,
    products: Option<String> = None,
    skus: Option<String> = None,
    watch: BTreeMap<String, String> = BTreeMap::new(),
    compare_cron: Option<String> = None,
    products_per_second: u32 = 0,
    parallelism: usize = 3,
    max_removed_share: f64 = 0.2,
    adopt: bool = false,
});

table!(Indexing {
    rebuild_cron: String = "0 2 * * *".into(),
    audit_cron: String = "30 * * * *".into(),
    shards: u32 = 1,
    replicas: Option<u32> = None,
    part_size: u32 = 2000,
    parallelism: usize = 3,
    keep_previous_hours: f64 = 24.0,
    keep_parts_hours: f64 = 24.0,
    keep_snapshots_hours: f64 = 168.0,
    snapshot_repository: Option<String> = None,
    exact_vectors: bool = false,
    dialect: Option<EngineKind> = None,
    s3: Option<S3> = None,
});

named_enum!(EngineKind {
    Elasticsearch = "elasticsearch",
    OpenSearch = "opensearch",
});

table!(S3 {
    bucket: String = String::new(),
    region: String = "ap-northeast-2".into(),
    endpoint: Option<String> = None,
    access_key_id: Option<SecretString> = None,
    secret_access_key: Option<SecretString> = None,
    instance_credentials: bool = false,
});

table!(Search {
    #[serde(deserialize_with = "load::lists")]
    synonyms: BTreeMap<String, Vec<String>> = BTreeMap::new(),
    places: BTreeMap<String, Place> = BTreeMap::new(),
});

table!(Place {
    near: String = String::new(),
    radius: Option<u32> = None,
});

named_enum!(EmbedProvider {
    Local = "local",
    Bedrock = "bedrock",
    OpenAi = "openai",
    Off = "off",
});

table!(Embedder {
    provider: EmbedProvider = EmbedProvider::Local,
    model: Option<String> = None,
    revision: Option<String> = None,
    dimensions: usize = 384,
    query_prefix: String = String::new(),
    document_prefix: String = String::new(),
    hub_url: String = "https://huggingface.co".into(),
});

table!(Planning {
    max_concurrent: usize = 4,
    model_secs: u64 = 60,
    rewrites: u32 = 2,
    extractor: Writer = Writer::default(),
    composer: Writer = Writer::default(),
});

named_enum!(ChatProvider {
    Builtin = "builtin",
    Anthropic = "anthropic",
    Bedrock = "bedrock",
    OpenAi = "openai",
});

named_enum!(Structure {
    Schema = "schema",
    Tool = "tool",
    Prompt = "prompt",
});

table!(Writer {
    provider: ChatProvider = ChatProvider::Builtin,
    model: Option<String> = None,
    output: Structure = Structure::Schema,
    max_tokens: u32 = 16_000,
    effort: Option<String> = None,
});

table!(Providers {
    retries: usize = 2,
    anthropic_url: String = "https://api.anthropic.com".into(),
    anthropic_api_key: Option<SecretString> = None,
    bedrock_url: String = "https://bedrock-runtime.ap-northeast-2.amazonaws.com".into(),
    bedrock_api_key: Option<SecretString> = None,
    openai_url: Option<String> = None,
    openai_api_key: Option<SecretString> = None,
    openai_limit_field: String = "max_completion_tokens".into(),
});

table!(Retention {
    holds_days: u32 = 90,
    plans_days: u32 = 30,
    audit_days: u32 = 365
});

impl Settings {
    /// An instant as people at the shop read it.
    pub fn local_time(&self, instant: Instant) -> String {
        let local = instant.with_timezone(&self.time_zone);
        local.format("%Y-%m-%d %H:%M:%S").to_string()
    }

    /// The date at the shop.
    pub fn today(&self) -> NaiveDate {
        Utc::now().with_timezone(&self.time_zone).date_naive()
    }

    pub fn has(&self, role: Role) -> bool {
        self.roles.contains(&role)
    }
}

/// The value of a setting that has no default.
pub fn required<'a>(name: &str, value: &'a Option<SecretString>, example: &str) -> Result<&'a str> {
    let value = value.as_ref().map(ExposeSecret::expose_secret);
    value.ok_or_else(|| {
        Error::setting(
            name,
            format!("it is not set; expected something like {example}"),
        )
    })
}

impl Outbox {
    /// How long sent events can be replayed.
    pub fn retention(&self) -> std::time::Duration {
        std::time::Duration::from_secs_f64(self.retention_hours * 3600.0)
    }
}
