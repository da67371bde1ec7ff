//! One process's recording, and its profile.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use super::claim;
use super::files::Files;
use super::saving::Saver;
use super::setup::{Calibrated, Setup, random};
use crate::clock::SystemClock;
use crate::config::Output;
use crate::counters::usage;
use crate::helper;
use crate::machine::process::{self, Identity};
use crate::machine::{self, Machine, Mappings};
use crate::profile::{Data, FORMAT, Host, Run};
#[cfg(feature = "tracing")]
use crate::record::recorder::span::SpanTable;
use crate::record::{
    Recording, ReentrancyGuard, StartTicker, Totals, export_addresses, export_profile,
};
use crate::sync::{AtomicU64, Lock, PATIENCE};

/// Leaked. A forked child drops the pointer and starts its own.
static SESSION: AtomicPtr<Session> = AtomicPtr::new(ptr::null_mut());

pub(super) struct Session {
    pub setup: &'static Setup,
    pub calibrated: &'static Calibrated,
    pub recording: Recording,
    #[cfg(feature = "tracing")]
    spans: SpanTable,
    /// This lock is taken before `origin`.
    pub saver: Option<Lock<Saver>>,
    pub report_begun: AtomicBool,
    pub report_done: AtomicBool,
    pid: u32,
    identity: Option<Identity>,
    host: Host,
    origin: Lock<Origin>,
    ended_threads_migrations: AtomicU64,
}

/// What a session needs from files. They are read before the fork gate is taken.
pub(super) struct Surroundings {
    host: Host,
    identity: Option<Identity>,
    migrations: Option<u64>,
}

impl Surroundings {
    pub fn find(setup: &Setup) -> Self {
        helper::isolated(|| {
            if let Some(Output::File(path)) = &setup.settings.out
                && setup.settings.enabled
            {
                claim::claim(path, &setup.run_id);
            }
            Self {
                host: Host {
                    simulator: setup.settings.simulation().map(|found| found.machine.clone()),
                    ..setup.machine.host()
                },
                identity: Identity::of(std::process::id()),
                migrations: process::migrations_of_live_threads(),
            }
        })
    }
}

/// The process at the first scope, or the last `reset`.
#[derive(Clone)]
struct Origin {
    id: u64,
    at: Instant,
    unix_ms: u64,
    usage: Run,
    migrations: Option<u64>,
    helpers: helper::Cost,
    peak_rss_bytes: Option<u64>,
}

impl Origin {
    /// The clocks come before any allocation, which can set off long work in the program's allocator.
    fn now(migrations: impl FnOnce() -> Option<u64>) -> Self {
        let unix = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let (at, usage, helpers) = (Instant::now(), usage::of_process(), helper::cost());
        let (unix_ms, migrations) = (unix.as_millis() as u64, migrations());
        Self { id: random(), at, unix_ms, usage, migrations, helpers, peak_rss_bytes: None }
    }
}

pub fn snapshot() -> Data {
    let _guard = ReentrancyGuard::enter();
    if let Some(session) = Session::current() {
        return session.profile("snapshot", session.recording.now()).0;
    }
    let run = Run { ended_by: "snapshot".into(), ..Run::default() };
    let mut data =
        Data { format: FORMAT, run, program: machine::this_program(None), ..Data::default() };
    if !cfg!(inert) {
        data.run.id = format!("{:016x}", random());
        data.machine = helper::isolated(|| Machine::this().host());
    }
    data
}

/// `None` until something is recorded. A forked child has its own, as the parent's may be locked.
#[cfg(feature = "tracing")]
#[inline]
pub fn spans() -> Option<&'static SpanTable> {
    Some(&Session::current()?.spans)
}

pub fn reset() {
    let _guard = ReentrancyGuard::enter();
    if let Some(session) = Session::current() {
        let mut saver = session.saver.as_ref().map(Lock::lock);
        saver.iter_mut().for_each(|saver| saver.restart());
        let now = session.now();
        *session.origin.lock() = now;
        session.recording.reset();
    }
}

impl Session {
    pub fn current() -> Option<&'static Self> {
        // SAFETY: sessions are leaked, and whole before they are stored.
        unsafe { SESSION.load(Acquire).as_ref() }
    }

    /// In a forked child.
    #[cfg(posix)]
    pub fn forget() {
        SESSION.store(ptr::null_mut(), Release);
    }

    /// Under the fork gate. It becomes the current one.
    pub fn begin(
        setup: &'static Setup,
        found: Surroundings,
        start_ticker: Option<StartTicker>,
    ) -> &'static Self {
        let calibrated = setup.calibrated();
        let saver = |out| Lock::new(Saver::new(Files::new(out), setup.has_series()));
        let session = Box::leak(Box::new(Self {
            setup,
            calibrated,
            recording: Recording::new(calibrated.rules.clone(), setup.scopes.clone(), start_ticker),
            #[cfg(feature = "tracing")]
            spans: SpanTable::default(),
            origin: Lock::new(Origin::now(|| found.migrations)),
            saver: setup.settings.out.clone().map(saver),
            report_begun: AtomicBool::new(false),
            report_done: AtomicBool::new(false),
            pid: std::process::id(),
            identity: found.identity,
            host: found.host,
            ended_threads_migrations: AtomicU64::new(0),
        }));
        SESSION.store(session, Release);
        session
    }

    pub fn is_of_this_process(&self) -> bool {
        self.pid == std::process::id()
    }

    /// Since the first scope, or the last `reset`.
    pub fn elapsed(&self) -> Duration {
        self.origin.lock().at.elapsed()
    }

    /// Saves the migration count of a thread that is ending. The kernel discards it with the
    /// thread.
    pub fn keep_migrations_of(&self, tid: u64) {
        if self.setup.settings.simulation().is_some() {
            return;
        }
        let migrations = helper::isolated(|| process::migrations_of(tid));
        self.ended_threads_migrations.fetch_add(migrations.unwrap_or(0), Relaxed);
    }

    fn now(&self) -> Origin {
        let ended = self.ended_threads_migrations.load(Relaxed);
        let mut peak_rss_bytes = None;
        let now = Origin::now(|| {
            let read = || (process::migrations_of_live_threads(), process::peak_resident_memory());
            let migrations;
            (migrations, peak_rss_bytes) = helper::isolated(read);
            Some(migrations? + ended)
        });
        Origin { peak_rss_bytes, ..now }
    }

    /// The profile as it stands, and the raw sums that it was made from. `asked_at` is as for
    /// [`Recording::collect`].
    pub fn profile(&self, ended_by: &str, asked_at: u64) -> (Data, Option<Totals>) {
        let start =
            self.origin.lock_within(PATIENCE).map_or_else(|| self.now(), |origin| origin.clone());
        let totals = self.recording.collect(asked_at);
        // After the threads were read, so that the process has at least what they have.
        let end = self.now();
        let Setup { settings, plan, run_id, .. } = self.setup;
        let mut data = Data {
            format: FORMAT,
            program: self.setup.program.clone(),
            machine: self.host.clone(),
            events: plan.events.clone(),
            ratios: plan.ratios.clone(),
            notes: plan.notes.clone(),
            ..Data::default()
        };
        match &totals {
            Some(totals) => export_profile(&self.recording, totals, &mut data),
            None => data
                .notes
                .push("No scope is shown: a thread was stopped in the middle of recording.".into()),
        }
        data.address_samples = self.setup.lines.as_ref().map(|lines| lines.record.clone());
        if let Some((record, totals)) = data.address_samples.as_mut().zip(totals.as_ref())
            && self.setup.samples_addresses()
        {
            helper::isolated(|| export_addresses(totals, &Mappings::of_this_process(), record));
        }
        data.run = Run {
            id: run_id.clone(),
            pids: vec![self.pid],
            processes: vec![format!("{:016x}", start.id)],
            os_process: self.identity.map(|identity| identity.to_string()),
            copy: Some(format!("{:016x}", self.setup.copy)),
            tests: settings.test.iter().cloned().collect(),
            started_unix_ms: start.unix_ms,
            ended_by: ended_by.to_owned(),
            sampling: settings.sampling.to_string(),
            read_path: plan.read_path().to_owned(),
            read_cost_ns: plan.read_cost_ns.clone(),
            settings: settings.given.clone(),
            ..data.run
        };
        if !data.is_simulated() {
            add_times(&mut data, &start, &end, totals.as_ref());
        }
        (data, totals)
    }
}

/// What the clock and the scheduler tell of the process between two moments.
fn add_times(data: &mut Data, start: &Origin, end: &Origin, totals: Option<&Totals>) {
    data.overhead.total_ns += end.helpers.cpu_ns.saturating_sub(start.helpers.cpu_ns);
    let change = |of: fn(&Origin) -> Option<u64>| Some(of(end)?.saturating_sub(of(start)?));
    let run = &mut data.run;
    run.clock = SystemClock::NAME.to_owned();
    run.elapsed_ns = totals
        .map_or(end.at.duration_since(start.at).as_nanos() as u64, |totals| totals.elapsed_ns);
    run.user_ns = change(|at| at.usage.user_ns);
    run.system_ns = change(|at| at.usage.system_ns);
    // Subtract our own threads' context switches, so that they do not look like noise in the
    // program.
    run.voluntary_switches =
        change(|at| Some(at.usage.voluntary_switches?.saturating_sub(at.helpers.waits)));
    run.involuntary_switches = change(|at| at.usage.involuntary_switches)
        .map(|switches| switches.saturating_sub(totals.map_or(0, Totals::displaced)));
    run.migrations = change(|at| at.migrations);
    run.peak_rss_bytes = end.peak_rss_bytes;
}
