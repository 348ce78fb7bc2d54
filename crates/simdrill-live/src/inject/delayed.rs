//! A request in the layer that is delayed or loses its reply, and so outlives a caller who gives up.
//!
//! A slow network delivers a request whether or not its sender still waits. Dropping it here would
//! hide the retry storms and double writes that a delay drill is there to find.

use super::hold::Hold;
use super::metrics::{Injected, Meter};
use std::{pin::Pin, sync::Arc, time::Duration};
use tokio::runtime::Handle;

/// How long the service may take over a request that nobody waits for.
pub(crate) const ABANDONED_MAX: Duration = Duration::from_secs(60);

/// If it is dropped unfinished, the rest happens in a task of its own.
pub(super) struct Delayed<T: 'static>(Option<Rest<T>>);

struct Rest<T> {
    hold: Option<Hold>,
    serve: Pin<Box<dyn Future<Output = T> + Send>>,
    injected: Option<Arc<Injected>>,
}

impl<T> Rest<T> {
    async fn wait(&mut self) {
        if let Some(hold) = &mut self.hold {
            hold.over().await;
        }
    }
}

impl<T> Delayed<T> {
    pub(super) fn new(
        hold: Option<Hold>,
        meter: &Meter,
        serve: impl Future<Output = T> + Send + 'static,
    ) -> Self {
        Self(Some(Rest {
            hold,
            serve: Box::pin(serve),
            injected: meter.injected(),
        }))
    }

    pub(super) async fn served(mut self) -> T {
        let rest = self.0.as_mut().expect("only this and a drop take the rest");
        rest.wait().await;
        let reply = rest.serve.as_mut().await;
        self.0 = None;
        reply
    }
}

impl<T> Drop for Delayed<T> {
    fn drop(&mut self) {
        // A service that has panicked must not be polled again.
        if let Some(mut rest) = self.0.take().filter(|_| !std::thread::panicking())
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(async move {
                rest.wait().await;
                let _ = tokio::time::timeout(ABANDONED_MAX, rest.serve).await;
                drop(rest.injected);
            });
        }
    }
}
