//! The state of holds in Redis, and every way to read or change it.
//!
//! Each Lua script has a method here, with a request and a reply in `protocol`. `lua/prelude.lua`
//! describes the keys. Nothing in this folder queries PostgreSQL.

mod entry;
mod keys;
mod protocol;

use std::{collections::HashMap, sync::LazyLock};

use redis::Script;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub use self::{
    entry::{JournalEntry, RawEntry},
    keys::RecoveryMarker,
    protocol::*,
};
use crate::platform::{
    Result,
    redis::{Link, Redis},
};

/// The script in this file, after the prelude that all share.
macro_rules! script {
    ($file:literal) => {{
        static SCRIPT: LazyLock<Script> = LazyLock::new(|| {
            Script::new(concat!(
                include_str!("lua/prelude.lua"),
                include_str!($file)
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
            link,
            prefix: redis.key(""),
        }
    }

    /// Takes all of a hold's items or none.
    pub async fn take(&self, request: &TakeRequest<'_>) -> Result<Guarded<TakeReply>> {
        self.run(script!("lua/take.lua"), request).await
    }

    /// Releases or extends a hold.
    pub async fn change(&self, request: &ChangeRequest<'_>) -> Result<Guarded<ChangeReply>> {
        self.run(script!("lua/change.lua"), request).await
    }

    /// Keeps a hold's items while its payment is settled, taking them again if it has lapsed.
    pub async fn pin(&self, request: &PinRequest<'_>) -> Result<Guarded<PinReply>> {
        self.run(script!("lua/pin.lua"), request).await
    }

    /// Records expiries, and finds abandoned pins.
    pub async fn sweep(&self, request: &SweepRequest) -> Result<Guarded<SweepReply>> {
        self.run(script!("lua/sweep.lua"), request).await
    }

    pub async fn availability(
        &self,
        request: &SkuRequest<'_>,
    ) -> Result<Guarded<AvailabilityReply>> {
        self.run(script!("lua/availability.lua"), request).await
    }

    /// The units that live holds have, by SKU.
    pub async fn held(&self, request: &HeldRequest<'_>) -> Result<Guarded<HashMap<String, i32>>> {
        self.run(script!("lua/held.lua"), request).await
    }

    /// Ends an attempt that sold nothing.
    pub async fn unpin(&self, request: &UnpinRequest) -> Result<Done> {
        self.mend(script!("lua/unpin.lua"), request).await
    }

    /// Hands the pin of an attempt that failed to the sweeper.
    pub async fn give_up(&self, request: &UnpinRequest) -> Result<Done> {
        self.mend(script!("lua/give_up.lua"), request).await
    }

    /// Turns a confirmed hold's claims into sold stock.
    pub async fn sell(&self, request: &SellRequest<'_>) -> Result<Done> {
        self.mend(script!("lua/sell.lua"), request).await
    }

    /// Writes a SKU's stock as PostgreSQL had it, keeping whatever later sales have written.
    pub async fn load(&self, request: &LoadRequest) -> Result<Repair> {
        self.mend(script!("lua/load.lua"), request).await
    }

    /// Adds up one SKU's claims again.
    pub async fn recount(&self, request: &SkuRequest<'_>) -> Result<Repair> {
        self.mend(script!("lua/recount.lua"), request).await
    }

    /// Brings holds into line with their rows, unless Redis knows something newer.
    pub async fn restore(&self, request: &RestoreRequest<'_>) -> Result<RestoreReply> {
        self.mend(script!("lua/restore.lua"), request).await
    }

    /// Lets buyers in again after a recovery.
    pub async fn open(&self, request: &OpenRequest) -> Result<OpenReply> {
        self.mend(script!("lua/open.lua"), request).await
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
            .arg(&*self.link.epoch)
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
