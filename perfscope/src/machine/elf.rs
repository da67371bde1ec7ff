//! What we need from an ELF file's program headers: its build id, and where its code is loaded.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::time::UNIX_EPOCH;

const PT_LOAD: u32 = 1;
const PT_NOTE: u32 = 4;
const EXECUTABLE: u32 = 1;
const HEADER_BYTES: u64 = 56;
const LONGEST_NOTES: u64 = 1 << 16;

/// A program header of a 64-bit file in this machine's byte order.
#[derive(Clone, Copy)]
struct Segment {
    kind: u32,
    flags: u32,
    offset: u64,
    address: u64,
    size: u64,
}

pub struct Elf {
    /// The linker's, or else the file's size and date.
    pub build_id: Option<String>,
    segments: Vec<Segment>,
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

impl Elf {
    pub fn read(mut file: &File) -> Option<Self> {
        let mut read = |offset: u64, size: u64| {
            let mut bytes = vec![0; size as usize];
            file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut bytes)).ok()?;
            Some(bytes)
        };
        let header = read(0, 64).filter(|header| header.starts_with(b"\x7fELF\x02"))?;
        let count = u64::from(u16::from_ne_bytes(field(&header, 56)?));
        let headers = read(u64::from_ne_bytes(field(&header, 32)?), count * HEADER_BYTES)?;
        let segment = |bytes: &[u8]| {
            let [kind, flags] = [0, 4].map(|at| field(bytes, at).map(u32::from_ne_bytes));
            let [offset, address, size] =
                [8, 16, 32].map(|at| field(bytes, at).map(u64::from_ne_bytes));
            Some(Segment {
                kind: kind?,
                flags: flags?,
                offset: offset?,
                address: address?,
                size: size?,
            })
        };
        let segments: Vec<Segment> =
            headers.chunks(HEADER_BYTES as usize).filter_map(segment).collect();
        let mut notes = segments.iter().filter(|segment| segment.kind == PT_NOTE);
        let build_id = notes
            .find_map(|notes| build_id_in(&read(notes.offset, notes.size.min(LONGEST_NOTES))?));
        Some(Self {
            build_id: build_id.or_else(|| size_and_date(&file.metadata().ok()?)),
            segments,
        })
    }

    /// The address that the file's symbols and debug info give to the code at this offset in it.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        let is_code =
            |segment: &&Segment| segment.kind == PT_LOAD && segment.flags & EXECUTABLE != 0;
        self.segments.iter().filter(is_code).find_map(|segment| {
            let within =
                offset.checked_sub(segment.offset).filter(|&within| within < segment.size)?;
            segment.address.checked_add(within)
        })
    }
}

/// Tells builds apart where the linker wrote no build id.
pub(super) fn size_and_date(file: &std::fs::Metadata) -> Option<String> {
    let modified = file.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some(format!("size-{}-modified-{}", file.len(), modified.as_secs()))
}

pub(super) fn build_id_in(mut notes: &[u8]) -> Option<String> {
    const NT_GNU_BUILD_ID: usize = 3;
    loop {
        let word = |at: usize| Some(u32::from_ne_bytes(field(notes, at)?) as usize);
        let (name_size, size, kind) = (word(0)?, word(4)?, word(8)?);
        let start = 12 + name_size.next_multiple_of(4);
        if kind == NT_GNU_BUILD_ID && notes.get(12..12 + name_size)? == b"GNU\0" {
            let id = notes.get(start..start + size)?;
            return Some(id.iter().map(|byte| format!("{byte:02x}")).collect());
        }
        notes = notes.get(start + size.next_multiple_of(4)..)?;
    }
}
