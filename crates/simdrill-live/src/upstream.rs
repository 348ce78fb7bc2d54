//! Connections to the service behind the proxy.

use crate::client::{CONNECT_TIMEOUT, Url, cause, connector};
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::{client::legacy::connect::HttpConnector, rt::TokioIo};
use std::time::Duration;
use tokio::{net::TcpStream, time::timeout};
use tower_service::Service;

/// Under the runner's default limit on a health check, so that it hears why the check failed.
const HEALTH_TIMEOUT: Duration = Duration::from_millis(1500);

pub(crate) type Stream = TokioIo<MaybeHttpsStream<TokioIo<TcpStream>>>;

#[derive(Debug, Clone)]
pub(crate) struct Upstream {
    pub(crate) url: Url,
    http1: HttpsConnector<HttpConnector>,
    http2: HttpsConnector<HttpConnector>,
}

impl Upstream {
    pub(crate) fn new(url: Url) -> Self {
        Self {
            url,
            http1: connector(false),
            http2: connector(true),
        }
    }

    pub(crate) async fn connect(&self, http2: bool) -> Result<Stream, String> {
        let mut connector = if http2 { &self.http2 } else { &self.http1 }.clone();
        match timeout(CONNECT_TIMEOUT, connector.call(self.url.uri().clone())).await {
            Ok(Ok(stream)) => Ok(TokioIo::new(stream)),
            Ok(Err(error)) => Err(cause(&*error)),
            Err(_) => Err(format!("no connection within {CONNECT_TIMEOUT:?}")),
        }
    }

    /// Whether it takes a connection, with a certificate that is trusted if it has one.
    pub(crate) async fn is_reachable(&self) -> bool {
        // A TLS server may refuse the handshake of a protocol that it does not speak.
        let either = async {
            self.connect(false).await.is_ok()
                || (self.url.is_tls() && self.connect(true).await.is_ok())
        };
        timeout(HEALTH_TIMEOUT, either).await.unwrap_or(false)
    }
}
