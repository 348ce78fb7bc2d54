//! Measures how soon the general search finds the bugs in the published crates.
//!
//! ```text
//! hunt [SUBJECT...]                  the table, from 10 starting seeds
//! hunt sweep SUBJECT SERVERS SEEDS   what becomes of the first SEEDS seeds
//! hunt show SUBJECT SERVERS SEED     the first failure from that seed on: its timeline and report
//! ```
//!
//! It uses one core. It exits with 1 if a bug is missed, if a shrunk failure also fails in its
//! control, or if a control does not pass.

#[path = "../../simdrill-protocols/examples/hunt/command.rs"]
mod command;
#[path = "../../simdrill-protocols/examples/hunt/measure.rs"]
mod measure;

use std::process::ExitCode;

use command::number;
use simdrill::{Failure, Report, Sim, Sweep};
use simdrill_subjects::omnipaxos::{self, Published, WorkedAround};
use simdrill_subjects::raft::{self, Repeats};

const SEEDS_MAX: u64 = 10_000;
const USAGE: &str =
    "usage: hunt [SUBJECT...] | sweep SUBJECT SERVERS SEEDS | show SUBJECT SERVERS SEED";

struct Subject {
    name: &'static str,
    search: fn(&mut Sim, u64) -> Result<Report, Failure>,
    /// The subject without the bug. A control has none.
    control: Option<&'static Subject>,
    /// The cluster sizes that have a row in the table.
    sizes: &'static [u64],
    labels: &'static [&'static str],
}

const OMNIPAXOS_CONTROL: Subject = Subject {
    name: "omnipaxos-control",
    search: omnipaxos::search::<WorkedAround>,
    control: None,
    sizes: &[],
    labels: omnipaxos::LABELS,
};

const RAFT_CONTROL: Subject = Subject {
    name: "raft-control",
    search: |sim, servers| raft::search(sim, servers, Repeats::Never),
    control: None,
    sizes: &[],
    labels: raft::LABELS,
};

const RAFT_PLAIN_CONTROL: Subject = Subject {
    name: "raft-plain-control",
    search: |sim, servers| raft::search_without_bursts(sim, servers, Repeats::Never),
    ..RAFT_CONTROL
};

const SUBJECTS: &[Subject] = &[
    Subject {
        name: "omnipaxos",
        search: omnipaxos::search::<Published>,
        control: Some(&OMNIPAXOS_CONTROL),
        sizes: &[3, 5],
        ..OMNIPAXOS_CONTROL
    },
    OMNIPAXOS_CONTROL,
    Subject {
        name: "raft",
        search: |sim, servers| raft::search(sim, servers, Repeats::Both),
        control: Some(&RAFT_CONTROL),
        sizes: &[3],
        ..RAFT_CONTROL
    },
    Subject {
        name: "raft-plain",
        search: |sim, servers| raft::search_without_bursts(sim, servers, Repeats::Both),
        control: Some(&RAFT_PLAIN_CONTROL),
        ..RAFT_CONTROL
    },
    Subject {
        name: "raft-copies",
        search: |sim, servers| raft::search(sim, servers, Repeats::Copies),
        control: Some(&RAFT_CONTROL),
        ..RAFT_CONTROL
    },
    Subject {
        name: "raft-retries",
        search: |sim, servers| raft::search(sim, servers, Repeats::Retries),
        control: Some(&RAFT_CONTROL),
        ..RAFT_CONTROL
    },
    RAFT_CONTROL,
];

fn main() -> ExitCode {
    command::main(run, USAGE)
}

fn run(args: &[&str]) -> Result<bool, String> {
    Ok(match args {
        ["sweep", name, servers, seeds] => sweep(subject(name)?, size(servers)?, number(seeds)?),
        ["show", name, servers, seed] => show(subject(name)?, size(servers)?, number(seed)?),
        [verb @ ("sweep" | "show"), ..] => return Err(format!("{verb} takes three arguments")),
        [] => table(SUBJECTS),
        names => table(
            names
                .iter()
                .copied()
                .map(tabled)
                .collect::<Result<Vec<_>, _>>()?,
        ),
    })
}

fn table<'a>(subjects: impl IntoIterator<Item = &'a Subject>) -> bool {
    measure::print_heading();
    let mut is_good = true;
    for subject in subjects {
        let Some(control) = subject.control else {
            continue;
        };
        for &servers in subject.sizes {
            let (broken, fixed) = (subject.test(servers), control.test(servers));
            is_good &= measure::print_row(subject.name, servers as usize, SEEDS_MAX, broken, fixed);
        }
    }
    is_good
}

fn sweep(subject: &Subject, servers: u64, seeds: u64) -> bool {
    let sweep = Sweep::new(0..seeds).jobs(1).shrink_runs(0);
    let sweep = subject.labels.iter().copied().fold(sweep, Sweep::expect);
    let report = sweep.run(subject.test(servers));
    println!("{report}");
    match subject.control {
        Some(_) => !report.failed().is_empty(),
        None => report.is_pass(),
    }
}

fn show(subject: &Subject, servers: u64, start: u64) -> bool {
    let sweep = Sweep::new(start..start.saturating_add(SEEDS_MAX)).jobs(1);
    let report = (sweep.name(subject.name).stop_at_failure()).run(subject.test(servers));
    match report.finding().map(|finding| finding.failure()) {
        Some(failure) => println!("{}\n{failure}", failure.timeline()),
        None => println!("{report}"),
    }
    report.finding().is_some() && subject.control.is_some()
}

impl Subject {
    fn test(&self, servers: u64) -> impl measure::Test {
        move |sim: &mut Sim| (self.search)(sim, servers)
    }
}

fn subject(name: &str) -> Result<&'static Subject, String> {
    let found = (SUBJECTS.iter()).find(|subject| subject.name.eq_ignore_ascii_case(name));
    found.ok_or_else(|| {
        let names: Vec<_> = SUBJECTS.iter().map(|subject| subject.name).collect();
        format!("there is no subject {name:?}, only {}", names.join(", "))
    })
}

fn tabled(name: &str) -> Result<&'static Subject, String> {
    match subject(name)? {
        Subject { sizes: [], .. } => Err(format!("{name} has no row in the table; sweep it")),
        subject => Ok(subject),
    }
}

fn size(text: &str) -> Result<u64, String> {
    match number(text)? {
        servers @ 3..=9 => Ok(servers),
        _ => Err("a cluster has from 3 to 9 servers".to_owned()),
    }
}
