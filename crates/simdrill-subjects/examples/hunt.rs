//! Measures how often the bugs in the published crates are found, and how far they shrink.
//!
//! ```text
//! hunt [SUBJECT...]                  the table, from ten tries with 3 servers
//! hunt sweep SUBJECT SERVERS SEEDS   what becomes of the first SEEDS seeds
//! hunt show SUBJECT SERVERS SEED     the first failure from that seed on: its timeline and report
//! ```
//!
//! It uses one core. It exits with 1 if a bug is missed or keeps too many faults, if a shrunk failure
//! also fails in its control, or if a control does not pass.

#[path = "../../simdrill-protocols/examples/hunt/command.rs"]
mod command;
#[path = "../../simdrill-protocols/examples/suite/shrink.rs"]
mod shrink;
#[path = "../../simdrill-protocols/examples/suite/tries.rs"]
mod tries;
#[path = "../../simdrill-protocols/examples/suite/variant.rs"]
mod variant;

use std::process::ExitCode;

use command::number;
use simdrill::{Failure, Report, Sim, Sweep};
use simdrill_subjects::omnipaxos::{self, Published, WorkedAround};
use simdrill_subjects::raft::{self, Repeats};
use variant::Variant;

const USAGE: &str =
    "usage: hunt [SUBJECT...] | sweep SUBJECT SERVERS SEEDS | show SUBJECT SERVERS SEED";

struct Subject {
    name: &'static str,
    search: fn(&mut Sim, u64) -> Result<Report, Failure>,
    /// The subject without the bug. A control has none.
    control: Option<&'static Subject>,
    labels: &'static [&'static str],
}

const OMNIPAXOS_CONTROL: Subject = Subject {
    name: "omnipaxos-control",
    search: omnipaxos::search::<WorkedAround>,
    control: None,
    labels: omnipaxos::LABELS,
};

const RAFT_CONTROL: Subject = Subject {
    name: "raft-control",
    search: |sim, servers| raft::search(sim, servers, Repeats::Never),
    control: None,
    labels: raft::LABELS,
};

const SUBJECTS: &[Subject] = &[
    Subject {
        name: "omnipaxos",
        search: omnipaxos::search::<Published>,
        control: Some(&OMNIPAXOS_CONTROL),
        ..OMNIPAXOS_CONTROL
    },
    OMNIPAXOS_CONTROL,
    Subject {
        name: "raft",
        search: |sim, servers| raft::search(sim, servers, Repeats::Both),
        control: Some(&RAFT_CONTROL),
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
        [] => table(&["omnipaxos", "raft"])?,
        names => table(names)?,
    })
}

fn table(names: &[&str]) -> Result<bool, String> {
    let variants = names.iter().map(|name| match subject(name)? {
        Subject { control: None, .. } => Err(format!("{name} is a control; sweep it")),
        subject => Ok(subject.variant(3)),
    });
    Ok(shrink::table(&variants.collect::<Result<Vec<_>, _>>()?))
}

fn sweep(subject: &Subject, servers: u64, seeds: u64) -> bool {
    let sweep = Sweep::new(0..seeds).jobs(1).shrink_runs(0);
    let sweep = subject.labels.iter().copied().fold(sweep, Sweep::expect);
    let report = sweep.run(|sim| (subject.search)(sim, servers));
    println!("{report}");
    match subject.control {
        Some(_) => !report.failed().is_empty(),
        None => report.is_pass(),
    }
}

fn show(subject: &'static Subject, servers: u64, start: u64) -> bool {
    let finding = shrink::first_failure(&subject.variant(servers), start);
    match finding.as_ref().map(|finding| finding.failure()) {
        Some(failure) => println!("{}\n{failure}", failure.timeline()),
        None => println!("no run failed"),
    }
    finding.is_some() && subject.control.is_some()
}

impl Subject {
    fn variant(&'static self, servers: u64) -> Variant {
        Variant::new(self.name, move |sim, is_broken| {
            let subject = self.control.filter(|_| !is_broken).unwrap_or(self);
            (subject.search)(sim, servers)
        })
    }
}

fn subject(name: &str) -> Result<&'static Subject, String> {
    let found = (SUBJECTS.iter()).find(|subject| subject.name.eq_ignore_ascii_case(name));
    found.ok_or_else(|| {
        let names: Vec<_> = SUBJECTS.iter().map(|subject| subject.name).collect();
        format!("there is no subject {name:?}, only {}", names.join(", "))
    })
}

fn size(text: &str) -> Result<u64, String> {
    match number(text)? {
        servers @ 3..=9 => Ok(servers),
        _ => Err("a cluster has from 3 to 9 servers".to_owned()),
    }
}
