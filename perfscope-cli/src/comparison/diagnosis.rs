//! The likeliest reason for a change, and the measurement that would test it.

use perfscope::__private::profile::{Data, metric};
use perfscope::__private::report::format::duration;
use serde::Serialize;

use super::change::{Change, Direction, Per, signed};
use super::{Comparison, Side, Verdict};
use crate::launch::quote;

/// A factor explains a change if it accounts for this much of it.
const MOST_OF_IT: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Waiting,
    Instructions,
    Allocations,
    Ipc,
    /// CPU time moved, and user-space cycles did not.
    KernelOrClock,
    /// CPU time moved, and no counter tells why.
    CpuTime,
}

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    pub scope: Option<String>,
    pub cause: Cause,
    pub hypothesis: String,
    /// What `next` would show.
    pub purpose: String,
    pub next: String,
}

/// The changes of one scope, which moved in `direction`.
struct Case<'a> {
    changes: Vec<&'a Change>,
    direction: Direction,
    name: &'a str,
}

fn quoted(change: &Change) -> String {
    let [before, after] = change.figures();
    let share = if change.change.is_finite() {
        format!(", {}", signed(change.change))
    } else {
        String::new()
    };
    format!("{} {before} to {after}{share}", change.label())
}

/// How much of `whole`'s change, as a factor, is in `part`.
fn explains(part: &Change, whole: &Change) -> bool {
    part.change.ln_1p() / whole.change.ln_1p() >= MOST_OF_IT
}

impl Case<'_> {
    fn get(&self, name: &str) -> Option<&Change> {
        self.changes.iter().copied().find(|change| change.metric == name)
    }

    fn moved(&self, name: &str) -> Option<&Change> {
        self.get(name).filter(|change| change.direction == self.direction)
    }

    fn word<'w>(&self, if_higher: &'w str, if_lower: &'w str) -> &'w str {
        if self.direction == Direction::Higher { if_higher } else { if_lower }
    }

    fn allocated(&self) -> Option<String> {
        let change = self.moved(metric::ALLOCS).or_else(|| self.moved(metric::ALLOC_BYTES))?;
        Some(format!("allocated {} ({})", self.word("more", "less"), quoted(change)))
    }

    fn waiting(&self, time: &Change) -> Option<(Cause, String)> {
        let on_cpu =
            self.get(metric::CPU_TIME).filter(|cpu| cpu.direction != Direction::Unknown)?;
        // The threads of a whole run work side by side, so there only factors compare.
        let is_waiting = match time.per {
            Per::Run => !explains(on_cpu, time),
            _ => (on_cpu.after - on_cpu.before) / (time.after - time.before) < 1.0 - MOST_OF_IT,
        };
        let [before, after] = [time.before - on_cpu.before, time.after - on_cpu.after]
            .map(|ns| duration(ns.max(0.0)));
        let figures = match time.per {
            Per::Run => format!("{}; {}", quoted(time), quoted(on_cpu)),
            _ => format!("time off the CPU {before} to {after}; {}", quoted(on_cpu)),
        };
        is_waiting.then(|| {
            (
                Cause::Waiting,
                format!("{} waited {} ({figures}).", self.name, self.word("more", "less")),
            )
        })
    }

    fn instructions(&self, time: Option<&Change>) -> Option<(Cause, String)> {
        let instructions = self.moved(metric::INSTRUCTIONS)?;
        let cost = self.moved(metric::CYCLES).or(time);
        let also = self.allocated().map(|text| format!(" and {text}")).unwrap_or_default();
        let more = self.word("more", "fewer");
        let text =
            format!("{} ran {more} instructions ({}){also}.", self.name, quoted(instructions));
        cost.is_none_or(|cost| explains(instructions, cost)).then_some((Cause::Instructions, text))
    }

    /// The counters that moved with the time, by what they point to.
    fn suspects(&self) -> String {
        const KINDS: [(&str, &[&str]); 4] = [
            ("branches", &["branch-miss", "mispredict", "br_mis", "brn_misp"]),
            ("the TLB", &["tlb", "walk"]),
            ("caches", &["miss", "from-memory", "refill"]),
            ("stalls", &["stall", "-slots", "recovery"]),
        ];
        let kind_of = |change: &Change| {
            let name = change.metric.to_lowercase();
            KINDS.iter().position(|(_, signs)| signs.iter().any(|sign| name.contains(sign)))
        };
        let counted = || self.changes.iter().filter(|change| kind_of(change).is_some());
        let found = KINDS.iter().enumerate().filter_map(|(kind, (name, _))| {
            let moved =
                counted().filter(|c| kind_of(c) == Some(kind) && c.direction == self.direction);
            let most = moved.max_by(|a, b| a.change.abs().total_cmp(&b.change.abs()))?;
            Some(format!("{name} ({})", quoted(most)))
        });
        match found.reduce(|first, second| format!("{first} and {second}")) {
            Some(found) => format!("That points to {found}."),
            None if counted().next().is_some() => {
                "No counted miss or stall moved with it.".to_owned()
            }
            None => "Misses and stalls were not counted.".to_owned(),
        }
    }

    fn by_cycles(&self, time: &Change) -> Option<(Cause, String)> {
        let (cycles, instructions) = (self.get(metric::CYCLES)?, self.get(metric::INSTRUCTIONS)?);
        if [cycles, instructions].iter().any(|change| change.direction == Direction::Unknown) {
            return None;
        }
        if !explains(cycles, time) {
            let faults =
                self.moved(metric::PAGE_FAULTS).map(|faults| format!("; {}", quoted(faults)));
            let text = format!(
                "{} spent {} time in the kernel, or ran at another clock speed: its own cycles do not \
                 account for it ({}; {}{}).",
                self.name,
                self.word("more", "less"),
                quoted(time),
                quoted(cycles),
                faults.unwrap_or_default()
            );
            return Some((Cause::KernelOrClock, text));
        }
        let text = format!(
            "{} ran {} instructions at {} IPC (IPC {:.2} to {:.2}; {}). {}",
            self.name,
            if instructions.change.abs() < 0.02 { "the same" } else { "its" },
            self.word("lower", "higher"),
            instructions.before / cycles.before,
            instructions.after / cycles.after,
            quoted(instructions),
            self.suspects()
        );
        Some((Cause::Ipc, text))
    }

    fn without_counters(&self, time: Option<&Change>) -> Option<(Cause, String)> {
        let more = self.word("more", "less");
        let cpu = time.map(|time| quoted(self.moved(metric::CPU_TIME).unwrap_or(time)));
        let faults = self.moved(metric::PAGE_FAULTS).map(|faults| {
            format!("took {} page faults ({})", self.word("more", "fewer"), quoted(faults))
        });
        let name = self.name;
        let against = self.get(metric::ALLOCS).filter(|allocs| allocs.has_moved()).map(|allocs| {
            format!(", though it allocated {} ({})", self.word("less", "more"), quoted(allocs))
        });
        let against = against.unwrap_or_default();
        Some(match (self.allocated(), faults, cpu) {
            (Some(allocated), faults, cpu) => {
                let cpu = cpu.map(|cpu| format!("used {more} CPU ({cpu})"));
                let rest: String =
                    faults.into_iter().chain(cpu).map(|part| format!(" and {part}")).collect();
                (Cause::Allocations, format!("{name} {allocated}{rest}."))
            }
            (None, Some(faults), Some(cpu)) => {
                (Cause::KernelOrClock, format!("{name} {faults} and used {more} CPU ({cpu})."))
            }
            (None, None, Some(cpu)) if time?.per == Per::Run => (
                Cause::CpuTime,
                format!(
                    "{name} used {more} CPU ({cpu}), outside the scopes that both sides have, or spread thinly over them."
                ),
            ),
            (None, None, Some(cpu)) => (
                Cause::CpuTime,
                format!(
                    "{name} used {more} CPU ({cpu}){against}. Without hardware counters, a change in instructions looks the same as one in IPC."
                ),
            ),
            (None, _, None) => return None,
        })
    }
}

impl Diagnosis {
    pub(super) fn of(comparison: &Comparison, sides: &[Side; 2], after: &Data) -> Option<Self> {
        let time = match comparison.verdict {
            Verdict::Slower => comparison.main_change(Direction::Higher),
            Verdict::Faster => comparison.main_change(Direction::Lower),
            Verdict::NoChange | Verdict::Unknown => None,
        };
        let lead = time.or_else(|| comparison.main_count())?;
        let case = Case {
            changes: comparison
                .changes
                .iter()
                .filter(|change| change.scope == lead.scope)
                .collect(),
            direction: lead.direction,
            name: comparison.name(lead.scope.as_deref()),
        };
        let (cause, hypothesis) = time
            .and_then(|time| case.waiting(time))
            .or_else(|| case.instructions(time))
            .or_else(|| case.by_cycles(time?))
            .or_else(|| case.without_counters(time))?;
        let (purpose, next) = next_step(cause, &case, sides, after);
        Some(Self {
            scope: lead.scope.clone(),
            cause,
            hypothesis,
            purpose: purpose.to_owned(),
            next,
        })
    }
}

fn next_step(cause: Cause, case: &Case, sides: &[Side; 2], after: &Data) -> (&'static str, String) {
    let [a, b] = [0, 1].map(|at| {
        if sides[at].is_command {
            sides[at].source.clone()
        } else {
            format!("COMMAND {}", ["A", "B"][at])
        }
    });
    let is_of_scope = case.changes.iter().any(|change| change.scope.is_some());
    let filter =
        if is_of_scope { format!("PERFSCOPE_FILTER={} ", quote(case.name)) } else { String::new() };
    let compare =
        |events: &str| format!("{filter}perfscope compare -e {events} {} {}", quote(&a), quote(&b));
    let record =
        |event: &str| format!("perf record -g -e {event} -- sh -c {} && perf report", quote(&b));
    let was_asked = |event: &str| after.events.iter().any(|asked| asked.requested.contains(event));
    let lacks_pmu = after.event(metric::INSTRUCTIONS).is_some_and(|event| !event.is_available());
    match cause {
        Cause::Waiting if was_asked("@sched") => {
            ("to see where it blocks", record("context-switches -c 1"))
        }
        Cause::Waiting => ("to tell blocking from faults and migrations", compare("@sched")),
        Cause::Instructions => ("to see which lines run them", record("instructions:u")),
        Cause::Ipc if was_asked("@cache") => {
            ("to see which lines take the cycles", record("cycles:u"))
        }
        Cause::Ipc => (
            "to tell caches from branches and stalls",
            compare("cycles,instructions,@cache,@branch,@stalls"),
        ),
        Cause::KernelOrClock if lacks_pmu => {
            ("to see what touches new pages", record("page-faults:u"))
        }
        Cause::KernelOrClock => {
            ("to count the kernel's share", compare("cycles,cycles:k,instructions:k,page-faults"))
        }
        Cause::CpuTime if !is_of_scope => {
            ("to find what is worth annotating", record("cpu-clock:u"))
        }
        Cause::Allocations | Cause::CpuTime if lacks_pmu => (
            "on a machine with a PMU, to count instructions and cycles",
            compare("cycles,instructions,cache-misses,branch-misses"),
        ),
        Cause::Allocations | Cause::CpuTime => (
            "to count instructions and cycles",
            compare("cycles,instructions,cache-misses,branch-misses"),
        ),
    }
}
