//! A kill ends a node's process, and leaves its disk alone.

use simdrill::{Fault, Sim, driver, ms, secs};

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
