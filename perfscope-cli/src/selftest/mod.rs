//! `perfscope selftest`: annotated code with known counts, against what this machine reports for it.

mod caches;
mod checks;
mod child;
mod judging;
mod workloads;

use std::io::Write;

pub use child::serve;
use clap::ValueEnum;

use crate::exit::{Error, Outcome};
use crate::facts;
use crate::findings::{Finding, Verdict, section};
use crate::output::Stdout;
use crate::trial::Trial;

#[derive(clap::Args)]
pub struct Args {
    /// Run only this check. It can be given more than once
    #[arg(long, value_enum, value_name = "NAME", value_delimiter = ',', ignore_case = true)]
    only: Vec<Check>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Check {
    /// Empty, short, long and nested scopes, on each core type
    Instructions,
    /// A chain of dependent additions
    Cycles,
    /// Branches that are never and half mispredicted
    Branches,
    /// Pointer chases that are sized for each level
    Caches,
    /// New pages, and the same pages again
    Faults,
    /// More events than the PMU holds
    Multiplexing,
    /// A sleep, and a hot scope whose time is sampled
    Clock,
}

impl Check {
    fn run(self, trial: &Trial) -> Vec<Finding> {
        match self {
            Self::Instructions => checks::instructions(trial),
            Self::Cycles => checks::cycles(trial),
            Self::Branches => checks::branches(trial),
            Self::Caches => caches::check(trial),
            Self::Faults => checks::faults(trial),
            Self::Multiplexing => checks::multiplexing(trial),
            Self::Clock => checks::clock(trial),
        }
    }
}

pub fn run(args: &Args, out: &mut Stdout) -> Outcome {
    let (trial, mut verdicts) = (Trial::here(), Vec::new());
    let is_wanted = |check: &&Check| args.only.is_empty() || args.only.contains(check);
    for check in Check::value_variants().iter().filter(is_wanted) {
        let findings = check.run(&trial);
        verdicts.extend(findings.iter().map(|finding| finding.verdict));
        section(&format!("{check:?}").to_lowercase(), findings, out)?;
        out.flush()?;
    }
    let [held, failed, not_run] = [Verdict::Good, Verdict::Bad, Verdict::Neutral]
        .map(|wanted| verdicts.iter().filter(|&&verdict| verdict == wanted).count());
    writeln!(out, "{held} held, {failed} failed, and {not_run} could not run.\n")?;
    section("This machine, for a bug report", description(&trial), out)?;
    let refused = |line: &str| Err(Error::Refused(vec![line.to_owned()]));
    match (held, failed) {
        (_, 1..) => refused("a check failed, so do not trust that kind of figure on this machine"),
        (0, _) => refused("no check could run here; `perfscope doctor` tells what would help"),
        _ => Ok(()),
    }
}

fn description(trial: &Trial) -> Vec<Finding> {
    let build =
        if cfg!(optimised) { "optimised" } else { "not optimised, so with wider tolerances" };
    let mut findings =
        vec![Verdict::Neutral.on("perfscope", format!("{}, {build}", env!("CARGO_PKG_VERSION")))];
    findings.extend(facts::machine(&trial.machine).into_iter().chain(facts::permissions(trial)));
    let plan = trial.plan("cycles,instructions");
    findings.extend(plan.map(|plan| Verdict::Neutral.on("counters are read by", plan.read_path())));
    findings
}
