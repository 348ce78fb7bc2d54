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

/// With these, rstest and test-case compute the names of tests.
const CASE_ATTRIBUTES: [&str; 3] = ["#[case", "#[rstest", "#[test_case"];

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
            } else if stem.map(str::to_owned) == running_test().map(|test| self::stem(&test)) {
                // The test's sweep has since been given a name, and so no longer runs this file.
                found.orphans.push(path);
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
    /// The stems of the names that the source gives to sweeps.
    sweeps: Vec<String>,
    /// How many tests of each name the source has.
    functions: BTreeMap<String, usize>,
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
        (sources.flat_map(fs::read_to_string)).for_each(|source| names.read(&source));
        names
    }

    fn read(&mut self, source: &str) {
        let is_gap = |letter: char| !letter.is_alphanumeric() && letter != '_';
        let (has_sweeps, mut is_under_test) = (source.to_lowercase().contains("sweep"), false);
        for line in source
            .lines()
            .map(str::trim)
            .filter(|line| !line.starts_with("//"))
        {
            let is_sweep = has_sweeps && !line.contains("Builder");
            for argument in line.split(".name(").skip(1).filter(|_| is_sweep) {
                let literal = argument
                    .strip_prefix('"')
                    .and_then(|rest| rest.split('"').next());
                self.sweeps.extend(literal.map(stem));
                self.are_computed |= literal.is_none() && !argument.starts_with(')');
            }
            self.are_computed |= CASE_ATTRIBUTES
                .iter()
                .any(|attribute| line.starts_with(attribute));
            let mut words = line.split(is_gap).filter(|word| !word.is_empty());
            is_under_test |= line.starts_with("#[")
                && words.clone().any(|word| word.ends_with("test"))
                && !line.starts_with("#[cfg");
            // A macro may make a test of its first argument.
            let is_macro = !line.starts_with("assert")
                && line
                    .trim_start_matches(|letter| !is_gap(letter))
                    .starts_with('!');
            let name = match words.clone().position(|word| word == "fn") {
                Some(position) => words
                    .nth(position + 1)
                    .filter(|_| std::mem::take(&mut is_under_test)),
                None => words.nth(1).filter(|_| is_macro && !line.contains("(\"")),
            };
            name.inspect(|name| *self.functions.entry((*name).to_owned()).or_default() += 1);
        }
    }

    fn claim(&self, stem: &str) -> bool {
        let function = |stem: &str| stem.rsplit('.').next().unwrap_or_default().to_owned();
        let wanted = function(stem);
        // A namesake in this program is a test that has moved, unless the source has another.
        let namesakes = self.tests.iter().filter(|test| function(test) == wanted);
        self.tests
            .iter()
            .chain(&self.sweeps)
            .any(|known| known == stem)
            || self.functions.get(&wanted) > Some(&namesakes.count())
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
