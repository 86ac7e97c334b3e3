//! Redis locks that lapse unless they are renewed.
//!
//! They keep rivals out and show who is working. PostgreSQL has the last word.

use std::{collections::HashMap, sync::LazyLock, time::Duration};

use chrono::TimeDelta;
use redis::{AsyncCommands, Script};
use serde::Serialize;
use waypost_shared::status;

use super::{
    Result,
    redis::{Redis, instant},
};

/// How long a lock or a lease lasts unless it is renewed.
pub const TERM: Duration = Duration::from_secs(10);

const MOST_LISTED: usize = 200;

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lock.lua")));

#[derive(Clone)]
pub struct Lock {
    pub redis: Redis,
    pub name: String,
    pub owner: String,
    /// What waits behind it, for the console.
    pub waiting: &'static str,
}

/// A request to `lock.lua`.
#[derive(Serialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Action<'a> {
    Take {
        owner: &'a str,
        term_ms: u128,
        progress: &'a str,
        waiting: &'a str,
    },
    Renew {
        owner: &'a str,
        term_ms: u128,
        progress: &'a str,
    },
    Release {
        owner: &'a str,
    },
    Break,
    Forget,
}

impl Lock {
    /// Whether it is now ours.
    pub async fn take(&self, progress: &str) -> Result<bool> {
        let take = Action::Take {
            owner: &self.owner,
            term_ms: TERM.as_millis(),
            progress,
            waiting: self.waiting,
        };
        self.is_ours_after(take).await
    }

    /// False if the lock lapsed or was taken away.
    pub async fn renew(&self, progress: &str) -> Result<bool> {
        let renew = Action::Renew {
            owner: &self.owner,
            term_ms: TERM.as_millis(),
            progress,
        };
        self.is_ours_after(renew).await
    }

    /// A failure is only logged, since the lock lapses by itself.
    pub async fn release(&self) {
        let release = Action::Release { owner: &self.owner };
        if let Err(error) = run(&self.redis, &self.name, release).await {
            tracing::debug!(lock = self.name, %error, "left to lapse");
        }
    }

    async fn is_ours_after(&self, action: Action<'_>) -> Result<bool> {
        let owner = run(&self.redis, &self.name, action).await?;
        Ok(owner.as_ref() == Some(&self.owner))
    }
}

/// Returns the lock's owner.
async fn run(redis: &Redis, name: &str, action: Action<'_>) -> Result<Option<String>> {
    let mut link = redis.link().await?;
    let owner: String = SCRIPT
        .key(key(redis, name))
        .key(listing_key(redis))
        .arg(name)
        .arg(serde_json::to_string(&action)?)
        .invoke_async(&mut link)
        .await?;
    Ok((!owner.is_empty()).then_some(owner))
}

fn key(redis: &Redis, name: &str) -> String {
    redis.key(&format!("lock:{name}"))
}

fn listing_key(redis: &Redis) -> String {
    redis.key("locks")
}

pub async fn owner(redis: &Redis, name: &str) -> Result<Option<String>> {
    let mut link = redis.link().await?;
    Ok(link.hget(key(redis, name), "owner").await?)
}

/// Takes a lock away from whoever has it, and returns who that was.
pub async fn force_release(redis: &Redis, name: &str) -> Result<Option<String>> {
    run(redis, name, Action::Break).await
}

/// Up to 200 of the locks held now, oldest first.
pub async fn list(redis: &Redis) -> Result<Vec<status::Lock>> {
    let mut link = redis.link().await?;
    let names: Vec<String> = link
        .srandmember_multiple(listing_key(redis), MOST_LISTED as isize)
        .await?;
    let now = link.now().await?;

    let mut locks = Vec::new();
    for name in names {
        let key = key(redis, &name);
        let (mut fields, millis_left): (HashMap<String, String>, i64) = redis::pipe()
            .hgetall(&key)
            .pttl(&key)
            .query_async(&mut link)
            .await?;
        if fields.is_empty() {
            run(redis, &name, Action::Forget).await?;
            continue;
        }

        let mut field = |name| fields.remove(name).unwrap_or_default();
        let since_secs: i64 = field("since").parse().unwrap_or_default();
        locks.push(status::Lock {
            name,
            owner: field("owner"),
            since: instant(since_secs * 1000),
            expires_at: now + TimeDelta::milliseconds(millis_left),
            progress: field("progress"),
            waiting: field("waiting"),
        });
    }
    locks.sort_by(|a, b| a.since.cmp(&b.since).then_with(|| a.name.cmp(&b.name)));
    Ok(locks)
}
