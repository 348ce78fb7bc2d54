//! Connections to the service behind the proxy.

use crate::client::{Url, cause};
use crate::network::{CONNECT_TIMEOUT, Connector, Dial, Stream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, timeout};
use tower_service::Service;

/// Under the runner's default limit on a health check, so that it hears why the check failed.
const HEALTH_TIMEOUT: Duration = Duration::from_millis(1500);
/// An upstream with callers is tried once it has kept them waiting for this long.
const SILENCE_MAX: Duration = Duration::from_secs(1);

#[derive(Debug, Clone)]
pub(crate) struct Upstream {
    pub(crate) url: Url,
    pub(crate) http1: Connector,
    http2: Connector,
    traffic: Arc<Mutex<Traffic>>,
}

/// What its callers' connections show of the upstream.
#[derive(Debug, Default)]
struct Traffic {
    callers: usize,
    /// When it was first asked something since it last gave a sign of life.
    asked_at: Option<Instant>,
}

/// One caller's connection. A database may shut out a host that keeps connecting only to leave, so
/// an upstream that answers its callers is not tried.
pub(crate) struct InUse<'a>(&'a Upstream);

impl Upstream {
    pub(crate) fn new(url: Url) -> Self {
        Self {
            http1: Connector::real(url.is_tls(), false),
            http2: Connector::real(url.is_tls(), true),
            traffic: Arc::default(),
            url,
        }
    }

    pub(crate) fn simulated(url: Url, dial: Arc<dyn Dial>) -> Self {
        Self {
            http1: Connector::Simulated(Arc::clone(&dial)),
            http2: Connector::Simulated(dial),
            traffic: Arc::default(),
            url,
        }
    }

    /// For how long h2 is to remember a stream that it has reset, if not for its default. It
    /// measures that on the real clock, which must not shape a rehearsal.
    pub(crate) fn reset_memory(&self) -> Option<Duration> {
        matches!(self.http2, Connector::Simulated(_)).then_some(Duration::MAX)
    }

    pub(crate) fn in_use(&self) -> InUse<'_> {
        self.traffic().callers += 1;
        InUse(self)
    }

    pub(crate) async fn connect(&self, http2: bool) -> Result<Stream, String> {
        let mut connector = if http2 { &self.http2 } else { &self.http1 }.clone();
        match timeout(CONNECT_TIMEOUT, connector.call(self.url.uri().clone())).await {
            Ok(Ok(stream)) => Ok(stream.into_inner()),
            Ok(Err(error)) => Err(cause(&*error)),
            Err(_) => Err(format!("no connection within {CONNECT_TIMEOUT:?}")),
        }
    }

    pub(crate) async fn are_alive(all: &[Self]) -> bool {
        for upstream in all {
            if !upstream.answers_callers() && !upstream.passes_trial().await {
                return false;
            }
        }
        true
    }

    fn answers_callers(&self) -> bool {
        let traffic = self.traffic();
        traffic.callers > 0 && (traffic.asked_at).is_none_or(|at| at.elapsed() < SILENCE_MAX)
    }

    async fn passes_trial(&self) -> bool {
        let passed = timeout(HEALTH_TIMEOUT, self.attends_to_a_connection()).await == Ok(true);
        // So a long query leads to one trial, and not to one for each check.
        self.traffic().asked_at.take_if(|_| passed);
        passed
    }

    /// The kernel takes connections for a process that hangs, so the process itself must act: by a
    /// handshake with a trusted certificate, or by a word or a close once this end has closed.
    async fn attends_to_a_connection(&self) -> bool {
        if self.url.is_tls() {
            // A TLS server may refuse the handshake of a protocol that it does not speak.
            return self.connect(false).await.is_ok() || self.connect(true).await.is_ok();
        }
        let Ok(mut stream) = self.connect(false).await else {
            return false;
        };
        let _ = stream.shutdown().await;
        let _ = stream.read(&mut [0]).await;
        true
    }

    fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.traffic.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl InUse<'_> {
    pub(crate) fn note_request(&self) {
        self.0.traffic().asked_at.get_or_insert_with(Instant::now);
    }

    pub(crate) fn note_reply(&self) {
        self.0.traffic().asked_at = None;
    }
}

impl Drop for InUse<'_> {
    fn drop(&mut self) {
        self.0.traffic().callers -= 1;
    }
}
