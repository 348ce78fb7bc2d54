//! What each release wrote must still be read, and give the same results. See docs/compatibility.md.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::fixture::{Sandbox, repository};

/// Sentences for people may get better, and paths, the model's number and the time of day are not
/// results.
const UNPINNED_KEYS: [&str; 9] = [
    "message",
    "model",
    "note",
    "record",
    "refusals",
    "replay",
    "shortfalls",
    "story",
    "warnings",
];

const CAN_RUN_PROGRAMS: bool = cfg!(all(
    target_os = "linux",
    target_arch = "x86_64",
    target_env = "gnu"
));

#[test]
fn every_stored_case_gives_its_stored_result() {
    let mut faults = Vec::new();
    for release in releases() {
        let sandbox = Sandbox::new();
        for input in files_in(&release.join("inputs")) {
            fs::copy(&input, sandbox.path(input.file_name().unwrap())).unwrap();
        }
        let cases = entries(&release.join("cases.txt"));
        assert!(!cases.is_empty());
        for case in cases {
            let (name, command) = case.split_once(':').unwrap();
            if name.starts_with("programs-") && !CAN_RUN_PROGRAMS {
                continue;
            }
            let tried = try_case(&sandbox, &release.join("expected"), name, command);
            faults.extend(tried.err().map(|fault| format!("{name}: {fault}")));
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn a_stored_record_opens_whole_with_its_sentences() {
    let inputs = releases().flat_map(|release| files_in(&release.join("inputs")));
    let is_record = |path: &PathBuf| path.to_str().unwrap().ends_with("record.json");
    let records: Vec<_> = inputs.filter(is_record).collect();
    assert!(!records.is_empty());
    for path in records {
        let stored = serde_json::from_str(&fs::read_to_string(&path).unwrap()).unwrap();
        let arguments = ["review", path.to_str().unwrap(), "--json"];
        let opened = Sandbox::new().run(&arguments).exits(0).json();
        assert_eq!(first_change(&stored, &opened, ""), None);
    }
}

#[test]
fn every_released_flag_is_still_offered() {
    let sandbox = Sandbox::new();
    for line in releases().flat_map(|release| entries(&release.join("flags.txt"))) {
        let (command, flags) = line.split_once(':').unwrap();
        if ["proxy", "map"].contains(&command) && !cfg!(feature = "live") {
            continue;
        }
        let help = sandbox.run(&[command, "--help"]).exits(0).stdout;
        for flag in flags.split_whitespace() {
            let is_offered = help.split_whitespace().any(|word| word == flag);
            assert!(is_offered, "`{command}` has lost {flag}");
        }
    }
}

#[test]
fn the_corpus_has_every_fault_kind_profile_workload_and_bug() {
    let inputs = releases().flat_map(|release| files_in(&release.join("inputs")));
    let scenarios = inputs.filter(|path| path.extension().unwrap() == "toml");
    let text: String = scenarios.flat_map(fs::read_to_string).collect();
    let mut keywords = Vec::new();
    for kind in ["scenario", "drill"] {
        let schema = Sandbox::new().run(&["schema", kind]).exits(0).json();
        collect_keywords(&schema, &mut keywords);
    }
    for known in ["partition", "hostile", "raft-kv", "no-dedup"] {
        assert!(keywords.iter().any(|keyword| keyword == known), "{known}");
    }
    keywords.retain(|keyword| !text.contains(&format!("\"{keyword}\"")));
    assert!(keywords.is_empty(), "no stored file uses {keywords:?}");
}

#[test]
fn a_result_may_gain_keys_but_not_lose_or_change_them() {
    let stored = json!({"a": [{"b": 1}]});
    let compare = |found| first_change(&stored, &found, "");
    assert_eq!(compare(json!({"a": [{"b": 1, "c": 2}], "d": 3})), None);
    for changed in [
        json!({"a": [{"b": 2}]}),
        json!({"a": [{}]}),
        json!({"a": [{"b": 1}, {"b": 1}]}),
        json!({}),
    ] {
        assert!(compare(changed).is_some());
    }
}

fn try_case(sandbox: &Sandbox, expected: &Path, name: &str, command: &str) -> Result<(), String> {
    let mut arguments: Vec<&str> = command.split_whitespace().collect();
    let timeline = arguments.iter().skip_while(|word| **word != "--timeline");
    let timeline = timeline.copied().nth(1);
    arguments.push("--json");
    let ran = sandbox.run(&arguments);
    let mut found = json!({"exit": ran.code, "output": ran.json()});
    remove_unpinned(&mut found);

    let path = expected.join(format!("{name}.json"));
    let result = stored(&path, &format!("{found:#}\n"));
    if let Some(file) = timeline {
        let found = sandbox.read(file);
        if stored(&expected.join(file), &found)? != found {
            return Err(format!("the timeline is no longer that of {file}"));
        }
    }
    let mut stored = serde_json::from_str(&result?).unwrap();
    remove_unpinned(&mut stored);
    first_change(&stored, &found, "").map_or(Ok(()), Err)
}

/// A stored result. A new case's is written, once; nothing here ever writes over one.
fn stored(path: &Path, found: &str) -> Result<String, String> {
    if path.exists() {
        return Ok(fs::read_to_string(path).unwrap());
    }
    fs::write(path, found).unwrap();
    Err(format!("wrote {}; read it and commit it", path.display()))
}

fn first_change(stored: &Value, found: &Value, place: &str) -> Option<String> {
    match (stored, found) {
        (Value::Object(stored), Value::Object(found)) => stored.iter().find_map(|(key, stored)| {
            let place = format!("{place}/{key}");
            match found.get(key) {
                Some(found) => first_change(stored, found, &place),
                None => Some(format!("{place} is gone")),
            }
        }),
        (Value::Array(stored), Value::Array(found)) if stored.len() == found.len() => (0..)
            .zip(stored.iter().zip(found))
            .find_map(|(at, (stored, found))| {
                first_change(stored, found, &format!("{place}/{at}"))
            }),
        _ => (stored != found).then(|| format!("{place} was {stored} and is now {found}")),
    }
}

fn remove_unpinned(value: &mut Value) {
    match value {
        Value::Object(object) => {
            object.retain(|key, _| !UNPINNED_KEYS.contains(&key.as_str()));
            object.values_mut().for_each(remove_unpinned);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_unpinned),
        _ => {}
    }
}

/// Every fixed word that a schema allows as a value.
fn collect_keywords(schema: &Value, into: &mut Vec<String>) {
    let listed = schema["enum"].as_array().into_iter().flatten();
    let words = listed.chain([&schema["const"]]).filter_map(Value::as_str);
    into.extend(words.map(str::to_owned));
    let fields = schema.as_object().into_iter().flat_map(|all| all.values());
    for child in fields.chain(schema.as_array().into_iter().flatten()) {
        collect_keywords(child, into);
    }
}

fn releases() -> impl Iterator<Item = PathBuf> {
    let releases = files_in(Path::new(&repository("tests/corpus")));
    assert!(!releases.is_empty());
    releases.into_iter()
}

fn files_in(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

/// The lines of a list, without its comments.
fn entries(path: &Path) -> Vec<String> {
    let text = fs::read_to_string(path).unwrap();
    let lines = text.lines();
    let lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(str::to_owned).collect()
}
