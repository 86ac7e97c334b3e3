//! The regions and districts that the catalog has products in.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::Mutex;

use super::extract::Districts;
use crate::{
    catalog::places::usual_name,
    platform::{Result, postgres::Db},
};

const LIFE: Duration = Duration::from_secs(10);

pub struct Regions {
    db: Db,
    /// It is held while the list is read, so that requests which arrive together read it once.
    cached: Mutex<Option<OnSale>>,
}

/// The list as it was at one moment.
#[derive(Clone)]
pub struct OnSale {
    /// Sorted.
    pub districts: Arc<Districts>,
    read_at: Instant,
}

impl Regions {
    pub fn new(db: &Db) -> Self {
        Self {
            db: db.clone(),
            cached: Mutex::default(),
        }
    }

    /// The list, which may be a few seconds old.
    pub async fn recent(&self) -> Result<OnSale> {
        self.younger_than(LIFE).await
    }

    pub async fn fresh(&self) -> Result<OnSale> {
        self.younger_than(Duration::ZERO).await
    }

    async fn younger_than(&self, age: Duration) -> Result<OnSale> {
        let mut cached = self.cached.lock().await;
        if let Some(list) = &*cached
            && list.read_at.elapsed() < age
        {
            return Ok(list.clone());
        }
        let list = self.read().await?;
        *cached = Some(list.clone());
        Ok(list)
    }

    async fn read(&self) -> Result<OnSale> {
        let rows = self
            .db
            .rows::<(String, String)>(
                "SELECT normalize(region), normalize(district)
                 FROM (
                     SELECT DISTINCT region, district FROM @product
                     WHERE NOT (hidden OR withdrawn)
                     LIMIT 2000
                 ) AS places",
            )
            .fetch_all(&self.db.pool)
            .await?;
        let mut districts: Vec<(String, String)> = rows
            .into_iter()
            .map(|(region, district)| (usual_name(&region).into(), district))
            .collect();
        districts.sort();
        Ok(OnSale {
            districts: districts.into(),
            read_at: Instant::now(),
        })
    }
}
