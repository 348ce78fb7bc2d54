//! The HTTP face of the store: `POST /notes` and `GET /notes/ID`.

use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tonic::Code;
use tonic::transport::{Channel, Endpoint};

use crate::{Error, rpc};

const PATIENCE: Duration = Duration::from_secs(1);

/// Serves until SIGTERM, and then finishes the requests that it has.
pub async fn serve(address: SocketAddr, store: &str) -> Result<(), Error> {
    let channel = Endpoint::from_shared(store.to_owned())?
        .connect_timeout(PATIENCE)
        .timeout(PATIENCE)
        .http2_keep_alive_interval(PATIENCE)
        .keep_alive_timeout(PATIENCE)
        .connect_lazy();
    let put_note = async |State(store), text| relay(store, rpc::PUT, text).await;
    let get_note = async |State(store), Path(id)| relay(store, rpc::GET, id).await;
    let routes = Router::new()
        .route("/notes", post(put_note))
        .route("/notes/{id}", get(get_note))
        .with_state(channel);
    let mut terminate = signal(SignalKind::terminate())?;
    let server = axum::serve(TcpListener::bind(address).await?, routes);
    let stopped = async move { terminate.recv().await.unwrap_or_default() };
    Ok(server.with_graceful_shutdown(stopped).await?)
}

async fn relay(store: Channel, method: &'static str, body: String) -> Result<String, StatusCode> {
    let reply = rpc::call(store, method, body).await;
    reply.map_err(|status| match status.code() {
        Code::NotFound => StatusCode::NOT_FOUND,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    })
}
