//! `simdrill sweep --shard` and `simdrill merge`.

use serde_json::{Value, json};

use crate::fixture::{Ran, Sandbox};
use crate::sweep::BUGGY;

/// Sweeps one shard of `s.toml` into `file`.
fn shard(sandbox: &Sandbox, seeds: &str, shard: &str, file: &str) -> Ran {
    let ran = sandbox.run(&[
        "sweep", "s.toml", "--seeds", seeds, "--shard", shard, "--json",
    ]);
    sandbox.write(file, &ran.stdout);
    ran
}

#[test]
fn merged_shards_equal_the_sweep_that_was_not_sharded() {
    let sandbox = Sandbox::new();
    let sometimes_idle = "\nfault = [{ kind = 'duplicate', rate = '5%', method = 'Put' }]";
    for (scenario, code) in [
        (BUGGY.to_owned(), 1),
        (BUGGY.replace("no-dedup", "none"), 0),
    ] {
        sandbox.write("s.toml", scenario + sometimes_idle);
        let whole = sandbox.run(&[
            "sweep",
            "s.toml",
            "--seeds",
            "5..45",
            "--json",
            "--junit",
            "whole.xml",
        ]);
        for number in ["1", "2", "3"] {
            shard(&sandbox, "5..45", &format!("{number}/3"), number);
        }
        let merged = sandbox.run(&["merge", "3", "1", "2", "--json", "--junit", "merged.xml"]);
        assert_ne!(whole.json()["inconclusive"], json!([]));
        assert_eq!(merged.exits(code).stdout, whole.exits(code).stdout);
        let untimed = |file| {
            let xml = sandbox.read(file);
            let words = xml
                .split([' ', '>'])
                .filter(|word| !word.starts_with("time="));
            words.collect::<String>()
        };
        assert_eq!(untimed("merged.xml"), untimed("whole.xml"));
    }
}

#[test]
fn junit_has_the_time_of_a_sweep_and_the_sum_of_its_shards() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", "workload = { kind = 'kv', ops = 1 }");
    sandbox.run(&["sweep", "s.toml", "--seeds", "0..2", "--junit", "j.xml"]);
    let xml = sandbox.read("j.xml");
    assert!(
        xml.matches(" time=").count() == 3 && !xml.contains("\"0.000\""),
        "{xml}"
    );
    for (number, real_ms) in [("1", 1_000), ("2", 2_050)] {
        let mut result = shard(&sandbox, "0..2", &format!("{number}/2"), number).json();
        assert!(result["real_ms"].as_u64() > Some(0));
        result["real_ms"] = real_ms.into();
        sandbox.write(number, result.to_string());
    }
    sandbox.run(&["merge", "1", "2", "--junit", "j.xml"]);
    assert_eq!(sandbox.read("j.xml").matches(" time=\"3.050\"").count(), 3);
}

#[test]
fn a_shard_that_is_due_no_seeds_exits_0_but_a_merge_of_no_seeds_does_not() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", "workload = { kind = 'kv', ops = 1 }");
    shard(&sandbox, "0..1", "1/2", "1").exits(0);
    shard(&sandbox, "0..1", "2/2", "2").exits(0);
    sandbox
        .run(&["merge", "1", "2"])
        .exits(0)
        .says("over 1 seed");
    sandbox.run(&["merge", "2"]).exits(2);
    let hasty = [
        "sweep", "s.toml", "--seeds", "0..1", "--shard", "1/2", "--for", "0s", "--json",
    ];
    sandbox.write("1", sandbox.run(&hasty).exits(3).stdout);
    sandbox
        .run(&["merge", "1", "2"])
        .exits(3)
        .says("no seed was run");
}

#[test]
fn merge_holds_the_sum_of_the_shards_to_the_floor_of_conclusive_seeds() {
    let sandbox = Sandbox::new();
    let late =
        "workload = { kind = 'kv', ops = 5 }\nchaos = { profile = 'standard', until = '1h' }";
    sandbox.write("s.toml", late);
    for number in ["1", "2"] {
        let mut result = shard(&sandbox, "0..60", &format!("{number}/2"), number)
            .exits(3)
            .json();
        (result["outcome"], result["shortfalls"]) = (json!("passed"), json!([]));
        sandbox.write(number, result.to_string());
    }
    sandbox
        .run(&["merge", "1", "2"])
        .exits(3)
        .says("of 60 seeds came to a verdict");
}

#[test]
fn only_the_whole_sweep_answers_for_an_expected_label() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "s.toml",
        "expect = ['rare']\nworkload = { kind = 'kv', ops = 1 }",
    );
    shard(&sandbox, "0..4", "1/2", "1").exits(0);
    let mut second = shard(&sandbox, "0..4", "2/2", "2").exits(0).json();
    sandbox
        .run(&["merge", "1", "2"])
        .exits(3)
        .says("\"rare\" was never reached");
    second["sometimes"]["rare"] = 1.into();
    sandbox
        .write("2", second.to_string())
        .run(&["merge", "1", "2"])
        .exits(0);
}

#[test]
fn an_interrupted_shard_keeps_the_whole_from_passing() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", "workload = { kind = 'kv', ops = 1 }");
    shard(&sandbox, "0..4", "1/2", "1");
    let mut second = shard(&sandbox, "0..4", "2/2", "2").json();
    (second["seeds"], second["passed"], second["ending"]) =
        (json!(1), json!(1), json!("interrupted"));
    sandbox
        .write("2", second.to_string())
        .run(&["merge", "1", "2"])
        .exits(3)
        .says("interrupted");
}

#[test]
fn missing_overlapping_and_mismatched_shards_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", BUGGY);
    shard(&sandbox, "0..20", "1/2", "first");
    let second = shard(&sandbox, "0..20", "2/2", "second").json();
    let refused = |other, cause| {
        sandbox
            .run(&["merge", "first", other])
            .exits(2)
            .complains(cause)
    };
    let edited = |key: &str, value: Value| {
        let mut edited = second.clone();
        edited[key] = value;
        sandbox.write("edited", edited.to_string());
        "edited"
    };

    sandbox
        .run(&["merge", "first"])
        .exits(2)
        .complains("missing 1 of 2 shards: 2/2");
    refused("first", "both are shard 1/2");
    shard(&sandbox, "0..22", "2/2", "other");
    refused("other", "range of seeds is 0..22 here and 0..20 there");
    shard(&sandbox, "0..20", "2/3", "other");
    refused("other", "number of shards");
    shard(
        sandbox.write("s.toml", BUGGY.replace("10%", "11%")),
        "0..20",
        "2/2",
        "other",
    );
    refused("other", "the scenario is");
    shard(sandbox.write("s.toml", "oops"), "0..20", "2/2", "other");
    refused("other", "this shard did not run");
    refused(edited("model", json!(1)), "model version");
    refused(
        edited("version", json!(2)),
        "2 is newer than this program, which reads up to version 1",
    );
    refused(edited("passed", json!(99)), "do not add up");
    refused(
        edited("range", json!({ "start": "0", "end": "40" })),
        "do not add up",
    );
    refused(edited("shard", json!("0/0")), "count from 1");
    sandbox.write("cut", &sandbox.read("second")[..100]);
    refused("cut", "not the output of `sweep --json`");

    sandbox.write(
        "windows",
        format!("\u{feff}{}", sandbox.read("second").replace('\n', "\r\n")),
    );
    sandbox
        .run(&["merge", "first", "windows"])
        .exits(1)
        .says("reproduce:");
}
