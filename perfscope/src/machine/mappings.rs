//! The code that is mapped into this process, from `/proc`.

use std::cell::OnceCell;
use std::fs::{self, File};
use std::ops::Range;

use super::Elf;
use crate::profile::Module;

const THIS_PROGRAM: &str = "/proc/thread-self/exe";
/// The kernel's mark on the path of a file that was removed or replaced after it was mapped.
const DELETED: &str = " (deleted)";

struct Mapping {
    addresses: Range<u64>,
    offset: u64,
    path: String,
    elf: OnceCell<Option<Elf>>,
}

/// The executable mappings, by rising address.
pub struct Mappings(Vec<Mapping>);

impl Mappings {
    pub fn of_this_process() -> Self {
        Self::parse(&String::from_utf8_lossy(
            &fs::read("/proc/thread-self/maps").unwrap_or_default(),
        ))
    }

    fn parse(maps: &str) -> Self {
        let mapping = |line: &str| {
            let fields: Vec<&str> = line.splitn(6, ' ').collect();
            let (start, end) = fields.first()?.split_once('-')?;
            let [start, end, offset] =
                [start, end, fields.get(2)?].map(|hex| u64::from_str_radix(hex, 16).ok());
            let path = fields.get(5).map_or("", |path| path.trim_start()).to_owned();
            let mapping =
                Mapping { addresses: start?..end?, offset: offset?, path, elf: OnceCell::new() };
            fields[1].contains('x').then_some(mapping)
        };
        Self(maps.lines().filter_map(mapping).collect())
    }

    /// The module that holds `address`, and the address within it. `None` if there is no code there.
    pub fn find(&self, address: u64) -> Option<(Module, u64)> {
        let mapping =
            self.0.get(self.0.partition_point(|mapping| mapping.addresses.end <= address));
        let mapping = mapping.filter(|mapping| mapping.addresses.contains(&address))?;
        let offset = address - mapping.addresses.start + mapping.offset;
        let in_file = mapping.elf.get_or_init(|| mapping.read_file()).as_ref();
        let in_file = in_file.and_then(|elf| Some((elf.build_id.clone(), elf.address_of(offset)?)));
        let (build_id, address) = in_file.unwrap_or((None, offset));
        let path = match mapping.path.trim_end_matches(DELETED) {
            "" => Module::ANONYMOUS,
            path => path,
        };
        Some((Module { path: path.to_owned(), build_id, ..Module::default() }, address))
    }
}

impl Mapping {
    /// A file that was replaced is another build. Only the program's own can still be opened then.
    fn read_file(&self) -> Option<Elf> {
        let is_program =
            fs::read_link(THIS_PROGRAM).is_ok_and(|path| path.as_os_str() == &*self.path);
        let is_there = self.path.starts_with('/') && !self.path.ends_with(DELETED);
        let path = if is_program { THIS_PROGRAM } else { is_there.then_some(&*self.path)? };
        // Opening a device can act on it.
        fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        Elf::read(&File::open(path).ok()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_is_found_and_a_replaced_library_has_no_build_id() {
        let mappings = Mappings::parse(
            "1000-2000 r--p 00000000 fe:00 7      /my libs/a.so (deleted)\n\
             2000-3000 r-xp 00001000 fe:00 7      /my libs/a.so (deleted)\n\
             5000-6000 rwxp 00000000 00:00 0 \n",
        );
        let find =
            |address| mappings.find(address).map(|(found, at)| (found.path, found.build_id, at));
        assert_eq!(find(0x2010), Some(("/my libs/a.so".to_owned(), None, 0x1010)));
        assert_eq!(find(0x5000), Some((Module::ANONYMOUS.to_owned(), None, 0)));
        assert_eq!([0x1000, 0x3000, 0x6000].map(find), [None, None, None]);
    }
}
