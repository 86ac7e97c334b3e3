//! Reading holds and stock.

use std::collections::HashMap;

use chrono::{NaiveDate, Utc};
use redis::AsyncCommands;
use serde::Deserialize;
use waypost_shared::{
    Won,
    holds::{Availability, Hold, HoldPage, Seat, SeatState},
    ids::HoldId,
};

use super::{
    Holds, gate,
    record::{Record, describe, unknown_hold},
};
use crate::platform::{Result, label, nfc, redis::instant};

/// The deadline of a pinned claim, as in the scripts.
const NEVER: i64 = 9_000_000_000_000;
const SCAN_BATCH: usize = 1000;

#[derive(Deserialize)]
struct Stock {
    date: NaiveDate,
    price: Won,
    capacity: u32,
    sold: u32,
    held: u32,
    next_release: Option<i64>,
    #[serde(default)]
    seats: Vec<(String, i64)>,
}

impl Holds {
    pub(super) async fn stored(&self, id: HoldId) -> Result<Option<Record>> {
        Ok(self
            .db()
            .rows("SELECT * FROM @hold WHERE id = $1")
            .bind(id.0)
            .fetch_optional(&self.db().pool)
            .await?)
    }

    pub(super) async fn find(&self, id: HoldId) -> Result<Option<Record>> {
        let keys = [self.key("holds:epoch"), self.key(&format!("hold:{id}"))];
        let mut link = self.platform.redis.link().await?;
        let (epoch, mut json): (Option<String>, Option<String>) = link.mget(&keys).await?;
        if epoch.as_deref() != Some(&link.epoch) {
            self.recover().await?;
            json = self.platform.redis.link().await?.get(&keys[1]).await?;
        }
        match json {
            Some(json) => Ok(serde_json::from_str(&json)?),
            None => self.stored(id).await,
        }
    }

    pub async fn get(&self, id: HoldId) -> Result<Hold> {
        Ok(self
            .find(id)
            .await?
            .ok_or_else(|| unknown_hold(id))?
            .shown(Utc::now()))
    }

    pub async fn availability(&self, sku_id: &str) -> Result<Availability> {
        let sku_id = label("sku_id", sku_id)?;
        let stock: Stock = self.ask(&gate::AVAILABILITY, &sku_id).await?.json()?;
        let until = |deadline: i64| (1..NEVER).contains(&deadline).then(|| instant(deadline));
        let seat = |(seat, state): (String, i64)| Seat {
            seat,
            held_until: until(state),
            state: match state {
                ..0 => SeatState::Sold,
                0 => SeatState::Free,
                _ => SeatState::Held,
            },
        };
        Ok(Availability {
            sku_id,
            date: stock.date,
            price: stock.price,
            capacity: stock.capacity,
            free: stock.capacity.saturating_sub(stock.sold + stock.held),
            held: stock.held,
            sold: stock.sold,
            next_release: stock.next_release.and_then(until),
            seats: stock.seats.into_iter().map(seat).collect(),
        })
    }

    /// The units of these SKUs that live holds have. A SKU with none is left out.
    pub async fn held(&self, skus: &[&str]) -> Result<HashMap<String, i32>> {
        let mut held = HashMap::new();
        for skus in skus.chunks(SCAN_BATCH) {
            held.extend(
                self.ask(&gate::HELD, &serde_json::to_string(skus)?)
                    .await?
                    .json::<Vec<(String, i32)>>()?,
            );
        }
        Ok(held)
    }

    pub async fn active(&self) -> Result<u64> {
        let mut link = self.platform.redis.link().await?;
        let now = link.now().await?.timestamp_millis();
        Ok(link
            .zcount(self.key("holds:deadlines"), now, "+inf")
            .await?)
    }

    /// Live holds whose id, holder, SKU or seat contains `filter`. A filtered `total` stops counting one past the page.
    pub async fn page(&self, filter: &str, offset: u32, limit: u32) -> Result<HoldPage> {
        let (filter, offset, limit) = (
            nfc(filter.trim()).to_lowercase(),
            offset as usize,
            limit.clamp(1, 500) as usize,
        );
        if filter.is_empty() {
            return Ok(HoldPage {
                total: self.active().await?,
                holds: self.live(offset, limit).await?.0,
            });
        }
        let mut found = Vec::new();
        for start in (0..).step_by(SCAN_BATCH) {
            let (holds, more) = self.live(start, SCAN_BATCH).await?;
            let text = |hold: &Hold| {
                format!("{} {} {}", hold.hold_id, hold.holder, describe(&hold.items)).to_lowercase()
            };
            found.extend(
                holds
                    .into_iter()
                    .filter(|hold| text(hold).contains(&filter)),
            );
            if !more || found.len() > offset + limit {
                break;
            }
        }
        Ok(HoldPage {
            total: found.len() as u64,
            holds: found.into_iter().skip(offset).take(limit).collect(),
        })
    }

    /// Also says whether there may be more.
    async fn live(&self, offset: usize, limit: usize) -> Result<(Vec<Hold>, bool)> {
        let (key, mut link) = (
            self.key("holds:deadlines"),
            self.platform.redis.link().await?,
        );
        let now = link.now().await?;
        let first = offset
            + link
                .zcount::<_, _, _, usize>(&key, "-inf", now.timestamp_millis() - 1)
                .await?;
        let ids: Vec<String> = link
            .zrange(&key, first as isize, (first + limit - 1) as isize)
            .await?;
        if ids.is_empty() {
            return Ok((Vec::new(), false));
        }
        let keys: Vec<_> = ids
            .iter()
            .map(|id| self.key(&format!("hold:{id}")))
            .collect();
        let records: Vec<Option<String>> =
            redis::cmd("MGET").arg(keys).query_async(&mut link).await?;
        let holds = records
            .iter()
            .flatten()
            .map(|json| Ok(serde_json::from_str::<Record>(json)?.shown(now)));
        Ok((holds.collect::<Result<_>>()?, ids.len() == limit))
    }

    /// A warning if Redis may throw away holds to save memory, or will not say.
    pub async fn eviction_warning(&self) -> Result<Option<String>> {
        let mut link = self.platform.redis.link().await?;
        let policy = redis::cmd("CONFIG")
            .arg("GET")
            .arg("maxmemory-policy")
            .query_async::<(String, String)>(&mut link)
            .await;
        Ok(match policy {
            Ok((_, policy)) if policy == "noeviction" => None,
            Ok((_, policy)) => Some(format!(
                "Redis's eviction policy is {policy}, so it may drop holds and locks"
            )),
            Err(error) if error.is_io_error() => return Err(error.into()),
            Err(_) => Some(
                "Redis will not say its eviction policy, so it may drop holds and locks".into(),
            ),
        })
    }
}
