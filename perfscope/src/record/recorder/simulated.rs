//! Under Callgrind, every entry and exit runs with the thread's counts paused. What the program used
//! since the last one goes to the innermost call, so totals are exact, as those of allocations are.
//! The calls that are sampled give only the histograms.

use super::current::{ReentrancyGuard, with_recorder};
use crate::record::costs::After;
use crate::valgrind;

/// Runs one entry or exit, with the counts paused if this is a simulation. `after` maps its result
/// to the kind of step that it was.
#[inline(always)]
pub(super) fn step<T>(work: impl FnOnce() -> T, after: impl FnOnce(&T) -> After) -> T {
    if valgrind::may_be_simulated() { out_of_line(work, after) } else { work() }
}

#[cold]
#[inline(never)]
fn out_of_line<T>(work: impl FnOnce() -> T, after: impl FnOnce(&T) -> After) -> T {
    in_pause(work, after)
}

/// As [`step`], for a caller that has already checked [`valgrind::may_be_simulated`]. It is
/// inlined, because Callgrind simulates a call far more slowly than other instructions.
#[inline(always)]
pub(super) fn in_pause<T>(work: impl FnOnce() -> T, after: impl FnOnce(&T) -> After) -> T {
    let is_nested = pause();
    let outcome = work();
    if !is_nested {
        resume(after(&outcome));
    }
    outcome
}

/// Pauses the simulated counts, and returns whether they were paused already. It does nothing on a
/// thread that has no recorder yet.
#[inline(always)]
pub(super) fn pause() -> bool {
    let paused = with_recorder(|recorder| {
        let totals = recorder.simulated.as_ref()?.pause()?;
        // This can allocate, the first time that a node gets counts.
        let _guard = ReentrancyGuard::enter();
        let (thread, records) = (&recorder.thread, &mut *recorder.thread.records.lock());
        records.tally.add(totals, thread.stack.open(&records.frames), &mut records.tree);
        Some(())
    });
    paused == Some(None)
}

#[inline(always)]
fn resume(after: After) {
    with_recorder(|recorder| {
        let own = &recorder.thread.info.costs.between_steps[after as usize];
        recorder.simulated.iter().for_each(|counts| counts.resume(own));
    });
}
