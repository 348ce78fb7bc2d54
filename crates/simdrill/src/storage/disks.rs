//! An operation from its start to its result, with the faults on it.
//!
//! An operation is visible to reads from its start. Only a sync, and a write that is cancelled, wait
//! for their end to take effect.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::rc::Rc;

use super::loss::Volume;
use super::operation::Operation;
use super::store::{NameSync, Store};
use super::trouble::{DiskAccess, DiskTrouble};
use crate::kernel::hash::{mix, of_name};
use crate::trace::digest::Tag;
use crate::trace::event::What;
use crate::trace::recorder::Recorder;
use crate::trace::text::counted;

const FILE_BYTES_MAX: u64 = 1 << 30;

pub(crate) struct Disks {
    key: u64,
    /// By node. Only the disks that have been used take room.
    stores: Vec<Option<Box<Store>>>,
    volumes: BTreeMap<u32, Rc<dyn Volume>>,
    /// When the last operation that has begun ends.
    busy_until: u64,
}

/// An operation that has begun, with what the faults do to it.
pub(crate) struct Attempt<'a> {
    pub(crate) node: u32,
    pub(crate) trouble: DiskTrouble,
    operation: Operation<'a>,
    name: &'a str,
    /// Its number among the disk's operations.
    pub(crate) number: u64,
    /// What it covers, if it is a sync.
    sync: Option<NameSync>,
}

/// What an operation read, if anything.
pub(crate) type Answer = Option<Box<Found>>;

#[derive(Default)]
pub(crate) struct Found {
    pub(crate) bytes: Vec<u8>,
    pub(crate) names: Vec<String>,
}

impl Disks {
    pub(crate) fn new(key: u64) -> Self {
        Self {
            key,
            stores: Vec::new(),
            volumes: BTreeMap::new(),
            busy_until: 0,
        }
    }

    pub(crate) fn attach(&mut self, node: u32, volume: Rc<dyn Volume>) {
        self.volumes.insert(node, volume);
    }

    pub(crate) fn keep_busy(&mut self, until: u64) {
        self.busy_until = self.busy_until.max(until);
    }

    pub(crate) fn is_busy(&self, now: u64) -> bool {
        now < self.busy_until
    }

    /// Counts an operation, and draws what it meets on a healthy disk.
    #[inline(always)]
    pub(crate) fn draw(&mut self, node: u32, node_hash: u64, access: DiskAccess) -> DiskTrouble {
        let number = self.store(node).count_operation();
        DiskTrouble::new(access, mix(mix(self.key, node_hash), number))
    }

    /// Begins the operation that was drawn last.
    #[inline(always)]
    pub(crate) fn begin<'a>(
        &mut self,
        node: u32,
        operation: Operation<'a>,
        name: &'a str,
        trouble: DiskTrouble,
    ) -> Attempt<'a> {
        let store = self.store(node);
        Attempt {
            node,
            trouble,
            operation,
            name,
            number: store.operations(),
            sync: matches!(operation, Operation::Sync).then(|| store.begin_sync(name)),
        }
    }

    /// Whether a full disk would fail it.
    pub(crate) fn needs_room(&mut self, attempt: &Attempt<'_>) -> bool {
        match attempt.operation {
            Operation::Write(place, bytes) => {
                let count = bytes.len() as u64;
                self.store(attempt.node).room(attempt.name, place, count) < count
            }
            _ => attempt.sync.as_ref().is_some_and(NameSync::needs_room),
        }
    }

    /// Carries an operation out, as far as its faults let it.
    #[inline(always)]
    pub(crate) fn finish(
        &mut self,
        attempt: &Attempt<'_>,
        is_full: bool,
        node_hash: u64,
        now: u64,
        trace: &mut Recorder,
    ) -> io::Result<Answer> {
        let (operation, name) = (&attempt.operation, attempt.name);
        let result = attempt.carry_out(self.store(attempt.node), is_full, now);
        let words = [
            node_hash,
            of_name(name),
            operation.hash(),
            result.is_err().into(),
        ];
        trace.digest.event(now, Tag::Disk, words);
        trace.record(now, Some(attempt.node), || {
            What::Disk(match &result {
                Ok(_) => operation.describe(name) + attempt.trouble.destination.remark(),
                Err(error) => format!("{}: {error}", operation.describe(name)),
            })
        });
        result
    }

    /// Lets a write that nothing has seen yet take effect only at its end.
    pub(crate) fn cancel(&mut self, node: u32, number: u64, time: u64) {
        self.store(node).postpone(number, time);
    }

    /// Lets the writes that are due by `until` take effect.
    #[inline]
    pub(crate) fn land(&mut self, node: u32, until: u64, now: u64, trace: &mut Recorder) {
        if let Some(store) = self.used_store(node).filter(|store| store.has_flights()) {
            store.land(until, |line| {
                _ = trace.record(now, Some(node), || What::Disk(line))
            });
        }
    }

    /// Settles what was not synced when the node's boot of this number ended.
    pub(crate) fn crash(
        &mut self,
        node: u32,
        node_hash: u64,
        boots: u32,
        now: u64,
        trace: &mut Recorder,
    ) {
        let key = mix(mix(self.key ^ 1, node_hash), boots.into());
        let own = self.used_store(node).map(|store| store.crash(key));
        let attached = self.volumes.get(&node).map(|volume| volume.crash(key));
        for line in own.into_iter().chain(attached).flatten() {
            note_damage(node, node_hash, line, now, trace);
        }
    }

    /// Flips one bit of synced data. False if there was none.
    pub(crate) fn corrupt(
        &mut self,
        node: u32,
        node_hash: u64,
        key: u64,
        now: u64,
        trace: &mut Recorder,
    ) -> bool {
        let key = mix(key, node_hash);
        let own = self.used_store(node).and_then(|store| store.corrupt(key));
        own.or_else(|| self.volumes.get(&node)?.corrupt(key))
            .map(|line| note_damage(node, node_hash, line, now, trace))
            .is_some()
    }

    #[inline(always)]
    fn store(&mut self, node: u32) -> &mut Store {
        if self.stores.len() <= node as usize {
            self.stores.resize_with(node as usize + 1, || None);
        }
        self.stores[node as usize].get_or_insert_default()
    }

    #[inline]
    fn used_store(&mut self, node: u32) -> Option<&mut Store> {
        self.stores.get_mut(node as usize)?.as_deref_mut()
    }
}

impl Attempt<'_> {
    #[inline(always)]
    fn carry_out(&self, store: &mut Store, is_full: bool, now: u64) -> io::Result<Answer> {
        let (name, trouble, mut answer) = (self.name, &self.trouble, Answer::None);
        if self.operation.reach(|| store.len(name)) > FILE_BYTES_MAX {
            let why = "a simulated file holds at most 1 GiB";
            return Err(io::Error::new(ErrorKind::FileTooLarge, why));
        }
        let mut fails = is_full || trouble.failure.is_some();
        let mut dropped = 0;
        match (&self.operation, &self.sync) {
            (&Operation::Write(place, bytes), _) => {
                let count = bytes.len() as u64;
                let written = if is_full {
                    store.room(name, place, count)
                } else {
                    trouble.bytes_written(count)
                };
                let bytes = &bytes[..written as usize];
                store.write(name, place, bytes, trouble.destination, now);
            }
            (_, Some(sync)) if fails => dropped = sync.fail(trouble.word),
            (_, Some(sync)) => fails = !store.finish_sync(sync),
            _ if fails => {}
            (Operation::Read, _) => answer.get_or_insert_default().bytes = store.read(name)?,
            (Operation::List, _) => answer.get_or_insert_default().names = store.names(),
            (&Operation::Truncate(length), _) => store.resize(name, length)?,
            (Operation::Rename(to), _) => store.rename(name, Some(to))?,
            (Operation::Remove, _) => store.rename(name, None)?,
            (Operation::Sync, None) => unreachable!("a sync knows what it covers"),
        }
        if !fails {
            return Ok(answer);
        }
        let (kind, why) = if is_full {
            (ErrorKind::StorageFull, "the disk is full")
        } else {
            (ErrorKind::Other, "simulated I/O error")
        };
        Err(match dropped {
            0 => io::Error::new(kind, why),
            _ => io::Error::new(
                kind,
                format!("{why}; {} given up", counted(dropped, "write")),
            ),
        })
    }
}

fn note_damage(node: u32, node_hash: u64, line: String, now: u64, trace: &mut Recorder) {
    let words = [node_hash, of_name(&line)];
    trace.digest.event(now, Tag::Disk, words);
    trace.record(now, Some(node), || What::Disk(line));
}
