//! One entry of an event list as numbers, before it is known what they will count for.

use super::Encoding;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Core,
    Software,
    Tracepoint,
    /// On a PMU that serves several CPUs at once, and says which to ask in `cpumask`.
    Uncore,
    /// The `msr` PMU: it follows a thread, but cannot tell user space from the kernel.
    Register,
}

impl Kind {
    /// The other PMUs answer EINVAL to any `exclude` flag.
    pub fn tells_modes_apart(self) -> bool {
        !matches!(self, Self::Uncore | Self::Register)
    }
}

#[derive(Clone, Debug)]
pub struct Encoded {
    /// Canonical, without modifiers.
    pub name: String,
    /// The canonical name of the event that it is built on, if it is built on one.
    pub base: Option<String>,
    pub kind: Kind,
    /// One for each PMU, and never none. The `exclude` flags are left to the caller.
    pub encodings: Vec<Encoding>,
}
