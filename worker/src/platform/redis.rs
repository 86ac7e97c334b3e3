//! Connections to Redis that know which run of the server they reach.

use std::{
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use chrono::DateTime;
use futures_util::TryStreamExt;
use redis::{
    AsyncCommands, AsyncConnectionConfig, Cmd, FromRedisValue, InfoDict, Pipeline, RedisError,
    RedisFuture, ScanOptions, Script, TlsMode, Value,
    aio::{ConnectionLike, MultiplexedConnection},
    sentinel::{Sentinel, SentinelNodeConnectionInfo},
};
use tokio::sync::Mutex;
use waypost_shared::{Instant, ids::Namespace, sentinel::SentinelUrl};

use super::{
    Dependency, Error, Result,
    settings::{Settings, required},
};

const RESPONSE_TIMEOUT: Duration = Duration::from_secs(4);
/// After a failed connection, callers get the same error for this long, and do not queue to retry.
const RECONNECT_PAUSE: Duration = Duration::from_millis(200);

static WRITE_WHEN_FULL: LazyLock<Script> =
    LazyLock::new(|| Script::new("#!lua flags=allow-oom\nreturn redis.call(unpack(ARGV))"));

#[derive(Clone)]
pub struct Redis {
    client: Option<Arc<redis::Client>>,
    /// With Sentinels, `client` only lends its credentials to whichever server they name.
    sentinels: Option<Arc<SentinelUrl>>,
    namespace: Namespace,
    current: Arc<Mutex<Current>>,
}

enum Current {
    None,
    Up(Link),
    Down(Error, std::time::Instant),
}

/// One connection. It never reconnects, so `epoch` is true of every command sent through it.
#[derive(Clone)]
pub struct Link {
    connection: MultiplexedConnection,
    broken: Arc<AtomicBool>,
    address: Arc<str>,
    /// Changes whenever writes may have been lost: on a restart, and when a replica is promoted.
    pub epoch: Arc<str>,
}

impl Redis {
    pub fn new(settings: &Settings) -> Result<Self> {
        let open = |url| {
            let wrong =
                |error| Error::setting("redis_url", format!("{error}; expected redis://host:port"));
            redis::Client::open(url).map_err(wrong)
        };
        let url = required("redis_url", &settings.redis_url, "").ok();
        let sentinels = url.and_then(SentinelUrl::parse).map(Arc::new);
        let node_url = sentinels.as_ref().map(|url| url.node.as_str()).or(url);
        let client = node_url.map(open).transpose()?.map(Arc::new);
        Ok(Self {
            client,
            sentinels,
            namespace: settings.namespace.clone(),
            current: Arc::new(Mutex::new(Current::None)),
        })
    }

    /// The same server over another connection, for blocking commands.
    pub fn separate(&self) -> Self {
        Self {
            current: Arc::new(Mutex::new(Current::None)),
            ..self.clone()
        }
    }

    pub fn key(&self, name: &str) -> String {
        format!("{}:{name}", self.namespace)
    }

    pub async fn link(&self) -> Result<Link> {
        let mut current = self.current.lock().await;
        match &*current {
            Current::Up(link) if !link.broken.load(Ordering::Relaxed) => return Ok(link.clone()),
            Current::Down(error, at) if at.elapsed() < RECONNECT_PAUSE => return Err(error.clone()),
            _ => {}
        }
        // Connecting is rare and its future is large, so it is kept out of every caller's.
        let connected = Box::pin(self.connect()).await;
        *current = match &connected {
            Ok(link) => Current::Up(link.clone()),
            Err(error) => Current::Down(error.clone(), std::time::Instant::now()),
        };
        connected
    }

    /// A link whose epoch was read just now. A proxy may keep a connection open across a failover.
    pub async fn verified_link(&self) -> Result<Link> {
        let mut link = self.link().await?;
        if epoch(&mut link).await? != link.epoch {
            link.broken.store(true, Ordering::Relaxed);
            link = self.link().await?;
        }
        Ok(link)
    }

    /// Leaves a server that the Sentinels no longer name, even while it still takes writes.
    pub async fn follow_failover(&self) -> Result<()> {
        let link = self.link().await?;
        // While the Sentinels are silent, the server in use is the best that is known.
        let Ok(master) = Box::pin(self.master()).await else {
            return Ok(());
        };
        if master.get_connection_info().addr().to_string() != *link.address {
            link.broken.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Whether it falls to this worker to do something that one worker does each `period`.
    pub async fn take_turn(&self, name: &str, period: Duration) -> Result<bool> {
        let millis = period.as_millis().to_string();
        let set = ["SET", &self.key(name), "1", "NX", "PX", &millis];
        self.link().await?.write_even_if_full(&set).await
    }

    /// The namespace's keys whose names, after its prefix, match a pattern of `SCAN`'s.
    pub async fn keys(&self, pattern: &str) -> Result<Vec<String>> {
        let mut link = self.link().await?;
        let options = ScanOptions::default()
            .with_pattern(self.key(pattern))
            .with_count(1000);
        Ok(link.scan_options(options).await?.try_collect().await?)
    }

    /// Fails unless Redis would run a script that writes, as a full or read-only one would not.
    pub async fn rehearse_write(&self) -> Result<()> {
        redis::cmd("EVAL")
            .arg("return redis.call('SET', KEYS[1], 1, 'PX', 1000)")
            .arg(1)
            .arg(self.key("probe"))
            .exec_async(&mut self.link().await?)
            .await?;
        Ok(())
    }

    /// A warning if Redis may throw keys away to save memory, or will not say.
    pub async fn eviction_warning(&self) -> Result<Option<String>> {
        // Managed services refuse CONFIG, and so does a user without @admin.
        let mut link = self.link().await?;
        let memory: InfoDict = redis::cmd("INFO")
            .arg("memory")
            .query_async(&mut link)
            .await?;
        let finding = match memory.get::<String>("maxmemory_policy").as_deref() {
            Some("noeviction") => return Ok(None),
            Some(policy) => format!("Redis's eviction policy is {policy}"),
            None => "Redis will not say its eviction policy".into(),
        };
        Ok(Some(format!("{finding}, so it may drop holds and locks")))
    }

    async fn master(&self) -> Result<redis::Client> {
        let unset = || {
            Error::setting(
                "redis_url",
                "it is not set; expected something like redis://host:6379",
            )
        };
        let client = self.client.as_deref().cloned().ok_or_else(unset)?;
        let Some(url) = &self.sentinels else {
            return Ok(client);
        };
        let mut node = SentinelNodeConnectionInfo::default()
            .set_redis_connection_info(client.get_connection_info().redis_settings().clone());
        if url.node.starts_with("rediss") {
            node = node.set_tls_mode(TlsMode::Secure);
        }
        let mut sentinels = Sentinel::build(url.sentinels.iter().map(String::as_str).collect())?;
        let asking = sentinels.async_master_for(&url.master, Some(&node));
        match tokio::time::timeout(RESPONSE_TIMEOUT, asking).await {
            Ok(master) => Ok(master?),
            Err(_) => Err(
                Error::outage("Redis (WAYPOST_REDIS_URL): its Sentinels do not answer")
                    .at(Dependency::Redis),
            ),
        }
    }

    async fn connect(&self) -> Result<Link> {
        let client = self.master().await?;
        let address = client.get_connection_info().addr().to_string();
        let config = AsyncConnectionConfig::new()
            .set_response_timeout(Some(RESPONSE_TIMEOUT))
            .set_connection_timeout(Some(Duration::from_secs(2)));
        let mut connection = client
            .get_multiplexed_async_connection_with_config(&config)
            .await
            .map_err(|error| {
                let message = format!("Redis (WAYPOST_REDIS_URL) at {address}: {error}");
                Error::outage(message)
                    .at(Dependency::Redis)
                    .caused_by(error)
            })?;
        Ok(Link {
            epoch: epoch(&mut connection).await?,
            connection,
            broken: Arc::default(),
            address: address.into(),
        })
    }
}

async fn epoch(connection: &mut impl ConnectionLike) -> Result<Arc<str>> {
    let info: InfoDict = redis::cmd("INFO").query_async(connection).await?;
    let id = |name| {
        info.get::<String>(name)
            .unwrap_or_default()
            .chars()
            .take(12)
            .collect::<String>()
    };
    Ok(format!("{}{}", id("run_id"), id("master_replid")).into())
}

impl Link {
    /// Redis's clock, which all workers and consoles share.
    pub async fn now(&mut self) -> Result<Instant> {
        let (seconds, micros): (i64, i64) = redis::cmd("TIME").query_async(self).await?;
        Ok(instant(seconds * 1000 + micros / 1000))
    }

    /// Runs one small write, which Redis allows even at its `maxmemory`. That is how workers can
    /// still say that it is full.
    pub async fn write_even_if_full<T: FromRedisValue>(&mut self, command: &[&str]) -> Result<T> {
        Ok(WRITE_WHEN_FULL.arg(command).invoke_async(self).await?)
    }

    /// Gives the connection up if the error shows that it, or its server, is of no further use.
    fn note(&self, error: &RedisError) {
        let was_demoted = error.code() == Some("READONLY");
        if error.is_io_error() || error.is_unrecoverable_error() || was_demoted {
            self.broken.store(true, Ordering::Relaxed);
        }
    }
}

pub fn instant(millis: i64) -> Instant {
    DateTime::from_timestamp_millis(millis).unwrap_or_default()
}

impl ConnectionLike for Link {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        Box::pin(async move {
            let reply = self.connection.req_packed_command(command).await;
            reply
                .and_then(Value::extract_error)
                .inspect_err(|error| self.note(error))
        })
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        all: &'a Pipeline,
        skip: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        Box::pin(async move {
            let replies = self.connection.req_packed_commands(all, skip, count).await;
            replies.inspect_err(|error| self.note(error))
        })
    }

    fn get_db(&self) -> i64 {
        self.connection.get_db()
    }
}
