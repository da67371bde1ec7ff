//! Systems without `perf_event_open`: no group opens, so none can be read.

use crate::events::{Encoding, Failure};

pub const USER_READ: &str = "none";

pub enum Group {}

pub fn prepare_for_forks() {}

impl Group {
    pub fn open(_: &[Encoding], _: super::Opening) -> Result<Self, Failure> {
        Err(Failure::NoKernelSupport)
    }

    pub fn has_stopped(&self) -> bool {
        match *self {}
    }

    pub fn is_mapped(&self) -> bool {
        match *self {}
    }

    pub fn reads_in_user_space(&self) -> bool {
        match *self {}
    }

    pub fn set_enabled(&self, _: bool) {
        match *self {}
    }

    pub fn read(&self, _: &mut [u64]) {
        match *self {}
    }

    pub fn read_own(&self, _: &mut [u64]) {
        match *self {}
    }
}

pub enum Ring {}

impl Ring {
    pub fn open(_: &[Encoding], _: super::Phase) -> Result<Self, Failure> {
        Err(Failure::NoKernelSupport)
    }

    /// # Safety
    /// There is no ring to call it on.
    pub unsafe fn watch(&self) -> super::HeadWatch {
        match *self {}
    }

    pub fn filled_share(&self) -> f64 {
        match *self {}
    }

    pub fn settle(&self) {
        match *self {}
    }

    pub fn needs_a_visit(&self) -> bool {
        match *self {}
    }

    pub fn drained_head(&self) -> u64 {
        match *self {}
    }

    pub fn is_full(&self) -> bool {
        match *self {}
    }

    pub fn drain(&self, _: impl FnMut(super::RingRecord<'_>)) -> u64 {
        match *self {}
    }
}

pub fn descriptor_range() -> Option<std::ops::RangeInclusive<i32>> {
    None
}
