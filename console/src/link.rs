//! The console's one door: summaries over pub/sub, and commands on streams.

use std::{sync::Arc, time::Duration};

use futures_util::StreamExt;
use redis::{
    AsyncCommands, AsyncConnectionConfig, RedisError,
    aio::MultiplexedConnection,
    sentinel::{Sentinel, SentinelNodeConnectionInfo},
    streams::StreamMaxlen,
};
use serde_json::Value;
use tokio::{sync::Mutex, time::timeout};
use uuid::Uuid;
use waypost_shared::{
    Instant, PROTOCOL,
    command::{Command, Failure, Lane, Permission, Reply, Request},
    ids::Namespace,
    keys,
    sentinel::SentinelUrl,
    status::{SILENCE_SECS, Summary},
};

const REDIS_TIMEOUT: Duration = Duration::from_secs(3);
/// Pub/sub may drop a reply, so a command that has gone unanswered this long is sent again under the same id.
const RESEND_AFTER: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, thiserror::Error)]
pub enum LinkError {
    #[error("Redis (WAYPOST_REDIS_URL) is unreachable: {0}")]
    Unreachable(String),
    #[error("{0}")]
    NoWorker(String),
    #[error("no answer within {0} seconds, so the outcome is unknown")]
    TimedOut(u64),
    #[error("{}", .0.message)]
    Failed(Failure),
}

impl LinkError {
    pub fn unreadable(error: serde_json::Error) -> Self {
        let message =
            format!("this console cannot read the worker's reply ({error}); upgrade waypost");
        Self::Failed(Failure {
            code: "version_mismatch".into(),
            message,
            refused: false,
        })
    }
}

#[derive(Clone)]
pub struct Link {
    client: redis::Client,
    /// With Sentinels, `client` only lends its credentials to whichever server they name.
    sentinels: Option<Arc<SentinelUrl>>,
    namespace: Namespace,
    actor: String,
    patience: Duration,
    connection: Arc<Mutex<Option<MultiplexedConnection>>>,
}

impl Link {
    pub fn new(
        url: &str,
        namespace: Namespace,
        actor: String,
        patience: Duration,
    ) -> Result<Self, String> {
        let sentinels = SentinelUrl::parse(url).map(Arc::new);
        let client = redis::Client::open(sentinels.as_ref().map_or(url, |url| &url.node)).map_err(
            |error| {
                format!(
                    "setting redis_url (WAYPOST_REDIS_URL): {error}; expected redis://host:port"
                )
            },
        )?;
        Ok(Self {
            client,
            sentinels,
            namespace,
            actor,
            patience,
            connection: Arc::default(),
        })
    }

    fn failed(&self, error: &RedisError) -> LinkError {
        if error.code() == Some("NOPERM") {
            let message = "this Redis user does not have the permission for that".into();
            return LinkError::Failed(Failure {
                code: "forbidden".into(),
                message,
                refused: true,
            });
        }
        let place = self.sentinels.as_ref().map_or_else(
            || self.client.get_connection_info().addr().to_string(),
            |url| format!("master {}", url.master),
        );
        LinkError::Unreachable(format!("{place}: {error}"))
    }

    async fn master(&self) -> Result<redis::Client, RedisError> {
        let Some(url) = &self.sentinels else {
            return Ok(self.client.clone());
        };
        let plain = SentinelNodeConnectionInfo::default()
            .set_redis_connection_info(self.client.get_connection_info().redis_settings().clone());
        let node = if url.node.starts_with("rediss") {
            plain.set_tls_mode(redis::TlsMode::Secure)
        } else {
            plain
        };
        Sentinel::build(url.sentinels.clone())?
            .async_master_for(&url.master, Some(&node))
            .await
    }

    /// Runs commands on the shared connection, and drops it if they fail so that the next call reconnects.
    async fn with<T, F>(
        &self,
        commands: impl FnOnce(MultiplexedConnection) -> F,
    ) -> Result<T, LinkError>
    where
        F: Future<Output = Result<T, RedisError>>,
    {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(REDIS_TIMEOUT))
            .set_response_timeout(Some(REDIS_TIMEOUT));
        let kept = self.connection.lock().await.clone();
        let connection = match kept {
            Some(connection) => connection,
            None => async {
                self.master()
                    .await?
                    .get_multiplexed_async_connection_with_config(&config)
                    .await
            }
            .await
            .map_err(|error| self.failed(&error))?,
        };
        let result = commands(connection.clone()).await;
        *self.connection.lock().await = result.is_ok().then_some(connection);
        result.map_err(|error| self.failed(&error))
    }

    pub async fn subscribe(&self, channel: &str) -> Result<redis::aio::PubSubStream, LinkError> {
        let subscribe = async {
            let mut pubsub = self.master().await?.get_async_pubsub().await?;
            pubsub
                .subscribe(channel)
                .await
                .map(|()| pubsub.into_on_message())
        };
        let subscribed = timeout(REDIS_TIMEOUT, subscribe)
            .await
            .map_err(|_| LinkError::Unreachable("no answer".into()))?;
        subscribed.map_err(|error| self.failed(&error))
    }

    pub fn summary_channel(&self) -> String {
        keys::summary(&self.namespace)
    }

    /// The latest stored summary, and Redis's clock to tell its age by.
    pub async fn latest(&self) -> Result<(Option<Summary>, Instant), LinkError> {
        let mut read = redis::pipe();
        read.get(self.summary_channel()).cmd("TIME");
        let (json, (seconds, micros)): (Option<String>, (i64, i64)) = self
            .with(|mut redis| async move { read.query_async(&mut redis).await })
            .await?;
        let summary = json
            .map(|json| serde_json::from_str(&json))
            .transpose()
            .map_err(LinkError::unreadable)?;
        Ok((
            summary,
            Instant::from_timestamp_micros(seconds * 1_000_000 + micros).unwrap_or_default(),
        ))
    }

    /// The highest permission whose stream Redis lets this user touch.
    pub async fn permission(&self) -> Result<Permission, LinkError> {
        for level in [Permission::Operate, Permission::Support] {
            let key = keys::commands(&self.namespace, level, Lane::General);
            match self
                .with(|mut redis| async move { redis.xlen::<_, u64>(key).await })
                .await
            {
                Err(LinkError::Failed(_)) => {}
                other => return other.map(|_| level),
            }
        }
        Ok(Permission::View)
    }

    /// Says at once that nobody would answer, where waiting would only end in a timeout.
    async fn expect_worker(&self, lane: Lane) -> Result<(), LinkError> {
        let (summary, now) = self.latest().await?;
        let workers = summary
            .filter(|summary| (now - summary.at).num_seconds() < SILENCE_SECS)
            .map(|summary| summary.workers)
            .unwrap_or_default();
        if workers.is_empty() {
            return Err(LinkError::NoWorker(format!(
                "no worker is running in namespace {}; start one with `waypost-worker run`",
                self.namespace
            )));
        }
        let has_role = lane == Lane::General
            || workers
                .iter()
                .flat_map(|worker| &worker.roles)
                .any(|role| role == lane.as_str());
        has_role
            .then_some(())
            .ok_or_else(|| LinkError::NoWorker(format!("no worker has the {lane} role")))
    }

    pub async fn ask(
        &self,
        command: &Command,
        reason: Option<&str>,
        mut progress: impl FnMut(String),
    ) -> Result<Value, LinkError> {
        self.expect_worker(command.lane()).await?;
        let (id, level, started) = (
            Uuid::now_v7(),
            command.permission(),
            std::time::Instant::now(),
        );
        let (stream, channel) = (
            keys::commands(&self.namespace, level, command.lane()),
            keys::replies(&self.namespace, level, id),
        );
        let mut replies = self.subscribe(&channel).await?;
        let (mut resend, mut sent) = (true, false);
        while let Some(left) = self.patience.checked_sub(started.elapsed()) {
            if resend {
                let (is_change, command) = (
                    command.is_change(),
                    serde_json::to_value(command).map_err(LinkError::unreadable)?,
                );
                let request = Request {
                    id,
                    protocol: PROTOCOL,
                    timeout_ms: left.as_millis() as u64,
                    actor: self.actor.clone(),
                    reason: reason.map(String::from),
                    command,
                };
                let (stream, fields) = (
                    &stream,
                    [(
                        "request",
                        serde_json::to_string(&request).map_err(LinkError::unreadable)?,
                    )],
                );
                match self
                    .with(|mut redis| async move {
                        redis
                            .xadd_maxlen::<_, _, _, _, ()>(
                                stream,
                                StreamMaxlen::Approx(1000),
                                "*",
                                &fields,
                            )
                            .await
                    })
                    .await
                {
                    // Once it may have been taken, an outage no longer means that nothing happened.
                    Err(error)
                        if !sent && (!is_change || matches!(error, LinkError::Failed(_))) =>
                    {
                        return Err(error);
                    }
                    _ => sent = true,
                }
            }
            match timeout(left.min(RESEND_AFTER), replies.next()).await {
                Ok(Some(message)) => {
                    match serde_json::from_slice(message.get_payload_bytes())
                        .map_err(LinkError::unreadable)?
                    {
                        Reply::Done(value) => return Ok(value),
                        Reply::Failed(failure) => return Err(LinkError::Failed(failure)),
                        Reply::Progress(stage) => {
                            resend = false;
                            progress(stage);
                        }
                    }
                }
                Ok(None) => {
                    tokio::time::sleep(Duration::from_millis(500)).await;
                    replies = self.subscribe(&channel).await.unwrap_or(replies);
                    resend = true;
                }
                Err(_) if command.is_change() => resend = true,
                Err(_) => {
                    self.expect_worker(command.lane()).await?;
                    resend = true;
                }
            }
        }
        Err(LinkError::TimedOut(self.patience.as_secs()))
    }
}
