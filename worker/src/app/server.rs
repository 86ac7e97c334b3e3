//! The task that serves HTTP: the API, the probes and the metrics.

use std::{
    io,
    net::{SocketAddr, TcpListener},
    sync::Arc,
    time::Duration,
};

use axum::Router;
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusHandle};
use parking_lot::Mutex;
use tokio::net::TcpSocket;
use tokio_util::sync::CancellationToken;
use waypost_shared::status::Role;

use super::{connections::Connections, readiness::Readiness, wiring::Worker};
use crate::{
    http::{self, Api},
    platform::{
        Error, Result,
        task::{Pulse, Step, Task},
    },
};

/// A sale opens with a crowd connecting at once.
const BACKLOG: u32 = 4096;
const BEAT_EVERY: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Server {
    /// It outlives the task, so that a restart after a panic refuses no connection. It is closed
    /// as the worker stops, or the kernel would go on accepting what nobody will answer.
    listener: Arc<Mutex<Option<TcpListener>>>,
    router: Router,
    max_connections: usize,
    metrics: PrometheusHandle,
}

impl Server {
    /// `None` if the address is taken and this worker would serve only probes and metrics there.
    /// It is unready once `leaving` is cancelled.
    pub fn bind(worker: &Worker, leaving: CancellationToken) -> Result<Option<Self>> {
        let address = worker.platform.settings.http_listen;
        let listener = match listen(address) {
            Ok(listener) => listener,
            Err(error) if worker.has(Role::Http) => {
                let why = format!("cannot listen on {address}: {error}");
                return Err(Error::setting("http_listen", why).caused_by(error));
            }
            Err(error) => {
                tracing::warn!(
                    "no probes or metrics, as http_listen {address} cannot be used: {error}"
                );
                return Ok(None);
            }
        };
        let bound = listener.local_addr().unwrap_or(address);
        tracing::info!("listening on http://{bound}");

        let metrics = PrometheusBuilder::new()
            .set_buckets_for_metric(
                Matcher::Full(http::DURATION_METRIC.into()),
                &http::DURATION_BUCKETS,
            )
            .and_then(PrometheusBuilder::install_recorder)
            .map_err(|error| Error::fault_in("cannot record metrics", error))?;
        let readiness = Readiness::of(worker);
        let router = http::router(Api {
            settings: worker.platform.settings.clone(),
            holds: worker.jobs.holds.clone(),
            search: worker.jobs.search.clone(),
            planning: worker.jobs.planning.clone(),
            callers: worker.callers.clone(),
            metrics: metrics.clone(),
            tallies: worker.platform.tallies.clone(),
            unready: Box::new(move || match leaving.is_cancelled() {
                true => Some("this worker is stopping".into()),
                false => readiness.why_unready(),
            }),
        });
        Ok(Some(Self {
            listener: Arc::new(Mutex::new(Some(listener))),
            max_connections: within_file_limit(worker.platform.settings.http.max_connections)?,
            metrics,
            router,
        }))
    }

    async fn serve(&self, pulse: &Pulse) -> io::Result<()> {
        let Some(listener) = self.listener.lock().as_ref().map(TcpListener::try_clone) else {
            return Ok(());
        };
        let connections = Connections::new(
            self.router.clone(),
            self.max_connections,
            pulse.stop.clone(),
        );
        connections
            .accept(tokio::net::TcpListener::from_std(listener?)?)
            .await;
        self.listener.lock().take();
        connections.until_all_have_ended().await;
        Ok(())
    }
}

impl Task for Server {
    /// Its one step lasts until the worker stops and the requests under way are answered.
    async fn step(&mut self, pulse: &Pulse) -> Result<Step> {
        let mut serving = std::pin::pin!(self.serve(pulse));
        loop {
            pulse.beat("");
            // A histogram keeps every sample until this, or a scrape, counts it.
            self.metrics.run_upkeep();
            if let Ok(served) = tokio::time::timeout(BEAT_EVERY, &mut serving).await {
                served.map_err(|error| Error::fault_in("cannot serve HTTP", error))?;
                return Ok(Step::Busy);
            }
        }
    }
}

/// Callers get at most half of the open files, so that a crowd cannot cut the worker off from its servers.
fn within_file_limit(connections: usize) -> Result<usize> {
    let files = rlimit::increase_nofile_limit(u64::MAX)
        .map_err(|error| Error::fault_in("cannot raise the limit of open files", error))?;
    let most = usize::try_from(files / 2).unwrap_or(usize::MAX);
    if most < connections {
        tracing::warn!("the limit of {files} open files leaves room for only {most} connections");
    }
    Ok(most.min(connections))
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)?.into_std()
}
