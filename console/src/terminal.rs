//! The console's I/O: keys and messages in, frames and commands out. Decisions are in `state`.

use std::{io, time::Duration};

use crossterm::{
    clipboard::CopyToClipboard,
    event::{
        DisableBracketedPaste, EnableBracketedPaste, Event as TerminalEvent, EventStream,
        KeyEventKind,
    },
    execute,
};
use futures_util::StreamExt;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::mpsc::{Sender, channel},
};

use crate::{
    link::{Link, LinkError},
    state::{Effect, Event, State, View},
    views,
};

const QUIET_FOR: Duration = Duration::from_secs(3);

/// Restores the terminal however the console ends. ratatui's panic hook does so before the message is printed.
struct Restore;

impl Drop for Restore {
    fn drop(&mut self) {
        let _ = execute!(io::stdout(), DisableBracketedPaste);
        let _ = ratatui::try_restore();
    }
}

pub async fn run(link: Link, view: View) -> io::Result<()> {
    let mut signals = [
        signal(SignalKind::terminate())?,
        signal(SignalKind::hangup())?,
        signal(SignalKind::interrupt())?,
    ];
    let (mut terminal, _restore) = (ratatui::try_init()?, Restore);
    execute!(io::stdout(), EnableBracketedPaste)?;
    let (events, mut inbox) = channel(64);
    tokio::spawn(follow(link.clone(), events.clone()));

    let (mut state, size) = (State::new(view, chrono::Utc::now()), terminal.size()?);
    state.update(Event::Resize(size.width, size.height));
    let (mut keys, mut ticks) = (
        EventStream::new(),
        tokio::time::interval(Duration::from_secs(1)),
    );
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
    let colourless = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    loop {
        terminal.draw(|frame| {
            views::draw(frame, &state);
            frame
                .buffer_mut()
                .content
                .iter_mut()
                .filter(|_| colourless)
                .for_each(|cell| cell.fg = ratatui::style::Color::Reset);
        })?;
        let [terminate, hangup, interrupt] = &mut signals;
        let event = tokio::select! {
            input = keys.next() => match input.transpose()? {
                Some(TerminalEvent::Key(key)) if key.kind == KeyEventKind::Press => Event::Key(key),
                Some(TerminalEvent::Paste(text)) => Event::Paste(text),
                Some(TerminalEvent::Resize(width, height)) => Event::Resize(width, height),
                Some(_) => continue,
                None => return Ok(()),
            },
            Some(event) = inbox.recv() => event,
            _ = ticks.tick() => Event::Tick,
            _ = terminate.recv() => return Ok(()),
            _ = hangup.recv() => return Ok(()),
            _ = interrupt.recv() => return Ok(()),
        };
        state.local_now = chrono::Utc::now();
        for effect in state.update(event) {
            match effect {
                Effect::Quit => return Ok(()),
                Effect::Copy(text) => {
                    execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))?
                }
                Effect::Ask {
                    purpose,
                    command,
                    reason,
                } => {
                    let (link, events) = (link.clone(), events.clone());
                    tokio::spawn(async move {
                        let result = link
                            .ask(&command, reason.as_deref(), |stage| {
                                drop(events.try_send(Event::Progress(stage)))
                            })
                            .await;
                        let _ = events
                            .send(Event::Answer {
                                purpose,
                                command,
                                result,
                            })
                            .await;
                    });
                }
            }
        }
    }
}

/// Follows the summaries for ever. Silence is checked against the stored one, which also notices a dead connection.
async fn follow(link: Link, events: Sender<Event>) {
    let listen = async || -> Result<(), LinkError> {
        let stored = async || {
            let (summary, now) = link.latest().await?;
            let _ = events
                .send(Event::Connected {
                    now,
                    permission: link.permission().await?,
                })
                .await;
            Ok::<_, LinkError>(summary)
        };
        let mut summary = stored().await?;
        let mut messages = link.subscribe(&link.summary_channel()).await?;
        loop {
            if let Some(summary) = summary {
                let _ = events.send(Event::Summary(Box::new(summary))).await;
            }
            summary = match tokio::time::timeout(QUIET_FOR, messages.next()).await {
                Ok(Some(message)) => serde_json::from_slice(message.get_payload_bytes())
                    .map_err(LinkError::unreadable)?,
                Ok(None) => return Err(LinkError::Unreachable("the connection was closed".into())),
                Err(_) => stored().await?,
            };
        }
    };
    while let Err(error) = listen().await {
        let _ = events.send(Event::Disconnected(error.to_string())).await;
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
