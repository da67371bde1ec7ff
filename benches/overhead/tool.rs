//! A way to measure a function, and what a call costs under it.

use std::hint::black_box;
use std::sync::Barrier;
use std::time::Duration;

use crate::bodies::Body;

const CALLS_PER_BATCH: u64 = 1000;
const WARM_UP: Duration = Duration::from_millis(20);
const MEASURED: Duration = Duration::from_millis(100);

/// A way to measure a function.
pub trait Tool: Sized {
    /// How many scopes one `call` enters.
    const SCOPES: u64 = 1;
    /// How long the tool's own threads need to catch up with the warm-up.
    const SETTLE: Duration = Duration::ZERO;

    fn start() -> Self;

    /// The measured function. It is never inlined, so every row pays for one real call.
    fn call(&self, body: &mut impl Body);

    /// Runs `calls`, with the upkeep that the tool needs from time to time.
    fn batch(&self, calls: impl FnOnce()) {
        calls();
    }

    /// Does the work that the calls have left for later, which is part of their cost.
    fn finish(&self) {}

    /// Panics if the tool did not do what its row claims.
    fn check(&self, _scopes_entered: u64) {}
}

fn cpu_time(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    assert_eq!(unsafe { libc::clock_gettime(clock, &mut time) }, 0);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn run_batches<T: Tool>(tool: &T, body: &mut impl Body, batches: u64) {
    for _ in 0..batches {
        tool.batch(|| (0..CALLS_PER_BATCH).for_each(|_| tool.call(black_box(&mut *body))));
    }
}

/// Returns how many batches fill `MEASURED`, and how many it ran to learn that.
fn warm_up<T: Tool>(tool: &T, body: &mut impl Body) -> (u64, u64) {
    // The first batch holds the tool's start-up.
    run_batches(tool, body, 1);
    let start = cpu_time(libc::CLOCK_THREAD_CPUTIME_ID);
    let mut batches = 0;
    loop {
        let more = batches / 4 + 1;
        run_batches(tool, body, more);
        batches += more;
        let used = cpu_time(libc::CLOCK_THREAD_CPUTIME_ID) - start;
        if used >= WARM_UP {
            return ((batches as f64 * MEASURED.div_duration_f64(used)).ceil() as u64, batches + 1);
        }
    }
}

/// The CPU time of the whole process, in nanoseconds for each scope entered in the steady state.
pub fn cost_per_call<T: Tool + Sync, B: Body, const THREADS: usize>() -> f64 {
    let tool = T::start();
    let barrier = Barrier::new(THREADS);
    let between_phases = |meanwhile: &dyn Fn()| {
        if barrier.wait().is_leader() {
            meanwhile();
        }
        barrier.wait();
        let now = cpu_time(libc::CLOCK_PROCESS_CPUTIME_ID);
        barrier.wait();
        now
    };
    let run = || {
        let mut body = B::new();
        let (batches, warm_up_batches) = warm_up(&tool, &mut body);
        let start = between_phases(&|| std::thread::sleep(T::SETTLE));
        run_batches(&tool, &mut body, batches);
        (between_phases(&|| tool.finish()) - start, batches, warm_up_batches)
    };
    let (used, batches, warm_up_batches) = std::thread::scope(|scope| {
        let others: Vec<_> = (1..THREADS).map(|_| scope.spawn(run)).collect();
        let own = run();
        let others = others.into_iter().map(|thread| thread.join().unwrap());
        others.fold(own, |sum, other| (sum.0.max(other.0), sum.1 + other.1, sum.2 + other.2))
    });
    tool.check((batches + warm_up_batches) * CALLS_PER_BATCH * T::SCOPES);
    used.as_nanos() as f64 / (batches * CALLS_PER_BATCH * T::SCOPES) as f64
}
