//! A file of the node's own: its bytes, and the real copy that it needs to be mapped or run.
//!
//! What a program stores into a mapping is seen only in that mirror, and becomes a change like any
//! other when the file is synced or crashes.

use std::any::Any;
use std::ops::Range;

use nix::errno::Errno;
use simdrill::driver::{Destination, FileBytes, PAGE, SyncPoint};

/// A real copy of a file, which a front end keeps.
pub trait Mirror: Any {
    fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<(), Errno>;
    fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), Errno>;
    fn resize(&self, length: u64) -> Result<(), Errno>;
    /// The first page from `offset` on that is not a hole.
    fn next_data(&self, offset: u64) -> Option<u64>;
}

pub struct Content {
    pub(super) bytes: FileBytes,
    mirror: Option<Box<dyn Mirror>>,
    pub is_mapped_writable: bool,
}

impl Content {
    pub fn new(is_on_disk: bool, bytes: &[u8]) -> Self {
        Self {
            bytes: FileBytes::new(is_on_disk, bytes),
            mirror: None,
            is_mapped_writable: false,
        }
    }

    pub fn read(&self, offset: u64, count: usize) -> Result<Vec<u8>, Errno> {
        let mut bytes = self.bytes.read(offset, count);
        if let Some(mirror) = self.mirror.as_ref().filter(|_| self.is_mapped_writable) {
            mirror.read(offset, &mut bytes)?;
        }
        Ok(bytes)
    }

    pub(super) fn write(
        &mut self,
        offset: u64,
        bytes: &[u8],
        to: Destination,
    ) -> Result<(), Errno> {
        if let Some(mirror) = &self.mirror {
            mirror.write(offset, bytes)?;
        }
        self.bytes.write(offset, bytes, to);
        Ok(())
    }

    pub fn resize(&mut self, length: u64) -> Result<(), Errno> {
        if length != self.bytes.length() {
            if let Some(mirror) = &self.mirror {
                mirror.resize(length)?;
            }
            self.bytes.resize(length);
        }
        Ok(())
    }

    pub fn mirror(&self) -> Option<&dyn Any> {
        self.mirror.as_deref().map(|mirror| mirror as &dyn Any)
    }

    /// Fills an empty mirror, and keeps it up to date until the next crash.
    pub fn set_mirror(&mut self, mirror: Box<dyn Mirror>) -> Result<(), Errno> {
        mirror.resize(self.bytes.length())?;
        for (offset, page) in self.bytes.pages() {
            mirror.write(offset, page)?;
        }
        self.bytes.pin();
        self.mirror = Some(mirror);
        Ok(())
    }

    pub(super) fn begin_sync(&mut self, range: Option<Range<u64>>) -> SyncPoint {
        self.absorb();
        self.bytes.begin_sync(range)
    }

    pub(super) fn crash(&mut self, name: &str, key: u64) -> Vec<String> {
        self.absorb();
        (self.mirror, self.is_mapped_writable) = (None, false);
        self.bytes.crash(name, key)
    }

    pub(super) fn corrupt(&mut self, name: &str, key: u64) -> Option<String> {
        self.absorb();
        let (offset, line) = self.bytes.corrupt(name, key);
        if let Some(mirror) = &self.mirror {
            mirror.write(offset, &self.bytes.read(offset, 1)).ok()?;
        }
        Some(line)
    }

    /// Turns each page that a program has changed through a mapping into a write.
    fn absorb(&mut self) {
        let Some(mirror) = self.mirror.as_ref().filter(|_| self.is_mapped_writable) else {
            return;
        };
        let mut next = 0;
        while let Some(offset) = mirror.next_data(next) {
            let known = self.bytes.read(offset, PAGE);
            let mut bytes = vec![0; known.len()];
            mirror
                .read(offset, &mut bytes)
                .expect("a mirror is as long as its file");
            if bytes != known {
                self.bytes.write(offset, &bytes, Destination::Home);
            }
            next = offset + PAGE as u64;
        }
    }
}
