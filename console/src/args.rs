//! The command line. The console's `:` prompt reads the same subcommands.
//!
//! Doc comments on whatever clap derives from are the text of `--help`.

use std::path::PathBuf;

use chrono::{DateTime, Duration, NaiveDate, Utc};
use clap::{Args, Parser, Subcommand};
use uuid::Uuid;
use waypost_shared::{
    Instant,
    command::{Command, Permission},
    ids::{HoldId, Namespace},
    named_enum,
    queues::LetterFilter,
    search::{Category, Ranking, SearchQuery, Sort},
};

named_enum! {
    /// A screen of the console.
    View {
        Overview = "overview",
        Locks = "locks",
        Holds = "holds",
        Queues = "queues",
        Index = "index",
        Plans = "plans",
        Activity = "activity",
    }
}

/// Waypost's console. With no subcommand it opens on screen.
#[derive(Parser)]
#[command(name = "waypost", version)]
pub struct Cli {
    #[command(flatten)]
    pub options: Options,
    /// The view to open on: overview, locks, holds, queues, index, plans or activity
    #[arg(long, default_value = "overview")]
    pub view: View,
    #[command(subcommand)]
    pub task: Option<Task>,
}

/// What the `:` prompt takes. It has no common options, since an open console cannot change where
/// it acts.
#[derive(Parser)]
#[command(name = "", no_binary_name = true, about = None, long_about = None)]
pub struct Typed {
    #[command(subcommand)]
    pub task: Task,
}

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub struct Options {
    /// Redis, as redis://user:password@host:port
    #[arg(
        long,
        global = true,
        env = "WAYPOST_REDIS_URL",
        hide_env_values = true,
        value_name = "URL"
    )]
    pub redis_url: Option<String>,
    /// [default: waypost]
    #[arg(long, global = true, env = "WAYPOST_NAMESPACE")]
    pub namespace: Option<Namespace>,
    // A flag outranks a context, and a variable does not. The parsed value cannot tell them apart.
    #[arg(skip)]
    pub namespace_is_flag: bool,
    #[arg(skip)]
    pub redis_url_is_flag: bool,
    /// A TOML file of settings [default: ~/.config/waypost/console.toml]
    #[arg(
        long,
        global = true,
        env = "WAYPOST_CONSOLE_CONFIG",
        value_name = "FILE"
    )]
    pub config: Option<PathBuf>,
    /// A named context in that file
    #[arg(long, global = true, env = "WAYPOST_CONTEXT")]
    pub context: Option<String>,
    /// Your name, for the audit [default: $USER]
    #[arg(long, global = true, env = "WAYPOST_ACTOR")]
    pub actor: Option<String>,
    /// Why, for the audit; needed to overrule a customer or lose something
    #[arg(long, global = true)]
    pub reason: Option<String>,
    /// Do not ask before acting
    #[arg(long, short, global = true)]
    pub yes: bool,
    /// Print the reply as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Seconds to wait for each answer
    #[arg(
        long,
        global = true,
        default_value_t = 90,
        value_parser = clap::value_parser!(u64).range(1..=86_400)
    )]
    pub timeout: u64,
}

#[derive(Subcommand)]
pub enum Task {
    /// Problems, workers, locks and queues, measured now
    Status,
    /// Each lock's owner, lease and progress
    Locks,
    /// Each outbox source and catalog source, and the other queues
    Queues,
    /// The live and previous index, and the running or next rebuild
    Index,
    /// Who changed what, and why
    Activity(Limit),
    /// Pause a job: outbox:SOURCE, catalog:SOURCE, indexer, vectors, rebuild, index-audit or housekeeping
    Pause { job: String },
    /// Resume a paused job
    Resume { job: String },
    /// Take a lock away from its owner
    Unlock { lock: String },

    /// Live holds, soonest to lapse first
    Holds {
        /// Part of an id, holder, SKU or seat
        filter: Option<String>,
        #[arg(long, default_value_t = 0)]
        offset: u32,
        #[command(flatten)]
        limit: Limit,
    },
    /// A SKU's stock and seat map
    Seats { sku_id: String },
    /// What happened to an order number, hold, payment reference, product, event id or event key;
    /// or to a SKU's seat
    Trace { id: String, seat: Option<String> },
    /// Release a customer's hold
    Release { hold_id: HoldId },
    /// Give a hold more time, up to the cap on its life
    Extend {
        hold_id: HoldId,
        /// Counted from now
        #[arg(long, default_value_t = 900)]
        ttl_secs: u32,
    },
    /// Cancel an order and return its stock
    CancelOrder { order_no: String },
    /// Compare Redis with PostgreSQL now, and repair it
    CheckHolds,

    /// Dead letters, grouped by cause
    Letters {
        #[command(flatten)]
        filter: LetterArgs,
        #[command(flatten)]
        limit: Limit,
    },
    /// One dead letter, with its payload
    Letter { queue: String, id: String },
    /// Try dead letters again
    Retry(LetterArgs),
    /// Delete dead letters for good
    Discard(LetterArgs),
    /// Send a source's sent events again, by the time they were written
    Replay {
        source: String,
        /// A time such as 2027-08-14T02:00:00+09:00, or an age such as 90m
        #[arg(long, value_parser = moment)]
        from: Instant,
        #[arg(long, value_parser = moment)]
        to: Option<Instant>,
    },

    /// Compare a catalog source with the catalog now, and repair what differs
    CompareSource {
        /// Its name in the workers' settings
        source: String,
        /// Let it take off sale what the last comparison stopped short of
        #[arg(long)]
        allow_removals: bool,
        /// Show progress until it ends, and then what it repaired
        #[arg(long)]
        wait: bool,
    },

    /// Build a new search index and move the alias to it
    Reindex {
        /// Show progress until it ends
        #[arg(long)]
        wait: bool,
    },
    /// Past rebuilds, with counts and the time of each phase
    Rebuilds(Limit),
    /// Show the running rebuild's progress until it ends
    WatchRebuild,
    /// Stop the running rebuild; the live index is untouched
    CancelRebuild,
    /// Move the alias back to the previous index
    Rollback,
    /// Make a live index from a snapshot, brought up to date
    Restore {
        snapshot: String,
        #[arg(long)]
        wait: bool,
    },
    /// Write one product to the index again
    ReindexProduct { product_id: String },
    /// One product's row beside its document; takes an id or part of a name
    Compare {
        #[arg(required = true)]
        product: Vec<String>,
    },
    /// Compare the whole index with the database
    Audit {
        #[arg(long)]
        repair: bool,
    },

    /// Search the catalog
    Search(SearchArgs),
    /// Complete what is typed, initial consonants included
    Suggest { prefix: String },

    /// Three bookable plans for a sentence
    Plan(Sentence),
    /// Only the conditions read from a sentence
    Understand(Sentence),
    /// Earlier plan runs
    Plans(Limit),
    /// A stored run, with its trace
    ShowPlan { id: Uuid },
    /// Why a product (id or part of a name) is or is not in a run's plans
    Why {
        id: Uuid,
        #[arg(required = true)]
        product: Vec<String>,
    },
    /// Check a run's plans against today's stock and prices
    Recheck { id: Uuid },
    /// Hold everything in one of a run's plans, or nothing
    HoldPlan {
        id: Uuid,
        number: usize,
        holder: String,
    },
    /// Print one of a run's plans as a document
    ExportPlan {
        id: Uuid,
        #[arg(default_value_t = 1)]
        number: usize,
        #[arg(long, value_enum, default_value_t = Format::Markdown)]
        format: Format,
    },
    /// Add a sentence to a file of cases, with the conditions now read from it
    SaveCase {
        file: PathBuf,
        #[command(flatten)]
        sentence: Sentence,
    },
    /// Read every case in a file, for a pass rate and the misses
    RunCases {
        file: PathBuf,
        /// For the cases that name no date of their own
        #[arg(long, value_name = "YYYY-MM-DD")]
        today: Option<NaiveDate>,
    },

    /// Print the Redis command that makes a user with this permission: view, support or operate
    Acl { permission: Permission },
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a folder
    Manual { folder: PathBuf },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Markdown,
    Ical,
}

#[derive(Args)]
pub struct Limit {
    #[arg(long, default_value_t = 50)]
    limit: u32,
}

#[derive(Args)]
pub struct Sentence {
    #[arg(required = true)]
    pub text: Vec<String>,
    /// The date that relative dates count from
    #[arg(long, value_name = "YYYY-MM-DD")]
    pub today: Option<NaiveDate>,
}

#[derive(Args)]
pub struct LetterArgs {
    ids: Vec<String>,
    /// indexing, holds, outbox:SOURCE or catalog:SOURCE
    #[arg(long)]
    queue: Option<String>,
    #[arg(long)]
    cause: Option<String>,
    #[arg(long)]
    key: Option<String>,
    /// Parked since a time such as 2027-08-14T02:00:00+09:00, or an age such as 12h
    #[arg(long, value_parser = moment)]
    since: Option<Instant>,
    #[arg(long, value_parser = moment)]
    until: Option<Instant>,
}

#[derive(Args)]
pub struct SearchArgs {
    text: Vec<String>,
    /// lodging, food, activity or performance
    #[arg(long)]
    category: Option<Category>,
    #[arg(long, visible_alias = "genre")]
    tag: Option<String>,
    #[arg(long)]
    region: Option<String>,
    #[arg(long)]
    district: Option<String>,
    #[arg(long, value_name = "YYYY-MM-DD")]
    from: Option<NaiveDate>,
    #[arg(long, value_name = "YYYY-MM-DD")]
    to: Option<NaiveDate>,
    #[arg(long)]
    min_price: Option<i64>,
    #[arg(long)]
    max_price: Option<i64>,
    /// relevance or date
    #[arg(long)]
    sort: Option<Sort>,
    /// hybrid, words or vectors
    #[arg(long)]
    ranking: Option<Ranking>,
    #[arg(long)]
    limit: Option<u32>,
    /// The `next` of the page before, from --json
    #[arg(long)]
    cursor: Option<String>,
}

/// Reads a time, or an age that counts back from now.
fn moment(text: &str) -> Result<Instant, &'static str> {
    if let Ok(time) = DateTime::parse_from_rfc3339(text) {
        return Ok(time.to_utc());
    }
    let time = age(text).and_then(|age| Utc::now().checked_sub_signed(age));
    time.ok_or(
        "expected a time with its offset, such as 2027-08-14T02:00:00+09:00, or an age such as 90m",
    )
}

/// A whole number and a unit, such as `90m`.
fn age(text: &str) -> Option<Duration> {
    for (unit, seconds) in [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)] {
        if let Some(count) = text.strip_suffix(unit) {
            let count: u32 = count.parse().ok()?;
            return Duration::try_seconds(i64::from(count) * seconds);
        }
    }
    None
}

impl Sentence {
    /// The words that the shell split, as one text again.
    pub fn joined(&self) -> String {
        self.text.join(" ")
    }
}

impl From<LetterArgs> for LetterFilter {
    fn from(args: LetterArgs) -> Self {
        Self {
            queue: args.queue,
            ids: args.ids,
            cause: args.cause,
            key: args.key,
            since: args.since,
            until: args.until,
        }
    }
}

impl From<SearchArgs> for SearchQuery {
    fn from(args: SearchArgs) -> Self {
        Self {
            q: args.text.join(" "),
            category: args.category,
            tag: args.tag,
            region: args.region,
            district: args.district,
            from: args.from,
            to: args.to,
            min_price: args.min_price,
            max_price: args.max_price,
            sort: args.sort,
            ranking: args.ranking,
            limit: args.limit,
            cursor: args.cursor,
        }
    }
}

impl Task {
    /// The command to send, or `None` for a task that is not one question to a worker.
    pub fn command(self) -> Option<Command> {
        Some(match self {
            Self::Status | Self::Locks | Self::Queues | Self::Index => Command::Status,
            Self::Activity(Limit { limit }) => Command::Activity { limit },
            Self::Pause { job } => Command::Pause { job },
            Self::Resume { job } => Command::Resume { job },
            Self::Unlock { lock } => Command::ReleaseLock { lock },

            Self::Holds {
                filter,
                offset,
                limit,
            } => Command::Holds {
                filter: filter.unwrap_or_default(),
                offset,
                limit: limit.limit,
            },
            Self::Seats { sku_id } => Command::Availability { sku_id },
            Self::Trace { id, seat } => Command::Trace { id, seat },
            Self::Release { hold_id } => Command::ReleaseHold { hold_id },
            Self::Extend { hold_id, ttl_secs } => Command::ExtendHold { hold_id, ttl_secs },
            Self::CancelOrder { order_no } => Command::CancelOrder { order_no },
            Self::CheckHolds => Command::CheckHolds,

            Self::Letters { filter, limit } => Command::DeadLetters {
                filter: filter.into(),
                limit: limit.limit,
            },
            Self::Letter { queue, id } => Command::DeadLetter { queue, id },
            Self::Retry(filter) => Command::Retry {
                filter: filter.into(),
            },
            Self::Discard(filter) => Command::Discard {
                filter: filter.into(),
            },
            Self::Replay { source, from, to } => Command::Replay { source, from, to },

            Self::CompareSource {
                source,
                allow_removals,
                ..
            } => Command::CompareSource {
                source,
                allow_removals,
            },

            Self::Reindex { .. } => Command::Reindex,
            Self::Rebuilds(Limit { limit }) => Command::Rebuilds { limit },
            Self::WatchRebuild => Command::Rebuilds { limit: 1 },
            Self::CancelRebuild => Command::CancelRebuild,
            Self::Rollback => Command::Rollback,
            Self::Restore { snapshot, .. } => Command::Restore { snapshot },
            Self::ReindexProduct { product_id } => Command::ReindexProduct { product_id },
            Self::Compare { product } => Command::CompareProduct {
                product_id: product.join(" "),
            },
            Self::Audit { repair } => Command::Audit { repair },

            Self::Search(args) => Command::Search { query: args.into() },
            Self::Suggest { prefix } => Command::Suggest { prefix },

            Self::Plan(sentence) => Command::Plan {
                text: sentence.joined(),
                today: sentence.today,
            },
            Self::Understand(sentence) => Command::Understand {
                text: sentence.joined(),
                today: sentence.today,
            },
            Self::Plans(Limit { limit }) => Command::Plans { limit },
            Self::ShowPlan { id } => Command::PlanRun { id },
            Self::Why { id, product } => Command::Why {
                id,
                product: product.join(" "),
            },
            Self::Recheck { id } => Command::Recheck { id },
            Self::HoldPlan { id, number, holder } => Command::HoldPlan { id, number, holder },

            Self::Acl { .. }
            | Self::Completions { .. }
            | Self::Manual { .. }
            | Self::ExportPlan { .. }
            | Self::SaveCase { .. }
            | Self::RunCases { .. } => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_is_a_whole_number_and_a_unit() {
        assert_eq!(age("90m"), Some(Duration::minutes(90)));
        assert_eq!(age("2d"), Some(Duration::hours(48)));
        for text in ["90", "m", "-1h", "1.5h", "2일"] {
            assert_eq!(age(text), None, "{text}");
        }
    }

    #[test]
    fn a_time_needs_its_offset() {
        let time = moment("2027-08-14T02:00:00+09:00").unwrap();
        assert_eq!(time.to_rfc3339(), "2027-08-13T17:00:00+00:00");
        assert!(moment("2027-08-14T02:00:00").is_err());
    }

    #[test]
    fn an_age_beyond_the_calendar_is_refused() {
        assert!(moment("4000000000d").is_err());
    }
}
