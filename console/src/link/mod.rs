//! The console's one door: summaries over pub/sub, and commands on streams.

mod absence;
mod error;
mod subscriber;

use std::{sync::Arc, time::Duration};

use redis::{
    AsyncCommands, AsyncConnectionConfig, Cmd, RedisError,
    aio::{MultiplexedConnection, PubSubStream},
    sentinel::{Sentinel, SentinelNodeConnectionInfo},
    streams::StreamMaxlen,
};
use serde_json::Value;
use tokio::sync::Mutex;
use uuid::Uuid;
use waypost_shared::{
    Instant, PROTOCOL,
    command::{Command, Lane, Permission, Reply, Request},
    ids::Namespace,
    keys,
    sentinel::SentinelUrl,
    status::{SILENCE_SECS, Summary, Worker},
};

pub use self::error::LinkError;
use self::subscriber::{Heard, Subscriber};

const REDIS_TIMEOUT: Duration = Duration::from_secs(3);
/// Pub/sub may drop a reply, so a command that has gone unanswered this long is sent again under
/// the same id.
const RESEND_AFTER: Duration = Duration::from_secs(5);
const RESUBSCRIBE_AFTER: Duration = Duration::from_millis(500);
const RESEND_TO_ANOTHER: Duration = Duration::from_millis(100);
/// About how many commands a stream keeps.
const STREAM_LENGTH: usize = 1000;

/// The way to the workers of one namespace. Clones share a connection.
#[derive(Clone)]
pub struct Link {
    client: redis::Client,
    /// With Sentinels, `client` only lends its credentials to whichever server they name.
    sentinels: Option<Arc<SentinelUrl>>,
    namespace: Namespace,
    actor: String,
    /// How long to wait for the answer to a command.
    patience: Duration,
    connection: Arc<Mutex<Option<MultiplexedConnection>>>,
    /// Connections that have had their reply, and can wait for another.
    idle: Arc<Mutex<Vec<Subscriber>>>,
}

/// A command, and what goes with it.
#[derive(Debug, Clone, PartialEq)]
pub struct Ask {
    pub command: Command,
    pub reason: Option<String>,
    /// Lets a worker give the answer that it has made for another console this lately.
    pub max_age: Option<Duration>,
}

#[derive(Debug, Clone)]
pub struct Answer {
    pub value: Value,
    /// How old it was as the worker sent it.
    pub age: Duration,
}

impl From<Command> for Ask {
    fn from(command: Command) -> Self {
        Self {
            command,
            reason: None,
            max_age: None,
        }
    }
}

impl From<Value> for Answer {
    fn from(value: Value) -> Self {
        let age = Duration::ZERO;
        Self { value, age }
    }
}

impl Link {
    /// Checks the URL. Nothing connects until the link is first used.
    pub fn new(
        url: &str,
        namespace: Namespace,
        actor: String,
        patience: Duration,
    ) -> Result<Self, String> {
        let sentinels = SentinelUrl::parse(url).map(Arc::new);
        let node = sentinels.as_ref().map_or(url, |url| &url.node);
        let client = redis::Client::open(node).map_err(|error| {
            format!("setting redis_url (WAYPOST_REDIS_URL): {error}; expected redis://host:port")
        })?;
        Ok(Self {
            client,
            sentinels,
            namespace,
            actor,
            patience,
            connection: Arc::default(),
            idle: Arc::default(),
        })
    }

    pub fn namespace(&self) -> &Namespace {
        &self.namespace
    }

    /// Sends a command and waits for its answer. `progress` is told each stage that the worker
    /// reports.
    pub async fn ask(
        &self,
        command: &Command,
        reason: Option<&str>,
        progress: impl FnMut(String),
    ) -> Result<Value, LinkError> {
        let ask = Ask {
            reason: reason.map(String::from),
            ..command.clone().into()
        };
        Ok(self.answer(&ask, progress).await?.value)
    }

    /// As [`Self::ask`]. One who allows an older answer is polling, and so knows of the workers.
    pub async fn answer(
        &self,
        ask: &Ask,
        progress: impl FnMut(String),
    ) -> Result<Answer, LinkError> {
        if ask.max_age.is_none() || ask.command.lane() != Lane::General {
            self.expect_worker(ask.command.lane()).await?;
        }
        match (&ask.command, self.exchange(ask, progress).await) {
            (Command::Status, Err(refusal @ LinkError::Full(_))) => {
                let summary = self.status_while_full(refusal).await?;
                let value = serde_json::to_value(summary).map_err(LinkError::unreadable)?;
                Ok(value.into())
            }
            (_, answer) => answer,
        }
    }

    async fn exchange(
        &self,
        ask: &Ask,
        mut progress: impl FnMut(String),
    ) -> Result<Answer, LinkError> {
        let command = &ask.command;
        let id = Uuid::now_v7();
        let started = std::time::Instant::now();

        // Pub/sub keeps nothing, so the subscription must be there before the command is sent.
        let channel = keys::replies(&self.namespace, command.permission(), id);
        let mut replies = self.subscribe_again(&channel).await?;

        let mut turn = Turn::Send;
        while let Some(time_left) = self.patience.checked_sub(started.elapsed()) {
            if turn != Turn::Listen
                && let Err(error) = self.send(id, ask, time_left).await
                && turn.gives_up(command, &error)
            {
                return Err(error);
            }

            turn = match replies.hear(time_left.min(RESEND_AFTER)).await? {
                Heard::Reply(Reply::Done(value)) => {
                    self.put_aside(replies);
                    return Ok(value.into());
                }
                Heard::Reply(Reply::Recent { answer, age_ms }) => {
                    self.put_aside(replies);
                    let age = Duration::from_millis(age_ms);
                    return Ok(Answer { value: answer, age });
                }
                Heard::Reply(Reply::Failed(failure)) => {
                    if failure.code != "version_mismatch" || !self.is_mid_upgrade().await {
                        return Err(LinkError::Failed(failure));
                    }
                    // Workers take commands in turn, so one of the other release will get it.
                    tokio::time::sleep(RESEND_TO_ANOTHER).await;
                    Turn::Resend
                }
                Heard::Reply(Reply::Progress(stage)) => {
                    progress(stage);
                    Turn::Listen
                }
                Heard::Disconnection => {
                    tokio::time::sleep(RESUBSCRIBE_AFTER).await;
                    // If this fails, the dead subscription brings the next turn back here.
                    if let Ok(renewed) = self.subscribe(&channel).await {
                        replies = renewed;
                    }
                    Turn::Resend
                }
                Heard::Silence => {
                    // A change may have been made already, which "no worker" would seem to deny.
                    if !command.is_change() {
                        self.expect_worker(command.lane()).await?;
                    }
                    // It may be the subscription that has fallen silent.
                    if let Ok(renewed) = self.subscribe(&channel).await {
                        replies = renewed;
                    }
                    Turn::Resend
                }
            };
        }
        Err(LinkError::TimedOut(self.patience.as_secs()))
    }

    /// Whether workers of more than one release are running.
    async fn is_mid_upgrade(&self) -> bool {
        self.latest().await.is_ok_and(|latest| {
            let workers = latest.live_workers();
            workers.iter().any(|it| it.version != workers[0].version)
        })
    }

    /// Puts a request on the stream of its command's permission and lane.
    async fn send(&self, id: Uuid, ask: &Ask, time_left: Duration) -> Result<(), LinkError> {
        let command = &ask.command;
        let request = Request {
            id,
            protocol: PROTOCOL,
            timeout_ms: time_left.as_millis() as u64,
            actor: self.actor.clone(),
            reason: ask.reason.clone(),
            max_age_ms: ask.max_age.map(|age| age.as_millis() as u64),
            command: serde_json::to_value(command).map_err(LinkError::unreadable)?,
        };
        let json = serde_json::to_string(&request).map_err(LinkError::unreadable)?;

        let stream = keys::commands(&self.namespace, command.permission(), command.lane());
        let length = StreamMaxlen::Approx(STREAM_LENGTH);
        let add = Cmd::xadd_maxlen(stream, length, "*", &[("request", json)]);
        self.with(|mut redis| async move { add.exec_async(&mut redis).await })
            .await
    }

    /// Says at once that nobody would answer, where waiting would only end in a timeout.
    async fn expect_worker(&self, lane: Lane) -> Result<(), LinkError> {
        let latest = self.latest().await?;
        let workers = latest.live_workers();
        if workers.is_empty() {
            return Err(self.why_no_worker(&latest).await);
        }
        let mut roles = workers.iter().flat_map(|worker| &worker.roles);
        if lane != Lane::General && !roles.any(|role| role == lane.as_str()) {
            return Err(LinkError::NoWorker(format!(
                "no worker has the {lane} role"
            )));
        }
        Ok(())
    }

    /// Reads the stored summary.
    pub async fn latest(&self) -> Result<Latest, LinkError> {
        let mut read = redis::pipe();
        read.get(keys::summary(&self.namespace)).cmd("TIME");
        let (json, (seconds, micros)): (Option<String>, (i64, i64)) = self
            .with(|mut redis| async move { read.query_async(&mut redis).await })
            .await?;

        let summary = match json {
            Some(json) => serde_json::from_str(&json)
                .map(Some)
                .map_err(LinkError::unreadable)?,
            None => None,
        };
        let now = Instant::from_timestamp_micros(seconds * 1_000_000 + micros).unwrap_or_default();
        Ok(Latest { summary, now })
    }

    /// Subscribes to the summaries that are published from now on.
    pub async fn summaries(&self) -> Result<PubSubStream, LinkError> {
        let subscriber = self.subscribe(&keys::summary(&self.namespace)).await?;
        Ok(subscriber.messages)
    }

    /// The highest permission whose stream Redis lets this user touch.
    pub async fn permission(&self) -> Result<Permission, LinkError> {
        for level in [Permission::Operate, Permission::Support] {
            let stream = keys::commands(&self.namespace, level, Lane::General);
            let touched = self
                .with(|mut redis| async move { redis.xlen::<_, u64>(stream).await })
                .await;
            match touched {
                Ok(_length) => return Ok(level),
                Err(LinkError::Failed(_forbidden)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(Permission::View)
    }

    /// Runs commands on the shared connection, and drops it if they fail so that the next call
    /// reconnects.
    async fn with<T, F>(
        &self,
        commands: impl FnOnce(MultiplexedConnection) -> F,
    ) -> Result<T, LinkError>
    where
        F: Future<Output = Result<T, RedisError>>,
    {
        // The lock is never held while waiting for Redis, so one slow call does not delay others.
        let kept = self.connection.lock().await.clone();
        let connection = match kept {
            Some(connection) => connection,
            None => self.connect().await.map_err(|error| self.failed(&error))?,
        };
        let result = commands(connection.clone()).await;
        *self.connection.lock().await = result.is_ok().then_some(connection);
        result.map_err(|error| self.failed(&error))
    }

    async fn connect(&self) -> Result<MultiplexedConnection, RedisError> {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(REDIS_TIMEOUT))
            .set_response_timeout(Some(REDIS_TIMEOUT));
        let master = self.master().await?;
        master
            .get_multiplexed_async_connection_with_config(&config)
            .await
    }

    /// The Sentinels are asked each time, since a failover changes their answer.
    async fn master(&self) -> Result<redis::Client, RedisError> {
        let Some(url) = &self.sentinels else {
            return Ok(self.client.clone());
        };
        let login = self.client.get_connection_info().redis_settings().clone();
        let mut node = SentinelNodeConnectionInfo::default().set_redis_connection_info(login);
        if url.node.starts_with("rediss") {
            node = node.set_tls_mode(redis::TlsMode::Secure);
        }
        Sentinel::build(url.sentinels.clone())?
            .async_master_for(&url.master, Some(&node))
            .await
    }

    fn failed(&self, error: &RedisError) -> LinkError {
        let place = match &self.sentinels {
            Some(url) => format!("master {}", url.master),
            None => self.client.get_connection_info().addr().to_string(),
        };
        LinkError::from_redis(error, &place, &self.namespace)
    }
}

/// The stored summary, and Redis's clock to tell its age by.
pub struct Latest {
    pub summary: Option<Summary>,
    pub now: Instant,
}

impl Latest {
    /// A summary may outlive its workers, so an old one vouches for none of them.
    pub fn live_workers(&self) -> &[Worker] {
        match &self.summary {
            Some(summary) if (self.now - summary.at).num_seconds() < SILENCE_SECS => {
                &summary.workers
            }
            _ => &[],
        }
    }
}

/// What [`Link::ask`] does before it next waits for a reply.
#[derive(Clone, Copy, PartialEq)]
enum Turn {
    Send,
    /// The command, or its reply, may have been lost.
    Resend,
    /// A worker has the command and is reporting progress.
    Listen,
}

impl Turn {
    /// Whether a failure to send ends the wait. Once a worker may have taken the command, an
    /// outage no longer means that nothing happened.
    fn gives_up(self, command: &Command, error: &LinkError) -> bool {
        // Redis may have stored the command and failed only to say so, unless it refused it.
        let may_have_changed = command.is_change() && matches!(error, LinkError::Unreachable(_));
        self == Self::Send && !may_have_changed
    }
}

#[cfg(test)]
mod tests {
    use waypost_shared::command::Failure;

    use super::*;

    fn outage() -> LinkError {
        LinkError::Unreachable("no answer".into())
    }

    #[test]
    fn an_outage_ends_a_question_but_not_a_change() {
        assert!(Turn::Send.gives_up(&Command::Status, &outage()));
        assert!(!Turn::Send.gives_up(&Command::Reindex, &outage()));
    }

    #[test]
    fn a_refusal_ends_a_change_only_if_it_was_never_sent() {
        let forbidden = LinkError::Failed(Failure {
            code: "forbidden".into(),
            message: String::new(),
            refused: true,
        });
        assert!(Turn::Send.gives_up(&Command::Reindex, &forbidden));
        assert!(!Turn::Resend.gives_up(&Command::Reindex, &forbidden));
        assert!(!Turn::Resend.gives_up(&Command::Status, &outage()));
    }
}
