//! Page faults are exact, and belong to the thread that took them.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::SeqCst;

use perfscope::perfscope;
use perfscope_tests::{Child, argument};

use crate::pages::FreshPages;

const OTHERS_PAGES: usize = 777;

#[perfscope]
fn other_thread(pages: &mut FreshPages) {
    pages.touch(OTHERS_PAGES);
}

/// The other thread takes all its faults while our scope is open.
pub fn touch_beside_another_thread() {
    let count = argument(0);
    // The threads spin, since a first sleep could fault in the code that does it.
    let stage = AtomicU8::new(0);
    let wait_for = |wanted| {
        while stage.load(SeqCst) != wanted {
            std::hint::spin_loop();
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut pages = FreshPages::new();
            wait_for(1);
            other_thread(&mut pages);
            stage.store(2, SeqCst);
        });
        let mut pages = FreshPages::new();
        wait_for(0);
        let _scope = perfscope::scope!("touch");
        stage.store(1, SeqCst);
        pages.touch(count);
        wait_for(2);
    });
}

pub fn each_fresh_page_is_one_fault_of_its_own_thread() {
    for count in [0, 1, 1000] {
        let child = Child::scenario("faults::touch_beside_another_thread").arg(count);
        let child = child.env("PERFSCOPE_EVENTS", "page-faults").ordinary_user();
        let outcome = child.profiled().run().succeeded();
        let faults = outcome.metric("touch", "page-faults");
        assert_eq!([faults.low, faults.total, faults.high], [count; 3], "{outcome}");
        let others = outcome.metric("other_thread", "page-faults").total;
        assert_eq!(others, OTHERS_PAGES as u64, "{outcome}");
    }
}

pub fn touch_under_measure() {
    let mut pages = FreshPages::new();
    // The first time also faults the closure's code in.
    let [_, ((), cost)] = [1, 321].map(|count| perfscope::measure(|| pages.touch(count)));
    println!("faults={}", cost.get("page-faults").unwrap());
}

pub fn measure_counts_faults_with_recording_off() {
    let outcome = Child::scenario("faults::touch_under_measure").ordinary_user().run().succeeded();
    assert_eq!(outcome.printed("faults"), 321, "{outcome}");
    assert_eq!(outcome.stderr, "");
}
