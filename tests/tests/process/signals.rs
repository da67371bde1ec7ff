//! SIGINT and SIGTERM: one report, and then whatever the program would have done.

use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{self, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{fs, io, thread};

use libc::{SIGINT, SIGTERM};
use perfscope::perfscope;
use perfscope_tests::{Child, Met, Named, Need, Outcome, Running, argument, named};
use tokio::signal::unix::{SignalKind, signal};

use crate::host::{self, assert_one_report, work};

pub fn scenarios() -> Vec<Named> {
    named![
        serves,
        spins,
        shuts_down,
        exits_in_handler,
        ignores,
        waits_for_signal,
        lists_threads,
        has_a_slow_report,
        insists_on_the_default_handler
    ]
}

pub fn tests() -> Vec<Named> {
    named![
        the_process_reports_and_dies_of_the_signal,
        a_signal_within_the_hot_path_reports,
        a_plain_handler_keeps_its_graceful_shutdown,
        signal_hook_keeps_its_graceful_shutdown,
        tokio_keeps_its_graceful_shutdown,
        exit_from_a_handlers_thread_reports_once,
        an_ignored_signal_stays_ignored,
        a_blocked_signal_is_left_for_sigwait,
        signals_can_be_left_alone,
        our_threads_block_every_signal,
        the_process_dies_even_if_reporting_hangs,
        a_report_that_takes_long_is_waited_for,
        a_report_that_stalls_is_given_up_with_a_line,
        a_program_that_insists_on_the_default_handler_has_two_ways_round,
    ]
}

pub fn pid_1_tests() -> Vec<Named> {
    named![pid_1_reports_and_ends, pid_1_ends_even_if_reporting_hangs]
}

/// A shell starts background jobs with SIGINT ignored, which the scenario would inherit.
fn with_default_signals(child: Child) -> Child {
    let reset = || {
        // SAFETY: `signal` is async-signal-safe, and `SIG_DFL` is no function.
        unsafe { libc::signal(SIGINT, libc::SIG_DFL) };
        Ok(())
    };
    child.configure(|command| {
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        unsafe { std::os::unix::process::CommandExt::pre_exec(command, reset) };
    })
}

fn ready(child: Child) -> Running {
    let mut running = with_default_signals(child).profiled().spawn();
    running.wait_for_stdout("ready");
    running
}

fn signalled(child: Child, signal: i32) -> Outcome {
    let running = ready(child);
    running.signal(signal);
    running.wait()
}

#[perfscope]
fn serves() {
    work();
    println!("ready");
    host::wait_for_ever();
}

fn the_process_reports_and_dies_of_the_signal() {
    for (signal, name) in [(SIGINT, "SIGINT"), (SIGTERM, "SIGTERM")] {
        let outcome = signalled(Child::scenario("serves"), signal);
        assert_eq!(outcome.status.signal(), Some(signal), "{outcome}");
        assert_one_report(&outcome, name);
        assert_eq!((outcome.scope("serves").open, outcome.scope("work").calls), (1, 1));
    }
}

/// Mostly within our code or the allocator, so that the handler interrupts those.
fn spins() {
    work();
    println!("ready");
    loop {
        work();
        std::hint::black_box(vec![0_u8; 4096]);
    }
}

fn a_signal_within_the_hot_path_reports() {
    for sampling in ["auto", "all"].repeat(5) {
        let outcome =
            signalled(Child::scenario("spins").env("PERFSCOPE_SAMPLE", sampling), SIGTERM);
        assert_eq!(outcome.status.signal(), Some(SIGTERM), "{outcome}");
        assert_one_report(&outcome, "SIGTERM");
    }
}

/// Installs a handler, and gives the function that waits for its signal.
fn handler(kind: &str, number: i32) -> Box<dyn FnOnce()> {
    static SEEN: AtomicBool = AtomicBool::new(false);
    fn wait_for(flag: &AtomicBool) {
        while !flag.load(SeqCst) {
            thread::sleep(Duration::from_millis(1));
        }
    }
    extern "C" fn note(_: i32) {
        SEEN.store(true, SeqCst);
    }
    match kind {
        "plain" => {
            // SAFETY: the handler only stores to an atomic.
            unsafe { libc::signal(number, note as extern "C" fn(i32) as libc::sighandler_t) };
            Box::new(|| wait_for(&SEEN))
        }
        "signal-hook" => {
            let flag = Arc::new(AtomicBool::new(false));
            signal_hook::flag::register(number, Arc::clone(&flag)).unwrap();
            Box::new(move || wait_for(&flag))
        }
        _ => {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
            let mut stream =
                runtime.block_on(async { signal(SignalKind::from_raw(number)) }).unwrap();
            Box::new(move || runtime.block_on(stream.recv()).unwrap())
        }
    }
}

fn shuts_down() {
    let (kind, ours_first, number): (String, bool, i32) = (argument(0), argument(1), argument(2));
    if ours_first {
        drop(perfscope::scope!("start"));
    }
    let wait = handler(&kind, number);
    work();
    println!("ready");
    wait();
    // Longer than we let a report take, so that a deadline of ours would have struck.
    thread::sleep(Duration::from_millis(2500));
    work();
}

fn keeps_its_graceful_shutdown(kind: &str) {
    let cases = [(false, SIGTERM), (true, SIGTERM), (false, SIGINT), (true, SIGINT)];
    let running = cases.map(|(ours_first, signal)| {
        let running = ready(Child::scenario("shuts_down").arg(kind).arg(ours_first).arg(signal));
        running.signal(signal);
        running
    });
    for outcome in running.map(Running::wait).map(Outcome::succeeded) {
        assert_one_report(&outcome, "exit");
        assert_eq!(outcome.scope("work").calls, 2, "the shutdown is in the report");
    }
}

fn a_plain_handler_keeps_its_graceful_shutdown() {
    keeps_its_graceful_shutdown("plain");
}

fn signal_hook_keeps_its_graceful_shutdown() {
    keeps_its_graceful_shutdown("signal-hook");
}

fn tokio_keeps_its_graceful_shutdown() {
    keeps_its_graceful_shutdown("tokio");
}

#[perfscope]
fn exits_in_handler() {
    let mut signals = signal_hook::iterator::Signals::new([SIGINT]).unwrap();
    thread::spawn(move || {
        signals.forever().next();
        process::exit(130);
    });
    serves();
}

fn exit_from_a_handlers_thread_reports_once() {
    let outcome = signalled(Child::scenario("exits_in_handler"), SIGINT);
    assert_eq!(outcome.status.code(), Some(130), "{outcome}");
    assert_one_report(&outcome, "exit");
}

fn ignores() {
    // SAFETY: `SIG_IGN` is no function.
    unsafe { libc::signal(SIGINT, libc::SIG_IGN) };
    serves();
}

fn mask(process: &str, field: &str) -> u64 {
    u64::from_str_radix(&host::status(process, field), 16).unwrap()
}

fn bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

fn an_ignored_signal_stays_ignored() {
    let running = ready(Child::scenario("ignores"));
    assert_ne!(mask(&format!("/proc/{}", running.pid()), "SigIgn") & bit(SIGINT), 0);
    running.signal(SIGINT);
    running.signal(SIGTERM);
    let outcome = running.wait();
    assert_eq!(outcome.status.signal(), Some(SIGTERM), "{outcome}");
    assert_one_report(&outcome, "SIGTERM");
}

/// Blocks the signal only after our start, when a careless thread of ours would be left to take it.
fn waits_for_signal() {
    work();
    // SAFETY: a zeroed `sigset_t` is valid, and each pointer is to a live local.
    unsafe {
        let (mut set, mut signal) = (std::mem::zeroed(), 0);
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, SIGTERM);
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
        println!("ready");
        assert_eq!((libc::sigwait(&set, &mut signal), signal), (0, SIGTERM));
    }
}

fn a_blocked_signal_is_left_for_sigwait() {
    assert_one_report(&signalled(Child::scenario("waits_for_signal"), SIGTERM).succeeded(), "exit");
}

fn signals_can_be_left_alone() {
    let running = ready(Child::scenario("serves").env("PERFSCOPE_SIGNALS", "0"));
    let caught = mask(&format!("/proc/{}", running.pid()), "SigCgt");
    assert_eq!(caught & (bit(SIGINT) | bit(SIGTERM)), 0);
    running.signal(SIGTERM);
    let outcome = running.wait();
    assert_eq!((outcome.status.signal(), &*outcome.stderr), (Some(SIGTERM), ""));
}

fn lists_threads() {
    work();
    assert_eq!(mask("/proc/self", "SigBlk"), 0, "the program's own mask has changed");
    let blockable = (1..32).filter(|signal| ![libc::SIGKILL, libc::SIGSTOP].contains(signal));
    let blockable: u64 = blockable.map(bit).sum();
    let tasks = fs::read_dir("/proc/self/task").unwrap().map(|entry| entry.unwrap().path());
    let ours = tasks.filter(|task| !task.ends_with(process::id().to_string()));
    // A helper that has just ended can still be listed, with no status or an empty one.
    let statuses = ours.filter_map(|task| fs::read_to_string(task.join("status")).ok());
    let live = statuses.filter(|status| host::field_in(status, "Threads") != "0");
    let masks = live.map(|status| u64::from_str_radix(&host::field_in(&status, "SigBlk"), 16));
    let open = masks.map(Result::unwrap).filter(|blocked| blocked & blockable != blockable);
    println!("open to signals={}", open.count());
}

fn our_threads_block_every_signal() {
    let outcome = Child::scenario("lists_threads").profiled().run().succeeded();
    assert_eq!(outcome.printed("open to signals"), 0);
}

/// Gives the child a full pipe as its stderr. The reader must be kept, and never read.
fn with_stuck_stderr(child: Child) -> (Child, io::PipeReader) {
    let (reader, mut writer) = io::pipe().unwrap();
    // SAFETY: the descriptor is open, and this `fcntl` only reads the pipe's size.
    let capacity = unsafe { libc::fcntl(writer.as_raw_fd(), libc::F_GETPIPE_SZ) };
    writer.write_all(&vec![0; capacity as usize]).unwrap();
    // Only to end a hang. The promised two seconds would make this a timed test.
    let child = child.timeout(Duration::from_secs(60));
    (child.configure(|command| _ = command.stderr(writer)), reader)
}

fn the_process_dies_even_if_reporting_hangs() {
    let (child, _reader) = with_stuck_stderr(Child::scenario("serves"));
    let outcome = signalled(child, SIGTERM);
    assert_eq!(outcome.status.signal(), Some(SIGTERM), "{outcome}");
}

/// The report's first allocation keeps it busy, as a large profile would, or blocks it.
fn has_a_slow_report() {
    fn stays_busy() {
        let start = std::time::Instant::now();
        while start.elapsed() < Duration::from_secs(3) {}
    }
    let hook: fn() =
        if argument(0) { stays_busy } else { || thread::sleep(Duration::from_secs(3600)) };
    work();
    crate::reentry::before_next_allocation(hook);
    // SAFETY: neither call touches memory.
    unsafe {
        libc::raise(SIGTERM);
        libc::pause();
    }
}

fn a_report_that_takes_long_is_waited_for() {
    let outcome = Child::scenario("has_a_slow_report").arg(true).profiled().run();
    assert_eq!(outcome.status.signal(), Some(SIGTERM), "{outcome}");
    assert_one_report(&outcome, "SIGTERM");
}

fn a_report_that_stalls_is_given_up_with_a_line() {
    let outcome = Child::scenario("has_a_slow_report").arg(false).profiled().run();
    assert_eq!(outcome.status.signal(), Some(SIGTERM), "{outcome}");
    assert!(outcome.tells("the profile may not be saved"), "{outcome}");
}

/// As `ctrlc::try_set_handler` does.
fn insists_on_the_default_handler() {
    extern "C" fn handler(_: i32) {}
    if argument(0) {
        work();
    }
    // SAFETY: the handler does nothing.
    let replaced =
        unsafe { libc::signal(SIGINT, handler as extern "C" fn(i32) as libc::sighandler_t) };
    assert_eq!(replaced, libc::SIG_DFL);
    work();
}

fn a_program_that_insists_on_the_default_handler_has_two_ways_round() {
    for (is_after_first_scope, signals) in [(false, "1"), (true, "0")] {
        let child = Child::scenario("insists_on_the_default_handler").arg(is_after_first_scope);
        let outcome =
            with_default_signals(child).profiled().env("PERFSCOPE_SIGNALS", signals).run();
        assert_one_report(&outcome.succeeded(), "exit");
    }
}

const AS_PID_1: [&str; 5] = ["unshare", "--user", "--map-root-user", "--pid", "--fork"];

pub fn pid_namespaces() -> Met {
    let output = Command::new(AS_PID_1[0])
        .args(&AS_PID_1[1..])
        .arg("true")
        .output()
        .map_err(|_| Need::Tool.lacking("needs unshare"))?;
    Need::Root.check(output.status.success(), "the right to make namespaces")
}

/// The kernel does not let PID 1 die of its own signal, so it exits as a shell would report it.
fn terminated_as_pid_1(child: Child) -> Outcome {
    let running = ready(child);
    let is_its_child = |pid: &i32| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
        status.contains(&format!("\nPPid:\t{}\n", running.pid()))
    };
    let entries = fs::read_dir("/proc").unwrap();
    let mut pids = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let pid = pids.find(is_its_child).unwrap();
    // SAFETY: `kill` touches no memory, and the process is the waiting child of our own child.
    assert_eq!(unsafe { libc::kill(pid, SIGTERM) }, 0);
    let outcome = running.wait();
    assert_eq!(outcome.status.code(), Some(128 + SIGTERM), "{outcome}");
    outcome
}

fn pid_1_reports_and_ends() {
    let outcome = terminated_as_pid_1(Child::scenario_under(&AS_PID_1, "serves"));
    assert_one_report(&outcome, "SIGTERM");
    assert_eq!(outcome.profile().run.pids, [1]);
}

fn pid_1_ends_even_if_reporting_hangs() {
    let (child, _reader) = with_stuck_stderr(Child::scenario_under(&AS_PID_1, "serves"));
    terminated_as_pid_1(child);
}
