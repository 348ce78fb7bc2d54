//! A drill that is refused injects nothing and disturbs nothing.

use super::stage::*;
use crate::fixture::{Ran, Sandbox};

#[track_caller]
fn is_refused(stage: &Stage, running: Running<'_>) -> Ran {
    let ran = running.finish().exits(2);
    assert_eq!(ran.json()["status"], "refused");
    assert!(!stage.is_injecting());
    assert_eq!(stage.sent("POST /drill/stop"), [""; 0]);
    ran
}

#[test]
fn a_second_drill_is_refused_and_the_first_goes_on() {
    despite_stalls(|| {
        let stage = Stage::new(&[]);
        let first = stage.inject();
        stage.write_drill("second.toml", &[("127.0.0.1", "localhost")]);
        let mut second = stage.command("second.toml", &["--out", "elsewhere"]);
        second.env("TMPDIR", stage.sandbox.path(""));
        stage
            .spawn("second", &mut second)
            .finish()
            .exits(2)
            .says("holds the lock");
        let renewals = stage.sent("POST /drill/renew").len();
        wait_until(|| stage.sent("POST /drill/renew").len() > renewals);
        assert!(stage.is_injecting());
        first.signal("INT");
        assert_eq!(first.finish().exits(4).json()["stopped_by"], "signal");
        assert_eq!(stage.sent("POST /drill/start").len(), 1);
        stage.was_rolled_back(1);
    });
}

#[test]
fn every_problem_with_the_target_is_listed_at_once() {
    despite_stalls(|| {
        let stage = Stage::new(&[
            ("tester = ", "other = "),
            ("[\"tester\"]", "[\"other\"]"),
            ("\"tester\"", "\"other\""),
            ("\"B\"", "\"A\""),
        ]);
        stage.spoil("GET /healthz", |_| Some((200, "NOT_SERVING".into())));
        stage.spoil("GET /metrics", |_| Some((404, String::new())));
        stage.sandbox.write("stop", "mine");
        let running = stage.spawn(
            "drill",
            stage
                .command("drill.toml", &[])
                .env("SIMDRILL_TOKEN", "wrong"),
        );
        let ran = is_refused(&stage, running)
            .says("NOT_SERVING")
            .says("cannot read the metrics");
        ran.says("does not accept the token")
            .says("only the tenant tester")
            .says("stop exists")
            .says("observer");
        assert_eq!(stage.sandbox.read("stop"), "mine");
    });
}

#[test]
fn every_mistake_in_the_live_table_is_listed_at_once() {
    despite_stalls(|| {
        let mapping = "[live.service.web]\nmetrics = \"localhost\"\nerrors = \"rate(x[1m])\"\n[live]\ntoken_env = \"UNSET_FOR_THIS_TEST\"";
        let stage = Stage::new(&[("[live]", mapping), ("\"10s\"", "\"1m\"")]);
        let ran = is_refused(&stage, stage.start())
            .says("`metrics` must be a URL")
            .says("`errors` must be");
        ran.says("`timeout` must be")
            .says("UNSET_FOR_THIS_TEST is not set");
    });
}

#[test]
fn a_drill_that_could_not_be_guarded_or_recorded_is_refused() {
    let refused = |edits: &[Edit], prepare: &dyn Fn(&Stage), cause| {
        let stage = Stage::new(edits);
        prepare(&stage);
        is_refused(&stage, stage.start()).says(cause);
    };
    let guard = |when: &str| format!("of = \"web\"\nwhen = \"{when}\"");
    let old_guard = r#"when = "affected > 100000""#;
    let hide_tester = |stage: &Stage| {
        stage.spoil("GET /metrics", |forward| {
            Some((200, forward()?.1.replace("tester", "someone")))
        });
    };
    let block_records = |stage: &Stage| {
        std::fs::remove_file(stage.sandbox.path("simdrill-out")).unwrap();
        stage.sandbox.write("simdrill-out", "");
    };
    let busy = |stage: &Stage| stage.spoil("POST /drill/start", |_| Some((409, "busy".into())));
    side_by_side(&[
        ("guard with no series", &|| {
            refused(
                &[(
                    "[live]",
                    "[live.service.web]\ninjected = \"absent\"\n[live]",
                )],
                &|_| (),
                "has no series",
            )
        }),
        ("past a guard", &|| {
            refused(
                &[(old_guard, &guard("goodput > 0.1"))],
                &|_| (),
                "already passed",
            )
        }),
        ("no test traffic", &|| {
            refused(&[], &hide_tester, "no traffic from tester")
        }),
        ("no kill switch", &|| {
            refused(
                &[("\"stop\"", "\"absent/stop\"")],
                &|_| (),
                "cannot be created",
            )
        }),
        ("no record", &|| {
            refused(&[], &block_records, "cannot write the record")
        }),
        ("the start is refused", &|| {
            refused(&[], &busy, "refused to start")
        }),
    ]);
}

#[test]
fn a_dry_run_measures_and_injects_nothing() {
    despite_stalls(|| {
        let stage = Stage::new(&[]);
        let ran = stage
            .spawn("dry", &mut stage.command("drill.toml", &["--dry-run"]))
            .finish();
        assert_eq!(ran.exits(0).json()["status"], "ready");
        assert_eq!(stage.sent("POST /drill/start"), [""; 0]);
        assert!(!stage.sandbox.path("stop").exists());
    });
}

#[test]
fn the_proxy_drains_on_a_signal() {
    for signal in ["TERM", "INT"] {
        assert_eq!(Stage::new(&[]).end_proxy(signal), Some(0));
    }
}

#[test]
fn the_proxy_refuses_to_start_unsafely() {
    let proxy = |admin, upstream, token| {
        let line = format!(
            "proxy --service web --tenant t --listen 127.0.0.1:0 --admin {admin} --upstream {upstream}"
        );
        let sandbox = Sandbox::new();
        let mut command = sandbox.command(&Vec::from_iter(line.split(' ')));
        Ran::from(command.env("SIMDRILL_TOKEN", token).output().unwrap()).exits(2)
    };
    let upstream = super::http::Server::start(|_| None);
    let url = format!("http://{}", upstream.address);
    proxy("127.0.0.1:0", &*url, "").complains("SIMDRILL_TOKEN is not set");
    proxy("0.0.0.0:0", &url, TOKEN).complains("loopback only");
    proxy("127.0.0.1:0", &url["http://".len()..], TOKEN).complains("must be a URL");
}
