//! Names for `memmove` and its kin, in a C library that has no debug symbols.
//!
//! The loader selects a variant of each for the CPU (an IFUNC), and the variants' symbols are
//! stripped from the installed library. This command has the same library and, for `run` and
//! `compare`, the same CPU. So the variant that was selected for us is the program's too, and the
//! unwind tables tell where it ends.

use std::ops::Range;

use addr2line::gimli::{BaseAddresses, EhFrame, NativeEndian, UnwindSection};
use object::{Object, ObjectSection};

/// `memcpy` has the same code as `memmove` wherever it is left out here.
const ROUTINES: [&str; 7] = ["memmove", "memset", "memcmp", "memchr", "strlen", "strcmp", "memcpy"];

/// It is empty unless `object` is the library in which this process has them.
pub fn of<'a>(object: &impl Object<'a>, build_id: &str) -> Vec<(Range<u64>, &'static str)> {
    let tables = object.section_by_name(".eh_frame");
    let tables = tables.and_then(|section| Some((section.data().ok()?, section.address())));
    let extent = |name| {
        let (address, (tables, start)) = (address_in(name, build_id)?, tables?);
        let bases = BaseAddresses::default().set_eh_frame(start);
        let tables = EhFrame::new(tables, NativeEndian);
        let entry = tables.fde_for_address(&bases, address, EhFrame::cie_from_offset).ok()?;
        Some((entry.initial_address()..entry.end_address(), name))
    };
    ROUTINES.into_iter().filter_map(extent).collect()
}

#[cfg(unix)]
fn address_in(routine: &str, build_id: &str) -> Option<u64> {
    let name = std::ffi::CString::new(routine).ok()?;
    // SAFETY: the name ends in a zero, and the address is only looked up.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    let (module, address) =
        perfscope::__private::machine::Mappings::of_this_process().find(address as u64)?;
    (module.build_id.as_deref() == Some(build_id)).then_some(address)
}

#[cfg(not(unix))]
fn address_in(_: &str, _: &str) -> Option<u64> {
    None
}

#[cfg(all(test, target_os = "linux", target_env = "gnu"))]
mod tests {
    use perfscope::__private::machine::Mappings;

    #[test]
    fn memmove_is_found_with_no_symbol_table() {
        let address = libc::memmove as *const () as u64;
        let (library, address) = Mappings::of_this_process().find(address).unwrap();
        let bytes = std::fs::read(&library.path).unwrap();
        let object = object::File::parse(&*bytes).unwrap();
        let found = super::of(&object, library.build_id.as_deref().unwrap());
        let routine = found.iter().find(|(range, _)| range.contains(&(address + 8)));
        assert_eq!(routine.map(|routine| routine.1), Some("memmove"), "{found:x?}");
        assert_eq!(super::of(&object, "another build"), []);
    }
}
