//! What all commands owe their user: no lost file, and no text that steers a terminal.

use simdrill::Sim;

use crate::fixture::{Sandbox, repository};

const SCENARIO: &str = "workload = { kind = 'echo', nodes = ['a', 'b'], calls = 2 }";
const HISTORY: &str = "0 :invoke :read nil\n0 :ok :read nil\n";
/// An escape sequence, its one-character form, and two marks that reorder a line.
const STEERING: [char; 4] = ['\u{1b}', '\u{9b}', '\u{202e}', '\u{200f}'];

#[test]
fn an_output_replaces_its_own_kind_of_file_and_no_other() {
    let sandbox = Sandbox::new();
    for name in [
        "drill-error.toml",
        "no-dedup.replay",
        "record.json",
        "shard-1.json",
        "shard-2.json",
    ] {
        let stored = repository(&format!("tests/corpus/0.1/inputs/{name}"));
        sandbox.write(name, std::fs::read(stored).unwrap());
    }
    sandbox.write("s.toml", SCENARIO).write("h.log", HISTORY);
    for command in [
        "check h.log --model register --html",
        "run s.toml --html",
        "run s.toml --timeline",
        "run s.toml --mermaid",
        "run s.toml --chrome-trace",
        "replay no-dedup.replay --timeline",
        "sweep s.toml --seeds 0..1 --junit",
        "merge shard-1.json shard-2.json --junit",
        "drill drill-error.toml --dry-run --timeline",
        "drill drill-error.toml --dry-run --html",
        "review record.json --html",
    ] {
        let run = || sandbox.run(&Vec::from_iter(command.split(' ').chain(["file"])));
        for theirs in [HISTORY, "<!doctype html><title>Mine</title>"] {
            sandbox.write("file", theirs);
            assert_eq!(run().exits(2).complains("would overwrite").stdout, "");
            assert_eq!(sandbox.read("file"), theirs, "{command}");
        }
        sandbox.write("file", "");
        run();
        let stale = sandbox.read("file") + "stale";
        sandbox.write("file", &stale);
        let ran = run();
        assert!(
            !sandbox.read("file").ends_with("stale"),
            "{command}: {ran:?}"
        );
    }
}

#[test]
fn an_output_is_never_an_input_or_another_output() {
    let sandbox = Sandbox::new();
    sandbox.write("empty", "").write("s.toml", SCENARIO);
    let check = ["check", "empty", "--model", "kv", "--html", "./empty"];
    sandbox.run(&check).exits(2).complains("is an input");
    let both = |file| sandbox.run(&["run", "s.toml", "--html", file, "--mermaid", file]);
    both("new").exits(2).complains("two outputs");
    if cfg!(unix) {
        both("/dev/null").exits(0);
    }
}

#[test]
fn no_command_prints_a_character_that_steers_a_terminal() {
    let sandbox = Sandbox::new();
    let word = String::from_iter(STEERING);
    let escaped = r"\u001b\u009b\u202e\u200f";
    sandbox.write(
        "s.toml",
        format!("name = \"{escaped}\"\nexpect = [\"{escaped}\"]\n{SCENARIO}"),
    );
    sandbox.write("bad.toml", format!("\"{escaped}\" = 1\n{SCENARIO}"));
    sandbox.write(&word, format!("0 :invoke :read nil\n0 :ok :read :{word}"));
    for command in [
        "run s.toml",
        "run bad.toml",
        "sweep s.toml --seeds 0..1",
        "check WORD --model register",
        "diff WORD s.toml",
        "replay WORD",
        "merge WORD",
        "review WORD",
        "drill WORD",
        "run s.toml --seed WORD",
    ] {
        for options in ["", " --json"] {
            let command = command.replace("WORD", &word) + options;
            let ran = sandbox.run(&Vec::from_iter(command.split(' ')));
            let printed = ran.stdout + &ran.stderr;
            assert!(!printed.contains(STEERING), "{printed:?}");
            assert!(printed.contains("202e"), "{command:?}: {printed}");
        }
    }
}

#[test]
fn the_librarys_failures_and_timelines_cannot_steer_a_terminal() {
    const WORD: &str = "\u{1b}[2J\u{9b}\u{202e}\u{200f}";
    let mut sim = Sim::new(1);
    sim.client(WORD, async |node| {
        node.log(WORD);
        node.set_role(WORD);
        node.disk().write(WORD, b"x").await.unwrap();
        panic!("{WORD}");
    });
    let failure = sim.run().unwrap_err().titled(WORD);
    let timeline = failure.report().timeline();
    for text in [
        format!("{failure}"),
        format!("{failure:?}"),
        timeline.to_string(),
        timeline.to_mermaid(),
    ] {
        assert!(
            text.contains("202e") && !text.contains(STEERING),
            "{text:?}"
        );
    }
}
