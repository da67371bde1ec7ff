//! The slow path: first calls, measured calls, and the first entry or exit after a signal.
//!
//! Until it pauses, it must take the same instructions each time, as that part is calibrated.

mod entry;
mod exit;
mod signals;

use std::hint::{black_box, select_unpredictable};

use super::hot::{Call, Recorder};
use crate::record::costs::Step;
use crate::record::metric::Allocated;
use crate::record::sampling::Bounds;
use crate::record::sampling::policy::Choice;
use crate::record::stats::Count;
use crate::record::text::Text;
use crate::record::thread::meter::SchedulerReading;
use crate::record::thread::records::{LOG_LENGTH, Records};
use crate::record::thread::stack::{Frame, Kind, Token};
use crate::record::thread::timing::{Reason, Span, Timing};
use crate::sync::shared::LockGuard;
pub use exit::Ended;

/// The most that one visit to the slow path logs outside a pause.
const LOG_ROOM: usize = 10;
/// At this many buckets, a thread moves its histograms to the shared ones. That bounds its memory.
const MOST_BUCKETS: usize = 800;

/// One visit to the slow path. The caller holds a `ReentrancyGuard`.
pub(super) struct SlowPath<'a> {
    recorder: &'a Recorder,
    pub records: LockGuard<'a, Records>,
    /// The timestamp of this visit. An exit takes it first. An entry takes it last, unless it pauses.
    at: Option<u64>,
    is_paused: bool,
    /// How to measure the segment that follows, if a leaf is then the innermost call.
    next_segment: Option<Choice>,
}

impl<'a> SlowPath<'a> {
    /// For an exit, `ending` is its call. Otherwise it is [`Token::NONE`].
    #[inline(always)]
    pub fn begin(recorder: &'a Recorder, at: Option<u64>, ending: Token) -> Self {
        let mut slow = match recorder.thread.records.try_lock() {
            Some(records) => Self { recorder, records, at, is_paused: false, next_segment: None },
            None => Self::begin_contended(recorder, at),
        };
        let (thread, records) = (&recorder.thread, &mut *slow.records);
        records.instruments.meter.catch_up(thread.timed_calls.get(), &thread.info.costs);
        // All the reasons to pause share one branch. The exit of a read call then executes the same
        // instructions up to its reading, whether or not a tick is pending too.
        let has_signal = recorder.signals() != recorder.known_signals();
        let innermost = thread.stack.open(&records.frames).len().saturating_sub(1);
        let ends_read_call = (recorder.top().token() == ending)
            & (recorder.top().kind() == Kind::Slow)
            & (ending != Token::NONE)
            & records.timings[innermost].is_read();
        let is_full = (records.log.len() + LOG_ROOM > LOG_LENGTH) | thread.timed_log.is_full();
        if black_box(has_signal | ends_read_call | is_full) {
            slow.pause();
        }
        if has_signal {
            slow.handle_signals();
        }
        if let Some(segment) = slow.records.segment {
            slow.records.segment = None;
            slow.next_segment = segment.choice();
            slow.finish(&segment, None, false);
        }
        slow
    }

    /// For when a reporter holds the lock. The counters are read before waiting, so that the wait
    /// counts as our overhead and not as a part of the call.
    #[cold]
    fn begin_contended(recorder: &'a Recorder, at: Option<u64>) -> Self {
        let clock = recorder.thread.shared.rules.clock;
        let at = at.unwrap_or_else(|| clock.now());
        let scheduler = recorder.read(SchedulerReading::default());
        let records = recorder.thread.records.lock();
        let mut slow =
            Self { recorder, records, at: Some(at), is_paused: false, next_segment: None };
        if !slow.records.was_reset {
            slow.begin_pause(at, scheduler);
        }
        slow
    }

    #[inline]
    fn at(&mut self) -> u64 {
        *self.at.get_or_insert_with(|| self.recorder.thread.shared.rules.clock.now())
    }

    /// Does nothing if it has paused already.
    #[inline(never)]
    pub fn pause(&mut self) {
        if !self.is_paused {
            let meter = &self.records.instruments.meter;
            let (scheduler, resumed_at) = (meter.scheduler, meter.resumed_at);
            // A `reset` may have begun a new window since the timestamp.
            let at = self.at().max(resumed_at);
            let scheduler = self.recorder.read(scheduler);
            self.begin_pause(at, scheduler);
        }
    }

    fn begin_pause(&mut self, at: u64, scheduler: SchedulerReading) {
        let (thread, words) = (&self.recorder.thread, self.recorder.words.borrow());
        let records = &mut *self.records;
        let (reading, open) =
            (thread.reading(at, &words, scheduler), thread.stack.open(&records.frames));
        records.instruments.pause(&reading, open, &thread.shared.rules, &thread.info.costs);
        self.is_paused = true;
    }

    /// Keeps a note until its call has ended and been offered to the list of slowest calls. Returns
    /// its index.
    pub fn keep_note(&mut self, token: Token, note: &Text) -> usize {
        if self.records.ranking.is_full() {
            self.pause();
        }
        self.records.ranking.keep_note(token, note)
    }

    /// On the program's clock.
    #[inline]
    fn now(&mut self) -> f64 {
        if self.is_paused {
            return self.records.instruments.meter.sums.times.clock;
        }
        let at = self.at();
        self.records.instruments.meter.clock.at(at)
    }

    #[inline]
    fn open(&self) -> &[Frame] {
        self.recorder.thread.stack.open(&self.records.frames)
    }

    /// Goes back to the program. Outside a pause, `step` is what this visit has cost.
    #[inline(always)]
    pub fn end(mut self, step: Step) {
        let (recorder, thread) = (self.recorder, &self.recorder.thread);
        let start = self.now();
        let records = &mut *self.records;
        let mut has_segment = false;
        let top = recorder.current_node().index as usize;
        if recorder.current_node().needs_self_cost
            && let Some(choice) = self.next_segment
        {
            let (token, span, reason) =
                (Token(thread.serial.get() + 1), Span::Segment, Reason::Chosen(choice));
            records.segment = Some(Timing {
                node: top,
                token,
                span,
                reason,
                start: Bounds::exact(start),
                allocated: None,
            });
            has_segment = true;
        }
        if self.is_paused {
            self.resume(step);
        } else {
            records.instruments.meter.charge(step, &thread.info.costs);
        }
        // The signal count never reaches `u64::MAX`. So while a segment is being timed, the next
        // entry or exit takes the slow path and ends it.
        recorder.expected_signals.set(select_unpredictable(
            has_segment,
            u64::MAX,
            recorder.known_signals(),
        ));
        recorder.program_clock.set(self.records.instruments.meter.clock);
    }

    #[inline(never)]
    fn resume(&mut self, step: Step) {
        let (thread, records) = (&self.recorder.thread, &mut *self.records);
        records.flush(&thread.timed_log, &thread.shared.rules, |records, node| {
            self.recorder.plan(records, node)
        });
        thread.timed_log.clear(&mut records.timed_taken);
        records.ranking.forget_notes_of_ended_calls(thread.stack.open(&records.frames));
        if records.histograms.buckets_in_use() >= MOST_BUCKETS {
            thread.shared.histograms.lock().take_from(&mut records.histograms);
        }
        self.recorder.drained_head.set(thread.drain_overhead_samples(records));
        let meter = &mut records.instruments.meter;
        let step = if matches!(step, Step::InsideRead | Step::Read) { step } else { Step::Pause };
        meter.charge(step, &thread.info.costs);
        records.policy.saw_pause(meter.last_pause_ns);
        meter.resume(&*thread.info.source, thread.shared.rules.clock);
    }
}

impl Recorder {
    /// Reads the counters into `self.words`, and then the scheduler's figures.
    fn read(&self, earlier: SchedulerReading) -> SchedulerReading {
        let source = &*self.thread.info.source;
        source.read_after(&mut self.words.borrow_mut());
        earlier.next(source, self.thread.shared.rules.clock)
    }

    #[inline(always)]
    pub fn enter_slowly(&self, call: Call<'_>, allocated: Allocated) -> Token {
        SlowPath::begin(self, None, Token::NONE).enter(call, false, None, allocated).0
    }

    #[inline(always)]
    pub fn exit_slowly(&self, token: Token, at: u64, allocated: Allocated) {
        let mut slow = SlowPath::begin(self, Some(at), token);
        let (step, _) = slow.exit(token, allocated, false);
        slow.end(step);
    }

    /// A pause in which `work` can look at the records.
    pub(in crate::record) fn in_pause<T>(&self, work: impl FnOnce(&mut Records) -> T) -> T {
        let mut slow = SlowPath::begin(self, None, Token::NONE);
        slow.pause();
        slow.records.flush(&self.thread.timed_log, &self.thread.shared.rules, |_, _| ());
        let outcome = work(&mut slow.records);
        slow.end(Step::Pause);
        outcome
    }

    /// For the call `token`, which has just begun.
    pub(super) fn keep_note(&self, token: Token, note: &Text) {
        let mut slow = SlowPath::begin(self, None, Token::NONE);
        slow.keep_note(token, note);
        slow.end(Step::Sampled);
    }

    /// For a call that may not be the innermost.
    pub(super) fn add_items_slowly(&self, token: Token, items: u64) {
        let slow = SlowPath::begin(self, None, Token::NONE);
        if let Ok(depth) = slow.open().binary_search_by_key(&token, Frame::token) {
            slow.open()[depth].node().count(Count::Items).add(items);
        }
        slow.end(Step::Sampled);
    }
}
