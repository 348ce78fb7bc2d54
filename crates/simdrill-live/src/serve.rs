//! The accept loop of the admin routes, and the parts of it that the proxy shares.

use bytes::Bytes;
use http::{Request, Response, StatusCode, header::CONTENT_TYPE};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use std::{error::Error, net::SocketAddr, time::Duration};
use tokio::net::{TcpListener, TcpStream};

pub(crate) type BoxError = Box<dyn Error + Send + Sync>;

/// The most that one HTTP/1 connection buffers.
const BUFFER_BYTES_MAX: usize = 64 * 1024;
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// Serves HTTP/1 and cleartext HTTP/2, until it is dropped.
pub(crate) async fn serve<S, B>(listener: TcpListener, service: S)
where
    S: hyper::service::Service<Request<Incoming>, Response = Response<B>> + Clone + Send + 'static,
    S::Future: Send + 'static,
    S::Error: Into<BoxError>,
    B: http_body::Body<Data = Bytes> + Send + 'static,
    B::Error: Into<BoxError>,
{
    let mut builder = Builder::new(TokioExecutor::new());
    builder
        .http1()
        .timer(TokioTimer::new())
        .max_buf_size(BUFFER_BYTES_MAX);
    loop {
        let (stream, _) = accept(&listener).await;
        let (builder, service) = (builder.clone(), service.clone());
        tokio::spawn(async move {
            // A broken connection concerns only its own peer, who has already seen it.
            let _ = builder
                .serve_connection(TokioIo::new(stream), service)
                .await;
        });
    }
}

pub(crate) async fn accept(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        if let Ok((stream, peer)) = listener.accept().await {
            let _ = stream.set_nodelay(true);
            return (stream, peer);
        }
        // Running out of descriptors passes, and must not take the stop route with it.
        tokio::time::sleep(ACCEPT_PAUSE).await;
    }
}

/// Lets the process open as many files as it may, and says how many that is, if it is limited.
#[cfg(feature = "client")]
pub(crate) fn raise_open_files() -> Option<u64> {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, getrlimit, setrlimit};
        let mut limit = getrlimit(Resource::Nofile);
        limit.current = limit.maximum;
        let _ = setrlimit(Resource::Nofile, limit);
        getrlimit(Resource::Nofile).current
    }
    #[cfg(not(unix))]
    None
}

pub(crate) fn reply(
    status: StatusCode,
    content_type: &'static str,
    body: impl Into<Bytes>,
) -> Response<Full<Bytes>> {
    Response::builder()
        .status(status)
        .header(CONTENT_TYPE, content_type)
        .body(Full::new(body.into()))
        .expect("the content type is a valid header")
}

pub(crate) fn text(status: StatusCode, line: &str) -> Response<Full<Bytes>> {
    reply(status, "text/plain; charset=utf-8", format!("{line}\n"))
}
