//! Accepts HTTP connections, drops those that say nothing, and ends the rest in good order.

use std::{pin::pin, sync::Arc, time::Duration};

use axum::Router;
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::sleep,
};
use tokio_util::sync::CancellationToken;

const TIME_FOR_FIRST_REQUEST: Duration = Duration::from_secs(10);
/// Longer than load balancers keep an idle connection, so that it is they who close it.
const TIME_FOR_NEXT_REQUEST: Duration = Duration::from_secs(75);
/// For a connection that was accepted just as the worker began to stop.
const LAST_CHANCE: Duration = Duration::from_secs(1);
/// After a failure to accept, which is mostly for lack of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub struct Connections {
    router: Router,
    most: usize,
    slots: Arc<Semaphore>,
    stop: CancellationToken,
}

impl Connections {
    pub fn new(router: Router, most: usize, stop: CancellationToken) -> Self {
        let slots = Arc::new(Semaphore::new(most));
        Self {
            router,
            most,
            slots,
            stop,
        }
    }

    /// Returns when the worker stops. Past the cap, callers wait in the kernel's queue.
    pub async fn accept(&self, listener: TcpListener) {
        let accepting = async {
            while let Ok(slot) = self.slots.clone().acquire_owned().await {
                match listener.accept().await {
                    Ok((stream, _)) => {
                        let serving = serve(stream, self.router.clone(), self.stop.clone());
                        tokio::spawn(async move {
                            serving.await;
                            drop(slot);
                        });
                    }
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        sleep(ACCEPT_PAUSE).await;
                    }
                }
            }
        };
        self.stop.run_until_cancelled(accepting).await;
    }

    pub async fn until_all_have_ended(&self) {
        drop(self.slots.acquire_many(self.most as u32).await);
    }
}

/// An error of one connection is its caller's to notice.
async fn serve(stream: TcpStream, router: Router, stop: CancellationToken) {
    // A connection that refuses this is only slower.
    let _ = stream.set_nodelay(true);
    let spoken = CancellationToken::new();
    let routes = TowerToHyperService::new(router);
    let service = service_fn(|request| {
        spoken.cancel();
        routes.call(request)
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(TIME_FOR_NEXT_REQUEST)
            .serve_connection(TokioIo::new(stream), service)
    );

    let too_late = async {
        stop.cancelled().await;
        sleep(LAST_CHANCE).await;
    };
    tokio::select! {
        biased;
        _ = &mut connection => return,
        () = spoken.cancelled() => {}
        () = sleep(TIME_FOR_FIRST_REQUEST) => return,
        () = too_late => return,
    }
    if stop.run_until_cancelled(&mut connection).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
