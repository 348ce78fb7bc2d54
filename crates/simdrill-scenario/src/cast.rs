//! The nodes that a workload will add, known before anything runs.

use crate::file::{Located, Problem};

/// The names of a workload's nodes.
#[derive(Clone, Debug)]
pub struct Cast {
    servers: Vec<String>,
    clients: Vec<String>,
}

impl Cast {
    /// Servers are added with `Sim::node`. Clients are added with `Sim::client`, and cannot crash.
    pub fn new(
        servers: impl IntoIterator<Item = impl Into<String>>,
        clients: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let mut servers: Vec<String> = servers.into_iter().map(Into::into).collect();
        let mut clients: Vec<String> = clients.into_iter().map(Into::into).collect();
        servers.sort_unstable();
        clients.sort_unstable();
        Self { servers, clients }
    }

    pub(crate) fn is_client(&self, name: &str) -> bool {
        holds(&self.clients, name)
    }

    /// The name as the simulation knows it.
    pub(crate) fn find<'a>(&self, written: &'a Located<String>) -> Result<&'a str, Problem> {
        let name = written.trim();
        if holds(&self.servers, name) || self.is_client(name) {
            return Ok(name);
        }
        Err(written.blame(Problem::unknown(
            "node",
            name,
            self.servers.iter().chain(&self.clients),
        )))
    }
}

fn holds(sorted: &[String], name: &str) -> bool {
    sorted
        .binary_search_by(|known| known.as_str().cmp(name))
        .is_ok()
}
