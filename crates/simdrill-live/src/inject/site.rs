//! Decides each request's fate from its headers. The layer and the proxy only carry it out.

use super::fault::{FAULT_HEADER, Failure, Fault};
use super::injection::End;
use super::metrics::{Meter, ServiceSeries};
use super::shared::Shared;
use http::HeaderMap;
use std::sync::Arc;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout_at};

/// A service or a call whose requests are measured.
#[derive(Debug)]
pub(crate) struct Site {
    shared: Arc<Shared>,
    series: ServiceSeries,
    injects: bool,
}

#[derive(Debug)]
pub(crate) enum Fate {
    Served,
    Failed(Failure),
    /// It is served when the hold is over, even if its caller has left by then.
    Delayed(Hold),
    /// It is never served, and gets [`Failure::BLACKHOLE`] when the hold is over.
    Blackholed(Hold),
}

/// One of the limited places for a held request.
#[derive(Debug)]
pub(crate) struct Hold {
    place: Option<OwnedSemaphorePermit>,
    until: Option<Instant>,
    end: End,
}

impl Site {
    pub(super) fn new(shared: &Arc<Shared>, name: &str, injects: bool) -> Self {
        Self {
            shared: Arc::clone(shared),
            series: shared.metrics.service(name, &shared.tenant),
            injects,
        }
    }

    pub(crate) fn admit(&self, headers: &HeaderMap) -> (Meter, Fate) {
        let tenant = self.tenant_of(headers);
        let mut meter = self.series.begin(tenant);
        let fate = match self.injects && tenant == self.shared.tenant {
            true => self.draw(headers, &mut meter),
            false => Fate::Served,
        };
        (meter, fate)
    }

    /// A request that names no tenant, or several, belongs to none.
    fn tenant_of<'a>(&self, headers: &'a HeaderMap) -> &'a str {
        let mut values = headers.get_all(&self.shared.tenant_header).iter();
        match (values.next(), values.next()) {
            (Some(only), None) => str::from_utf8(only.as_bytes()).unwrap_or_default(),
            _ => "",
        }
    }

    fn draw(&self, headers: &HeaderMap, meter: &mut Meter) -> Fate {
        let asked = headers
            .get(FAULT_HEADER)
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let Some((fault, end)) = self.shared.injection().draw(asked) else {
            return Fate::Served;
        };
        let hold = |until| {
            let place = Arc::clone(&self.shared.places).try_acquire_owned().ok();
            if place.is_none() {
                meter.mark_overflow();
            }
            place.is_some().then_some(Hold { place, until, end })
        };
        let fate = match fault {
            Fault::Error(status) => Fate::Failed(Failure::error(status)),
            Fault::Blackhole => {
                hold(None).map_or(Fate::Failed(Failure::HOLD_LIMIT), Fate::Blackholed)
            }
            Fault::Delay(by) => match hold(Some(Instant::now() + by)) {
                Some(hold) => Fate::Delayed(hold),
                // A drill that was approved to delay requests must not fail them.
                None => return Fate::Served,
            },
        };
        meter.mark_injected();
        fate
    }
}

impl Hold {
    /// Waits, and gives the place back. It may be cancelled and called again.
    pub(crate) async fn over(&mut self) {
        match self.until {
            // The end of the injection cuts a delay short, so no rollback waits for it.
            Some(until) => drop(timeout_at(until, self.end.reached()).await),
            None => self.end.reached().await,
        }
        self.place = None;
    }
}
