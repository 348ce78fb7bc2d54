//! Writes a file so that a reader sees the old one or the whole new one.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{self, Path};

/// Makes or replaces a file, and its folder if need be. It is on the disk before it gets its name.
pub fn write_atomically(path: &Path, contents: &[u8]) -> io::Result<()> {
    let writing = AtomicWrite {
        may_replace: true,
        is_synced: true,
    };
    writing.write(path, contents)
}

/// [`write_atomically`], with a choice of guarantees.
#[derive(Clone, Copy, Debug)]
pub struct AtomicWrite {
    /// Without this, a name that is taken gives [`io::ErrorKind::AlreadyExists`].
    pub may_replace: bool,
    /// Whether to wait for the disk.
    pub is_synced: bool,
}

impl AtomicWrite {
    /// Writes the file.
    pub fn write(self, path: &Path, contents: &[u8]) -> io::Result<()> {
        // Renaming over a link, a pipe or a device such as /dev/null would replace the thing itself.
        if self.may_replace && path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
            return fs::write(path, contents);
        }
        let path = path::absolute(path)?;
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        // Made as any other file is, since a temporary file would be readable by its owner alone.
        let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        draft.write_all(contents)?;
        if self.is_synced {
            draft.as_file().sync_all()?;
        }
        if self.may_replace {
            draft.persist(&path)?;
        } else {
            draft.persist_noclobber(&path)?;
        }
        Ok(())
    }
}
