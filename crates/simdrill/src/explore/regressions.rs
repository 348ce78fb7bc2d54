//! The failures that a package keeps, and which test each belongs to.
//!
//! A file names its sweep, and a renamed test would leave it behind in silence. No process runs all
//! of a package's tests, so a name is looked up in this program's list of tests, and then in the
//! package's source.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs, io, thread};

use super::replay::Replay;

/// Relative to the package, which is a test's working directory.
pub(super) const FOLDER: &str = "simdrill-regressions";

#[derive(Default)]
pub(super) struct Regressions {
    pub(super) own: Vec<PathBuf>,
    /// Those that no test of the package claims.
    pub(super) orphans: Vec<PathBuf>,
    /// Whether the package computes names, so that an orphan may have an owner after all.
    pub(super) is_uncertain: bool,
}

impl Regressions {
    /// Sorts the files, which are named `STEM-ANYTHING.replay`, for the sweep with this stem.
    pub(super) fn find(own_stem: &str) -> io::Result<Self> {
        static NAMES: LazyLock<Names> = LazyLock::new(Names::of_package);
        let mut found = Self::default();
        if !Path::new(FOLDER).try_exists()? {
            return Ok(found);
        }
        for path in files_under(Path::new(FOLDER))? {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with('.') || !name.ends_with(".replay") && Replay::load(&path).is_err() {
                continue;
            }
            let stem = name.trim_end_matches(".replay").split('-').next();
            if stem == Some(own_stem) {
                found.own.push(path);
            } else if !NAMES.claim(stem.unwrap_or_default()) {
                found.orphans.push(path);
                found.is_uncertain = NAMES.are_computed;
            }
        }
        Ok(found)
    }
}

/// A sweep's name as it begins its files. It has no hyphen.
pub(super) fn stem(name: &str) -> String {
    let is_unsafe = |letter: char| !letter.is_alphanumeric() && letter != '.';
    name.replace("::", ".").replace(is_unsafe, "_")
}

/// The name of the running test: the test harness names each test's thread after it.
pub(super) fn running_test() -> Option<String> {
    let thread = thread::current();
    thread
        .name()
        .filter(|name| *name != "main")
        .map(str::to_owned)
}

#[derive(Default)]
struct Names {
    /// The stems of this program's tests.
    tests: Vec<String>,
    /// The stems of the source's string literals.
    literals: Vec<String>,
    /// How often each word occurs in the rest of the code.
    words: BTreeMap<String, usize>,
    are_computed: bool,
}

impl Names {
    fn of_package() -> Self {
        let mut names = Self {
            tests: listed_tests().unwrap_or_default(),
            ..Self::default()
        };
        let sources = files_under(Path::new(".")).unwrap_or_default().into_iter();
        let sources = sources.filter(|path| path.extension().is_some_and(|kind| kind == "rs"));
        for source in sources.flat_map(fs::read_to_string) {
            let lines = source.lines().map(str::trim);
            (lines.filter(|line| !line.starts_with("//"))).for_each(|line| names.read(line));
        }
        names
    }

    fn read(&mut self, line: &str) {
        let mut arguments = line.split(".name(").skip(1);
        self.are_computed |= arguments.any(|rest| !rest.starts_with(['"', ')']))
            // As rstest and test-case write it.
            || line.starts_with("#[") && line.contains("case");
        let pieces = line.split('"');
        self.literals
            .extend(pieces.clone().skip(1).step_by(2).map(stem));
        let is_gap = |letter: char| !letter.is_alphanumeric() && letter != '_';
        for word in pieces.step_by(2).flat_map(|code| code.split(is_gap)) {
            *self.words.entry(word.to_owned()).or_default() += 1;
        }
    }

    fn claim(&self, stem: &str) -> bool {
        let function = |stem: &str| stem.rsplit('.').next().unwrap_or_default().to_owned();
        let wanted = function(stem);
        // A namesake in this program is a test that has moved, unless the source has another.
        let namesakes = self.tests.iter().filter(|test| function(test) == wanted);
        self.tests
            .iter()
            .chain(&self.literals)
            .any(|known| known == stem)
            || self.words.get(&wanted) > Some(&namesakes.count())
    }
}

/// None unless this program is one of Cargo's tests, since another would not know the option.
fn listed_tests() -> Option<Vec<String>> {
    let program = env::current_exe().ok()?;
    let is_test = running_test().is_some() && program.parent()?.ends_with("deps");
    if !is_test || env::args_os().any(|argument| argument == "--list") {
        return None;
    }
    let list = Command::new(program).arg("--list").output().ok()?.stdout;
    let list = String::from_utf8_lossy(&list);
    let tests = list.lines().filter_map(|line| line.strip_suffix(": test"));
    Some(tests.map(stem).collect())
}

/// Sorted, and without hidden folders, build output and other packages.
fn files_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, is_hidden) = (
            entry.path(),
            entry.file_name().to_string_lossy().starts_with('.'),
        );
        let is_foreign = || {
            ["CACHEDIR.TAG", "Cargo.toml"]
                .iter()
                .any(|mark| path.join(mark).exists())
        };
        if !entry.file_type()?.is_dir() {
            files.push(path);
        } else if !is_hidden && !is_foreign() {
            files.extend(files_under(&path)?);
        }
    }
    files.sort();
    Ok(files)
}
