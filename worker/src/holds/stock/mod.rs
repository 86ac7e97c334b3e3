//! Copies SKUs' stock from PostgreSQL to Redis, as absolute values under each SKU's version.

mod follower;
mod opener;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use chrono_tz::Tz;
use serde_json::json;
use sqlx::FromRow;
use tokio::sync::{Mutex, MutexGuard};

pub use self::{follower::StockFollower, opener::Opener};
use super::gate::{
    Count, Gate, LastPart, LoadRequest, PruneRequest, Repair, SeatList, Terms, TermsRequest,
};
use crate::{
    catalog::sale,
    platform::{Code, Error, Platform, Result, postgres::Db, redis::Redis},
};

/// A crowd does not queue for long behind a server that is down.
const LONGEST_QUEUE: Duration = Duration::from_secs(5);
/// How many seats, holders or terms one script writes, so that none keeps buyers waiting.
const PART: usize = 250;
/// How many SKUs' seats are in memory at once.
const SKUS_AT_ONCE: usize = 20;

#[derive(Clone)]
pub struct StockLoader {
    db: Db,
    redis: Redis,
    zone: Tz,
    turn: Arc<Mutex<LatestLoads>>,
}

/// When each SKU was last loaded for a request.
pub type LatestLoads = HashMap<String, Instant>;

/// What a load found.
#[derive(Default)]
pub struct Loaded {
    /// Of the SKUs that were asked for, those that PostgreSQL does not have.
    pub unknown: Vec<String>,
    /// How many SKUs Redis had wrong.
    pub repaired: u64,
    /// The other SKUs that these are judged with. Their terms were written too.
    linked: Vec<String>,
}

#[derive(FromRow)]
struct Stock {
    #[sqlx(flatten)]
    count: Count,
    aisles: Vec<String>,
}

impl StockLoader {
    pub fn new(platform: &Platform) -> Self {
        Self {
            db: platform.db.clone(),
            redis: platform.redis.clone(),
            zone: platform.settings.time_zone,
            turn: Arc::default(),
        }
    }

    /// Lets one request of this process load from PostgreSQL while the others wait for it.
    pub async fn turn(&self) -> Result<MutexGuard<'_, LatestLoads>> {
        tokio::time::timeout(LONGEST_QUEUE, self.turn.lock())
            .await
            .map_err(|_| Error::outage("stock is still being loaded from PostgreSQL"))
    }

    /// Loads stock that a script, which was sent at `asked_at`, found missing. A SKU that
    /// PostgreSQL lacks is the caller's mistake.
    pub async fn load_missing(&self, skus: &[String], asked_at: Instant) -> Result<()> {
        let mut latest = self.turn().await?;
        // Whoever had the turn before may have loaded them.
        let is_stale = |sku: &&String| latest.get(*sku).is_none_or(|at| *at < asked_at);
        let missing: Vec<_> = skus.iter().filter(is_stale).cloned().collect();
        if missing.is_empty() {
            return Ok(());
        }
        let gate = Gate::verified(&self.redis).await?;
        let loaded = self.load(&gate, &missing).await?;

        if let Some(sku) = loaded.unknown.first() {
            return Err(unknown_sku(sku));
        }
        latest.retain(|_, at| at.elapsed() < LONGEST_QUEUE * 2);
        let now = Instant::now();
        let all = missing.into_iter().chain(loaded.linked);
        latest.extend(all.map(|sku| (sku, now)));
        Ok(())
    }

    /// Loads these SKUs afresh, and whatever is missing of those that they are judged with.
    pub async fn load(&self, gate: &Gate, skus: &[String]) -> Result<Loaded> {
        // Every SKU's terms come first, so that a stopped sale does not wait for a hall's seats.
        let mut loaded = self.load_terms(gate, skus).await?;
        let mut wanted = gate.not_loaded_among(&loaded.linked).await?;
        let known = skus.iter().filter(|sku| !loaded.unknown.contains(sku));
        wanted.extend(known.cloned());

        for some in wanted.chunks(SKUS_AT_ONCE) {
            let opening = gate.opening().await?;
            let stocks = self.db.rows(include_str!("counts.sql")).bind(some);
            for stock in stocks.fetch_all(&self.db.pool).await? {
                let is_repair = write_stock(gate, stock, opening.as_deref()).await?;
                loaded.repaired += u64::from(is_repair);
            }
        }
        Ok(loaded)
    }

    /// Writes everything about these SKUs but what is sold and which seats they have.
    pub async fn load_terms(&self, gate: &Gate, skus: &[String]) -> Result<Loaded> {
        let own = self.read_terms(gate, skus).await?;
        let mut linked = BTreeSet::new();
        for sku in &own {
            let terms: Terms = serde_json::from_str(&sku.terms)?;
            linked.extend(terms.peers.into_iter().chain(terms.mates));
        }
        linked.retain(|sku| !skus.contains(sku));
        let linked = Vec::from_iter(linked);

        // The others hear of a new SKU before it can be held.
        let others = self.read_terms(gate, &linked).await?;
        let mut repaired = 0;
        for part in others.chunks(PART).chain(own.chunks(PART)) {
            repaired += gate.write_terms(part).await?;
        }

        let mut unknown = skus.to_vec();
        unknown.retain(|sku| own.iter().all(|found| found.sku_id != *sku));
        for sku in &unknown {
            gate.unload(sku).await?;
        }
        Ok(Loaded {
            unknown,
            repaired,
            linked,
        })
    }

    async fn read_terms(&self, gate: &Gate, skus: &[String]) -> Result<Vec<TermsRequest>> {
        if skus.is_empty() {
            return Ok(Vec::new());
        }
        // Listed before PostgreSQL is read, so that an edit which this read misses is carried over.
        gate.list_as_loaded(skus).await?;
        let versions = gate.stock_versions(skus).await?;
        let in_redis: HashMap<_, _> = skus.iter().zip(versions).collect();

        let sql = include_str!("terms.sql")
            .replace("{halt}", sale::HALT)
            .replace("{too_late}", sale::TOO_LATE)
            .replace("{closes}", sale::CLOSES);
        let all = self.db.rows(&sql).bind(self.zone.name()).bind(skus);
        let all: Vec<TermsRequest> = all.fetch_all(&self.db.pool).await?;

        for sku in &all {
            // Redis was read first, so it can be ahead only if PostgreSQL was restored from a
            // backup.
            if in_redis[&sku.sku_id] > Some(sku.version) {
                gate.unload(&sku.sku_id).await?;
            }
        }
        Ok(all)
    }
}

/// Returns whether Redis had it wrong.
async fn write_stock(gate: &Gate, stock: Stock, opening: Option<&str>) -> Result<bool> {
    let Stock { count, aisles } = stock;
    let seats = count.seats.iter().map(|(name, _)| name.clone()).collect();
    let layout = gate.store_seat_list(&SeatList { seats, aisles }).await?;

    let parts = count
        .seats
        .len()
        .max(count.bought.len())
        .div_ceil(PART)
        .max(1);
    let mut seats = count.seats.chunks(PART);
    let mut bought = count.bought.chunks(PART);
    let mut is_repair = false;
    for part in 1..=parts {
        let is_last = part == parts;
        let request = LoadRequest {
            count: Count {
                sku_id: count.sku_id.clone(),
                version: count.version,
                sold: count.sold.filter(|_| is_last),
                seats: seats.next().unwrap_or_default().to_vec(),
                bought: bought.next().unwrap_or_default().to_vec(),
            },
            last: is_last.then_some(LastPart {
                layout: &layout,
                opening,
            }),
        };
        is_repair |= gate.load(&request).await? == Repair::Repaired;
    }

    prune(gate, &count.sku_id, "seats", count.seats.len()).await?;
    prune(gate, &count.sku_id, "bought", count.bought.len()).await?;
    Ok(is_repair)
}

async fn prune(gate: &Gate, sku_id: &str, hash: &str, expected: usize) -> Result<()> {
    const FIRST_AND_LAST: &str = "0";
    let mut cursor = FIRST_AND_LAST.to_owned();
    loop {
        let request = PruneRequest {
            sku_id,
            hash,
            expected,
            cursor: &cursor,
        };
        cursor = gate.prune(&request).await?;
        if cursor == FIRST_AND_LAST {
            return Ok(());
        }
    }
}

pub fn unknown_sku(sku: &str) -> Error {
    let error = Error::new(Code::UnknownSku, format!("sku_id: there is no SKU {sku:?}"));
    error.with(json!({ "field": "sku_id", "sku_id": sku }))
}
