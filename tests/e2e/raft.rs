//! The `raft-kv` workload.

use serde_json::json;

use crate::fixture::{Sandbox, repository};

fn bundled(name: &str) -> String {
    repository(&format!("sim-scenarios/raft-{name}.toml"))
}

#[test]
fn the_cluster_outlives_a_crashed_leader_and_an_isolated_one() {
    let (sandbox, file) = (Sandbox::new(), bundled("leader-crash"));
    let ran = sandbox.run(&["run", &file, "--json", "--timeline", "t.txt"]);
    let run = ran.exits(0).json();
    let workload = &run["workload"];
    assert!(workload["operations"].as_u64() > Some(20), "{workload}");
    assert_eq!(workload["ok"], workload["operations"]);
    assert!(workload["term"].as_u64() >= Some(3), "{workload}");
    assert_eq!(workload["violation"], json!(null));

    let timeline = sandbox.read("t.txt");
    for verb in ["starts: crash raft-", "starts: isolate raft-"] {
        let line = timeline.lines().find(|line| line.contains(verb));
        assert!(line.expect(verb).contains("(leader)"), "{line:?}");
    }
}

#[test]
fn correct_raft_passes_under_chaos_and_reaches_every_label_that_it_has() {
    let file = bundled("chaos");
    let ran = Sandbox::new().run(&["sweep", &file, "--seeds", "0..16", "--json"]);
    assert_eq!(ran.exits(0).json()["passed"], 16);
}

#[test]
fn a_stale_read_is_found_and_shrunk_and_its_faults_pass_with_the_bug_off() {
    let (sandbox, file) = (Sandbox::new(), bundled("stale-read"));
    let ran = sandbox.run(&["sweep", &file, "--seeds", "1..7", "--json"]);
    let first = ran.exits(1).json()["first_failure"].take();
    let count = |key: &str| first[key].as_u64().unwrap();
    assert!(count("faults_after") <= 2.min(count("faults_before")));

    let replay = first["replay"].as_str().unwrap();
    let run = sandbox.run(&["replay", replay, "--json"]).exits(1).json();
    assert_eq!(run["failure"]["kind"], "check");
    assert!(run["workload"]["violation"].is_object());
    let fixed = sandbox.run(&["replay", replay, "--scenario", &bundled("chaos")]);
    fixed.exits(0);
}

#[test]
fn progress_is_not_demanded_of_a_server_that_the_file_never_restarts() {
    let scenario = "
        duration = '3s'
        workload = { kind = 'raft-kv', clients = 1 }
        fault = [{ kind = 'crash', node = '@leader', at = '2s' }]";
    let sandbox = Sandbox::new();
    let ran = sandbox.write("s.toml", scenario).run(&["run", "s.toml"]);
    ran.exits(0);
}

#[test]
fn a_cluster_that_never_answers_is_inconclusive() {
    let scenario = "
        duration = '1s'
        workload = { kind = 'raft-kv', clients = 1 }
        fault = [{ kind = 'partition', groups = [['raft-1'], ['raft-2'], ['raft-3']] }]";
    let sandbox = Sandbox::new();
    let ran = sandbox.write("s.toml", scenario).run(&["run", "s.toml"]);
    ran.exits(3).says("no operation was answered");
}

#[test]
fn bad_settings_are_refused_with_their_cause() {
    let mistakes = [
        ("bug = 'stale-reed'", "stale-read"),
        ("servers = 0", "`servers`"),
        ("servers = 16", "15"),
        ("clients = 0", "`clients`"),
        ("[network]\npairs = [['raft-1', 'raft-2']]", "`raft-3`"),
    ];
    for (mistake, cause) in mistakes {
        let sandbox = Sandbox::new();
        sandbox.write("s.toml", format!("[workload]\nkind = 'raft-kv'\n{mistake}"));
        sandbox.run(&["run", "s.toml"]).exits(2).complains(cause);
    }
}
