//! On a shared CPU the kernel ends the thread's turn at our readings. The wait must not move with it.

use super::script::{Random, Script, metric};
use crate::config::Sampling;
use crate::record::Site;

/// The caller's share of all the waiting, and the error in the callee's CPU time.
fn share_of_waiting(caller_ns: u64, callee_ns: u64) -> (f64, f64) {
    let script = Script::new(Sampling::Auto, 1);
    let (thread, mut random) = (script.thread(), Random(1));
    let [caller, callee] = ["caller", "callee"].map(Site::named);
    let mut truth = 0;
    script.world.turn_ns.set(3_000_000);
    thread.call(&caller, || {
        for _ in 0..1_000_000_000 / (caller_ns + callee_ns) {
            script.world.run(random.below(2 * caller_ns), 0, 0);
            let ns = random.below(2 * callee_ns);
            thread.call(&callee, || script.world.run(ns, 0, 0));
            truth += ns;
        }
    });
    let data = script.profile();
    let [time, cpu] = ["time", "task-clock"].map(|name| metric(&data, "caller", name));
    let error = metric(&data, "callee", "task-clock").total.abs_diff(truth) as f64 / truth as f64;
    (time.own.saturating_sub(cpu.own) as f64 / (time.total - cpu.total) as f64, error)
}

#[test]
fn the_wait_stays_with_the_code_that_used_the_turn() {
    for (caller_ns, callee_ns) in [(10, 1_000), (100, 400_000), (400_000, 1_000), (20_000, 300)] {
        let (share, cpu_error) = share_of_waiting(caller_ns, callee_ns);
        let fair = caller_ns as f64 / (caller_ns + callee_ns) as f64;
        assert!(
            (share - fair).abs() < 0.1 && cpu_error < 0.05,
            "{caller_ns}, {callee_ns}: {share}, {cpu_error}"
        );
    }
}
