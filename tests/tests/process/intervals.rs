//! `PERFSCOPE_INTERVAL`: a time series that reaches the disk as the program runs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use perfscope::{perfscope, scope};
use perfscope_tests::profile::{INTERVALS_SUFFIX, Interval};
use perfscope_tests::{Child, Named, Outcome, assert_within, named};

use crate::host::{self, touch_fresh_pages, work};

pub fn scenarios() -> Vec<Named> {
    named![two_phases, never_ends, resets, many_intervals]
}

pub fn tests() -> Vec<Named> {
    named![
        intervals_show_both_phases_and_add_up_to_the_totals,
        a_killed_program_leaves_its_profile_and_series,
        a_reset_starts_the_series_anew,
        memory_is_flat_over_many_intervals,
        one_file_is_replaced_with_its_series_but_not_while_in_use,
    ]
}

fn series_in(folder: &Path) -> Option<PathBuf> {
    let mut paths = fs::read_dir(folder.join("profiles")).ok()?.map(|entry| entry.unwrap().path());
    paths.find(|path| path.to_str().unwrap().ends_with(INTERVALS_SUFFIX))
}

fn lines_so_far() -> usize {
    let bytes = series_in(Path::new(".")).map(|path| fs::read(path).unwrap()).unwrap_or_default();
    bytes.iter().filter(|&&byte| byte == b'\n').count()
}

/// Goes by the file, not by the clock, so that a busy machine changes nothing.
pub fn for_intervals(count: usize, step: impl Fn()) {
    let end = lines_so_far() + count;
    loop {
        step();
        thread::sleep(Duration::from_millis(1));
        if lines_so_far() >= end {
            break;
        }
    }
}

fn series(outcome: &Outcome) -> Vec<Interval> {
    let text = fs::read_to_string(series_in(outcome.folder()).unwrap()).unwrap();
    let whole_lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole_lines.map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn with_series(scenario: &str) -> Child {
    Child::scenario(scenario).profiled().env("PERFSCOPE_INTERVAL", "20ms")
}

fn calls(interval: &Interval, name: &str) -> u64 {
    interval.scopes.iter().find(|scope| scope.name == name).map_or(0, |scope| scope.calls)
}

#[perfscope(name = "whole")]
fn two_phases() {
    for_intervals(4, || (0..1000).for_each(|_| work()));
    let load = || {
        let _scope = scope!("load", items = 50_u8);
        touch_fresh_pages(50);
    };
    // One at a time, so that each has a call even if this thread stalls.
    (0..4).for_each(|_| for_intervals(1, || thread::spawn(load).join().unwrap()));
}

fn intervals_show_both_phases_and_add_up_to_the_totals() {
    let outcome = with_series("two_phases").run().succeeded();
    let series = series(&outcome);
    let phases = series.iter().map(|line| (calls(line, "work") > 0, calls(line, "load") > 0));
    let phases: BTreeSet<_> = phases.collect();
    assert!(phases.contains(&(true, false)) && phases.contains(&(false, true)), "{phases:?}");
    assert!(series.windows(2).all(|pair| pair[0].end_ns == pair[1].start_ns));
    assert_eq!(series.last().unwrap().end_ns, outcome.profile().run.elapsed_ns);

    for scope in &outcome.profile().scopes {
        let parts = || series.iter().flat_map(|line| &line.scopes).filter(|s| s.name == scope.name);
        assert_eq!(parts().map(|part| part.calls).sum::<u64>(), scope.calls, "{}", scope.name);
        assert_eq!(parts().map(|part| part.items).sum::<u64>(), scope.items, "{}", scope.name);
    }
    // Time is left to the library's tests on a scripted clock: a busy machine can delay the thread
    // that saves an interval by milliseconds. The slack is for the library's own page faults, which
    // an interval can count toward a call that is open at its end.
    for (scope, name, slack) in [("load", "page-faults", 8), ("whole", "allocs", 0)] {
        let parts = series.iter().flat_map(|line| &line.scopes).filter(|part| part.name == scope);
        let sum: u64 = parts.filter_map(|part| part.total(name)).sum();
        let total = outcome.metric(scope, name).total;
        assert!(
            total > slack && sum.abs_diff(total) <= slack,
            "{name} of {scope}: {sum} of {total}"
        );
    }
    let cpu_ns = |threads: &[_]| -> u64 {
        let of = |thread: &perfscope_tests::profile::ThreadRecord| thread.totals["task-clock"];
        threads.iter().map(of).sum()
    };
    let sum = series.iter().map(|line| cpu_ns(&line.threads)).sum();
    assert_within(sum, cpu_ns(&outcome.profile().threads), 0.01, &outcome);
}

fn never_ends() {
    for_intervals(3, work);
    println!("ready");
    for_intervals(usize::MAX / 2, work);
}

fn a_killed_program_leaves_its_profile_and_series() {
    let mut running = with_series("never_ends").spawn();
    running.wait_for_stdout("ready");
    running.signal(libc::SIGKILL);
    let outcome = running.wait();
    let (series, run) = (series(&outcome), &outcome.profile().run);
    assert!(series.len() >= 3 && run.ended_by == "interval", "{outcome}");
    let saved = series.iter().filter(|line| line.end_ns <= run.elapsed_ns);
    assert!(saved.clone().count() + 1 >= series.len());
    assert_eq!(saved.map(|line| calls(line, "work")).sum::<u64>(), outcome.scope("work").calls);
}

fn resets() {
    for_intervals(3, || drop(scope!("warm-up")));
    perfscope::reset();
    (0..7).for_each(|_| work());
}

fn a_reset_starts_the_series_anew() {
    let series = series(&with_series("resets").run().succeeded());
    let sum = |name| series.iter().map(|line| calls(line, name)).sum::<u64>();
    assert_eq!((sum("warm-up"), sum("work"), series[0].start_ns), (0, 7, 0));
}

fn many_intervals() {
    let busy = || (0..2000).for_each(|_| work());
    let resident_after = |count| {
        for _ in 0..count {
            // Reading the growing file would take memory itself.
            let length = || series_in(Path::new(".")).map(|path| path.metadata().unwrap().len());
            let before = length();
            while length() == before {
                busy();
                thread::sleep(Duration::from_millis(2));
            }
        }
        host::resident_kib()
    };
    println!("early={}\nlate={}", resident_after(100), resident_after(400));
}

fn memory_is_flat_over_many_intervals() {
    let outcome = with_series("many_intervals").env("PERFSCOPE_INTERVAL", "10ms").run().succeeded();
    assert!(outcome.printed("late") <= outcome.printed("early") + 300, "{outcome}");
}

fn one_file_is_replaced_with_its_series_but_not_while_in_use() {
    let first = with_series("never_ends");
    let folder = first.folder().join("profiles");
    let file = folder.join("out.json");
    let names = || {
        let entries = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name());
        let names = entries.map(|name| name.into_string().unwrap());
        names
            .filter(|name| !name.starts_with('.'))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect::<Vec<_>>()
    };
    let brief =
        || Child::scenario("returns").profiled().env("PERFSCOPE_OUT", &file).run().succeeded();
    let mut running = first.env("PERFSCOPE_OUT", &file).spawn();
    running.wait_for_stdout("ready");
    brief();
    assert_eq!(names(), ["out-2.json", "out.intervals.jsonl", "out.json"]);
    running.signal(libc::SIGKILL);
    let _kept = running.wait();
    brief();
    assert_eq!(names(), ["out-2.json", "out.json"]);
}
