//! What a descriptor can stand for, other than a file. Nothing here blocks: it gives `EAGAIN`, and
//! the call waits.

mod channel;
mod counters;
mod epoll;
mod inet;
mod readiness;
mod unix;

pub(super) use channel::{Channel, Message, PipeEnd};
pub(super) use counters::{EventCounter, Timer};
pub(super) use epoll::{Epoll, Watched};
pub(super) use inet::{InetSocket, Network};
pub(super) use readiness::{Readiness, Signals, when};
pub(super) use unix::UnixSocket;
