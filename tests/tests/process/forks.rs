//! A forked child counts only its own work, and leaves its parent's alone.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use perfscope::{perfscope, scope};
use perfscope_tests::profile::Data;
use perfscope_tests::{Child, Named, Outcome, assert_within, named};

use crate::host::{self, touch_fresh_pages, work};

pub fn scenarios() -> Vec<Named> {
    named![
        forks_in_scope,
        forks_under_load,
        forks_and_execs,
        forks_idle_child,
        terminates_child,
        forks_on_a_worker
    ]
}

pub fn tests() -> Vec<Named> {
    named![
        parent_and_child_each_count_their_own_work,
        forking_while_threads_record_never_hangs,
        a_child_that_execs_reports_nothing,
        a_child_that_records_nothing_repeats_nothing,
        a_signal_to_the_child_ends_only_the_child,
        a_child_ends_with_its_only_thread,
    ]
}

/// `None` in the child.
pub fn fork() -> Option<i32> {
    // SAFETY: the children use only the allocator and stdio, which glibc makes safe, and us.
    let pid = unsafe { libc::fork() };
    assert!(pid >= 0);
    (pid > 0).then_some(pid)
}

pub fn wait(pid: i32) -> ExitStatus {
    let mut status = 0;
    // SAFETY: `status` is a live local.
    assert_eq!(unsafe { libc::waitpid(pid, &mut status, 0) }, pid);
    ExitStatus::from_raw(status)
}

/// The parent's profile, then the children's.
fn family(outcome: &Outcome) -> (&Data, Vec<&Data>) {
    let parent = outcome.printed("parent") as u32;
    let (parents, children): (Vec<_>, _) =
        outcome.profiles.iter().partition(|p| p.run.pids == [parent]);
    assert_eq!(parents.len(), 1, "{outcome}");
    (parents[0], children)
}

fn calls(profile: &Data, name: &str) -> u64 {
    profile.scope(name).map_or(0, |scope| scope.calls)
}

#[perfscope(name = "touch")]
fn touch(pages: usize) {
    touch_fresh_pages(pages);
}

fn forks_in_scope() {
    println!("parent={}", process::id());
    (0..5).for_each(|_| work());
    touch(1000);
    let around = scope!("around the fork");
    match fork() {
        Some(child) => {
            assert!(wait(child).success());
            touch(1000);
        }
        None => {
            touch(5000);
            drop(around);
            work();
        }
    }
}

fn parent_and_child_each_count_their_own_work() {
    for sampling in ["auto", "all"] {
        let child = Child::scenario("forks_in_scope").env("PERFSCOPE_SAMPLE", sampling);
        let outcome = child.profiled().run().succeeded();
        let (parent, children) = family(&outcome);
        let [child] = children[..] else { panic!("expected one child\n{outcome}") };
        let names = ["work", "touch", "around the fork"];
        assert_eq!(names.map(|name| calls(parent, name)), [5, 2, 1]);
        assert_eq!(names.map(|name| calls(child, name)), [1, 1, 0]);
        for (profile, faults) in [(parent, 2000), (child, 5000)] {
            let counted = profile.scope("touch").unwrap().total("page-faults").unwrap();
            assert_within(counted, faults, 0.02, &outcome);
        }
        assert_eq!((&parent.run.id, child.run.threads), (&child.run.id, 1));
    }
}

const FORKS: usize = 40;

fn forks_under_load() {
    println!("parent={}", process::id());
    let stop = AtomicBool::new(false);
    // Between them, these hold each of our locks some of the time.
    let loads: [fn(); 3] =
        [work, || drop(perfscope::snapshot()), || thread::spawn(work).join().unwrap()];
    thread::scope(|threads| {
        for load in loads {
            let stop = &stop;
            threads.spawn(move || {
                while !stop.load(Relaxed) {
                    load();
                }
            });
        }
        let child = |_| {
            fork().unwrap_or_else(|| {
                work();
                process::exit(0)
            })
        };
        let all_succeeded = (0..FORKS).map(child).all(|pid| wait(pid).success());
        stop.store(true, Relaxed);
        assert!(all_succeeded);
    });
}

fn forking_while_threads_record_never_hangs() {
    let child = Child::scenario("forks_under_load").env("PERFSCOPE_TABLE", "0");
    let outcome = child.profiled().run().succeeded();
    let counts: Vec<_> = family(&outcome).1.iter().map(|child| calls(child, "work")).collect();
    assert_eq!(counts, [1; FORKS]);
}

fn forks_and_execs() {
    let descriptors = || {
        let mut list = Command::new("ls");
        // SAFETY: the hook does nothing. Having one makes `Command` use a real `fork`.
        unsafe { list.arg("/proc/self/fd").pre_exec(|| Ok(())) };
        list.output().unwrap().stdout
    };
    let before = descriptors();
    let _scope = scope!("spawning");
    assert_eq!(descriptors(), before, "a descriptor of ours outlived the exec");
}

fn a_child_that_execs_reports_nothing() {
    let outcome = Child::scenario("forks_and_execs").profiled().run().succeeded();
    host::assert_one_report(&outcome, "exit");
}

fn forks_idle_child() {
    work();
    if let Some(child) = fork() {
        assert!(wait(child).success());
    }
}

fn a_child_that_records_nothing_repeats_nothing() {
    let outcome = Child::scenario("forks_idle_child").profiled().run().succeeded();
    assert_eq!(outcome.profiles.iter().map(|profile| calls(profile, "work")).sum::<u64>(), 1);
    assert_eq!(host::summaries(&outcome), 1, "{outcome}");
}

fn terminates_child() {
    println!("parent={}", process::id());
    work();
    for records in [false, true] {
        let Some(child) = fork() else {
            if records {
                drop(scope!("in the child"));
            }
            // SAFETY: `raise` touches no memory.
            unsafe { libc::raise(libc::SIGTERM) };
            host::wait_for_ever()
        };
        assert_eq!(wait(child).signal(), Some(libc::SIGTERM));
    }
    work();
}

fn a_signal_to_the_child_ends_only_the_child() {
    let outcome = Child::scenario("terminates_child").profiled().run().succeeded();
    let (parent, children) = family(&outcome);
    assert_eq!((calls(parent, "work"), &*parent.run.ended_by), (2, "exit"));
    let sum = |name| children.iter().map(|child| calls(child, name)).sum::<u64>();
    assert_eq!((sum("work"), sum("in the child")), (0, 1), "{outcome}");
}

fn forks_on_a_worker() {
    println!("parent={}", process::id());
    work();
    let forks = || match fork() {
        Some(child) => assert!(wait(child).success()),
        None => work(),
    };
    thread::spawn(forks).join().unwrap();
}

fn a_child_ends_with_its_only_thread() {
    let child = Child::scenario("forks_on_a_worker").env("PERFSCOPE_INTERVAL", "1h");
    let outcome = child.profiled().run().succeeded();
    assert_eq!(
        family(&outcome).1.iter().map(|child| calls(child, "work")).collect::<Vec<_>>(),
        [1]
    );
}
