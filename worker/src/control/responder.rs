//! Checks one command, has it carried out, and publishes its progress and its reply.

use std::time::Duration;

use redis::AsyncCommands;
use serde::Deserialize;
use tokio::sync::mpsc;
use tracing::Instrument;
use waypost_shared::{
    PROTOCOL,
    command::{Command, Failure, Lane, Permission, Reply, Request},
    keys,
};

use super::{changes::Changes, queries::Queries, recent::RecentAnswers};
use crate::{
    planning::Progress,
    platform::{Code, Error, Kind, Platform, Result},
};

const LARGEST_REQUEST: usize = 256 << 10;
/// Saying the stage again this often keeps the console from sending a slow command, and paying a
/// model, twice.
const REPEAT_STAGE: Duration = Duration::from_secs(2);

/// The stream that a command came on.
#[derive(Clone, Copy)]
pub struct Origin {
    pub permission: Permission,
    pub lane: Lane,
}

/// A stream's entry, before anything in it is trusted.
pub struct Envelope {
    pub origin: Origin,
    /// By Redis's clock.
    pub sent_at_ms: i64,
    /// A [`Request`] as JSON.
    pub request: String,
}

#[derive(Clone)]
pub struct Responder {
    platform: Platform,
    queries: Queries,
    changes: Changes,
    recent: RecentAnswers,
}

impl Responder {
    pub fn new(platform: &Platform, queries: Queries, changes: Changes) -> Self {
        Self {
            platform: platform.clone(),
            queries,
            changes,
            recent: RecentAnswers::default(),
        }
    }

    /// An error means that no reply could be given.
    pub async fn answer(&self, envelope: Envelope) -> Result<()> {
        if envelope.request.len() > LARGEST_REQUEST {
            return Err(Error::invalid("request", "it is larger than 256 KiB"));
        }
        let request: Request = serde_json::from_str(&envelope.request)?;

        // The sender of an old command has given up, and may have been told that nothing happened.
        let now = self.platform.redis.link().await?.now().await?;
        let age_ms = now.timestamp_millis().abs_diff(envelope.sent_at_ms);
        if age_ms > request.timeout_ms {
            return Ok(());
        }

        let origin = envelope.origin;
        let namespace = &self.platform.settings.namespace;
        let channel = keys::replies(namespace, origin.permission, request.id);
        let span = tracing::info_span!("command", id = %request.id);
        let (replies, queued) = mpsc::channel(64);
        // The work goes on to its end even if publishing fails.
        let ((), published) = tokio::join!(
            self.work(&request, origin, replies).instrument(span),
            self.publish(&channel, queued),
        );
        published
    }

    async fn work(&self, request: &Request, origin: Origin, replies: mpsc::Sender<Reply>) {
        let progress = |stage: &str| {
            // A stage that finds the queue full is not worth waiting for.
            let _ = replies.try_send(Reply::Progress(stage.into()));
        };
        let reply = self.carry_out(request, origin, &progress).await;
        let reply = reply.unwrap_or_else(|error| Reply::Failed(failure(&error)));
        let _ = replies.send(reply).await;
    }

    async fn carry_out(
        &self,
        request: &Request,
        origin: Origin,
        progress: Progress<'_>,
    ) -> Result<Reply> {
        let command = admit(request, origin)?;
        if command.is_change() {
            return self.changes.make(request, &command).await.map(Reply::Done);
        }
        let answering = Box::pin(self.queries.answer(request, command, progress));
        match request.max_age_ms.map(Duration::from_millis) {
            Some(max_age) => {
                self.recent
                    .reply(&request.command, max_age, answering)
                    .await
            }
            None => answering.await.map(Reply::Done),
        }
    }

    /// Publishes each reply until the work drops its end of the queue.
    async fn publish(&self, channel: &str, mut queued: mpsc::Receiver<Reply>) -> Result<()> {
        let mut stage = String::from("waiting");
        loop {
            let reply = match tokio::time::timeout(REPEAT_STAGE, queued.recv()).await {
                Ok(Some(reply)) => reply,
                Ok(None) => return Ok(()),
                Err(_silence) => Reply::Progress(stage.clone()),
            };
            if let Reply::Progress(latest) = &reply {
                stage.clone_from(latest);
            }
            let mut link = self.platform.redis.link().await?;
            let () = link
                .publish(channel, serde_json::to_string(&reply)?)
                .await?;
        }
    }
}

/// The request's command, if this worker understands it and its stream allows it.
fn admit(request: &Request, origin: Origin) -> Result<Command> {
    let theirs = request.protocol;
    if theirs != PROTOCOL {
        let older = if theirs < PROTOCOL {
            "waypost"
        } else {
            "waypost-worker"
        };
        let message = format!(
            "the console speaks protocol {theirs} and the worker {PROTOCOL}: upgrade {older}"
        );
        return Err(Error::new(Code::VersionMismatch, message));
    }

    let command = Command::deserialize(&request.command).map_err(|error| {
        let version = env!("CARGO_PKG_VERSION");
        let why = error.to_string();
        let message = format!(
            "worker {version} cannot read this command ({why:.80}); upgrade waypost-worker"
        );
        Error::new(Code::VersionMismatch, message).caused_by(error)
    })?;
    if command.permission() > origin.permission || command.lane() != origin.lane {
        let message = format!("this needs the {} permission", command.permission());
        return Err(Error::new(Code::Forbidden, message));
    }
    Ok(command)
}

fn failure(error: &Error) -> Failure {
    Failure {
        code: error.code().as_str().into(),
        message: error.to_string(),
        refused: matches!(error.kind(), Kind::Refused | Kind::Forbidden),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use uuid::Uuid;

    use super::*;

    fn refusal(protocol: u32, name: &str, permission: Permission) -> Option<Code> {
        let request = Request {
            id: Uuid::nil(),
            protocol,
            timeout_ms: 1000,
            actor: "operator".into(),
            reason: None,
            command: json!({ "name": name }),
            max_age_ms: None,
        };
        let origin = Origin {
            permission,
            lane: Lane::General,
        };
        admit(&request, origin).err().map(|error| error.code())
    }

    #[test]
    fn a_command_needs_a_stream_of_its_lane_and_at_least_its_permission() {
        assert_eq!(refusal(PROTOCOL, "status", Permission::Operate), None);
        assert_eq!(refusal(PROTOCOL, "reindex", Permission::Operate), None);
        assert_eq!(
            refusal(PROTOCOL, "reindex", Permission::Support),
            Some(Code::Forbidden)
        );
        assert_eq!(
            refusal(PROTOCOL, "rollback", Permission::Operate),
            Some(Code::Forbidden)
        );
    }

    #[test]
    fn another_protocol_or_an_unknown_command_is_a_version_mismatch() {
        let mismatch = Some(Code::VersionMismatch);
        assert_eq!(refusal(PROTOCOL + 1, "status", Permission::View), mismatch);
        assert_eq!(refusal(PROTOCOL, "teleport", Permission::Operate), mismatch);
    }
}
