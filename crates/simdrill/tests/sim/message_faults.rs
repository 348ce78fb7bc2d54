//! Each network episode takes effect when it starts, and stops when it ends.

use std::collections::BTreeSet;
use std::time::Duration;

use simdrill::{FailureKind, Fault, Sim, ms, secs};

use crate::fixture::{
    Add, Echo, Log, Note, assert_fails, echo_server, panic_text, reaches, receiver, sender, steady,
    values,
};

/// The directed links among a, b, c and d that carry nothing while `fault` lasts.
fn links_cut_by(fault: Fault) -> String {
    const NAMES: [&str; 4] = ["a", "b", "c", "d"];
    let (mut sim, heard) = (steady(1), Log::new());
    for name in NAMES {
        let heard = heard.clone();
        sim.node(name, async move |node| {
            let mut inbox = node.inbox::<Note>();
            for round in 0..3 {
                NAMES.iter().for_each(|peer| node.send(peer, &Note(round)));
                node.sleep(ms(100)).await;
                std::iter::from_fn(|| inbox.try_recv())
                    .for_each(|(from, Note(round))| heard.push((round, format!("{from}{name}"))));
            }
        });
    }
    sim.inject(fault.at(ms(100)).lasting(ms(100)));
    sim.run_for(secs(1)).unwrap();
    sim.finish().unwrap();
    let open = |round| {
        heard
            .all()
            .into_iter()
            .filter(|(when, _)| *when == round)
            .map(|(_, link)| link)
            .collect::<BTreeSet<_>>()
    };
    assert_eq!(
        (open(0).len(), open(2).len()),
        (16, 16),
        "all links work before and after"
    );
    (&open(0) - &open(1))
        .into_iter()
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn each_kind_of_cut_takes_exactly_its_links_for_exactly_its_time() {
    assert_eq!(links_cut_by(Fault::disconnect("a", "b")), "ab ba");
    assert_eq!(links_cut_by(Fault::cut("a", "b")), "ab");
    assert_eq!(links_cut_by(Fault::cut("*", "b")), "ab cb db");
    assert_eq!(links_cut_by(Fault::isolate("a")), "ab ac ad ba ca da");
    assert_eq!(
        links_cut_by(Fault::partition([vec!["a", "b"], vec!["c"]])),
        "ac bc ca cb"
    );
    assert_eq!(
        links_cut_by(Fault::partition([["c"], ["*"]])),
        "ac bc ca cb cd dc"
    );
}

#[test]
fn a_fault_on_messages_can_be_narrowed_by_sender_and_receiver() {
    assert_eq!(links_cut_by(Fault::loss(1.0).from("a")), "aa ab ac ad");
    assert_eq!(links_cut_by(Fault::loss(1.0).to("b")), "ab bb cb db");
    assert_eq!(links_cut_by(Fault::loss(1.0).from("a").to("b")), "ab");
}

/// Note `n` is sent at `10n` ms, for n below 6, and the faults last from 20 to 40 ms.
fn arrivals_under(faults: impl IntoIterator<Item = Fault>) -> Vec<(u64, u128)> {
    let mut sim = steady(1);
    let arrivals = receiver(&mut sim, "b");
    sender(&mut sim, "a", &["b"], 6, ms(10));
    faults
        .into_iter()
        .for_each(|fault| drop(sim.inject(fault.at(ms(20)).lasting(ms(20)))));
    sim.run().unwrap();
    let mut arrivals: Vec<_> = arrivals
        .all()
        .into_iter()
        .map(|(value, at)| (value, at.as_millis()))
        .collect();
    arrivals.sort_unstable();
    assert_eq!(
        [&arrivals[..2], &arrivals[arrivals.len() - 2..]].concat(),
        [(0, 5), (1, 15), (4, 45), (5, 55)]
    );
    arrivals[2..arrivals.len() - 2].to_vec()
}

#[test]
fn each_fault_on_messages_hits_those_sent_while_it_lasts() {
    assert_eq!(arrivals_under([Fault::loss(1.0)]), []);
    assert_eq!(
        arrivals_under([Fault::duplicate(1.0)]),
        [(2, 25), (2, 25), (3, 35), (3, 35)]
    );
    assert_eq!(
        arrivals_under([Fault::delay(ms(100), ms(100))]),
        [(2, 125), (3, 135)]
    );
    assert_eq!(
        arrivals_under([Fault::reorder(1.0, ms(70), ms(70))]),
        [(2, 95), (3, 105)]
    );
    assert_eq!(arrivals_under([Fault::hold()]), [(2, 45), (3, 45)]);
}

#[test]
fn overlapping_delays_add() {
    assert_eq!(
        arrivals_under([
            Fault::delay(ms(100), ms(100)),
            Fault::delay(ms(100), ms(100))
        ]),
        [(2, 225), (3, 235)]
    );
}

#[test]
fn overlapping_rates_apply_independently() {
    let mut sim = steady(1);
    let arrivals = receiver(&mut sim, "b");
    sender(&mut sim, "a", &["b"], 4_000, ms(0));
    sim.network().set_unreliable(0.5);
    sim.inject(Fault::loss(0.5));
    sim.inject(Fault::loss(0.5));
    sim.run().unwrap();
    assert!(
        (420..580).contains(&arrivals.all().len()),
        "an eighth of 4,000 is 500"
    );
}

#[test]
fn a_link_is_cut_while_any_episode_says_so_and_connect_undoes_only_disconnect() {
    let mut sim = steady(1);
    echo_server(&mut sim, "b");
    let control = sim.control();
    sim.client("a", async move |node| {
        let episodes = [
            control.inject(Fault::isolate("b")),
            control.inject(Fault::disconnect("a", "b")),
        ];
        control.network().connect("a", "b");
        for episode in episodes {
            assert!(!reaches(&node, "b").await && episode.is_active() && episode.took_effect());
            episode.heal();
            episode.heal();
        }
        assert!(reaches(&node, "b").await);
        control.network().disconnect("a", "b");
        let cut = control.inject(Fault::isolate("b"));
        assert!(!reaches(&node, "b").await);
        cut.heal();
        assert!(!reaches(&node, "b").await);
    });
    sim.run().unwrap();
}

#[test]
fn a_method_narrows_a_fault_to_its_requests_and_replies() {
    let mut sim = steady(1);
    sim.node("b", async |node| {
        node.serve(async |Echo(value)| value);
        node.serve(async |Add(value)| value);
    });
    sim.inject(Fault::delay(ms(100), ms(100)).method("Add"));
    sim.client("a", async |node| {
        assert_eq!(
            (node.call("b", &Echo(1), secs(1)).await, node.now()),
            (Ok(1), ms(10))
        );
        assert_eq!(
            (node.call("b", &Add(1), secs(1)).await, node.now()),
            (Ok(1), ms(220))
        );
    });
    sim.run().unwrap();
}

#[test]
fn a_typed_filter_drops_exactly_the_next_matching_request_or_reply() {
    let mut sim = steady(1);
    let handled = echo_server(&mut sim, "b");
    sim.inject(Fault::loss(1.0).requests::<Echo>(|echo| echo.0 == 1).once());
    sim.inject(Fault::loss(1.0).replies::<Echo>(|reply| *reply == 2).once());
    sim.client("a", async |node| {
        for (value, is_answered) in [(0, true), (1, false), (1, true), (2, false), (2, true)] {
            assert_eq!(
                node.call("b", &Echo(value), ms(50)).await.is_ok(),
                is_answered
            );
        }
    });
    sim.run().unwrap();
    assert_eq!(handled.all(), [0, 1, 2, 2]);
}

#[test]
fn holding_the_next_reply_keeps_that_one_until_it_is_healed() {
    let mut sim = steady(1);
    echo_server(&mut sim, "b");
    let control = sim.control();
    sim.client("a", async move |node| {
        let hold = control.inject(Fault::hold().replies::<Echo>(|_| true).once());
        let held = node.call("b", &Echo(1), secs(1));
        node.sleep(ms(50)).await;
        assert_eq!(node.call("b", &Echo(2), secs(1)).await, Ok(2));
        hold.heal();
        assert_eq!((held.await, node.now()), (Ok(1), ms(65)));
    });
    sim.run().unwrap();
}

#[test]
fn a_partition_drops_held_and_travelling_messages_only_if_it_covers_their_arrival() {
    let delivered = |hold: Option<Duration>, cut_at: u64, cut_for: u64| {
        let mut sim = steady(1);
        let arrivals = receiver(&mut sim, "b");
        sender(&mut sim, "a", &["b"], 1, ms(0));
        hold.into_iter()
            .for_each(|length| drop(sim.inject(Fault::hold().lasting(length))));
        let cut = sim.inject(Fault::isolate("b").at(ms(cut_at)).lasting(ms(cut_for)));
        let counters = sim
            .run()
            .unwrap_or_else(|doubt| doubt.report().clone())
            .counters();
        assert_eq!(
            (counters.dropped_partition() == 1, counters.in_flight()),
            (cut.took_effect(), 0)
        );
        values(&arrivals) == [0]
    };
    assert!(!delivered(None, 2, 10) && !delivered(None, 5, 10) && delivered(None, 2, 3));
    assert!(!delivered(Some(ms(50)), 20, 100) && delivered(Some(ms(50)), 20, 10));
}

#[test]
fn a_fault_that_makes_no_sense_panics_where_it_is_written() {
    assert!(panic_text(|| Fault::loss(10.0)).contains("from 0 to 1"));
    assert!(panic_text(|| Fault::loss(f64::NAN)).contains("from 0 to 1"));
    assert!(panic_text(|| Fault::delay(ms(2), ms(1))).contains("reversed"));
    assert!(panic_text(|| Fault::crash("a").from("b")).contains("narrowed"));
    assert!(panic_text(|| Fault::partition([["a"]])).contains("two groups"));
}

#[test]
fn a_second_narrowing_is_refused_since_it_would_replace_the_first() {
    let twice: [fn(Fault) -> Fault; 4] = [
        |fault| fault.from("a").from("b"),
        |fault| fault.to("a").to("b"),
        |fault| fault.method("Add").method("Echo"),
        |fault| fault.requests::<Echo>(|_| true).method("Add"),
    ];
    for narrow in twice {
        assert!(panic_text(|| narrow(Fault::hold())).contains("a fault for each"));
    }
}

#[test]
fn a_message_that_is_lost_does_not_count_for_the_faults_that_it_never_meets() {
    let lose_one = || Fault::loss(1.0).once();
    for (fault, arrivals) in [
        (Fault::duplicate(1.0), &[(3, 35), (3, 35)][..]),
        (Fault::delay(ms(100), ms(100)), &[(3, 135)]),
        (Fault::reorder(1.0, ms(70), ms(70)), &[(3, 105)]),
        (Fault::hold(), &[(3, 45)]),
    ] {
        assert_eq!(arrivals_under([fault.clone().once(), lose_one()]), arrivals);
        let mut sim = steady(1);
        receiver(&mut sim, "b");
        sender(&mut sim, "a", &["b"], 3, ms(10));
        sim.network().set_unreliable(1.0);
        sim.inject(fault);
        assert_fails(sim.run(), FailureKind::Inconclusive, &["never took effect"]);
    }
}

#[test]
fn two_faults_that_each_lose_the_next_message_lose_two() {
    let lose_one = || Fault::loss(1.0).once();
    assert_eq!(arrivals_under([lose_one()]), [(3, 35)]);
    assert_eq!(arrivals_under([lose_one(), lose_one()]), []);
}

#[test]
fn messages_wait_their_turn_on_a_narrow_link_and_each_link_has_its_own_queue() {
    let mut sim = Sim::new(1);
    let heard = ["b", "c"].map(|name| receiver(&mut sim, name));
    // Each note is one byte.
    sim.inject(Fault::bandwidth(2).from("a"));
    sim.node("a", async |node| {
        for value in 0..9 {
            node.send("b", &Note(value));
            node.send("c", &Note(value));
        }
    });
    sim.run_for(ms(2_100)).unwrap();
    assert_eq!(heard.each_ref().map(values), [[0, 1, 2, 3]; 2]);
}
