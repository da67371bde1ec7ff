//! The environment as settings. A bad value gets one line, and its default.

mod duration;
mod filter;
mod output;
mod privilege;
mod simulation;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::num::NonZeroU32;
use std::time::Duration;

pub use duration::parse_duration;
pub use filter::Filter;
pub use output::{Output, expand_home, names_a_report};
pub use simulation::Simulation;

use crate::profile::metric;
use crate::report::Table;
use crate::spelling::{excerpt, nearest};
use crate::valgrind;

const VARIABLES: [&str; 12] = [
    "PERFSCOPE",
    "PERFSCOPE_EVENTS",
    "PERFSCOPE_FILTER",
    "PERFSCOPE_SAMPLE",
    "PERFSCOPE_OUT",
    "PERFSCOPE_RUN",
    "PERFSCOPE_TABLE",
    "PERFSCOPE_INTERVAL",
    "PERFSCOPE_LINES",
    "PERFSCOPE_SIGNALS",
    "PERFSCOPE_SUBSET",
    "PERFSCOPE_SIMULATE",
];

const ON: [&str; 4] = ["1", "on", "true", "yes"];
const OFF: [&str; 4] = ["0", "off", "false", "no"];

/// Below this, writing the series would be most of what the program does.
pub const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub enabled: bool,
    pub events: EventChoice,
    pub filter: Filter,
    pub sampling: Sampling,
    pub out: Option<Output>,
    /// `PERFSCOPE_RUN`, else `NEXTEST_RUN_ID`.
    pub run: Option<String>,
    /// The test that this process runs, where nextest tells it.
    pub test: Option<String>,
    /// `None` prints no summary.
    pub table: Option<Table>,
    pub interval: Option<Duration>,
    /// The event on which addresses are sampled.
    pub lines: Option<String>,
    pub signals: bool,
    /// Our own variables, as they were given.
    pub given: BTreeMap<String, String>,
    /// One line each. There are none while `PERFSCOPE` is unset or plainly off.
    pub complaints: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum EventChoice {
    #[default]
    Default,
    /// Never call `perf_event_open`.
    None,
    List(String),
    /// Of the list's hardware events, only those of these names.
    Subset(String, Vec<String>),
    Simulated(Simulation),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sampling {
    #[default]
    Auto,
    /// Times every call, and reads counters as `Auto` does.
    Time,
    All,
    /// Two or more.
    OneIn(NonZeroU32),
    /// For a simulation: the period grows with the number of calls, whatever they cost.
    ByCalls,
}

impl fmt::Display for Sampling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Time => f.write_str("time"),
            Self::All => f.write_str("all"),
            Self::ByCalls => f.write_str("by-calls"),
            Self::OneIn(calls) => write!(f, "{calls}"),
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            enabled: false,
            events: EventChoice::Default,
            filter: Filter::default(),
            sampling: Sampling::Auto,
            out: None,
            run: None,
            test: None,
            table: Some(Table::Flat),
            interval: None,
            lines: None,
            signals: true,
            given: BTreeMap::new(),
            complaints: Vec::new(),
        }
    }
}

impl Settings {
    /// A set-uid or set-gid program gets the defaults: its caller must not choose files for it.
    pub fn from_env() -> Self {
        if privilege::is_set_id() { Self::default() } else { Self::from_vars(std::env::vars_os()) }
    }

    pub fn simulation(&self) -> Option<&Simulation> {
        if let EventChoice::Simulated(simulation) = &self.events { Some(simulation) } else { None }
    }

    /// Whether we may start threads of our own, other than those for a time series and for `lines`.
    pub fn allows_threads(&self) -> bool {
        self.enabled && self.signals
    }

    pub fn from_vars(vars: impl Iterator<Item = (OsString, OsString)>) -> Self {
        let mut settings = Self::default();
        let (mut nextest_run, mut is_asked_for) = (None, false);
        let is_relevant = |(name, _): &(OsString, OsString)| {
            let name = name.as_encoded_bytes();
            name == b"PERFSCOPE" || name.starts_with(b"PERFSCOPE_") || name.starts_with(b"NEXTEST_")
        };
        for (name, raw) in vars.filter(is_relevant).collect::<BTreeMap<_, _>>() {
            let (name, value) = (name.to_string_lossy(), raw.to_string_lossy());
            let text = Some(value.trim().to_owned()).filter(|text| !text.is_empty());
            match &*name {
                "NEXTEST_RUN_ID" => nextest_run = text,
                "NEXTEST_TEST_NAME" => settings.test = text,
                name if name.starts_with("NEXTEST_") => {}
                name if !VARIABLES.contains(&name) => settings.complaints.push(unknown(name)),
                // `VAR= program` is how a shell unsets a variable for one command.
                _ if text.is_none() => {}
                name => {
                    settings.given.insert(name.to_owned(), value.clone().into_owned());
                    let fault = settings.set(name, value.trim(), &raw).err();
                    is_asked_for |= name == "PERFSCOPE" && (settings.enabled || fault.is_some());
                    settings.complaints.extend(fault.map(|fault| format!("{name}: {fault}")));
                }
            }
        }
        settings.run = settings.run.or(nextest_run);
        if settings.simulation().is_some() {
            settings.adapt_to_simulation();
        }
        if settings.out.is_none() && settings.interval.take().is_some() {
            let line = "PERFSCOPE_INTERVAL: the series is saved beside the profile, so set PERFSCOPE_OUT too";
            settings.complaints.push(line.to_owned());
        }
        if settings.out.is_none() && settings.lines.take().is_some() {
            let line = "PERFSCOPE_LINES: the command names the samples of a saved profile, so set \
                        PERFSCOPE_OUT too, or use `perfscope run --lines`";
            settings.complaints.push(line.to_owned());
        }
        if !is_asked_for {
            settings.complaints.clear();
        }
        settings
    }

    /// Sampling and intervals go by time, which means nothing in a simulation.
    fn adapt_to_simulation(&mut self) {
        if matches!(self.sampling, Sampling::Time | Sampling::OneIn(_)) {
            self.complaints.push(
                "PERFSCOPE_SAMPLE: a simulated run takes only auto or all; using auto".to_owned(),
            );
        }
        if self.sampling != Sampling::All {
            self.sampling = Sampling::ByCalls;
        }
        if self.interval.take().is_some() {
            self.complaints
                .push("PERFSCOPE_INTERVAL: a simulated run has no time series".to_owned());
        }
        if self.lines.take().is_some() {
            self.complaints.push("PERFSCOPE_LINES: a simulated run has no samples".to_owned());
        }
        // Such as a build script. Its real figures must not be added to the simulated ones.
        if !valgrind::is_running() {
            (self.enabled, self.events) = (false, EventChoice::None);
            let line = "PERFSCOPE_SIMULATE: a process ran outside Valgrind, as do all that a compiler \
                        starts, and is not recorded";
            self.complaints.push(line.to_owned());
        }
    }

    fn set(&mut self, name: &str, value: &str, raw: &OsStr) -> Result<(), String> {
        let word = &*value.to_lowercase();
        match name {
            "PERFSCOPE" => self.enabled = switch(word, "recording stays off")?,
            "PERFSCOPE_SIGNALS" => self.signals = switch(word, "using 1")?,
            "PERFSCOPE_EVENTS" => self.events = events(value),
            // The variables are set in the order of their names, so the list is known by now.
            "PERFSCOPE_SUBSET" => {
                let list = match &self.events {
                    EventChoice::List(list) => list.clone(),
                    _ => return Err("it picks from PERFSCOPE_EVENTS, which has no list".to_owned()),
                };
                self.events = EventChoice::Subset(
                    list,
                    value.split_whitespace().map(str::to_owned).collect(),
                );
            }
            "PERFSCOPE_SIMULATE" => {
                let advice = "it is not set by hand; use `perfscope run --simulate -- PROGRAM`";
                self.events = EventChoice::Simulated(Simulation::parse(value).ok_or(advice)?);
            }
            "PERFSCOPE_FILTER" => self.filter = Filter::parse(value),
            "PERFSCOPE_SAMPLE" => self.sampling = sampling(word)?,
            "PERFSCOPE_OUT" => {
                let (out, remark) = Output::parse(raw)?;
                self.out = Some(out);
                remark.map_or(Ok(()), Err)?;
            }
            "PERFSCOPE_LINES" if OFF.contains(&word) => self.lines = None,
            "PERFSCOPE_LINES" if ON.contains(&word) => {
                self.lines = Some(metric::CPU_TIME.to_owned())
            }
            "PERFSCOPE_LINES" => self.lines = Some(value.to_owned()),
            "PERFSCOPE_RUN" => self.run = Some(value.to_owned()),
            "PERFSCOPE_TABLE" => self.table = table(word)?,
            "PERFSCOPE_INTERVAL" if OFF.contains(&word) => self.interval = None,
            "PERFSCOPE_INTERVAL" => {
                let interval = parse_duration(value)?;
                self.interval = Some(interval.max(SHORTEST_INTERVAL));
                if interval < SHORTEST_INTERVAL {
                    let value = excerpt(value);
                    return Err(format!("`{value}` is too short; using {SHORTEST_INTERVAL:?}"));
                }
            }
            _ => return Err("is not a setting".to_owned()),
        }
        Ok(())
    }
}

fn unknown(name: &str) -> String {
    let typed = name.trim_start_matches("PERFSCOPE_").to_uppercase();
    let known = VARIABLES.iter().filter_map(|known| known.strip_prefix("PERFSCOPE_"));
    // OUTPUT for OUT, SAMPLING for SAMPLE.
    let same_start = || known.clone().find(|known| typed.get(..3) == known.get(..3));
    let hint = match nearest(&typed, known.clone()).or_else(same_start) {
        Some(near) => format!("did you mean PERFSCOPE_{near}?"),
        None => format!("there are PERFSCOPE_{}", known.collect::<Vec<_>>().join(", _")),
    };
    format!("{} is not a setting; {hint}", excerpt(name))
}

fn not_one_of(word: &str, expected: &str, choices: &[&str], outcome: &str) -> String {
    let near = nearest(word, choices.iter().copied());
    let hint = near.map(|near| format!(" (did you mean `{near}`?)")).unwrap_or_default();
    format!("`{}` is not {expected}{hint}; {outcome}", excerpt(word))
}

fn switch(word: &str, outcome: &str) -> Result<bool, String> {
    if ON.contains(&word) || OFF.contains(&word) {
        return Ok(ON.contains(&word));
    }
    Err(not_one_of(word, "1, on, true, yes or 0", &[ON, OFF].concat(), outcome))
}

fn events(value: &str) -> EventChoice {
    match &*value.trim_matches(|c: char| c == ',' || c.is_whitespace()).to_lowercase() {
        "" | "default" => EventChoice::Default,
        "none" => EventChoice::None,
        _ => EventChoice::List(value.to_owned()),
    }
}

fn sampling(word: &str) -> Result<Sampling, String> {
    match (word, word.replace('_', "").parse::<NonZeroU32>()) {
        ("auto", _) => Ok(Sampling::Auto),
        ("time", _) => Ok(Sampling::Time),
        ("all", _) | (_, Ok(NonZeroU32::MIN)) => Ok(Sampling::All),
        (_, Ok(calls)) => Ok(Sampling::OneIn(calls)),
        (_, Err(_)) => {
            let expected = format!("auto, time, all or a number from 1 to {}", u32::MAX);
            Err(not_one_of(word, &expected, &["auto", "time", "all"], "using auto"))
        }
    }
}

fn table(word: &str) -> Result<Option<Table>, String> {
    match word {
        _ if word == "none" || OFF.contains(&word) => Ok(None),
        _ if word == "flat" || ON.contains(&word) => Ok(Some(Table::Flat)),
        "all" => Ok(Some(Table::All)),
        "tree" => Ok(Some(Table::Tree)),
        "threads" => Ok(Some(Table::Threads)),
        _ => {
            let choices = ["flat", "all", "tree", "threads"];
            Err(not_one_of(word, "flat, all, tree, threads or 0", &choices, "using flat"))
        }
    }
}
