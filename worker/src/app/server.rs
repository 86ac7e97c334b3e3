//! The task that serves HTTP: the API, the probes and the metrics.

use std::{
    io,
    net::{SocketAddr, TcpListener},
    sync::Arc,
    time::Duration,
};

use axum::{Router, serve::ListenerExt};
use metrics_exporter_prometheus::PrometheusBuilder;
use tokio::net::TcpSocket;
use waypost_shared::status::Role;

use super::{readiness::Readiness, wiring::Worker};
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
    /// It outlives the task, so that a restart after a panic refuses no connection.
    listener: Arc<TcpListener>,
    router: Router,
}

impl Server {
    /// `None` if the address is taken and this worker would serve only probes and metrics there.
    pub fn bind(worker: &Worker) -> Result<Option<Self>> {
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
            .install_recorder()
            .map_err(|error| Error::fault_in("cannot record metrics", error))?;
        let readiness = Readiness::of(worker);
        let router = http::router(Api {
            settings: worker.platform.settings.clone(),
            holds: worker.jobs.holds.clone(),
            search: worker.jobs.search.clone(),
            planning: worker.jobs.planning.clone(),
            metrics,
            tallies: worker.platform.tallies.clone(),
            unready: Box::new(move || readiness.why_unready()),
        });
        Ok(Some(Self {
            listener: Arc::new(listener),
            router,
        }))
    }

    async fn serve(&self, pulse: &Pulse) -> io::Result<()> {
        let listener = tokio::net::TcpListener::from_std(self.listener.try_clone()?)?;
        let listener = listener.tap_io(|stream| {
            // A connection that refuses this is only slower.
            let _ = stream.set_nodelay(true);
        });
        axum::serve(listener, self.router.clone())
            .with_graceful_shutdown(pulse.stop.clone().cancelled_owned())
            .await
    }
}

impl Task for Server {
    /// Its one step lasts until the worker stops and the requests under way are answered.
    async fn step(&mut self, pulse: &Pulse) -> Result<Step> {
        let mut serving = std::pin::pin!(self.serve(pulse));
        loop {
            pulse.beat("");
            if let Ok(served) = tokio::time::timeout(BEAT_EVERY, &mut serving).await {
                served.map_err(|error| Error::fault_in("cannot serve HTTP", error))?;
                return Ok(Step::Busy);
            }
        }
    }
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
