//! A file whose appends wait in a plain vector, until anything but an append or a sync happens to it.
//!
//! A log is appended to and synced over and over, and only a fault or a read needs its pages and
//! sectors. Whatever asks for those finds them as if each append had been carried out at once.

use super::change::Destination;
use super::file::{FileBytes, SyncPoint};

const WAITING_BYTES_MAX: usize = 1 << 20;
/// Room for the first few appends, which spares most logs their first doublings.
const WAITING_BYTES_FIRST: usize = 512;

#[derive(Default)]
pub(super) struct GrowingFile {
    /// While appends wait, it has no unsynced change of its own.
    file: FileBytes,
    appended: Vec<u8>,
    /// This much of that is durable. The rest, if any, is one write.
    synced: usize,
}

impl GrowingFile {
    pub(super) fn length(&self) -> u64 {
        self.file.length() + self.appended.len() as u64
    }

    pub(super) fn write(&mut self, offset: u64, bytes: &[u8], destination: Destination) {
        let can_wait = offset == self.length()
            && destination == Destination::Home
            && !self.has_unsynced_append()
            && self.file.is_settled()
            && self.appended.len() + bytes.len() <= WAITING_BYTES_MAX;
        if can_wait {
            if self.appended.is_empty() {
                self.appended.reserve(WAITING_BYTES_FIRST.max(bytes.len()));
            }
            self.appended.extend_from_slice(bytes);
        } else {
            self.whole().write(offset, bytes, destination);
        }
    }

    pub(super) fn begin_sync(&self) -> SyncPoint {
        (self.file.begin_sync(None)).with_more(self.has_unsynced_append().into())
    }

    /// False if a sync that failed meanwhile has given up writes.
    pub(super) fn finish_sync(&mut self, point: &SyncPoint) -> bool {
        if self.has_unsynced_append() && self.file.settle_next_change(point) {
            self.synced = self.appended.len();
            return true;
        }
        self.file.finish_sync(point)
    }

    /// The file with every append carried out.
    pub(super) fn whole(&mut self) -> &mut FileBytes {
        let appended = std::mem::take(&mut self.appended);
        let (synced, unsynced) = appended.split_at(std::mem::take(&mut self.synced));
        if !synced.is_empty() {
            self.file.append_settled(synced);
        }
        if !unsynced.is_empty() {
            (self.file).write(self.file.length(), unsynced, Destination::Home);
        }
        &mut self.file
    }

    fn has_unsynced_append(&self) -> bool {
        self.synced < self.appended.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::hash::{below, mix};

    #[test]
    fn it_behaves_as_a_file_that_carries_out_each_append_at_once() {
        let mut waits = 0;
        for seed in 0..400 {
            let mut words = (1..).map(|index| mix(seed << 32, index));
            let mut draw = |bound| below(words.next().unwrap(), bound);
            let (mut own, mut plain) = (GrowingFile::default(), FileBytes::default());
            let mut syncs = Vec::new();
            for step in 0..60 {
                let (bytes, word) = (vec![step + 1; draw(700) as usize], draw(u64::MAX));
                match draw(24) {
                    choice @ 0..8 => {
                        let (offset, destination) = match choice {
                            0 => (draw(plain.length() + 600), Destination::Home),
                            1 => (plain.length(), Destination::Elsewhere(word)),
                            _ => (plain.length(), Destination::Home),
                        };
                        own.write(offset, &bytes, destination);
                        plain.write(offset, &bytes, destination);
                    }
                    8..11 => syncs.push((own.begin_sync(), plain.begin_sync(None))),
                    choice @ 11..15 if !syncs.is_empty() => {
                        let (a, b) = syncs.remove(draw(syncs.len() as u64) as usize);
                        if choice == 11 {
                            assert_eq!(own.whole().fail_sync(&a, word), plain.fail_sync(&b, word));
                        } else {
                            assert_eq!(own.finish_sync(&a), plain.finish_sync(&b));
                        }
                    }
                    15 => {
                        syncs.clear();
                        assert_eq!(own.whole().crash("f", word), plain.crash("f", word));
                        assert_eq!(own.whole().read(0, usize::MAX), plain.read(0, usize::MAX));
                    }
                    _ => {
                        let (a, b) = (own.begin_sync(), plain.begin_sync(None));
                        assert_eq!(own.finish_sync(&a), plain.finish_sync(&b));
                    }
                }
                assert_eq!(own.length(), plain.length(), "seed {seed}");
                waits += u32::from(own.synced > 0);
            }
            assert_eq!(own.whole().read(0, usize::MAX), plain.read(0, usize::MAX));
            assert_eq!(own.whole().crash("f", seed), plain.crash("f", seed));
            assert_eq!(own.whole().read(0, usize::MAX), plain.read(0, usize::MAX));
        }
        assert!(waits > 2_000, "{waits}");
    }
}
