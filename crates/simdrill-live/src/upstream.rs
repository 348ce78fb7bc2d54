//! Connections to the service behind the proxy.

use crate::client::{CONNECT_TIMEOUT, Url, cause, connector};
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::{client::legacy::connect::HttpConnector, rt::TokioIo};
use std::sync::{Arc, Mutex, PoisonError, Weak};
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
    users: Arc<Mutex<Weak<()>>>,
}

impl Upstream {
    pub(crate) fn new(url: Url) -> Self {
        Self {
            http1: connector(url.is_tls(), false),
            http2: connector(url.is_tls(), true),
            users: Arc::default(),
            url,
        }
    }

    /// While this lives, the upstream counts as reachable. A database may shut out a host that
    /// keeps connecting only to leave, so one that has callers is not tried.
    pub(crate) fn in_use(&self) -> Arc<()> {
        let mut users = self.users.lock().unwrap_or_else(PoisonError::into_inner);
        let user = users.upgrade().unwrap_or_default();
        *users = Arc::downgrade(&user);
        user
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
        if self
            .users
            .lock()
            .is_ok_and(|users| users.strong_count() > 0)
        {
            return true;
        }
        // A TLS server may refuse the handshake of a protocol that it does not speak.
        let either = async {
            self.connect(false).await.is_ok()
                || (self.url.is_tls() && self.connect(true).await.is_ok())
        };
        timeout(HEALTH_TIMEOUT, either).await.unwrap_or(false)
    }
}
