//! Gets a batch of payments the locks on its SKUs, but for any that somebody keeps locked.

use std::{collections::HashSet, sync::Arc, time::Duration};

use parking_lot::Mutex;
use sqlx::types::Json;
use tokio::sync::Semaphore;

use super::ledger::{Ledger, Shelf};
use crate::{
    holds::locking,
    platform::{
        Platform, Result,
        postgres::{Db, Tx},
        together::Together,
    },
};

/// Waiting for stuck SKUs may use one in this many of the worker's connections.
const WAITING_SHARE: u32 = 4;
const PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Shelves {
    watch: Watch,
    waits: Together<String, (), ()>,
}

#[derive(Clone)]
struct Watch {
    db: Db,
    /// The SKUs that a batch has waited for in vain, and that no batch waits for until they are free.
    stuck: Arc<Mutex<HashSet<String>>>,
    connections: Arc<Semaphore>,
}

impl Shelves {
    pub fn new(platform: &Platform) -> Self {
        let connections = platform.settings.database_connections / WAITING_SHARE;
        let watch = Watch {
            db: platform.db.clone(),
            stuck: Arc::default(),
            connections: Arc::new(Semaphore::new(connections as usize)),
        };
        let waits = Together::new(
            usize::MAX,
            watch.clone(),
            |watch, sku, waiting| async move {
                watch.wait_for(sku).await?;
                Ok(waiting)
            },
        );
        Self { watch, waits }
    }

    /// Begins a transaction, and a ledger that has its SKUs and names those that are busy.
    pub async fn open(&self, skus: &[String]) -> Result<(Tx, Ledger)> {
        let Watch { db, stuck, .. } = &self.watch;
        let (tx, ledger) = self.take_free(db.begin().await?, skus).await?;
        let is_stuck = |sku: &&String| stuck.lock().contains(*sku);
        if ledger.busy.iter().all(|sku| is_stuck(&sku)) {
            return Ok((tx, ledger));
        }

        // Most likely another worker is committing, and it is fair to queue behind it.
        tx.commit().await?;
        let all = ledger.shelves.keys().chain(&ledger.busy);
        let awaited: Vec<_> = all.filter(|sku| !is_stuck(sku)).cloned().collect();
        if let Some(tx) = locking::try_begin_with(db, &awaited).await? {
            return self.take_free(tx, skus).await;
        }
        let (tx, ledger) = self.take_free(db.begin().await?, skus).await?;
        stuck.lock().extend(ledger.busy.iter().cloned());
        Ok((tx, ledger))
    }

    async fn take_free(&self, mut tx: Tx, skus: &[String]) -> Result<(Tx, Ledger)> {
        let locking = self.watch.db.rows(include_str!("lock_skus.sql")).bind(skus);
        let rows: Vec<(String, Option<Json<Shelf>>)> = locking.fetch_all(&mut *tx).await?;
        let mut ledger = Ledger::default();
        for (sku, shelf) in rows {
            match shelf {
                Some(Json(shelf)) => drop(ledger.shelves.insert(sku, shelf)),
                None => drop(ledger.busy.insert(sku)),
            }
        }
        Ok((tx, ledger))
    }

    /// Returns when the SKU is worth another try. Any number of payments wait on one connection.
    pub async fn wait_for(&self, sku: &str) -> Result<()> {
        self.waits.ask(sku.into(), ()).await
    }
}

impl Watch {
    async fn wait_for(&self, sku: String) -> Result<()> {
        let Ok(_connection) = self.connections.try_acquire() else {
            tokio::time::sleep(PAUSE).await;
            return Ok(());
        };
        let mut tx = self.db.begin().await?;
        if locking::lock(&self.db, &mut tx, std::slice::from_ref(&sku)).await? {
            tx.commit().await?;
            self.stuck.lock().remove(&sku);
        }
        Ok(())
    }
}
