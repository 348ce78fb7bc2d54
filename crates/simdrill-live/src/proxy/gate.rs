//! What serves one caller's connection, in either protocol.

use crate::inject::Site;
use crate::upstream::Upstream;
use bytes::Bytes;
use http::{Response, StatusCode, header::CONTENT_TYPE};
use std::{net::IpAddr, sync::Arc};
use tokio::sync::watch;

/// Go's default, and the most that any common server takes by default.
pub(super) const HEAD_BYTES_MAX: usize = 1 << 20;
pub(super) const FIELDS_MAX: usize = 2000;
pub(super) const FORWARDED_FOR: &str = "x-forwarded-for";

/// A drain waits until every copy has been dropped.
#[derive(Debug, Clone)]
pub(super) struct Gate {
    pub(super) site: Arc<Site>,
    pub(super) upstream: Arc<Upstream>,
    pub(super) peer: IpAddr,
    pub(super) draining: watch::Receiver<bool>,
}

impl Gate {
    pub(super) async fn drain_begun(&mut self) {
        let _ = self.draining.wait_for(|draining| *draining).await;
    }

    pub(super) fn is_draining(&self) -> bool {
        *self.draining.borrow()
    }
}

/// A reply that says that it is the proxy's own, and why.
pub(super) fn own_reply(status: StatusCode, why: &str) -> Response<Bytes> {
    Response::builder()
        .status(status)
        .header(CONTENT_TYPE, "text/plain; charset=utf-8")
        .body(format!("simdrill proxy: {why}\n").into())
        .expect("the content type is a valid header")
}

pub(super) fn bad_gateway(cause: &str) -> Response<Bytes> {
    let why = format!("the upstream failed: {cause}");
    own_reply(StatusCode::BAD_GATEWAY, &why)
}
