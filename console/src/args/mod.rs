//! The command line. The console's `:` prompt reads the same subcommands.
//!
//! Doc comments on whatever clap derives from are the text of `--help`.

mod command;
mod moment;
mod words;

use std::path::PathBuf;

use chrono::NaiveDate;
use clap::{Args, Parser, Subcommand};
use uuid::Uuid;
use waypost_shared::{
    Instant,
    command::Permission,
    ids::{HoldId, Namespace},
    named_enum,
    payments::Grouping,
    search::{Category, Ranking, Sort},
};

use self::moment::moment;
pub use self::words::{quoted, words};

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
        Payments = "payments",
        Past = "past",
        Showing = "showing",
    }
}

/// Waypost's console. With no subcommand it opens on screen.
#[derive(Parser)]
#[command(name = "waypost", version)]
pub struct Cli {
    #[command(flatten)]
    pub options: Options,
    /// The view to open on: overview, locks, holds, queues, index, plans, activity, payments, past
    /// or showing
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
    /// Sales, refusals, refunds, holds and lag over time
    Past {
        /// Only its showing
        sku_id: Option<String>,
        /// Up to 180
        #[arg(long, default_value_t = 60)]
        minutes: u32,
    },
    /// The latest events of every outbox
    Events {
        /// Part of an id, a type, a payload or a show's name
        filter: Option<String>,
        /// A time such as 2027-08-14T02:00:00+09:00, or an age such as 10m
        #[arg(long, value_parser = moment)]
        until: Option<Instant>,
        #[command(flatten)]
        limit: Limit,
    },
    /// What a name, or part of an id, may mean
    Find {
        #[arg(required = true)]
        text: Vec<String>,
        /// Look only among products and showings, which needs only the view permission
        #[arg(long)]
        catalog: bool,
    },

    /// Live holds, soonest to lapse first
    Holds {
        /// Part of an id, holder, SKU, seat or show's name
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
    /// Release all of a holder's live holds
    ReleaseHolder { holder: String },
    /// Give a hold more time, up to the cap on its life
    Extend {
        hold_id: HoldId,
        /// Counted from now
        #[arg(long, default_value_t = 900)]
        ttl_secs: u32,
    },
    /// Cancel an order and return its stock
    CancelOrder { order_no: String },
    /// Cancel some of an order's seats, or a quantity of one of its SKUs
    CancelItems {
        order_no: String,
        sku_id: String,
        #[arg(required_unless_present = "quantity")]
        seats: Vec<String>,
        #[arg(long, conflicts_with = "seats")]
        quantity: Option<u32>,
    },
    /// An order as it now stands
    Order { order_no: String },
    /// A holder's live holds and orders
    Holder {
        holder: String,
        #[command(flatten)]
        paging: Paging,
    },
    /// The refunds that are owed, oldest first
    Refunds(Paging),
    /// Note that refunds have been paid back
    Refunded {
        #[arg(required = true)]
        ids: Vec<i64>,
    },
    /// Payments and refunds, newest first
    Payments {
        #[command(flatten)]
        filter: PaymentArgs,
        #[command(flatten)]
        paging: Paging,
        /// Print all that match as CSV
        #[arg(long, conflicts_with_all = ["limit", "cursor"])]
        csv: bool,
    },
    /// The sums of payments and refunds
    PaymentTotals {
        #[command(flatten)]
        filter: PaymentArgs,
        /// reason, minute, hour, day or showing
        #[arg(long, default_value = "reason")]
        by: Grouping,
    },
    /// Compare Redis with PostgreSQL now, and repair it
    CheckHolds,

    /// The showings that are selling, with their stock and pace
    Sales,
    /// A SKU's showing: its stock, its pace and the state of every seat
    Hall { sku_id: String },
    /// The names of the seats in a SKU's showing
    SeatNames { sku_id: String },
    /// Who has a seat
    Occupant { sku_id: String, seat: String },
    /// Those who have the most of a SKU's showing
    TopHolders { sku_id: String },
    /// The grades of a SKU's showing, with prices and what is left
    Showing { sku_id: String },
    /// Stop selling a product, or a SKU's showing; live holds can still be paid for
    StopSale { id: String },
    /// Sell a product, or a SKU's showing, again
    ResumeSale { id: String },
    /// Call off a SKU's showing: end its holds, and cancel and refund its orders
    CancelShow { sku_id: String },
    /// Keep named seats off sale, under all their prices
    Withhold(SeatArgs),
    /// Put withheld seats back on sale
    PutBack(SeatArgs),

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
    /// Change one of a run's plans as the text asks, and keep the rest
    Revise(ReviseArgs),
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
    /// Plain text, to paste into a messenger
    Text,
    Ical,
}

#[derive(Args)]
pub struct Limit {
    #[arg(long, default_value_t = 50)]
    limit: u32,
}

#[derive(Args)]
pub struct Paging {
    #[arg(long, default_value_t = 50)]
    limit: u32,
    /// Where the page before said to go on
    #[arg(long)]
    cursor: Option<String>,
}

#[derive(Args)]
pub struct SeatArgs {
    sku_id: String,
    #[arg(required = true)]
    seats: Vec<String>,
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
pub struct ReviseArgs {
    id: Uuid,
    /// The plan's number in that run
    number: usize,
    /// Such as "첫날 점심 다른 데로" or "cheaper"
    #[arg(required_unless_present_any = ["swap", "pin", "drop"])]
    text: Vec<String>,
    /// Replace the item with this product or SKU id
    #[arg(long, value_name = "ID")]
    swap: Vec<String>,
    /// Keep this item, now and in later follow-ups
    #[arg(long, value_name = "ID")]
    pin: Vec<String>,
    /// Leave this item out
    #[arg(long, value_name = "ID")]
    drop: Vec<String>,
    /// The date that relative dates count from [default: the run's]
    #[arg(long, value_name = "YYYY-MM-DD")]
    today: Option<NaiveDate>,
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
pub struct PaymentArgs {
    /// Part of an order's number, a payment's reference, a payer or a show's name
    text: Option<String>,
    /// Only refunds
    #[arg(long)]
    refunds: bool,
    /// Only refunds that have not been paid back
    #[arg(long)]
    owed: bool,
    /// confirmed, or a refund's reason
    #[arg(long)]
    outcome: Option<String>,
    /// A SKU, for its showing
    #[arg(long)]
    sku: Option<String>,
    /// A time such as 2027-08-14T02:00:00+09:00, or an age such as 12h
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
    /// A position such as 35.158,129.160, or the name of a place
    #[arg(long)]
    near: Option<String>,
    /// Around --near [default: 2000]
    #[arg(long, value_name = "METRES")]
    radius: Option<u32>,
    #[arg(long, value_name = "YYYY-MM-DD")]
    from: Option<NaiveDate>,
    #[arg(long, value_name = "YYYY-MM-DD")]
    to: Option<NaiveDate>,
    #[arg(long)]
    min_price: Option<i64>,
    #[arg(long)]
    max_price: Option<i64>,
    /// relevance, date or price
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

impl Sentence {
    /// The words that the shell split, as one text again.
    pub fn joined(&self) -> String {
        self.text.join(" ")
    }
}
