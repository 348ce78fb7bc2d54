//! A kill ends a node's process, and leaves its disk alone. A stop asks first.

use simdrill::{FailureKind, Fault, Sim, driver, ms, secs};

use crate::fixture::{Log, Note, receiver, values};

/// What the second boot reads of a write that the first never synced, under each of 20 seeds.
fn lengths_read_after(faults: &[Fault]) -> Vec<usize> {
    let read = Log::new();
    for seed in 0..20 {
        let (mut sim, read) = (Sim::new(seed), read.clone());
        sim.node("a", async move |node| match node.incarnation() {
            0 => node.disk().write("log", b"unsynced").await.unwrap(),
            _ => read.push(node.disk().read("log").await.map_or(0, |bytes| bytes.len())),
        });
        faults
            .iter()
            .for_each(|fault| drop(sim.inject(fault.clone())));
        sim.run_for(secs(5)).unwrap();
    }
    read.all()
}

#[test]
fn what_a_killed_node_wrote_survives_unless_the_power_is_then_cut() {
    let kill = Fault::kill("a").at(secs(1)).lasting(secs(2));
    assert_eq!(lengths_read_after(std::slice::from_ref(&kill)), [8; 20]);
    let crash = Fault::crash("a").at(secs(2)).lasting(ms(1));
    assert!(lengths_read_after(&[kill, crash]).contains(&0));
}

#[test]
fn a_driver_has_last_words_in_a_kill_and_none_in_a_crash() {
    let heard_after = |fault: Fault| {
        let mut sim = Sim::new(1);
        let heard = receiver(&mut sim, "peer");
        sim.node("a", async |node| {
            let own = node.clone();
            driver::on_kill(&node, move || {
                own.send("peer", &Note(own.incarnation().into()))
            });
        });
        sim.inject(fault.at(secs(1)).lasting(ms(0)));
        sim.run_for(secs(2)).unwrap();
        (
            values(&heard),
            sim.finish()
                .unwrap()
                .timeline()
                .to_string()
                .contains("is killed"),
        )
    };
    assert_eq!(heard_after(Fault::kill("a")), (vec![0], true));
    assert_eq!(heard_after(Fault::crash("a")), (vec![], false));
}

/// The seconds at which a node that takes 3 s to stop, if it has a handler, ends and boots again.
fn stopped(has_handler: bool, faults: &[Fault]) -> String {
    let mut sim = Sim::new(1);
    sim.node("a", async move |node| {
        let own = node.clone();
        if has_handler {
            node.on_stop(async move { own.sleep(secs(3)).await });
        }
    });
    for fault in faults {
        sim.inject(fault.clone().at(secs(1)));
    }
    sim.run_for(secs(9)).unwrap();
    let timeline = sim.finish().unwrap().timeline().to_string();
    let lines = timeline.lines().filter_map(|line| {
        let (time, what) = line.split_once("000.0ms")?;
        let what = what
            .split_whitespace()
            .last()
            .filter(|_| !what.contains(':'))?;
        Some(format!("{what} {}", time.trim()))
    });
    lines.collect::<Vec<_>>().join(", ")
}

#[test]
fn a_stopped_node_restarts_once_it_has_exited_or_been_killed_and_the_fault_is_over() {
    let stop = |grace, length| Fault::stop("a", secs(grace)).lasting(secs(length));
    let pause = Fault::pause("a").lasting(secs(2));
    assert_eq!(stopped(false, &[stop(5, 1)]), "killed 1, restarts 2");
    assert_eq!(stopped(true, &[stop(5, 1)]), "exits 4, restarts 4");
    assert_eq!(stopped(true, &[stop(5, 6)]), "exits 4, restarts 7");
    assert_eq!(stopped(true, &[stop(2, 0)]), "killed 3, restarts 3");
    assert_eq!(
        stopped(true, &[stop(5, 1), stop(2, 1)]),
        "killed 3, restarts 3"
    );
    assert_eq!(stopped(true, &[stop(7, 1), pause]), "exits 6, restarts 6");
    let crash = Fault::crash("a").lasting(secs(2));
    assert_eq!(stopped(true, &[stop(5, 1), crash]), "crashes 1, restarts 3");
}

#[test]
fn a_run_that_ends_during_a_stop_is_inconclusive() {
    let mut sim = Sim::new(1);
    sim.node("a", async |node| node.on_stop(std::future::pending()));
    sim.inject(Fault::stop("a", secs(30)).at(secs(1)).lasting(secs(1)));
    sim.run_for(secs(9)).unwrap();
    let failure = sim.finish().unwrap_err();
    assert_eq!(failure.kind(), FailureKind::Inconclusive);
    assert!(failure.message().contains("a was still stopping"));
}
