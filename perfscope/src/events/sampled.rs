//! The one event on which addresses are sampled, and how often.

use super::refusal::Refusal;
use super::syntax::{self, Body, Term};
use super::{Counting, Encoding, Event, Usage, modes, resolve};
use crate::machine::Machine;
use crate::profile::metric;

/// Below this, a VM spends more time in the timer's interrupts than in the program.
const SHORTEST_CLOCK_PERIOD_NS: u64 = 50_000;
const LONGEST_PERIOD: u64 = 1 << 40;

#[derive(Clone, Debug)]
pub struct Sampled {
    pub event: Event,
    /// One sample is taken for this many events. It is fixed, so that all samples weigh the same.
    pub period: u64,
    pub shortest_period: u64,
    /// The ways to open it, best first. Each has an encoding for each core type.
    pub choices: Vec<Vec<Encoding>>,
}

/// Refuses `text` unless it is one event that this machine knows.
pub fn resolve_for_sampling(text: &str, machine: &Machine) -> Result<Sampled, Refusal> {
    let entries = syntax::parse(text);
    let spec = match &entries[..] {
        [entry] => entry.spec.clone()?,
        _ => return Err(Refusal::request("give one event, such as cache-misses")),
    };
    if matches!(spec.body, Body::Preset(_)) {
        return Err(
            Refusal::request("that is a set of events").with_hint("give one, such as cache-misses")
        );
    }
    let no_event = Refusal::request("it is no event of the kernel's")
        .with_hint("give one such as task-clock or page-faults");
    let event = resolve(text, machine).events.pop().ok_or(no_event)?;
    let counting = event.counting.clone()?;

    let encodings = event.encodings().to_vec();
    let with_kernel = |encoding: &Encoding| Encoding { exclude_kernel: false, ..encoding.clone() };
    let with_kernel = encodings.iter().map(with_kernel).collect();
    let choices = match counting {
        // They happen in the kernel, so with it left out there would be no sample.
        Counting::Usage(Usage::Switches) => vec![with_kernel],
        // CPU time holds the kernel's work, so its samples do too wherever that is permitted.
        Counting::CpuTime if modes::asked_for(spec.modifiers)?.is_none() => {
            vec![with_kernel, encodings]
        }
        _ => vec![encodings],
    };
    let period = given_period(&spec.body)?.unwrap_or_else(|| usual_period(&event.name, &counting));
    let shortest_period = if counting == Counting::CpuTime { SHORTEST_CLOCK_PERIOD_NS } else { 1 };
    if !(shortest_period..=LONGEST_PERIOD).contains(&period) {
        return Err(Refusal::request(format!(
            "the period must be from {shortest_period} to {LONGEST_PERIOD}"
        )));
    }
    Ok(Sampled { event, period, shortest_period, choices })
}

fn given_period(body: &Body) -> Result<Option<u64>, Refusal> {
    let Body::Terms(_, terms) = body else { return Ok(None) };
    let value_of = |wanted: &str| {
        terms.iter().rev().find_map(|term| match term {
            Term::Number(key, value) if key == wanted => Some(*value),
            _ => None,
        })
    };
    match value_of("freq") {
        Some(_) => Err(Refusal::request("`freq` would give samples of unequal weight")
            .with_hint("use `period`")),
        None => Ok(value_of("period")),
    }
}

/// The default periods are primes, so that sampling does not fall into step with a loop. The
/// clock's gives only 667 samples a second, because a timer interrupt can take over 20 µs in a VM.
fn usual_period(name: &str, counting: &Counting) -> u64 {
    let base = name.split(':').next().unwrap_or_default();
    match counting {
        Counting::CpuTime => 1_499_977,
        Counting::Hardware(_) if base.contains("miss") || base == "from-memory" => 20_011,
        Counting::Hardware(_) if base == metric::BRANCHES => 500_009,
        Counting::Hardware(_) => 2_000_003,
        Counting::Software(_) | Counting::Usage(_) => 61,
    }
}
