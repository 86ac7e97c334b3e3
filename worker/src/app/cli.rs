//! The worker's command line.
//!
//! Doc comments on the options and subcommands are the text of `--help`.

use std::path::PathBuf;

use chrono::NaiveDate;
use clap::{Parser, Subcommand};

use crate::catalog::ImportOptions;

const SEEDED_REGIONS: [&str; 6] = ["서울", "부산", "제주", "강릉", "경주", "여수"];

/// Waypost's worker: holds, outbox relay, indexing and trip planning.
///
/// Settings come from flags, then WAYPOST_* variables, then the TOML file.
#[derive(Parser)]
#[command(name = "waypost-worker", version)]
pub struct Cli {
    /// A TOML file of settings
    #[arg(long, global = true, env = "WAYPOST_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// PostgreSQL, as postgres://user@host/database
    #[arg(long, global = true, value_name = "URL")]
    database_url: Option<String>,
    /// Redis, as redis://host:port
    #[arg(long, global = true, value_name = "URL")]
    redis_url: Option<String>,
    /// Kafka, as host:port,… or `embedded`
    #[arg(long, global = true, value_name = "LIST")]
    kafka_brokers: Option<String>,
    /// Elasticsearch or OpenSearch, as http://host:port
    #[arg(long, global = true, value_name = "URL")]
    search_url: Option<String>,
    /// Picks the schema, and prefixes keys, topics and indices
    #[arg(long, global = true)]
    namespace: Option<String>,
    /// Where the API and the probes listen
    #[arg(long, global = true, value_name = "ADDRESS:PORT")]
    http_listen: Option<String>,
    /// Any other setting, such as holds.ttl_secs=600
    #[arg(long, global = true, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Create or upgrade the namespace's schema
    Migrate,
    /// After PostgreSQL is restored from a backup, enter the later sales again from Kafka and Redis
    CatchUp {
        /// Any instant before the backup began, such as 2027-07-04T02:00:00+09:00
        #[arg(long, value_name = "INSTANT")]
        since: waypost_shared::Instant,
    },
    /// Add a generated, fictional catalog; safe to repeat
    Seed {
        /// Only these of the six regions
        #[arg(long, value_delimiter = ',', value_parser = SEEDED_REGIONS)]
        regions: Vec<String>,
        /// Multiplies the 150 products of a region
        #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1000))]
        scale: u32,
        /// Days of stock, from today
        #[arg(long, default_value_t = 397, value_parser = clap::value_parser!(u32).range(1..=1100))]
        days: u32,
    },
    /// Add and update products and SKUs from files, all or nothing
    Import(ImportOptions),
    /// Write the catalog in a form that imports to the same thing
    Export {
        /// A name that ends in .jsonl or .csv [default: JSON Lines on standard output]
        file: Option<PathBuf>,
    },
    /// Generate stock from a template, for the days on which a product has none
    Stock {
        /// A TOML file of rules, such as the sample stock.toml
        template: PathBuf,
        /// The first date
        #[arg(long, value_name = "YYYY-MM-DD")]
        from: NaiveDate,
        /// The last date
        #[arg(long, value_name = "YYYY-MM-DD")]
        to: NaiveDate,
        /// Report what would be added, and add nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Run the jobs until SIGTERM
    Run {
        /// Any of http, holds, relay, indexing, search and planning [default: all]
        #[arg(long, value_name = "LIST")]
        roles: Option<String>,
    },
    /// Check the settings and every dependency, and say how to mend each
    Doctor,
    /// Print the SQL that an outbox source needs: its grants, and any tables or publication
    OutboxSql {
        /// A source in the settings
        #[arg(long, value_name = "NAME", conflicts_with = "table")]
        source: Option<String>,
        /// Or a PostgreSQL table with Debezium's columns, as schema.table
        #[arg(long, default_value = "public.outbox")]
        table: String,
        /// Grant this role what the relay needs [default for a source: the user in its URL]
        #[arg(long, value_name = "ROLE")]
        grant: Option<String>,
    },
    /// Print the SQL that a catalog source needs: its grants, and any publication
    SourceSql {
        #[arg(long, value_name = "NAME")]
        source: String,
        /// Grant it to this role [default: the user in the source's URL]
        #[arg(long, value_name = "ROLE")]
        grant: Option<String>,
    },
    /// Dry-run a catalog source: print its first products as they would be stored, and write nothing
    Preview {
        #[arg(long, value_name = "NAME")]
        source: String,
        /// How many products to print
        #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(..=1000))]
        show: u32,
        /// How many products to check for bad rows
        #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
        check: u32,
    },
    /// Forget a catalog source that no worker follows, and leave its products as ordinary ones
    ReleaseSource {
        #[arg(long, value_name = "NAME")]
        source: String,
        /// The PostgreSQL database that has its slot, which is dropped [default: the source's]
        #[arg(long, value_name = "URL")]
        url: Option<String>,
    },
    /// Say where a source that is read from a log is to begin, or to go on
    SetPosition {
        #[arg(long, value_name = "NAME")]
        source: String,
        position: Place,
        /// Also send every row that is in the table
        #[arg(long)]
        existing_rows: bool,
    },
    /// Drop the replication slot of a source that is gone, so that PostgreSQL keeps no WAL for it
    DropSlot {
        #[arg(long, value_name = "NAME")]
        source: String,
        /// The database that has the slot [default: the source's, or else the worker's own]
        #[arg(long, value_name = "URL")]
        url: Option<String>,
    },
    /// Check the settings alone, without needing any server
    Check,
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a folder
    Manual { folder: PathBuf },
    /// Print the API's OpenAPI document
    Openapi,
    /// Play a few shoppers against the API, on the seeded catalog only
    Traffic {
        /// Add a fictional concert with this many seats, and play its opening until it sells out
        #[arg(
            long,
            value_name = "SEATS",
            num_args = 0..=1,
            default_missing_value = "2000",
            value_parser = clap::value_parser!(u32).range(10..=100_000)
        )]
        on_sale: Option<u32>,
        /// About how long the concert takes to sell out
        #[arg(
            long,
            requires = "on_sale",
            default_value_t = 2,
            value_parser = clap::value_parser!(u32).range(1..=600)
        )]
        minutes: u32,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Place {
    /// The end of the log. Events that have not been read are passed over
    Now,
    /// As far back as the server's log goes. Events may be sent again
    Oldest,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

impl Cli {
    /// The settings that the command line gives, as names and values. Later ones win, so a
    /// setting's own flag outranks `--set`.
    pub fn overrides(&self) -> Vec<(String, String)> {
        let roles = match &self.command {
            Command::Run { roles } => roles,
            _ => &None,
        };
        let flags = [
            ("database_url", &self.database_url),
            ("redis_url", &self.redis_url),
            ("kafka_brokers", &self.kafka_brokers),
            ("search_url", &self.search_url),
            ("namespace", &self.namespace),
            ("http_listen", &self.http_listen),
            ("roles", roles),
        ];

        let mut overrides = self.set.clone();
        for (name, value) in flags {
            if let Some(value) = value {
                overrides.push((name.into(), value.clone()));
            }
        }
        overrides
    }
}
