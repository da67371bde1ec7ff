//! What recording takes from the host program: allocations, system calls and memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;

use perfscope::perfscope;
use perfscope_tests::Child;

use crate::thousand_scopes::{self, peak_memory_kib};
use crate::{arenas, seccomp};

const WARM_UP_CALLS: u64 = 1_000_000;
const STEADY_CALLS: u64 = 2_000_000;

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

/// `perfscope::Alloc` would not do: it leaves out the very allocations that we look for.
struct Counting;

// SAFETY: each method passes its arguments on to `System`.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: our caller's contract is `System`'s.
        let block = unsafe { System.alloc(layout) };
        arenas::allocated(block, layout.size());
        block
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // The default writes the zeros, which would make untouched memory resident.
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: our caller's contract is `System`'s.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        arenas::freed(pointer);
        // SAFETY: our caller's contract is `System`'s.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[perfscope]
#[inline(never)]
fn leaf() {
    black_box(());
}

fn call_leaf(calls: u64) {
    (0..calls).for_each(|_| leaf());
}

pub fn count_allocations() {
    let before = ALLOCATIONS.get();
    call_leaf(WARM_UP_CALLS);
    let warm = ALLOCATIONS.get();
    call_leaf(STEADY_CALLS);
    let steady = ALLOCATIONS.get() - warm;
    println!("start-up={}\nsteady={steady}", warm - before);
}

pub fn a_steady_call_allocates_nothing() {
    for sampling in ["auto", "100"] {
        let child = Child::scenario("footprint::count_allocations");
        let outcome = child.env("PERFSCOPE_SAMPLE", sampling).profiled().run().succeeded();
        assert_eq!(outcome.scope("leaf").calls, WARM_UP_CALLS + STEADY_CALLS);
        assert!(outcome.printed("start-up") > 0, "the allocator sees nothing\n{outcome}");
        assert_eq!(outcome.printed("steady"), 0, "{sampling}\n{outcome}");
    }
}

pub fn count_system_calls() {
    let watched = || {
        call_leaf(WARM_UP_CALLS);
        seccomp::system_calls_of(|| {
            black_box(std::os::unix::process::parent_id());
            call_leaf(STEADY_CALLS);
        })
    };
    let mut calls = std::thread::spawn(watched).join().unwrap();
    let mut take = |number| calls.remove(&number).unwrap_or(0);
    println!("control={}", take(libc::SYS_getppid));
    let readings = [libc::SYS_read, libc::SYS_getrusage, libc::SYS_clock_gettime].map(&mut take);
    println!("checks={}", take(libc::SYS_ioctl));
    println!("readings={}", readings.iter().sum::<u64>());
    // The ticker is woken by a futex, and one of its locks can be held when the thread wants it.
    let waits = [libc::SYS_futex, libc::SYS_sched_yield, libc::SYS_clock_nanosleep].map(&mut take);
    println!("waits={}", waits.iter().sum::<u64>());
    println!("others={}\n{calls:?}", calls.values().sum::<u64>());
}

pub fn a_steady_call_makes_no_system_call_but_to_read_counters() {
    let child = Child::scenario("footprint::count_system_calls");
    let outcome = child.env("PERFSCOPE_EVENTS", "page-faults").profiled().run().succeeded();
    assert_eq!(outcome.printed("control"), 1, "the watch sees nothing\n{outcome}");
    assert_eq!(outcome.printed("others"), 0, "{outcome}");
    // Ticks and read calls go by time, so only a far slower machine than any could reach this.
    assert!(
        outcome.printed("readings") + outcome.printed("waits") < STEADY_CALLS / 100,
        "{outcome}"
    );
    // Each `read` first checks that the descriptor is still our counter.
    assert!(outcome.printed("checks") <= outcome.printed("readings"), "{outcome}");
}

pub fn fifty_million_calls() {
    // The first look takes memory itself.
    peak_memory_kib();
    call_leaf(5_000_000);
    let early = peak_memory_kib();
    call_leaf(45_000_000);
    let late = peak_memory_kib();
    println!("early={early}\nlate={late}");
}

pub fn memory_is_flat_from_5_to_50_million_calls() {
    let outcome = Child::scenario("footprint::fifty_million_calls").profiled().run().succeeded();
    assert_eq!(outcome.scope("leaf").calls, 50_000_000);
    // The kernel's count is approximate. One byte for every 100 calls would still show.
    assert!(outcome.printed("late") <= outcome.printed("early") + 400, "{outcome}");
}

pub fn many_scopes_and_threads() {
    thousand_scopes::on_64_threads();
    black_box(perfscope::snapshot());
    println!("peak={}", peak_memory_kib());
}

pub fn a_thousand_scopes_on_64_threads_fit_in_256_mib() {
    let child = Child::scenario("footprint::many_scopes_and_threads").env("PERFSCOPE_TABLE", "0");
    let outcome = child.profiled().run().succeeded();
    let calls = thousand_scopes::THREADS as u64 * thousand_scopes::CALLS_PER_THREAD;
    let scopes = outcome.profile().scopes.iter();
    assert_eq!(scopes.filter(|scope| scope.calls == calls).count(), 1000, "{outcome}");
    assert!(outcome.printed("peak") < 256 * 1024, "{outcome}");
}
