//! Holds the promised API of each published crate to its snapshot, `tests/api/CRATE.txt`.
//!
//! `--write` renews the snapshots. See docs/compatibility.md.

use std::collections::BTreeSet;
use std::error::Error;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs};

use regex_lite::{Captures, Regex};
use serde_json::Value;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Traits that users cannot name on stable Rust, or that follow from private fields and guard nothing.
const UNPINNED_TRAITS: [&str; 4] = [
    "::Freeze for",
    "::UnsafeUnpin for",
    "UnwindSafe for",
    "::StructuralPartialEq for",
];

/// Modules that are public only for simdrill's other crates.
const INTERNAL_MODULES: [&str; 2] = ["::internal", "simdrill::driver"];

/// The one internal crate with a snapshot, which holds the names that `simdrill-cli` passes on.
const PASSED_ON: (&str, &str) = (
    "simdrill-scenario",
    r"^[^(=]*simdrill_scenario::(Workload|Registry|Cast|Setup|file::(Located|Problem|values))\b",
);

fn main() -> Result<ExitCode> {
    let may_write = env::args().any(|argument| argument == "--write");
    let metadata: Value =
        serde_json::from_slice(&cargo(&["metadata", "--no-deps", "--format-version=1"])?)?;
    let target = metadata["target_directory"].as_str().ok_or("no target")?;
    let packages = metadata["packages"].as_array().ok_or("no packages")?;
    let is_internal = |crate_: &Value| {
        crate_["name"] != PASSED_ON.0 && crate_["description"].to_string().contains("Internal:")
    };
    let published =
        (packages.iter()).filter(|crate_| crate_["publish"].is_null() && !is_internal(crate_));
    let names: Vec<&str> = published.flat_map(|p| p["name"].as_str()).collect();

    // With the examples, the dependencies have the features with which clippy has checked them.
    cargo(&[
        "doc",
        "-q",
        "--locked",
        "--lib",
        "--examples",
        "--no-deps",
        "--all-features",
    ])?;

    let mut is_sound = true;
    for name in names {
        let mut items = public_items(target, &name.replace('-', "_"))?;
        let passed_on = Regex::new(PASSED_ON.1)?;
        items.retain(|item| name != PASSED_ON.0 || passed_on.is_match(item));
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("api/{name}.txt"));
        if may_write {
            fs::write(path, items.join("\n") + "\n")?;
            continue;
        }
        let snapshot = fs::read_to_string(&path).map_err(|e| format!("{name}.txt: {e}"))?;
        let old: BTreeSet<&str> = snapshot.lines().collect();
        let new: BTreeSet<&str> = items.iter().map(String::as_str).collect();
        for item in old.difference(&new) {
            eprintln!("{name} breaks a promised item, which needs a step in CHANGELOG.md: {item}");
            is_sound = false;
        }
        for item in new.difference(&old) {
            eprintln!("{name} has a new item, which `just api --write` will record: {item}");
            is_sound = false;
        }
    }
    Ok(ExitCode::from(u8::from(!is_sound)))
}

fn public_items(target: &str, own_crate: &str) -> Result<Vec<String>> {
    let rustdoc_json = format!("{target}/doc/{own_crate}.json");
    let api = public_api::Builder::from_rustdoc_json(rustdoc_json)
        .omit_blanket_impls(true)
        .build()?;
    let items = api.items().map(ToString::to_string);
    // Gaining a trait breaks nobody, so its absence is not pinned.
    let is_pinned = |item: &String| {
        let mut unpinned = UNPINNED_TRAITS.iter().chain(&INTERNAL_MODULES);
        !item.contains(" !core::") && !unpinned.any(|name| item.contains(name))
    };
    // Rustdoc names another crate's type by the private module that defines it, which may move.
    let path = Regex::new(r"\b([a-z][a-z0-9_]*)::(?:[a-z][a-z0-9_]*::)+([A-Z])")?;
    let shortened = |found: &Captures<'_>| match &found[1] {
        name if name == own_crate => found[0].to_owned(),
        "core" | "alloc" => format!("std::{}", &found[2]),
        name => format!("{name}::{}", &found[2]),
    };
    let items = items.filter(is_pinned);
    Ok(items
        .map(|item| path.replace_all(&item, shortened).into_owned())
        .collect())
}

fn cargo(arguments: &[&str]) -> Result<Vec<u8>> {
    let output = Command::new(env!("CARGO"))
        .args(arguments)
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
        .env(
            "RUSTDOC",
            concat!(env!("CARGO_MANIFEST_DIR"), "/api/rustdoc"),
        )
        .env(
            "RUSTDOCFLAGS",
            "-D warnings -Z unstable-options --output-format json",
        )
        .stderr(Stdio::inherit())
        .output()?;
    if !output.status.success() {
        return Err("cargo failed".into());
    }
    Ok(output.stdout)
}
