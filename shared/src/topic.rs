//! The things that a console can open, and what a search for one finds.

use serde::{Deserialize, Serialize};

/// Something that has a view or a pane of details.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Topic {
    /// The showing of the SKU with this id.
    Showing {
        id: String,
    },
    Seat {
        sku_id: String,
        seat: String,
    },
    Product {
        id: String,
    },
    Holder {
        id: String,
    },
    Payer {
        id: String,
    },
    Hold {
        id: String,
    },
    Order {
        id: String,
    },
    Payment {
        id: String,
    },
    Event {
        id: String,
    },
    Letter {
        queue: String,
        id: String,
    },
    PlanRun {
        id: String,
    },
    Job {
        id: String,
    },
    Refunds,
    Letters,
    Queues,
    Index,
    Workers,
    /// One that only a later release knows.
    #[serde(other)]
    Unknown,
}

impl Topic {
    /// What kind of thing it is, in a word or two.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Showing { .. } => "showing",
            Self::Seat { .. } => "seat",
            Self::Product { .. } => "product",
            Self::Holder { .. } => "holder",
            Self::Payer { .. } => "payer",
            Self::Hold { .. } => "hold",
            Self::Order { .. } => "order",
            Self::Payment { .. } => "payment",
            Self::Event { .. } => "event",
            Self::Letter { .. } => "dead letter",
            Self::PlanRun { .. } => "plan run",
            Self::Job { .. } => "job",
            Self::Refunds => "refunds",
            Self::Letters => "dead letters",
            Self::Queues => "queues",
            Self::Index => "index",
            Self::Workers => "workers",
            Self::Unknown => "unknown",
        }
    }

    /// The id that people and other systems know it by, if it is one thing.
    pub fn id(&self) -> Option<&str> {
        match self {
            Self::Showing { id }
            | Self::Seat { seat: id, .. }
            | Self::Product { id }
            | Self::Holder { id }
            | Self::Payer { id }
            | Self::Hold { id }
            | Self::Order { id }
            | Self::Payment { id }
            | Self::Event { id }
            | Self::Letter { id, .. }
            | Self::PlanRun { id }
            | Self::Job { id } => Some(id),
            _ => None,
        }
    }
}

/// Something that a text may mean.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Match {
    #[serde(flatten)]
    pub topic: Topic,
    /// What tells it from the others.
    pub detail: String,
}

/// All that a text may mean, the likeliest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Matches {
    pub matches: Vec<Match>,
    /// Some kind had more matches than are listed.
    pub has_more: bool,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_kind_from_a_later_release_is_read_as_unknown() {
        let topic = Topic::deserialize(json!({"kind": "coupon", "id": "c-1"}));
        assert_eq!(topic.unwrap(), Topic::Unknown);
    }
}
