//! Which program this is, and which build of it.

use std::path::Path;

use super::{Library, elf};
use crate::profile::Program;

pub fn this_program(library: Option<&Library>) -> Program {
    // std asks the first thread's folder, which has no links once that thread has ended.
    let path =
        std::env::current_exe().or_else(|_| std::fs::read_link("/proc/thread-self/exe")).ok();
    let name_of = |path: &Path| Some(path.file_name()?.to_string_lossy().into_owned());
    let size_and_date = || {
        elf::size_and_date(
            &library.map(|library| &library.path).or(path.as_ref())?.metadata().ok()?,
        )
    };
    Program {
        name: path.as_deref().and_then(name_of).unwrap_or("program".into()),
        library: library.and_then(|library| name_of(&library.path)),
        build_id: linker_build_id(library).or_else(size_and_date),
        profile: env!("BUILD_PROFILE").to_owned(),
        opt_level: env!("BUILD_OPT_LEVEL").to_owned(),
        target: env!("BUILD_TARGET").to_owned(),
        perfscope: env!("CARGO_PKG_VERSION").to_owned(),
    }
}

#[cfg(not(perf))]
fn linker_build_id(_: Option<&Library>) -> Option<String> {
    None
}

/// Not through `dl_iterate_phdr`, whose lock a `fork` can leave held.
#[cfg(perf)]
fn linker_build_id(library: Option<&Library>) -> Option<String> {
    use std::slice;

    // SAFETY: the kernel tells where the program's headers are mapped and how many there are, and
    // a library's ELF header tells that of its own. The note segments are mapped too, as far from
    // their stated addresses as the segment that holds the headers is.
    unsafe {
        let [start, count] = match library {
            Some(library) => {
                let header = &*(library.base as *const libc::Elf64_Ehdr);
                [library.base as u64 + header.e_phoff, header.e_phnum.into()]
            }
            None => [libc::AT_PHDR, libc::AT_PHNUM].map(|key| libc::getauxval(key)),
        };
        let first = std::ptr::NonNull::new(start as *mut libc::Elf64_Phdr)?;
        let segments = slice::from_raw_parts(first.as_ptr(), count as usize);
        let of_kind = |kind| segments.iter().filter(move |segment| segment.p_type == kind);
        let base = match library {
            Some(library) => {
                (library.base as u64).wrapping_sub(of_kind(libc::PT_LOAD).next()?.p_vaddr)
            }
            None => start.wrapping_sub(of_kind(libc::PT_PHDR).next()?.p_vaddr),
        };
        of_kind(libc::PT_NOTE).find_map(|segment| {
            let notes = base.wrapping_add(segment.p_vaddr) as *const u8;
            elf::build_id_in(slice::from_raw_parts(notes, segment.p_memsz as usize))
        })
    }
}

#[cfg(all(test, perf, target_env = "gnu"))]
mod tests {
    #[test]
    fn the_build_id_is_the_linkers() {
        let id = super::linker_build_id(None).unwrap();
        let bytes =
            (0..id.len()).step_by(2).map(|at| u8::from_str_radix(&id[at..at + 2], 16).unwrap());
        let note: Vec<u8> = b"GNU\0".iter().copied().chain(bytes).collect();
        let file = std::fs::read(std::env::current_exe().unwrap()).unwrap();
        assert!(id.len() >= 16 && file.windows(note.len()).any(|window| window == note), "{id}");
    }
}
