//! Takes one sample in a process of its own: both the driver's side and the worker's.

use std::hint::black_box;
use std::process::Command;

use crate::rows::{Row, Work};

const ROW_VARIABLE: &str = "BENCH_ROW";
const RESULT_PREFIX: &str = "sample=";

/// In a worker, does its row's work and returns true.
pub fn serve(rows: &[Row]) -> bool {
    let Ok(name) = std::env::var(ROW_VARIABLE) else { return false };
    let value = match rows.iter().find(|row| row.name == name).map(|row| row.work) {
        Some(Work::Calls(measure)) => measure(),
        Some(Work::Process(work)) => {
            work();
            return true;
        }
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
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    command.current_dir(&folder);
    let before = children_cpu_ms();
    let output = command.output().map_err(|error| format!("{}: {error}", row.name))?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    let value = match row.work {
        Work::Program(_) | Work::Process(_) => Some(children_cpu_ms() - before),
        _ => stdout.lines().find_map(|line| line.strip_prefix(RESULT_PREFIX)?.parse().ok()),
    };
    value.filter(|_| output.status.success()).ok_or_else(|| {
        format!("{}: {}\n{}", row.name, output.status, String::from_utf8_lossy(&output.stderr))
    })
}
