//! The descriptor table of a process.

use std::rc::Rc;

use nix::errno::Errno;

use super::open_file::OpenFile;
use crate::linux::fs::Owner;

pub(crate) struct Descriptors {
    slots: Vec<Option<Slot>>,
    /// The process, whose locks on a file go when it closes any descriptor of that file.
    owner: i32,
    pub(crate) limit: u64,
}

#[derive(Clone)]
pub(crate) struct Slot {
    pub(crate) file: Rc<OpenFile>,
    pub(crate) closes_on_exec: bool,
}

impl Descriptors {
    pub(crate) fn new(owner: i32, limit: u64) -> Self {
        Self {
            slots: Vec::new(),
            owner,
            limit,
        }
    }

    pub(crate) fn inherited_by(&self, owner: i32) -> Self {
        Self {
            slots: self.slots.clone(),
            owner,
            limit: self.limit,
        }
    }

    pub(crate) fn get(&self, number: i32) -> Result<&Rc<OpenFile>, Errno> {
        let slot = self.slots.get(number as usize).and_then(Option::as_ref);
        slot.map(|slot| &slot.file).ok_or(Errno::EBADF)
    }

    pub(crate) fn slot(&mut self, number: i32) -> Result<&mut Slot, Errno> {
        self.slots
            .get_mut(number as usize)
            .and_then(Option::as_mut)
            .ok_or(Errno::EBADF)
    }

    pub(crate) fn numbers(&self) -> Vec<i32> {
        (0..)
            .zip(&self.slots)
            .filter_map(|(number, slot)| slot.as_ref().map(|_| number))
            .collect()
    }

    /// Uses the first free number from `lowest` on.
    pub(crate) fn add(
        &mut self,
        file: Rc<OpenFile>,
        lowest: i32,
        closes_on_exec: bool,
    ) -> Result<i32, Errno> {
        let number = (lowest..)
            .find(|&number| self.get(number).is_err())
            .ok_or(Errno::EMFILE)?;
        self.put(number, file, closes_on_exec)
            .map_err(|_| Errno::EMFILE)?;
        Ok(number)
    }

    /// Closes whatever had the number.
    pub(crate) fn put(
        &mut self,
        number: i32,
        file: Rc<OpenFile>,
        closes_on_exec: bool,
    ) -> Result<(), Errno> {
        if number as u64 >= self.limit {
            return Err(Errno::EBADF);
        }
        let _ = self.close(number);
        self.slots
            .resize(self.slots.len().max(number as usize + 1), None);
        self.slots[number as usize] = Some(Slot {
            file,
            closes_on_exec,
        });
        Ok(())
    }

    pub(crate) fn close(&mut self, number: i32) -> Result<(), Errno> {
        let slot = self
            .slots
            .get_mut(number as usize)
            .and_then(Option::take)
            .ok_or(Errno::EBADF)?;
        slot.file
            .inode
            .locks
            .release(Owner::Process(self.owner), 0..u64::MAX);
        Ok(())
    }

    pub(crate) fn close_where(&mut self, is_closed: impl Fn(&Slot) -> bool) {
        for number in self.numbers() {
            if self.slot(number).is_ok_and(|slot| is_closed(slot)) {
                let _ = self.close(number);
            }
        }
    }
}

impl Drop for Descriptors {
    fn drop(&mut self) {
        self.close_where(|_| true);
    }
}
