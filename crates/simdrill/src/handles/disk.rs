//! A node's disk: its async, fallible operations.

use std::future::pending;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::node::Node;
use super::timer::Sleep;
use crate::storage::{Answer, Operation, Place};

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

/// An operation that has been carried out, and takes its time. Dropping it before then cancels it.
struct Underway<'a, T> {
    node: &'a Node,
    /// Its number among the disk's operations.
    number: u64,
    time: u64,
    sleep: Sleep,
    /// None once it has been given, and for a dead node, whose sleep never ends.
    result: Option<io::Result<T>>,
}

impl Node {
    /// This node's disk.
    pub fn disk(&self) -> Disk {
        Disk(self.clone())
    }
}

impl Disk {
    /// The whole file, or `NotFound`.
    pub async fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        self.operate(Operation::Read, name, |read| read.unwrap_or_default().bytes)
            .await
    }

    /// The names of all files, sorted.
    pub async fn list(&self) -> io::Result<Vec<String>> {
        self.operate(Operation::List, "", |read| read.unwrap_or_default().names)
            .await
    }

    /// Replaces a file's contents, creating it if need be. As with `std::fs::write`, this is a
    /// truncation and then a write, and a crash can keep either without the other.
    pub async fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.operate(Operation::Write(Place::Whole, bytes), name, drop)
            .await
    }

    /// Writes in place, creating the file if need be. A gap before `offset` reads as zeros.
    pub async fn write_at(&self, name: &str, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.operate(Operation::Write(Place::At(offset), bytes), name, drop)
            .await
    }

    /// Writes at the end, creating the file if need be.
    pub async fn append(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.operate(Operation::Write(Place::End, bytes), name, drop)
            .await
    }

    /// Cuts a file, or pads it to `length` with zeros that take no room. It is `NotFound` if there is
    /// no such file.
    pub async fn truncate(&self, name: &str, length: u64) -> io::Result<()> {
        self.operate(Operation::Truncate(length), name, drop).await
    }

    /// Gives a file a new name in one step, replacing any file of that name.
    pub async fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.operate(Operation::Rename(to), from, drop).await
    }

    /// Removes a file, or is `NotFound`.
    pub async fn remove(&self, name: &str) -> io::Result<()> {
        self.operate(Operation::Remove, name, drop).await
    }

    /// Makes `name` durable as it was when the sync began: the file's bytes, and that it has this
    /// name, or that no file has. It promises nothing if it fails or is dropped before its end.
    ///
    /// One that fails may undo the file's unsynced writes, so write them again before the next.
    pub async fn sync(&self, name: &str) -> io::Result<()> {
        let node = self.0.index();
        let begun =
            (self.0.living()).map(|mut state| state.begin_operation(node, Operation::Sync, name));
        let Some(attempt) = &begun else {
            return pending().await;
        };
        self.0.sleep_for(attempt.trouble.time).await;
        let finished = self.0.living().map(|mut state| {
            state.finish_operation(attempt)?;
            Ok::<_, io::Error>(state.reach_sync(node))
        });
        // A fault that waits for this moment strikes before the node is told. A dead node never is.
        if finished.transpose()?.unwrap_or(true) {
            self.0.sleep_for(0).await;
        }
        Ok(())
    }

    fn operate<T>(
        &self,
        operation: Operation<'_>,
        name: &str,
        take: impl FnOnce(Answer) -> T,
    ) -> Underway<'_, T> {
        let (node, mut number, mut time, mut result) = (&self.0, 0, 0, None);
        if let Some(mut state) = node.living() {
            let attempt = state.begin_operation(node.index(), operation, name);
            (number, time) = (attempt.number, attempt.trouble.time);
            result = Some(state.finish_operation(&attempt).map(take));
        }
        let sleep = node.sleep_for(time);
        Underway {
            node,
            number,
            time,
            sleep,
            result,
        }
    }
}

impl<T: Unpin> Future for Underway<'_, T> {
    type Output = io::Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<T>> {
        ready!(Pin::new(&mut self.sleep).poll(context));
        self.result.take().map_or(Poll::Pending, Poll::Ready)
    }
}

impl<T> Drop for Underway<'_, T> {
    fn drop(&mut self) {
        if self.result.is_some()
            && let Some(mut state) = self.node.living()
        {
            (state.storage).cancel(self.node.index(), self.number, self.time);
        }
    }
}
