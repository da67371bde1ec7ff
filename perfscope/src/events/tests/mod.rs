//! Tests against the stand-in machines of the repository's `tests/data/machines`.

mod failures;
mod presets;
mod properties;
#[cfg(feature = "vendor-events")]
mod refusals;
mod selections;

use std::fs;
use std::path::{Path, PathBuf};

use super::{Event, Selection, resolve};
use crate::machine::Machine;

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/data/machines").join(name)
}

fn machine(name: &str) -> Machine {
    with_cpuid(name, fs::read_to_string(folder(name).join("cpuid")).unwrap().trim())
}

fn with_cpuid(name: &str, cpuid: &str) -> Machine {
    Machine::at(&folder(name), &folder(name).join("proc"), Some(cpuid.to_owned()))
}

#[track_caller]
fn one(text: &str, machine: &Machine) -> Event {
    let [event] = resolve(text, machine).events.try_into().unwrap();
    event
}

fn names(selection: &Selection) -> Vec<&str> {
    selection.events.iter().map(|event| &*event.name).collect()
}

fn ratio_names(selection: &Selection) -> Vec<&str> {
    selection.ratios.iter().map(|ratio| &*ratio.name).collect()
}

fn configs(event: &Event) -> Vec<u64> {
    event.encodings().iter().map(|encoding| encoding.config).collect()
}
