//! What one injector's layers and admin routes have in common.

use super::injection::Injection;
use super::metrics::Metrics;
use crate::token::Token;
use http::HeaderName;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tokio::sync::Semaphore;

#[derive(Debug)]
pub(super) struct Shared {
    pub(super) service: String,
    /// Empty in the TCP proxy, where no request has a tenant and any may be hit.
    pub(super) tenant: String,
    pub(super) tenant_header: HeaderName,
    pub(super) token: Token,
    pub(super) serving: AtomicBool,
    pub(super) injection: Mutex<Injection>,
    /// One permit for each request that a fault may hold.
    pub(super) places: Arc<Semaphore>,
    pub(super) metrics: Metrics,
}

impl Shared {
    pub(super) fn is_tcp(&self) -> bool {
        self.tenant.is_empty()
    }

    pub(super) fn injection(&self) -> MutexGuard<'_, Injection> {
        // Stopping must work even after a panic elsewhere.
        self.injection
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}
