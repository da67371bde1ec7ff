//! The likeliest reason for a change.

use perfscope::__private::profile::{Data, Ratio, Term, metric, top_down};
use perfscope::__private::report::format::duration;
use serde::Serialize;

use super::cause::Cause;
use super::change::{Change, Direction, Per, signed, weightiest};
use super::inside::Inside;
use super::next_step::next_step;
use super::{Comparison, Side, Verdict, simulated};

/// A factor explains a change if it accounts for this much of it.
const MOST_OF_IT: f64 = 0.5;
/// Generous costs of one allocation, allocated byte and page fault. A change in one of these is
/// named only if at that cost it could be this share of the change in time.
const COSTS_NS: [(&str, f64); 4] = [
    (metric::ALLOCS, 200.0),
    (metric::ALLOC_BYTES, 1.0),
    (metric::KEPT_BYTES, 1.0),
    (metric::PAGE_FAULTS, 10_000.0),
];
const SOME_OF_IT: f64 = 0.1;

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    pub scope: Option<String>,
    pub cause: Cause,
    pub hypothesis: String,
    /// With address samples on both sides, the functions within that scope.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inside: Option<Inside>,
    /// What `next` would show.
    pub purpose: String,
    pub next: String,
}

/// The changes of one scope, which moved in `direction`.
struct Case<'a> {
    changes: Vec<&'a Change>,
    direction: Direction,
    /// The change in time that is to be explained, if there is one.
    time: Option<&'a Change>,
    name: &'a str,
    is_parallel: bool,
    ratios: &'a [Ratio],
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

/// The time blocked and the time waiting for a CPU, in a scope's mean call or in all scopes.
fn waits(side: &Side, change: &Change) -> Option<[f64; 2]> {
    let profile = side.runs.median();
    let sum = |name: &str| match change.scope.as_deref() {
        Some(scope) => {
            let scope = profile.scope(scope)?;
            Some(
                scope.total(name)? as f64
                    / if change.per == Per::Item { scope.items } else { scope.calls } as f64,
            )
        }
        None => profile.whole_scopes().map(|scope| Some(scope.metrics.get(name)?.own as f64)).sum(),
    };
    let blocked = sum(metric::BLOCKED)?;
    Some([blocked, (sum(metric::TIME)? - sum(metric::CPU_TIME)? - blocked).max(0.0)])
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
        self.get(name)
            .filter(|change| change.direction == self.direction && self.could_matter(change))
    }

    /// A count that repeats exactly has "changed" even by one in a million.
    fn could_matter(&self, count: &Change) -> bool {
        let cost = COSTS_NS.iter().find(|(name, _)| *name == count.metric);
        let size = |change: &Change| (change.after - change.before).abs();
        cost.zip(self.time).is_none_or(|((_, ns), time)| {
            count.change.abs() >= SOME_OF_IT * time.change.abs().min(1.0)
                && size(count) * ns >= SOME_OF_IT * size(time)
        })
    }

    fn word<'w>(&self, if_higher: &'w str, if_lower: &'w str) -> &'w str {
        if self.direction == Direction::Higher { if_higher } else { if_lower }
    }

    fn allocated(&self) -> Option<String> {
        let more = self.word("more", "less");
        match self.moved(metric::ALLOCS).or_else(|| self.moved(metric::ALLOC_BYTES)) {
            Some(change) => Some(format!("allocated {more} ({})", quoted(change))),
            None => {
                Some(format!("kept {more} memory ({})", quoted(self.moved(metric::KEPT_BYTES)?)))
            }
        }
    }

    fn waiting(&self, time: &Change, sides: &[Side; 2]) -> Option<(Cause, String)> {
        let on_cpu =
            self.get(metric::CPU_TIME).filter(|cpu| cpu.direction != Direction::Unknown)?;
        // The threads of a whole run or a parallel scope work side by side, so there only factors compare.
        let is_waiting = match time.per {
            _ if self.is_parallel => !explains(on_cpu, time),
            Per::Run => !explains(on_cpu, time),
            _ => (on_cpu.after - on_cpu.before) / (time.after - time.before) < 1.0 - MOST_OF_IT,
        };
        let [before, after] = [time.before - on_cpu.before, time.after - on_cpu.after]
            .map(|ns| duration(ns.max(0.0)));
        let figures = match time.per {
            Per::Run => format!("{}; {}", quoted(time), quoted(on_cpu)),
            _ => format!("time off the CPU {before} to {after}; {}", quoted(on_cpu)),
        };
        if self.is_parallel {
            let (name, less) = (self.name, self.word("less", "more"));
            let text = format!(
                "{name} ran {less} of its work in parallel ({}; {}).",
                quoted(time),
                quoted(on_cpu)
            );
            return is_waiting.then_some((Cause::Waiting, text));
        }
        let (name, longer) = (self.name, self.word("for longer", "for less time"));
        let waited = |figures| {
            (Cause::Waiting, format!("{name} waited {} ({figures}).", self.word("more", "less")))
        };
        // A future's latency also holds the time between its polls, which is neither kind of wait.
        let waits = waits(&sides[0], time)
            .zip(waits(&sides[1], time))
            .filter(|_| time.metric == metric::TIME);
        let Some((before, after)) = waits else { return is_waiting.then(|| waited(figures)) };
        let [blocked, for_cpu] =
            [0, 1].map(|kind| (after[kind] - before[kind]) * time.change.signum());
        let text = |kind: usize| format!("{} to {}", duration(before[kind]), duration(after[kind]));
        is_waiting.then(|| match for_cpu > blocked.max(0.0) {
            true => {
                let hypothesis = format!(
                    "{name} was ready to run but had no CPU {longer} (waiting for a CPU {}; blocked {}; {}). \
                     That comes from other threads or programs, or from a CPU quota.",
                    text(1),
                    text(0),
                    quoted(on_cpu)
                );
                (Cause::CpuContention, hypothesis)
            }
            false => waited(format!("{figures}; blocked {}", text(0))),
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

    /// The part of top-down level 1 that has most of the change in issue slots.
    fn top_down(&self) -> Option<String> {
        let sides: [fn(&Change) -> f64; 2] = [|change| change.before, |change| change.after];
        let part = |name: &'static str| {
            let ratio = self.ratios.iter().find(|ratio| ratio.name == name)?;
            let [before, after] = sides.map(|side| {
                let count = |name: &str| self.get(name).map(side);
                Term::sum(&ratio.numerator, count).zip(ratio.evaluate(count))
            });
            let ((slots_before, share_before), (slots_after, share_after)) = before.zip(after)?;
            let moved = (slots_after - slots_before)
                * if self.direction == Direction::Higher { 1.0 } else { -1.0 };
            Some((moved, name, share_before, share_after))
        };
        let parts: Vec<_> = top_down::SHARES.into_iter().map(part).collect::<Option<_>>()?;
        let all: f64 = parts.iter().map(|part| part.0).sum();
        let (moved, name, before, after) = parts.into_iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
        let change = self.word("added", "saved");
        (all > 0.0 && moved >= MOST_OF_IT * all).then(|| {
            format!("Top-down puts most of the {change} slots in {name} ({before:.0}% to {after:.0}% of all slots).")
        })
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
        // Top-down says more of the stalls than any one of its events does.
        let top_down = self.top_down();
        let kinds = KINDS.len() - usize::from(top_down.is_some());
        let counted = || {
            self.changes.iter().filter(|change| kind_of(change).is_some_and(|kind| kind < kinds))
        };
        let found = KINDS.iter().enumerate().filter_map(|(kind, (name, _))| {
            let moved =
                counted().filter(|c| kind_of(c) == Some(kind) && c.direction == self.direction);
            let most = moved.max_by(|a, b| a.change.abs().total_cmp(&b.change.abs()))?;
            Some(format!("{name} ({})", quoted(most)))
        });
        match (top_down, found.reduce(|first, second| format!("{first} and {second}"))) {
            (Some(top_down), Some(found)) => format!("{top_down} The misses point to {found}."),
            (Some(top_down), None) => top_down,
            (None, Some(found)) => format!("That points to {found}."),
            _ if counted().next().is_some() => "No counted miss or stall moved with it.".to_owned(),
            _ => "Misses and stalls were not counted.".to_owned(),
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

    /// For where `@stalls` leaves no counter for cycles.
    fn by_top_down(&self, time: &Change) -> Option<(Cause, String)> {
        let (top_down, more) = (self.top_down()?, self.word("more", "less"));
        Some((Cause::Ipc, format!("{} took {more} time ({}). {top_down}", self.name, quoted(time))))
    }

    /// `changes` come from [`simulated::weightiest`]. The first one decides the cause.
    fn by_simulation(&self, changes: &[&Change]) -> Option<(Cause, String)> {
        let (main, others) = changes.split_first()?;
        let more =
            |change: &Change| if change.direction == Direction::Higher { "more" } else { "fewer" };
        let phrase = |change: &&Change| {
            let what = match &*change.metric {
                metric::INSTRUCTIONS => "instructions",
                metric::BRANCH_MISSES => "branch misses",
                metric::L1D_MISSES => "first-level cache misses",
                _ => "last-level cache misses",
            };
            format!("{} {what} ({})", more(change), quoted(change))
        };
        let cause = match &*main.metric {
            metric::INSTRUCTIONS => Cause::Instructions,
            metric::BRANCH_MISSES => Cause::BranchMisses,
            _ => Cause::CacheMisses,
        };
        let mut text = format!("{} had {}", self.name, phrase(main));
        text.extend(others.iter().map(|change| format!(", and {}", phrase(change))));
        if changes.iter().all(|change| change.metric != metric::INSTRUCTIONS) {
            let instructions = self.get(metric::INSTRUCTIONS)?;
            let about = if instructions.change == 0.0 { "" } else { "about " };
            text += &format!(", with {about}the same instructions ({})", quoted(instructions));
        }
        text.extend(self.allocated().map(|allocated| format!(". It {allocated}")));
        Some((cause, text + "."))
    }

    fn without_counters(&self, time: Option<&Change>) -> Option<(Cause, String)> {
        let more = self.word("more", "less");
        let cpu = time.map(|time| quoted(self.get(metric::CPU_TIME).unwrap_or(time)));
        let faults = self.moved(metric::PAGE_FAULTS).map(|faults| {
            format!("took {} page faults ({})", self.word("more", "fewer"), quoted(faults))
        });
        let name = self.name;
        let against = self
            .get(metric::ALLOCS)
            .filter(|allocs| allocs.has_moved() && self.could_matter(allocs))
            .map(|allocs| {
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
                    "{name} used {more} CPU ({cpu}){against}. Without hardware counters, it is unknown whether it ran {} instructions, or ran them {}.",
                    self.word("more", "fewer"),
                    self.word("slower", "faster")
                ),
            ),
            (None, _, None) => return None,
        })
    }
}

/// The whole run is timed more precisely than a scope, so its time can be the only one that moved.
/// Returns a scope's change in instructions if, at that scope's time per instruction in A, it
/// accounts for at least half of the whole run's change in time.
fn instructions_behind_whole_run<'a>(
    comparison: &'a Comparison,
    time: &Change,
) -> Option<&'a Change> {
    let instructions = comparison.main_count().filter(|count| {
        time.scope.is_none()
            && count.metric == metric::INSTRUCTIONS
            && count.direction == time.direction
    })?;
    let scope_time = comparison.changes.iter().find(|change| {
        change.scope == instructions.scope
            && change.metric == metric::TIME
            && change.percentile.is_none()
    })?;
    let expected = instructions.own_effect * scope_time.before / instructions.before;
    (expected / (time.after - time.before) >= MOST_OF_IT).then_some(instructions)
}

/// A hot scope's time is sampled, so on a busy machine it can be within noise while its caller's
/// has clearly moved. Returns such a scope's clear change in CPU time, if its self cost moved more
/// than that of `time`'s scope, or by at least half of the whole run's change.
fn cpu_behind_caller<'a>(comparison: &'a Comparison, time: &Change) -> Option<&'a Change> {
    let is_within_noise = |scope: &Option<String>| {
        !comparison.times().any(|change| change.scope == *scope && change.has_moved())
    };
    let cpu = weightiest(comparison.changes.iter().filter(|change| {
        change.metric == metric::CPU_TIME
            && change.direction == time.direction
            && is_within_noise(&change.scope)
    }))?;
    let rival = time.own_effect * if time.scope.is_some() { 1.0 } else { MOST_OF_IT };
    ((cpu.own_effect - rival) * time.change.signum() > 0.0).then_some(cpu)
}

impl Diagnosis {
    pub(super) fn of<'a>(
        comparison: &'a Comparison,
        sides: &[Side; 2],
        after: &'a Data,
    ) -> Option<Self> {
        let time = match comparison.verdict {
            Verdict::Slower => comparison.main_change(Direction::Higher),
            Verdict::Faster => comparison.main_change(Direction::Lower),
            Verdict::NoChange | Verdict::Unknown => None,
        };
        let weighted = if after.is_simulated() {
            simulated::weightiest(&comparison.changes, after)
        } else {
            Vec::new()
        };
        let case_of = |lead: &'a Change| Case {
            changes: comparison
                .changes
                .iter()
                .filter(|change| change.scope == lead.scope)
                .collect(),
            direction: lead.direction,
            time: Some(lead).filter(|lead| metric::is_duration(&lead.metric)),
            name: comparison.name(lead.scope.as_deref()),
            is_parallel: sides.iter().flat_map(|side| side.runs.profiles()).any(|profile| {
                lead.scope
                    .as_deref()
                    .and_then(|name| profile.scope(name))
                    .is_some_and(|scope| scope.parallel)
            }),
            ratios: &after.ratios,
        };
        let in_scope = time
            .and_then(|time| instructions_behind_whole_run(comparison, time))
            .filter(|instructions| case_of(instructions).instructions(None).is_some());
        let time = time.filter(|_| in_scope.is_none());
        let time = time.map(|time| cpu_behind_caller(comparison, time).unwrap_or(time));
        let lead =
            in_scope.or(time).or(weighted.first().copied()).or_else(|| comparison.main_count())?;
        let case = case_of(lead);
        let (cause, mut hypothesis) = time
            .and_then(|time| case.waiting(time, sides))
            .or_else(|| case.by_simulation(&weighted))
            .or_else(|| case.instructions(time))
            .or_else(|| case.by_cycles(time?))
            .or_else(|| case.by_top_down(time?))
            .or_else(|| case.without_counters(time))?;
        let inside = Inside::of(lead, sides);
        // A thread takes no sample of CPU time while it waits.
        let is_waiting = matches!(cause, Cause::Waiting | Cause::CpuContention);
        if let Some(inside) = inside.as_ref().filter(|inside| !(is_waiting && inside.is_of_time()))
        {
            hypothesis += &format!(" {}", inside.account_for(lead.direction));
        }
        let (purpose, next) =
            next_step(cause, lead.scope.as_ref().map(|_| case.name), sides, after);
        Some(Self {
            scope: lead.scope.clone(),
            cause,
            hypothesis,
            inside,
            purpose: purpose.to_owned(),
            next,
        })
    }
}
