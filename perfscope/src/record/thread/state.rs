//! One thread's records, and the words through which other threads signal it.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::meter::{Meter, Reading, SchedulerReading};
use super::ranking::Ranking;
use super::records::{Instruments, LOG_LENGTH, Logged, Origin, Records};
use super::rules::{Shared, ThreadInfo};
use super::stack::{Stack, Token};
use super::ticks::Tick;
use super::timed_log::TimedLog;
use super::timing::{Span, Timing};
use super::tree::Tree;
use super::word::Word;
use crate::counters::CPU_NS;
use crate::record::addresses::AddressTable;
use crate::record::costs::Step;
use crate::record::histogram::Histograms;
use crate::record::sampling::estimator::{Observation, Ticks};
use crate::record::sampling::policy::{FirstCalls, Policy, split_mix};
use crate::sync::shared::{AtomicU64, Lock};

/// The hot path's words come first, and share a cache line with no other thread's.
#[repr(C, align(64))]
pub struct ThreadState {
    pub stack: Stack,
    /// Any change sends the recording thread to the slow path at its next entry or exit.
    signal: AtomicU64,
    /// The last token given.
    pub serial: Word,
    pub keyed_calls: Word,
    pub polls: Word,
    /// Those that took [`Step::Timed`].
    pub timed_calls: Word,
    pub timed_log: TimedLog,
    first_token: u64,
    /// A raw timestamp, from after its counters were opened.
    pub joined_at: u64,
    pub info: ThreadInfo,
    pub shared: Arc<Shared>,
    /// The tick that the recording thread has yet to handle.
    pub pending_tick: Lock<Option<Tick>>,
    pub records: Lock<Records>,
}

impl ThreadState {
    /// For the calling thread, after `earlier_threads` others.
    pub fn new(shared: Arc<Shared>, info: ThreadInfo, earlier_threads: u64) -> Self {
        // Each recorder's tokens start far from the others', so that a guard from before a `fork`
        // matches no call of a later recorder.
        static RECORDERS: crate::sync::AtomicU64 = crate::sync::AtomicU64::new(0);
        let first_token = (RECORDERS.fetch_add(1, Relaxed) % (1 << 19)) << 44;

        let rules = &shared.rules;
        let timing_ns = info.costs.time[Step::Timed as usize];
        let seed = split_mix(&mut (rules.seed ^ earlier_threads << 32));
        let policy = Policy::new(rules.sampling, seed, timing_ns, earlier_threads);
        let tree = Tree::new(policy.new_node(0.0, FirstCalls::Read));
        // SAFETY: the records own the frames and the tree, which keeps every node.
        let (stack, frames) = unsafe { Stack::new(&tree.nodes[0].node) };

        // Written once now, so that its page faults fall within no scope.
        let filler = Logged::Ticked { node: 0, span: Span::Call, ticks: Ticks::default() };
        let mut log = black_box(vec![filler; LOG_LENGTH]);
        log.clear();
        let histograms = Histograms::with_room();

        let mut words = rules.layout.reading();
        info.source.read_after(&mut words);
        let scheduler = SchedulerReading::default().next(&*info.source, rules.clock);
        words[CPU_NS] = scheduler.cpu_ns;
        let (at, token) = (scheduler.at, Token(first_token));
        let reading = Reading { at, words: &words, scheduler, token, hot_steps: [0; Step::HOT] };
        let instruments = Instruments {
            meter: Meter::new(&reading, &rules.layout),
            baselines: Default::default(),
            usual: Default::default(),
            weights: Default::default(),
            seen: vec![Observation::Missing; rules.metrics.read_count()],
        };
        let mut addresses = AddressTable::default();
        addresses.counts.sampled_threads = info.ring.is_some().into();
        let records = Records {
            addresses,
            awaits_lost_count: false,
            timings: vec![Timing::UNUSED; frames.room()],
            frames,
            tree,
            segment: None,
            instruments,
            policy,
            log,
            timed_taken: 0,
            histograms,
            too_deep: Default::default(),
            ranking: Ranking::new(shared.slowest.clone(), &info.name),
            tally: Default::default(),
            origin: Origin { at, clock: f64::NEG_INFINITY, words, activity: Default::default() },
            wants_ticks: false,
            was_refused_ticks: false,
            was_reset: false,
            may_vanish: info.is_late,
        };
        Self {
            stack,
            signal: AtomicU64::new(0),
            serial: Word::new(first_token),
            keyed_calls: Word::new(0),
            polls: Word::new(0),
            timed_calls: Word::new(0),
            timed_log: TimedLog::new(),
            first_token,
            joined_at: at,
            info,
            shared,
            pending_tick: Lock::new(None),
            records: Lock::new(records),
        }
    }

    /// A relaxed load is enough, because the data that a signal announces is read under a lock.
    #[inline(always)]
    pub fn signals(&self) -> u64 {
        self.signal.load(Relaxed)
    }

    pub fn send_signal(&self) {
        self.signal.fetch_add(1, Relaxed);
    }

    pub fn hot_steps(&self) -> [u64; Step::HOT] {
        let mut steps = [0; Step::HOT];
        steps[Step::Call as usize] = self.calls();
        steps[Step::Keyed as usize] = self.keyed_calls.get();
        steps[Step::Poll as usize] = self.polls.get();
        steps[Step::Timed as usize] = self.timed_calls.get();
        steps
    }

    /// Of all scopes, and not changed by `reset`.
    pub fn calls(&self) -> u64 {
        (self.serial.get() - self.first_token) / Token::STEP
    }

    /// Completes the readings for a pause.
    pub fn reading<'a>(
        &self,
        at: u64,
        words: &'a [u64],
        scheduler: SchedulerReading,
    ) -> Reading<'a> {
        Reading {
            at,
            words,
            scheduler,
            token: Token(self.serial.get()),
            hot_steps: self.hot_steps(),
        }
    }
}
