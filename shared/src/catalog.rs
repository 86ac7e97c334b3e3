//! Catalog sources: how each is being followed, and what its comparisons found.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Instant, named_enum, text::counted};

/// Begins the name of a source's task, lease and dead-letter queue.
const JOB_PREFIX: &str = "catalog:";

/// The task, the lease and the dead-letter queue of the source with this name.
pub fn job_of(source: &str) -> String {
    format!("{JOB_PREFIX}{source}")
}

/// The source, if this job follows one.
pub fn source_of(job: &str) -> Option<&str> {
    job.strip_prefix(JOB_PREFIX)
}

/// How one catalog source is doing.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CatalogStatus {
    pub name: String,
    /// The worker that has its lease.
    pub holder: Option<String>,
    pub lease_since: Option<Instant>,
    pub lease_until: Option<Instant>,
    /// When a holder last reported.
    pub seen_at: Option<Instant>,
    pub is_copied: bool,
    /// If not, comparisons alone keep it true.
    pub follows_log: bool,
    /// Products that are yet to be read. What is still in the log is estimated.
    pub waiting: u64,
    /// The age of the oldest change that is not in the catalog.
    pub lag_secs: f64,
    pub log_lag_bytes: Option<u64>,
    /// The WAL that PostgreSQL keeps for the source's slot.
    pub slot_retained_bytes: Option<u64>,
    /// Products read from it in a second.
    pub per_sec: f64,
    pub parked: u64,
    /// SKUs of today or later that have more sold than the source has room for, and one of them.
    pub overbooked: u64,
    pub overbooked_sku: Option<String>,
    pub comparison: Option<Progress>,
    pub last_comparison: Option<Report>,
    pub troubles: Vec<Trouble>,
}

/// A comparison that is under way. The first of a source is its first copy.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub number: u64,
    pub cause: String,
    pub started_at: Instant,
    pub checked: u64,
    pub expected: u64,
    pub seconds_left: Option<u64>,
}

/// A comparison that has ended.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub number: u64,
    pub cause: String,
    pub started_at: Instant,
    pub finished_at: Instant,
    pub checked: u64,
    pub is_first_copy: bool,
    pub repairs: Repairs,
    /// What it would have taken off sale, had that not been too much to do unasked.
    pub withheld: Option<Removals>,
}

/// Counts of products.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Repairs {
    pub added: u64,
    pub changed: u64,
    pub removed: u64,
    /// The ids of the first few.
    pub examples: Vec<String>,
}

/// How much goes off sale. SKUs of past dates do not count.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Removals {
    pub products: u64,
    pub skus: u64,
}

named_enum! {
    /// A part of the work on a source.
    Part {
        Reading = "reading",
        Log = "log",
        Comparison = "comparison",
    }
}

/// Why a part of the work is failing.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Trouble {
    pub part: Part,
    pub error: String,
    pub advice: String,
    pub since: Instant,
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.expected == 0 && self.checked == 0 {
            return f.write_str("counting its products");
        }
        let checked = crate::text::grouped(self.checked as i64);
        let expected = counted(self.expected.max(self.checked), "product");
        write!(f, "{checked} of {expected}")?;
        if let Some(seconds) = self.seconds_left {
            write!(f, ", {} left", crate::text::span(seconds as i64))?;
        }
        Ok(())
    }
}

impl fmt::Display for Removals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let products = counted(self.products, "product");
        write!(f, "{products} and {}", counted(self.skus, "SKU"))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let checked = counted(self.checked, "product");
        let Repairs {
            added,
            changed,
            removed,
            examples,
        } = &self.repairs;
        if self.is_first_copy {
            write!(f, "The first copy read {checked}.")?;
        } else if examples.is_empty() {
            write!(f, "It compared {checked}, and repaired none.")?;
        } else {
            write!(
                f,
                "It compared {checked}, and added {added}, changed {changed} and removed \
                 {removed}. Their ids include {}.",
                examples.join(", ")
            )?;
        }
        if let Some(removals) = self.withheld {
            write!(f, " It stopped short of taking {removals} off sale.")?;
        }
        Ok(())
    }
}
