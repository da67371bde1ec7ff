//! Which threads are recording, and what those that ended left behind.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::totals::Totals;
use crate::record::recorder::Recorder;
use crate::record::scope::Scopes;
use crate::record::slowest::Slowest;
use crate::record::thread::records::Records;
use crate::record::thread::{Rules, Shared, ThreadInfo, ThreadState};
use crate::record::ticker::{Start, Ticker};
use crate::sync::{AtomicU64, Lock, PATIENCE, push_shared};

/// Locks nest in this order: `ended`, `live`, a thread's records, and those of [`Shared`].
pub struct Recording {
    pub(in crate::record) shared: Arc<Shared>,
    pub ticker: Arc<Ticker>,
    live: Lock<Vec<Arc<ThreadState>>>,
    threads: AtomicU64,
    ended: Lock<Totals>,
}

/// A thread's place in a [`Recording`].
pub struct Registration<'a> {
    pub recorder: Recorder,
    recording: &'a Recording,
}

impl Registration<'_> {
    /// Marks a thread that may end without calling `retire`. Other threads then stop reading its
    /// counters and CPU clock, as its id may be reused.
    pub fn may_vanish(&self) {
        self.recorder.thread.records.lock().may_vanish = true;
    }

    /// Adds the thread's records to the totals of ended threads, and unregisters it. The thread
    /// itself calls this.
    pub fn retire(&self) {
        let (thread, shared) = (&self.recorder.thread, &self.recording.shared);
        self.recording.ticker.unsubscribe(thread);
        let mut ended = self.recording.ended.lock();
        self.recording.live.lock().retain(|other| !Arc::ptr_eq(other, thread));
        let records = &mut *thread.records.lock();
        let snapshot = thread.snapshot(records, self.recording.now());
        ended.add(&thread.info, snapshot, true, &shared.rules.metrics);
        shared.histograms.lock().take_from(&mut records.histograms);
    }
}

impl Recording {
    /// With no `start_ticker`, every call is timed.
    pub fn new(rules: Rules, scopes: Arc<Scopes>, start_ticker: Option<Start>) -> Self {
        Self {
            ticker: Arc::new(Ticker::new(rules.clock, rules.seed, start_ticker)),
            shared: Arc::new(Shared::new(rules, scopes)),
            live: Lock::default(),
            threads: AtomicU64::new(0),
            ended: Lock::default(),
        }
    }

    /// Gives the calling thread a recorder.
    pub fn join(&self, info: ThreadInfo) -> Registration<'_> {
        let thread =
            ThreadState::new(self.shared.clone(), info, self.threads.fetch_add(1, Relaxed));
        let recorder = Recorder::new(thread, self.ticker.clone());
        push_shared(&mut self.live.lock(), recorder.thread.clone());
        Registration { recorder, recording: self }
    }

    /// Runs `work` on each live thread's records. Returns how many threads were skipped because
    /// their lock stayed taken.
    fn visit(&self, mut work: impl FnMut(&ThreadState, &mut Records)) -> usize {
        let Some(threads) = self.live.lock_within(PATIENCE).map(|threads| threads.clone()) else {
            return self.threads.load(Relaxed) as usize;
        };
        let mut missed = 0;
        for thread in threads {
            match thread.records.lock_within(PATIENCE) {
                Some(mut records) => work(&thread, &mut records),
                None => missed += 1,
            }
        }
        missed
    }

    /// From a helper thread, drains and settles each ring. Gives the fullest one's filled share.
    pub fn drain_rings(&self) -> f64 {
        let mut fullest: f64 = 0.0;
        for thread in self.live.lock().iter() {
            let Some(ring) = &thread.info.ring else { continue };
            fullest = fullest.max(ring.filled_share());
            // If the lock is taken, its holder will drain the ring anyway.
            if ring.needs_a_visit()
                && let Some(mut records) = thread.records.try_lock()
            {
                thread.drain_samples(&mut records);
                ring.settle();
            }
        }
        fullest
    }

    pub fn now(&self) -> u64 {
        self.shared.rules.clock.now()
    }

    /// The raw sums of all threads. `None` if a stuck thread holds one of the shared locks.
    ///
    /// Live threads that joined after the timestamp `asked_at` are left out. The helper thread that
    /// reports works on copies of the counters' descriptors, made just after that moment, so it may
    /// be unable to read a newer thread's counters.
    pub fn collect(&self, asked_at: u64) -> Option<Totals> {
        let (shared, rules) = (&*self.shared, &self.shared.rules);
        // Held throughout, so that no thread is seen both alive and ended.
        let ended = self.ended.lock_within(PATIENCE)?;
        let (mut totals, now) = (ended.clone(), self.now());
        let missed_threads = self.visit(|thread, records| {
            if thread.joined_at > asked_at {
                return;
            }
            totals.add(&thread.info, thread.snapshot(records, now), false, &rules.metrics);
            if let Some(mut histograms) = shared.histograms.lock_within(PATIENCE) {
                histograms.take_from(&mut records.histograms);
            }
        });
        totals.missed_threads = missed_threads;
        totals.histograms = shared.histograms.lock_within(PATIENCE)?.clone();
        totals.slowest = shared.slowest.lock_within(PATIENCE)?.clone();
        totals.remapped = shared.remapped.lock_within(PATIENCE)?.clone();
        totals.paths = shared.paths.lock_within(PATIENCE)?.all().to_vec();
        totals.scopes = shared.scopes.all()?;
        totals.nodes.resize(totals.paths.len(), Default::default());
        totals.elapsed_ns = now.saturating_sub(shared.began.get());
        Some(totals)
    }

    pub fn reset(&self) {
        let mut ended = self.ended.lock();
        *ended = Totals::default();
        self.shared.began.set(self.now());
        *self.shared.slowest.lock() = Slowest::since(self.shared.began.get());
        // Clear the shared histograms before resetting the threads. A thread may add new values to
        // them as soon as it has been reset, and those must be kept.
        self.visit(|_, records| self.shared.histograms.lock().take_from(&mut records.histograms));
        self.shared.histograms.lock().clear();
        self.visit(ThreadState::reset);
    }
}
