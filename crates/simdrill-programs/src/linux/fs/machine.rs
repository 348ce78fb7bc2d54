//! The machine's files, which come into the tree as they are looked up.

use std::ffi::OsStr;
use std::fs::{self, FileType, Metadata};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use simdrill_host::files::layout::number;
use simdrill_host::files::{Directory, Inode, Kind, Name, Source, Volume};

/// Where simdrill saves what it finds, often beside a script. Python lists that folder, so the first
/// failure that was saved there would change the run that replays it.
const OWN_RESULTS: &str = "simdrill-out";

/// The entry `name` of the machine's directory `real`, which is `directory` in the tree.
pub(super) fn look_up(directory: &Rc<Inode>, real: &Path, name: &[u8]) -> Option<Rc<Inode>> {
    let path = real.join(OsStr::from_bytes(name));
    let metadata = fs::symlink_metadata(&path).ok()?;
    let inode = inode(&directory.path_of(name), path, &metadata)?;
    directory.attach(name, &inode);
    Some(inode)
}

/// Nothing for a device, pipe or socket, since those lead out of the simulation.
pub(super) fn inode(seen_at: &[u8], path: PathBuf, metadata: &Metadata) -> Option<Rc<Inode>> {
    // Python and Java check their caches against the time of a file, so that stays the real one.
    // What is shared under another path must look the same in every copy of it.
    let has_time = metadata.is_file() && path.as_os_str().as_bytes() == seen_at;
    let modified = if has_time {
        metadata.mtime().max(0) as u64
    } else {
        0
    };
    let kind = match format(metadata.file_type())? {
        libc::S_IFDIR => Kind::Directory(Directory::new(Source::Machine(path))),
        libc::S_IFLNK => Kind::Link {
            text: fs::read_link(path).ok()?.into_os_string().into_vec(),
            target: None,
        },
        _ => Kind::MachineFile {
            path,
            length: metadata.len(),
        },
    };
    let modified = modified.saturating_mul(1_000_000_000);
    Some(Inode::new(
        number(seen_at),
        Volume::System,
        kind,
        metadata.mode() & 0o777,
        modified,
    ))
}

/// Each name in the machine's directory, with its `S_IF` bits.
pub(super) fn list(real: &Path) -> impl Iterator<Item = (Name, u32)> {
    let entries = fs::read_dir(real).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name() != OWN_RESULTS)
        .filter_map(|entry| {
            Some((
                entry.file_name().into_vec(),
                format(entry.file_type().ok()?)?,
            ))
        })
}

fn format(kind: FileType) -> Option<u32> {
    let formats = [
        (kind.is_dir(), libc::S_IFDIR),
        (kind.is_symlink(), libc::S_IFLNK),
        (kind.is_file(), libc::S_IFREG),
    ];
    formats
        .into_iter()
        .find_map(|(is_so, format)| is_so.then_some(format))
}
