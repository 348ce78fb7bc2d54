//! proptest strategies for seeds, network settings and fault plans.
//!
//! They shrink together with your own operations, and work with proptest's regression files.
//!
//! ```
//! use proptest::prelude::*;
//! use simdrill::{Profile, Sim, secs, strategy};
//!
//! let plans = strategy::faults(Profile::Standard, ["a", "b"], secs(5));
//! proptest!(|(seed in strategy::seed(), network in strategy::network(), faults in plans)| {
//!     let mut sim = Sim::new(seed);
//!     network.apply(&sim.network());
//!     for fault in faults {
//!         sim.inject(fault);
//!     }
//!     sim.node("a", async |_| {});
//!     sim.node("b", async |_| {});
//!     sim.client("client", async |node| node.sleep(secs(6)).await);
//!     sim.run()?;
//! });
//! ```

use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::{Strategy, any};

use crate::fault::script::Origin;
use crate::fault::spec::{Action, Harm, Kind, Spec};
use crate::fault::{Fault, Profile};
use crate::handles::Network;
use crate::kernel::time::{MILLISECOND, ms, nanos};

const FAULTS_MAX: usize = 12;

/// Any seed. It does not shrink, since a smaller seed is just another run.
pub fn seed() -> impl Strategy<Value = u64> {
    any::<u64>().no_shrink()
}

/// Network settings, which shrink towards a reliable network with a delay of 1 ms.
pub fn network() -> impl Strategy<Value = NetworkSettings> {
    (1..=50u64, 0..=30u8, 0..=30u8, 0..=30u8).prop_map(
        |(delay_max_ms, loss_percent, duplicate_percent, reorder_percent)| NetworkSettings {
            delay_max_ms,
            loss_percent,
            duplicate_percent,
            reorder_percent,
        },
    )
}

/// Standing behaviour for a network. Drawn by [`network`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NetworkSettings {
    delay_max_ms: u64,
    loss_percent: u8,
    duplicate_percent: u8,
    reorder_percent: u8,
}

impl NetworkSettings {
    /// Sets the network's delay, loss, duplication and reordering.
    pub fn apply(&self, network: &Network) {
        network.set_delay(ms(1), ms(self.delay_max_ms));
        network.set_unreliable(share(self.loss_percent));
        network.set_duplicate(share(self.duplicate_percent));
        network.set_reorder(share(self.reorder_percent), ms(1), ms(200));
    }
}

/// Up to 12 faults of the profile's kinds on these servers, all over by `until`.
///
/// A plan shrinks to fewer, earlier, shorter and milder faults. One that takes no effect does not
/// make the run inconclusive, since you did not write it.
#[track_caller]
pub fn faults<S: IntoIterator<Item: Into<String>>>(
    profile: Profile,
    servers: S,
    until: Duration,
) -> impl Strategy<Value = Vec<Fault>> + use<S> {
    let servers: Vec<String> = servers.into_iter().map(Into::into).collect();
    assert!(
        !servers.is_empty(),
        "faults need at least one server to fall on"
    );
    let window_ms = nanos(until) / MILLISECOND;
    assert!(window_ms > 0, "faults need at least 1 ms in which to act");
    let parts = (
        0..profile.families(),
        seed(),
        1..=100u64,
        0..window_ms,
        1..=window_ms,
    );
    let timed = parts.prop_map(move |(family, seed, percent, at, length)| {
        let servers: Vec<&str> = servers.iter().map(String::as_str).collect();
        let spec = Spec {
            ends_by: Some(nanos(until)),
            ..Spec::new(milder(profile.draw(family, seed, &servers), percent))
        };
        let fault = Fault::from_spec(spec, Origin::Generated);
        fault.at(ms(at)).lasting(ms(length.min(window_ms - at)))
    });
    vec(timed, 0..=FAULTS_MAX)
}

/// The fault with its rate or size cut to so many hundredths.
fn milder(mut kind: Kind, percent: u64) -> Kind {
    match &mut kind {
        Kind::Messages(
            Action::Lose(rate) | Action::Duplicate(rate, _) | Action::Reorder(rate, _),
            _,
        ) => *rate = rate.scaled(percent),
        Kind::Messages(Action::Delay(by), _) | Kind::Node(_, Harm::SlowDisk(by)) => {
            by.max = by.max / 100 * percent
        }
        Kind::Node(_, Harm::Offset(by) | Harm::Drift(by)) => *by = *by / 100 * percent as i64,
        _ => {}
    }
    kind
}

fn share(percent: u8) -> f64 {
    f64::from(percent) / 100.0
}
