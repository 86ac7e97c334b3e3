//! The keys that have an event waiting in the table. Their later events must join it there.

use std::collections::{HashMap, HashSet};

use crate::{
    outbox::{Source, event::Event},
    platform::Result,
};

/// With more events than this waiting, all events go through the table.
const MOST_LISTED: usize = 10_000;

pub enum Held {
    /// The aggregate ids of each aggregate type.
    Keys(HashMap<String, HashSet<String>>),
    All,
}

impl Held {
    pub async fn load(source: &Source) -> Result<Self> {
        let keys: Vec<(String, String)> = source
            .rows("SELECT {family}, {key} FROM {outbox} WHERE {ours} ORDER BY seq LIMIT $1")
            .bind(MOST_LISTED as i64)
            .fetch_all(&source.db.pool)
            .await?;
        if keys.len() == MOST_LISTED {
            return Ok(Self::All);
        }
        let mut by_type = HashMap::<_, HashSet<_>>::new();
        for (aggregate_type, id) in keys {
            by_type.entry(aggregate_type).or_default().insert(id);
        }
        Ok(Self::Keys(by_type))
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Keys(keys) if keys.is_empty())
    }

    pub fn holds_back(&self, event: &Event) -> bool {
        let (aggregate_type, id) = event.key();
        match self {
            Self::Keys(keys) => keys.get(aggregate_type).is_some_and(|ids| ids.contains(id)),
            Self::All => true,
        }
    }
}
