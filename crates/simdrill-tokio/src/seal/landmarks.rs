//! Private parts of std and tokio that a node's threads need, found in the executable's symbols.

use std::error::Error;
use std::fs::File;
use std::ptr;
use std::sync::LazyLock;

use elf::abi::STT_TLS;
use elf::endian::NativeEndian;
use serde::{Deserialize, Serialize};

use super::caches;
use crate::thread::identity;

/// Parts of names, as both of Rust's manglings spell them.
const THREAD_ID: &str = "3std6thread7current2id2ID";

/// Read once in the test's process, which tells its servers.
pub(super) static LANDMARKS: LazyLock<Landmarks> = LazyLock::new(|| {
    read().unwrap_or_else(|error| panic!("a sealed test needs its own symbols, but {error}"))
});

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Landmarks {
    /// In thread-local storage.
    thread_id: usize,
}

impl Landmarks {
    /// # Safety
    /// They are this executable's, and this is the simulation's thread.
    pub(super) unsafe fn settle(&self) {
        let [_, storage] = caches::bases();
        // SAFETY: promised by the caller.
        unsafe { identity::locate(ptr::with_exposed_provenance_mut(storage + self.thread_id)) };
    }
}

fn read() -> Result<Landmarks, Box<dyn Error>> {
    let mut file = elf::ElfStream::<NativeEndian, _>::open_stream(File::open("/proc/self/exe")?)?;
    let (symbols, names) = file.symbol_table()?.ok_or("it was stripped")?;
    let thread_id = symbols.iter().find(|symbol| {
        let name = || names.get(symbol.st_name as usize).unwrap_or_default();
        symbol.st_symtype() == STT_TLS && symbol.st_size == 8 && name().contains(THREAD_ID)
    });
    let thread_id = thread_id.ok_or("std's thread id is not among them")?;
    Ok(Landmarks {
        thread_id: thread_id.st_value as usize,
    })
}
