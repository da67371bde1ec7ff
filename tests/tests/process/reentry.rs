//! Annotated code in awkward places: an allocator, thread-local destructors, and itself.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use perfscope::perfscope;
use perfscope_tests::{Child, Named, named};

use crate::host::work;

pub fn scenarios() -> Vec<Named> {
    named![allocates, destructors, deep_recursion, mutual_recursion]
}

pub fn tests() -> Vec<Named> {
    named![
        an_allocator_may_be_annotated,
        thread_local_destructors_may_be_annotated,
        recursion_100_000_deep_is_counted_once,
        mutual_recursion_is_counted_once,
    ]
}

/// The system's allocator, through annotated functions once `IS_ANNOTATED` is set.
pub struct Annotated;

static IS_ANNOTATED: AtomicBool = AtomicBool::new(false);

#[perfscope]
fn in_allocator<T>(call: impl FnOnce() -> T) -> T {
    call()
}

fn maybe_annotated<T>(call: impl FnOnce() -> T) -> T {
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
