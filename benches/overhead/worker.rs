//! Takes one sample in a process of its own: both the driver's side and the worker's.

use std::hint::black_box;
use std::process::Command;
use std::sync::Barrier;
use std::time::Duration;

use crate::bodies::Body;
use crate::rows::{Row, Work};

const ROW_VARIABLE: &str = "BENCH_ROW";
const RESULT_PREFIX: &str = "sample=";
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

/// In a worker, does its row's work and returns true.
pub fn serve(rows: &[Row]) -> bool {
    let Ok(name) = std::env::var(ROW_VARIABLE) else { return false };
    let value = match rows.iter().find(|row| row.name == name).map(|row| row.work) {
        Some(Work::Calls(measure)) => measure(),
        Some(Work::PeakMemory(work)) => {
            work();
            black_box(perfscope::snapshot());
            crate::thousand_scopes::peak_memory_kib() as f64 / 1024.0
        }
        _ => panic!("`{name}` is not a worker's row"),
    };
    println!("{RESULT_PREFIX}{value}");
    true
}

fn children_cpu_ms() -> f64 {
    // SAFETY: `rusage` holds only integers.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: `usage` is valid for writing.
    assert_eq!(unsafe { libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage) }, 0);
    let ms = |time: libc::timeval| time.tv_sec as f64 * 1e3 + time.tv_usec as f64 / 1e3;
    ms(usage.ru_utime) + ms(usage.ru_stime)
}

pub fn sample(row: &Row) -> Result<f64, String> {
    let mut command = match row.work {
        Work::Program(path) => Command::new(path),
        _ => Command::new(std::env::current_exe().map_err(|error| error.to_string())?),
    };
    // The caller's settings would make the figures differ from what their names say.
    command.env_clear().env(ROW_VARIABLE, row.name).envs(row.environment.iter().copied());
    let before = children_cpu_ms();
    let output = command.output().map_err(|error| format!("{}: {error}", row.name))?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    let value = match row.work {
        Work::Program(_) => Some(children_cpu_ms() - before),
        _ => stdout.lines().find_map(|line| line.strip_prefix(RESULT_PREFIX)?.parse().ok()),
    };
    value.filter(|_| output.status.success()).ok_or_else(|| {
        format!("{}: {}\n{}", row.name, output.status, String::from_utf8_lossy(&output.stderr))
    })
}
