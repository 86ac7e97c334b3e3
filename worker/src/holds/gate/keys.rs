//! The reads and writes that need no script, because nothing can go wrong between their commands.

use std::time::Duration;

use redis::{AsyncCommands, FromRedisValue};
use serde::Serialize;
use uuid::Uuid;
use waypost_shared::{Instant, ids::HoldId};

use super::{Gate, Guarded, RawEntry, SeatList, Terms, Version};
use crate::{
    holds::record::Record,
    platform::{Result, sha256},
};

const EPOCH: &str = "holds:epoch";
const OPENING: &str = "holds:opening";
const DEADLINES: &str = "holds:deadlines";
const JOURNAL: &str = "holds:journal";
const LOADED_SKUS: &str = "holds:skus";

/// Small, so that no command keeps buyers waiting.
const SCAN_COUNT: usize = 200;
const MARKER_LIFE_SECS: u64 = 600;
/// Each load renews it, so only a list that no loaded SKU has is left to lapse.
const SEAT_LIST_LIFE_SECS: u64 = 3 * 86_400;

/// A key that is written as a recovery begins. While it is there, Redis has not been emptied.
#[derive(Serialize)]
pub struct RecoveryMarker(String);

/// Part of a collection.
pub struct Page<T> {
    pub items: Vec<T>,
    /// Where the next part starts, if there may be one.
    pub next: Option<u64>,
}

impl Gate {
    pub(super) fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    fn hold_key(&self, id: impl std::fmt::Display) -> String {
        self.key(&format!("hold:{id}"))
    }

    fn is_this_epoch(&self, epoch: Option<&str>) -> bool {
        epoch == Some(&self.epoch)
    }

    /// Redis's clock, by which holds lapse.
    pub async fn now(&self) -> Result<Instant> {
        self.link().now().await
    }

    /// Whether live holds have been brought back since Redis started.
    pub async fn is_recovered(&self) -> Result<bool> {
        let epoch: Option<String> = self.link().get(self.key(EPOCH)).await?;
        Ok(self.is_this_epoch(epoch.as_deref()))
    }

    /// Names the recovery that last opened the gate, or is `None` while the gate is closed.
    pub async fn opening(&self) -> Result<Option<String>> {
        let keys = [self.key(EPOCH), self.key(OPENING)];
        let (epoch, opening): (Option<String>, Option<String>) = self.link().mget(&keys).await?;
        let is_open = self.is_this_epoch(epoch.as_deref());
        Ok(is_open.then(|| opening.unwrap_or_default()))
    }

    /// Whether the gate was open under any run of the server.
    pub async fn was_ever_open(&self) -> Result<bool> {
        Ok(self.link().exists(self.key(EPOCH)).await?)
    }

    pub async fn mark_recovery(&self) -> Result<RecoveryMarker> {
        let key = self.key(&format!("holds:recovery:{}", Uuid::new_v4()));
        let () = self.link().set_ex(&key, 1, MARKER_LIFE_SECS).await?;
        Ok(RecoveryMarker(key))
    }

    /// A hold that is live or has lately ended.
    pub async fn hold(&self, id: HoldId) -> Result<Guarded<Option<Record>>> {
        let keys = [self.key(EPOCH), self.hold_key(id)];
        let (epoch, json): (Option<String>, Option<String>) = self.link().mget(&keys).await?;
        if !self.is_this_epoch(epoch.as_deref()) {
            return Ok(Guarded::NotRecovered);
        }
        let hold = json.as_deref().map(serde_json::from_str).transpose()?;
        Ok(Guarded::Answer(hold))
    }

    pub async fn count_live(&self, now: Instant) -> Result<u64> {
        let now = now.timestamp_millis();
        Ok(self.link().zcount(self.key(DEADLINES), now, "+inf").await?)
    }

    /// Live holds, soonest deadline first. `limit` must be at least 1.
    pub async fn live(&self, now: Instant, offset: u64, limit: u64) -> Result<Page<Record>> {
        let deadlines = self.key(DEADLINES);
        let mut link = self.link();

        // Holds that have lapsed stay at the head of the index until they are swept.
        let lapsed: u64 = link
            .zcount(&deadlines, "-inf", now.timestamp_millis() - 1)
            .await?;
        let first = lapsed + offset;
        let last = first + limit - 1;
        let ids: Vec<String> = link
            .zrange(&deadlines, first as isize, last as isize)
            .await?;

        let mut items = Vec::new();
        if !ids.is_empty() {
            let keys: Vec<_> = ids.iter().map(|id| self.hold_key(id)).collect();
            let found: Vec<Option<String>> =
                redis::cmd("MGET").arg(keys).query_async(&mut link).await?;
            for json in found.iter().flatten() {
                items.push(serde_json::from_str(json)?);
            }
        }
        let next = (ids.len() as u64 == limit).then_some(offset + limit);
        Ok(Page { items, next })
    }

    /// The holds that Redis takes to be live or pinned. A scan starts at cursor 0.
    pub async fn scan_unended(&self, cursor: u64) -> Result<Page<HoldId>> {
        let Page { items, next } = self.scan("ZSCAN", DEADLINES, cursor).await?;
        // Each id is followed by its deadline.
        let ids = items.iter().step_by(2).filter_map(|id| id.parse().ok());
        Ok(Page {
            items: ids.collect(),
            next,
        })
    }

    /// The SKUs whose stock is loaded. A scan starts at cursor 0.
    pub async fn scan_loaded(&self, cursor: u64) -> Result<Page<String>> {
        self.scan("SSCAN", LOADED_SKUS, cursor).await
    }

    pub(super) async fn scan(
        &self,
        command: &str,
        name: &str,
        cursor: u64,
    ) -> Result<Page<String>> {
        let (next, items): (u64, Vec<String>) = redis::cmd(command)
            .arg(self.key(name))
            .arg(cursor)
            .arg("COUNT")
            .arg(SCAN_COUNT)
            .query_async(&mut self.link())
            .await?;
        Ok(Page {
            items,
            next: (next != 0).then_some(next),
        })
    }

    pub async fn journal_length(&self) -> Result<u64> {
        Ok(self.link().xlen(self.key(JOURNAL)).await?)
    }

    /// The oldest entries.
    pub async fn read_journal(&self, most: usize) -> Result<Vec<RawEntry>> {
        let entries: Vec<(String, Vec<String>)> = self
            .link()
            .xrange_count(self.key(JOURNAL), "-", "+", most)
            .await?;
        let entries = entries.into_iter();
        Ok(entries
            .map(|(id, fields)| RawEntry { id, fields })
            .collect())
    }

    /// Removes this entry and all before it.
    pub async fn trim_journal(&self, last: &RawEntry) -> Result<()> {
        let key = self.key(JOURNAL);
        // Trimming is far cheaper than deleting by id, but keeps the entry that it is given.
        redis::pipe()
            .cmd("XTRIM")
            .arg(&key)
            .arg("MINID")
            .arg(&last.id)
            .xdel(&key, &[&last.id])
            .exec_async(&mut self.link())
            .await?;
        Ok(())
    }

    /// Notes that these SKUs are wanted in Redis, so that edits to them are carried over.
    pub async fn list_as_loaded(&self, skus: &[String]) -> Result<()> {
        Ok(self.link().sadd(self.key(LOADED_SKUS), skus).await?)
    }

    /// Those of the SKUs that are in Redis or on their way there.
    pub async fn wanted_among(&self, skus: &[String]) -> Result<Vec<String>> {
        if skus.is_empty() {
            return Ok(Vec::new());
        }
        let listed: Vec<bool> = self.link().smismember(self.key(LOADED_SKUS), skus).await?;
        // The list itself may have been evicted.
        let versions = self.stock_versions(skus).await?;
        let wanted = (0..skus.len()).filter(|&index| listed[index] || versions[index].is_some());
        Ok(wanted.map(|index| skus[index].clone()).collect())
    }

    /// Those of the SKUs that have not been loaded since Redis started.
    pub async fn not_loaded_among(&self, skus: &[String]) -> Result<Vec<String>> {
        let epochs: Vec<Option<String>> = self.stock_field(skus, "epoch").await?;
        let missing = skus
            .iter()
            .zip(epochs)
            .filter(|(_, epoch)| !self.is_this_epoch(epoch.as_deref()));
        Ok(missing.map(|(sku, _)| sku.clone()).collect())
    }

    /// The latest version of which Redis has anything.
    pub async fn stock_versions(&self, skus: &[String]) -> Result<Vec<Option<Version>>> {
        let counted: Vec<Option<i64>> = self.stock_field(skus, "version").await?;
        let termed: Vec<Option<i64>> = self.stock_field(skus, "terms_version").await?;
        let both = counted.into_iter().zip(termed);
        Ok(both.map(|(a, b)| a.max(b).map(Version)).collect())
    }

    pub async fn terms(&self, skus: &[String]) -> Result<Vec<Option<Terms>>> {
        let all: Vec<Option<String>> = self.stock_field(skus, "terms").await?;
        let read = |json: Option<String>| serde_json::from_str(&json?).ok();
        Ok(all.into_iter().map(read).collect())
    }

    /// Stops the sale of these SKUs for so long, whatever their terms say.
    pub async fn halt(&self, skus: &[String], term: Duration) -> Result<()> {
        if skus.is_empty() {
            return Ok(());
        }
        let until = (self.now().await? + term).timestamp_millis();
        let mut writes = redis::pipe();
        for sku in skus {
            writes.hset(self.key(&format!("stock:{sku}")), "halted_until", until);
        }
        Ok(writes.exec_async(&mut self.link()).await?)
    }

    /// Returns its digest. The showings of one hall thus share one copy.
    pub async fn store_seat_list(&self, list: &SeatList) -> Result<String> {
        if list.seats.is_empty() {
            return Ok(String::new());
        }
        let json = serde_json::to_string(list)?;
        let digest = hex::encode(&sha256(&json)[..12]);
        let key = self.key(&format!("layout:{digest}"));
        let () = self.link().set_ex(key, json, SEAT_LIST_LIFE_SECS).await?;
        Ok(digest)
    }

    /// A list that is gone makes its SKU count as not loaded.
    pub async fn seat_list(&self, sku: &str, digest: &str) -> Result<Guarded<SeatList>> {
        if digest.is_empty() {
            return Ok(Guarded::Answer(SeatList::default()));
        }
        let key = self.key(&format!("layout:{digest}"));
        let json: Option<String> = self.link().get(key).await?;
        Ok(match json {
            Some(json) => Guarded::Answer(serde_json::from_str(&json)?),
            None => Guarded::NotLoaded(vec![sku.into()]),
        })
    }

    async fn stock_field<T: FromRedisValue>(&self, skus: &[String], field: &str) -> Result<Vec<T>> {
        // The client refuses an empty pipeline.
        if skus.is_empty() {
            return Ok(Vec::new());
        }
        let mut reads = redis::pipe();
        for sku in skus {
            reads.hget(self.key(&format!("stock:{sku}")), field);
        }
        Ok(reads.query_async(&mut self.link()).await?)
    }

    /// Forgets a SKU's stock. Its claims stay, since they belong to holds.
    pub async fn unload(&self, sku: &str) -> Result<()> {
        let key = |kind: &str| self.key(&format!("{kind}:{sku}"));
        let mut keys = Vec::from(["stock", "seats", "bought"].map(key));
        let is_claimed: bool = self.link().exists(key("claims")).await?;
        if !is_claimed {
            keys.push(key("changes"));
        }
        redis::pipe()
            .atomic()
            .unlink(&keys)
            .srem(self.key(LOADED_SKUS), sku)
            .exec_async(&mut self.link())
            .await?;
        Ok(())
    }
}
