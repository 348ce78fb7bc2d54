//! What all commands share, and the small commands.

use std::process::Stdio;

use serde_json::json;

use crate::fixture::{Ran, Sandbox};

const ECHO: &str = "workload = { kind = 'echo', nodes = 2, calls = 2000 }";

#[test]
fn a_misspelt_command_exits_2_with_the_nearest_one() {
    Sandbox::new().run(&["chek"]).exits(2).complains("check");
}

#[test]
fn a_bad_file_exits_2_with_the_file_line_and_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.toml", format!("{ECHO}\n[network]\nloss = 10"));
    let ran = sandbox
        .run(&["run", "bad.toml"])
        .exits(2)
        .complains("bad.toml:3:8: the share `10`");
    assert_eq!(ran.stdout, "");
    let error = sandbox
        .run(&["sweep", "bad.toml", "--seeds", "0..9", "--json"])
        .exits(2)
        .json();
    assert_eq!(
        (&error["error"]["file"], &error["error"]["line"]),
        (&json!("bad.toml"), &json!(3))
    );
}

#[test]
fn a_key_without_effect_is_warned_of_beside_the_result() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "s.toml",
        format!("duration = '5s'\n{}", ECHO.replace("2000", "1")),
    );
    for command in [
        &["run", "s.toml"][..],
        &["sweep", "s.toml", "--seeds", "0..1"],
    ] {
        let ran = sandbox.run(&[command, &["--json"]].concat()).exits(0);
        let ran = ran.complains("warning: s.toml:1:12: `duration` has no effect");
        assert_eq!(ran.json()["outcome"], "passed");
    }
}

#[test]
fn a_file_that_is_not_a_small_text_exits_2() {
    let sandbox = Sandbox::new();
    sandbox
        .write("latin1.toml", b"\n# caf\xe9")
        .write("huge.toml", "#".repeat(2 << 20));
    sandbox
        .run(&["run", "latin1.toml"])
        .exits(2)
        .complains("latin1.toml:2:6: this is not UTF-8");
    sandbox
        .run(&["run", "huge.toml"])
        .exits(2)
        .complains("limit of 1 MiB");
    sandbox
        .run(&["run", "absent.toml"])
        .exits(2)
        .complains("absent.toml: cannot be read");
    sandbox
        .run(&["run", "."])
        .exits(2)
        .complains("cannot be read");
}

#[test]
fn bad_arguments_exit_2_with_their_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", ECHO);
    let cases = [
        ("run s.toml --seed 18446744073709551616", "not a seed"),
        (
            "run s.toml --json --timeline -",
            "both need standard output",
        ),
        ("run s.toml --timeline ./s.toml", "would overwrite it"),
        ("sweep s.toml", "--seeds"),
        ("sweep s.toml --seeds 5..5", "no seeds"),
        ("sweep s.toml --seeds 100", "write A..B"),
        ("sweep s.toml --seeds 0..5 --jobs 0", "--jobs"),
        ("sweep s.toml --seeds 0..5 --shard 0/2", "count from 1"),
        ("sweep s.toml --seeds 0..5 --shard 3/2", "count from 1"),
        ("sweep s.toml --for 10", "no unit"),
    ];
    for (line, cause) in cases {
        sandbox
            .run(&line.split(' ').collect::<Vec<_>>())
            .exits(2)
            .complains(cause);
    }
    assert_eq!(sandbox.read("s.toml"), ECHO);
}

#[test]
fn a_closed_pipe_changes_no_exit_code() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", ECHO);
    for arguments in [
        &["run", "s.toml", "--timeline", "-"][..],
        &["completions", "bash"],
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = sandbox
            .command(arguments)
            .stdout(writer)
            .stderr(Stdio::piped())
            .output();
        assert!(!Ran::from(output.unwrap()).exits(0).stderr.contains("pipe"));
    }
}

#[test]
fn the_starter_scenario_passes_with_and_without_its_commented_lines() {
    let sandbox = Sandbox::new();
    let starter = sandbox.run(&["new", "Scenario"]).exits(0).stdout;
    sandbox
        .write("s.toml", &starter)
        .run(&["run", "s.toml"])
        .exits(0)
        .says("my-scenario passed");
    let keys = ["duplicate =", "reorder =", "[chaos]", "profile ="];
    let all = keys
        .iter()
        .fold(starter, |text, key| text.replace(&format!("# {key}"), key));
    sandbox
        .write("s.toml", all)
        .run(&["sweep", "s.toml", "--seeds", "0..20"])
        .exits(0);
}

#[test]
fn the_schema_knows_every_fault_kind_with_its_timing() {
    let schema = Sandbox::new().run(&["schema", "scenario"]).exits(0).json();
    let kinds = schema["definitions"]["Fault"]["oneOf"].as_array().unwrap();
    assert_eq!(kinds.len(), 17);
    assert!(
        kinds
            .iter()
            .all(|kind| kind["properties"]["for"].is_object())
    );
    assert!(
        Sandbox::new().run(&["schema", "drill"]).exits(0).json()["properties"]["inject"]
            .is_object()
    );
}

#[test]
fn completions_name_the_subcommands() {
    for shell in ["bash", "zsh", "fish"] {
        Sandbox::new()
            .run(&["completions", shell])
            .exits(0)
            .says("sweep")
            .says("junit");
    }
}

#[test]
fn diff_shows_the_first_divergence_and_ignores_line_ends() {
    let sandbox = Sandbox::new();
    sandbox.write("a.toml", ECHO.replace("2000", "9"));
    sandbox.write(
        "b.toml",
        sandbox.read("a.toml")
            + "\nfault = [{ kind = 'pause', node = '*', at = '40ms', for = '1ms' }]",
    );
    let timeline = |file| {
        sandbox
            .run(&["run", file, "--timeline", "-"])
            .exits(0)
            .stdout
    };
    sandbox
        .write("a", timeline("a.toml"))
        .write("b", timeline("b.toml"));
    sandbox.write(
        "windows",
        format!("\u{feff}{}", sandbox.read("a").replace('\n', "\r\n")),
    );

    sandbox
        .run(&["diff", "a", "windows"])
        .exits(0)
        .says("the same");
    sandbox
        .run(&["diff", "a", "b"])
        .exits(1)
        .says("first difference at line")
        .says("starts: pause");
    let difference = sandbox.run(&["diff", "a", "b", "--json"]).exits(1).json();
    assert!(
        difference["difference"]["line"].as_u64() > Some(4),
        "{difference}"
    );
    sandbox
        .write("empty", "")
        .run(&["diff", "a", "empty"])
        .exits(1)
        .says("the timeline ends");
    sandbox
        .run(&["diff", "empty", "empty"])
        .exits(2)
        .complains("nothing to compare");
}

#[test]
fn every_command_says_to_save_utf_16_as_utf_8() {
    for text in ["\u{feff}{}", "{}"] {
        let sandbox = Sandbox::new();
        let bytes = text.encode_utf16().flat_map(u16::to_le_bytes);
        sandbox.write("f.json", Vec::from_iter(bytes));
        for command in [
            "run",
            "drill",
            "merge",
            "review",
            "diff f.json",
            "check --model kv",
        ] {
            let arguments = Vec::from_iter(command.split(' ').chain(["f.json"]));
            sandbox.run(&arguments).exits(2).complains("as UTF-8");
        }
    }
}

#[test]
fn line_ends_and_joined_files_make_no_difference_to_a_timeline() {
    let sandbox = Sandbox::new();
    sandbox
        .write("clean", "a\nb\nc\n")
        .write("saved", "\u{feff}a\rb\r\n\u{feff}c");
    sandbox.run(&["diff", "clean", "saved"]).exits(0);
}
