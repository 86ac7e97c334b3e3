//! Takes commands from their streams, checks them, and publishes the replies.

use std::{sync::Arc, time::Duration};

use redis::{
    AsyncCommands,
    streams::{StreamId, StreamReadOptions, StreamReadReply},
};
use tokio::sync::{Semaphore, mpsc};
use tracing::Instrument;
use waypost_shared::{
    PROTOCOL,
    command::{Command, Failure, Lane, Permission, Reply, Request},
    keys,
    status::Role,
};

use super::Control;
use crate::platform::{
    Code, Error, Kind, Result,
    redis::{Link, Redis},
    task::{Pulse, Step},
};

const GROUP: &str = "workers";
const MOST_RUNNING: usize = 128;
const LARGEST_REQUEST: usize = 256 << 10;

impl Control {
    fn streams(&self) -> Vec<(String, Permission, Lane)> {
        let settings = &self.platform.settings;
        let lanes = [
            (Lane::General, true),
            (Lane::Indexing, settings.has(Role::Indexing)),
            (Lane::Search, settings.has(Role::Search)),
            (Lane::Planning, settings.has(Role::Planning)),
        ];
        let pairs = lanes
            .into_iter()
            .filter(|(_, ours)| *ours)
            .flat_map(|(lane, _)| Permission::ALL.iter().map(move |level| (*level, lane)));
        pairs
            .map(|(level, lane)| {
                (
                    keys::commands(&settings.namespace, level, lane),
                    level,
                    lane,
                )
            })
            .collect()
    }

    pub async fn serve(&self, mut pulse: Pulse) {
        let (blocking, running) = (
            self.platform.redis.separate(),
            Arc::new(Semaphore::new(MOST_RUNNING)),
        );
        let mut checked_at = None;
        loop {
            let taken = pulse
                .stop
                .run_until_cancelled(self.take_commands(&blocking, &running, &mut checked_at))
                .await;
            let taken = taken
                .unwrap_or(Ok(Step::Busy))
                .inspect_err(|_| checked_at = None);
            if !pulse.next(taken).await {
                break;
            }
        }
        let _all_done = running.acquire_many(MOST_RUNNING as u32).await;
    }

    async fn take_commands(
        &self,
        blocking: &Redis,
        running: &Arc<Semaphore>,
        checked_at: &mut Option<std::time::Instant>,
    ) -> Result<Step> {
        let (streams, mut link) = (self.streams(), blocking.link().await?);
        if checked_at.is_none_or(|at| at.elapsed() > Duration::from_secs(2)) {
            for (key, ..) in &streams {
                mend(&mut link, key).await?;
            }
            *checked_at = Some(std::time::Instant::now());
        }
        let names: Vec<_> = streams.iter().map(|(key, ..)| key).collect();
        let options = StreamReadOptions::default()
            .group(GROUP, "worker")
            .noack()
            .count(4)
            .block(1000);
        let read: Option<StreamReadReply> = link
            .xread_options(&names, &vec![">"; names.len()], &options)
            .await?;
        let Some(read) = read else {
            return Ok(Step::idle_ms(0));
        };
        for stream in read.keys {
            let Some(&(_, level, lane)) = streams.iter().find(|(key, ..)| *key == stream.key)
            else {
                continue;
            };
            for entry in stream.ids {
                let () = link.xdel(&stream.key, &[&entry.id]).await?;
                let (control, permit) = (self.clone(), running.clone().acquire_owned().await);
                tokio::spawn(async move {
                    if let Err(error) = control.answer(entry, level, lane).await {
                        tracing::warn!("a command went unanswered: {error}");
                    }
                    drop(permit);
                });
            }
        }
        Ok(Step::Busy)
    }

    async fn answer(&self, entry: StreamId, level: Permission, lane: Lane) -> Result<()> {
        let json = entry
            .get::<String>("request")
            .filter(|json| json.len() <= LARGEST_REQUEST);
        let request: Request = serde_json::from_str(&json.unwrap_or_default())?;
        let sent_at = entry
            .id
            .split('-')
            .next()
            .and_then(|millis| millis.parse::<i64>().ok())
            .unwrap_or(0);
        let age = self
            .platform
            .redis
            .link()
            .await?
            .now()
            .await?
            .timestamp_millis()
            - sent_at;
        // Its sender has given up, and may have been told that nothing happened.
        if age.unsigned_abs() > request.timeout_ms {
            return Ok(());
        }

        let (replies, mut queued) = mpsc::channel(64);
        let channel = keys::replies(&self.platform.settings.namespace, level, request.id);
        let span = tracing::info_span!("command", id = %request.id);
        let work = async move {
            let progress = |stage: &str| drop(replies.try_send(Reply::Progress(stage.into())));
            let reply = match self.run(&request, level, lane, &progress).await {
                Ok(value) => Reply::Done(value),
                Err(error) => Reply::Failed(Failure {
                    code: error.code().as_str().into(),
                    message: error.to_string(),
                    refused: matches!(error.kind(), Kind::Refused | Kind::Forbidden),
                }),
            };
            let _ = replies.send(reply).await;
        };
        let publish = async {
            // Saying the stage again keeps the console from sending a slow command, and paying a model, twice.
            let mut stage = String::from("waiting");
            while let Some(reply) = tokio::time::timeout(Duration::from_secs(2), queued.recv())
                .await
                .unwrap_or(Some(Reply::Progress(stage.clone())))
            {
                if let Reply::Progress(now) = &reply {
                    stage.clone_from(now);
                }
                let () = self
                    .platform
                    .redis
                    .link()
                    .await?
                    .publish(&channel, serde_json::to_string(&reply)?)
                    .await?;
            }
            Ok(())
        };
        tokio::join!(work.instrument(span), publish).1
    }

    async fn run(
        &self,
        request: &Request,
        level: Permission,
        lane: Lane,
        progress: &(dyn Fn(&str) + Sync),
    ) -> Result<serde_json::Value> {
        let version = env!("CARGO_PKG_VERSION");
        let mismatch = |message| Error::new(Code::VersionMismatch, message);
        if request.protocol != PROTOCOL {
            let older = if request.protocol < PROTOCOL {
                "waypost"
            } else {
                "waypost-worker"
            };
            return Err(mismatch(format!(
                "the console speaks protocol {} and the worker {PROTOCOL}: upgrade {older}",
                request.protocol
            )));
        }
        let command: Command =
            serde_json::from_value(request.command.clone()).map_err(|error| {
                mismatch(format!(
                    "worker {version} cannot read this command ({:.80}); upgrade waypost-worker",
                    error.to_string()
                ))
            })?;
        if command.permission() > level || command.lane() != lane {
            return Err(Error::new(
                Code::Forbidden,
                format!("this needs the {} permission", command.permission()),
            ));
        }
        if command.is_change() {
            self.change(request, &command).await
        } else {
            self.query(request, command, progress).await
        }
    }
}

/// Makes the stream and its group exist. One that a client has given another type, or an id from the future that
/// would misdate every later command, is made anew.
async fn mend(link: &mut Link, key: &str) -> Result<()> {
    let kind: String = redis::cmd("TYPE").arg(key).query_async(link).await?;
    let broken = match kind.as_str() {
        "none" => false,
        "stream" => {
            let info: redis::streams::StreamInfoStreamReply = link.xinfo_stream(key).await?;
            let last = info
                .last_generated_id
                .split('-')
                .next()
                .and_then(|millis| millis.parse::<i64>().ok());
            let now = link.now().await?.timestamp_millis();
            last.is_none_or(|last| last > now + 5000)
        }
        _ => true,
    };
    if broken {
        tracing::warn!(key, "a client broke this command stream; making it anew");
        let () = link.del(key).await?;
    }
    match link
        .xgroup_create_mkstream::<_, _, _, ()>(key, GROUP, "0")
        .await
    {
        Err(error) if error.code() != Some("BUSYGROUP") => Err(error.into()),
        _ => Ok(()),
    }
}
