//! The task that takes commands from their Redis streams.
//!
//! Each pair of a permission and a lane has a stream. Redis's access rules decide who may write to
//! which, so the stream that a command came on is the proof of its sender's permission.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use redis::{
    AsyncCommands, ValueType,
    streams::{StreamId, StreamInfoStreamReply, StreamReadOptions, StreamReadReply},
};
use tokio::sync::Semaphore;
use waypost_shared::{
    command::{Lane, Permission},
    keys,
    status::Role,
};

use super::responder::{Envelope, Origin, Responder};
use crate::platform::{
    Platform, Result,
    redis::{Link, Redis},
    settings::Settings,
    task::{Pulse, Step, Task},
};

const GROUP: &str = "workers";
const MOST_RUNNING: u32 = 128;
const MEND_EVERY: Duration = Duration::from_secs(2);
/// An id that is further ahead of Redis's clock than this was not given by Redis.
const CLOCK_SLACK_MS: i64 = 5000;

pub struct CommandStreams {
    /// A connection of its own, since the read blocks it.
    redis: Redis,
    /// By key.
    streams: BTreeMap<String, Origin>,
    responder: Responder,
    /// One permit for each command that is being answered.
    running: Arc<Semaphore>,
    mended_at: Option<Instant>,
}

impl Task for CommandStreams {
    async fn step(&mut self, pulse: &Pulse) -> Result<Step> {
        let Some(result) = pulse.stop.run_until_cancelled(self.take_commands()).await else {
            return Ok(Step::Busy);
        };
        if result.is_err() {
            // The cause may be a stream that has gone, so the next step starts by mending them.
            self.mended_at = None;
        }
        result
    }

    /// Waits for the commands that are being answered.
    async fn finish(self) {
        let _all = self.running.acquire_many(MOST_RUNNING).await;
    }
}

impl CommandStreams {
    pub fn new(platform: &Platform, responder: &Responder) -> Self {
        Self {
            redis: platform.redis.separate(),
            streams: streams_of(&platform.settings),
            responder: responder.clone(),
            running: Arc::new(Semaphore::new(MOST_RUNNING as usize)),
            mended_at: None,
        }
    }

    async fn take_commands(&mut self) -> Result<Step> {
        let mut link = self.redis.link().await?;
        if self.mended_at.is_none_or(|at| at.elapsed() > MEND_EVERY) {
            for key in self.streams.keys() {
                mend(&mut link, key).await?;
            }
            self.mended_at = Some(Instant::now());
        }

        let Some(read) = self.read(&mut link).await? else {
            return Ok(Step::idle_ms(0));
        };
        for stream in read.keys {
            let Some(&origin) = self.streams.get(&stream.key) else {
                continue;
            };
            for entry in stream.ids {
                let () = link.xdel(&stream.key, &[&entry.id]).await?;
                self.start_answering(&entry, origin).await;
            }
        }
        Ok(Step::Busy)
    }

    /// Nothing is acknowledged: a console sends a command again if it hears nothing.
    async fn read(&self, link: &mut Link) -> Result<Option<StreamReadReply>> {
        let keys: Vec<_> = self.streams.keys().collect();
        let unread = vec![">"; keys.len()];
        let options = StreamReadOptions::default()
            .group(GROUP, "worker")
            .noack()
            .count(4)
            .block(1000);
        Ok(link.xread_options(&keys, &unread, &options).await?)
    }

    async fn start_answering(&self, entry: &StreamId, origin: Origin) {
        let envelope = Envelope {
            origin,
            sent_at_ms: millis_of(&entry.id).unwrap_or(0),
            request: entry.get("request").unwrap_or_default(),
        };
        let responder = self.responder.clone();
        let permit = self.running.clone().acquire_owned().await;
        tokio::spawn(async move {
            if let Err(error) = responder.answer(envelope).await {
                tracing::warn!("a command went unanswered: {error}");
            }
            drop(permit);
        });
    }
}

/// The streams of the lanes that this worker's roles can serve.
fn streams_of(settings: &Settings) -> BTreeMap<String, Origin> {
    let serves = |lane: &Lane| match lane {
        Lane::General => true,
        Lane::Indexing => settings.has(Role::Indexing),
        Lane::Search => settings.has(Role::Search),
        Lane::Planning => settings.has(Role::Planning),
    };
    let mut streams = BTreeMap::new();
    for lane in Lane::ALL.iter().copied().filter(serves) {
        for &permission in Permission::ALL {
            let key = keys::commands(&settings.namespace, permission, lane);
            streams.insert(key, Origin { permission, lane });
        }
    }
    streams
}

/// The time in an entry's id, which is written `MILLIS-SEQUENCE`.
fn millis_of(id: &str) -> Option<i64> {
    let (millis, _sequence) = id.split_once('-')?;
    millis.parse().ok()
}

/// Makes the stream and its group exist.
async fn mend(link: &mut Link, key: &str) -> Result<()> {
    if is_broken(link, key).await? {
        tracing::warn!(key, "a client broke this command stream; making it anew");
        let () = link.del(key).await?;
    }
    match link.xgroup_create_mkstream(key, GROUP, "0").await {
        Ok(()) => Ok(()),
        Err(error) if error.code() == Some("BUSYGROUP") => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Whether a client has given the key another type, or has added an id from the future, which
/// would misdate every later command.
async fn is_broken(link: &mut Link, key: &str) -> Result<bool> {
    match link.key_type(key).await? {
        ValueType::None => Ok(false),
        ValueType::Stream => {
            let info: StreamInfoStreamReply = link.xinfo_stream(key).await?;
            let now = link.now().await?.timestamp_millis();
            let last = millis_of(&info.last_generated_id);
            Ok(last.is_none_or(|last| last > now + CLOCK_SLACK_MS))
        }
        _ => Ok(true),
    }
}
