//! Counters for each CPU of the whole machine, read at intervals while a program runs.

mod busy;
#[cfg_attr(perf, path = "linux.rs")]
#[cfg_attr(not(perf), path = "other.rs")]
mod kernel;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use perfscope::__private::events::Refusal;
use perfscope::__private::machine::Machine;
use perfscope::__private::profile::{Ratio, Run};
use serde::{Deserialize, Serialize};

use crate::events::{CpuCounter, ratios_for_cpus, resolve_for_cpus};
use crate::exit::Error;
use crate::output::tell;
use crate::sandbox;
use crate::saved::series;
pub use busy::BUSY;
use busy::CpuTimes;

/// For IPC, the cache-miss rate, and the frontend and backend stall rates.
const DEFAULT: &str = "cycles,instructions,cache-references,cache-misses,@stalls";

/// One line of the file.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct CpuInterval {
    pub start_ns: u64,
    pub end_ns: u64,
    pub started_unix_ms: u64,
    pub counts: Vec<Count>,
    pub ratios: Vec<Ratio>,
}

impl CpuInterval {
    /// Its start and end on the axis of `run`. It starts before the program's first scope does.
    pub fn span(&self, run: &Run) -> [f64; 2] {
        [self.start_ns, self.end_ns]
            .map(|ns| ns as f64 + series::offset_ns(self.started_unix_ms, run))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Count {
    pub event: String,
    pub cpu: u32,
    /// The PMU, if it counts for many cores at once. `cpu` is then only where it is read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// Scaled to the whole interval. Absent if the event was never on the PMU.
    pub count: Option<f64>,
    /// The share of the interval for which it was.
    pub coverage: f64,
}

impl Count {
    pub fn place(&self) -> String {
        match &self.shared {
            Some(pmu) => format!("{pmu} at CPU {} (machine-wide)", self.cpu),
            None => format!("CPU {}", self.cpu),
        }
    }
}

struct Open {
    counter: kernel::Counter,
    label: Count,
    scale: f64,
}

struct Readings {
    counters: Vec<Option<kernel::Reading>>,
    times: CpuTimes,
}

pub struct CpuCounters {
    open: Vec<Open>,
    ratios: Vec<Ratio>,
}

impl CpuCounters {
    /// `None` if nothing can be counted. Each cause is told in one line.
    pub fn open(list: &str) -> Result<Option<Self>, Error> {
        let machine = Machine::this();
        let is_default = list.trim().eq_ignore_ascii_case("default");
        let list = if is_default { DEFAULT } else { list };
        let (mut open, mut names) = (Vec::new(), Vec::new());
        let (mut mistakes, mut failures) = (Vec::new(), BTreeMap::<String, Vec<String>>::new());
        let may_open = !sandbox::kills_on_open(&machine);
        for event in resolve_for_cpus(list, &machine) {
            if names.contains(&event.name) {
                continue;
            }
            names.push(event.name.clone());
            let opened = match event.counters {
                Err(reason)
                    if !crate::trial::is_lacking(&event.name, &event.requested, &reason) =>
                {
                    mistakes.push(format!("--per-cpu {}: {reason}", event.requested));
                    continue;
                }
                Err(reason) => Err(reason),
                Ok(_) if !may_open => Err(sandbox::refusal()),
                Ok(counters) => {
                    open_all(&event.name, &counters).map_err(|error| cause(&error, &machine))
                }
            };
            match opened {
                Ok(counters) => open.extend(counters),
                Err(reason) => failures.entry(reason.to_string()).or_default().push(event.name),
            }
        }
        if !mistakes.is_empty() {
            return Err(Error::Refused(mistakes));
        }
        for (reason, names) in failures {
            tell(&format!("--per-cpu {}: {reason}", names.join(", ")));
        }
        Ok((!open.is_empty()).then(|| Self { open, ratios: ratios_for_cpus(list, &machine) }))
    }

    /// Appends a line to `path` after each `interval` while `work` runs, and one at its end.
    pub fn during<T>(&self, path: &Path, interval: Duration, work: impl FnOnce() -> T) -> T {
        let (running, ended) = mpsc::channel();
        let start = (Instant::now(), SystemTime::now(), self.read());
        std::thread::scope(|threads| {
            threads.spawn(move || {
                if let Err(error) = self.record(path, interval, start, &ended) {
                    tell(&format!("{}: cannot write it: {error}", path.display()));
                }
            });
            let _running = running;
            work()
        })
    }

    fn read(&self) -> Readings {
        let counters = self.open.iter().map(|open| open.counter.read().ok()).collect();
        Readings { counters, times: CpuTimes::now() }
    }

    fn record(
        &self,
        path: &Path,
        interval: Duration,
        (start, start_unix, mut before): (Instant, SystemTime, Readings),
        ended: &Receiver<()>,
    ) -> io::Result<()> {
        let mut file = File::create_new(path)?;
        let started_unix_ms =
            start_unix.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
        let mut line =
            CpuInterval { started_unix_ms, ratios: self.ratios.clone(), ..CpuInterval::default() };
        loop {
            let into_interval =
                Duration::from_nanos((start.elapsed().as_nanos() % interval.as_nanos()) as u64);
            let is_last =
                ended.recv_timeout(interval - into_interval) != Err(RecvTimeoutError::Timeout);
            let after = self.read();
            (line.start_ns, line.end_ns) = (line.end_ns, start.elapsed().as_nanos() as u64);
            let changes = self.open.iter().zip(before.counters.iter().zip(&after.counters));
            line.counts =
                changes.map(|(open, (before, after))| open.count(before.zip(*after))).collect();
            line.counts.extend(after.times.since(&before.times, line.end_ns - line.start_ns));
            file.write_all((serde_json::to_string(&line)? + "\n").as_bytes())?;
            before = after;
            if is_last {
                return Ok(());
            }
        }
    }
}

impl Open {
    fn count(&self, readings: Option<(kernel::Reading, kernel::Reading)>) -> Count {
        let (before, after) = readings.unwrap_or_default();
        let [count, enabled, running] =
            [0, 1, 2].map(|at| after[at].saturating_sub(before[at]) as f64);
        let coverage = if running > 0.0 { (running / enabled).min(1.0) } else { 0.0 };
        Count {
            count: (running > 0.0).then(|| count * self.scale / coverage),
            coverage,
            ..self.label.clone()
        }
    }
}

fn open_all(event: &str, counters: &[CpuCounter]) -> io::Result<Vec<Open>> {
    let each_cpu =
        counters.iter().flat_map(|counter| counter.cpus.iter().map(move |&cpu| (counter, cpu)));
    let open = |(counter, cpu): (&CpuCounter, u32)| {
        let is_clock = counter.encoding.pmu == "software" && event.contains("-clock");
        let label = Count {
            event: event.to_owned(),
            cpu,
            shared: counter.is_shared.then(|| counter.encoding.pmu.clone()),
            unit: counter.unit.clone().or(is_clock.then(|| "ns".to_owned())),
            count: None,
            coverage: 0.0,
        };
        Ok(Open {
            counter: kernel::Counter::open(&counter.encoding, cpu)?,
            label,
            scale: counter.scale,
        })
    };
    each_cpu.map(open).collect()
}

fn cause(error: &io::Error, machine: &Machine) -> Refusal {
    match error.kind() {
        ErrorKind::PermissionDenied => not_permitted(machine),
        ErrorKind::NotFound | ErrorKind::Unsupported if machine.cores.is_empty() => {
            Refusal::no_pmu(machine)
        }
        ErrorKind::NotFound | ErrorKind::Unsupported => Refusal::not_on_this_cpu(),
        _ => Refusal::system(format!("the kernel refused it: {error}")),
    }
}

fn not_permitted(machine: &Machine) -> Refusal {
    // Debian's level 3 ignores CAP_PERFMON, as did Ubuntu's level 4 until late 2025.
    let (first, also) = if machine.paranoid() >= Some(3) {
        ("kernel.perf_event_paranoid at 2, as this level can ignore capabilities, and then ", "")
    } else if machine.has_seccomp_filter() {
        ("", ", and a seccomp filter that allows perf_event_open")
    } else {
        ("", "")
    };
    Refusal::system(format!(
        "counting whole CPUs needs {first}CAP_PERFMON on this command alone (`sudo setcap \
         cap_perfmon+ep \"$(command -v perfscope)\"`), or kernel.perf_event_paranoid at 0{also}"
    ))
    .with_hint("the scopes are still recorded")
}
