//! `waypost-worker run`: starts the tasks, tells systemd, and waits for a signal or a failure.

use std::{sync::Arc, time::Duration};

use axum::serve::ListenerExt;
use metrics_exporter_prometheus::PrometheusBuilder;
use sd_notify::NotifyState;
use tokio::{
    net::TcpSocket,
    signal::unix::{SignalKind, signal},
};
use waypost_shared::status::{Role, State};

use super::{supervisor::Supervisor, tasks::Jobs};
use crate::{
    control::{Control, Dependency},
    http::{self, Api},
    platform::{Error, Result, schema, settings::Settings, task::Step},
};

pub async fn run(settings: Settings) -> Result<()> {
    let failed =
        |error: std::io::Error| Error::fault(format!("cannot listen for signals: {error}"));
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate()).map_err(failed)?,
        signal(SignalKind::interrupt()).map_err(failed)?,
    );
    let jobs = Jobs::new(settings)?;
    let Control {
        platform, board, ..
    } = &jobs.control;
    let mut supervisor = Supervisor::new(board);
    serve_http(&jobs.control, &mut supervisor)?;
    jobs.spawn_independent(&mut supervisor);
    let watched = jobs.control.clone();
    supervisor.spawn("systemd", move |pulse| {
        feed_watchdog(watched.clone(), pulse)
    });

    let work = async {
        // An outage at start is waited out like any other; a schema that cannot be used is not.
        let mut said = String::new();
        loop {
            match schema::check(&platform.db, &platform.settings).await {
                Ok(()) => break,
                Err(error) if !error.is_passing() => return error,
                Err(error) if error.to_string() == said => {}
                Err(error) => {
                    tracing::warn!("{error}; waiting for it");
                    said = error.to_string();
                }
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        let _ = jobs.control.read_pauses().await;
        jobs.spawn_dependent(&mut supervisor);
        tracing::info!(worker = platform.worker_id.as_str(), namespace = %platform.settings.namespace, "running");
        supervisor.failure().await
    };
    let result = tokio::select! {
        error = work => Err(error),
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    };
    let _ = sd_notify::notify(&[NotifyState::Stopping]);
    supervisor
        .shut_down(Duration::from_secs(platform.settings.shutdown_secs))
        .await;
    if let Err(error) = jobs.control.leave().await {
        tracing::debug!("consoles will notice by the silence: {error}");
    }
    tracing::info!("stopped");
    result
}

fn serve_http(control: &Control, supervisor: &mut Supervisor) -> Result<()> {
    let (settings, monitor) = (control.platform.settings.clone(), control.monitor.clone());
    let address = settings.http_listen;
    let listen = || {
        let socket = if address.is_ipv4() {
            TcpSocket::new_v4()
        } else {
            TcpSocket::new_v6()
        }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        // A sale opens with a crowd connecting at once.
        socket.listen(4096)?.into_std()
    };
    let listener = match listen() {
        Ok(listener) => Arc::new(listener),
        Err(error) if settings.has(Role::Http) => {
            return Err(Error::setting(
                "http_listen",
                format!("cannot listen on {address}: {error}"),
            ));
        }
        Err(error) => {
            tracing::warn!(
                "no probes or metrics, as http_listen {address} cannot be used: {error}"
            );
            return Ok(());
        }
    };
    tracing::info!(
        "listening on http://{}",
        listener.local_addr().unwrap_or(address)
    );
    let router = http::router(Api {
        holds: control.holds.clone(),
        search: control.search.clone(),
        planning: control.planning.clone(),
        metrics: PrometheusBuilder::new()
            .install_recorder()
            .map_err(|error| Error::fault(error.to_string()))?,
        unready: Box::new(move || {
            let down = [Dependency::Postgres, Dependency::Redis]
                .into_iter()
                .find(|needed| !monitor.is_up(*needed));
            down.map(|needed| format!("{needed} is not answering"))
        }),
        settings,
    });
    supervisor.spawn("http", move |mut pulse| {
        let (listener, router) = (
            listener
                .try_clone()
                .and_then(tokio::net::TcpListener::from_std),
            router.clone(),
        );
        async move {
            let Ok(listener) = listener else { return };
            let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
            let serving = axum::serve(listener, router)
                .with_graceful_shutdown(pulse.stop.clone().cancelled_owned());
            let beating =
                async { while pulse.next(Ok(Step::Rest(Duration::from_secs(10)))).await {} };
            let _ = tokio::join!(serving.into_future(), beating);
        }
    });
    Ok(())
}

/// Ready does not wait for dependencies, and the watchdog starves only for a stuck task: an outage must not become
/// a restart loop.
async fn feed_watchdog(control: Control, mut pulse: crate::platform::task::Pulse) {
    let period = sd_notify::watchdog_enabled().map_or(Duration::from_secs(5), |limit| {
        (limit / 3).min(Duration::from_secs(5))
    });
    let _ = sd_notify::notify(&[NotifyState::Ready]);
    loop {
        let tasks = control.board.health();
        let troubled = tasks
            .iter()
            .filter(|task| task.state >= State::Stuck)
            .map(|task| format!("{} {}", task.name, task.state));
        let status = Some(troubled.collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty());
        let _ = sd_notify::notify(&[NotifyState::Status(
            status.as_deref().unwrap_or("all tasks are well"),
        )]);
        if tasks.iter().all(|task| task.state != State::Stuck) {
            let _ = sd_notify::notify(&[NotifyState::Watchdog]);
        }
        if !pulse.next(Ok(Step::Idle(period))).await {
            break;
        }
    }
}
