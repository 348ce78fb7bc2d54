//! A node's disk: its async, fallible operations.

use std::future::pending;
use std::io;
use std::time::Duration;

use super::node::Node;
use crate::storage::{Answer, Attempt, Operation, Place};

/// A node's files, which outlive its crashes. Made by [`Node::disk`].
///
/// What was [synced](Disk::sync) survives a crash. What was not is kept, lost or torn by the seed.
/// A write that is dropped before its end still lands, perhaps after a later one.
///
/// ```
/// # let mut sim = simdrill::Sim::new(1);
/// sim.client("a", async |node| {
///     let disk = node.disk();
///     disk.append("log", b"entry").await.unwrap();
///     disk.sync("log").await.unwrap();
///     assert_eq!(disk.read("log").await.unwrap(), b"entry");
/// });
/// # sim.run().unwrap();
/// ```
#[derive(Clone, Debug)]
pub struct Disk(Node);

/// An operation that is cancelled if this is dropped while it still holds it.
struct Underway<'a>(&'a Node, Option<Attempt<'a>>);

impl Node {
    /// This node's disk.
    pub fn disk(&self) -> Disk {
        Disk(self.clone())
    }
}

impl Disk {
    /// The whole file, or `NotFound`.
    pub async fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        Ok(self.operate(Operation::Read, name).await?.bytes)
    }

    /// The names of all files, sorted.
    pub async fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.operate(Operation::List, "").await?.names)
    }

    /// Replaces a file's contents, creating it if need be. As with `std::fs::write`, this is a
    /// truncation and then a write, and a crash can keep either without the other.
    pub async fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.change(Operation::Write(Place::Whole, bytes), name)
            .await
    }

    /// Writes in place, creating the file if need be. A gap before `offset` reads as zeros.
    pub async fn write_at(&self, name: &str, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.change(Operation::Write(Place::At(offset), bytes), name)
            .await
    }

    /// Writes at the end, creating the file if need be.
    pub async fn append(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.change(Operation::Write(Place::End, bytes), name).await
    }

    /// Cuts a file, or pads it to `length` with zeros that take no room. It is `NotFound` if there is
    /// no such file.
    pub async fn truncate(&self, name: &str, length: u64) -> io::Result<()> {
        self.change(Operation::Truncate(length), name).await
    }

    /// Gives a file a new name in one step, replacing any file of that name.
    pub async fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.change(Operation::Rename(to), from).await
    }

    /// Removes a file, or is `NotFound`.
    pub async fn remove(&self, name: &str) -> io::Result<()> {
        self.change(Operation::Remove, name).await
    }

    /// Makes `name` durable as it was when the sync began: the file's bytes, and that it has this
    /// name, or that no file has. It promises nothing if it fails or is dropped before its end.
    ///
    /// One that fails may undo the file's unsynced writes, so write them again before the next.
    pub async fn sync(&self, name: &str) -> io::Result<()> {
        let node = self.0.index();
        let begun =
            (self.0.living()).map(|mut state| state.begin_operation(node, Operation::Sync, name));
        let Some(attempt) = begun else {
            return pending().await;
        };
        self.0
            .sleep(Duration::from_nanos(attempt.trouble.time))
            .await;
        let finished = self.0.living().map(|mut state| {
            state.finish_operation(&attempt)?;
            Ok::<_, io::Error>(state.reach_sync(node))
        });
        // A fault that waits for this moment strikes before the node is told. A dead node never is.
        if finished.transpose()?.unwrap_or(true) {
            self.0.sleep(Duration::ZERO).await;
        }
        Ok(())
    }

    async fn change(&self, operation: Operation<'_>, name: &str) -> io::Result<()> {
        self.operate(operation, name).await.map(drop)
    }

    async fn operate(&self, operation: Operation<'_>, name: &str) -> io::Result<Answer> {
        let done = self.0.living().map(|mut state| {
            let attempt = state.begin_operation(self.0.index(), operation, name);
            (state.finish_operation(&attempt), attempt)
        });
        let Some((result, attempt)) = done else {
            return pending().await;
        };
        let time = Duration::from_nanos(attempt.trouble.time);
        let mut underway = Underway(&self.0, Some(attempt));
        self.0.sleep(time).await;
        underway.1 = None;
        result
    }
}

impl Drop for Underway<'_> {
    fn drop(&mut self) {
        if let Some(attempt) = &self.1
            && let Some(mut state) = self.0.living()
        {
            state.storage.cancel(attempt);
        }
    }
}
