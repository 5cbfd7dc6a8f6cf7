//! Serving until told to stop.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use futures_util::FutureExt;
use tokio::net::TcpListener;

use crate::app::App;

/// How long requests that are under way may take to finish once we are stopping.
const GRACE: Duration = Duration::from_secs(8);

pub async fn serve(
    app: Arc<App>,
    listener: TcpListener,
    shutdown: impl Future<Output = ()> + Send + 'static,
) -> io::Result<()> {
    let shutdown = shutdown.shared();
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let service = super::router(app).into_make_service_with_connect_info::<SocketAddr>();
    tokio::select! {
        served = axum::serve(listener, service).with_graceful_shutdown(shutdown.clone()) => served,
        () = shutdown.then(|()| tokio::time::sleep(GRACE)) => {
            tracing::warn!("stopping with requests still open");
            Ok(())
        }
    }
}
