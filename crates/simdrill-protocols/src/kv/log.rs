//! The server's write-ahead log: checksummed records, replaced by a snapshot when it grows long.
//!
//! Invariants: a record is synced before `append` returns, and one record at most is ever unsynced,
//! so a crash can tear only the last. A disk error is retried until it goes away, and always
//! from before the sync, since one that fails gives up what was written.

use std::cell::RefCell;
use std::io::{self, ErrorKind};

use simdrill::{Node, ms};
use xxhash_rust::xxh3::xxh3_64;

use super::store::{Change, Store};
use crate::encoding::encode_into;

const FILE: &str = "log";
const FILE_NEXT: &str = "log.next";
const RECORDS_MAX: usize = 32;
const RECORD_BYTES_USUAL: usize = 64;

pub(super) struct Log {
    node: Node,
    length: u64,
    records: usize,
}

impl Log {
    /// Reads the log back, cuts off a torn end, and makes the rest durable.
    pub(super) async fn recover(node: Node) -> (Self, Store) {
        let disk = node.disk();
        let (store, length, records) = retry(&node, async || {
            let bytes = or_absent(disk.read(FILE).await)?;
            let (mut store, mut records, mut rest) = (Store::default(), 0, bytes.as_slice());
            while let Some((change, after)) = decode(rest) {
                store.apply(change);
                records += 1;
                rest = after;
            }
            let length = (bytes.len() - rest.len()) as u64;
            if !rest.is_empty() {
                node.sometimes("a torn record is cut off");
                disk.truncate(FILE, length).await?;
            }
            // A kill leaves a record readable that was never synced.
            if !bytes.is_empty() {
                disk.sync(FILE).await?;
            }
            Ok((store, length, records))
        })
        .await;
        let log = Self {
            node,
            length,
            records,
        };
        (log, store)
    }

    pub(super) async fn append(&mut self, change: &Change) {
        let (disk, record) = (self.node.disk(), encode(change, RECORD_BYTES_USUAL));
        // Writing at an offset makes a retry cover whatever a failed attempt left behind.
        retry(&self.node, async || {
            disk.write_at(FILE, self.length, &record).await?;
            disk.sync(FILE).await
        })
        .await;
        self.length += record.len() as u64;
        self.records += 1;
    }

    pub(super) fn is_long(&self) -> bool {
        self.records >= RECORDS_MAX
    }

    /// Replaces every record by one snapshot. A crash leaves either the old log or the new one.
    pub(super) async fn compact(&mut self, store: &RefCell<Store>) {
        // Lent to the record and taken back, since a copy costs more than the encoding.
        let snapshot = Change::Snapshot(store.take());
        let (disk, record) = (self.node.disk(), encode(&snapshot, self.length as usize));
        store.borrow_mut().apply(snapshot);
        retry(&self.node, async || {
            disk.write(FILE_NEXT, &record).await?;
            disk.sync(FILE_NEXT).await?;
            disk.rename(FILE_NEXT, FILE).await
        })
        .await;
        retry(&self.node, async || disk.sync(FILE).await).await;
        (self.length, self.records) = (record.len() as u64, 1);
        self.node.sometimes("the log is compacted");
    }
}

async fn retry<T>(node: &Node, attempt: impl AsyncFn() -> io::Result<T>) -> T {
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(_) => node.sleep(ms(20)).await,
        }
    }
}

fn or_absent(read: io::Result<Vec<u8>>) -> io::Result<Vec<u8>> {
    match read {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        read => read,
    }
}

/// The checksum, the length of the body and the body, which is expected to fit in `room` bytes.
fn encode(change: &Change, room: usize) -> Vec<u8> {
    let mut record = Vec::with_capacity(room);
    encode_into(&mut record, change);
    let (checksum, length) = (xxh3_64(&record), record.len());
    encode_into(&mut record, &(checksum.to_le_bytes(), length));
    let header = record.len() - length;
    record.rotate_right(header);
    record
}

fn decode(bytes: &[u8]) -> Option<(Change, &[u8])> {
    let ((checksum, body), rest) = postcard::take_from_bytes::<([u8; 8], &[u8])>(bytes).ok()?;
    let is_whole = checksum == xxh3_64(body).to_le_bytes();
    Some((is_whole.then(|| postcard::from_bytes(body).ok())??, rest))
}
