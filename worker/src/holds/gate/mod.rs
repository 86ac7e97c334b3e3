//! The state of holds in Redis, and every way to read or change it.
//!
//! Each Lua script has a method here, with a request and a reply in `protocol` or `stock`.
//! `lua/prelude.lua` describes the keys. Nothing in this folder queries PostgreSQL.

mod entry;
mod holders;
mod keys;
mod protocol;
mod stock;

use std::{collections::HashMap, sync::LazyLock};

use redis::Script;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub use self::{
    entry::{JournalEntry, RawEntry},
    holders::Holding,
    keys::RecoveryMarker,
    protocol::*,
    stock::*,
};
use crate::platform::{
    Result,
    redis::{Link, Redis},
};

/// Part of the gate's epoch. Raising it has all that an earlier release left in Redis read again
/// from PostgreSQL. Workers that differ in it would undo each other's work, so it rises only
/// together with the schema's `OLDEST_WORKER`.
const KEY_FORMAT: u8 = 2;

/// The script in the last of these files, after the prelude and the parts that it builds on.
macro_rules! script {
    ($($file:literal),+) => {{
        static SCRIPT: LazyLock<Script> = LazyLock::new(|| {
            Script::new(concat!(
                include_str!("lua/prelude.lua"),
                $(include_str!(concat!("lua/", $file, ".lua"))),+
            ))
        });
        &*SCRIPT
    }};
}

/// One connection to one run of the Redis server. Work that must not straddle a restart, such as
/// a recovery, uses one gate from start to end.
pub struct Gate {
    link: Link,
    prefix: String,
    epoch: String,
}

/// The reply of a script that will not answer from state which Redis may have lost.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Guarded<T> {
    Answer(T),
    /// Live holds have not been brought back since Redis started.
    NotRecovered,
    /// The stock of these SKUs has not been loaded since Redis started.
    NotLoaded(Vec<String>),
    /// So many holds have lapsed that one run could drop only some of their claims.
    Again,
}

/// The reply of a script that mends or settles, and so runs whatever Redis has lost.
#[derive(Deserialize)]
struct Unguarded<T> {
    answer: T,
}

impl Gate {
    pub async fn connect(redis: &Redis) -> Result<Self> {
        Ok(Self::over(redis, redis.link().await?))
    }

    /// A gate whose epoch was read just now, for work that stamps Redis with it.
    pub async fn verified(redis: &Redis) -> Result<Self> {
        Ok(Self::over(redis, redis.verified_link().await?))
    }

    fn over(redis: &Redis, link: Link) -> Self {
        Self {
            epoch: format!("{}/{KEY_FORMAT}", link.epoch),
            link,
            prefix: redis.key(""),
        }
    }

    /// Takes each of these holds, with all of its items or none.
    pub async fn take(&self, request: &TakeRequest) -> Result<Vec<Guarded<TakeReply>>> {
        self.run(script!("claims", "rules", "take"), request).await
    }

    /// Changes a live hold.
    pub async fn change(&self, request: &ChangeRequest<'_>) -> Result<Guarded<ChangeReply>> {
        self.run(script!("claims", "rules", "change"), request)
            .await
    }

    /// Keeps a hold's items while its payment is settled, taking them again if it has lapsed.
    pub async fn pin(&self, request: &PinRequest<'_>) -> Result<Guarded<PinReply>> {
        self.run(script!("claims", "rules", "pin"), request).await
    }

    /// Records expiries, and finds abandoned pins.
    pub async fn sweep(&self, request: &SweepRequest) -> Result<Guarded<SweepReply>> {
        self.run(script!("claims", "sweep"), request).await
    }

    /// A SKU's stock, and some of the changes to its seats.
    pub async fn look(&self, request: &LookRequest<'_>) -> Result<Guarded<LookReply>> {
        self.run(script!("claims", "rules", "look"), request).await
    }

    /// The units that live holds have, by SKU.
    pub async fn held(&self, request: &HeldRequest<'_>) -> Result<Guarded<HashMap<String, i32>>> {
        self.run(script!("claims", "held"), request).await
    }

    /// Ends an attempt that sold nothing.
    pub async fn unpin(&self, request: &UnpinRequest) -> Result<Done> {
        self.mend(script!("claims", "unpin"), request).await
    }

    /// Hands the pin of an attempt that failed to the sweeper.
    pub async fn give_up(&self, request: &UnpinRequest) -> Result<Done> {
        self.mend(script!("claims", "give_up"), request).await
    }

    /// Turns confirmed holds' claims into sold stock, or cancelled stock into free.
    pub async fn sell(&self, request: &SellRequest) -> Result<Done> {
        self.mend(script!("claims", "counts", "sell"), request)
            .await
    }

    /// Writes SKUs' terms, and returns how many Redis had wrong.
    pub async fn write_terms(&self, request: &[TermsRequest]) -> Result<u64> {
        self.mend(script!("terms"), &request).await
    }

    /// Writes part of a SKU's stock as PostgreSQL had it, keeping whatever later sales have written.
    pub async fn load(&self, request: &LoadRequest<'_>) -> Result<Repair> {
        self.mend(script!("counts", "load"), request).await
    }

    /// Removes part of what a load has left behind, and returns the cursor of the next part.
    pub async fn prune(&self, request: &PruneRequest<'_>) -> Result<String> {
        self.mend(script!("prune"), request).await
    }

    /// Drops one SKU's claims if their sums are wrong. [`Self::restore`] must then bring them back.
    pub async fn recount(&self, request: &SkuRequest<'_>) -> Result<Repair> {
        self.mend(script!("claims", "recount"), request).await
    }

    /// Brings holds into line with their rows, unless Redis knows something newer.
    pub async fn restore(&self, request: &RestoreRequest<'_>) -> Result<RestoreReply> {
        self.mend(script!("claims", "restore"), request).await
    }

    /// Lets buyers in again after a recovery.
    pub async fn open(&self, request: &OpenRequest) -> Result<OpenReply> {
        self.mend(script!("open"), request).await
    }

    async fn mend<T: DeserializeOwned>(
        &self,
        script: &Script,
        request: &(impl Serialize + Sync),
    ) -> Result<T> {
        let reply: Unguarded<T> = self.run(script, request).await?;
        Ok(reply.answer)
    }

    async fn run<T: DeserializeOwned>(
        &self,
        script: &Script,
        request: &(impl Serialize + Sync),
    ) -> Result<T> {
        let reply: String = script
            .arg(&self.prefix)
            .arg(&self.epoch)
            .arg(serde_json::to_string(request)?)
            .invoke_async(&mut self.link())
            .await?;
        Ok(serde_json::from_str(&reply)?)
    }

    /// Another handle on the same connection.
    fn link(&self) -> Link {
        self.link.clone()
    }
}
