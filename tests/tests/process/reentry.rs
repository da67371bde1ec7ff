//! Annotated code in awkward places: an allocator, thread-local destructors, and itself.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use perfscope::perfscope;
use perfscope_tests::{Child, Named, named};

use crate::host::work;

pub fn scenarios() -> Vec<Named> {
    named![
        allocates,
        exits_in_allocator,
        destructors,
        first_scope_in_a_late_destructor,
        deep_recursion,
        mutual_recursion
    ]
}

pub fn tests() -> Vec<Named> {
    named![
        an_allocator_may_be_annotated,
        an_exit_from_within_our_code_does_not_hang,
        thread_local_destructors_may_be_annotated,
        a_first_scope_in_a_late_destructor_runs_no_panic_hook,
        recursion_100_000_deep_is_counted_once,
        mutual_recursion_is_counted_once,
    ]
}

/// The system's allocator, through annotated functions once `IS_ANNOTATED` is set.
pub struct Annotated;

static IS_ANNOTATED: AtomicBool = AtomicBool::new(false);
static EXITS_AND_STAYS_LOCKED: AtomicBool = AtomicBool::new(false);
static BEFORE_NEXT_ALLOCATION: Mutex<Option<fn()>> = Mutex::new(None);
static HAS_HOOK: AtomicBool = AtomicBool::new(false);

/// On whichever thread next uses the allocator.
pub fn before_next_allocation(hook: fn()) {
    *BEFORE_NEXT_ALLOCATION.lock().unwrap() = Some(hook);
    HAS_HOOK.store(true, Relaxed);
}

#[perfscope]
fn in_allocator<T>(call: impl FnOnce() -> T) -> T {
    call()
}

fn maybe_annotated<T>(call: impl FnOnce() -> T) -> T {
    if EXITS_AND_STAYS_LOCKED.load(Relaxed) {
        // As an allocator that gives up while it holds its lock: any later allocation would hang.
        static HAS_EXITED: AtomicBool = AtomicBool::new(false);
        while HAS_EXITED.swap(true, Relaxed) {
            thread::sleep(std::time::Duration::from_secs(1));
        }
        // SAFETY: it has no preconditions.
        unsafe { libc::exit(9) };
    }
    if HAS_HOOK.load(Relaxed) && HAS_HOOK.swap(false, Relaxed) {
        BEFORE_NEXT_ALLOCATION.lock().unwrap().into_iter().for_each(|hook| hook());
    }
    if IS_ANNOTATED.load(Relaxed) { in_allocator(call) } else { call() }
}

// SAFETY: each call goes to `System` unchanged.
unsafe impl GlobalAlloc for Annotated {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps `alloc`'s contract.
        maybe_annotated(|| unsafe { System.alloc(layout) })
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps `dealloc`'s contract.
        maybe_annotated(|| unsafe { System.dealloc(pointer, layout) });
    }
}

#[perfscope(name = "boxes")]
fn boxes() {
    (0..1000).for_each(|index| drop(black_box(Box::new(index))));
}

/// A scope's first entry allocates while it holds the thread's lock.
fn exits_in_allocator() {
    work();
    EXITS_AND_STAYS_LOCKED.store(true, Relaxed);
    boxes();
}

fn an_exit_from_within_our_code_does_not_hang() {
    let outcome = Child::scenario("exits_in_allocator").profiled().run();
    assert_eq!(outcome.status.code(), Some(9), "{outcome}");
}

/// The very first scope, of the process and of each thread, is entered within the allocator.
fn allocates() {
    IS_ANNOTATED.store(true, Relaxed);
    let threads: Vec<_> = (0..4).map(|_| thread::spawn(boxes)).collect();
    drop(perfscope::snapshot());
    threads.into_iter().for_each(|thread| thread.join().unwrap());
}

fn an_allocator_may_be_annotated() {
    Child::scenario("allocates").run().succeeded();
    let outcome = Child::scenario("allocates").profiled().run().succeeded();
    let tree = &outcome.profile().tree;
    let in_boxes =
        tree.iter().filter(|node| node.parent.is_some_and(|up| tree[up].name == "boxes"));
    assert_eq!(in_boxes.map(|node| node.calls).collect::<Vec<_>>(), [8000], "{outcome}");
    assert_eq!(outcome.metric("boxes", "allocs").total, 4000);
}

struct Late;

#[perfscope]
impl Drop for Late {
    fn drop(&mut self) {
        black_box(());
    }
}

thread_local! {
    static FIRST: Late = const { Late };
    static SECOND: Late = const { Late };
}

fn destructors() {
    // Whatever the order of destructors, one of these runs after ours.
    let around_ours = || {
        FIRST.with(|_| work());
        SECOND.with(|_| ());
    };
    for _ in 0..10 {
        thread::spawn(around_ours).join().unwrap();
        thread::spawn(|| FIRST.with(|_| ())).join().unwrap();
    }
    around_ours();
}

fn thread_local_destructors_may_be_annotated() {
    let outcome = Child::scenario("destructors").profiled().run().succeeded();
    // Only glibc promises to run the main thread's two.
    let expected = if cfg!(target_env = "gnu") { 32..=32 } else { 30..=32 };
    let calls = outcome.scope("drop").calls;
    assert!(expected.contains(&calls), "{calls} calls\n{outcome}");
    assert_eq!(outcome.scope("work").calls, 11);
}

/// The crate thread_local panics if it is used after its own destructor has run.
fn first_scope_in_a_late_destructor() {
    std::panic::set_hook(Box::new(|_| std::process::exit(70)));
    let ends_late = || {
        FIRST.with(|_| ());
        thread_local::ThreadLocal::<u8>::new().get_or_default();
    };
    (0..2).for_each(|_| thread::spawn(ends_late).join().unwrap());
}

fn a_first_scope_in_a_late_destructor_runs_no_panic_hook() {
    let outcome = Child::scenario("first_scope_in_a_late_destructor").profiled().run().succeeded();
    assert_eq!(outcome.scope("drop").calls, 2);
}

const DEPTH: u64 = 100_000;

#[perfscope]
fn descend(depth: u64) {
    let _level = black_box(Box::new(depth));
    if depth > 1 {
        descend(depth - 1);
    }
}

fn on_a_large_stack(run: fn()) {
    thread::Builder::new().stack_size(256 << 20).spawn(run).unwrap().join().unwrap();
}

fn deep_recursion() {
    on_a_large_stack(|| descend(DEPTH));
}

fn recursion_100_000_deep_is_counted_once() {
    let child = Child::scenario("deep_recursion").env("PERFSCOPE_TABLE", "tree");
    let outcome = child.profiled().run().succeeded();
    let allocs = outcome.metric("descend", "allocs");
    assert_eq!((outcome.scope("descend").calls, allocs.total, allocs.own), (DEPTH, DEPTH, DEPTH));
    assert!(
        outcome.metric("descend", "time").total <= outcome.profile().run.elapsed_ns,
        "{outcome}"
    );
}

#[perfscope]
fn ping(depth: u64) {
    let _level = black_box(Box::new(depth));
    pong(depth - 1);
}

#[perfscope]
fn pong(depth: u64) {
    let _level = black_box(Box::new(depth));
    if depth > 1 {
        ping(depth - 1);
    }
}

fn mutual_recursion() {
    on_a_large_stack(|| ping(DEPTH));
}

fn mutual_recursion_is_counted_once() {
    let outcome = Child::scenario("mutual_recursion").profiled().run().succeeded();
    for (name, total) in [("ping", DEPTH), ("pong", DEPTH - 1)] {
        let allocs = outcome.metric(name, "allocs");
        assert_eq!(
            (outcome.scope(name).calls, allocs.total, allocs.own),
            (DEPTH / 2, total, DEPTH / 2)
        );
    }
}
