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
use proptest::prelude::{BoxedStrategy, Strategy, any};
use proptest::sample::select;
use proptest::strategy::Union;

use crate::fault::script::Origin;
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
    let timed = (
        Union::new(kinds(profile, &servers)),
        0..window_ms,
        1..=window_ms,
    )
        .prop_map(move |(fault, at, length)| {
            let mut fault = fault.at(ms(at)).lasting(ms(length.min(window_ms - at)));
            (fault.origin, fault.spec.ends_by) = (Origin::Generated, Some(nanos(until)));
            fault
        });
    vec(timed, 0..=FAULTS_MAX)
}

fn kinds(profile: Profile, servers: &[String]) -> Vec<BoxedStrategy<Fault>> {
    let server = || select(servers.to_vec());
    let on_server = |fault: fn(&str, u64) -> Fault| {
        (server(), 1..=1_000u64)
            .prop_map(move |(node, size)| fault(&node, size))
            .boxed()
    };
    let at_rate = |fault: fn(f64) -> Fault| {
        (1..=50u8)
            .prop_map(move |percent| fault(share(percent)))
            .boxed()
    };
    let mut kinds = vec![
        at_rate(Fault::loss),
        at_rate(Fault::duplicate),
        at_rate(|rate| Fault::reorder(rate, ms(1), ms(500))),
        on_server(|node, size| Fault::delay(ms(0), ms(size)).from(node)),
        on_server(|node, _| Fault::hold().to(node)),
        on_server(|node, _| Fault::isolate(node)),
        on_server(|node, _| Fault::cut(node, "*")),
        on_server(|node, _| Fault::cut("*", node)),
    ];
    if servers.len() > 1 {
        let orders = || proptest::strategy::Just(servers.to_vec()).prop_shuffle();
        kinds.push(
            orders()
                .prop_map(|order| Fault::disconnect(&order[0], &order[1]))
                .boxed(),
        );
        kinds.push(
            (orders(), 1..servers.len())
                .prop_map(|(order, split)| Fault::partition([&order[..split], &order[split..]]))
                .boxed(),
        );
    }
    if profile >= Profile::Standard {
        kinds.extend([
            on_server(|node, _| Fault::pause(node)),
            on_server(|node, _| Fault::crash(node)),
        ]);
    }
    if profile >= Profile::Hostile {
        kinds.extend([
            on_server(|node, size| Fault::clock_ahead(node, ms(size * 10))),
            on_server(|node, size| Fault::clock_behind(node, ms(size * 10))),
            on_server(|node, size| Fault::clock_drift(node, size as f64 / 2_000.0)),
            on_server(|node, size| Fault::clock_drift(node, size as f64 / -2_000.0)),
            on_server(|node, size| Fault::slow_disk(node, ms(0), ms(size))),
        ]);
    }
    kinds
}

fn share(percent: u8) -> f64 {
    f64::from(percent) / 100.0
}
