//! Systems without `perf_event_open`: no group opens, so none can be read.

use crate::events::{Encoding, Failure};

pub const USER_READ: &str = "none";

pub enum Group {}

pub fn prepare_for_forks() {}

impl Group {
    pub fn open(_: &[Encoding], _: bool) -> Result<Self, Failure> {
        Err(Failure::NoKernelSupport)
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
