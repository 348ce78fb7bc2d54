//! A sealed failure shows its own backtrace, and `.ci/debugging` replays these under gdb.

use std::process::Command;

use simdrill::{Fault, Sim, ms};
use simdrill_tokio::{TokioNodes, sweep};

#[inline(never)]
fn check_the_draw(drawn: u8) {
    assert!(drawn >= 64, "drew {drawn}");
}

/// It draws from the seal's entropy, so it cannot be debugged with the seal off.
fn add_gambler(sim: &mut Sim, act: fn(u8)) {
    sim.tokio_node("gambler", async move |node| {
        if node.incarnation() > 0 {
            tokio::spawn(async move { act(rand::random()) });
        }
    });
    for at in [10, 20] {
        sim.inject(
            Fault::crash("gambler")
                .at(ms(at))
                .lasting(ms(1))
                .shrinkable(),
        );
    }
}

#[test]
#[ignore = "it fails, for the tests of debugging"]
fn planted_panic() {
    sweep(0..20, |sim| {
        add_gambler(sim, check_the_draw);
        sim.run_for(ms(30))
    });
}

#[test]
#[ignore = "it fails, for the tests of debugging"]
fn planted_violation() {
    sweep(0..1, |sim| {
        add_gambler(sim, |_| {});
        sim.invariant("early", |world| match world.now() < ms(20) {
            true => Ok(()),
            false => Err("too late".to_owned()),
        });
        sim.run_for(ms(30))
    });
}

/// The report of the planted panic.
fn report(variables: &[(&str, &str)]) -> String {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["debugging::planted_panic", "--ignored"]);
    command
        .env_remove("SIMDRILL_SEED")
        .env_remove("SIMDRILL_DEBUGGER");
    let output = command.envs(variables.iter().copied()).output().unwrap();
    assert!(!output.status.success());
    let printed = String::from_utf8(output.stdout).unwrap();
    printed.split("stack backtrace:").next().unwrap().to_owned()
}

#[test]
fn the_report_has_the_frames_of_the_panic_and_the_command_that_debugs_it() {
    let report = report(&[("RUST_BACKTRACE", "1")]);
    let (_, frames) = report.split_once("  backtrace:\n").expect(&report);
    assert!(
        frames
            .lines()
            .next()
            .unwrap()
            .ends_with("debugging::check_the_draw"),
        "{report}"
    );
    assert!(!frames.contains("tokio::runtime"), "{report}");
    assert!(
        report.contains("debug:      SIMDRILL_DEBUGGER=gdb SIMDRILL_SEED="),
        "{report}"
    );
}

#[test]
fn a_debugger_that_is_missing_is_named_and_the_failure_stands() {
    let report = report(&[("RUST_BACKTRACE", "0"), ("SIMDRILL_DEBUGGER", "./no-gdb")]);
    assert!(
        report.contains("drew") && !report.contains("backtrace:"),
        "{report}"
    );
    assert!(report.contains("./no-gdb could not be started"), "{report}");
}
