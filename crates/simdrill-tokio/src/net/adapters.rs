//! The traits through which axum, hyper and tonic take a listener or make connections.

#[cfg(feature = "hyper")]
pub use self::for_hyper::Connector;

#[cfg(feature = "axum")]
impl axum::serve::Listener for super::listener::TcpListener {
    type Io = super::stream::TcpStream;
    type Addr = std::net::SocketAddr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        Self::accept(self)
            .await
            .expect("a simulated accept cannot fail")
    }

    fn local_addr(&self) -> std::io::Result<Self::Addr> {
        Self::local_addr(self)
    }
}

#[cfg(feature = "hyper")]
mod for_hyper {
    use std::io::{self, ErrorKind};
    use std::pin::Pin;
    use std::task::{Context, Poll};

    use http::Uri;
    use hyper_util::client::legacy::connect::{Connected, Connection};
    use hyper_util::rt::TokioIo;

    use crate::net::stream::TcpStream;

    /// Connects to the host and port of a URI, for hyper-util's `Client::builder(..).build` and
    /// tonic's `Endpoint::connect_with_connector`.
    #[derive(Clone, Copy, Debug, Default)]
    #[non_exhaustive]
    pub struct Connector;

    impl Connector {
        /// A connector for whichever node uses it.
        pub fn new() -> Self {
            Self
        }
    }

    impl tower_service::Service<Uri> for Connector {
        type Response = TokioIo<TcpStream>;
        type Error = io::Error;
        type Future = Pin<Box<dyn Future<Output = io::Result<Self::Response>> + Send>>;

        fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
            Poll::Ready(Ok(()))
        }

        fn call(&mut self, uri: Uri) -> Self::Future {
            Box::pin(async move {
                let no_host =
                    || io::Error::new(ErrorKind::InvalidInput, format!("{uri} has no host"));
                let host = uri.host().ok_or_else(no_host)?;
                let usual_port = if uri.scheme_str() == Some("https") {
                    443
                } else {
                    80
                };
                let stream =
                    TcpStream::connect((host, uri.port_u16().unwrap_or(usual_port))).await?;
                Ok(TokioIo::new(stream))
            })
        }
    }

    impl Connection for TcpStream {
        fn connected(&self) -> Connected {
            Connected::new()
        }
    }
}

#[cfg(feature = "tonic")]
mod for_tonic {
    use std::io;
    use std::pin::Pin;
    use std::task::{Context, Poll};

    use tonic::transport::server::{Connected, TcpConnectInfo};

    use crate::net::listener::TcpListener;
    use crate::net::stream::TcpStream;

    /// For tonic's `serve_with_incoming`.
    impl futures_core::Stream for TcpListener {
        type Item = io::Result<TcpStream>;

        fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
            self.poll_accept(context)
                .map_ok(|(stream, _)| stream)
                .map(Some)
        }
    }

    impl Connected for TcpStream {
        type ConnectInfo = TcpConnectInfo;

        fn connect_info(&self) -> TcpConnectInfo {
            TcpConnectInfo {
                local_addr: self.local_addr().ok(),
                remote_addr: self.peer_addr().ok(),
            }
        }
    }
}
