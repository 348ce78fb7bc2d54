//! The description of a program: its command, its surroundings, and what its output means.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use simdrill::secs;

/// A program to run as a node. It is a server unless it is made a [`client`](Self::client).
///
/// `{name}`, `{ip}` and `{dir}` are filled in within its command, its environment and the text of its
/// files. Other braces stay as they are.
#[derive(Clone, Debug)]
pub struct Program {
    pub(crate) command: Vec<String>,
    pub(crate) environment: BTreeMap<String, String>,
    pub(crate) inherited: Vec<String>,
    pub(crate) files: Vec<(String, Contents)>,
    pub(crate) shares: Vec<(PathBuf, String)>,
    pub(crate) is_client: bool,
    pub(crate) ready_port: Option<u16>,
    pub(crate) ready_limit: Duration,
    pub(crate) roles: Vec<(String, String)>,
    pub(crate) fail_on: Vec<String>,
    pub(crate) restarts: bool,
    pub(crate) compute_limit: Duration,
}

#[derive(Clone, Debug)]
pub(crate) enum Contents {
    Text(String),
    Bytes(Vec<u8>),
}

impl Program {
    /// A command and its arguments. A command with no `/` is found on this process's `PATH`.
    pub fn new(command: impl IntoIterator<Item: Into<String>>) -> Self {
        Self {
            command: command.into_iter().map(Into::into).collect(),
            environment: BTreeMap::new(),
            inherited: Vec::new(),
            files: Vec::new(),
            shares: Vec::new(),
            is_client: false,
            ready_port: None,
            ready_limit: secs(120),
            roles: Vec::new(),
            fail_on: Vec::new(),
            restarts: false,
            compute_limit: secs(20),
        }
    }

    /// Makes it run once, when the servers are [ready](Self::ready). The run ends when all clients
    /// have exited, and an exit code other than 0 fails it.
    pub fn client(mut self) -> Self {
        self.is_client = true;
        self
    }

    /// Holds the clients back until this server has listened on `port`.
    pub fn ready(mut self, port: u16) -> Self {
        self.ready_port = Some(port);
        self
    }

    /// Sets how much virtual time the server may take to get ready. The default is two minutes.
    pub fn ready_within(mut self, limit: Duration) -> Self {
        self.ready_limit = limit;
        self
    }

    /// Sets a variable. The environment otherwise holds only `PATH`, `HOME`, `TMPDIR`, `LANG` and ours.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.environment.insert(name.into(), value.into());
        self
    }

    /// Passes on a variable of this process, if that is set.
    pub fn inherit(mut self, name: impl Into<String>) -> Self {
        self.inherited.push(name.into());
        self
    }

    /// Puts a file on its disk before its first boot, with its directories. One that starts with
    /// `#!` can be run. An absolute path outside the disk gives a read-only file there.
    pub fn file(mut self, path: impl Into<String>, text: impl Into<String>) -> Self {
        self.files.push((path.into(), Contents::Text(text.into())));
        self
    }

    /// Like [`file`](Self::file), with nothing filled in.
    pub fn binary_file(mut self, path: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        self.files
            .push((path.into(), Contents::Bytes(bytes.into())));
        self
    }

    /// Shows a file or directory of this machine at `path`, read-only. A program that knows it
    /// only by that path runs the same wherever it really is.
    pub fn share(mut self, real: impl Into<PathBuf>, path: impl Into<String>) -> Self {
        self.shares.push((real.into(), path.into()));
        self
    }

    /// Publishes `role` whenever a line of output matches the regular expression, so that faults
    /// can aim at `@role`.
    pub fn role(mut self, role: impl Into<String>, pattern: impl Into<String>) -> Self {
        self.roles.push((role.into(), pattern.into()));
        self
    }

    /// Fails the run if a line of output matches the regular expression.
    pub fn fail_on(mut self, pattern: impl Into<String>) -> Self {
        self.fail_on.push(pattern.into());
        self
    }

    /// Starts the server again a second after it exits, which would otherwise fail the run. The
    /// report warns of it, and a server that exits at once the first five times still fails.
    pub fn restart(mut self) -> Self {
        self.restarts = true;
        self
    }

    /// Sets how much real processor time a thread may use without a system call before the run is
    /// inconclusive. The default is 20 seconds.
    pub fn compute_limit(mut self, limit: Duration) -> Self {
        self.compute_limit = limit;
        self
    }

    pub(crate) fn fill_in(&mut self, values: &[(&str, &str)]) {
        let files = self
            .files
            .iter_mut()
            .filter_map(|(_, contents)| match contents {
                Contents::Text(text) => Some(text),
                Contents::Bytes(_) => None,
            });
        for text in self
            .command
            .iter_mut()
            .chain(self.environment.values_mut())
            .chain(files)
        {
            *text = values
                .iter()
                .fold(std::mem::take(text), |text, (key, value)| {
                    text.replace(key, value)
                });
        }
    }
}

impl<const N: usize> From<[&str; N]> for Program {
    fn from(command: [&str; N]) -> Self {
        Self::new(command)
    }
}
