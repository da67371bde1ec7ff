//! The options that `run` and `compare` share.

use std::path::PathBuf;
use std::time::Duration;

use perfscope::__private::config::{EventChoice, Settings, parse_duration};
use perfscope::__private::events;
use perfscope::__private::machine::Machine;

use super::program::Program;
use crate::exit::{Error, Outcome};
use crate::trial::is_lacking;

#[derive(clap::Args)]
pub struct Options {
    /// Count instructions, cache misses and branch misses under Valgrind, with no PMU. The program
    /// runs about 100 times slower, and the profile has no time
    #[arg(long)]
    pub simulate: bool,
    /// Runs to make first, and not count [default: 1; 0 with --simulate]
    #[arg(short, long, value_name = "N")]
    warmup: Option<u32>,
    /// The events to count, as in PERFSCOPE_EVENTS
    #[arg(short, long, value_name = "EVENTS")]
    pub events: Option<String>,
    /// Also sample the functions and source lines inside each scope: on CPU time, or on an event
    /// such as cache-misses or 'page-faults/period=7/'
    #[arg(long, value_name = "EVENT", num_args = 0..=1, require_equals = true, default_missing_value = "1", conflicts_with = "simulate")]
    pub lines: Option<String>,
    /// Each run's standard input, or `null` for none [default: ours, unless that is a terminal]
    #[arg(long, value_name = "FILE", value_parser = crate::paths::any())]
    pub(super) input: Option<PathBuf>,
    /// A shell command to run before each run, unmeasured. `compare` takes one for both sides, or
    /// one for each
    #[arg(short, long, value_name = "COMMAND")]
    prepare: Vec<String>,
    /// End a run that takes longer than this, such as 30s, and fail
    #[arg(long, value_name = "LENGTH", value_parser = length_of_time)]
    pub(super) timeout: Option<Duration>,
    /// Pass the program's output on to stderr. Otherwise it is shown only if the program fails
    #[arg(long)]
    pub(super) show_output: bool,
}

/// A bare number is seconds, as for timeout(1).
pub fn length_of_time(text: &str) -> Result<Duration, String> {
    let is_bare = text.trim().parse::<f64>().is_ok();
    let length =
        parse_duration(&if is_bare { format!("{}s", text.trim()) } else { text.to_owned() })?;
    if length.is_zero() { Err("no run could end within that".to_owned()) } else { Ok(length) }
}

impl Options {
    /// A simulation starts from empty caches, whatever ran before it.
    pub fn warm_ups(&self, is_wanted: bool) -> u32 {
        self.warmup.unwrap_or((is_wanted && !self.simulate).into())
    }

    /// Gives each program its `--prepare` command.
    pub fn prepared<const N: usize>(
        &self,
        mut programs: [Program; N],
    ) -> Result<[Program; N], Error> {
        let given = self.prepare.len();
        if given > 1 && given != N {
            return Err(Error::BadInput(format!(
                "--prepare is given {given} times; give it once, or once for each command"
            )));
        }
        for (program, line) in programs.iter_mut().zip(self.prepare.iter().cycle()) {
            program.preparation = Some(Box::new(Program::in_shell(line)));
        }
        Ok(programs)
    }
}

/// A mistyped name should not cost twenty runs. An event that this machine lacks is no mistake.
pub(super) fn check_events(list: &str) -> Outcome {
    let setting = [("PERFSCOPE_EVENTS".into(), list.into())];
    let EventChoice::List(list) = Settings::from_vars(setting.into_iter()).events else {
        return Ok(());
    };
    let machine = Machine::this();
    let refusals = events::resolve(&list, &machine).events.into_iter().filter_map(|event| {
        let reason = event.counting.err()?;
        (!is_lacking(&event.name, &event.requested, &reason))
            .then(|| format!("{}: {reason}", event.requested))
    });
    let refusals: Vec<String> = refusals.collect();
    if refusals.is_empty() { Ok(()) } else { Err(Error::Refused(refusals)) }
}

/// The same for `--lines`.
pub(super) fn check_sampled_event(text: &str) -> Outcome {
    if text.trim().is_empty() {
        return Err(Error::BadInput(
            "nothing follows --lines=; name an event, or leave out the =".to_owned(),
        ));
    }
    let settings = [("PERFSCOPE_LINES", text), ("PERFSCOPE_OUT", ".")];
    let settings =
        Settings::from_vars(settings.into_iter().map(|(name, value)| (name.into(), value.into())));
    let machine = Machine::this();
    match settings.lines.map(|event| events::resolve_for_sampling(&event, &machine)) {
        Some(Err(reason)) if !reason.is_no_pmu() => {
            Err(Error::Refused(vec![format!("--lines={text}: {reason}")]))
        }
        _ => Ok(()),
    }
}
