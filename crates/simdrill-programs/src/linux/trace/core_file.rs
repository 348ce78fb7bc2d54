//! Writes a stopped process as an ELF core file, in the layout of Linux's own on x86-64.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::layout::PAGE_BYTES;
use super::maps::{Mapping, mappings};
use super::memory::Memory;
use super::tracee::{Registers, Tracee};

const HEADER_BYTES: u16 = 64;
const SEGMENT_HEADER_BYTES: u16 = 56;
/// The start of the vector state, which has the layout of `fxsave`.
const FLOAT_STATE_BYTES: usize = 512;
/// `struct elf_prstatus`, and the places of its signal, id and registers.
const STATUS: (usize, [usize; 3]) = (336, [12, 32, 112]);
/// `struct elf_prpsinfo`, and the places of its id and command line.
const SUMMARY: (usize, [usize; 2]) = (136, [24, 56]);
const CHUNK_BYTES: u64 = 256 * PAGE_BYTES;

pub(crate) struct Snapshot<'a> {
    pub(crate) process: i32,
    /// The signal that ends it, or 0.
    pub(crate) signal: i32,
    /// A debugger starts in the first. There is at least one.
    pub(crate) threads: Vec<(i32, Tracee, Registers)>,
    /// Each with its zero byte.
    pub(crate) arguments: &'a [u8],
    pub(crate) auxiliary: &'a [u8],
}

impl Snapshot<'_> {
    pub(crate) fn write(&self, file: &File) -> io::Result<()> {
        let memory = self.threads[0].1.memory();
        let mut readable = mappings(memory);
        readable.retain(|mapping| mapping.access.starts_with('r'));
        let count = u16::try_from(1 + readable.len()).map_err(io::Error::other)?;
        let notes = self.notes();
        let notes_at = u64::from(HEADER_BYTES) + u64::from(SEGMENT_HEADER_BYTES) * u64::from(count);

        let mut head = header(count);
        let size = notes.len() as u64;
        head.extend(segment(libc::PT_NOTE, 0, [notes_at, 0, 0, size, 0, 4]));
        let mut at = (notes_at + size).next_multiple_of(PAGE_BYTES);
        for mapping in &readable {
            let size = mapping.end - mapping.start;
            let rights = [('r', libc::PF_R), ('w', libc::PF_W), ('x', libc::PF_X)];
            let flags =
                rights.map(|(letter, flag)| flag * u32::from(mapping.access.contains(letter)));
            let copied = copy(memory, mapping, file, at)?;
            let words = [at, mapping.start, 0, copied, size, PAGE_BYTES];
            head.extend(segment(libc::PT_LOAD, flags.iter().sum(), words));
            at += copied;
        }
        file.set_len(at)?;
        file.write_all_at(&[head, notes].concat(), 0)
    }

    fn notes(&self) -> Vec<u8> {
        let mut notes = Vec::new();
        for (id, tracee, registers) in &self.threads {
            let (size, places) = STATUS;
            let (signal, words) = ((self.signal as u16).to_le_bytes(), words(registers));
            let fields = [&signal, &id.to_le_bytes()[..], bytemuck::cast_slice(&words)];
            notes.extend(note(libc::NT_PRSTATUS, &record(size, places, fields)));
            if let Ok(state) = tracee.vector_state() {
                notes.extend(note(libc::NT_FPREGSET, &state[..FLOAT_STATE_BYTES]));
            }
        }
        let (size, places) = SUMMARY;
        let spaced = |&byte: &u8| if byte == 0 { b' ' } else { byte };
        let line = self.arguments.iter().map(spaced).take(size - places[1] - 1);
        let fields = [&self.process.to_le_bytes()[..], &Vec::from_iter(line)];
        notes.extend(note(libc::NT_PRPSINFO, &record(size, places, fields)));
        notes.extend(note(libc::NT_AUXV, self.auxiliary));
        notes
    }
}

/// Gives the length up to the first page that cannot be read, as past a file's end. Zeros are left as holes.
fn copy(memory: Memory, mapping: &Mapping, file: &File, at: u64) -> io::Result<u64> {
    let (mut bytes, zeros) = (vec![0; CHUNK_BYTES as usize], vec![0; CHUNK_BYTES as usize]);
    let (mut address, mut step) = (mapping.start, CHUNK_BYTES);
    while address < mapping.end {
        let piece = &mut bytes[..step.min(mapping.end - address) as usize];
        match memory.fill(address, piece) {
            Ok(()) if *piece == zeros[..piece.len()] => {}
            Ok(()) => file.write_all_at(piece, at + address - mapping.start)?,
            Err(_) if step == PAGE_BYTES => break,
            Err(_) => {
                step = PAGE_BYTES;
                continue;
            }
        }
        address += piece.len() as u64;
    }
    Ok(address - mapping.start)
}

fn header(segments: u16) -> Vec<u8> {
    // 64 bits, little-endian, version 1.
    let identity = b"\x7fELF\x02\x01\x01";
    let kind = [libc::ET_CORE, libc::EM_X86_64, libc::EV_CURRENT as u16];
    let segments_at = u64::from(HEADER_BYTES).to_le_bytes();
    let sizes = [HEADER_BYTES, SEGMENT_HEADER_BYTES, segments];
    let [kind, sizes] = [&kind, &sizes].map(|halves| bytemuck::cast_slice(halves));
    let fields = [identity, kind, &segments_at, sizes];
    record(HEADER_BYTES.into(), [0, 16, 32, 52], fields)
}

/// The words are its offset, two addresses, sizes in the file and in memory, and alignment.
fn segment(kind: u32, flags: u32, words: [u64; 6]) -> Vec<u8> {
    let halves = [kind, flags];
    [
        bytemuck::cast_slice::<_, u8>(&halves),
        bytemuck::cast_slice(&words),
    ]
    .concat()
}

fn note(kind: i32, contents: &[u8]) -> Vec<u8> {
    let name = b"CORE\0";
    let head = [name.len() as u32, contents.len() as u32, kind as u32];
    let size = 20 + contents.len().next_multiple_of(4);
    record(
        size,
        [0, 12, 20],
        [bytemuck::cast_slice(&head), name, contents],
    )
}

/// Zeros, but for these fields.
fn record<const N: usize>(size: usize, places: [usize; N], fields: [&[u8]; N]) -> Vec<u8> {
    let mut bytes = vec![0; size];
    for (place, field) in places.into_iter().zip(fields) {
        bytes[place..][..field.len()].copy_from_slice(field);
    }
    bytes
}

#[rustfmt::skip]
fn words(r: &Registers) -> [u64; 27] {
    [
        r.r15, r.r14, r.r13, r.r12, r.rbp, r.rbx, r.r11, r.r10, r.r9, r.r8, r.rax, r.rcx, r.rdx, r.rsi,
        r.rdi, r.orig_rax, r.rip, r.cs, r.eflags, r.rsp, r.ss, r.fs_base, r.gs_base, r.ds, r.es, r.fs, r.gs,
    ]
}
