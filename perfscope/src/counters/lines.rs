//! How threads sample addresses for `PERFSCOPE_LINES`, or why they cannot.

use std::ops::Range;

use super::{Phase, Ring};
use crate::events::{self, Encoding, Failure, Modes, Refusal};
use crate::machine::Machine;
use crate::profile::AddressSamples;

pub struct LinesPlan {
    /// The profile's record of it, with no samples yet.
    pub record: AddressSamples,
    /// Empty if it is refused.
    encodings: Vec<Encoding>,
    shortest_period: u64,
}

impl LinesPlan {
    /// Tries the event on the calling thread, unless `perf_event_open` must not be called.
    pub fn new(text: &str, machine: &Machine, may_open: bool) -> Self {
        let mut record = AddressSamples { event: text.to_owned(), runs: 1, ..Default::default() };
        let mut shortest_period = 1;
        let found = events::resolve_for_sampling(text, machine).and_then(|mut sampled| {
            (record.event, record.period) = (sampled.event.name.clone(), sampled.period);
            shortest_period = sampled.shortest_period;
            let mut reason = Refusal::system("PERFSCOPE_EVENTS=none forbids perf_event_open");
            for encodings in sampled.choices.into_iter().filter(|_| may_open) {
                sampled.event.modes = modes_of(&encodings[0]);
                match Ring::open(&encodings, Phase::settled(sampled.period)) {
                    Ok(_) => return Ok(encodings),
                    Err(failure) => reason = explain(&sampled.event, failure, machine),
                }
            }
            Err(reason)
        });
        match &found {
            Ok(encodings) => record.modifiers = modes_of(&encodings[0]).letters().to_owned(),
            Err(reason) => record.reason = Some(reason.to_string()),
        }
        Self { record, encodings: found.unwrap_or_default(), shortest_period }
    }

    pub fn works(&self) -> bool {
        !self.encodings.is_empty()
    }

    /// Starts to sample the calling thread.
    pub fn open(&self, random: u64) -> Option<Ring> {
        let phase = || Phase::random(self.record.period, self.shortest_period, random);
        self.works().then(|| Ring::open(&self.encodings, phase()).ok()).flatten()
    }
}

fn modes_of(encoding: &Encoding) -> Modes {
    match (encoding.exclude_user, encoding.exclude_kernel) {
        (true, _) => Modes::Kernel,
        (_, true) => Modes::User,
        _ => Modes::Both,
    }
}

fn explain(event: &events::Event, failure: Failure, machine: &Machine) -> Refusal {
    match failure {
        Failure::Open(events::EOPNOTSUPP) if !machine.cores.is_empty() => {
            Refusal::system("this PMU can count the event, but has no interrupt to sample it")
                .with_hint("use task-clock")
        }
        _ => events::explain_failure(event, failure, machine),
    }
}

/// What a [`Ring`] gives when it is drained.
pub enum RingRecord<'a> {
    /// The sampled address, and then an address within the call instruction of each caller.
    Sample(&'a [u64]),
    /// So many samples found the ring full.
    Lost(u64),
    /// The kernel took no samples for a while, as they came faster than it allows.
    Throttled,
    /// The thread has mapped code at these addresses, as by `dlopen`.
    Mapped(Range<u64>),
}

/// Stands first in a sample that was taken in the kernel. The rest is where the program entered it.
pub const IN_KERNEL: u64 = u64::MAX;
