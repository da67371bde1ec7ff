//! One process's recording, from its first scope to its report.

use std::cell::Cell;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use super::saving::Saver;
use super::setup::{Calibrated, Setup, random};
use super::{is_recording, output, signals, system};
use crate::clock::SystemClock;
use crate::counters::{Access, Counters, usage};
use crate::machine::{self, Machine};
use crate::profile::{Data, FORMAT, Host, Run};
use crate::record::current::{self, Inside};
use crate::record::{Arrival, Member, Recording};
use crate::report;
use crate::sync::{Lock, fork_gate};

/// Leaked. A forked child drops the pointer and starts its own.
static SESSION: AtomicPtr<Session> = AtomicPtr::new(ptr::null_mut());
static IS_FORKED: AtomicBool = AtomicBool::new(false);

/// The thread that saves intervals looks this often whether it should end.
const LONGEST_SLEEP: Duration = Duration::from_millis(500);

thread_local! {
    static HAS_RETIRED: Cell<bool> = const { Cell::new(false) };
}

pub(super) struct Session {
    setup: &'static Setup,
    calibrated: &'static Calibrated,
    recording: Recording<SystemClock>,
    pid: u32,
    host: Host,
    origin: Lock<Origin>,
    /// Taken before `origin`.
    saver: Option<Lock<Saver>>,
    /// The CPU time that saving intervals has taken.
    saving_ns: AtomicU64,
    ended_threads_migrations: AtomicU64,
    has_lost_first_thread: AtomicBool,
    report_begun: AtomicBool,
    report_done: AtomicBool,
}

/// The process at the first scope, or the last `reset`.
#[derive(Clone)]
struct Origin {
    id: u64,
    at: Instant,
    unix_ms: u64,
    usage: Run,
    migrations: Option<u64>,
}

impl Origin {
    /// The clocks come before any allocation, which can set off long work in the program's allocator.
    fn now(ended_threads_migrations: u64) -> Self {
        let unix = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let (at, usage) = (Instant::now(), usage::of_process());
        let migrations =
            machine::migrations_of_live_threads().map(|live| live + ended_threads_migrations);
        Self { id: random(), at, unix_ms: unix.as_millis() as u64, usage, migrations }
    }
}

/// A thread's place, which its destructor gives up.
pub(super) struct Seat {
    member: Member<'static, SystemClock>,
    session: &'static Session,
}

impl Seat {
    /// For a thread whose end we will not hear of.
    pub fn will_not_leave(&self) {
        self.member.may_vanish();
    }

    pub fn leave(self: Box<Self>) {
        current::uninstall();
        // After a fork, all that it holds is the parent's.
        if self.session.pid != std::process::id() {
            return std::mem::forget(self);
        }
        let _inside = Inside::enter();
        HAS_RETIRED.set(true);
        let tid = usage::Thread::current().id();
        // The first thread ends without `exit`, as in a forked child that returns. The process now
        // ends with its last thread, which must not be an idle one of ours.
        if cfg!(target_os = "linux") && tid == Some(self.session.pid.into()) {
            self.session.has_lost_first_thread.store(true, Relaxed);
            signals::stop_watching();
        }
        let migrations = tid.and_then(machine::migrations_of);
        self.session.ended_threads_migrations.fetch_add(migrations.unwrap_or(0), Relaxed);
        let seat = *self;
        seat.member.retire();
    }
}

/// Gives the calling thread a recorder, and starts up if it is the first.
pub fn attach() {
    if Inside::now() || !is_recording() {
        return;
    }
    let mut inside = Inside::enter();
    let session = Session::current().unwrap_or_else(Session::start);
    let (plan, is_late) = (&session.setup.plan, HAS_RETIRED.get());
    let counters = Counters::open(plan, if is_late { Access::None } else { plan.access });
    let costs = match counters.access() {
        Access::UserSpace => &session.calibrated.rules.costs,
        Access::SystemCall | Access::None => &session.calibrated.by_system_call,
    };
    let member = session.recording.join(Arrival {
        name: usage::Thread::name_of_current(),
        tid: usage::Thread::current().id(),
        has_counters: counters.access() != Access::None,
        source: Arc::new(counters),
        costs: costs.clone(),
        is_late,
    });
    // SAFETY: the recorder was made here, and its seat uninstalls it before letting go of it.
    unsafe { inside.leave_with(Arc::as_ptr(&member.recorder)) };
    system::leave_at_thread_exit(Box::new(Seat { member, session }));
}

pub fn snapshot() -> Data {
    let _inside = Inside::enter();
    match Session::current() {
        Some(session) => session.snapshot("snapshot"),
        None => Data {
            format: FORMAT,
            run: Run {
                id: format!("{:016x}", random()),
                ended_by: "snapshot".into(),
                ..Run::default()
            },
            program: machine::this_program(),
            machine: Machine::this().host(),
            ..Data::default()
        },
    }
}

pub fn reset() {
    let _inside = Inside::enter();
    if let Some(session) = Session::current() {
        let mut saver = session.saver.as_ref().map(Lock::lock);
        saver.iter_mut().for_each(|saver| saver.restart());
        session.saving_ns.store(0, Relaxed);
        *session.origin.lock() = Origin::now(session.ended_threads_migrations.load(Relaxed));
        session.recording.reset();
    }
}

/// Prints and saves the profile, unless that was done. Returns when it is.
pub(super) fn report_once(ended_by: &str) {
    let _inside = Inside::enter();
    // A fork that ran no hooks leaves the parent's session in place.
    let Some(session) = Session::current().filter(|session| session.pid == std::process::id())
    else {
        return;
    };
    // Then only `measure` started it, which prints nothing.
    if session.setup.scopes.is_empty() {
        return;
    }
    if session.report_begun.swap(true, AcqRel) {
        let start = Instant::now();
        while !session.report_done.load(Acquire) && start.elapsed() < signals::DEADLINE {
            std::thread::sleep(Duration::from_millis(2));
        }
        return;
    }
    let settings = &session.setup.settings;
    let mut complaints = session.setup.scopes.filter_complaints();
    // The file first, as stderr can block.
    let data = match session.saver.as_ref().map(Lock::lock) {
        Some(mut saver) => {
            let data = saver.save(session, ended_by);
            complaints.append(&mut saver.files.complaints);
            data
        }
        None => session.snapshot(ended_by),
    };
    if let Some(table) = settings.table {
        output::print(&report::summary(&data, table));
    } else {
        // With no summary, nothing else would tell.
        let refused =
            data.events.iter().filter(|_| settings.given.contains_key("PERFSCOPE_EVENTS"));
        complaints.extend(
            refused.filter_map(|event| {
                Some(format!("{}: {}", event.requested, event.reason.as_ref()?))
            }),
        );
    }
    output::complain(&complaints);
    session.report_done.store(true, Release);
}

/// The work of the thread that writes the time series.
fn save_intervals() {
    let Some(session) = Session::current() else { return };
    let (Some(saver), Some(length)) = (&session.saver, session.setup.settings.interval) else {
        return;
    };
    let mut told = 0;
    loop {
        let into_interval = session.origin.lock().at.elapsed().as_nanos() % length.as_nanos();
        let left = length - Duration::from_nanos(into_interval as u64);
        std::thread::sleep(left.min(LONGEST_SLEEP));
        if session.has_lost_first_thread.load(Relaxed) {
            return;
        }
        if left > LONGEST_SLEEP {
            continue;
        }
        let mut saver = saver.lock();
        if session.report_begun.load(Acquire) {
            return;
        }
        if !session.setup.scopes.is_empty() {
            let before = usage::cpu_ns();
            saver.save(session, "interval");
            session.saving_ns.fetch_add(usage::cpu_ns().saturating_sub(before), Relaxed);
        }
        // A service should hear of a full disk before it ends, and only once.
        let news = saver.files.complaints[told..].to_vec();
        told += news.len();
        drop(saver);
        output::complain(&news);
    }
}

impl Session {
    fn current() -> Option<&'static Self> {
        // SAFETY: sessions are leaked, and whole before they are stored.
        unsafe { SESSION.load(Acquire).as_ref() }
    }

    #[cold]
    fn start() -> &'static Self {
        #[cfg(unix)]
        {
            extern "C" fn forget_parent() {
                SESSION.store(ptr::null_mut(), Release);
                IS_FORKED.store(true, Relaxed);
                current::uninstall();
            }
            static HOOK: crate::sync::ChildHook = crate::sync::ChildHook::new(forget_parent);
            HOOK.install();
        }
        let setup = Setup::get();
        let _gate = fork_gate();
        if let Some(session) = Self::current() {
            return session;
        }
        if setup.settings.enabled {
            report_at_exit();
            if setup.settings.signals {
                signals::watch();
            }
        }
        let calibrated = setup.calibrated();
        let has_series = setup.settings.enabled && setup.settings.interval.is_some();
        let session = Box::leak(Box::new(Self {
            setup,
            calibrated,
            recording: Recording::new(
                calibrated.rules.clone(),
                setup.scopes.clone(),
                IS_FORKED.load(Relaxed),
            ),
            pid: std::process::id(),
            host: setup.machine.host(),
            origin: Lock::new(Origin::now(0)),
            saver: setup.settings.out.clone().map(|out| Lock::new(Saver::new(out, has_series))),
            saving_ns: AtomicU64::new(0),
            ended_threads_migrations: AtomicU64::new(0),
            has_lost_first_thread: AtomicBool::new(false),
            report_begun: AtomicBool::new(false),
            report_done: AtomicBool::new(false),
        }));
        SESSION.store(session, Release);
        if has_series && !system::spawn_quietly(|| _ = std::panic::catch_unwind(save_intervals)) {
            output::complain(&[
                "PERFSCOPE_INTERVAL: cannot start a thread, so the run is one interval".into(),
            ]);
        }
        session
    }

    fn snapshot(&self, ended_by: &str) -> Data {
        self.profile(ended_by, |recording, data| drop(recording.publish(data)))
    }

    /// The conditions of the run, with what `publish` adds from the recording.
    pub(super) fn profile(
        &self,
        ended_by: &str,
        publish: impl FnOnce(&Recording<SystemClock>, &mut Data),
    ) -> Data {
        let start = self.origin.lock().clone();
        let end = Origin::now(self.ended_threads_migrations.load(Relaxed));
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
        publish(&self.recording, &mut data);
        data.overhead.total_ns += self.saving_ns.load(Relaxed);
        // Publishing is no part of the run, but open scopes have run on through it.
        let ended_at =
            if data.scopes.iter().any(|scope| scope.open > 0) { Instant::now() } else { end.at };
        let change = |of: fn(&Origin) -> Option<u64>| Some(of(&end)?.saturating_sub(of(&start)?));
        data.run = Run {
            id: run_id.clone(),
            pids: vec![self.pid],
            processes: vec![format!("{:016x}", start.id)],
            tests: settings.test.iter().cloned().collect(),
            started_unix_ms: start.unix_ms,
            elapsed_ns: ended_at.duration_since(start.at).as_nanos() as u64,
            user_ns: change(|at| at.usage.user_ns),
            system_ns: change(|at| at.usage.system_ns),
            voluntary_switches: change(|at| at.usage.voluntary_switches),
            involuntary_switches: change(|at| at.usage.involuntary_switches),
            migrations: change(|at| at.migrations),
            ended_by: ended_by.to_owned(),
            sampling: settings.sampling.to_string(),
            read_path: plan.read_path().to_owned(),
            read_cost_ns: plan.read_cost_ns.clone(),
            clock: self.calibrated.rules.clock.name().to_owned(),
            settings: settings.given.clone(),
            ..data.run
        };
        data
    }
}

/// Children inherit both hooks.
fn report_at_exit() {
    unsafe extern "C" {
        safe fn atexit(hook: extern "C" fn()) -> std::ffi::c_int;
    }
    extern "C" fn at_exit() {
        signals::wait_if_dying();
        _ = std::panic::catch_unwind(|| report_once("exit"));
        signals::wait_if_dying();
    }
    static INSTALLED: AtomicBool = AtomicBool::new(false);
    if INSTALLED.swap(true, Relaxed) {
        return;
    }
    atexit(at_exit);
    // A panic that unwinds may be caught. If it is not, it ends in `exit`.
    if cfg!(panic = "abort") && !std::thread::panicking() {
        let previous = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |info| {
            previous(info);
            if !Inside::now() {
                report_once("panic");
            }
        }));
    }
}
