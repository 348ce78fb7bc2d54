//! Flow control that keeps the calls on one connection out of each other's way.

/// The most that HTTP/2 allows. It takes 8,191 stalled calls to fill it, so that in effect only
/// each call's own window ever closes.
pub(super) const CONNECTION_WINDOW: u32 = (1 << 31) - 1;

/// The most that the proxy keeps of one body, and so what a delayed call may cost.
pub(super) const STREAM_WINDOW: u32 = 256 << 10;

/// Far over the default hold limit, so that held calls leave room for the rest.
pub(super) const STREAMS_MAX: u32 = 10_000;
