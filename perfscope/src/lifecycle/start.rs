//! What happens at the first scope of a process, and of each thread.

use std::cell::Cell;
use std::rc::Rc;

use super::session::{Session, Surroundings};
use super::setup::{Setup, random};
use super::switch::is_recording;
use super::thread_exit::at_thread_exit;
use super::{draining, ending, output, series, system};
#[cfg(target_os = "linux")]
use super::{signals, supervisor};
use crate::counters::{Access, usage};
use crate::helper;
use crate::record::{ReentrancyGuard, Registration, ThreadInfo, current};
use crate::sync::fork_gate;

thread_local! {
    static HAS_RETIRED: Cell<bool> = const { Cell::new(false) };
}

/// Gives the calling thread a recorder, and starts up if it is the first.
pub fn attach() {
    if ReentrancyGuard::is_held() || helper::is_current() || !is_recording() {
        return;
    }
    let mut guard = ReentrancyGuard::enter();
    let session = Session::current().unwrap_or_else(start_session);
    let (plan, is_late) = (&session.setup.plan, HAS_RETIRED.get());
    let (source, access) = plan.open(if is_late { Access::None } else { plan.access });
    let costs = match access {
        Access::UserSpace => &session.calibrated.rules.costs,
        Access::SystemCall | Access::None => &session.calibrated.by_system_call,
    };
    let registration = session.recording.join(ThreadInfo {
        name: thread_name(session.setup),
        tid: usage::Thread::current().id(),
        has_counters: access != Access::None,
        source,
        ring: session
            .setup
            .lines
            .as_ref()
            .filter(|_| !is_late)
            .and_then(|lines| lines.open(random())),
        costs: costs.clone(),
        is_late,
    });
    // In an `Rc`, whose contents stay where they are for the pointer below.
    let registration = Rc::new(registration);
    // SAFETY: the recorder was made here. The hook uninstalls it before letting go of it, or is leaked.
    unsafe { guard.leave_with(&registration.recorder) };
    let held = registration.clone();
    if !at_thread_exit(Box::new(move || detach(session, held))) {
        registration.may_vanish();
    }
}

/// A thread that has not been named has its executable's name, which under Valgrind is the tool's.
fn thread_name(setup: &Setup) -> String {
    let name = usage::Thread::name_of_current();
    let is_the_tools = setup.settings.simulation().is_some() && name.starts_with("callgrind-");
    if is_the_tools { setup.program.name.clone() } else { name }
}

fn detach(session: &Session, registration: Rc<Registration<'static>>) {
    current::uninstall();
    // In a forked child the registration belongs to the parent, and its locks may be held, so leak
    // it.
    if !session.is_of_this_process() {
        return std::mem::forget(registration);
    }
    let _guard = ReentrancyGuard::enter();
    HAS_RETIRED.set(true);
    registration.retire();
    drop(registration);
    if let Some(tid) = usage::Thread::current().id() {
        session.keep_migrations_of(tid);
        #[cfg(target_os = "linux")]
        if tid == u64::from(std::process::id()) {
            supervisor::look_soon();
        }
    }
}

#[cold]
fn start_session() -> &'static Session {
    #[cfg(posix)]
    {
        extern "C" fn forget_parent() {
            Session::forget();
            current::uninstall();
        }
        static HOOK: crate::sync::ChildHook = crate::sync::ChildHook::new(forget_parent);
        HOOK.install();
        helper::prepare_for_forks();
    }
    let setup = Setup::get();
    let surroundings = Surroundings::find(setup);
    #[cfg(all(target_os = "linux", not(target_feature = "crt-static")))]
    if setup.settings.enabled {
        super::python::at_interpreter_exit(&setup.program, ending::at_exit);
    }
    let _gate = fork_gate();
    if let Some(session) = Session::current() {
        return session;
    }
    // Calibrate before our threads start. Opening counters grows the descriptor table, which takes
    // the kernel milliseconds once several threads share it.
    setup.calibrated();
    // We promise to start no helper thread under `PERFSCOPE_SIGNALS=0`, or if only `set_enabled`
    // turned recording on.
    let (has_series, has_helpers) = (setup.has_series(), setup.settings.allows_threads());
    if setup.settings.enabled {
        ending::report_at_exit();
    }
    #[cfg(target_os = "linux")]
    if has_helpers || has_series || setup.samples_addresses() {
        let is_simulated = setup.settings.simulation().is_some();
        let is_supervised = supervisor::start(is_simulated);
        if is_supervised && has_helpers {
            signals::watch(|| signals::report_and_die(ending::report_once));
        }
        // Otherwise they would start up at a different point of the program in each run.
        if is_simulated {
            signals::wait_until_helpers_sleep();
        }
    }
    let session = Session::begin(setup, surroundings, has_helpers.then_some(start_ticker));
    if has_series && !helper::spawn(series::save_intervals) {
        output::complain(&[
            "PERFSCOPE_INTERVAL: cannot start a thread, so the run is one interval".into(),
        ]);
    }
    // Without that thread a long scope loses samples, and the profile says how many.
    if setup.samples_addresses() {
        helper::spawn(draining::drain_rings);
    }
    session
}

fn start_ticker() -> bool {
    helper::spawn(|| {
        system::ask_for_short_turns();
        if let Some(session) = Session::current() {
            session.recording.ticker.run();
        }
    })
}
