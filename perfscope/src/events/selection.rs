//! What to open, as plain data.

use super::refusal::Refusal;
use crate::profile::Ratio;

/// An event list, resolved for one machine.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    /// In the order asked for. No two have one name.
    pub events: Vec<Event>,
    /// The figures that follow from these events. Each one's operands share a group if they fit.
    pub ratios: Vec<Ratio>,
    /// What the reader of a profile should know of the choice.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// The key in the profile: `cycles`, `cycles:k`, `cycles:uk`.
    pub name: String,
    pub requested: String,
    pub modes: Modes,
    /// What it counts on this CPU, where the name does not say.
    pub meaning: Option<String>,
    /// Events that were written within one pair of braces have one number.
    pub group: Option<usize>,
    pub counting: Result<Counting, Refusal>,
    /// How perf would open an event that we take from a clock or from `getrusage` instead.
    pub perf_encoding: Option<Encoding>,
}

impl Event {
    /// One for each PMU that counts it, and none if it is refused.
    pub fn encodings(&self) -> &[Encoding] {
        match &self.counting {
            Ok(Counting::Hardware(encodings)) => encodings,
            Ok(Counting::Software(encoding)) => std::slice::from_ref(encoding),
            Ok(Counting::Usage(_) | Counting::CpuTime) => self.perf_encoding.as_slice(),
            Err(_) => &[],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Modes {
    User,
    Kernel,
    Both,
}

impl Modes {
    pub fn letters(self) -> &'static str {
        match self {
            Self::User => "u",
            Self::Kernel => "k",
            Self::Both => "uk",
        }
    }

    /// The modifiers in a canonical name. User space is the default, and goes unsaid.
    pub(super) fn suffix(self) -> &'static str {
        if self == Self::User { "" } else { self.letters() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Counting {
    /// On the cores' PMU: one encoding for each core type that has the event.
    Hardware(Vec<Encoding>),
    /// By the kernel, which needs no counter for it: software events and tracepoints.
    Software(Encoding),
    /// By `getrusage`, which needs no permission.
    Usage(Usage),
    /// `task-clock`, which every profile has.
    CpuTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Faults,
    MinorFaults,
    MajorFaults,
    Switches,
}

/// The fields of `perf_event_attr` that say what to count.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Encoding {
    /// The PMU's name in sysfs.
    pub pmu: String,
    pub type_id: u32,
    pub config: u64,
    pub config1: u64,
    pub config2: u64,
    pub exclude_user: bool,
    pub exclude_kernel: bool,
    pub exclude_hv: bool,
}

/// Why an event that we could encode does not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// `perf_event_open` gave this errno.
    Open(i32),
    /// It opened, even alone in its group, and never got a counter.
    NeverScheduled,
    /// It opened for sampling, and its ring buffer could not be mapped.
    NoRing,
    /// This system has no `perf_event_open`.
    NoKernelSupport,
}
