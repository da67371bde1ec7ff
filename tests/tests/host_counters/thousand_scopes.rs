//! The workload for the memory limit. The benchmark includes this file too.

use std::sync::Barrier;

pub const THREADS: usize = 64;
/// Past the first calls of a scope, on which counters are always read.
pub const CALLS_PER_THREAD: u64 = 300;

/// Ten modules that each hold the given items, and a `run` that calls each one's.
macro_rules! times_ten {
    (@ $items:tt $($module:ident)*) => {
        $(mod $module $items)*

        pub fn run() {
            $($module::run();)*
        }
    };
    ($($item:tt)*) => {
        times_ten!(@ { $($item)* } m0 m1 m2 m3 m4 m5 m6 m7 m8 m9);
    };
}

mod thousand {
    times_ten! { times_ten! { times_ten! {
        #[perfscope::perfscope]
        pub fn run() {
            std::hint::black_box(());
        }
    } } }
}

/// No thread ends before all have called every scope.
pub fn on_64_threads() {
    let all_done = Barrier::new(THREADS);
    std::thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                (0..CALLS_PER_THREAD).for_each(|_| thousand::run());
                all_done.wait();
            });
        }
    });
}

/// The most memory that this process has had resident.
pub fn peak_memory_kib() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}
