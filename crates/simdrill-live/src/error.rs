//! What can be wrong with the settings of an injector or a proxy.

use std::net::SocketAddr;

/// Why an injector or a proxy could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// The service has no name.
    #[error("the service needs a name")]
    ServiceName,
    /// No request could carry this tenant's name in a header.
    #[error(
        "the tenant {0:?} must not be empty, hold control characters, or start or end with a space"
    )]
    TenantName(String),
    /// The tenant header's name is not one that HTTP allows.
    #[error("{0:?} is not a valid header name")]
    HeaderName(String),
    /// The admin address could be reached from another machine.
    #[error("the admin routes listen on loopback only, such as 127.0.0.1:{port}, not on {0}", port = .0.port())]
    NotLoopback(SocketAddr),
    /// The upstream is not a URL that the proxy can forward to.
    #[error("the upstream {0}")]
    Upstream(String),
    /// The address could not be bound.
    #[error("cannot listen on {address}: {source}")]
    #[non_exhaustive]
    Listen {
        /// The address asked for.
        address: SocketAddr,
        /// What the operating system said.
        source: std::io::Error,
    },
}
