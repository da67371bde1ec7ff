//! What is measured.

use crate::bodies::{Body, CacheMiss, Compute, Empty, Lookup};
use crate::floors::{Bare, ClockPair, GroupReadPair};
use crate::scopes::{self, Labelled, Leaf, Nested, Siblings, reported_per_call};
use crate::tool::{Tool, cost_per_call};
use crate::{programs, thousand_scopes};

type Environment = &'static [(&'static str, &'static str)];

const OFF: Environment = &[];
const ON: Environment = &[("PERFSCOPE", "1")];
const ALL_TIMED: Environment = &[("PERFSCOPE", "1"), ("PERFSCOPE_SAMPLE", "time")];
const EVERY_CALL: Environment = &[("PERFSCOPE", "1"), ("PERFSCOPE_SAMPLE", "all")];
/// The profile goes to the folder that the driver makes for each sample.
const LINES: Environment =
    &[("PERFSCOPE", "1"), ("PERFSCOPE_LINES", "1"), ("PERFSCOPE_OUT", "profiles")];

pub struct Row {
    pub name: &'static str,
    pub environment: Environment,
    pub work: Work,
}

#[derive(Clone, Copy)]
pub enum Work {
    /// Gives the CPU time of one call.
    Calls(fn() -> f64),
    /// The CPU time of a whole program, with start-up and the summary.
    Program(&'static str),
    /// The same, of a process that does only this.
    Process(fn()),
    /// The most memory that was resident, during this work and a snapshot.
    PeakMemory(fn()),
}

impl Row {
    pub fn unit(&self) -> &'static str {
        match self.work {
            Work::Calls(_) => "ns",
            Work::Program(_) | Work::Process(_) => "ms",
            Work::PeakMemory(_) => "MiB",
        }
    }

    /// Memory hardly varies from run to run, and takes long to measure.
    pub fn most_rounds(&self) -> usize {
        if matches!(self.work, Work::PeakMemory(_)) { 3 } else { usize::MAX }
    }
}

fn row(name: &'static str, environment: Environment, work: Work) -> Row {
    Row { name, environment, work }
}

fn calls<T: Tool + Sync, B: Body>(name: &'static str, environment: Environment) -> Row {
    row(name, environment, Work::Calls(cost_per_call::<T, B, 1>))
}

fn call_millions<const MILLIONS: u64>() {
    (0..MILLIONS * 1_000_000).for_each(|_| Leaf.call(&mut Empty));
}

/// Rows that are compared stand close together, and so run close together.
pub fn all() -> Vec<Row> {
    let synthesis = Work::Program(env!("CARGO_BIN_EXE_synthesis-workload"));
    let mut rows = vec![
        calls::<Bare, Empty>("empty/bare", OFF),
        calls::<Leaf, Empty>("empty/off", OFF),
        calls::<Nested, Empty>("empty/nested", ON),
        calls::<ClockPair, Empty>("empty/clock-pair", OFF),
        calls::<Leaf, Empty>("empty/default", ON),
        calls::<Leaf, Empty>("empty/lines", LINES),
        calls::<Siblings, Empty>("empty/siblings", ON),
        calls::<scopes::Work, Empty>("empty/parent-enter", ON),
        calls::<Labelled, Empty>("empty/label", ON),
        calls::<Leaf, Empty>("empty/sample-time", ALL_TIMED),
        calls::<GroupReadPair, Empty>("empty/group-read-pair", OFF),
        calls::<Leaf, Empty>("empty/sample-all", EVERY_CALL),
    ];
    #[cfg(feature = "peers")]
    rows.extend(peers());
    rows.extend([
        row("two-threads/clock-pair", OFF, Work::Calls(cost_per_call::<ClockPair, Empty, 2>)),
        row("two-threads/default", ON, Work::Calls(cost_per_call::<Leaf, Empty, 2>)),
        calls::<Bare, Compute>("compute/bare", OFF),
        calls::<Leaf, Compute>("compute/default", ON),
        calls::<ClockPair, CacheMiss>("cache-miss/clock-pair", OFF),
        calls::<Leaf, CacheMiss>("cache-miss/default", ON),
        calls::<Bare, CacheMiss>("cache-miss/bare", OFF),
        calls::<Leaf, Lookup>("lookup/default", ON),
        calls::<Bare, Lookup>("lookup/bare", OFF),
        row("lookup/reported", ON, Work::Calls(reported_per_call::<Lookup>)),
        row("synthesis/off", OFF, synthesis),
        row("synthesis/default", ON, synthesis),
        row("synthesis/lines", LINES, synthesis),
        row("thread-switches/default", ON, Work::Process(programs::switch_threads)),
        row("thread-switches/lines", LINES, Work::Process(programs::switch_threads)),
        row("idle-service/off", OFF, Work::Process(programs::idle_service)),
        row("idle-service/default", ON, Work::Process(programs::idle_service)),
        row("deep-nesting/off", OFF, Work::Process(programs::deep_nesting)),
        row("deep-nesting/default", ON, Work::Process(programs::deep_nesting)),
        row("parser/off", OFF, Work::Process(programs::parse)),
        row("parser/default", ON, Work::Process(programs::parse)),
        row("one-scope/off", OFF, Work::Process(programs::one_scope)),
        row("one-scope/default", ON, Work::Process(programs::one_scope)),
        row("memory/parser", ON, Work::PeakMemory(programs::parse)),
        row("memory/5M-calls", ON, Work::PeakMemory(call_millions::<5>)),
        row("memory/50M-calls", ON, Work::PeakMemory(call_millions::<50>)),
        row("memory/1000-scopes-64-threads", ON, Work::PeakMemory(thousand_scopes::on_64_threads)),
    ]);
    rows
}

#[cfg(feature = "peers")]
fn peers() -> [Row; 8] {
    use crate::peers::{CoarseProf, Hotpath, Puffin, Registry, Tracing};
    const NO_SERVER: Environment = &[("HOTPATH_METRICS_SERVER_OFF", "1")];
    [
        calls::<Hotpath, Empty>("empty/hotpath", NO_SERVER),
        calls::<Puffin, Empty>("empty/puffin", OFF),
        calls::<CoarseProf, Empty>("empty/coarse-prof", OFF),
        calls::<Tracing<true>, Empty>("empty/tracing-timing", OFF),
        calls::<Registry<true>, Empty>("empty/layer", ON),
        calls::<Registry<false>, Empty>("empty/tracing-registry", OFF),
        calls::<Tracing<false>, Empty>("empty/tracing-disabled", OFF),
        calls::<Hotpath, CacheMiss>("cache-miss/hotpath", NO_SERVER),
    ]
}
