//! The source's own structure.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::fixture::repository;

/// The folders of `simdrill`. Each may use those on earlier lines, and no other on its own.
const LAYERS: [&[&str]; 9] = [
    &["kernel"],
    &["fault", "trace"],
    &["scheduler", "network", "storage", "nodes", "episodes"],
    &["world"],
    &["handles"],
    &["report"],
    &["sim"],
    &["explore"],
    &["driver"],
];

type Module = Vec<String>;
/// Each module of a crate, and its code.
type Sources = BTreeMap<Module, String>;

#[test]
fn each_folder_of_the_core_uses_only_those_on_earlier_lines() {
    let sources = read(Path::new(&repository("crates/simdrill/src")));
    let layer = |folder: &str| {
        let layer = LAYERS.iter().position(|layer| layer.contains(&folder));
        layer.unwrap_or_else(|| panic!("{folder} is in no layer"))
    };
    let imports = imports(&sources);
    assert!(imports.len() > 300);
    for (from, to) in imports.iter().filter(|(from, _)| !from.is_empty()) {
        let is_allowed =
            (to.first()).is_some_and(|to| *to == from[0] || layer(to) < layer(&from[0]));
        assert!(is_allowed, "{from:?} uses {to:?}");
    }
}

#[test]
fn no_two_modules_of_any_crate_import_each_other() {
    let crates = fs::read_dir(repository("crates")).unwrap();
    let mut found = Vec::new();
    for source in crates.map(|entry| entry.unwrap().path().join("src")) {
        let name = source.display();
        found.extend(
            cycles(&read(&source))
                .iter()
                .map(|cycle| format!("{name}: {cycle}")),
        );
    }
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

#[test]
fn a_planted_cycle_is_found() {
    let cycles_in = |files: &[(&str, &str)]| {
        let module = |path: &str| path.split_terminator('/').map(str::to_owned).collect();
        cycles(
            &files
                .iter()
                .map(|(path, code)| (module(path), (*code).to_owned()))
                .collect(),
        )
    };
    let (a, b) = (("a", "use crate::{c::C, b::B};"), ("b", ""));
    assert_eq!(cycles_in(&[a, b, ("c", "use super::b::B;")]), [""; 0]);
    assert_eq!(
        cycles_in(&[a, b, ("b/x", "use crate::a::A;")]),
        ["a -> b", "b -> a"]
    );
    let family = [("a", "pub use x::X;"), ("a/x", "use super::A;")];
    assert_eq!(cycles_in(&family), ["a -> a::x", "a::x -> a"]);
}

/// The imports that lie on a cycle, among a module and its children, each with all that it holds.
fn cycles(sources: &Sources) -> Vec<String> {
    let mut edges = BTreeSet::new();
    for (from, to) in imports(sources) {
        let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
        let side = |module: &Module| module[..module.len().min(shared + 1)].join("::");
        edges.insert((shared, side(&from), side(&to)));
    }
    let leads_back = |(depth, from, to): &&(usize, String, String)| {
        let mut reached = BTreeSet::from([to]);
        while let Some((.., next)) = (edges.iter()).find(|edge| {
            edge.0 == *depth && reached.contains(&edge.1) && !reached.contains(&edge.2)
        }) {
            reached.insert(next);
        }
        reached.contains(from)
    };
    let on_cycles = edges.iter().filter(leads_back);
    on_cycles
        .map(|(_, from, to)| format!("{from} -> {to}"))
        .collect()
}

fn imports(sources: &Sources) -> BTreeSet<(Module, Module)> {
    let mut imports = BTreeSet::new();
    for (module, code) in sources {
        for path in paths(code) {
            let mut target = module.clone();
            for word in path {
                match word {
                    "crate" => target.clear(),
                    "super" => drop(target.pop()),
                    "self" => {}
                    _ if sources.contains_key(&[&target[..], &[word.to_owned()]].concat()) => {
                        target.push(word.to_owned());
                    }
                    _ => break,
                }
            }
            if target != *module {
                imports.insert((module.clone(), target));
            }
        }
    }
    imports
}

/// Every path of more than one word, with `a::{b, c}` as two.
fn paths(code: &str) -> Vec<Vec<&str>> {
    let (mut paths, mut path, mut prefixes) = (Vec::new(), Vec::new(), Vec::new());
    let is_break = |letter: char| !letter.is_alphanumeric() && letter != '_' && letter != ':';
    for piece in code.split_inclusive(is_break) {
        let words = piece.trim_end_matches(is_break);
        path.clone_from(prefixes.last().unwrap_or(&Vec::new()));
        path.extend(words.split("::").filter(|word| !word.is_empty()));
        if piece.ends_with("::{") {
            prefixes.push(path.clone());
        } else if !words.is_empty() && path.len() > 1 {
            paths.push(path.clone());
        }
        if piece.ends_with('}') {
            prefixes.pop();
        }
    }
    paths
}

/// Without comments and tests.
fn read(folder: &Path) -> Sources {
    let mut sources = Sources::new();
    for path in fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        if path.is_dir() && name != "tests" {
            let inner = read(&path).into_iter();
            sources
                .extend(inner.map(|(module, code)| ([vec![name.clone()], module].concat(), code)));
        } else if path.extension().is_some_and(|extension| extension == "rs") && name != "tests" {
            // A visibility names a module, but imports nothing.
            let text = fs::read_to_string(&path)
                .unwrap()
                .replace("pub(in crate::", "pub(in ");
            let lines = text.lines().take_while(|line| *line != "mod tests {");
            let code: Vec<_> = lines
                .filter(|line| !line.trim_start().starts_with("//"))
                .collect();
            let is_root = ["mod", "lib", "main"].contains(&&*name);
            let module = if is_root { Vec::new() } else { vec![name] };
            *sources.entry(module).or_default() += &code.join("\n");
        }
    }
    sources
}
