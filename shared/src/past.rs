//! What has happened lately: figures over time, and the events themselves.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Instant, named_enum};

/// The workers keep figures for this long.
pub const KEPT_MINUTES: u32 = 180;

named_enum! {
    /// The first four are counts, which are kept for each SKU too. The others are levels.
    Measure {
        Sold = "sold",
        Held = "held",
        Refused = "refused",
        Refunds = "refunds",
        LiveHolds = "live_holds",
        Events = "events_per_sec",
        OutboxLag = "outbox_lag_secs",
        IndexLag = "index_lag_secs",
    }
}

impl Measure {
    /// Whether its values add up over time.
    pub fn is_a_count(self) -> bool {
        self < Self::LiveHolds
    }

    /// What it says. A count is shown as a rate.
    pub fn title(self) -> &'static str {
        match self {
            Self::Sold => "Sold a minute",
            Self::Held => "Held a minute",
            Self::Refused => "Refusals a minute",
            Self::Refunds => "Payments to refund a minute",
            Self::LiveHolds => "Live holds",
            Self::Events => "Events a second",
            Self::OutboxLag => "Outbox lag in seconds",
            Self::IndexLag => "Index lag in seconds",
        }
    }
}

/// Figures for equal steps of time. The last step is the one that ended most lately.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Past {
    /// The start of the first step.
    pub from: Instant,
    pub step_secs: u32,
    /// By the name of each [`Measure`]. A value is null where it is not known.
    pub series: BTreeMap<String, Vec<Option<u64>>>,
}

impl Past {
    pub fn values(&self, measure: Measure) -> &[Option<u64>] {
        self.series.get(measure.as_str()).map_or(&[], Vec::as_slice)
    }

    /// The values of a count as a rate a minute, and those of a level as their highest.
    pub fn reading(&self, measure: Measure, values: &[Option<u64>]) -> Option<u64> {
        let known = values.iter().flatten().copied();
        if !measure.is_a_count() {
            return known.max();
        }
        let seconds = known.clone().count() as u64 * u64::from(self.step_secs);
        (seconds > 0).then(|| (known.sum::<u64>() * 60).div_ceil(seconds))
    }
}

/// An event of any outbox.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OutboxEvent {
    pub source: String,
    pub id: String,
    pub aggregatetype: String,
    pub aggregateid: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub written_at: Instant,
    /// Absent while it waits.
    pub sent_at: Option<Instant>,
    /// Its first 4,000 characters, if it is text.
    pub payload: Option<String>,
}

/// The newest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Events {
    pub events: Vec<OutboxEvent>,
    /// Sources that could not be asked.
    pub unreachable: Vec<String>,
}
