//! Redis locks with a lease. They keep rivals out and show who is working; PostgreSQL has the last word.

use std::{collections::HashMap, sync::LazyLock, time::Duration};

use redis::{AsyncCommands, Script};
use waypost_shared::status;

use super::{
    Result,
    redis::{Redis, instant},
};

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lock.lua")));

pub struct Lock {
    pub redis: Redis,
    pub name: String,
    pub owner: String,
    pub lease: Duration,
    /// What waits behind it, for the console.
    pub waiting: &'static str,
}

impl Lock {
    /// Whether it is now ours.
    pub async fn take(&self, progress: &str) -> Result<bool> {
        self.act("take", progress).await
    }

    /// False if the lease ran out or was broken.
    pub async fn renew(&self, progress: &str) -> Result<bool> {
        self.act("renew", progress).await
    }

    /// A failure is only logged, since the lease ends by itself.
    pub async fn release(&self) {
        if let Err(error) = self.act("release", "").await {
            tracing::debug!(lock = self.name, %error, "left to lapse");
        }
    }

    async fn act(&self, action: &str, progress: &str) -> Result<bool> {
        let details = (
            &self.owner,
            self.lease.as_millis() as u64,
            progress,
            self.waiting,
        );
        Ok(run(&self.redis, action, &self.name, details).await? == self.owner)
    }
}

async fn run(
    redis: &Redis,
    action: &str,
    name: &str,
    details: impl redis::ToRedisArgs,
) -> Result<String> {
    let mut call = SCRIPT.key(key(redis, name));
    Ok(call
        .key(redis.key("locks"))
        .arg(action)
        .arg(name)
        .arg(details)
        .invoke_async(&mut redis.link().await?)
        .await?)
}

fn key(redis: &Redis, name: &str) -> String {
    redis.key(&format!("lock:{name}"))
}

pub async fn owner(redis: &Redis, name: &str) -> Result<Option<String>> {
    Ok(redis.link().await?.hget(key(redis, name), "owner").await?)
}

/// Takes a lock away from whoever has it, and returns who that was.
pub async fn force_release(redis: &Redis, name: &str) -> Result<Option<String>> {
    Ok(Some(run(redis, "break", name, "").await?).filter(|owner| !owner.is_empty()))
}

/// Up to 200 of the locks held now, oldest first.
pub async fn list(redis: &Redis) -> Result<Vec<status::Lock>> {
    let mut link = redis.link().await?;
    let names: Vec<String> = link.srandmember_multiple(redis.key("locks"), 200).await?;
    let now = link.now().await?;
    let mut locks = Vec::new();
    for name in names {
        let key = key(redis, &name);
        let (mut fields, left): (HashMap<String, String>, i64) = redis::pipe()
            .hgetall(&key)
            .pttl(&key)
            .query_async(&mut link)
            .await?;
        if fields.is_empty() {
            run(redis, "forget", &name, "").await?;
            continue;
        }
        let mut field = |name| fields.remove(name).unwrap_or_default();
        locks.push(status::Lock {
            owner: field("owner"),
            since: instant(field("since").parse::<i64>().unwrap_or_default() * 1000),
            expires_at: now + chrono::Duration::milliseconds(left),
            progress: field("progress"),
            waiting: field("waiting"),
            name,
        });
    }
    locks.sort_by(|a, b| (a.since, &a.name).cmp(&(b.since, &b.name)));
    Ok(locks)
}
