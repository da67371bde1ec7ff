//! A future is measured poll by poll. Allocations stand for its cost, as they are exact.

use std::collections::HashSet;
use std::future::{Future, poll_fn};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Duration;

use perfscope::{perfscope, scope};
use perfscope_tests::profile::Futures;
use perfscope_tests::{Child, Named, named};

use crate::allocations::allocate;

pub fn scenarios() -> Vec<Named> {
    named![
        polled_on_many_threads,
        tokio_tasks,
        sleeping_task,
        last_poll_unrecorded,
        endings,
        recursive_future,
        guard_across_await,
    ]
}

pub fn tests() -> Vec<Named> {
    named![
        a_future_gets_its_own_cost_on_whichever_thread,
        tasks_on_tokio_workers_do_not_share_costs,
        waiting_is_latency_and_not_time,
        latency_runs_on_while_recording_is_off,
        only_a_future_dropped_midway_is_cancelled,
        a_recursive_future_is_counted_once,
        a_guard_held_across_an_await_corrupts_nothing,
    ]
}

pub async fn pending_once() {
    let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
    poll_fn(|_| polls.next().unwrap()).await;
}

pub fn poll(future: Pin<&mut (impl Future + ?Sized)>) -> bool {
    future.poll(&mut Context::from_waker(Waker::noop())).is_ready()
}

#[perfscope]
fn helper() {
    allocate(1);
}

#[perfscope]
async fn step() {
    helper();
    pending_once().await;
    allocate(1);
}

#[perfscope(items = steps)]
async fn journey(steps: u64) {
    for _ in 0..steps {
        allocate(1);
        step().await;
    }
}

fn polled_on_many_threads() {
    let mut future = Box::pin(journey(3));
    let mut poll_elsewhere = || {
        let poll_once = || {
            allocate(1);
            poll(future.as_mut())
        };
        thread::scope(|threads| threads.spawn(poll_once).join().unwrap())
    };
    while !poll_elsewhere() {}
}

fn a_future_gets_its_own_cost_on_whichever_thread() {
    let outcome = Child::scenario("polled_on_many_threads").profiled().run().succeeded();
    let row = |name| {
        let (scope, allocs) = (outcome.scope(name), outcome.metric(name, "allocs"));
        (scope.calls, scope.items, scope.futures, allocs.total, allocs.own)
    };
    assert_eq!(row("journey"), (1, 3, Some(Futures { polls: 4, cancelled: 0 }), 9, 3));
    assert_eq!(row("step"), (3, 0, Some(Futures { polls: 6, cancelled: 0 }), 6, 3));
    assert_eq!(row("helper"), (3, 0, None, 3, 3));
    let per_call = outcome.metric("step", "allocs");
    assert_eq!((per_call.min, per_call.max), (Some(2), Some(2)), "a call is all of its polls");
}

const TASKS: u64 = 16;
const YIELDS: u64 = 200;

/// Wakes itself. tokio's own `yield_now` allocates now and then.
async fn reschedule() {
    let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
    let wake = |context: &mut Context| {
        context.waker().wake_by_ref();
        polls.next().unwrap()
    };
    poll_fn(wake).await;
}

#[perfscope]
async fn allocating(bytes: usize) {
    for _ in 0..YIELDS {
        allocate(bytes);
        reschedule().await;
    }
}

#[perfscope]
async fn frugal() {
    for _ in 0..YIELDS {
        reschedule().await;
    }
}

#[perfscope]
#[tokio::main(worker_threads = 3)]
async fn tokio_tasks() {
    let mut tasks = tokio::task::JoinSet::new();
    for _ in 0..TASKS {
        tasks.spawn(allocating(10));
        tasks.spawn(frugal());
    }
    tasks.join_all().await;
}

fn tasks_on_tokio_workers_do_not_share_costs() {
    let outcome = Child::scenario("tokio_tasks").profiled().run().succeeded();
    assert_eq!(outcome.metric("allocating", "alloc-bytes").total, TASKS * YIELDS * 10);
    assert_eq!(outcome.metric("frugal", "allocs").total, 0);
    let frugal = outcome.scope("frugal");
    assert_eq!((frugal.calls, frugal.futures.unwrap().polls), (TASKS, TASKS * (YIELDS + 1)));
    assert_eq!(outcome.scope("tokio_tasks").calls, 1);
}

const NAP: Duration = Duration::from_millis(200);

#[perfscope]
async fn nap() {
    tokio::time::sleep(NAP).await;
}

#[tokio::main(flavor = "current_thread")]
#[perfscope]
async fn sleeping_task() {
    nap().await;
}

fn waiting_is_latency_and_not_time() {
    let outcome = Child::scenario("sleeping_task").profiled().run().succeeded();
    let (latency, time) = (outcome.metric("nap", "latency"), outcome.metric("nap", "time"));
    // Load can stretch the polls, but most of the sleep lies between them.
    let least_ns = NAP.as_nanos() as u64 * 99 / 100;
    assert!(latency.total >= least_ns, "{outcome}");
    assert!(time.total < latency.total, "{outcome}");
    assert!(outcome.metric("sleeping_task", "time").total >= least_ns, "{outcome}");
    assert!(outcome.stderr.contains("latency"), "{outcome}");
}

fn last_poll_unrecorded() {
    let mut future = Box::pin(step());
    assert!(!poll(future.as_mut()));
    thread::sleep(NAP);
    perfscope::set_enabled(false);
    assert!(poll(future.as_mut()));
}

fn latency_runs_on_while_recording_is_off() {
    let outcome = Child::scenario("last_poll_unrecorded").profiled().run().succeeded();
    assert!(
        outcome.metric("step", "latency").total >= NAP.as_nanos() as u64 * 99 / 100,
        "{outcome}"
    );
}

#[perfscope]
async fn left_pending() {
    allocate(1);
    pending_once().await;
}

fn endings() {
    drop(step());
    let mut cancelled = Box::pin(step());
    assert!(!poll(cancelled.as_mut()));
    thread::spawn(move || drop(cancelled)).join().unwrap();
    let mut finished = Box::pin(step());
    while !poll(finished.as_mut()) {}
    assert!(!poll(Box::leak(Box::new(Box::pin(left_pending()))).as_mut()));
}

fn only_a_future_dropped_midway_is_cancelled() {
    let outcome = Child::scenario("endings").profiled().run().succeeded();
    let step = outcome.scope("step");
    assert_eq!((step.calls, step.open), (2, 0), "a future never polled is no call");
    assert_eq!(step.futures, Some(Futures { polls: 3, cancelled: 1 }));
    assert_eq!(step.total("allocs"), Some(3));
    let pending = outcome.scope("left_pending");
    assert_eq!((pending.calls, pending.open, pending.total("allocs")), (1, 1, Some(1)));
}

#[perfscope]
fn descend(depth: u64) -> Pin<Box<dyn Future<Output = ()> + Send>> {
    Box::pin(async move {
        pending_once().await;
        if depth > 0 {
            descend(depth - 1).await;
        }
    })
}

fn recursive_future() {
    let mut future = descend(5);
    while !poll(future.as_mut()) {}
}

fn a_recursive_future_is_counted_once() {
    let outcome = Child::scenario("recursive_future").profiled().run().succeeded();
    let boxes = outcome.metric("descend", "allocs");
    assert_eq!((outcome.scope("descend").calls, boxes.total, boxes.own), (6, 5, 5));
}

#[perfscope]
async fn holds_guard() {
    let _scope = scope!("held");
    pending_once().await;
    helper();
}

fn guard_across_await() {
    let (mut first, mut second) = (Box::pin(holds_guard()), Box::pin(holds_guard()));
    for _ in 0..2 {
        poll(first.as_mut());
        drop(scope!("between"));
        poll(second.as_mut());
    }
}

fn a_guard_held_across_an_await_corrupts_nothing() {
    let outcome = Child::scenario("guard_across_await").profiled().run().succeeded();
    let (held, outer) = (outcome.scope("held"), outcome.scope("holds_guard"));
    assert_eq!((held.calls, held.cut_short, held.open), (2, 2, 0));
    assert_eq!((outer.calls, outer.open, outer.total("allocs")), (2, 0, Some(2)));
    let top = outcome.profile().tree.iter().filter(|node| node.parent.is_none());
    let top: HashSet<_> = top.map(|node| &*node.name).collect();
    assert_eq!(top, ["between", &outer.name].into());
}
