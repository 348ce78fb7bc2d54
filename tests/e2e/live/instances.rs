//! One drill on two injectors: whatever ends it at one ends it at both.

use super::stage::*;

/// The first of the two runs the drill.
fn two(edits: &[Edit]) -> [Stage; 2] {
    let stages = [Stage::new(&[]), Stage::new(&[])];
    let [first, second] = stages
        .each_ref()
        .map(|stage| format!("\"http://{}\"", stage.relay.address));
    let list = format!("[{first}, {second}]");
    stages[0].write_drill(
        "drill.toml",
        &[edits, &[(&first, &list), ("rate = 50", "rate = 100")]].concat(),
    );
    stages
}

#[test]
fn every_ending_ends_the_fault_at_every_injector() {
    let ends = |fault: &str, cause: &dyn Fn(&[Stage; 2], &Running<'_>), by: &str, reason: &str| {
        let stages = two(&[("error:503", fault)]);
        let running = stages[0].inject();
        wait_until(|| stages[1].is_injecting());
        cause(&stages, &running);
        stages[0].stops(running, by, reason);
        stages[1].was_rolled_back(1);
    };
    side_by_side(&[
        ("a signal", &|| {
            ends(
                "lose_reply",
                &|_, running| running.signal("INT"),
                "signal",
                "SIGINT",
            )
        }),
        ("the kill switch", &|| {
            let pull = |stages: &[Stage; 2], _: &Running<'_>| {
                stages[0].sandbox.write("stop", "");
            };
            ends("slow_body:600000", &pull, "kill_switch", "kill switch");
        }),
        ("one is stopped by hand", &|| {
            let stop = |stages: &[Stage; 2], _: &Running<'_>| {
                drop(stages[1].ask_proxy("POST /drill/stop"))
            };
            ends("reset", &stop, "error", "the injection was lost");
        }),
        ("the end time", &|| {
            let stages = two(&[SHORT, ("error:503", "cut_body")]);
            let record = stages[0].start().finish().exits(0).json();
            let injected = stages.each_ref().map(|stage| {
                stage.was_rolled_back(1);
                let page = stage.ask_proxy("GET /metrics");
                let line = page.lines().find(|line| {
                    line.starts_with("simdrill_injected_total") && line.contains("tester")
                });
                line.unwrap()
                    .rsplit(' ')
                    .next()
                    .unwrap()
                    .parse::<u64>()
                    .unwrap()
            });
            assert!(injected[0] > 0 && injected[1] > 0);
            assert_eq!(record["affected"], injected[0] + injected[1]);
        }),
    ]);
}

#[test]
fn one_injector_that_fails_rolls_back_the_other() {
    side_by_side(&[
        ("it refuses the start", &|| {
            let [first, second] = two(&[]);
            second.spoil("POST /drill/start", |_| Some((409, "busy".into())));
            let named = format!("busy (at http://{}/)", second.relay.address);
            first.stops(first.start(), "error", &named);
            assert_eq!(second.sent("POST /drill/stop").len(), 0);
        }),
        ("it cannot be stopped", &|| {
            let [first, second] = two(&[(r#"within = "30s""#, r#"within = "3s""#)]);
            second.spoil("POST /drill/stop", |_| Some((503, "busy".into())));
            let running = first.inject();
            running.signal("TERM");
            running
                .finish()
                .exits(5)
                .complains(&format!("{}/drill/stop", second.relay.address));
            first.was_rolled_back(1);
        }),
        ("it is listed twice", &|| {
            let [first, second] = two(&[]);
            let drill = first.sandbox.read("drill.toml");
            let [one, other] = [&first, &second].map(|stage| stage.relay.address.to_string());
            first
                .sandbox
                .write("drill.toml", drill.replace(&other, &one));
            first.start().finish().exits(2).says("twice");
        }),
    ]);
}
