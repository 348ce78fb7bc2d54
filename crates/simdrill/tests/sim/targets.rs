//! Names, globs, `@random`, roles and moments.

use std::collections::BTreeSet;

use simdrill::{Fault, Sim, Trigger, ms, secs};

use crate::fixture::{Log, Note, receiver, steady, values};

const SERVERS: [&str; 3] = ["raft-1", "raft-2", "other"];

/// Who is down at each of the given times in ms. Each server takes the role at its own time, if it has one.
fn down(seed: u64, leads_at: [Option<u64>; 3], faults: &[Fault], times: &[u64]) -> Vec<String> {
    let mut sim = Sim::new(seed);
    for (name, at) in SERVERS.into_iter().zip(leads_at) {
        sim.node(name, async move |node| {
            if let Some(at) = at.filter(|_| node.incarnation() == 0) {
                node.sleep(ms(at)).await;
                node.set_role("leader");
            }
        });
    }
    sim.client("raft-client", async |node| node.sleep(secs(9)).await);
    faults
        .iter()
        .for_each(|fault| drop(sim.inject(fault.clone())));
    let look = |&at: &u64| {
        sim.run_for(ms(at) - sim.now()).unwrap();
        SERVERS
            .into_iter()
            .filter(|name| !sim.control().is_up(name))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let seen = times.iter().map(look).collect();
    sim.run().unwrap();
    seen
}

#[test]
fn a_glob_takes_every_matching_server_and_passes_clients_over() {
    assert_eq!(
        down(
            1,
            [None; 3],
            &[Fault::crash("raft-*").at(ms(5)).lasting(ms(5))],
            &[4, 5, 10]
        ),
        ["", "raft-1 raft-2", ""]
    );
}

#[test]
fn random_takes_one_server_drawn_from_the_seed() {
    let victims: BTreeSet<_> = (0..40)
        .flat_map(|seed| down(seed, [None; 3], &[Fault::crash("@random")], &[1]))
        .collect();
    assert_eq!(victims, SERVERS.map(str::to_owned).into());
}

#[test]
fn a_role_means_its_latest_live_publisher() {
    let crash = |at| Fault::crash("@leader").at(ms(at));
    assert_eq!(
        down(
            1,
            [Some(1), Some(2), None],
            &[crash(10), crash(20)],
            &[10, 20]
        ),
        ["raft-2", "raft-1 raft-2"]
    );
}

#[test]
fn an_episode_waits_until_someone_holds_its_role_and_then_lasts_its_length() {
    let crash = Fault::crash("@leader").at(ms(10)).lasting(ms(30));
    assert_eq!(
        down(1, [None, None, Some(100)], &[crash], &[99, 100, 129, 130]),
        ["", "other", "other", ""]
    );
}

#[test]
fn a_target_is_resolved_once_when_its_episode_starts() {
    let crash = Fault::crash("@leader").at(ms(10)).lasting(ms(100));
    assert_eq!(
        down(1, [Some(1), Some(50), None], &[crash], &[60]),
        ["raft-1"]
    );
}

#[test]
fn a_fault_after_a_change_of_role_falls_on_the_node_that_changed() {
    let crash = Fault::crash("@random")
        .at(ms(10))
        .after(Trigger::RoleChange);
    assert_eq!(
        down(1, [Some(1), Some(50), Some(70)], &[crash], &[49, 100]),
        ["", "raft-2"]
    );
}

#[test]
fn a_crash_after_a_send_lets_that_message_travel() {
    let mut sim = steady(1);
    let arrivals = receiver(&mut sim, "b");
    sim.node("a", async |node| {
        for value in 0.. {
            node.send("b", &Note(value));
            node.sleep(ms(10)).await;
        }
    });
    sim.inject(Fault::crash("a").at(ms(15)).after(Trigger::Send));
    sim.run_for(secs(1)).unwrap();
    assert_eq!(values(&arrivals), [0, 1, 2]);
}

#[test]
fn asking_for_the_holder_of_a_target_rather_than_a_role_is_refused() {
    let control = Sim::new(1).control();
    let text = crate::fixture::panic_text(|| control.holder("@leader"));
    assert!(text.contains("without the @"), "{text}");
}

#[test]
fn random_passes_over_the_node_that_another_target_of_its_fault_means() {
    for seed in 0..20 {
        let mut sim = Sim::new(seed);
        sim.node("a", async |node| node.set_role("leader"));
        sim.node("b", async |_| {});
        sim.inject(Fault::cut("@random", "@leader"));
        sim.run_for(ms(1)).unwrap();
        let timeline = sim.finish().unwrap_err().timeline().to_string();
        assert!(timeline.contains("from b to a (leader)"), "{timeline}");
    }
}

#[test]
fn a_crash_in_the_middle_of_a_sync_can_lose_what_it_was_to_save() {
    let survives = |seed, trigger| {
        let (mut sim, found) = (Sim::new(seed), Log::new());
        let log = found.clone();
        sim.node("a", async move |node| {
            let disk = node.disk();
            if node.incarnation() > 0 {
                return log.push(disk.read("f").await.is_ok_and(|bytes| bytes == b"saved"));
            }
            disk.write("f", b"saved").await.unwrap();
            disk.sync("f").await.unwrap();
            unreachable!("it crashes before it is told");
        });
        sim.inject(Fault::crash("a").after(trigger).lasting(ms(1)));
        sim.run_for(ms(50)).unwrap();
        sim.finish().unwrap();
        found.all() == [true]
    };
    assert!((0..20).all(|seed| survives(seed, Trigger::Sync)));
    assert!(!(0..20).all(|seed| survives(seed, Trigger::MidSync)));
}
