//! What every chaos profile promises, whatever it draws.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use simdrill::{Chaos, EventKind, Profile, Report, Search, Sim, Sweep, ms, secs};

use crate::fixture::{Log, Note};

const SERVERS: [&str; 5] = ["a", "b", "c", "d", "e"];

/// Five servers that keep sending and syncing, one of them a leader, and a client.
fn cluster(seed: u64, chaos: Chaos) -> Sim {
    let mut sim = Sim::new(seed);
    sim.chaos(chaos);
    for name in SERVERS {
        sim.node(name, async move |node| {
            node.serve(async |Note(_)| {});
            node.set_role(if name == "a" { "leader" } else { "follower" });
            loop {
                let peer = *node.rng().choose(&SERVERS);
                node.send(peer, &Note(0));
                node.disk().sync("f").await.unwrap();
                node.sleep(ms(100)).await;
            }
        });
    }
    sim.client("client", async |node| node.sleep(ms(1_200)).await);
    sim
}

/// Runs a seed whose chaos may all miss.
fn run(mut sim: Sim) -> Report {
    sim.run().unwrap_or_else(|failure| {
        assert!(
            failure.message().starts_with("no fault of its chaos"),
            "{failure}"
        );
        failure.report().clone()
    })
}

/// The first word of each fault that started, and the whole timeline of faults.
fn faults(seed: u64, profile: Profile) -> (BTreeSet<String>, simdrill::Timeline) {
    let timeline = run(cluster(seed, Chaos::new(profile, secs(1))))
        .timeline()
        .kinds([EventKind::Fault]);
    let text = timeline.to_string();
    let verbs = text
        .lines()
        .filter_map(|line| line.split_once("starts: ")?.1.split(' ').next());
    (verbs.map(str::to_owned).collect(), timeline)
}

#[test]
fn each_profile_adds_its_own_kinds_and_each_seed_draws_a_different_few() {
    let drawn = |profile| {
        (0..100)
            .map(|seed| faults(seed, profile).0)
            .collect::<BTreeSet<_>>()
    };
    let words = |drawn: &BTreeSet<BTreeSet<String>>| {
        drawn.iter().flatten().cloned().collect::<BTreeSet<_>>()
    };
    let [network, standard, hostile] =
        [Profile::Network, Profile::Standard, Profile::Hostile].map(drawn);
    let list = |words: BTreeSet<String>| words.into_iter().collect::<Vec<_>>().join(" ");
    assert_eq!(
        list(words(&network)),
        "cut delay disconnect duplicate hold isolate lose partition"
    );
    assert_eq!(
        list(&words(&standard) - &words(&network)),
        "crash kill pause stop"
    );
    assert_eq!(list(&words(&hostile) - &words(&standard)), "run set slow");
    assert!(hostile.len() > 40 && hostile.iter().any(|kinds| kinds.len() <= 2));
}

#[test]
fn no_fault_comes_before_the_start_even_in_a_search_or_a_shrunk_run() {
    let chaos = Chaos::new(Profile::Standard, secs(1)).starting_at(ms(600));
    let strays = AtomicUsize::new(0);
    let test = |sim: &mut Sim| {
        sim.chaos(chaos);
        let boots = Rc::new(Cell::new(0));
        let counted = boots.clone();
        sim.node("a", async move |node| {
            counted.set(counted.get() + 1);
            node.set_role("leader");
            assert!(node.incarnation() < 2, "it fell twice");
        });
        sim.run_for(ms(599))?;
        let is_calm = sim.control().is_up("a") && boots.get() == 1;
        strays.fetch_add(usize::from(!is_calm), Relaxed);
        sim.run_for(ms(500))
    };
    let sweep = || Sweep::new(0..200).jobs(1);
    for sweep in [sweep(), sweep().guided_by(Search::new())] {
        let text = sweep.run(test).to_string();
        assert!(text.contains("it fell twice"), "{text}");
    }
    assert_eq!(strays.into_inner(), 0);
}

#[test]
fn every_fault_ends_by_the_stated_time() {
    for seed in 0..100 {
        let timeline = faults(seed, Profile::Hostile).1;
        let text = timeline.to_string();
        assert_eq!(
            text.matches("starts: ").count(),
            text.matches("ends: ").count(),
            "{text}"
        );
        assert!(timeline.during(ms(1_001)..).is_empty(), "{text}");
    }
}

#[test]
fn the_cap_limits_how_many_nodes_are_down_at_once() {
    let most_down = |chaos: Chaos| {
        let most = (0..100).map(|seed| {
            let (mut sim, mut most) = (cluster(seed, chaos), 0);
            let control = sim.control();
            sim.run_until(|| {
                most = most.max(SERVERS.iter().filter(|name| !control.is_up(name)).count());
                assert!(control.is_up("client"));
                control.now() > secs(1)
            })
            .unwrap();
            run(sim);
            most
        });
        most.max().unwrap()
    };
    let chaos = Chaos::new(Profile::Standard, secs(1));
    assert_eq!(
        [chaos.down_max(0), chaos.down_max(2), chaos].map(most_down),
        [0, 2, 5]
    );
}

#[test]
fn buggify_is_a_rare_seeded_branch_and_off_outside_chaos() {
    let taken = |seed, chaos: Option<Chaos>| {
        let (mut sim, times) = (Sim::new(seed), Log::new());
        chaos.into_iter().for_each(|chaos| sim.chaos(chaos));
        let log = times.clone();
        sim.client("a", async move |node| {
            for _ in 0..200 {
                if node.buggify("slow path") {
                    log.push(node.now());
                }
                node.sleep(ms(10)).await;
            }
        });
        run(sim);
        times.all()
    };
    let chaos = Some(Chaos::new(Profile::Network, secs(1)));
    let runs: Vec<_> = (0..40).map(|seed| taken(seed, chaos)).collect();
    assert!(runs.iter().any(Vec::is_empty) && runs.iter().any(|times| !times.is_empty()));
    assert!(
        runs.iter()
            .all(|times| times.len() < 50 && times.iter().all(|&at| at < secs(1)))
    );
    assert!(
        (0..40)
            .all(|seed| taken(seed, None).is_empty() && taken(seed, chaos) == runs[seed as usize])
    );
}

/// The lines of the faults that were aimed at a role, from 100 ms on, in each of 60 seeds.
///
/// `a` takes these roles 1 ms apart. `b` is alone in its role too, but keeps changing it.
fn aimed(roles: &'static [&str]) -> Vec<Vec<String>> {
    let lines = (0..60).map(|seed| {
        let mut sim = Sim::new(seed);
        sim.chaos(Chaos::new(Profile::Network, secs(1)));
        for name in SERVERS {
            sim.node(name, async move |node| {
                node.serve(async |Note(_)| {});
                for turn in 0.. {
                    node.set_role(match name {
                        "a" => roles[turn.min(roles.len() - 1)],
                        "b" => ["busy", "idle"][turn % 2],
                        _ => "follower",
                    });
                    node.send("e", &Note(0));
                    node.sleep(ms(if turn < 8 { 1 } else { 20 })).await;
                }
            });
        }
        sim.client("client", async |node| node.sleep(ms(1_200)).await);
        let faults = run(sim).timeline().kinds([EventKind::Fault]);
        let text = faults.during(ms(100)..).to_string();
        let lines = text.lines().filter(|line| line.contains(" ("));
        lines.map(str::to_owned).collect()
    });
    lines.collect()
}

#[test]
fn chaos_aims_at_the_role_that_is_taken_least_often() {
    let lines = aimed(&["leader"]).concat();
    let starts: Vec<_> = lines.iter().filter(|l| l.contains("starts: ")).collect();
    assert!(starts.len() > 50);
    assert!(starts.iter().all(|line| line.contains("a (leader)")));
}

#[test]
fn chaos_does_not_wait_for_a_role_that_only_start_up_uses() {
    let lines = aimed(&["seeding", "leader", "follower", "leader"]).concat();
    let is_deposal = |line: &&String| line.contains("starts: partition a (leader)");
    assert!(lines.iter().filter(is_deposal).count() > 20);
}

#[test]
fn a_series_never_cuts_off_a_node_that_it_has_already_cut_off() {
    let mut repeats = 0;
    for lines in aimed(&["leader"]) {
        let deposals = lines
            .iter()
            .filter(|line| line.contains("partition a (leader) |"));
        let is_start: Vec<bool> = deposals.map(|line| line.contains("starts: ")).collect();
        assert!(is_start.windows(2).all(|w| w[0] != w[1]), "{lines:#?}");
        repeats += is_start.len() / 4;
    }
    assert!(repeats > 0);
}

/// Servers without roles, of which only `a` and `b` ever send or sync, and three clients that use `b`.
fn roleless(seed: u64, profile: Profile) -> Sim {
    let mut sim = Sim::new(seed);
    sim.chaos(Chaos::new(profile, secs(1)));
    for name in SERVERS {
        sim.node(name, async move |node| {
            node.serve(async |Note(_)| {});
            if name >= "c" {
                return;
            }
            loop {
                node.send("c", &Note(0));
                node.disk().sync("f").await.unwrap();
                node.sleep(ms(20)).await;
            }
        });
    }
    for name in ["x", "y", "z"] {
        sim.client(name, async |node| {
            while node.now() < ms(1_100) {
                node.send("b", &Note(0));
                node.sleep(ms(50)).await;
            }
        });
    }
    sim
}

/// For each of 200 seeds, the words of each fault that started. Every seed must meet its chaos.
fn started_without_roles(profile: Profile) -> Vec<Vec<String>> {
    let started = |seed| {
        let report = roleless(seed, profile).run().unwrap();
        let text = report.timeline().kinds([EventKind::Fault]).to_string();
        let lines = text.lines().filter_map(|line| line.split_once("starts: "));
        lines.map(|(_, words)| words.to_owned()).collect()
    };
    (0..200).map(started).collect()
}

#[test]
fn chaos_crashes_idle_servers_too_in_a_system_without_roles() {
    let started = started_without_roles(Profile::Standard).concat();
    let crashes = SERVERS.map(|name| {
        let crash = format!("crash {name}");
        started.iter().filter(|words| **words == crash).count()
    });
    let all: usize = crashes.iter().sum();
    assert!(crashes.iter().all(|&own| own * 14 > all), "{crashes:?}");
}

#[test]
fn chaos_often_cuts_off_the_server_that_clients_use_with_clients_on_both_sides() {
    let is_split = |words: &String| {
        let sides = words.strip_prefix("partition b, ");
        let sides = sides.and_then(|sides| sides.split_once(" | a, c, d, e, "));
        sides.is_some()
    };
    let seeds = started_without_roles(Profile::Network).into_iter();
    let count = seeds.filter(|faults| faults.iter().any(is_split)).count();
    assert!(count >= 30, "{count} of 200");
}
