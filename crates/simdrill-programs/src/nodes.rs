//! Adds programs to a simulation.

use std::fmt;
use std::rc::Rc;

use simdrill::{Sim, Verdict, driver};
use simdrill_host::Names;

use crate::cluster::Cluster;
use crate::internal::{Cores, Environments};
use crate::linux::Site;
use crate::linux::boot;
use crate::output::Output;
use crate::paths::DISK;
use crate::program::Program;
use crate::setup::Setup;

/// Adds programs to a [`Sim`], beside its other nodes.
pub trait ProgramNodes {
    /// Adds a node that runs `program`. A server is started again on each restart, and keeps its disk.
    ///
    /// A program that cannot be started fails the run, with the reason.
    #[track_caller]
    fn program(&mut self, name: &str, program: impl Into<Program>) -> ProgramNode;

    /// What the programs of this run have in common.
    fn cluster(&self) -> Cluster;
}

/// Shows what a program has written, during its run or after it.
#[derive(Clone)]
pub struct ProgramNode {
    site: Rc<Site>,
    output: Rc<Output>,
}

impl ProgramNodes for Sim {
    fn program(&mut self, name: &str, program: impl Into<Program>) -> ProgramNode {
        let (mut program, control, cluster) = (program.into(), self.control(), self.cluster());
        let address = Names::of(&control).add(name);
        program.fill_in(&[
            ("{ip}", &address.to_string()),
            ("{dir}", DISK),
            ("{name}", name),
        ]);
        Environments::add(&control, &program);
        let (is_client, has_alarms) = (program.is_client, !program.fail_on.is_empty());
        if program.ready_port.is_some() && !is_client {
            cluster.expect(name);
        }
        let output = Rc::<Output>::default();
        let saved = output.clone();
        driver::attach_to_failure(&control, &format!("{name}.log"), move || saved.bytes());
        let site = Site::new(Setup {
            name: name.to_owned(),
            address,
            program,
            cores: Cores::of(&control, name),
            control,
            cluster,
            output: output.clone(),
        });
        if has_alarms {
            let site = site.clone();
            self.check("fail_on", move || {
                site.unfinished_alarm()
                    .map_or(Verdict::Holds, Verdict::Violated)
            });
        }
        let booted = site.clone();
        if is_client {
            self.client(name, async move |node| boot(booted, node).await);
        } else {
            self.node(name, async move |node| boot(booted.clone(), node).await);
        }
        ProgramNode { site, output }
    }

    fn cluster(&self) -> Cluster {
        Cluster::of(&self.control())
    }
}

impl Program {
    /// Says why it could not be started, as far as that shows without starting it.
    pub fn check(&self) -> Result<(), String> {
        let mut program = self.clone();
        program.fill_in(&[("{dir}", DISK)]);
        Site::check(&program)
    }
}

impl ProgramNode {
    /// Its standard output and error, from all its incarnations. Past 32 MiB, the start is dropped.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.output.bytes()).into_owned()
    }

    /// The end of a message about it: "; its last lines:" and those, or "; it printed nothing".
    pub fn last_lines(&self) -> String {
        self.output.last_lines()
    }

    /// A file on its disk as a program would read it now. A relative path starts at [`DISK`].
    pub fn file(&self, path: &str) -> Option<Vec<u8>> {
        self.site.file(path)
    }
}

impl fmt::Debug for ProgramNode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProgramNode").finish_non_exhaustive()
    }
}
