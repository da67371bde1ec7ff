//! Futures. Each poll is a call, and the histograms are of whole futures.
//!
//! A future enters the histograms if all its polls were measured. So when its first poll is chosen,
//! the later ones are measured in the same way. Its latency needs only its two ends, and is taken
//! for every future that waits.
//!
//! The call of a plain function that returns a future is its *creation*. It is measured as a poll
//! is, and takes the first poll's part in counting the future and in choosing it.

use super::current::{
    Attach, ReentrancyGuard, allocated, ensure_recorder, with_recorder, with_slow_entry,
};
use super::hot::{Call, Recorder};
use super::simulated;
use super::slow::{Ended, SlowPath};
use crate::record::costs::{After, Step};
use crate::record::histogram::{Class, Series};
use crate::record::metric::{Allocated, MetricId};
use crate::record::sampling::estimator::Observation;
use crate::record::sampling::policy::Choice;
use crate::record::scope::ScopeId;
use crate::record::stats::Count;
use crate::record::text::Text;
use crate::record::thread::records::{Logged, timed_values};
use crate::record::thread::stack::Token;

/// Past this many polls, a future's polls are only measured if the policy chooses them.
const FORCED_POLLS: u32 = 64;

/// What one future has used so far, on whichever threads it was polled.
#[derive(Debug, Default)]
pub struct FutureStats {
    scope: ScopeId,
    polls: u32,
    stage: Stage,
    /// The clock at its first poll: the start if that was timed, and otherwise the end.
    pub(super) began: u64,
    /// The sampling periods under which its first poll was chosen. Each becomes 0 once a poll goes
    /// untimed, or unread.
    timing_period: u32,
    reading_period: u32,
    /// False if recording was turned off before the final poll.
    was_last_poll_recorded: bool,
    ns: f64,
    allocated: Allocated,
    /// By [`MetricId::read_index`].
    read: Box<[Option<f64>]>,
    note: Option<Box<Text>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Uncounted,
    Creating,
    Counted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Ready,
    Cancelled,
}

impl FutureStats {
    pub fn has_begun(&self) -> bool {
        self.stage == Stage::Counted
    }

    #[cfg(feature = "tracing")]
    pub(super) fn has_one_untimed_poll(&self) -> bool {
        self.polls == 1 && self.timing_period == 0
    }

    /// The note's box is allocated and freed under the guard, so it is not counted as the
    /// program's.
    #[inline]
    pub fn set_note(&mut self, note: Option<&Text>) {
        if note.is_some() || self.note.is_some() {
            let _guard = ReentrancyGuard::enter();
            self.note = note.map(|&note| Box::new(note));
        }
    }

    /// Frees `note` and `read` under a [`ReentrancyGuard`]. A span is dropped with its shard locked,
    /// and if the program's allocator has spans, an unguarded `free` could lock that shard again.
    #[cfg(feature = "tracing")]
    #[inline]
    pub(super) fn free_buffers(&mut self) {
        if self.note.is_some() || !self.read.is_empty() {
            let _guard = ReentrancyGuard::enter();
            (self.note, self.read) = Default::default();
        }
    }

    fn forced_choice(&self) -> Option<Choice> {
        let choice = Choice { is_read: self.reading_period > 0, ..Choice::FORCED };
        (self.timing_period > 0 && self.polls < FORCED_POLLS).then_some(choice)
    }

    #[inline(always)]
    fn count_poll(&mut self, recorder: &Recorder, choice: Option<Choice>) {
        recorder.thread.polls.add(1);
        let stage = std::mem::replace(&mut self.stage, Stage::Counted);
        if stage != Stage::Counted {
            let node = recorder.current_node();
            self.scope = node.scope;
            node.count(Count::Futures).add(1);
            node.count(Count::Creations).add((stage == Stage::Creating).into());
            node.count(Count::UntimedFutures).add((choice.is_none() && self.began == 0).into());
            if let Some(Choice { periods, is_read }) = choice {
                self.timing_period = periods.timing;
                self.reading_period = if is_read { periods.reading } else { 0 };
            }
        } else if choice.is_none() {
            (self.timing_period, self.reading_period) = (0, 0);
        }
        if self.polls == 0 && self.timing_period > 0 {
            self.began = recorder.last_entry.get();
        }
        self.polls = self.polls.saturating_add((stage != Stage::Creating).into());
    }

    fn add_poll(&mut self, poll: Ended, seen: &[Observation]) {
        self.ns += poll.ns;
        let allocated = poll.allocated.unwrap_or_default();
        self.allocated =
            std::array::from_fn(|which| self.allocated[which].wrapping_add(allocated[which]));
        if !poll.was_read {
            self.reading_period = 0;
        } else if self.reading_period > 0 {
            if self.read.is_empty() {
                self.read = vec![Some(0.0); seen.len()].into();
            }
            for (sum, seen) in self.read.iter_mut().zip(seen) {
                *sum = sum.zip(seen.value()).map(|(sum, value)| sum + value);
            }
        }
    }

    /// Adds a future that has been polled to the histograms, and clears these stats.
    #[inline(never)]
    pub fn end(&mut self, ending: Ending, attach: Attach) {
        simulated::step(|| self.end_at(None, ending, attach), |()| After::Exit);
    }

    /// Its latency runs until `ended_at`, or else until now.
    pub(super) fn end_at(&mut self, ended_at: Option<u64>, ending: Ending, attach: Attach) {
        // It may be dropped on a thread that has never polled.
        ensure_recorder(attach);
        with_recorder(|recorder| {
            let at = recorder.now();
            let _guard = ReentrancyGuard::enter();
            let mut slow = SlowPath::begin(recorder, Some(at), Token::NONE);
            std::mem::take(self).log(recorder, &mut slow, ending, ended_at.unwrap_or(at));
            slow.end(Step::Sampled);
        });
    }

    fn log(self, recorder: &Recorder, slow: &mut SlowPath<'_>, ending: Ending, at: u64) {
        if !self.read.is_empty() {
            slow.pause();
        }
        let shared = &recorder.thread.shared;
        // A future that began before a `reset` or a `fork` is not in the call count, so leave it
        // out.
        if self.polls > 0 && self.began < shared.began.get() {
            return;
        }
        let was_ready_at_once = self.polls == 0 || (self.polls == 1 && self.was_last_poll_recorded);
        let latency_ns =
            if was_ready_at_once { self.ns } else { at.saturating_sub(self.began) as f64 };
        if ending == Ending::Ready {
            let note = self.note.as_ref().map(|note| slow.keep_note(Token::NONE, note));
            slow.records.log.push(Logged::Future {
                scope: self.scope,
                latency_ns,
                ended_at: at,
                note,
            });
        }
        let mut log = |metric, class, value, weight| {
            let series = Series { scope: self.scope, metric, class };
            slow.records.log.push(Logged::Value { series, value, weight });
        };
        match ending {
            Ending::Cancelled => log(MetricId::LATENCY, Class::Cancelled, 0.0, 1),
            // This sample also stands for the untimed futures that were ready at their first poll.
            Ending::Ready if was_ready_at_once => {
                log(MetricId::LATENCY, Class::Ordinary, latency_ns, self.timing_period.max(1));
            }
            Ending::Ready => log(MetricId::LATENCY, Class::Ordinary, latency_ns, 1),
        }
        let allocated = shared.rules.metrics.counts_allocations().then_some(self.allocated);
        for (metric, value) in timed_values(self.ns, allocated).filter(|_| self.timing_period > 0) {
            log(metric, Class::Ordinary, value, self.timing_period);
        }
        for (metric, sum) in MetricId::read().zip(&self.read).filter(|_| self.reading_period > 0) {
            sum.iter().for_each(|&sum| log(metric, Class::Ordinary, sum, self.reading_period));
        }
    }
}

/// Ends a poll when it is dropped, also if the poll unwinds.
pub struct Polling<'a> {
    token: Token,
    stats: &'a mut FutureStats,
    pub is_ready: bool,
}

impl<'a> Polling<'a> {
    /// As [`begin`](Self::begin), for the call that creates the future.
    #[inline]
    pub fn creating(call: Call<'_>, stats: &'a mut FutureStats, attach: Attach) -> Self {
        stats.stage = Stage::Creating;
        let creating = Self::begin(call, stats, attach);
        if creating.token == Token::NONE {
            creating.stats.stage = Stage::Uncounted;
        }
        creating
    }

    #[inline(never)]
    pub fn begin(call: Call<'_>, stats: &'a mut FutureStats, attach: Attach) -> Self {
        let after =
            |&token: &Token| if token == Token::NONE { After::Exit } else { After::PollEntry };
        let token = simulated::step(|| Self::enter(call, stats, attach), after);
        Self { token, stats, is_ready: false }
    }

    /// For a poll whose end is a separate event. [`resume`](Self::resume) takes the token back.
    #[cfg(feature = "tracing")]
    pub(super) fn suspend(mut self) -> Token {
        std::mem::take(&mut self.token)
    }

    #[cfg(feature = "tracing")]
    pub(super) fn resume(token: Token, stats: &'a mut FutureStats) -> Self {
        Self { token, stats, is_ready: false }
    }

    #[inline(always)]
    fn enter(call: Call<'_>, stats: &mut FutureStats, attach: Attach) -> Token {
        let forced = stats.forced_choice();
        let counted = with_recorder(|recorder| {
            let token = if forced.is_none() { recorder.try_enter(call)? } else { return None };
            stats.count_poll(recorder, None);
            Some(token)
        });
        counted.flatten().unwrap_or_else(|| Self::begin_slowly(call, stats, attach))
    }

    #[cold]
    #[inline(never)]
    fn begin_slowly(call: Call<'_>, stats: &mut FutureStats, attach: Attach) -> Token {
        let timed = with_recorder(|recorder| {
            let is_read = stats.forced_choice().is_some_and(|choice| choice.is_read);
            let token = if is_read { None } else { recorder.try_enter_timed(call, allocated()) }?;
            stats.count_poll(recorder, Some(Choice::FORCED));
            Some(token)
        });
        if let Some(token) = timed.flatten() {
            return token;
        }
        let entered = with_slow_entry(call, attach, |recorder, allocated| {
            let slow = SlowPath::begin(recorder, None, Token::NONE);
            let (token, choice) = slow.enter(call, true, stats.forced_choice(), allocated);
            if token != Token::NONE {
                stats.count_poll(recorder, choice);
            }
            token
        });
        entered.unwrap_or(Token::NONE)
    }

    #[cold]
    #[inline(never)]
    fn end_slowly(&mut self, recorder: &Recorder) {
        let at = recorder.now();
        if let Some(poll) = recorder.try_exit_timed(self.token, at, allocated()) {
            let ns = poll.length;
            return self
                .stats
                .add_poll(Ended { ns, allocated: Some(poll.allocated), was_read: false }, &[]);
        }
        let guard = ReentrancyGuard::enter();
        let mut slow = SlowPath::begin(recorder, Some(at), self.token);
        let (step, ended) = slow.exit(self.token, guard.allocated, self.stats.timing_period > 0);
        if let Some(poll) = ended {
            self.stats.add_poll(poll, &slow.records.instruments.seen);
        }
        if self.is_ready && self.stats.has_begun() {
            std::mem::take(self.stats).log(recorder, &mut slow, Ending::Ready, at);
        }
        slow.end(step);
    }

    #[inline(always)]
    fn exit(&mut self) {
        self.stats.was_last_poll_recorded = self.is_ready;
        with_recorder(|recorder| {
            if self.stats.began == 0 && self.stats.polls > 0 {
                match recorder.node_on_top(self.token).filter(|_| self.is_ready) {
                    Some(node) => {
                        node.count(Count::ReadyFutures).add(1);
                        (self.stats.polls, self.stats.stage) = (0, Stage::Uncounted);
                    }
                    None => self.stats.began = recorder.now(),
                }
            }
            if !recorder.try_exit(self.token) {
                self.end_slowly(recorder);
            }
        });
    }
}

impl Drop for Polling<'_> {
    #[inline(never)]
    fn drop(&mut self) {
        if self.token != Token::NONE {
            simulated::step(|| self.exit(), |()| After::PollExit);
        }
    }
}
