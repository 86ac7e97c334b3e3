//! Runs the Lua scripts, first loading from PostgreSQL whatever they find missing.

use std::sync::LazyLock;

use redis::{Script, ToRedisArgs};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::Holds;
use crate::platform::{Error, Result, redis::Link};

macro_rules! scripts {
    ($($name:ident = $file:literal),+) => {$(
        pub static $name: LazyLock<Script> =
            LazyLock::new(|| Script::new(concat!(include_str!("lua/prelude.lua"), include_str!(concat!("lua/", $file)))));
    )+};
}

scripts!(
    AVAILABILITY = "availability.lua",
    CHANGE = "change.lua",
    HELD = "held.lua",
    LOAD = "load.lua",
    OPEN = "open.lua",
    PIN = "pin.lua",
    RECOUNT = "recount.lua",
    RESTORE = "restore.lua",
    SELL = "sell.lua",
    SWEEP = "sweep.lua",
    TAKE = "take.lua",
    UNPIN = "unpin.lua"
);

/// What a script answered: a word for the outcome, and its details.
pub struct Answer {
    pub status: String,
    pub body: String,
}

impl Answer {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(&self.body)?)
    }
}

/// Why one item cannot be had.
#[derive(Serialize, Deserialize)]
pub struct Obstacle {
    #[serde(skip_serializing)]
    pub code: String,
    pub sku_id: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seats: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub free: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<u32>,
}

impl Holds {
    pub(super) fn key(&self, name: &str) -> String {
        self.platform.redis.key(name)
    }

    pub(super) async fn call(
        &self,
        link: &mut Link,
        script: &Script,
        arguments: &(impl ToRedisArgs + Sync),
    ) -> Result<Answer> {
        let mut call = script.arg(self.key(""));
        let (status, body) = call
            .arg(&*link.epoch)
            .arg(arguments)
            .invoke_async(link)
            .await?;
        Ok(Answer { status, body })
    }

    /// Never answers from state that Redis has lost: that is recovered first, or this fails as an outage.
    pub(super) async fn ask(
        &self,
        script: &Script,
        arguments: &(impl ToRedisArgs + Sync),
    ) -> Result<Answer> {
        for _ in 0..5 {
            let answer = self
                .call(&mut self.platform.redis.link().await?, script, arguments)
                .await?;
            match answer.status.as_str() {
                "not_recovered" => self.recover().await?,
                "obstacles" => {
                    let obstacles = answer.json::<Vec<Obstacle>>()?.into_iter();
                    let missing: Vec<_> = obstacles
                        .filter(|o| o.code == "not_loaded")
                        .map(|o| o.sku_id)
                        .collect();
                    if missing.is_empty() {
                        return Ok(answer);
                    }
                    self.load_missing(&missing).await?;
                }
                _ => return Ok(answer),
            }
        }
        Err(Error::outage(
            "Redis keeps losing the stock that is loaded into it; check its memory and eviction policy",
        ))
    }

    /// Waits for this process's turn to load. A crowd does not queue for long behind a server that is down.
    pub(super) async fn loading_turn(&self) -> Result<tokio::sync::MutexGuard<'_, ()>> {
        let turn =
            tokio::time::timeout(std::time::Duration::from_secs(5), self.loading.lock()).await;
        turn.map_err(|_| Error::outage("stock is still being loaded from PostgreSQL"))
    }
}
