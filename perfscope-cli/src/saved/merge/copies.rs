//! Profiles from several copies of the library in one process, such as two plugins.
//!
//! Each copy has its own scopes, but all have measured the same process and the same threads.

use std::collections::HashMap;

use perfscope::__private::profile::{Data, Run};

/// Subtracts from each part the process-wide figures that earlier copies in the same process
/// already have. Their sum is then the largest of them. `parts` are sorted by start time.
pub(super) fn count_each_process_once(parts: &mut [Data]) {
    let mut by_process: HashMap<String, Vec<usize>> = HashMap::new();
    for index in 0..parts.len() {
        let Some(process) = parts[index].run.os_process.clone() else { continue };
        let (earlier, [part, ..]) = parts.split_at_mut(index) else { continue };
        let same_process = by_process.entry(process).or_default();
        for other in same_process.iter().map(|&at| &earlier[at]) {
            if other.run.copy != part.run.copy && overlaps(&other.run, &part.run) {
                subtract(part, other);
            }
        }
        same_process.push(index);
    }
}

/// Whether two runs overlap in time. Runs before and after an `exec` share a process, but do not
/// overlap. A simulated run has no times, and is assumed to overlap.
fn overlaps(earlier: &Run, later: &Run) -> bool {
    earlier.elapsed_ns == 0
        || later.started_unix_ms
            <= earlier.started_unix_ms.saturating_add(earlier.elapsed_ns.div_ceil(1_000_000))
}

fn subtract(part: &mut Data, other: &Data) {
    let (run, theirs) = (&mut part.run, &other.run);
    run.pids.clear();
    run.tests.clear();
    for (ours, theirs) in [
        (&mut run.user_ns, theirs.user_ns),
        (&mut run.system_ns, theirs.system_ns),
        (&mut run.voluntary_switches, theirs.voluntary_switches),
        (&mut run.involuntary_switches, theirs.involuntary_switches),
        (&mut run.migrations, theirs.migrations),
    ] {
        *ours = ours.map(|ours| ours.saturating_sub(theirs.unwrap_or(0)));
    }
    for thread in &mut part.threads {
        let mut others = other.threads.iter();
        let Some(same) = others.find(|same| (&same.name, same.tid) == (&thread.name, thread.tid))
        else {
            continue;
        };
        let shared = thread.count.min(same.count);
        thread.count -= shared;
        run.threads = run.threads.saturating_sub(shared);
        run.threads_with_counters = run.threads_with_counters.saturating_sub(shared);
        // Ended threads are known only by name, so we cannot tell how many of them ran both copies.
        if thread.tid.is_none() {
            thread.totals.clear();
        }
        for (name, total) in &mut thread.totals {
            *total = total.saturating_sub(same.totals.get(name).copied().unwrap_or(0));
        }
    }
}
