//! Futures. Each poll is an ordinary call, and the future's account adds them up for histograms.

use super::column::{FIRST_LANE, TIME, WAIT};
use super::current::{self, Attach, Call, Inside};
use super::distribution::{Series, Spilled};
use super::hot::Recorder;
use super::ledger::{SPILL_BATCH, value_of};
use super::node::Node;
use super::samples::Seen;
use super::scopes::ScopeId;
use super::stack::{Kind, Token};
use crate::alloc::Allocated;
use crate::clock::Clock;

/// A future whose first poll was read has its later ones read too, up to this many.
const FORCED_POLLS: u32 = 64;

/// The counts of a future all of whose polls were read.
#[derive(Debug)]
struct Sample {
    weight: u32,
    lanes: Box<[Option<f64>]>,
}

/// What one future has used so far, on whichever threads it was polled.
#[derive(Debug, Default)]
pub struct Account {
    scope: ScopeId,
    polls: u32,
    first_poll: u64,
    ticks: i64,
    wait: f64,
    allocated: Allocated,
    sample: Option<Box<Sample>>,
}

impl Account {
    /// Whether counters must be read.
    #[inline]
    pub(super) fn begin_poll(&mut self, node: &Node, clock: &impl Clock) -> bool {
        if self.polls == 0 {
            node.futures.add(1);
            (self.scope, self.first_poll) = (node.scope, clock.ticks());
        }
        self.polls = self.polls.saturating_add(1);
        if self.polls > FORCED_POLLS {
            self.sample = None;
        }
        self.sample.is_some()
    }

    #[inline]
    pub(super) fn add_unread_poll(&mut self, ticks: i64) {
        self.ticks += ticks;
    }

    #[inline]
    pub(super) fn add_allocations(&mut self, allocated: Allocated) {
        self.allocated = [0, 1].map(|which| self.allocated[which].wrapping_add(allocated[which]));
    }

    /// `weight` is there if the sampler chose this poll.
    pub(super) fn add_read_poll(&mut self, seen: &[Seen], weight: Option<u32>, is_exact: bool) {
        let value = |column: usize| match seen[column - TIME] {
            Seen::Whole(estimate) => estimate.value,
            Seen::Part { .. } | Seen::Nothing => 0.0,
        };
        self.ticks += value(TIME) as i64;
        self.wait += value(WAIT);
        let lanes = &seen[FIRST_LANE - TIME..];
        if let Some(weight) = weight.filter(|_| self.polls == 1) {
            self.sample =
                Some(Box::new(Sample { weight, lanes: vec![Some(0.0); lanes.len()].into() }));
        }
        for (sum, &seen) in self.sample.iter_mut().flat_map(|sample| &mut sample.lanes).zip(lanes) {
            *sum = sum.zip(value_of(seen).filter(|_| is_exact)).map(|(sum, value)| sum + value);
        }
    }

    pub fn has_begun(&self) -> bool {
        self.polls > 0
    }
}

/// Ends a poll, also one that unwinds.
pub struct Polling<'a> {
    token: Token,
    account: &'a mut Account,
}

impl<'a> Polling<'a> {
    #[inline(always)]
    pub fn begin(call: Call<'_>, account: &'a mut Account, attach: Attach) -> Self {
        Self { token: current::enter_as(call, Some(account), attach), account }
    }
}

impl Drop for Polling<'_> {
    #[inline(never)]
    fn drop(&mut self) {
        if self.token != Token::NONE {
            current::with_recorder(|recorder| recorder.exit(self.token, Some(self.account)));
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Ready,
    Cancelled,
}

impl<C: Clock> Recorder<C> {
    /// Enters a future that has begun in the histograms, and empties its account.
    pub fn end_future(&self, account: &mut Account, ending: Ending) {
        let now = self.clock.ticks();
        let _inside = Inside::enter();
        let account = std::mem::take(account);
        let ledger = &mut *self.ledger.lock();
        // One that began before a `reset` or a `fork` is not among the calls.
        if account.first_poll < self.common.began.get() {
            return;
        }
        let mut spill = |series, value, weight| {
            ledger.spill.push(Spilled { scope: account.scope, series, value, weight });
        };
        match ending {
            Ending::Ready => spill(Series::Latency, now.wrapping_sub(account.first_poll) as i64, 1),
            Ending::Cancelled => spill(Series::Cancelled, 0, 1),
        }
        let sampled = account.sample.as_ref().map(|sample| sample.weight);
        if let Some(weight) = if self.unread == Kind::Timed { Some(1) } else { sampled } {
            spill(Series::LongTime, account.ticks, weight);
            spill(Series::LongCpu, account.ticks - account.wait as i64, weight);
        }
        if account.allocated[0] != 0 {
            spill(Series::Allocs, account.allocated[0] as i64, 1);
            spill(Series::Bytes, account.allocated[1] as i64, 1);
        }
        if let Some(sample) = &account.sample {
            for (lane, sum) in (0..).zip(&sample.lanes) {
                sum.iter()
                    .for_each(|sum| spill(Series::Lane(lane), sum.round() as i64, sample.weight));
            }
        }
        if ledger.spill.len() >= SPILL_BATCH {
            self.bracket_in(ledger, now, |_| ());
        } else {
            self.overhead.add(self.clock.ticks().saturating_sub(now).min(self.long_ticks as u64));
        }
    }
}
