//! However a drill ends, its fault ends too.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Once, mpsc};

use serde_json::Value;
use simdrill_drills::internal::{Phase, Record, Status};
use simdrill_live::Token;
use simdrill_live::internal::{Finished, Runner, Update};
use simdrill_scenario::drill::DrillFile;

use super::http::Server;
use super::stage::*;

/// Runs the drill in this process, where an observer can misbehave.
fn run_here(stage: &Stage, observer: impl FnMut(Update<'_>)) -> Finished {
    let mut drill = DrillFile::open(stage.sandbox.path("drill.toml"))
        .unwrap()
        .drill;
    drill.kill_switch.as_mut().unwrap().file = stage.sandbox.path("stop");
    let runner = Runner::new(drill, stage.sandbox.path("simdrill-out"));
    runner
        .token(Token::new(TOKEN).unwrap())
        .run(observer)
        .unwrap()
}

fn begins_injection(update: Update<'_>) -> bool {
    matches!(update, Update::Event(entry) if entry.phase == Phase::Inject)
}

#[test]
fn a_signal_rolls_back_with_one_stop() {
    let on = |signal| {
        let stage = Stage::new(&[]);
        let running = stage.inject();
        running.signal(signal);
        running.signal(signal);
        stage.stops(running, "signal", &format!("SIG{signal}"));
    };
    side_by_side(&[
        ("SIGINT", &|| on("INT")),
        ("SIGTERM", &|| on("TERM")),
        ("SIGHUP", &|| on("HUP")),
    ]);
}

#[test]
fn the_webhook_and_the_proxys_log_tell_of_the_start_the_stop_and_its_cause() {
    let told = |edits: &[Edit], cause: &dyn Fn(&Stage), by: &str, reason: &str| {
        let (posted, posts) = mpsc::channel();
        let webhook =
            Server::start(move |request| posted.send(request).ok().map(|()| (200, String::new())));
        let live = format!(
            "[live]\nwebhook = \"http://{}/hook-secret\"",
            webhook.address
        );
        let stage = Stage::new(&[edits, &[("[live]", &live)]].concat());
        let running = stage.start();
        cause(&stage);
        assert!(
            !stage
                .stops(running, by, reason)
                .to_string()
                .contains("hook-secret")
        );
        let mut events = Vec::from_iter(posts.try_iter().map(|post| {
            assert!(post.route == "POST /hook-secret" && !post.headers.contains(TOKEN));
            serde_json::from_str::<Value>(&post.body).unwrap()["event"]
                .as_str()
                .unwrap()
                .to_owned()
        }));
        events.sort();
        assert_eq!(events, [by, "start", "stop"]);
        wait_until(|| {
            stage
                .sandbox
                .read("proxy.err")
                .contains("web: stopped error:503")
        });
        assert!(
            stage
                .sandbox
                .read("proxy.err")
                .contains("web: started error:503 for 100%")
        );
        stage.sandbox.read("drill.err")
    };
    side_by_side(&[
        ("guard", &|| {
            let guard = "of = \"web\"\nwhen = \"errors > 20%\"\nmin_samples = 10";
            let shown = told(
                &[(r#"when = "affected > 100000""#, guard)],
                &|_| (),
                "guard",
                "errors > 20%",
            );
            assert!(shown.contains("\nALERT live: a guard stopped the drill"));
        }),
        ("kill switch", &|| {
            let pull = |stage: &Stage| {
                wait_until(|| stage.is_injecting());
                stage.sandbox.write("stop", "");
            };
            told(&[], &pull, "kill_switch", "kill switch");
        }),
    ]);
}

#[test]
fn a_failure_of_the_runner_or_its_network_rolls_back_with_one_stop() {
    side_by_side(&[
        ("the start's reply is lost", &|| {
            let stage = Stage::new(&[]);
            stage.spoil("POST /drill/start", |forward| forward().and(None));
            stage.stops(stage.start(), "error", "the start was not confirmed");
        }),
        ("the target echoes the token", &|| {
            let stage = Stage::new(&[]);
            stage.spoil("POST /drill/start", |forward| {
                forward().and(Some((500, format!("got {TOKEN}"))))
            });
            stage.stops(stage.start(), "error", "got [token]");
        }),
        ("the runner panics", &|| {
            let stage = Stage::new(&[]);
            let finished = run_here(&stage, |update| {
                if begins_injection(update) {
                    wait_until(|| stage.is_injecting());
                    panic!("a planted bug");
                }
            });
            stage.was_rolled_back(1);
            assert_eq!(finished.record.errors, ["the runner panicked"]);
            assert_eq!(
                Record::load(&finished.path.unwrap()).unwrap().exit_code(),
                4
            );
        }),
        #[cfg(target_os = "linux")]
        ("the record cannot grow", &|| {
            use rustix::process::{Pid, Resource, Rlimit, prlimit};
            let stage = Stage::new(&[]);
            // The limit would apply to an output file too, so this one writes to pipes.
            let mut command = stage.command("drill.toml", &[]);
            let child = command
                .stdout(std::process::Stdio::piped())
                .spawn()
                .unwrap();
            wait_until(|| stage.is_injecting());
            let nothing = Rlimit {
                current: Some(0),
                maximum: Some(0),
            };
            prlimit(Some(Pid::from_child(&child)), Resource::Fsize, nothing).unwrap();
            let ran = crate::fixture::Ran::from(child.wait_with_output().unwrap());
            ran.exits(4)
                .says("cannot write the record")
                .says("the record was not saved");
            stage.was_rolled_back(1);
        }),
    ]);
}

#[test]
fn no_stop_waits_for_a_scrape_or_for_the_runner() {
    let blind_stop = |edits: &[Edit], cause: &dyn Fn(&Stage), by: &str| {
        let stage = Stage::new(edits);
        let released = Arc::new(Once::new());
        let (release, scrapes) = (Arc::clone(&released), Arc::new(AtomicUsize::new(0)));
        let counted = Arc::clone(&scrapes);
        stage.spoil_after_start("GET /metrics", move |forward| {
            // One gets through, so that a drill of two periods misses only one snapshot.
            if counted.fetch_add(1, Ordering::SeqCst) == 0 {
                return forward();
            }
            let hangs = !released.is_completed();
            released.wait();
            forward().filter(|_| !hangs)
        });
        let running = stage.start();
        wait_until(|| scrapes.load(Ordering::SeqCst) > 1);
        cause(&stage);
        wait_until(|| !stage.sent("POST /drill/stop").is_empty());
        release.call_once(|| ());
        let ran = running.finish();
        assert_eq!(ran.json()["stopped_by"], by);
        assert_eq!(ran.json()["hypotheses"][0]["verdict"], "insufficient");
        stage.was_rolled_back(1);
    };
    let pull = |stage: &Stage| {
        stage.sandbox.write("stop", "");
    };
    let stuck_runner = |edits: &[Edit], cause: &dyn Fn(&Stage)| {
        let stage = Stage::new(edits);
        let finished = run_here(&stage, |update| {
            if begins_injection(update) {
                wait_until(|| !stage.sent("POST /drill/start").is_empty());
                cause(&stage);
                wait_until(|| !stage.sent("POST /drill/stop").is_empty());
            }
        });
        stage.was_rolled_back(1);
        assert_eq!(finished.manual_stop, None);
    };
    side_by_side(&[
        ("missed snapshots", &|| blind_stop(&[], &|_| (), "guard")),
        ("kill switch", &|| blind_stop(&[], &pull, "kill_switch")),
        ("watchdog", &|| blind_stop(&[SHORT], &|_| (), "watchdog")),
        ("stuck, kill switch", &|| stuck_runner(&[], &pull)),
        ("stuck, with no guard checked", &|| {
            stuck_runner(&[], &|_| ())
        }),
        ("stuck, watchdog", &|| stuck_runner(&[SHORT], &|_| ())),
    ]);
}

#[test]
fn a_failed_stop_is_retried_and_then_the_manual_command_is_printed() {
    side_by_side(&[
        ("the third stop works", &|| {
            let (stage, attempts) = (Stage::new(&[]), AtomicUsize::new(0));
            stage.spoil("POST /drill/stop", move |forward| {
                match attempts.fetch_add(1, Ordering::SeqCst) {
                    0 => None,
                    1 => Some((503, "busy".into())),
                    _ => forward(),
                }
            });
            let running = stage.inject();
            running.signal("TERM");
            running.finish().exits(4).says("will be sent again");
            stage.was_rolled_back(3);
        }),
        ("the stop is acknowledged and ignored", &|| {
            // So few requests get the fault that the metrics alone would show a recovery.
            let rare = ("\"100%\"", "\"0.001%\"");
            let stage = Stage::new(&[(r#"within = "30s""#, r#"within = "3s""#), rare]);
            stage.spoil("POST /drill/stop", |_| Some((200, String::new())));
            let running = stage.inject();
            running.signal("TERM");
            running
                .finish()
                .exits(5)
                .complains("THE FAULT MAY STILL BE ON");
        }),
        ("no stop works", &|| {
            let stage = Stage::new(&[(r#"within = "30s""#, r#"within = "2s""#)]);
            stage.spoil("POST /drill/stop", |_| Some((503, "busy".into())));
            let running = stage.inject();
            running.signal("TERM");
            let ran = running.finish().exits(5);
            assert_eq!(ran.json()["status"], "rollback_failed");
            assert!(stage.is_injecting() && stage.sent("POST /drill/stop").len() > 1);
            let manual = ran.stderr.lines().last().unwrap().trim();
            let url = format!("http://{}/drill/stop", stage.relay.address);
            assert_eq!(
                manual,
                format!(r#"curl -fsS -X POST -H "Authorization: Bearer $SIMDRILL_TOKEN" '{url}'"#)
            );
        }),
    ]);
}

#[test]
fn after_sigkill_the_fault_has_only_its_lease_left_and_the_next_drill_runs() {
    despite_stalls(|| {
        let stage = Stage::new(&[]);
        stage.write_drill("next.toml", &[SHORT]);
        let running = stage.inject();
        stage.wait_for_snapshot();
        running.signal("KILL");
        assert_eq!(running.finish().code, None);

        let record = Record::load(&stage.sandbox.path("simdrill-out/live.jsonl")).unwrap();
        assert_eq!(record.status, Status::Interrupted);
        assert_eq!(
            record.timeline.entries().last().unwrap().phase,
            Phase::Observe
        );
        let next = || {
            stage
                .spawn("next", &mut stage.command("next.toml", &[]))
                .finish()
        };
        next().exits(2).says("another drill's fault is on");

        // The injector's own tests, on a paused clock, show that the fault ends when this says.
        let status: Value = serde_json::from_str(&stage.ask_proxy("GET /drill/status")).unwrap();
        assert!(status["ends_in_ms"].as_u64().unwrap() < 20_000);
        stage.ask_proxy("POST /drill/stop");
        stage.was_rolled_back(0);
        assert_eq!(next().json()["status"], "completed");
    });
}
