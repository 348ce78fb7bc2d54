//! The world outside the system: open-loop arrivals, and health checks.
//!
//! Both run on a client node of their own, so they go on while a service is down or paused. They
//! reach a service directly, since the network and its faults lie between services.

use std::time::Duration;

use simdrill::{Node, Sim};

use crate::cluster::{Cluster, Observer};
use crate::fixed::{WHOLE, parts};
use crate::fleet::Fleet;
use crate::sampler::ServiceTime;
use crate::system::{HealthCheck, System};
use crate::work::Work;

/// Adds the client node, as `traffic` unless a service has that name.
pub(crate) fn add_client(sim: &mut Sim, system: &System, main: impl AsyncFnOnce(Node) + 'static) {
    let mut name = "traffic".to_owned();
    while system.services.iter().any(|service| service.name == name) {
        name.push('\'');
    }
    sim.client(&name, main);
}

/// Sends requests to the entry service until the time `end`, or until the run is halted.
pub(crate) async fn send<O: Observer>(fleet: &Fleet<O>, node: &Node, end: Duration) {
    let cluster = &fleet.cluster;
    let system = &cluster.system;
    let entry = system.position(&system.entry);
    let gap = ServiceTime::exponential(Duration::from_nanos((1e9 / system.rate).round() as u64));
    let (gaps, tenants) = (node.rng().fork("arrivals"), node.rng().fork("tenants"));
    let bounds = tenant_bounds(system);
    let mut next = Duration::ZERO;
    while cluster.halted.get().is_none() {
        next = next.saturating_add(gap.draw(&gaps));
        sleep_until(cluster, node, next.min(end)).await;
        if next >= end {
            return;
        }
        let draw = tenants.below(WHOLE);
        let tenant = bounds.partition_point(|&bound| bound <= draw);
        // If the entry is down, the span is dropped here, as an error.
        let span = cluster.begin(entry, tenant);
        if let Some(server) = fleet.server(entry) {
            let work = Work {
                tenant,
                expires: None,
            };
            server
                .node
                .clone()
                .spawn(async move { server.handle(span, work).await });
        }
    }
}

/// Checks one service for ever, and tells `on_end` whether each check passed.
pub(crate) async fn check_health<O: Observer>(
    fleet: &Fleet<O>,
    node: &Node,
    service: usize,
    on_end: impl Fn(bool),
) {
    let cluster = &fleet.cluster;
    let HealthCheck { every, timeout } = cluster.system.services[service].health;
    let mut next = Duration::ZERO;
    loop {
        next = next.saturating_add(every).max(node.now());
        sleep_until(cluster, node, next).await;
        let Some(server) = fleet.server(service) else {
            on_end(false);
            continue;
        };
        let check = server
            .node
            .clone()
            .spawn(async move { server.pool.wait_for(server.pool.join_as_check()).await });
        on_end(node.timeout(timeout, check).await.is_ok());
    }
}

async fn sleep_until<O: Observer>(cluster: &Cluster<O>, node: &Node, time: Duration) {
    node.sleep_until(time).await;
    if cluster.now() != time {
        cluster.is_traffic_disturbed.set(true);
    }
}

/// Where each tenant's part of the draws ends. The last takes the rest, and so has no bound.
fn tenant_bounds(system: &System) -> Vec<u64> {
    let bounded = &system.tenants[..system.tenants.len().saturating_sub(1)];
    let sums = bounded.iter().scan(0.0, |sum, tenant| {
        *sum += tenant.share;
        Some(parts(*sum))
    });
    sums.collect()
}

#[cfg(test)]
mod tests {
    use simdrill::{ms, secs};
    use simdrill_drills::internal::Outcome;

    use super::*;
    use crate::limits::{BEGUN_MAX, TooLarge, UNFINISHED_MAX};
    use crate::retry::Retry;
    use crate::system::{Call, Service};
    use std::cell::RefCell;
    use std::rc::Rc;

    impl Observer for () {
        type Ticket = ();

        fn arrive(&mut self, _: Duration, _: usize, _: usize) -> Option<()> {
            None
        }

        fn finish(&mut self, _: Duration, (): (), _: Outcome) {}
    }

    #[test]
    fn either_limit_halts_endless_traffic_and_endless_retries() {
        let mut web = Service::new("web", 1, ServiceTime::fixed(ms(1)));
        let retry = Retry {
            attempts: u32::MAX,
            ..Retry::default()
        };
        web.calls.push(Call {
            deadline: Some(ms(1)),
            retry,
            ..Call::to("db")
        });
        let system = System::new(
            "web",
            100.0,
            vec![web, Service::new("db", 1, ServiceTime::fixed(ms(5)))],
        );
        for (begun, unfinished, limit) in [
            (BEGUN_MAX - 100, 0, TooLarge::Begun),
            (0, UNFINISHED_MAX - 100, TooLarge::Unfinished),
        ] {
            let mut sim = Sim::new(1);
            let fleet = Fleet::install(&mut sim, &system, Rc::new(RefCell::new(())), None);
            let cluster = &fleet.cluster;
            cluster.begun.set(begun);
            cluster.unfinished.set(unfinished);
            let shared = fleet.clone();
            add_client(&mut sim, &system, async move |node| {
                send(&shared, &node, Duration::MAX).await;
                node.sleep(secs(5)).await;
            });
            sim.run().unwrap();
            assert_eq!(
                (cluster.halted.get(), cluster.unfinished.get()),
                (Some(limit), unfinished)
            );
        }
    }
}
