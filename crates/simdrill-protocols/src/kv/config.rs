//! What the server and its clients are told.

use std::time::Duration;

use super::slips::Slip;
use crate::amount::Amount;

/// The name of the server.
pub const SERVER: &str = "server";

/// A client starts one operation in each such stretch of time, or sooner if it has fallen behind.
pub const PACE: Duration = Duration::from_millis(50);

/// The size of the cluster and of its work.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Config {
    /// How many clients there are.
    pub clients: u32,
    /// How many operations each issues, before it reads every key one last time.
    pub operations: Amount,
    /// How long a first attempt waits. Each retry waits twice as long, up to 16 times this.
    pub timeout: Duration,
    /// A mistake to plant in the server.
    pub bug: Option<Bug>,
    pub(crate) slip: Option<Slip>,
}

/// A mistake that real stores have made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Bug {
    /// The server applies a write again when it arrives again.
    NoDedup,
    /// The server recovers its data after a crash, but not which writes it has applied.
    DedupNotDurable,
}

impl Default for Config {
    /// Three clients with 50 operations each, a timeout of 100 ms and no bug.
    fn default() -> Self {
        Self {
            clients: 3,
            operations: Amount::Count(50),
            timeout: Duration::from_millis(100),
            bug: None,
            slip: None,
        }
    }
}

impl Config {
    /// The clients' names: `client-1` and so on.
    pub fn client_names(&self) -> impl Iterator<Item = String> {
        (1..=self.clients).map(|number| format!("client-{number}"))
    }
}
