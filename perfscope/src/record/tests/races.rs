//! `snapshot`, `reset` and the ticker against a thread that records, in every order that loom finds.
//!
//! ```sh
//! BUILD_WITH_LOOM=1 cargo test -p perfscope --lib races
//! ```

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::recorder::{Call, Recorder};
use super::sampling::policy::Periods;
use super::thread::stack::Token;
use super::{Costs, Metrics, Recording, Registration, Rules, Site, ThreadInfo, export_profile};
use crate::clock::Clock;
use crate::config::Sampling;
use crate::counters::{Layout, Source, Switches};
use crate::profile::Data;

const CALL_NS: u64 = 1_000;
const STACK_SIZE: usize = 1 << 17;
const COUNTED: Periods = Periods { timing: u32::MAX, reading: u32::MAX };
const TIMED: Periods = Periods { timing: 1, reading: u32::MAX };

/// It moves only within calls, so the time of all calls is known.
struct Time(AtomicU64);

impl Clock for Time {
    fn now(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

impl Source for &'static Time {
    fn read_before(&self, _: &mut [u64]) {}
    fn read_after(&self, _: &mut [u64]) {}
    fn read_from_afar(&self, _: &mut [u64]) {}

    fn cpu_ns(&self) -> u64 {
        self.now()
    }

    fn switches(&self) -> Option<Switches> {
        Some(Switches::default())
    }
}

struct Program {
    time: &'static Time,
    registration: Registration<'static>,
    sites: [Site; 3],
}

impl Program {
    /// As the annotations do, but without the thread-local, which loom's threads would share.
    fn enter(&self, depth: usize) -> Token {
        let (recorder, call) =
            (self.recorder(), Call { site: &self.sites[depth], by: None, items: 1 });
        let entered = recorder.try_enter(call).or_else(|| recorder.try_enter_timed(call, [0; 3]));
        entered.unwrap_or_else(|| recorder.enter_slowly(call, [0; 3]))
    }

    fn exit(&self, token: Token) {
        let (recorder, at) = (self.recorder(), self.time.now());
        if !recorder.try_exit(token) && recorder.try_exit_timed(token, at, [0; 3]).is_none() {
            recorder.exit_slowly(token, at, [0; 3]);
        }
    }

    fn recorder(&self) -> &Recorder {
        &self.registration.recorder
    }

    /// One call of each of the first `depth` sites, each within the one before.
    fn nest(&self, depth: usize) {
        let tokens: Vec<Token> = (0..depth).map(|depth| self.enter(depth)).collect();
        self.time.0.fetch_add(CALL_NS, Relaxed);
        tokens.into_iter().rev().for_each(|token| self.exit(token));
    }
}

fn profile(recording: &Recording) -> Data {
    let mut data = Data::default();
    export_profile(recording, &recording.collect(recording.now()).unwrap(), &mut data);
    data
}

/// The outermost scope's calls, those that are open, and its time.
fn outermost(data: &Data) -> [u64; 3] {
    data.scope("a").map_or([0; 3], |scope| [scope.calls, scope.open, scope.total("time").unwrap()])
}

fn spawn<T: 'static + Send>(
    work: impl FnOnce() -> T + Send + 'static,
) -> loom::thread::JoinHandle<T> {
    loom::thread::Builder::new().stack_size(STACK_SIZE).spawn(work).unwrap()
}

/// After one call that makes the nodes, `other` runs against a second call, `depth` deep. `check`
/// then gets what `other` gave, and the program.
fn race<T: Send + 'static>(
    periods: Periods,
    depth: usize,
    other: fn(&'static Recording) -> T,
    check: fn(T, &Program, &Recording),
) {
    let mut model = loom::model::Builder::new();
    (model.preemption_bound, model.max_branches) = (Some(if depth < 3 { 2 } else { 1 }), 100_000);
    model.check(move || {
        let run = move || {
            let time: &'static Time = Box::leak(Box::new(Time(AtomicU64::new(1))));
            let (layout, costs) =
                (Layout { words: 1, ..Layout::default() }, Arc::new(Costs::free(0)));
            let metrics = Metrics::new(&layout, false, true);
            let rules = Rules {
                clock: time,
                sampling: Sampling::Auto,
                layout,
                metrics,
                costs: costs.clone(),
                seed: 1,
            };
            let owned =
                Box::into_raw(Box::new(Recording::new(rules, Arc::default(), Some(|| true))));
            // SAFETY: it is freed below, after all that borrows it has gone.
            let recording: &'static Recording = unsafe { &*owned };
            let (name, source) = (String::new(), Arc::new(time));
            let info = ThreadInfo {
                name,
                tid: None,
                ring: None,
                source,
                costs,
                has_counters: true,
                is_late: false,
            };
            let program = Program {
                time,
                registration: recording.join(info),
                sites: ["a", "b", "c"].map(Site::named),
            };
            program.nest(depth.min(2));
            program.recorder().fix_periods(periods, false);
            recording.ticker.subscribe(&program.recorder().thread);

            let other = spawn(move || other(recording));
            program.nest(depth);
            check(other.join().unwrap(), &program, recording);
            drop(program);
            // SAFETY: it came from a box, and the program and the other thread have ended.
            drop(unsafe { Box::from_raw(owned) });
        };
        spawn(run).join().unwrap();
    });
}

#[test]
fn a_snapshot_counts_no_call_twice_and_loses_none() {
    // The third level makes a node, and moves the stack to larger memory.
    for (periods, depth) in [(COUNTED, 1), (TIMED, 1), (TIMED, 3), (Periods::EVERY_CALL, 1)] {
        race(
            periods,
            depth,
            |recording| outermost(&profile(recording)),
            |[calls, open, ns], _, recording| {
                assert!(
                    (1..=2).contains(&calls) && open < calls && ns <= 2 * CALL_NS,
                    "{calls} {open} {ns}"
                );
                assert_eq!(outermost(&profile(recording))[..2], [2, 0]);
            },
        );
    }
    race(
        TIMED,
        2,
        |recording| drop(profile(recording)),
        |(), _, recording| {
            let data = profile(recording);
            assert_eq!(
                (outermost(&data), data.scopes[0].metrics["time"].samples),
                ([2, 0, 2 * CALL_NS], 2)
            );
        },
    );
}

#[test]
fn a_reset_keeps_at_most_the_call_that_it_raced_and_all_later_ones() {
    for (periods, depth) in [(COUNTED, 1), (TIMED, 1), (TIMED, 3), (Periods::EVERY_CALL, 1)] {
        race(periods, depth, Recording::reset, |(), program, recording| {
            let [raced, open, raced_ns] = outermost(&profile(recording));
            assert!(raced <= 1 && open == 0 && raced_ns <= CALL_NS, "{raced} {open} {raced_ns}");
            program.nest(2);
            let [calls, open, ns] = outermost(&profile(recording));
            assert_eq!([calls, open], [raced + 1, 0]);
            assert!((CALL_NS..=2 * CALL_NS).contains(&ns), "{ns}");
        });
    }
}

#[test]
fn a_tick_is_never_lost_and_changes_no_count() {
    race(
        COUNTED,
        2,
        |recording| recording.ticker.round(),
        |(), program, recording| {
            program.nest(2);
            assert!(program.recorder().thread.pending_tick.lock().is_none());
            assert_eq!(outermost(&profile(recording))[..2], [3, 0]);
        },
    );
}
