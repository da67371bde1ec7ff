//! `perfscope doctor`. It exits 0 whatever it finds: a machine with no PMU is no error.

mod advice;
mod counting;
mod known_loop;

use std::io::Write;

use crate::exit::Outcome;
use crate::facts;
use crate::findings::section;
use crate::output::{HEADING, Stdout};
use crate::trial::Trial;

/// One of each kind that can fail for a reason of its own.
const EVENTS: &str = "cycles,instructions,cache-misses,branch-misses,cycles:k,task-clock,\
                      page-faults,context-switches,cpu-migrations";

pub fn run(out: &mut Stdout) -> Outcome {
    let trial = Trial::here();
    section("Machine", facts::machine(&trial.machine), out)?;
    section("Permissions", facts::permissions(&trial), out)?;
    let tried = trial.events(EVENTS);
    section("Events, tried for one thread", tried.iter().map(counting::of_event), out)?;
    let plan = trial.plan("cycles,instructions");
    let hardware = plan.as_ref().filter(|plan| plan.events[1].is_available());
    let mut counters = vec![counting::usable(&trial, &tried), known_loop::check(hardware)];
    counters.extend(counting::read_costs(&trial, hardware));
    section("Counters", counters, out)?;
    writeln!(out, "{HEADING}Advice{HEADING:#}")?;
    for line in advice::narrowest_first(&trial.machine, &tried, hardware) {
        writeln!(out, "  - {line}")?;
    }
    Ok(())
}
