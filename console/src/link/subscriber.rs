//! The connections on which replies arrive. Each serves one request at a time.

use std::time::Duration;

use futures_util::{StreamExt, future::ready};
use redis::aio::{PubSubSink, PubSubStream};
use tokio::time::timeout;
use waypost_shared::command::Reply;

use super::{Link, LinkError, REDIS_TIMEOUT};

/// About as many as a view has panes.
const MOST_IDLE: usize = 6;

pub struct Subscriber {
    commands: PubSubSink,
    pub messages: PubSubStream,
    channel: String,
}

/// How one wait for a reply ended.
pub enum Heard {
    Reply(Reply),
    Disconnection,
    Silence,
}

impl Subscriber {
    pub async fn hear(&mut self, patience: Duration) -> Result<Heard, LinkError> {
        // A request that was sent twice may have had a second reply on this connection.
        let messages = self.messages.by_ref();
        let mut own = messages.filter(|it| ready(it.get_channel_name() == self.channel));
        match timeout(patience, own.next()).await {
            Ok(Some(message)) => serde_json::from_slice(message.get_payload_bytes())
                .map(Heard::Reply)
                .map_err(LinkError::unreadable),
            Ok(None) => Ok(Heard::Disconnection),
            Err(_elapsed) => Ok(Heard::Silence),
        }
    }
}

impl Link {
    /// Subscribes on a new connection.
    pub(super) async fn subscribe(&self, channel: &str) -> Result<Subscriber, LinkError> {
        let subscribe = async {
            let (mut commands, messages) = self.master().await?.get_async_pubsub().await?.split();
            commands.subscribe(channel).await?;
            Ok(Subscriber {
                commands,
                messages,
                channel: channel.into(),
            })
        };
        match timeout(REDIS_TIMEOUT, subscribe).await {
            Ok(subscribed) => subscribed.map_err(|error| self.failed(&error)),
            Err(_elapsed) => Err(LinkError::Unreachable("no answer".into())),
        }
    }

    /// Subscribes on an idle connection, if there is one that still works.
    pub(super) async fn subscribe_again(&self, channel: &str) -> Result<Subscriber, LinkError> {
        let idle = self.idle.lock().await.pop();
        if let Some(mut subscriber) = idle {
            let subscribing = subscriber.commands.subscribe(channel);
            if let Ok(Ok(())) = timeout(REDIS_TIMEOUT, subscribing).await {
                subscriber.channel = channel.into();
                return Ok(subscriber);
            }
            // The others lead to the same server.
            self.idle.lock().await.clear();
        }
        self.subscribe(channel).await
    }

    /// Keeps the connection for a later request, without delaying the answer to this one.
    pub(super) fn put_aside(&self, mut subscriber: Subscriber) {
        let idle = self.idle.clone();
        tokio::spawn(async move {
            let leaving = subscriber.commands.unsubscribe(&subscriber.channel);
            if let Ok(Ok(())) = timeout(REDIS_TIMEOUT, leaving).await {
                let mut idle = idle.lock().await;
                idle.push(subscriber);
                idle.truncate(MOST_IDLE);
            }
        });
    }
}
