//! What the test's process, a server and a fork say to each other, and how it is framed.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::landmarks::Landmarks;
use super::variables::Variable;

/// Set in a server to the id of the process that started it.
pub(super) const SERVER_VARIABLE: &str = "SIMDRILL_TOKIO_SERVER";

/// A run's result, or why there is none.
pub(super) type Outcome = Result<Vec<u8>, String>;

/// The outcomes of each job in one sweep or replay, in the order in which they came.
pub(super) type Outcomes = BTreeMap<Vec<u8>, VecDeque<Outcome>>;

/// The first message to a server. It answers with `()` once it has reached the sweep.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Briefing {
    /// Where the sweep to serve is called.
    pub(super) place: String,
    /// The test's earlier sweeps, which the server passes through without running them again.
    pub(super) earlier: Vec<Outcomes>,
    pub(super) variables: Vec<Variable>,
    pub(super) landmarks: Landmarks,
}

/// A fork's only message.
#[derive(Serialize, Deserialize)]
pub(super) struct Ending {
    pub(super) result: Vec<u8>,
    /// How many its nodes started.
    pub(super) threads: usize,
}

/// A server's answer to a job.
#[derive(Serialize, Deserialize)]
pub(super) struct Answer {
    pub(super) outcome: Outcome,
    pub(super) printed: String,
}

pub(super) fn write(mut stream: impl Write, message: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_allocvec(message).map_err(io::Error::other)?;
    stream.write_all(&[&bytes.len().to_le_bytes(), &bytes[..]].concat())
}

pub(super) fn read<T: DeserializeOwned>(mut stream: impl Read) -> io::Result<T> {
    let mut length = [0; size_of::<usize>()];
    stream.read_exact(&mut length)?;
    let mut bytes = vec![0; usize::from_le_bytes(length)];
    stream.read_exact(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}
