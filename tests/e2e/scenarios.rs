//! `simdrill run` on the bundled scenarios: their timelines, their digests and their JSON.

use serde_json::json;

use crate::fixture::{Sandbox, repository};

const FAULT_FAMILIES: [&str; 7] = [
    "partition",
    "links",
    "messages",
    "crash",
    "pause",
    "clocks",
    "disk",
];

fn bundled(name: &str) -> String {
    repository(&format!("sim-scenarios/{name}.toml"))
}

#[test]
fn each_fault_family_has_the_timeline_that_its_comment_describes() {
    for name in FAULT_FAMILIES {
        let ran = Sandbox::new()
            .run(&["run", &bundled(name), "--timeline", "-"])
            .exits(0);
        insta::assert_snapshot!(name, ran.says("fault ").complains("passed").stdout);
    }
}

/// A change here needs a new model version, or a new version of the workload.
#[test]
fn a_seed_gives_the_digest_that_it_always_has() {
    let mut digests = String::new();
    for name in FAULT_FAMILIES
        .iter()
        .chain(&["kv-chaos", "raft-leader-crash", "raft-chaos"])
    {
        for seed in ["1", "18446744073709551615"] {
            let run = Sandbox::new()
                .run(&["run", &bundled(name), "--seed", seed, "--json"])
                .json();
            assert_eq!((&run["seed"], &run["model"]), (&json!(seed), &json!(2)));
            digests += &format!("{} {name} {seed}\n", run["digest"].as_str().unwrap());
        }
    }
    insta::assert_snapshot!("digests", digests);
}

#[test]
fn recording_leaves_the_result_alone_and_another_seed_does_not() {
    let (sandbox, file) = (Sandbox::new(), bundled("kv-chaos"));
    let plain = sandbox.run(&["run", &file, "--json"]).exits(0).json();
    let recorded = sandbox
        .run(&["run", &file, "--json", "--timeline", "new/one.txt"])
        .json();
    assert_eq!(plain, recorded);
    assert_eq!(
        sandbox.run(&["run", &file, "--timeline", "-"]).stdout,
        sandbox.read("new/one.txt")
    );
    assert_ne!(
        sandbox.run(&["run", &file, "--json", "--seed", "1"]).json()["digest"],
        plain["digest"]
    );
}

#[test]
fn no_call_crosses_a_cut_and_81_percent_of_the_others_succeed() {
    let scenario = "
        workload = { kind = 'echo', nodes = ['a', 'b', 'c'], calls = 1000, timeout = '200ms' }
        network = { delay = '1ms..20ms', loss = '10%' }
        fault = [{ kind = 'disconnect', between = ['a', 'c'], at = '0s' }]";
    let run = Sandbox::new()
        .write("s.toml", scenario)
        .run(&["run", "s.toml", "--json"])
        .exits(0)
        .json();
    let pairs = &run["workload"]["pairs"];
    for pair in ["a->c", "c->a"] {
        assert_eq!(pairs[pair], json!({ "calls": 1000, "ok": 0 }));
    }
    for pair in ["a->b", "b->a", "b->c", "c->b"] {
        // Four standard deviations of 1,000 trials at 0.9 x 0.9.
        assert!(
            pairs[pair]["ok"].as_u64().unwrap().abs_diff(810) <= 50,
            "{pairs}"
        );
    }
    let count = |pointer| run["messages"].pointer(pointer).unwrap().as_u64().unwrap();
    assert_eq!(count("/dropped/partition"), 2000);
    assert_eq!(
        count("/sent"),
        count("/delivered") + count("/dropped/loss") + 2000
    );
    assert_eq!(
        (&run["outcome"], &run["failure"]),
        (&json!("passed"), &json!(null))
    );
}

#[test]
fn the_summary_needs_no_legend() {
    insta::assert_snapshot!(
        "summary",
        Sandbox::new()
            .run(&["run", &bundled("partition")])
            .exits(0)
            .stdout
    );
}

#[test]
fn a_failed_run_exits_1_and_says_how_to_run_it_again() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "my kv.toml",
        "workload = { kind = 'kv', bug = 'no-dedup' }\nnetwork.duplicate = '50%'",
    );
    let ran = sandbox.run(&["run", "my kv.toml", "--seed", "5"]).exits(1);
    ran.says("my kv failed at seed 5")
        .says("run 'my kv.toml' --seed 5")
        .says("--seeds 5..6");
    let run = sandbox
        .run(&["run", "my kv.toml", "--json"])
        .exits(1)
        .json();
    assert_eq!(
        (&run["outcome"], &run["failure"]["kind"]),
        (&json!("failed"), &json!("check"))
    );
    assert!(run["workload"]["violation"].is_object());
}

#[test]
fn a_fault_that_matched_nothing_exits_3_and_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "s.toml",
        "workload.kind = 'kv'\nfault = [{ kind = 'crash', node = '@leader' }]",
    );
    sandbox
        .run(&["run", "s.toml"])
        .exits(3)
        .says("crash @leader");
    assert_eq!(
        sandbox.run(&["run", "s.toml", "--json"]).exits(3).json()["outcome"],
        "inconclusive"
    );
}
