//! `perfscope doctor`. It exits 0 whatever it finds: a machine with no PMU is no error.

mod advice;
mod counting;
mod facts;
mod known_loop;

use std::io::{self, Write};

use crate::exit::Outcome;
use crate::output::{BAD, DOUBTFUL, GOOD, HEADING, Stdout};
use crate::trial::Trial;

/// One of each kind that can fail for a reason of its own.
const EVENTS: &str = "cycles,instructions,cache-misses,branch-misses,cycles:k,task-clock,\
                      page-faults,context-switches,cpu-migrations";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    Neutral,
    Good,
    Doubtful,
    Bad,
}

struct Finding {
    topic: String,
    verdict: Verdict,
    text: String,
}

impl Verdict {
    fn on(self, topic: &str, text: impl Into<String>) -> Finding {
        Finding { topic: topic.to_owned(), verdict: self, text: text.into() }
    }
}

pub fn run(out: &mut Stdout) -> Outcome {
    let trial = Trial::here();
    section("Machine", facts::machine(&trial.machine), out)?;
    section("Permissions", facts::permissions(&trial), out)?;
    let records = trial.events(EVENTS);
    section("Events, tried for one thread", records.iter().map(counting::of_event), out)?;
    let plan = trial.plan("cycles,instructions");
    let hardware = plan.as_ref().filter(|plan| plan.events[1].is_available());
    let mut counters = vec![counting::usable(&trial, &records), known_loop::check(hardware)];
    counters.extend(counting::read_costs(&trial, hardware));
    section("Counters", counters, out)?;
    writeln!(out, "{HEADING}Advice{HEADING:#}")?;
    for line in advice::narrowest_first(&trial.machine, &records, hardware) {
        writeln!(out, "  - {line}")?;
    }
    Ok(())
}

fn section(
    title: &str,
    findings: impl IntoIterator<Item = Finding>,
    out: &mut Stdout,
) -> io::Result<()> {
    writeln!(out, "{HEADING}{title}{HEADING:#}")?;
    for Finding { topic, verdict, text } in findings {
        let style = match verdict {
            Verdict::Neutral => anstyle::Style::new(),
            Verdict::Good => GOOD,
            Verdict::Doubtful => DOUBTFUL,
            Verdict::Bad => BAD,
        };
        writeln!(out, "  {topic:21}{style}{text}{style:#}")?;
    }
    writeln!(out)
}
