//! The figures that follow from a set of events.

use super::syntax::with_modifiers;
use super::{Event, Modes};
use crate::profile::{Ratio, RatioUnit, Term};

/// One weighted sum of events over another. Names are without modifiers.
#[derive(Clone, Debug)]
pub struct Formula {
    name: &'static str,
    over: Vec<(f64, &'static str)>,
    under: Vec<(f64, &'static str)>,
    unit: RatioUnit,
}

impl Formula {
    pub fn percent(
        name: &'static str,
        over: &[(f64, &'static str)],
        under: &[(f64, &'static str)],
    ) -> Self {
        Self { name, over: over.to_vec(), under: under.to_vec(), unit: RatioUnit::Percent }
    }

    pub fn rate(name: &'static str, part: &'static str, whole: &'static str) -> Self {
        Self::percent(name, &[(1.0, part)], &[(1.0, whole)])
    }

    pub fn per_thousand_instructions(name: &'static str, over: &[(f64, &'static str)]) -> Self {
        Self { unit: RatioUnit::PerThousand, ..Self::percent(name, over, &[(1.0, "instructions")]) }
    }

    pub fn per_cpu_second(name: &'static str, event: &'static str) -> Self {
        let seconds = [(1e-9, "task-clock")];
        Self { unit: RatioUnit::Plain, ..Self::percent(name, &[(1.0, event)], &seconds) }
    }

    /// The ratio in one mode, if every operand is there and they all count on the same cores.
    fn over_events(&self, events: &[Event], modes: Modes) -> Option<Ratio> {
        let named = |name| with_modifiers(name, modes.suffix());
        let pmus_of = |&(_, name): &(f64, &'static str)| {
            let name = named(name);
            let event = events.iter().find(|event| event.name == name && event.counting.is_ok())?;
            Some(event.encodings().iter().map(|encoding| &encoding.pmu).collect::<Vec<_>>())
        };
        let pmus: Vec<_> =
            self.over.iter().chain(&self.under).map(pmus_of).collect::<Option<_>>()?;
        let terms = |terms: &[(f64, &'static str)]| {
            terms.iter().map(|&(factor, name)| Term { metric: named(name), factor }).collect()
        };
        pmus.windows(2).all(|pair| pair[0] == pair[1]).then(|| Ratio {
            name: named(self.name),
            numerator: terms(&self.over),
            denominator: terms(&self.under),
            unit: self.unit,
        })
    }
}

fn of_generic_events() -> [Formula; 9] {
    [
        Formula { unit: RatioUnit::Plain, ..Formula::rate("IPC", "instructions", "cycles") },
        Formula::rate("cache-miss-rate", "cache-misses", "cache-references"),
        Formula::rate("branch-miss-rate", "branch-misses", "branches"),
        Formula::rate("L1-dcache-miss-rate", "L1-dcache-load-misses", "L1-dcache-loads"),
        Formula::rate("L1-icache-miss-rate", "L1-icache-load-misses", "L1-icache-loads"),
        Formula::rate("LLC-miss-rate", "LLC-load-misses", "LLC-loads"),
        Formula::rate("dTLB-miss-rate", "dTLB-load-misses", "dTLB-loads"),
        Formula::rate("frontend-stalled", "stalled-cycles-frontend", "cycles"),
        Formula::rate("backend-stalled", "stalled-cycles-backend", "cycles"),
    ]
}

/// Those of the generic formulas and of `more` that `events` can supply.
pub fn of(events: &[Event], more: &[Formula]) -> Vec<Ratio> {
    let mut ratios: Vec<Ratio> = Vec::new();
    for formula in of_generic_events().iter().chain(more) {
        for modes in [Modes::User, Modes::Kernel, Modes::Both] {
            let is_new = |ratio: &Ratio| ratios.iter().all(|known| known.name != ratio.name);
            ratios.extend(formula.over_events(events, modes).filter(is_new));
        }
    }
    ratios
}
