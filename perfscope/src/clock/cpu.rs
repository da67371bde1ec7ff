//! Targets on which we read no counter of the CPU's.

pub const NAME: &str = "none";

#[derive(Clone, Copy)]
pub enum Counter {}

impl Counter {
    pub fn detect() -> Option<Self> {
        None
    }

    pub fn read(self) -> u64 {
        match self {}
    }
}
