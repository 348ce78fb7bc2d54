//! What a real process has mapped, which the supervisor does not follow call by call.

use super::memory::Memory;

pub(crate) struct Mapping {
    pub(crate) start: u64,
    pub(crate) end: u64,
    /// As in `rw-p`.
    pub(crate) access: String,
    pub(crate) offset: u64,
    /// The real number, which must not reach a program.
    pub(crate) inode: u64,
    pub(crate) name: String,
}

impl Mapping {
    pub(crate) fn is_shared(&self) -> bool {
        self.access.ends_with('s')
    }
}

/// In order of address. There are none if the process has been killed from outside.
pub(crate) fn mappings(memory: Memory) -> Vec<Mapping> {
    let text = std::fs::read(format!("/proc/{}/maps", memory.0)).unwrap_or_default();
    String::from_utf8_lossy(&text)
        .lines()
        .filter_map(parse)
        .collect()
}

fn parse(line: &str) -> Option<Mapping> {
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let mut fields = line.splitn(6, ' ');
    let (start, end) = fields.next()?.split_once('-')?;
    Some(Mapping {
        start: hex(start)?,
        end: hex(end)?,
        access: fields.next()?.to_owned(),
        offset: hex(fields.next()?)?,
        inode: fields.nth(1)?.parse().ok()?,
        name: fields.next().unwrap_or_default().trim_start().to_owned(),
    })
}
