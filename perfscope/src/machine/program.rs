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

#[cfg(perf)]
fn linker_build_id() -> Option<String> {
    use std::ffi::{c_int, c_void};
    use std::slice;

    unsafe extern "C" fn visit(
        object: *mut libc::dl_phdr_info,
        _: usize,
        id: *mut c_void,
    ) -> c_int {
        // SAFETY: libc passes a live description of a loaded object, whose note segments are
        // mapped and readable, and the pointer to an `Option<String>` that we gave it.
        unsafe {
            let object = &*object;
            let segments = slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into());
            let mut notes = segments.iter().filter(|segment| segment.p_type == libc::PT_NOTE);
            *id.cast::<Option<String>>() = notes.find_map(|segment| {
                let start = object.dlpi_addr.wrapping_add(segment.p_vaddr) as *const u8;
                build_id_in(slice::from_raw_parts(start, segment.p_memsz as usize))
            });
        }
        1 // The first object is the program.
    }

    let mut id: Option<String> = None;
    // SAFETY: `visit` matches the callback's contract, and `id` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut id).cast()) };
    id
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
