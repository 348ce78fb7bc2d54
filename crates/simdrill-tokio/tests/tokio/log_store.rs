//! A small log store on stock files, with each of the classic storage bugs planted in it.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use simdrill::{Chaos, Failure, Fault, Profile, Report, Request, Sim, Sweep, Trigger, ms, secs};
use simdrill_tokio::{Seal, TokioNodes, call, serve};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use xxhash_rust::xxh3::xxh3_64;

const SECTOR: usize = 512;
const CHAOS: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq)]
enum Bug {
    /// It renames its log into place, and does not sync the directory.
    NoDirectorySync,
    /// It takes a record to be whole if its last bytes are a fixed marker.
    MarkerWithoutChecksum,
    /// It expects a record or zeros, and takes anything else for corruption.
    OnlyZerosEndTheLog,
    /// It tries a sync again until it succeeds.
    RetriedSync,
    /// It takes what it reads back to be durable.
    NoSyncOnRecovery,
    /// It takes a write that succeeded to have found room.
    NoRoomAtSync,
    /// It takes a file that it has padded to have room.
    NoRoomInHole,
    /// It gives up on a slow write, and puts the next record in its place.
    CancelledWrite,
}

/// The reply is false if the store gave up. It may or may not hold the entry then.
#[derive(Debug, Serialize, Deserialize)]
struct Append(u64);

impl Request for Append {
    const NAME: &str = "Append";
    type Reply = bool;
}

/// The reply is the entries that are in the file, and as they were written.
#[derive(Debug, Serialize, Deserialize)]
struct Scan;

impl Request for Scan {
    const NAME: &str = "Scan";
    type Reply = Vec<u64>;
}

struct Store {
    bug: Option<Bug>,
    file: Arc<File>,
    entries: Vec<u64>,
    end: u64,
}

impl Store {
    /// Writes the log anew, since what can be read need not be on the disk, even after a sync.
    async fn recover(bug: Option<Bug>) -> io::Result<Self> {
        let bytes = match tokio::fs::read("log").await {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        let records = parse(&bytes, bug);
        let whole = records.concat();
        if bytes.is_empty() || bug != Some(Bug::NoSyncOnRecovery) {
            tokio::fs::write("log.new", &whole).await?;
            File::open("log.new")?.sync_all()?;
            tokio::fs::rename("log.new", "log").await?;
            if bug != Some(Bug::NoDirectorySync) {
                File::open(".")?.sync_all()?;
            }
        }
        let file = File::options().write(true).open("log")?;
        if bug == Some(Bug::NoRoomInHole) {
            file.set_len(1 << 17)?;
        }
        Ok(Self {
            bug,
            file: Arc::new(file),
            entries: records.iter().map(|record| word(record, 0)).collect(),
            end: whole.len() as u64,
        })
    }

    async fn append(&mut self, entry: u64) -> bool {
        if self.entries.contains(&entry) {
            return true;
        }
        loop {
            let (file, record, end) = (self.file.clone(), record(entry, self.bug), self.end);
            let write = spawn_blocking(move || file.write_all_at(&record, end));
            let written = match self.bug {
                Some(Bug::CancelledWrite) => timeout(ms(30), write).await,
                _ => Ok(write.await),
            };
            let Ok(written) = written else { return false };
            if self.excuse(written.unwrap(), Bug::NoRoomInHole) && self.sync().await {
                break;
            }
            sleep(ms(10)).await;
        }
        self.entries.push(entry);
        self.end += size(entry) as u64;
        true
    }

    async fn sync(&self) -> bool {
        loop {
            let file = self.file.clone();
            let synced = spawn_blocking(move || file.sync_data()).await.unwrap();
            if synced.is_ok() || self.bug != Some(Bug::RetriedSync) {
                return self.excuse(synced, Bug::NoRoomAtSync);
            }
        }
    }

    /// Whether a call succeeded, or only found no room where this bug has ruled that out.
    fn excuse(&self, result: io::Result<()>, bug: Bug) -> bool {
        let is_excused = |error: io::Error| error.kind() == ErrorKind::StorageFull;
        result.map_or_else(
            |error| self.bug == Some(bug) && is_excused(error),
            |()| true,
        )
    }
}

fn size(entry: u64) -> usize {
    SECTOR * (3 + entry as usize % 3)
}

/// The entry and its checksum, filling, and a last word that vouches for them all.
fn record(entry: u64, bug: Option<Bug>) -> Vec<u8> {
    let head = entry.to_le_bytes();
    let mut record = [head, xxh3_64(&head).to_le_bytes()].concat();
    record.resize(size(entry) - 8, entry as u8);
    record.extend(last_word(&record, bug).to_le_bytes());
    record
}

fn last_word(before: &[u8], bug: Option<Bug>) -> u64 {
    match bug {
        Some(Bug::MarkerWithoutChecksum) => u64::from_le_bytes(*b"COMPLETE"),
        _ => xxh3_64(before),
    }
}

fn word(bytes: &[u8], offset: usize) -> u64 {
    u64::from_le_bytes(*bytes[offset..].first_chunk().unwrap())
}

/// The records up to the first that is not whole.
fn parse(mut bytes: &[u8], bug: Option<Bug>) -> Vec<&[u8]> {
    let mut records = Vec::new();
    while let Some(head) = bytes.first_chunk::<16>() {
        if word(head, 8) != xxh3_64(&head[..8]) {
            let is_end = bug != Some(Bug::OnlyZerosEndTheLog) || *head == [0; 16];
            assert!(is_end, "the log is corrupt");
            break;
        }
        let Some((record, rest)) = bytes.split_at_checked(size(word(head, 0))) else {
            break;
        };
        let (before, last) = record.split_at(record.len() - 8);
        if word(last, 0) != last_word(before, bug) {
            break;
        }
        records.push(record);
        bytes = rest;
    }
    records
}

/// A fault that hostile chaos does not draw, or not as often.
type Extra = fn(Duration) -> Fault;

const KILL: Extra = |at| {
    Fault::kill("store")
        .at(at)
        .after(Trigger::MidSync)
        .lasting(ms(5))
};
const ERRORS: Extra = |at| Fault::disk_errors("store", 0.2).at(at).lasting(CHAOS);
const FULL: Extra = |at| {
    Fault::full_disk("store")
        .at(at)
        .after(Trigger::MidSync)
        .lasting(ms(50))
};
const SLOW: Extra = |at| {
    Fault::slow_disk("store", ms(0), ms(100))
        .at(at)
        .lasting(CHAOS)
};

/// Every entry that was acknowledged must be there after hostile chaos, and the extra faults.
fn trial(sim: &mut Sim, bug: Option<Bug>, extras: &[Extra]) -> Result<Report, Failure> {
    sim.chaos(Chaos::new(Profile::Hostile, CHAOS));
    let rng = sim.rng("extra faults");
    for extra in extras {
        sim.inject(extra(ms(rng.below(400))).shrinkable());
    }
    sim.tokio_node("store", async move |_| {
        let store = loop {
            match Store::recover(bug).await {
                Ok(store) => break Arc::new(Mutex::new(store)),
                Err(_) => sleep(ms(10)).await,
            }
        };
        serve(move |Append(entry)| {
            let store = store.clone();
            async move { store.lock().await.append(entry).await }
        });
        serve(move |Scan| async move {
            let bytes = fs::read("log").unwrap();
            let is_sound = |found: &&[u8]| *found == record(word(found, 0), bug);
            let sound = parse(&bytes, bug).into_iter().filter(is_sound);
            sound.map(|record| word(record, 0)).collect()
        });
        std::future::pending().await
    });
    sim.tokio_client("client", async |node| {
        let (mut entry, mut acknowledged) = (1, Vec::new());
        // It goes on until it has had an answer after the chaos.
        loop {
            let Ok(is_stored) = call("store", &Append(entry), ms(40)).await else {
                continue;
            };
            acknowledged.extend(is_stored.then_some(entry));
            entry += 1;
            if node.now() > CHAOS + ms(50) {
                break;
            }
            sleep(ms(if is_stored { 20 } else { 0 })).await;
        }
        sleep(secs(1)).await;
        let found = loop {
            if let Ok(found) = call("store", &Scan, secs(1)).await {
                break found;
            }
        };
        acknowledged.retain(|entry| !found.contains(entry));
        assert_eq!(acknowledged, [0_u64; 0], "acknowledged entries are gone");
    });
    sim.run()
}

/// `sign` is what the timeline must show, so that the bug is known to be found for its own reason.
fn assert_found(bug: Bug, extras: &[Extra], sign: &str) {
    let sweep = Sweep::new(0..1_000).stop_at_failure();
    let report = Seal::new().run(&sweep, |sim| trial(sim, Some(bug), extras));
    let finding = report.finding().expect("some seed fails");
    let (failure, replay) = (finding.failure(), finding.replay());
    println!("seed {}: {:#?}", replay.seed(), replay.faults());
    let harms = ["acknowledged entries are gone", "the log is corrupt"];
    assert!(
        harms.iter().any(|harm| failure.message().contains(harm)),
        "{failure}"
    );
    assert!(finding.faults_after() <= 3, "{failure}");
    assert!(failure.timeline().to_string().contains(sign), "{failure}");
}

#[test]
fn a_rename_with_no_sync_of_its_directory_is_found() {
    assert_found(Bug::NoDirectorySync, &[], "rename of log.new to log lost");
}

#[test]
fn a_commit_marker_with_no_checksum_is_found() {
    assert_found(Bug::MarkerWithoutChecksum, &[], "sectors kept");
}

#[test]
fn recovery_that_expects_zeros_at_the_end_is_found() {
    assert_found(Bug::OnlyZerosEndTheLog, &[], "stale bytes");
}

#[test]
fn a_failed_sync_that_is_tried_again_is_found() {
    assert_found(Bug::RetriedSync, &[ERRORS], "giving up 1 write: I/O error");
}

#[test]
fn trusting_what_is_read_back_after_a_kill_is_found() {
    assert_found(Bug::NoSyncOnRecovery, &[KILL], "unsynced write");
}

#[test]
fn a_sync_that_finds_no_room_is_found() {
    assert_found(Bug::NoRoomAtSync, &[FULL], "giving up 1 write: No space");
}

#[test]
fn a_hole_that_finds_no_room_is_found() {
    assert_found(Bug::NoRoomInHole, &[FULL], "of log: No space");
}

#[test]
fn a_cancelled_write_that_lands_late_is_found() {
    assert_found(Bug::CancelledWrite, &[SLOW], "false");
}

#[test]
fn the_store_passes_with_no_bug_in_it() {
    let seeds = std::env::var("SEEDS").map_or(60, |seeds| seeds.parse().unwrap());
    let report = Seal::new().assert(&Sweep::new(0..seeds), |sim| {
        let extras = [KILL, [ERRORS, FULL, SLOW][sim.seed() as usize % 3]];
        trial(sim, None, &extras)
    });
    // In the others an extra fault met nothing, which makes them inconclusive.
    println!("{} of {seeds} seeds pass", report.passed());
}
