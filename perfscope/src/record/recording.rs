//! All threads of one process: who is recording, and what those that ended left behind.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use thread_local::ThreadLocal;

use super::column::{FIRST_LANE, TIME};
use super::costs::{Costs, STEPS, Step};
use super::current::Inside;
use super::distribution::{Distributions, Series, Spilled};
use super::hot::{CountsOf, Recorder};
use super::ledger::{Ledger, SPILL_BATCH};
use super::marks::{Mark, Marks};
use super::publish::Watermark;
use super::sampler::{CREDIT, Sampler, split_mix};
use super::samples::Seen;
use super::scopes::{ScopeId, Scopes};
use super::stack::{Kind, Stack, Token};
use super::totals::Totals;
use super::tree::Tree;
use super::word::Word;
use crate::alloc::COUNTS;
use crate::clock::Clock;
use crate::config::Sampling;
use crate::counters::{Layout, Source};
use crate::profile::{Data, Interval};
use crate::sync::{ForkGate, Lock, fork_gate, push_shared};

/// A call is long from this many readings on, and from `SHORTEST_LONG_NS`.
const READINGS_IN_LONG: f64 = 50.0;
const SHORTEST_LONG_NS: f64 = 20_000.0;
/// How long the reporter waits for a thread that may be stopped while it holds a lock.
pub(super) const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Rules<C> {
    pub clock: C,
    pub sampling: Sampling,
    pub layout: Layout,
    pub counts_allocations: bool,
    /// Of threads that read counters in the usual way.
    pub costs: Arc<Costs>,
    pub seed: u64,
}

/// What each recorder can reach. Locks nest in this order: `ended`, a slot, a ledger, `distributions`.
pub(super) struct Common<C> {
    pub rules: Rules<C>,
    pub scopes: Arc<Scopes>,
    pub credit: AtomicU32,
    /// The ticks at the start, or the last `reset`.
    pub began: Word,
    pub distributions: Lock<Distributions>,
}

impl<C> Common<C> {
    pub fn drain(&self, spill: &mut Vec<Spilled>) {
        self.distributions.lock().record(spill);
        spill.clear();
    }
}

/// A thread that is about to record.
pub struct Arrival {
    pub name: String,
    pub tid: Option<u64>,
    pub source: Arc<dyn Source>,
    pub costs: Arc<Costs>,
    pub has_counters: bool,
    /// It is ending, and had retired already. It may now end without doing so again.
    pub is_late: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Identity {
    pub name: String,
    pub tid: Option<u64>,
    pub has_counters: bool,
    pub is_late: bool,
    pub first_steps: [u64; STEPS],
}

/// A list, since the next thread can get a slot before its last holder has retired.
type Slot<C> = Lock<Vec<Arc<Recorder<C>>>>;

pub struct Recording<C: Clock> {
    pub(super) common: Arc<Common<C>>,
    slots: ThreadLocal<Slot<C>>,
    /// For threads that cannot safely ask `ThreadLocal` for a slot.
    shared_slot: Slot<C>,
    is_forked: bool,
    ended: Lock<Totals>,
}

impl<C: Clock> Recorder<C> {
    /// For the calling thread.
    pub(super) fn new(common: Arc<Common<C>>, arrival: Arrival, number: u64) -> Self {
        // Far apart, so that a guard from before a `fork` matches no call of a later recorder.
        static RECORDERS: AtomicU64 = AtomicU64::new(0);
        let serial = (RECORDERS.fetch_add(1, Relaxed) % (1 << 19)) << 44;

        let Arrival { name, tid, source, costs, has_counters, is_late } = arrival;
        let Rules { clock, sampling, ref layout, seed, .. } = common.rules;
        let ticks_per_ns = clock.ticks_per_ns();
        let long_ticks =
            (READINGS_IN_LONG * costs.reading_ticks).max(SHORTEST_LONG_NS * ticks_per_ns) as i64;
        let sampled_columns = FIRST_LANE - TIME + layout.lanes.len();
        let tree = Tree::new(sampled_columns);
        // SAFETY: the recorder owns the stack, its frames and the tree, which keeps every node.
        let (stack, frames) = unsafe { Stack::new(&tree.branches[0].node) };

        // Written once now, so that its page faults fall within no scope.
        let filler = Spilled { scope: ScopeId::NONE, series: Series::Time, value: 1, weight: 1 };
        let mut spill = std::hint::black_box(vec![filler; SPILL_BATCH + sampled_columns + 8]);
        spill.clear();

        let mut first = Mark::new(layout);
        first.steps[Step::Call as usize] = serial / Token::STEP;
        let mut ledger = Ledger {
            tree,
            frames,
            sampler: Sampler::new(
                sampling,
                split_mix(&mut (seed ^ number << 32)),
                3.0 * costs.reading_ticks,
                long_ticks,
            ),
            spill,
            marks: Marks::new(first.clone()),
            end: first.clone(),
            lanes: first.lanes.clone(),
            seen: vec![Seen::Nothing; sampled_columns].into(),
            too_deep: Default::default(),
            ticks_per_ns,
            identity: Identity { name, tid, has_counters, is_late, first_steps: first.steps },
            first,
        };
        source.read_from_afar(&mut ledger.first.reading);
        ledger.first.ticks = clock.ticks();
        ledger.marks.restart(ledger.first.clone());
        Self {
            stack,
            serial: Word::new(serial),
            overhead: Word::new(0),
            counts: CountsOf(COUNTS.with(std::ptr::from_ref)),
            inner_ticks: costs.ticks.inner.round() as u64,
            unread: if matches!(sampling, Sampling::OneIn(_)) {
                Kind::Counted
            } else {
                Kind::Timed
            },
            step_ticks: costs.ticks.outer.map(|ticks| ticks.round() as i64 as u64),
            clock,
            steps: Default::default(),
            long_ticks,
            costs,
            source,
            common,
            ledger: Lock::new(ledger),
        }
    }
}

/// A thread's place in a [`Recording`].
pub struct Member<'a, C: Clock> {
    pub recorder: Arc<Recorder<C>>,
    recording: &'a Recording<C>,
    slot: &'a Slot<C>,
}

impl<C: Clock> Member<'_, C> {
    /// Tells that the thread may end without retiring, so that nothing of it is read from afar.
    pub fn may_vanish(&self) {
        self.recorder.ledger.lock().identity.is_late = true;
    }

    /// Keeps the thread's totals and lets go of all else. Called on the thread itself.
    pub fn retire(self) {
        let mut ended = self.recording.ended.lock();
        self.slot.lock().retain(|other| !Arc::ptr_eq(other, &self.recorder));
        let ledger = &mut *self.recorder.ledger.lock();
        let survey = self.recorder.survey(ledger, true);
        self.recorder.share_histograms(ledger, &mut self.recording.common.distributions.lock());
        ended.add(survey);
    }
}

impl<C: Clock> Recording<C> {
    pub fn new(rules: Rules<C>, scopes: Arc<Scopes>, is_forked: bool) -> Self {
        let (began, credit) = (Word::new(rules.clock.ticks()), AtomicU32::new(CREDIT));
        Self {
            common: Arc::new(Common {
                rules,
                scopes,
                credit,
                began,
                distributions: Lock::default(),
            }),
            slots: ThreadLocal::new(),
            shared_slot: Slot::default(),
            is_forked,
            ended: Lock::default(),
        }
    }

    /// Gives the calling thread a recorder.
    pub fn join(&self, arrival: Arrival) -> Member<'_, C> {
        // `ThreadLocal` has a global lock, which a fork can leave held, and it panics on a thread
        // that is past the crate's own destructor.
        let is_safe = !arrival.is_late && !self.is_forked && cfg!(panic = "unwind");
        let slot = is_safe.then(|| self.own_slot()).flatten().unwrap_or(&self.shared_slot);
        let number = arrival.tid.unwrap_or(0);
        let recorder = Arc::new(Recorder::new(self.common.clone(), arrival, number));
        push_shared(&mut slot.lock(), recorder.clone());
        Member { recorder, recording: self, slot }
    }

    /// The crate's destructor takes its lock and allocates, so ours make it our work, under the gate.
    fn own_slot(&self) -> Option<&Slot<C>> {
        struct TakesGate;
        impl Drop for TakesGate {
            fn drop(&mut self) {
                _ = HELD_GATE.try_with(|held| held.set(Some((Inside::enter(), fork_gate()))));
            }
        }
        thread_local! {
            static HELD_GATE: Cell<Option<(Inside, ForkGate)>> = const { Cell::new(None) };
            static TAKES_GATE: TakesGate = const { TakesGate };
        }
        // Destructors run in the reverse order of first use.
        HELD_GATE.try_with(|_| ()).ok()?;
        let _gate = fork_gate();
        let slot =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.slots.get_or_default()));
        TAKES_GATE.try_with(|_| ()).ok()?;
        slot.ok()
    }

    /// Gives the number of threads that could not be visited.
    fn visit(&self, mut work: impl FnMut(&Recorder<C>, &mut Ledger)) -> usize {
        let mut missed = 0;
        for slot in self.slots.iter().chain([&self.shared_slot]) {
            let recorders = slot.lock_within(PATIENCE).map(|recorders| recorders.clone());
            missed += usize::from(recorders.is_none());
            for recorder in recorders.unwrap_or_default() {
                match recorder.ledger.lock_within(PATIENCE) {
                    Some(mut ledger) => work(&recorder, &mut ledger),
                    None => missed += 1,
                }
            }
        }
        missed
    }

    /// Adds the scopes, tree, threads and overhead so far to `data`, and completes its events.
    pub fn publish(&self, data: &mut Data) -> Watermark {
        // Held throughout, so that no thread is seen both alive and ended.
        let ended = self.ended.lock();
        let mut totals = ended.clone();
        let mut private = Distributions::default();
        let missed = self.visit(|recorder, ledger| {
            totals.add(recorder.survey(ledger, false));
            self.common.drain(&mut ledger.spill);
            recorder.share_histograms(ledger, &mut private);
        });
        private.add(&self.common.distributions.lock());
        drop(ended);
        if missed > 0 {
            data.notes.push(format!("{missed} threads did not answer in time and are left out."));
        }
        totals.publish(private, &self.common, data)
    }

    /// As [`publish`](Self::publish), with what is new since `earlier`.
    pub fn end_interval(&self, data: &mut Data, earlier: &Watermark) -> (Interval, Watermark) {
        self.visit(Recorder::settle);
        let mut watermark = self.publish(data);
        (watermark.since(earlier, &self.common), watermark)
    }

    pub fn reset(&self) {
        let mut ended = self.ended.lock();
        *ended = Totals::default();
        self.common.began.set(self.common.rules.clock.ticks());
        self.common.credit.store(CREDIT, Relaxed);
        self.visit(Recorder::reset);
        *self.common.distributions.lock() = Distributions::default();
    }
}
