//! What a program's node keeps across its incarnations: its files, its command and its output.

use std::cell::Cell;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::Path;
use std::rc::Rc;

use regex_lite::Regex;
use simdrill::{Control, FailureKind, Node, driver};

use super::command::Command;
use super::fs::{Device, FileSystem, Inode, Kind, Volume};
use crate::cluster::{Cluster, HistoryLine};
use crate::internal::Cores;
use crate::output::{Lines, Output};
use crate::paths::DISK;
use crate::program::Program;
use crate::setup::Setup;

/// A longer line is cut in the timeline, and whole in the saved output.
const LOGGED_BYTES_MAX: usize = 2_000;

pub(crate) struct Site {
    name: String,
    pub(super) address: Ipv4Addr,
    pub(super) program: Program,
    pub(super) control: Control,
    pub(super) cluster: Cluster,
    pub(super) cores: Option<Cores>,
    pub(super) fs: Rc<FileSystem>,
    pub(super) standard_streams: [Rc<Inode>; 3],
    /// The error says why the program cannot be started.
    plan: Result<Plan, String>,
    pub(super) output: Rc<Output>,
    unfinished: [(Device, Lines); 3],
    has_booted: Cell<bool>,
}

struct Plan {
    command: Command,
    roles: Vec<(String, Regex)>,
    fail_on: Vec<Regex>,
}

impl Site {
    pub(crate) fn new(
        Setup {
            name,
            address,
            program,
            control,
            cluster,
            cores,
            output,
        }: Setup,
    ) -> Rc<Self> {
        let IpAddr::V4(address) = address else {
            unreachable!("nodes have IPv4 addresses")
        };
        let fs = Rc::new(FileSystem::new(&name));
        let device = |device| fs.create(Volume::Memory, Kind::Device(device), 0o666, 0);
        Rc::new(Self {
            cores,
            standard_streams: [Device::Null, Device::Output, Device::Errors].map(device),
            plan: Plan::new(&program, &fs),
            unfinished: [Device::Output, Device::Errors, Device::History]
                .map(|device| (device, Lines::default())),
            has_booted: Cell::new(false),
            name,
            address,
            program,
            control,
            cluster,
            fs,
            output,
        })
    }

    pub(crate) fn check(program: &Program) -> Result<(), String> {
        Plan::new(program, &FileSystem::new("node")).map(drop)
    }

    /// Gets ready for an incarnation. Nothing if the program cannot be started, which fails the run.
    pub(super) fn prepare(&self, node: &Node) -> Option<Command> {
        if !self.has_booted.replace(true) {
            driver::attach_volume(node, self.fs.tree.clone());
        }
        // A crash may have cut a line short, and it must not run into the next one.
        if let Some(message) = self.unfinished_alarm() {
            driver::fail(
                &self.control,
                FailureKind::Program,
                "unfinished line",
                message,
            );
        }
        for (_, lines) in &self.unfinished {
            lines.finish();
        }
        let plan = self.plan.as_ref().inspect_err(|reason| self.refuse(reason));
        plan.ok().map(|plan| plan.command.clone())
    }

    /// The failure, if a line that has not ended matches `fail_on`.
    pub(crate) fn unfinished_alarm(&self) -> Option<String> {
        let printed = self
            .unfinished
            .iter()
            .filter(|(device, _)| *device != Device::History);
        let lines: Vec<String> = printed
            .filter_map(|(_, lines)| lines.unfinished())
            .collect();
        let mut patterns = self.plan.as_ref().ok()?.fail_on.iter();
        let pattern = patterns.find(|pattern| lines.iter().any(|line| pattern.is_match(line)))?;
        Some(format!(
            "{} printed a line that matches {:?}{}",
            self.name,
            pattern.as_str(),
            self.output.last_lines()
        ))
    }

    pub(crate) fn file(&self, path: &str) -> Option<Vec<u8>> {
        let path = Path::new(DISK).join(path);
        let mut names = path.iter().skip(1);
        let inode = names.try_fold(self.fs.root.clone(), |parent, name| {
            self.fs.child(&parent, name.as_encoded_bytes()).ok()
        })?;
        inode.content()?.borrow().read(0, usize::MAX).ok()
    }

    /// Takes what a program has written to a device.
    pub(super) fn hear(&self, node: &Node, device: Device, bytes: &[u8]) {
        if matches!(device, Device::Output | Device::Errors) {
            self.output.keep(bytes);
        }
        let streams = self.unfinished.iter().filter(|(each, _)| *each == device);
        for line in streams.flat_map(|(_, lines)| lines.push(bytes)) {
            self.hear_line(node, device, line);
        }
    }

    pub(super) fn finish_lines(&self, node: &Node) {
        for (device, lines) in &self.unfinished {
            if let Some(line) = lines.finish() {
                self.hear_line(node, *device, line);
            }
        }
    }

    pub(super) fn note_listening(&self, node: &Node, address: SocketAddr) {
        if self.program.ready_port == Some(address.port()) && self.cluster.awaits(&self.name) {
            let reach = if address.ip().is_loopback() {
                ", which other nodes cannot reach"
            } else {
                ""
            };
            node.log(format_args!("listens on {address}{reach}"));
            self.cluster.note_ready(&self.name);
        }
    }

    /// Fails the run because the program could not even be started.
    pub(super) fn refuse(&self, reason: &str) {
        driver::fail(
            &self.control,
            FailureKind::Misuse,
            "start",
            format!("cannot start {}: {reason}", self.name),
        );
    }

    /// Fails the run for what the program did. `how` tells such failures apart when shrinking.
    pub(super) fn fail(&self, kind: FailureKind, how: &str, what: &str) {
        let site = format!("{}: {how}", self.program.command[0]);
        driver::fail(
            &self.control,
            kind,
            &site,
            format!("{} {what}{}", self.name, self.output.last_lines()),
        );
    }

    fn hear_line(&self, node: &Node, device: Device, line: String) {
        if device == Device::History {
            return self.cluster.note_history(HistoryLine {
                at: self.control.now(),
                node: self.name.clone(),
                text: line,
            });
        }
        let logged = &line[..line.floor_char_boundary(LOGGED_BYTES_MAX)];
        node.log(logged);
        driver::note_line(node, logged);
        let Ok(Plan { roles, fail_on, .. }) = &self.plan else {
            return;
        };
        if let Some((role, _)) = roles.iter().find(|(_, pattern)| pattern.is_match(&line)) {
            node.set_role(role);
        }
        if let Some(pattern) = fail_on.iter().find(|pattern| pattern.is_match(&line)) {
            self.fail(
                FailureKind::Program,
                pattern.as_str(),
                &format!("printed a line that matches {:?}", pattern.as_str()),
            );
        }
    }
}

impl Plan {
    fn new(program: &Program, tree: &FileSystem) -> Result<Self, String> {
        if program.is_client && (program.restarts || program.ready_port.is_some()) {
            return Err(
                "it is a client, and only a server can restart or have a port to wait for"
                    .to_owned(),
            );
        }
        let compile = |pattern: &String| {
            Regex::new(pattern)
                .map_err(|error| format!("{pattern:?} is no regular expression: {error}"))
        };
        let roles = program
            .roles
            .iter()
            .map(|(role, pattern)| Ok((role.clone(), compile(pattern)?)));
        Ok(Self {
            command: Command::prepare(program, tree)?,
            roles: roles.collect::<Result<_, String>>()?,
            fail_on: program
                .fail_on
                .iter()
                .map(compile)
                .collect::<Result<_, _>>()?,
        })
    }
}
