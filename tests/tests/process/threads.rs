//! Very many threads, at once and in turn.

use std::fs::File;
use std::sync::Barrier;
use std::thread;

use perfscope_tests::{Child, Named, named};

use crate::host::{self, work};

pub fn scenarios() -> Vec<Named> {
    named![crowd, procession, numbered_procession, out_of_descriptors]
}

pub fn tests() -> Vec<Named> {
    named![
        two_thousand_live_threads_leave_the_program_its_descriptors,
        short_threads_leave_descriptors_and_memory_flat,
        threads_with_ever_new_names_are_folded,
        recording_works_with_no_descriptor_to_spare,
    ]
}

const CROWD: u64 = 2000;
const DESCRIPTOR_LIMIT: u64 = 1024;

fn small(name: &str) -> thread::Builder {
    thread::Builder::new().name(name.into()).stack_size(128 << 10)
}

fn crowd() {
    let barrier = Barrier::new(CROWD as usize + 1);
    let member = || {
        (0..10).for_each(|_| work());
        barrier.wait();
        barrier.wait();
    };
    thread::scope(|threads| {
        let spawn = |_| small("member").spawn_scoped(threads, member).unwrap();
        let members: Vec<_> = (0..CROWD).map(spawn).collect();
        barrier.wait();
        let files: Vec<_> = std::iter::from_fn(|| File::open("/dev/null").ok()).collect();
        println!("opened={}", files.len());
        barrier.wait();
        // The scope itself does not wait for thread-local destructors, in which threads retire.
        members.into_iter().for_each(|member| member.join().unwrap());
    });
}

fn two_thousand_live_threads_leave_the_program_its_descriptors() {
    let child = Child::scenario("crowd").profiled().ordinary_user();
    let child =
        child.limit(libc::RLIMIT_NOFILE, DESCRIPTOR_LIMIT).limit(libc::RLIMIT_MEMLOCK, 64 << 10);
    let outcome = child.run().succeeded();
    assert!(outcome.printed("opened") >= DESCRIPTOR_LIMIT / 2, "{outcome}");
    let run = &outcome.profile().run;
    assert_eq!((outcome.scope("work").calls, run.threads), (CROWD * 10, CROWD));
    if (1..CROWD).contains(&run.threads_with_counters) {
        assert!(outcome.tells("of 2,000 threads"), "{outcome}");
    }
}

/// Prints how much more is in use after all the threads than after the first tenth.
fn one_after_another(count: u64, name: fn(u64) -> String) {
    let run = |range: std::ops::Range<u64>| {
        range.for_each(|index| small(&name(index)).spawn(work).unwrap().join().unwrap());
        (host::descriptors(), host::resident_kib())
    };
    let (early, late) = (run(0..count / 10), run(count / 10..count));
    println!("more descriptors={}", late.0.saturating_sub(early.0));
    println!("more KiB={}", late.1.saturating_sub(early.1));
}

const PROCESSION: u64 = 100_000;

fn procession() {
    one_after_another(PROCESSION, |index| ["even", "odd"][index as usize % 2].into());
}

fn short_threads_leave_descriptors_and_memory_flat() {
    let outcome = Child::scenario("procession").profiled().run().succeeded();
    assert_eq!(outcome.printed("more descriptors"), 0);
    assert!(outcome.printed("more KiB") < 1024, "{outcome}");
    assert_eq!(outcome.scope("work").calls, PROCESSION);
    let mut threads: Vec<_> =
        outcome.profile().threads.iter().map(|t| (&*t.name, t.count)).collect();
    threads.sort();
    assert_eq!(threads, [("even", PROCESSION / 2), ("odd", PROCESSION / 2)]);
}

const NUMBERED: u64 = 10_000;

fn numbered_procession() {
    one_after_another(NUMBERED, |index| format!("request {index}"));
}

fn threads_with_ever_new_names_are_folded() {
    let outcome = Child::scenario("numbered_procession").profiled().run().succeeded();
    let threads = &outcome.profile().threads;
    assert_eq!(threads.iter().map(|thread| thread.count).sum::<u64>(), NUMBERED);
    assert!(threads.len() as u64 <= NUMBERED / 2, "{} rows", threads.len());
}

fn out_of_descriptors() {
    let files: Vec<_> = std::iter::from_fn(|| File::open("/dev/null").ok()).collect();
    work();
    thread::spawn(work).join().unwrap();
    drop(files);
}

fn recording_works_with_no_descriptor_to_spare() {
    let child = Child::scenario("out_of_descriptors").profiled().limit(libc::RLIMIT_NOFILE, 64);
    assert_eq!(child.run().succeeded().scope("work").calls, 2);
}
