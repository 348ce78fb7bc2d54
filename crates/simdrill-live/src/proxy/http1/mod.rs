//! HTTP/1, relayed byte for byte over one upstream connection for each caller's.
//!
//! A message is parsed only to find its tenant, its outcome and its end. An HTTP library would
//! write it anew, and so refuse some targets, swallow 1xx replies and hide how a connection closed.

mod connection;
mod flow;
mod framing;
mod head;

pub(super) use connection::serve;
