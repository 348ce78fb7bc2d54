//! Invariants, logs and timelines.

use simdrill::{Difference, EventKind, FailureKind, Fault, Recording, Sim, Timeline, ms, secs};

use crate::fixture::{
    Echo, Log, Note, assert_contains, assert_fails, echo_server, panic_text, receiver, steady,
};

#[test]
fn an_invariant_is_checked_after_every_step_even_within_one_instant() {
    let mut sim = Sim::new(1);
    sim.client("a", async |node| {
        node.sleep(ms(3)).await;
        for balance in [5, -1, 5] {
            node.expose::<i32>(balance);
            node.sleep(ms(0)).await;
        }
    });
    sim.invariant("solvent", |exposed| match exposed.last_ran::<i32>() {
        Some((name, balance)) if *balance < 0 => Err(format!("{name} has {balance}")),
        _ => Ok(()),
    });
    assert_fails(
        sim.run(),
        FailureKind::Invariant,
        &["invariant \"solvent\" broken at 3.0ms: a has -1"],
    );
}

#[test]
fn an_invariant_sees_a_step_in_which_a_node_also_crashes_another() {
    let mut sim = Sim::new(1);
    let control = sim.control();
    sim.node("other", async |node| node.expose(1));
    sim.client("a", async move |node| {
        node.sleep(ms(1)).await;
        node.expose(-1);
        control.crash("other");
    });
    sim.invariant("solvent", |exposed| match exposed.last_ran::<i32>() {
        Some((name, -1)) => Err(format!("{name}, of {}", exposed.all::<i32>().count())),
        _ => Ok(()),
    });
    assert_fails(sim.run(), FailureKind::Invariant, &["a, of 1"]);
}

#[test]
fn an_invariant_is_also_checked_when_a_run_is_judged() {
    let quiet = || {
        let mut sim = Sim::new(1);
        sim.client("a", async |node| node.expose(secs(1)));
        sim.run().unwrap();
        sim
    };
    let mut sim = quiet();
    sim.invariant("added late", |_| Err("never true".to_owned()));
    assert_fails(sim.run(), FailureKind::Invariant, &["added late"]);

    let mut sim = quiet();
    sim.invariant("lease renewed", |exposed| {
        let mut leases = exposed.all::<std::time::Duration>();
        match leases.find(|(_, end)| **end < exposed.now()) {
            Some((name, _)) => Err(format!("{name} let it run out")),
            None => Ok(()),
        }
    });
    sim.finish().unwrap();
    sim.run_for(secs(2)).unwrap();
    assert_fails(sim.finish(), FailureKind::Invariant, &["at 2000.0ms"]);
}

#[test]
fn a_crash_clears_what_a_node_exposed() {
    let (mut sim, seen) = (Sim::new(1), Log::new());
    for name in ["b", "a"] {
        sim.node(name, async |node| node.expose(node.incarnation()));
    }
    let log = seen.clone();
    sim.invariant("watch", move |exposed| {
        log.push(format!(
            "{:?} {:?}",
            exposed.now(),
            exposed.all::<u32>().collect::<Vec<_>>()
        ));
        Ok(())
    });
    sim.inject(Fault::crash("a").at(ms(1)).lasting(ms(1)));
    sim.run_for(ms(5)).unwrap();
    assert_eq!(
        seen.all()[1..],
        [
            r#"0ns [("a", 0), ("b", 0)]"#,
            r#"1ms [("b", 0)]"#,
            r#"2ms [("a", 1), ("b", 0)]"#
        ]
    );
}

fn story() -> Timeline {
    let mut sim = steady(1);
    echo_server(&mut sim, "server");
    receiver(&mut sim, "audit");
    sim.inject(Fault::loss(1.0).from("server").once());
    sim.inject(Fault::crash("audit").at(ms(100)).lasting(ms(50)));
    sim.client("client", async |node| {
        node.set_role("writer");
        while node.call("server", &Echo(7), ms(100)).await.is_err() {
            node.log(format_args!("retry\nat {:?}", node.now()));
        }
        tracing::warn!(attempts = 2, "done");
        node.send("audit", &Note(7));
        node.sleep(ms(50)).await;
        node.disk().append("log", b"7").await.unwrap();
    });
    sim.run().unwrap().timeline().clone()
}

#[test]
fn a_timeline_shows_messages_faults_logs_and_tracing_events_one_line_each() {
    insta::assert_snapshot!(story());
}

#[test]
fn a_timeline_can_be_filtered_by_node_method_kind_and_time() {
    let story = story();
    assert_eq!(
        story.methods(["Note"]).to_string(),
        "110.0ms  client -x audit  Note(7)  lost at 115.0ms, receiver down\n"
    );
    assert_eq!(story.nodes(["audit"]).kinds([EventKind::Fault]).len(), 4);
    assert_eq!(
        story.kinds([EventKind::Dropped, EventKind::NoReply]).len(),
        3
    );
    assert_eq!(story.methods(["Echo"]).during(ms(100)..ms(105)).len(), 2);
    assert_contains(
        &panic_text(|| story.nodes(["sever"])),
        &["nearest is \"server\""],
    );
}

#[test]
fn a_long_run_keeps_its_latest_events_and_says_what_it_left_out() {
    let timeline = |level| {
        let mut sim = Sim::new(1);
        sim.set_recording(level);
        sim.client("a", async |node| (0..200_005).for_each(|_| node.log("")));
        sim.run().unwrap().timeline().clone()
    };
    assert_eq!(timeline(Recording::Full).len(), 200_005);
    assert_eq!(
        timeline(Recording::Recent).during(secs(1)..).to_string(),
        "(5 earlier events were not kept)\n"
    );
}

#[test]
fn a_change_deep_in_a_long_payload_still_shows_in_the_timeline() {
    #[derive(Debug, serde::Serialize, serde::Deserialize)]
    struct Big(String);
    impl simdrill::Request for Big {
        const NAME: &str = "Big";
        type Reply = ();
    }
    let text = |last: &'static str| {
        let mut sim = Sim::new(1);
        sim.client("a", async move |node| {
            node.serve(async |Big(_)| ());
            node.send("a", &Big("é".repeat(9_000) + last))
        });
        sim.run().unwrap().timeline().to_string()
    };
    assert!(text("x").len() < 1_200 && text("x") != text("y"));
}

#[test]
fn a_diff_finds_the_first_change_of_words_despite_alignment_and_line_ends() {
    assert_eq!(
        Difference::between("1  a\n2  b\n", "\u{feff}1  a\r\n\r\n2  b  \r\n"),
        None
    );
    assert_eq!(
        Difference::between("1  a  x\n2  b  y\n", "1  a     x\n2  long  y\n")
            .unwrap()
            .line(),
        2
    );
    assert_eq!(
        Difference::between("say \"a b\"\n", "say \"a  b\"\n")
            .unwrap()
            .line(),
        1
    );
    let shorter = Difference::between("1\n2\n", "1\n").unwrap();
    assert_eq!((shorter.left(), shorter.right()), (Some("2"), None));
}
