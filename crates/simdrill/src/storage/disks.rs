//! An operation from its start to its result, with the faults on it.
//!
//! An operation is visible to reads from its start. Only a sync waits for its end to take effect.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::rc::Rc;

use super::loss::Volume;
use super::operation::Operation;
use super::store::{Damage, Store, SyncPoint};
use crate::fault::spec::Harm;
use crate::kernel::hash::{below, mix, of_name};
use crate::kernel::time::Span;
use crate::trace::digest::Tag;
use crate::trace::event::What;
use crate::trace::recorder::Recorder;

const OPERATION_TIME: Span = Span {
    min: 10_000,
    max: 100_000,
};
const SYNC_TIME: Span = Span {
    min: 500_000,
    max: 5_000_000,
};
const FILE_BYTES_MAX: u64 = 1 << 30;

pub(crate) struct Disks {
    key: u64,
    /// Only the disks that have been used.
    stores: BTreeMap<u32, Store>,
    volumes: BTreeMap<u32, Rc<dyn Volume>>,
    /// When the last operation that has begun ends.
    busy_until: u64,
}

/// An operation that has begun, with what the faults do to it.
pub(crate) struct Attempt<'a> {
    node: u32,
    node_hash: u64,
    operation: Operation<'a>,
    name: &'a str,
    word: u64,
    file_length: u64,
    time: u64,
    /// With a random word, if it fails.
    failure: Option<u64>,
    is_full: bool,
    /// What it covers, if it is a sync.
    point: Option<SyncPoint>,
}

/// What an operation read.
#[derive(Default)]
pub(crate) struct Answer {
    pub(crate) bytes: Vec<u8>,
    pub(crate) names: Vec<String>,
}

impl Disks {
    pub(crate) fn new(key: u64) -> Self {
        Self {
            key,
            stores: BTreeMap::new(),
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

    pub(crate) fn begin<'a>(
        &mut self,
        node: u32,
        node_hash: u64,
        operation: Operation<'a>,
        name: &'a str,
    ) -> Attempt<'a> {
        let store = self.stores.entry(node).or_default();
        let word = mix(mix(self.key, node_hash), store.count_operation());
        let is_sync = matches!(operation, Operation::Sync);
        Attempt {
            node,
            node_hash,
            operation,
            name,
            word,
            file_length: if is_sync { 0 } else { store.len(name) },
            time: if is_sync { SYNC_TIME } else { OPERATION_TIME }.draw(word),
            failure: None,
            is_full: false,
            point: is_sync.then(|| store.begin_sync(name)),
        }
    }

    /// Carries an operation out, as far as its faults let it.
    pub(crate) fn finish(
        &mut self,
        attempt: &Attempt<'_>,
        now: u64,
        trace: &mut Recorder,
    ) -> io::Result<Answer> {
        let Attempt {
            node,
            operation,
            name,
            ..
        } = *attempt;
        let result = attempt.carry_out(self.stores.entry(node).or_default());
        let words = [
            attempt.node_hash,
            of_name(name),
            operation.hash(),
            result.is_err().into(),
        ];
        trace.digest.event(now, Tag::Disk, words);
        trace.record(now, Some(node), || match &result {
            Ok(_) => What::Disk(operation.describe(name)),
            Err(error) => What::Disk(format!("{}: {error}", operation.describe(name))),
        });
        result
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
        let own = self.stores.get_mut(&node).map(|store| store.crash(key));
        let attached = self.volumes.get(&node).map(|volume| volume.crash(key));
        let attached = attached.into_iter().flatten().map(|line| ([0; 2], line));
        for damage in own.into_iter().flatten().chain(attached) {
            note_damage(node, node_hash, damage, now, trace);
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
        let own = self
            .stores
            .get_mut(&node)
            .and_then(|store| store.corrupt(key));
        let damage = own.or_else(|| Some(([0; 2], self.volumes.get(&node)?.corrupt(key)?)));
        damage
            .map(|damage| note_damage(node, node_hash, damage, now, trace))
            .is_some()
    }
}

impl Attempt<'_> {
    /// Meets a fault whose draws come from `key`, and says whether it applies.
    pub(crate) fn suffer(&mut self, harm: Harm, key: u64) -> bool {
        let word = mix(key, self.word);
        match harm {
            Harm::SlowDisk(by) => self.time = self.time.saturating_add(by.draw(word)),
            Harm::DiskErrors(rate) => {
                self.failure = self.failure.or(rate.hits(word).then(|| mix(word, 1)));
            }
            Harm::FullDisk if self.reach() > self.file_length => self.is_full = true,
            _ => return false,
        }
        true
    }

    pub(crate) fn time(&self) -> u64 {
        self.time
    }

    pub(crate) fn failure(&self) -> Option<u64> {
        self.failure
    }

    pub(crate) fn is_full(&self) -> bool {
        self.is_full
    }

    fn reach(&self) -> u64 {
        self.operation.reach(self.file_length)
    }

    fn carry_out(&self, store: &mut Store) -> io::Result<Answer> {
        let (name, mut answer) = (self.name, Answer::default());
        if self.reach() > FILE_BYTES_MAX {
            let why = "a simulated file holds at most 1 GiB";
            return Err(io::Error::new(ErrorKind::FileTooLarge, why));
        }
        if self.is_full || self.failure.is_some() {
            if let Operation::Write(place, bytes) = self.operation {
                let written = match self.failure.filter(|_| !self.is_full) {
                    Some(word) => below(word, bytes.len() as u64 + 1),
                    None => (self.file_length).saturating_sub(place.offset(self.file_length)),
                };
                store.write(name, place, &bytes[..written as usize]);
            }
            return Err(if self.is_full {
                io::Error::new(ErrorKind::StorageFull, "the disk is full")
            } else {
                io::Error::other("simulated I/O error")
            });
        }
        match self.operation {
            Operation::Read => answer.bytes = store.read(name)?,
            Operation::List => answer.names = store.names(),
            Operation::Write(place, bytes) => store.write(name, place, bytes),
            Operation::Truncate(length) => store.resize(name, length as usize)?,
            Operation::Rename(to) => store.rename(name, Some(to))?,
            Operation::Remove => store.rename(name, None)?,
            Operation::Sync => store.finish_sync(self.point.as_ref().expect("a sync has a point")),
        }
        Ok(answer)
    }
}

fn note_damage(
    node: u32,
    node_hash: u64,
    ([what, how], line): Damage,
    now: u64,
    trace: &mut Recorder,
) {
    trace.digest.event(now, Tag::Disk, [node_hash, what, how]);
    trace.record(now, Some(node), || What::Disk(line));
}
