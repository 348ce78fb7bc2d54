//! Follows each page of the manual from top to bottom, in a directory that holds `sim-scenarios/`.
//!
//! - A shell block that calls `simdrill` is run. Each command must exit 0, unless its comment says
//!   `# exits N`. `cargo run -p simdrill-cli --` counts as `simdrill`; other `cargo` commands and
//!   `just` would build the project, so they are left out, but a `just` recipe must exist.
//! - A TOML block must read as a scenario or a drill.
//! - A page with a Rust block must be included by some Rust file, as a doctest or to be matched.
//!
//! Comments of the form `<!-- test: NOTE -->`, on the lines before a block, act in order before it:
//!
//! | Note | Meaning |
//! |---|---|
//! | `first COMMAND` | Run this, which must exit 0. |
//! | `save as FILE` | Later commands find the block in this file. |
//! | `added to FILE` | The TOML is a fragment. It is read at the end of this file. |
//! | `appended to FILE` | The block is a fragment, which later commands find at the end of this file. |
//! | `replaces KEY in FILE` | The block takes the place of the first line there that sets this key. |
//! | `output` | The last command printed these lines, in this order; `...` stands for any others. |
//! | `replace OLD with NEW` | For a command that would take too long. |
//! | `with programs` | It needs Debian's programs, so only `.ci/programs` runs it. Put this note first. |
//! | `by PATH` | That test covers it. The flags of its `simdrill` commands are still checked. |
//! | `never, REASON` | The same, but no test covers it. |

mod page;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use simdrill_scenario::Registry;
use simdrill_scenario::drill::DrillFile;
use simdrill_scenario::file::Source;

use crate::fixture::{Ran, Sandbox, repository};
use page::Block;

#[test]
fn every_sample_in_the_manual_works() {
    follow_all(&pages(), Machine::Bare);
}

#[test]
#[ignore = "it needs Debian's programs; .ci/programs runs it"]
fn every_sample_with_programs_works() {
    let mut pages = pages();
    pages.retain(|path| {
        fs::read_to_string(path)
            .unwrap()
            .contains("test: with programs")
    });
    assert!(!pages.is_empty());
    follow_all(&pages, Machine::WithPrograms);
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let mut broken = Vec::new();
    for path in pages()
        .into_iter()
        .chain([repository("CHANGELOG.md").into()])
    {
        let text = fs::read_to_string(&path).unwrap();
        for link in page::local_links(&text) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => path.clone(),
                _ => path.with_file_name(file),
            };
            let has_anchor = || page::has_heading(&fs::read_to_string(&target).unwrap(), anchor);
            if !(target.exists() && (anchor.is_empty() || has_anchor())) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "\n{}", broken.join("\n"));
}

#[derive(Clone, Copy, PartialEq)]
enum Machine {
    /// It has only a Rust toolchain.
    Bare,
    WithPrograms,
}

fn pages() -> Vec<PathBuf> {
    let mut pages = files_under(Path::new(&repository("docs")), "md");
    pages.push(repository("README.md").into());
    pages
}

fn follow_all(pages: &[PathBuf], machine: Machine) {
    let failures: Vec<String> = thread::scope(|scope| {
        let readers = pages.iter().map(|path| {
            let name = path.strip_prefix(repository("")).unwrap().to_str().unwrap();
            scope.spawn(move || follow(name, &fs::read_to_string(path).unwrap(), machine).err())
        });
        let readers: Vec<_> = readers.collect();
        let results = readers.into_iter().map(|reader| reader.join().unwrap());
        results.flatten().collect()
    });
    assert!(failures.is_empty(), "\n{}", failures.join("\n\n"));
}

#[test]
fn a_sample_that_does_not_work_is_caught() {
    let mistakes = [
        ("```sh\nsimdrill run gone.toml\n```", "exited 2"),
        ("```sh\nsimdrill new drill # exits 1\n```", "exited 0"),
        ("```sh\nsimdrill drill a.toml --live\n```", "real service"),
        ("```sh\njust bake\n```", "no recipe"),
        ("```toml\nworkload.kind = 'ecko'\n```", "unknown workload"),
        ("```rust\nfn main() {}\n```", "no Rust file"),
        ("<!-- test: output -->\n```text\nhello\n```", "not print"),
        ("<!-- test: by gone.rs -->\n```sh\n```", "no file"),
        (
            "<!-- test: save as a -->\n<!-- test: replaces b in a -->\n```\n```",
            "does not set",
        ),
        ("<!-- test: skip -->\n```sh\n```", "unknown note"),
        (
            "<!-- test: by .ci/run -->\n```sh\nsimdrill run a --sede 1\n```",
            "--sede",
        ),
    ];
    for (page, cause) in mistakes {
        let failure = follow("made-up.md", page, Machine::Bare).expect_err(page);
        assert!(failure.contains(cause), "{failure}");
    }
}

/// Someone who tries each block of one page in turn.
struct Reader<'a> {
    page: &'a str,
    machine: Machine,
    sandbox: Sandbox,
    last_output: String,
}

fn follow(page: &str, text: &str, machine: Machine) -> Result<(), String> {
    let mut reader = Reader {
        page,
        machine,
        sandbox: Sandbox::new(),
        last_output: String::new(),
    };
    let (binary, examples) = (
        env!("CARGO_BIN_EXE_simdrill-under-test"),
        repository("sim-scenarios"),
    );
    reader.shell(&format!("mkdir bin && ln -s '{binary}' bin/simdrill"), 0)?;
    reader.shell(&format!("cp -R '{examples}' ."), 0)?;
    page::blocks(text).into_iter().try_for_each(|block| {
        let line = block.line;
        let tried = reader.try_block(block);
        tried.map_err(|cause| format!("{page}:{line}: {cause}"))
    })
}

impl Reader<'_> {
    fn try_block(&mut self, mut block: Block) -> Result<(), String> {
        let mut is_for_here = true;
        for note in block.notes.clone() {
            if note == "with programs" {
                if self.machine == Machine::Bare {
                    is_for_here = false;
                    break;
                }
            } else if let Some(command) = note.strip_prefix("first ") {
                self.shell(command, 0)?;
            } else if let Some(file) = note.strip_prefix("save as ") {
                self.sandbox.write(file, &block.text);
            } else if let Some(file) = note.strip_prefix("added to ") {
                block.text = format!("{}\n{}", self.sandbox.read(file), block.text);
            } else if let Some(file) = note.strip_prefix("appended to ") {
                block.text = format!("{}\n{}", self.sandbox.read(file), block.text);
                self.sandbox.write(file, &block.text);
            } else if let Some((key, file)) =
                (note.strip_prefix("replaces ")).and_then(|words| words.split_once(" in "))
            {
                let old = self.sandbox.read(file);
                let line = old
                    .lines()
                    .find(|line| line.starts_with(&format!("{key} = ")));
                let line = line.ok_or_else(|| format!("{file} does not set `{key}`"))?;
                block.text = old.replacen(line, block.text.trim_end(), 1);
                self.sandbox.write(file, &block.text);
            } else if note == "output" {
                self.printed(&block.text)?;
            } else if let Some((old, new)) =
                (note.strip_prefix("replace ")).and_then(|words| words.split_once(" with "))
            {
                block.text = block.text.replace(old, new);
            } else if let Some(path) = note.strip_prefix("by ") {
                fs::metadata(repository(path)).map_err(|_| format!("there is no file {path}"))?;
                is_for_here = false;
            } else if note.starts_with("never, ") {
                is_for_here = false;
            } else {
                return Err(format!("unknown note `{note}`; see tests/e2e/docs/mod.rs"));
            }
        }
        match block.language.as_str() {
            "sh" | "bash" | "shell" | "console" => self.try_commands(&block, is_for_here),
            "toml" if is_for_here => read_toml(&block.text),
            "rust" if is_for_here && !is_included(self.page) => {
                Err("no Rust file includes this page".to_owned())
            }
            _ => Ok(()),
        }
    }

    fn try_commands(&mut self, block: &Block, is_for_here: bool) -> Result<(), String> {
        let commands = block.commands();
        let calls_simdrill = commands.iter().any(|line| page::arguments(line).is_some());
        for line in &commands {
            let words: Vec<&str> = line.split_whitespace().collect();
            match (&words[..], page::arguments(line)) {
                (["just", recipe, ..], _) => find_recipe(recipe)?,
                (["cargo" | "just", ..], _) => {}
                _ if !is_for_here && !cfg!(feature = "live") => {}
                // Arguments are parsed in order, so a wrong one is met before the `--help`.
                (_, Some(arguments)) if !is_for_here => {
                    self.shell(&format!("simdrill {arguments} --help"), 0)?;
                }
                _ if !is_for_here || !calls_simdrill => {}
                _ if (words.iter()).any(|word| ["--live", "proxy", "curl"].contains(word)) => {
                    return Err(format!("`{line}` needs a real service; add a `by` note"));
                }
                _ => self.shell(line, page::exit_code(line))?,
            }
        }
        Ok(())
    }

    fn shell(&mut self, line: &str, code: i32) -> Result<(), String> {
        let bin = self.sandbox.path("bin");
        let path = format!("{}:{}", bin.display(), env::var("PATH").unwrap());
        let mut shell = Command::new("sh");
        shell.args(["-c", line]).current_dir(self.sandbox.path(""));
        let shell = shell.env("PATH", path).env_remove("SIMDRILL_SEED");
        let ran = Ran::from(shell.output().unwrap());
        self.last_output = ran.stdout + &ran.stderr;
        match ran.code.unwrap_or(-1) {
            found if found == code => Ok(()),
            found => Err(format!("`{line}` exited {found}:\n{}", self.last_output)),
        }
    }

    fn printed(&self, text: &str) -> Result<(), String> {
        let mut rest = self.last_output.as_str();
        let lines: Vec<&str> = text.lines().collect();
        for part in lines.split(|line| line.trim() == "...") {
            let part = part.join("\n");
            let missing = || format!("the command did not print\n{part}\nbut\n{rest}");
            rest = rest.split_once(&part).ok_or_else(missing)?.1;
        }
        Ok(())
    }
}

fn read_toml(text: &str) -> Result<(), String> {
    let source = || Source::new("sample.toml", text).unwrap();
    let read = match Registry::default().read(source()) {
        Err(error) if error.to_string().contains("this is a drill") => {
            DrillFile::read(source()).map(drop)
        }
        read => read.map(drop),
    };
    read.map_err(|error| error.to_string())
}

fn find_recipe(recipe: &str) -> Result<(), String> {
    let justfile = fs::read_to_string(repository("justfile")).unwrap();
    let mut names = justfile
        .lines()
        .flat_map(|line| line.split([' ', ':']).next());
    let found = names.find(|name| *name == recipe).map(drop);
    found.ok_or_else(|| format!("the justfile has no recipe `{recipe}`"))
}

fn is_included(page: &str) -> bool {
    let sources = ["crates", "tests"].map(|top| files_under(Path::new(&repository(top)), "rs"));
    sources.concat().iter().any(|path| {
        let source = fs::read_to_string(path).unwrap();
        let mut included = source.split("include_str!(").skip(1);
        included.any(|rest| {
            rest.split(')')
                .next()
                .unwrap()
                .contains(&format!("/{page}"))
        })
    })
}

fn files_under(directory: &Path, extension: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() && !path.ends_with("target") {
            files.extend(files_under(&path, extension));
        } else if path.extension().is_some_and(|found| found == extension) {
            files.push(path);
        }
    }
    files
}
