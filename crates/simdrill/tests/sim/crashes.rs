//! Crashes, restarts and pauses, with the corners that have bitten other simulators.

use std::cell::RefCell;
use std::rc::Rc;

use simdrill::{FailureKind, Fault, Node, Sim, ms, secs};

use crate::fixture::{
    Echo, Log, Note, OnDrop, assert_fails, busy, echo_server, panic_text, reaches, receiver,
    sender, steady, values,
};

/// Adds a node, and gives the incarnation and time in ms of each boot.
fn booting(sim: &mut Sim, name: &str) -> Log<(u32, u128)> {
    let boots = Log::new();
    let log = boots.clone();
    sim.node(name, async move |node| {
        log.push((node.incarnation(), node.now().as_millis()))
    });
    boots
}

#[test]
fn a_crashed_node_is_down_for_its_episode_and_then_boots_again() {
    let mut sim = steady(1);
    let arrivals = receiver(&mut sim, "b");
    let boots = booting(&mut sim, "c");
    sender(&mut sim, "a", &["b"], 6, ms(10));
    sim.inject(Fault::crash("?").at(ms(20)).lasting(ms(20)));
    assert_eq!(sim.run().unwrap().counters().dropped_down(), 2);
    assert_eq!(
        (values(&arrivals), boots.all()),
        (vec![0, 1, 4, 5], vec![(0, 0), (1, 40)])
    );
}

#[test]
fn a_crash_drops_all_tasks_oldest_first() {
    for seed in 0..20 {
        let (mut sim, dropped) = (Sim::new(seed), Log::new());
        let log = dropped.clone();
        sim.node("a", async move |node| {
            for number in 0..6 {
                let log = log.clone();
                let (guard, sleep) = (OnDrop(move || log.push(number)), node.sleep(secs(9)));
                node.spawn(async {}).await;
                node.spawn(async move { (sleep.await, guard) });
            }
        });
        sim.run_for(ms(1)).unwrap();
        sim.crash("a");
        assert_eq!(dropped.all(), [0, 1, 2, 3, 4, 5]);
    }
}

#[test]
fn a_destructor_may_send_sleep_spawn_and_sync_during_a_crash_to_no_effect() {
    let (mut sim, log) = (steady(1), Log::new());
    let (arrivals, shared) = (receiver(&mut sim, "b"), log.clone());
    sim.node("a", async move |node| {
        let _guard = OnDrop(|| {
            shared.push("destructor");
            node.send("b", &Note(1));
            drop((node.call("b", &Note(2), ms(10)), node.sleep(ms(1))));
            let (log, disk) = (shared.clone(), node.disk());
            node.spawn(async move { log.push("spawned") });
            assert!(futures_util::FutureExt::now_or_never(disk.sync("file")).is_none());
            node.set_role("ghost");
        });
        node.sleep(secs(9)).await;
    });
    sim.inject(Fault::crash("a").at(ms(10)));
    sim.run_for(secs(1)).unwrap();
    assert_eq!((log.all(), values(&arrivals)), (vec!["destructor"], vec![]));
    assert_eq!(
        (
            sim.network().counters().sent(),
            sim.control().holder("ghost")
        ),
        (0, None)
    );
}

#[test]
fn a_destructor_that_panics_during_a_crash_fails_the_run() {
    let mut sim = Sim::new(1);
    sim.node("a", async |node| {
        for _ in 0..2 {
            let guard = OnDrop(|| panic!("in a destructor"));
            node.spawn(async move { (std::future::pending::<()>().await, guard) });
        }
    });
    sim.inject(Fault::crash("a").at(ms(1)));
    assert_fails(
        sim.run_for(ms(5)),
        FailureKind::Panic,
        &["a panicked at 1.0ms", "in a destructor"],
    );
}

#[test]
fn a_node_that_crashes_itself_has_no_more_effect_and_its_newest_task_never_runs() {
    let (mut sim, log) = (steady(1), Log::new());
    let (arrivals, control, shared) = (receiver(&mut sim, "b"), sim.control(), log.clone());
    sim.node("a", async move |node| {
        if node.incarnation() > 0 {
            return shared.push("booted again");
        }
        let log = shared.clone();
        node.send("b", &Note(1));
        node.spawn(async move { log.push("spawned just before") });
        control.crash("a");
        control.restart("a");
        node.send("b", &Note(2));
        node.sleep(ms(0)).await;
        shared.push("woke after the crash");
    });
    sim.run_for(secs(1)).unwrap();
    assert_eq!(
        (log.all(), values(&arrivals)),
        (vec!["booted again"], vec![1]),
        "what was already sent still travels"
    );
}

#[test]
fn crashing_twice_is_crashing_once_and_restarting_a_running_node_does_nothing() {
    let mut sim = Sim::new(1);
    let boots = booting(&mut sim, "a");
    for step in [
        Sim::restart,
        Sim::crash,
        Sim::crash,
        Sim::restart,
        Sim::restart,
    ] {
        sim.run_for(ms(10)).unwrap();
        step(&mut sim, "a");
    }
    sim.run_for(ms(10)).unwrap();
    assert_eq!(boots.all(), [(0, 0), (1, 40)]);
}

#[test]
fn a_node_is_down_while_any_episode_says_so_and_restart_undoes_only_crash() {
    let mut sim = Sim::new(1);
    let boots = booting(&mut sim, "a");
    for (at, length) in [(10, 20), (20, 20), (40, 10)] {
        sim.inject(Fault::crash("a").at(ms(at)).lasting(ms(length)));
    }
    sim.run_for(ms(15)).unwrap();
    sim.restart("a");
    sim.run_for(ms(100)).unwrap();
    assert_eq!(boots.all(), [(0, 0), (1, 50)]);
}

#[test]
fn a_node_restarted_while_paused_boots_when_the_pause_ends() {
    let mut sim = steady(1);
    let arrivals = receiver(&mut sim, "b");
    sender(&mut sim, "a", &["b"], 6, ms(10));
    sim.inject(Fault::pause("b").at(ms(10)).lasting(ms(90)));
    sim.inject(Fault::crash("b").at(ms(20)).lasting(ms(10)));
    assert_eq!(sim.run().unwrap().counters().dropped_down(), 2);
    assert_eq!(
        arrivals.all(),
        [(0, ms(5)), (3, ms(100)), (4, ms(100)), (5, ms(100))]
    );
}

#[test]
fn a_timer_or_reply_from_an_earlier_incarnation_reaches_nothing_in_the_next() {
    let (mut sim, log) = (steady(1), Log::new());
    sim.node("server", async |node| {
        let clock = node.clone();
        node.serve(async move |Echo(value)| {
            clock.sleep(ms(100)).await;
            value
        });
    });
    let shared = log.clone();
    sim.node("a", async move |node| {
        let timer = node.sleep(ms(60));
        let call = node.call("server", &Echo(node.incarnation().into()), secs(1));
        timer.await;
        shared.push((None, node.now()));
        shared.push((call.await.ok(), node.now()));
    });
    sim.inject(Fault::crash("a").at(ms(20)).lasting(ms(10)));
    sim.run_for(secs(2)).unwrap();
    assert_eq!(log.all(), [(None, ms(90)), (Some(1), ms(140))]);
}

#[test]
fn a_handle_that_outlives_its_incarnation_is_inert() {
    let (mut sim, kept) = (steady(1), Rc::new(RefCell::new(Vec::<Node>::new())));
    let (arrivals, shared) = (receiver(&mut sim, "b"), kept.clone());
    sim.node("a", async move |node| {
        shared.borrow_mut().push(node);
        shared
            .borrow()
            .iter()
            .for_each(|handle| handle.send("b", &Note(handle.incarnation().into())));
    });
    sim.inject(Fault::crash("a").at(ms(20)).lasting(ms(10)));
    sim.run_for(secs(1)).unwrap();
    assert_eq!(values(&arrivals), [0, 1]);
}

#[test]
fn timers_and_messages_wait_for_a_paused_node() {
    let (mut sim, woke) = (steady(1), Log::new());
    let (arrivals, log) = (receiver(&mut sim, "b1"), woke.clone());
    sim.node("b2", async move |node| {
        for _ in 0..3 {
            node.sleep(ms(20)).await;
            log.push(node.now());
        }
    });
    sender(&mut sim, "a", &["b1"], 3, ms(20));
    sim.inject(Fault::pause("b*").at(ms(21)).lasting(ms(79)));
    sim.run().unwrap();
    assert_eq!(arrivals.all(), [(0, ms(5)), (1, ms(100)), (2, ms(100))]);
    assert_eq!(woke.all(), [ms(20), ms(100), ms(120)]);
}

#[test]
fn a_paused_caller_gets_a_reply_that_arrived_in_time() {
    let mut sim = steady(1);
    echo_server(&mut sim, "b");
    sim.inject(Fault::pause("a").at(ms(1)).lasting(secs(1)));
    sim.client("a", async |node| {
        let late = node.call("b", &Echo(1), ms(10));
        assert!(reaches(&node, "b").await && late.await.is_err());
        assert_eq!(node.now(), ms(1_001));
    });
    sim.run().unwrap();
}

#[test]
fn crashing_a_client_is_misuse() {
    let with_client = || {
        let mut sim = Sim::new(1);
        sim.client("client", async |node| {
            node.set_role("boss");
            node.sleep(secs(1)).await;
        });
        sim
    };
    assert!(panic_text(|| with_client().crash("client")).contains("client is a client"));
    assert!(
        panic_text(|| with_client().inject(Fault::crash("client"))).contains("client is a client")
    );
    let mut sim = with_client();
    sim.inject(Fault::crash("@boss"));
    assert_fails(sim.run(), FailureKind::Misuse, &["client is a client"]);
}

#[test]
fn nothing_leaks_between_simulations_on_one_thread() {
    let start = |seed| {
        let mut sim = Sim::new(seed);
        busy(&mut sim);
        sim
    };
    let alone = [1, 2].map(|seed| start(seed).run().unwrap().digest());

    let mut failed = start(3);
    failed.client("bad", async |node| {
        node.sleep(ms(30)).await;
        panic!("planted");
    });
    assert_eq!(failed.run().unwrap_err().kind(), FailureKind::Panic);
    let mut both = [start(1), start(2)];
    for _ in 0..10 {
        both.iter_mut().for_each(|sim| sim.run_for(ms(7)).unwrap());
    }
    assert_eq!(both.map(|mut sim| sim.run().unwrap().digest()), alone);
}

#[test]
fn dropping_a_simulation_frees_all_that_its_nodes_held() {
    let token = Rc::new(());
    let mut sim = Sim::new(1);
    let (held, control) = (token.clone(), sim.control());
    sim.node("a", async move |node| {
        let own = (held.clone(), node.clone(), control.clone());
        node.expose(own.clone());
        let served = own.clone();
        node.serve(async move |Note(_)| drop(served.clone()));
        node.sleep(secs(9)).await;
        drop(own);
    });
    sim.run_for(ms(1)).unwrap();
    drop(sim);
    assert_eq!(Rc::strong_count(&token), 1);
}
