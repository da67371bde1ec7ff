//! Plain functions that return a future, and the size of annotated futures.

use std::future::ready;
use std::hint::black_box;
use std::pin::{Pin, pin};

use perfscope::perfscope;
use perfscope_tests::profile::Futures;
use perfscope_tests::{Child, Named, argument, named};

use crate::allocations::allocate;
use crate::futures::{pending_once, poll};

pub fn scenarios() -> Vec<Named> {
    named![returned_futures]
}

pub fn tests() -> Vec<Named> {
    named![every_call_is_counted_with_its_futures_work, annotating_keeps_a_future_about_its_size]
}

async fn allocates(waits: bool) {
    if waits {
        pending_once().await;
    }
    allocate(10);
}

#[perfscope(items = 3)]
fn delegates(waits: bool) -> impl Future<Output = ()> {
    allocate(1);
    allocates(waits)
}

#[perfscope]
fn branches(waits: bool) -> Pin<Box<dyn Future<Output = ()>>> {
    if waits {
        return Box::pin(allocates(true));
    }
    Box::pin(allocates(false))
}

#[perfscope]
#[allow(clippy::manual_async_fn, reason = "this form is what is tested")]
fn only_a_block(waits: bool) -> impl Future<Output = ()> {
    async move { allocates(waits).await }
}

/// In each round, one future is ready at once, one waits, and one is never polled.
fn returned_futures() {
    fn round<F: Future>(make: fn(bool) -> F) {
        for waits in [false, true] {
            let mut future = pin!(make(waits));
            while !poll(future.as_mut()) {}
        }
        drop(make(false));
    }
    for _ in 0..argument(0) {
        round(delegates);
        round(branches);
        round(only_a_block);
    }
}

fn every_call_is_counted_with_its_futures_work() {
    for rounds in [1, 100_000] {
        let outcome = Child::scenario("returned_futures").arg(rounds).profiled().run().succeeded();
        for (name, items, allocs) in
            [("delegates", 9, 5), ("branches", 0, 5), ("only_a_block", 0, 2)]
        {
            let scope = outcome.scope(name);
            assert_eq!(
                (scope.calls, scope.open, scope.items, scope.total("allocs")),
                (3 * rounds, 0, items * rounds, Some(allocs * rounds)),
                "{name}"
            );
            assert_eq!(
                scope.futures,
                Some(Futures { polls: 3 * rounds, cancelled: rounds }),
                "{name}"
            );
            assert!(
                outcome.metric(name, "latency").total < outcome.profile().run.elapsed_ns,
                "{outcome}"
            );
        }
    }
}

fn annotating_keeps_a_future_about_its_size() {
    async fn large() -> u8 {
        let buffer = [1_u8; 16_384];
        ready(()).await;
        black_box(&buffer)[0]
    }
    async fn plain<F: Future>(future: F) -> F::Output {
        future.await
    }
    #[perfscope]
    async fn annotated<F: Future>(future: F) -> F::Output {
        future.await
    }
    let without = size_of_val(&plain(plain(plain(large()))));
    let with = size_of_val(&annotated(annotated(annotated(large()))));
    assert!(with <= without + without / 100, "{with} bytes against {without}");
}
