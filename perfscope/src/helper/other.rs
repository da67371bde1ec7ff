//! Helper threads on systems with no signals and no descriptor numbers to mind.

use std::ops::RangeInclusive;

pub fn spawn(work: fn()) -> bool {
    let thread = std::thread::Builder::new().name(super::NAME.to_string_lossy().into_owned());
    thread.spawn(move || super::run_as_helper(work)).is_ok()
}

/// A thread would gain nothing here, so the work is left to the caller.
pub fn run_and_wait(_: &mut (dyn FnMut() + Send)) {}

pub fn leave_shared_descriptors(_: Option<RangeInclusive<i32>>) -> bool {
    false
}

pub struct StandardDescriptors;

impl StandardDescriptors {
    pub fn reserve() -> Self {
        Self
    }
}
