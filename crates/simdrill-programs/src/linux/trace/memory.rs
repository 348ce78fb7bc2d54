//! Reads and writes the memory of a stopped program. A bad address is `EFAULT`.

use std::io::{IoSlice, IoSliceMut};

use bytemuck::Pod;
use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use nix::unistd::Pid;

use super::layout::PAGE_BYTES;

#[derive(Clone, Copy)]
pub(crate) struct Memory(pub(super) Pid);

impl Memory {
    pub(crate) fn read<T: Pod>(self, address: u64) -> Result<T, Errno> {
        let mut value = T::zeroed();
        self.fill(address, bytemuck::bytes_of_mut(&mut value))?;
        Ok(value)
    }

    /// Nothing for a null pointer.
    pub(crate) fn read_optional<T: Pod>(self, address: u64) -> Result<Option<T>, Errno> {
        (address != 0).then(|| self.read(address)).transpose()
    }

    pub(crate) fn read_many<T: Pod>(self, address: u64, count: usize) -> Result<Vec<T>, Errno> {
        let mut values = vec![T::zeroed(); count];
        self.fill(address, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    /// The bytes before a zero, of which there may be `length_max`.
    pub(crate) fn read_text(self, address: u64, length_max: usize) -> Result<Vec<u8>, Errno> {
        let mut text = Vec::new();
        while text.len() <= length_max {
            // The next page may not be mapped.
            let at = address.wrapping_add(text.len() as u64);
            let piece: Vec<u8> =
                self.read_many(at, (PAGE_BYTES - at % PAGE_BYTES).min(512) as usize)?;
            let end = piece.iter().position(|&byte| byte == 0);
            text.extend(&piece[..end.unwrap_or(piece.len())]);
            if end.is_some() && text.len() <= length_max {
                return Ok(text);
            }
        }
        Err(Errno::ENAMETOOLONG)
    }

    pub(crate) fn write<T: Pod>(self, address: u64, value: &T) -> Result<(), Errno> {
        self.write_many(address, std::slice::from_ref(value))
    }

    /// Does nothing for a null pointer.
    pub(crate) fn write_optional<T: Pod>(self, address: u64, value: &T) -> Result<(), Errno> {
        if address == 0 {
            Ok(())
        } else {
            self.write(address, value)
        }
    }

    pub(crate) fn write_many<T: Pod>(self, address: u64, values: &[T]) -> Result<(), Errno> {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        let place = [remote(address, bytes.len())];
        whole(bytes.len(), || {
            process_vm_writev(self.0, &[IoSlice::new(bytes)], &place)
        })
    }

    pub(crate) fn fill(self, address: u64, bytes: &mut [u8]) -> Result<(), Errno> {
        let place = [remote(address, bytes.len())];
        whole(bytes.len(), || {
            process_vm_readv(self.0, &mut [IoSliceMut::new(bytes)], &place)
        })
    }
}

fn remote(address: u64, len: usize) -> RemoteIoVec {
    RemoteIoVec {
        base: address as usize,
        len,
    }
}

fn whole(length: usize, copy: impl FnOnce() -> nix::Result<usize>) -> Result<(), Errno> {
    if length == 0 || copy() == Ok(length) {
        Ok(())
    } else {
        Err(Errno::EFAULT)
    }
}
