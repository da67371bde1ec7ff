//! Systems without `perf_event_open`.

use std::io;

use perfscope::__private::events::Encoding;

pub type Reading = [u64; 3];

pub enum Counter {}

impl Counter {
    pub fn open(_: &Encoding, _: u32) -> io::Result<Self> {
        Err(io::Error::other("counters need Linux on x86-64, aarch64 or riscv64"))
    }

    pub fn read(&self) -> io::Result<Reading> {
        match *self {}
    }
}
