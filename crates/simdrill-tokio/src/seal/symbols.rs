//! What a seal learns from the executable's own symbol table.

use std::error::Error;
use std::ffi::CStr;
use std::fs::File;
use std::sync::LazyLock;

use elf::abi::{PT_GNU_RELRO, SHT_SYMTAB};
use elf::endian::NativeEndian;
use elf::file::Class;
use elf::parse::ParseAt;
use elf::symbol::Symbol;
use libc::Elf64_Sym;

use super::landmarks::{Landmarks, TASKS};
use super::variables::{self, Variable};

/// Where variables that can change are kept.
const SECTIONS: [&str; 4] = [".data", ".bss", ".tdata", ".tbss"];

/// Read once in the test's process, which tells its servers.
pub(super) static SYMBOLS: LazyLock<Symbols> = LazyLock::new(|| {
    read().unwrap_or_else(|error| {
        panic!(
            "a sealed test needs its own symbols, but {error}; in its profile, set `strip` to \
             \"debuginfo\" or \"none\", and link std statically"
        )
    })
});

pub(super) struct Symbols {
    /// In order of address.
    pub(super) variables: Vec<Variable>,
    pub(super) landmarks: Landmarks,
}

fn read() -> Result<Symbols, Box<dyn Error>> {
    let mut file = elf::ElfStream::<NativeEndian, _>::open_stream(File::open("/proc/self/exe")?)?;
    let constants = (file.segments().iter())
        .find(|segment| segment.p_type == PT_GNU_RELRO)
        .map(|segment| segment.p_vaddr as usize..(segment.p_vaddr + segment.p_filesz) as usize);
    let (headers, names) = file.section_headers_with_strtab()?;
    let names = names.ok_or("its sections have no names")?;
    let is_data: Vec<bool> = (headers.iter())
        .map(|header| names.get(header.sh_name as usize))
        .map(|name| name.is_ok_and(|name| SECTIONS.contains(&name)))
        .collect();
    let table = headers.iter().find(|header| header.sh_type == SHT_SYMTAB);
    let table = *table.ok_or("it was stripped")?;
    let names = *(headers.get(table.sh_link as usize)).ok_or("they have no names")?;
    let entries = file.section_data(&table)?.0.to_vec();
    let names = file.section_data(&names)?.0;
    let is_in_data = |section: u16| is_data.get(usize::from(section)) == Some(&true);
    let named = wanted(&entries, names, is_in_data)?;
    let data = named
        .iter()
        .filter(|(_, symbol)| is_in_data(symbol.st_shndx));
    Ok(Symbols {
        variables: variables::find(data)?,
        landmarks: Landmarks::find(&named, constants)?,
    })
}

/// The symbols of data, and those of tokio's tasks.
///
/// A test has some 100,000 others, and this code is seldom optimised. So they are passed over as
/// they lie in the file, with the C library's search.
fn wanted<'a>(
    entries: &[u8],
    names: &'a [u8],
    is_in_data: impl Fn(u16) -> bool,
) -> Result<Vec<(&'a str, Symbol)>, Box<dyn Error>> {
    if names.last() != Some(&0) {
        return Err("their names are cut short".into());
    }
    let mut wanted = Vec::new();
    for entry in entries.as_chunks::<{ size_of::<Elf64_Sym>() }>().0 {
        // SAFETY: any bytes of that length are such a structure.
        let raw: Elf64_Sym = unsafe { std::mem::transmute(*entry) };
        let start = (raw.st_name as usize).min(names.len() - 1);
        let name = names.as_ptr().wrapping_add(start).cast();
        // SAFETY: both strings end in a zero byte.
        if is_in_data(raw.st_shndx) || !unsafe { libc::strstr(name, TASKS.as_ptr()) }.is_null() {
            let name = CStr::from_bytes_until_nul(&names[start..])?.to_str()?;
            wanted.push((
                name,
                Symbol::parse_at(NativeEndian, Class::ELF64, &mut 0, entry)?,
            ));
        }
    }
    Ok(wanted)
}
