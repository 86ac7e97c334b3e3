//! Reads each region's atlas, and keeps it for a short while.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use waypost_shared::plan::Conditions;

use super::{Atlas, Listing};
use crate::{
    catalog::places::spellings,
    planning::trip::Trip,
    platform::{Result, postgres::Db},
};

/// The less popular products past this many are found by search alone.
const MOST_ENTRIES: i64 = 20_000;
/// An atlas is kept this many times as long as it took to make, so a small one is always fresh and
/// a large one takes little of the worker's time.
const LIFE_IN_READINGS: u32 = 100;
const LONGEST_LIFE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Shelf {
    db: Db,
    kept: Arc<Mutex<HashMap<String, Kept>>>,
}

struct Kept {
    atlas: Arc<Atlas>,
    until: Instant,
}

impl Shelf {
    pub fn new(db: &Db) -> Self {
        Self {
            db: db.clone(),
            kept: Arc::default(),
        }
    }

    /// The conditions, with their names looked up in their region.
    pub async fn trip(&self, conditions: &Conditions) -> Result<Trip> {
        let region = conditions.region.as_deref().unwrap_or_default();
        Ok(Trip::new(conditions.clone(), self.atlas(region).await?))
    }

    pub async fn atlas(&self, region: &str) -> Result<Arc<Atlas>> {
        let began = Instant::now();
        {
            let mut kept = self.kept.lock();
            kept.retain(|_, it| it.until > began);
            if let Some(it) = kept.get(region) {
                return Ok(it.atlas.clone());
            }
        }

        let listings: Vec<Listing> = self
            .db
            .rows(
                "SELECT id, normalize(name) AS name, category, normalize(district) AS district,
                        lat, lng, popularity
                 FROM @product
                 WHERE region = ANY ($1) AND NOT (hidden OR withdrawn)
                 ORDER BY popularity DESC NULLS LAST, id
                 LIMIT $2",
            )
            .bind(spellings(region))
            .bind(MOST_ENTRIES)
            .fetch_all(&self.db.pool)
            .await?;
        let name = region.to_owned();
        let atlas = tokio::task::spawn_blocking(move || Atlas::new(&name, listings));
        let atlas = Arc::new(atlas.await?);

        let kept = Kept {
            atlas: atlas.clone(),
            until: Instant::now() + (began.elapsed() * LIFE_IN_READINGS).min(LONGEST_LIFE),
        };
        self.kept.lock().insert(region.into(), kept);
        Ok(atlas)
    }
}
