//! Which program this is, and which build of it.

use std::time::UNIX_EPOCH;

use crate::profile::Program;

pub fn this_program() -> Program {
    let path = std::env::current_exe().ok();
    let name = path.as_deref().and_then(|path| path.file_name());
    let size_and_date = || {
        let file = path.as_deref()?.metadata().ok()?;
        let modified = file.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
        Some(format!("size-{}-modified-{}", file.len(), modified.as_secs()))
    };
    Program {
        name: name.map_or("program".into(), |name| name.to_string_lossy().into_owned()),
        build_id: linker_build_id().or_else(size_and_date),
        profile: env!("BUILD_PROFILE").to_owned(),
        opt_level: env!("BUILD_OPT_LEVEL").to_owned(),
        target: env!("BUILD_TARGET").to_owned(),
        perfscope: env!("CARGO_PKG_VERSION").to_owned(),
    }
}

#[cfg(not(perf))]
fn linker_build_id() -> Option<String> {
    None
}

/// Not through `dl_iterate_phdr`, whose lock a `fork` can leave held.
#[cfg(perf)]
fn linker_build_id() -> Option<String> {
    use std::slice;

    // SAFETY: the kernel tells where the program's headers are mapped and how many there are. Its
    // note segments are mapped too, at the offset that the headers' own entry gives.
    unsafe {
        let [start, count] = [libc::AT_PHDR, libc::AT_PHNUM].map(|key| libc::getauxval(key));
        let first = std::ptr::NonNull::new(start as *mut libc::Elf64_Phdr)?;
        let segments = slice::from_raw_parts(first.as_ptr(), count as usize);
        let of_kind = |kind| segments.iter().filter(move |segment| segment.p_type == kind);
        let base = start.wrapping_sub(of_kind(libc::PT_PHDR).next()?.p_vaddr);
        of_kind(libc::PT_NOTE).find_map(|segment| {
            let notes = base.wrapping_add(segment.p_vaddr) as *const u8;
            build_id_in(slice::from_raw_parts(notes, segment.p_memsz as usize))
        })
    }
}

#[cfg(perf)]
fn build_id_in(mut notes: &[u8]) -> Option<String> {
    const NT_GNU_BUILD_ID: usize = 3;
    loop {
        let word = |at: usize| Some(u32::from_ne_bytes(*notes.get(at..)?.first_chunk()?) as usize);
        let (name_size, size, kind) = (word(0)?, word(4)?, word(8)?);
        let start = 12 + name_size.next_multiple_of(4);
        if kind == NT_GNU_BUILD_ID && notes.get(12..12 + name_size)? == b"GNU\0" {
            let id = notes.get(start..start + size)?;
            return Some(id.iter().map(|byte| format!("{byte:02x}")).collect());
        }
        notes = notes.get(start + size.next_multiple_of(4)..)?;
    }
}

#[cfg(all(test, perf, target_env = "gnu"))]
mod tests {
    #[test]
    fn the_build_id_is_the_linkers() {
        let id = super::linker_build_id().unwrap();
        let bytes =
            (0..id.len()).step_by(2).map(|at| u8::from_str_radix(&id[at..at + 2], 16).unwrap());
        let note: Vec<u8> = b"GNU\0".iter().copied().chain(bytes).collect();
        let file = std::fs::read(std::env::current_exe().unwrap()).unwrap();
        assert!(id.len() >= 16 && file.windows(note.len()).any(|window| window == note), "{id}");
    }
}
