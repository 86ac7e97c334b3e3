//! `waypost-worker run`: starts the tasks, and waits for a signal or a failure.

use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;
use waypost_shared::status::Role;

use super::{
    roster::{Group, Roster},
    server::Server,
    supervisor::{Recipe, Supervisor},
    systemd,
    wiring::Worker,
};
use crate::platform::{Error, Platform, Result, schema, settings::Settings};

const SCHEMA_POLL: Duration = Duration::from_millis(500);

/// `read_again` gives the settings as they are after a SIGHUP.
pub async fn run(settings: Settings, read_again: impl Fn() -> Result<Settings>) -> Result<()> {
    // Signals are caught from the start, so that one during start-up also ends the worker cleanly.
    let mut terminate = listen_for(SignalKind::terminate())?;
    let mut interrupt = listen_for(SignalKind::interrupt())?;
    let hangup = listen_for(SignalKind::hangup())?;

    let worker = Worker::new(settings)?;
    let mut supervisor = Supervisor::new(&worker.board);
    // The server comes first: it installs the metrics recorder, and "ready" must mean listening.
    let leaving = CancellationToken::new();
    if let Some(server) = Server::bind(&worker, leaving.clone())? {
        supervisor.start([Recipe::new("http".into(), move || server.clone())]);
    }
    let roster = Roster::of(&worker);
    supervisor.start(roster.independent.recipes);

    let result = tokio::select! {
        error = work(&worker, &mut supervisor, roster.dependent) => Err(error),
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        () = reload_tokens(hangup, &worker, read_again) => Ok(()),
    };

    systemd::say_stopping();
    leaving.cancel();
    if result.is_ok() && worker.has(Role::Http) {
        // A load balancer goes on sending requests until it has seen that this worker is unready.
        let drain = Duration::from_secs(worker.platform.settings.http.drain_secs);
        tokio::time::sleep(drain).await;
    }
    let deadline = Duration::from_secs(worker.platform.settings.shutdown_secs);
    supervisor.shut_down(deadline).await;
    if let Err(error) = worker.control.leave().await {
        tracing::debug!("consoles will notice by the silence: {error}");
    }
    tracing::info!("stopped");
    result
}

async fn reload_tokens(
    mut hangup: Signal,
    worker: &Worker,
    read_again: impl Fn() -> Result<Settings>,
) {
    while hangup.recv().await.is_some() {
        match read_again().and_then(|settings| worker.callers.reload(&settings)) {
            Ok(()) => tracing::info!("the API's tokens were reloaded"),
            Err(error) => tracing::error!("the API keeps its tokens: {error}"),
        }
    }
}

fn listen_for(kind: SignalKind) -> Result<Signal> {
    signal(kind).map_err(|error| Error::fault_in("cannot listen for signals", error))
}

/// Starts the tasks that need the schema, and returns what ends the worker.
async fn work(worker: &Worker, supervisor: &mut Supervisor, dependent: Group) -> Error {
    let platform = &worker.platform;
    if let Err(error) = await_schema(platform).await {
        return error;
    }
    // A paused task must not take one step before it learns of its pause. If this fails, the
    // watch on PostgreSQL reads the pauses a moment later.
    let _ = worker.control.read_pauses().await;
    supervisor.start(dependent.recipes);
    if worker.has(Role::Planning) {
        let planning = worker.jobs.planning.clone();
        tokio::task::spawn_blocking(move || planning.warm_up());
    }

    let namespace = &platform.settings.namespace;
    tracing::info!(worker = platform.worker_id.as_str(), %namespace, "running");
    supervisor.failure().await
}

/// An outage at the start is waited out like any other. A schema that cannot be used is not.
async fn await_schema(platform: &Platform) -> Result<()> {
    let mut last_said = String::new();
    loop {
        let error = match schema::check(&platform.db, &platform.settings).await {
            Err(error) if error.is_passing() => error.to_string(),
            settled => return settled,
        };
        if error != last_said {
            tracing::warn!("{error}; waiting for it");
            last_said = error;
        }
        tokio::time::sleep(SCHEMA_POLL).await;
    }
}
