//! The console's I/O: keys and messages in, frames and commands out. Decisions are in `state`.

use std::{
    convert::Infallible,
    fs::File,
    future::poll_fn,
    io::{self, Write},
    path::PathBuf,
    task::Poll,
    time::Duration,
};

use chrono::Utc;
use crossterm::{
    clipboard::CopyToClipboard,
    event::{
        DisableBracketedPaste, EnableBracketedPaste, Event as TerminalEvent, EventStream,
        KeyEventKind,
    },
    execute,
};
use futures_util::StreamExt;
use ratatui::{Frame, style::Color};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::mpsc::{Receiver, Sender, channel},
    time::{Instant, Interval, MissedTickBehavior, timeout, timeout_at},
};
use waypost_shared::status::Summary;

use crate::{
    link::{Ask, Link, LinkError},
    state::{Effect, Event, State, Ticket, View},
    views,
};

const TICK: Duration = Duration::from_secs(1);
/// After this long without a summary, the stored one is read.
const QUIET_FOR: Duration = Duration::from_secs(3);
const RECONNECT_AFTER: Duration = Duration::from_secs(1);
const INBOX_SIZE: usize = 64;
/// For this long after a key, whatever arrives is drawn at once.
const ATTENDED_FOR: Duration = Duration::from_millis(500);
/// Otherwise the answers of one round share a frame.
const GATHERING: Duration = Duration::from_millis(100);

/// Shows the console until the user quits or a signal ends it.
pub async fn run(link: Link, view: View) -> io::Result<()> {
    // Signals are caught before the terminal is changed, or one could leave it in raw mode.
    let signals = Signals::catch()?;
    let mut terminal = ratatui::try_init()?;
    let _restore = Restore;
    execute!(io::stdout(), EnableBracketedPaste)?;

    let mut state = State::new(link.namespace().to_string(), view, Utc::now());
    let (events, inbox) = channel(INBOX_SIZE);
    let courier = Courier { link, events };
    tokio::spawn(courier.clone().follow_summaries());

    let size = terminal.size()?;
    state.update(Event::Resize(size.width, size.height));
    let mut inputs = Inputs::new(inbox, signals);
    let is_colourless = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());

    let mut touched_at = Instant::now();
    let mut draw_at = Some(Instant::now());
    loop {
        if draw_at.take_if(|at| *at <= Instant::now()).is_some() {
            terminal.draw(|frame| {
                views::draw(frame, &state);
                if is_colourless {
                    remove_colour(frame);
                }
            })?;
        }
        let input = match draw_at {
            Some(at) => timeout_at(at, inputs.next())
                .await
                .unwrap_or(Ok(Input::Ignored)),
            None => inputs.next().await,
        };
        let event = match input? {
            Input::Event(event) => event,
            Input::Ignored => continue,
            Input::End => return Ok(()),
        };

        if let Event::Keys(_) | Event::Paste(_) | Event::Resize(..) = event {
            touched_at = Instant::now();
        }
        draw_at = match touched_at.elapsed() < ATTENDED_FOR {
            true => Some(touched_at),
            false => draw_at.or(Some(Instant::now() + GATHERING)),
        };
        state.context.local_now = Utc::now();
        for effect in state.update(event) {
            match effect {
                Effect::Quit => return Ok(()),
                Effect::Copy(text) => {
                    execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))?;
                }
                Effect::Save { name, contents } => {
                    let saved = save(&name, &contents);
                    let saved = saved.map_err(|error| format!("{name} was not saved: {error}"));
                    let courier = courier.clone();
                    tokio::spawn(async move { courier.report(Event::Saved(saved)).await });
                }
                Effect::Ask(ticket, ask) => drop(tokio::spawn(courier.clone().ask(ticket, *ask))),
            }
        }
    }
}

/// It never writes over a file.
fn save(name: &str, contents: &[u8]) -> io::Result<PathBuf> {
    File::create_new(name)?.write_all(contents)?;
    std::path::absolute(name)
}

fn remove_colour(frame: &mut Frame) {
    for cell in &mut frame.buffer_mut().content {
        cell.fg = Color::Reset;
    }
}

/// Restores the terminal however the console ends. On a panic, ratatui's hook does so before the
/// message is printed.
struct Restore;

impl Drop for Restore {
    fn drop(&mut self) {
        let _ = execute!(io::stdout(), DisableBracketedPaste);
        let _ = ratatui::try_restore();
    }
}

/// The signals that end the console.
struct Signals {
    terminate: Signal,
    hangup: Signal,
    interrupt: Signal,
}

impl Signals {
    fn catch() -> io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            hangup: signal(SignalKind::hangup())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    async fn any(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.hangup.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}

/// Everything that can wake the console.
struct Inputs {
    terminal: EventStream,
    /// What came after the last run of keys.
    read_ahead: Option<TerminalEvent>,
    inbox: Receiver<Event>,
    ticks: Interval,
    signals: Signals,
}

enum Input {
    Event(Event),
    /// Such as a key's release, or a change of focus.
    Ignored,
    End,
}

impl Inputs {
    fn new(inbox: Receiver<Event>, signals: Signals) -> Self {
        let mut ticks = tokio::time::interval(TICK);
        // A console that was suspended has no use for the ticks that it missed.
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        Self {
            terminal: EventStream::new(),
            read_ahead: None,
            inbox,
            ticks,
            signals,
        }
    }

    async fn next(&mut self) -> io::Result<Input> {
        if let Some(event) = self.read_ahead.take() {
            return Ok(event.into());
        }
        let mut input = tokio::select! {
            read = self.terminal.next() => match read {
                Some(event) => Input::from(event?),
                None => Input::End,
            },
            Some(event) = self.inbox.recv() => Input::Event(event),
            _ = self.ticks.tick() => Input::Event(Event::Tick),
            () = self.signals.any() => Input::End,
        };

        // A terminal that does not mark a paste still delivers it all at once.
        while let Input::Event(Event::Keys(keys)) = &mut input
            && self.read_ahead.is_none()
            && let Poll::Ready(Some(event)) =
                poll_fn(|it| Poll::Ready(self.terminal.poll_next_unpin(it))).await
        {
            match event? {
                TerminalEvent::Key(key) if key.kind == KeyEventKind::Press => keys.push(key),
                other => self.read_ahead = Some(other),
            }
        }
        Ok(input)
    }
}

impl From<TerminalEvent> for Input {
    fn from(event: TerminalEvent) -> Self {
        Self::Event(match event {
            TerminalEvent::Key(key) if key.kind == KeyEventKind::Press => Event::Keys(vec![key]),
            TerminalEvent::Paste(text) => Event::Paste(text),
            TerminalEvent::Resize(width, height) => Event::Resize(width, height),
            _ => return Self::Ignored,
        })
    }
}

/// Talks to Redis on tasks of its own, so that the screen never waits, and reports by events.
#[derive(Clone)]
struct Courier {
    link: Link,
    events: Sender<Event>,
}

impl Courier {
    async fn ask(self, ticket: Ticket, ask: Ask) {
        // A stage is dropped if the inbox is full. The answer waits for room.
        let progress = |stage| drop(self.events.try_send(Event::Progress(ticket, stage)));
        let result = self.link.answer(&ask, progress).await;
        self.report(Event::Answer(ticket, result)).await;
    }

    /// Follows the summaries for ever, and connects again after each failure.
    async fn follow_summaries(self) {
        loop {
            let Err(error) = self.listen().await;
            self.report(Event::Disconnected(error)).await;
            tokio::time::sleep(RECONNECT_AFTER).await;
        }
    }

    async fn listen(&self) -> Result<Infallible, LinkError> {
        let mut summary = self.check_in().await?;
        let mut messages = self.link.summaries().await?;
        loop {
            if let Some(summary) = summary {
                self.report(Event::Summary(Box::new(summary))).await;
            }
            summary = match timeout(QUIET_FOR, messages.next()).await {
                Ok(Some(message)) => serde_json::from_slice(message.get_payload_bytes())
                    .map_err(LinkError::unreadable)?,
                Ok(None) => return Err(LinkError::Unreachable("the connection was closed".into())),
                // A subscription cannot tell stopped workers from a dead connection. A read can.
                Err(_elapsed) => {
                    let stored = self.check_in().await?;
                    messages = self.link.summaries().await?;
                    stored
                }
            };
        }
    }

    /// Reports Redis's clock and this user's permission, and returns the stored summary.
    async fn check_in(&self) -> Result<Option<Summary>, LinkError> {
        let latest = self.link.latest().await?;
        if latest.live_workers().is_empty() {
            match self.link.why_no_worker(&latest).await {
                LinkError::NoWorker(_) => {}
                other => return Err(other),
            }
        }
        let permission = self.link.permission().await?;
        self.report(Event::Connected {
            now: latest.now,
            permission,
        })
        .await;
        Ok(latest.summary)
    }

    async fn report(&self, event: Event) {
        // The inbox is closed only as the console ends.
        let _ = self.events.send(event).await;
    }
}
