//! One PMU, as sysfs describes it.

use std::fs;
use std::path::{Path, PathBuf};

use super::read;

#[derive(Clone, Debug)]
pub struct Pmu {
    pub name: String,
    pub type_id: u32,
    /// The CPUs of this core type. x86 lists them only on a hybrid CPU.
    pub cpus: Option<String>,
    dir: Option<PathBuf>,
}

pub fn names_in(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let mut names: Vec<_> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

impl Pmu {
    pub(super) fn read(devices: &Path, name: &str) -> Option<Self> {
        let dir = devices.join(name);
        let type_id = read(dir.join("type"))?.parse().ok()?;
        let cpus = read(dir.join("cpus"));
        // The kernel also registers a core type that this CPU does not have, and refuses its events.
        (cpus.as_deref() != Some("")).then(|| Self {
            name: name.to_owned(),
            type_id,
            cpus,
            dir: Some(dir),
        })
    }

    /// The core PMU as the kernel would number it, for a machine whose sysfs shows none.
    pub fn assumed() -> Self {
        const PERF_TYPE_RAW: u32 = 4;
        Self { name: "cpu".to_owned(), type_id: PERF_TYPE_RAW, cpus: None, dir: None }
    }

    pub fn is_core(&self) -> bool {
        self.name == "cpu" || self.cpus.is_some()
    }

    /// A file of this PMU, such as `format/event`.
    pub fn file(&self, path: &str) -> Option<String> {
        read(self.dir.as_ref()?.join(path))
    }

    /// The names in one of its folders, such as `events`.
    pub fn list(&self, folder: &str) -> Vec<String> {
        self.dir.as_ref().map(|dir| names_in(&dir.join(folder))).unwrap_or_default()
    }
}
