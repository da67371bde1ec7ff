//! The calls that leave the hot path: first ones, unusual ones, and those that read counters.
//!
//! Work of varying cost is done in a *bracket*: between two readings, so that it is measured and
//! subtracted. All else here must take the same instructions each time, as it is calibrated.

use super::costs::{STEPS, Step};
use super::current::{Call, Inside};
use super::future::Account;
use super::hot::Recorder;
use super::ledger::{Ledger, SPILL_BATCH, Standing, add_to_samples, observe};
use super::marks::{Gap, LaneState, Mark, Stretch};
use super::node::{Figure, Node};
use super::sampler::Moment;
use super::scopes::{ScopeId, Site};
use super::stack::{Frame, Kind, MAX_DEPTH, Token};
use super::tree::Entry;
use crate::alloc::Allocated;
use crate::clock::Clock;
use crate::counters::CPU_NS;

/// A reading that takes this many times its usual time was descheduled, which is not our cost.
const OVERLONG: f64 = 8.0;

/// What recording has cost a thread so far.
pub struct OwnCost {
    pub ticks: u64,
    pub lanes: Vec<f64>,
}

impl<C: Clock> Recorder<C> {
    pub(super) fn steps_taken(&self) -> [u64; STEPS] {
        let mut steps = self.steps.each_ref().map(|count| count.get());
        steps[Step::Call as usize] = self.serial.get() / Token::STEP;
        steps
    }

    #[inline]
    pub(super) fn stamp(&self, mark: &mut Mark, lanes: &[LaneState], ticks: u64) {
        (mark.ticks, mark.overhead, mark.steps) = (ticks, self.overhead.get(), self.steps_taken());
        mark.lanes.copy_from_slice(lanes);
    }

    pub(super) fn stretch<'a>(
        &'a self,
        from: &'a Mark,
        to: &'a Mark,
        gap: Option<Gap>,
        ticks_per_ns: f64,
    ) -> Stretch<'a> {
        Stretch {
            from,
            to,
            gap,
            layout: &self.common.rules.layout,
            costs: &self.costs,
            ticks_per_ns,
        }
    }

    /// A call's length until `end`, and the gap since `from` unless that was read at its entry.
    pub(super) fn span(&self, frame: &Frame, from: &Mark, end: &Mark) -> (i64, Option<Gap>) {
        let is_own = frame.kind() == Kind::Read && from.first == frame.token();
        let inner =
            if is_own { self.costs.ticks.inner_read.round() as u64 } else { self.inner_ticks };
        let ticks = end.own_ticks().wrapping_sub(frame.start.get()).wrapping_sub(inner) as i64;
        let gap = Gap {
            ticks: (frame.start.get().wrapping_sub(from.own_ticks()) as i64).max(0),
            calls: (frame.token().0 / Token::STEP)
                .saturating_sub(from.steps[Step::Call as usize] + 1),
        };
        (ticks, (!is_own).then_some(gap))
    }

    #[inline(always)]
    fn is_long(&self, node: &Node, ticks: i64) -> bool {
        ticks >= self.long_ticks.min(node.outlier_ticks.get() as i64)
    }

    /// Finds or makes the node for a site that the caller's table lacks.
    #[cold]
    pub(super) fn prepare(
        &self,
        site: &Site,
        by: Option<&'static str>,
        is_async: bool,
    ) -> Option<&Node> {
        if site.id(by) == ScopeId::EXCLUDED {
            return None;
        }
        let scopes = &self.common.scopes;
        let find = |ledger: &mut Ledger| {
            let known = Some(site.id(by)).filter(|&id| id != ScopeId::NONE);
            let scope = known.unwrap_or_else(|| scopes.register(site, by, is_async));
            (scope != ScopeId::EXCLUDED).then(|| {
                let (whole, is_async) = scopes.kind(scope);
                let entry =
                    Entry { scope, whole, is_async, token: Token(self.serial.get() + Token::STEP) };
                let index = ledger.tree.node_for(entry, self.stack.open(&ledger.frames));
                std::sync::Arc::as_ptr(&ledger.tree.branches[index].node)
            })
        };
        let began = self.clock.ticks();
        let _inside = Inside::enter();
        let ledger = &mut *self.ledger.lock();
        let node = if ledger.tree.is_full() {
            // Each folded call comes this way, which is too often for reading counters.
            let node = find(ledger);
            self.overhead.add(self.clock.ticks().saturating_sub(began));
            node
        } else {
            self.bracket_in(ledger, began, find)
        };
        // SAFETY: the tree frees no node before the recorder goes.
        node.map(|node| unsafe { &*node })
    }

    #[cold]
    #[inline(never)]
    pub(super) fn enter_after_growing(&self, node: &Node, forced: bool) -> Token {
        let began = self.clock.ticks();
        {
            let _inside = Inside::enter();
            let ledger = &mut *self.ledger.lock();
            if self.stack.open(&ledger.frames).len() >= MAX_DEPTH {
                *ledger.too_deep.entry(node.scope).or_default() += 1;
                return Token::NONE;
            }
            self.bracket_in(ledger, began, |ledger| self.stack.make_room(&mut ledger.frames));
        }
        static PLAIN: Site = Site::numbered(ScopeId::NONE);
        let call = Call { site: &PLAIN, by: None, items: 0 };
        if forced { self.enter_reading(node, true) } else { self.enter(node, call, None) }
    }

    /// Reading the CPU clock makes the kernel notice that the thread's turn is over. Without us it
    /// would have been descheduled in the code that used up the turn, so the wait belongs there.
    #[inline(always)]
    fn waited_in_reading(&self, began: u64, now: u64) -> u64 {
        let excess = now.saturating_sub(began).saturating_sub(self.costs.reading_ticks as u64);
        std::hint::select_unpredictable(excess >= self.long_ticks as u64, excess, 0)
    }

    /// A `forced` read is not the sampler's choice, so it stands for no other call.
    #[inline(never)]
    pub(super) fn enter_reading(&self, node: &Node, forced: bool) -> Token {
        let began = self.clock.ticks();
        let inside = Inside::enter();
        let mut guard = self.ledger.lock();
        if self.stack.is_full() || !guard.marks.has_room() {
            drop((guard, inside));
            return self.enter_after_growing(node, forced);
        }
        let ledger = &mut *guard;
        let pace = &ledger.tree.branches[node.index].pace;
        let calls = node.calls.add(1);
        node.next_read.set(if forced { node.next_read.get() + 1 } else { calls + pace.gap });
        let token = Token(self.serial.add(Token::STEP));
        let mark = ledger.marks.push();
        (mark.first, mark.weight) = (token, if forced { 0 } else { pace.stride });
        self.stamp(mark, &ledger.lanes, began);
        self.stack.push(|frame| {
            frame.fill(node, token, Kind::Read, inside.allocated);
            self.source.read_before(&mut mark.reading);
            let now = self.clock.ticks();
            let waited = self.waited_in_reading(began, now);
            mark.ticks = now - waited * u64::from(pace.takes_most_time);
            mark.overhead = self.overhead.add(now.saturating_sub(began) - waited);
            frame.start.set(mark.own_ticks());
        });
        token
    }

    #[cold]
    #[inline(never)]
    pub(super) fn exit_unusual(&self, now: u64, ticks: i64, mut future: Option<&mut Account>) {
        let frame = self.stack.top();
        if self.is_long(frame.node(), ticks) {
            return self.close(frame.token(), now, future);
        }
        let (node, allocated) = (frame.node(), frame.allocated_until(self.allocated()));
        // SAFETY: `exit` found a call's frame on top.
        unsafe { self.stack.pop() };
        self.charge(Step::Call);
        self.record_unusual(node, Figure::Time, ticks);
        if let Some(account) = &mut future {
            account.add_unread_poll(ticks);
        }
        if allocated[0] != 0 {
            self.tally_allocations(node, allocated[0], allocated[1], future);
        }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn record_unusual(&self, node: &Node, figure: Figure, value: i64) {
        self.charge(Step::Unusual);
        let _inside = Inside::enter();
        let ledger = &mut *self.ledger.lock();
        let branch = &mut ledger.tree.branches[node.index];
        if figure == Figure::Time && value >= branch.pace.tail_from {
            branch.pace.tail_ticks += value;
        }
        branch.tally(&mut ledger.spill, figure, value, self.long_ticks);
        if branch.has_chores() || ledger.spill.len() >= SPILL_BATCH {
            self.bracket_in(ledger, self.clock.ticks(), |ledger| {
                ledger.tree.branches[node.index].do_chores()
            });
        }
    }

    /// For a call that was read at its entry, or whose guard is dropped out of order.
    #[inline(never)]
    pub(super) fn exit_reading(&self, token: Token, future: Option<&mut Account>) {
        let now = self.clock.ticks();
        if self.stack.top().token() == token || self.with_open_call(token, |_| ()).is_some() {
            self.close(token, now, future);
        }
    }

    #[cold]
    fn with_open_call<T>(&self, token: Token, work: impl FnOnce(&Frame) -> T) -> Option<T> {
        let _inside = Inside::enter();
        let ledger = self.ledger.lock();
        let open = self.stack.open(&ledger.frames);
        Some(work(&open[open.binary_search_by_key(&token, Frame::token).ok()?]))
    }

    pub(super) fn add_items(&self, token: Token, items: u64) {
        let add = |frame: &Frame| _ = frame.node().items.add(items);
        match self.stack.top() {
            top if top.token() == token => add(top),
            _ => _ = self.with_open_call(token, add),
        }
    }

    /// Ends the open call `token`, and first those within it.
    #[inline(never)]
    fn close(&self, token: Token, now: u64, mut future: Option<&mut Account>) {
        let inside = Inside::enter();
        let ledger = &mut *self.ledger.lock();
        self.source.read_after(&mut ledger.end.reading);
        let now = now + self.waited_in_reading(now, self.clock.ticks());
        self.stamp(&mut ledger.end, &ledger.lanes, now);
        let step = if self.stack.top().kind() == Kind::Read { Step::Read } else { Step::Bracket };
        while self.stack.top().token() >= token {
            let frame = self.stack.top();
            let is_target = frame.token() == token;
            ledger.tree.branches[frame.node().index].cut_short += u64::from(!is_target);
            self.finish(
                ledger,
                frame,
                inside.allocated,
                future.as_deref_mut().filter(|_| is_target),
            );
            // SAFETY: the first frame's token is below every call's.
            unsafe { self.stack.pop() };
            self.charge(Step::Call);
        }
        let paid = self.end_bracket(ledger, step);
        if step == Step::Read {
            // The entry's reading cost about half of what the two at the exit did.
            ledger.sampler.paid(paid as f64 * 1.5);
        }
    }

    fn finish(
        &self,
        ledger: &mut Ledger,
        frame: &Frame,
        allocated: Allocated,
        mut future: Option<&mut Account>,
    ) {
        let node = frame.node();
        let allocated = frame.allocated_until(allocated);
        if allocated[0] != 0 {
            let branch = &mut ledger.tree.branches[node.index];
            for (figure, value) in [Figure::Allocs, Figure::Bytes].into_iter().zip(allocated) {
                branch.tally(&mut ledger.spill, figure, value as i64, self.long_ticks);
            }
            if let Some(account) = &mut future {
                account.add_allocations(allocated);
            }
        }
        if frame.kind() != Kind::Counted {
            self.finish_timed(ledger, frame, future);
        }
        ledger.tree.branches[node.index].do_chores();
    }

    fn finish_timed(&self, ledger: &mut Ledger, frame: &Frame, future: Option<&mut Account>) {
        let node = frame.node();
        let branch = &mut ledger.tree.branches[node.index];
        let (from, before) = ledger.marks.serving(frame.token());
        let (ticks, gap) = self.span(frame, from, &ledger.end);
        let (is_long, times_all) = (self.is_long(node, ticks), self.unread == Kind::Timed);
        if is_long {
            // Over a long call, a small error in the clock's rate would look like waiting.
            ledger.ticks_per_ns = self.clock.ticks_per_ns();
        }
        let stretch = self.stretch(from, &ledger.end, gap, ledger.ticks_per_ns);
        let is_chosen = gap.is_none() && from.weight > 0;
        // Every long call is read, if all are timed, so none stands for another.
        let stands_alone = !is_chosen || (is_long && (times_all || from.weight == 1));
        let (standing, weight) = if stands_alone {
            (Standing::Itself, 1)
        } else {
            (Standing::Sample(from.weight), from.weight)
        };

        if is_long || frame.kind() == Kind::Read {
            observe(&stretch, ticks, &mut ledger.seen);
            add_to_samples(
                &mut branch.samples,
                &ledger.seen,
                standing,
                stretch.cpu_ns().unwrap_or(0),
            );
            branch.spill_seen(&mut ledger.spill, &ledger.seen, is_long, weight);
            if let Some(account) = future {
                account.add_read_poll(
                    &ledger.seen,
                    is_chosen.then_some(from.weight),
                    gap.is_none(),
                );
            }
        } else if let Some(account) = future {
            account.add_unread_poll(ticks);
        }

        let tally = node.tally(Figure::Time);
        let moment = Moment {
            now: ledger.end.own_ticks(),
            calls: node.calls.get().wrapping_sub(branch.baseline.calls),
            ticks_in_calls: branch.books[Figure::Time as usize].sum(tally) + ticks,
        };
        if is_long {
            tally.sum.add(ticks as u64);
            branch.long_ticks += ticks;
        } else if times_all {
            if is_chosen {
                branch.pace.saw_short_call(ticks, weight, moment);
            }
            branch.tally(&mut ledger.spill, Figure::Time, ticks, self.long_ticks);
        }
        let is_next_reading = |before: &&Mark| {
            before.steps[Step::Read as usize..] == from.steps[Step::Read as usize..]
        };
        if let Some(before) = before.filter(|_| gap.is_none()).filter(is_next_reading) {
            self.stretch(before, from, None, ledger.ticks_per_ns).learn_usual(&mut ledger.lanes);
        }
        if is_chosen || is_long {
            ledger.sampler.redraw(&mut branch.pace, moment, is_long, &self.common.credit);
            node.next_read.set(node.calls.get() + branch.pace.gap);
            let is_outlier = is_long && ticks < self.long_ticks;
            node.outlier_ticks
                .set(branch.pace.outlier_ticks(is_outlier, self.costs.reading_ticks) as u64);
        }
    }

    pub(super) fn bracket_in<T>(
        &self,
        ledger: &mut Ledger,
        began: u64,
        work: impl FnOnce(&mut Ledger) -> T,
    ) -> T {
        self.source.read_after(&mut ledger.end.reading);
        ledger.end.ticks = began;
        let outcome = work(ledger);
        self.end_bracket(ledger, Step::Bracket);
        outcome
    }

    /// Takes all since `ledger.end` as our own cost, and leaves a mark. Gives the ticks it took.
    fn end_bracket(&self, ledger: &mut Ledger, step: Step) -> u64 {
        if ledger.spill.len() >= SPILL_BATCH {
            self.common.drain(&mut ledger.spill);
        }
        ledger.marks.keep_for(self.stack.open(&ledger.frames));
        ledger.marks.make_room();
        self.charge(step);
        let (end, mark) = (&ledger.end, ledger.marks.push());
        (mark.first, mark.weight) = (Token(self.serial.get() + 1), 0);
        self.source.read_before(&mut mark.reading);

        let layout = &self.common.rules.layout;
        for (lane, state) in layout.lanes.iter().zip(&mut ledger.lanes) {
            state.spent +=
                layout.between(lane, &end.reading, &mark.reading).map_or(0, |delta| delta.count);
        }
        let cpu_ns = mark.reading[CPU_NS].saturating_sub(end.reading[CPU_NS]);
        let on_cpu = cpu_ns as f64 * ledger.ticks_per_ns + OVERLONG * self.costs.reading_ticks;
        let now = self.clock.ticks();
        let ticks = now.saturating_sub(end.ticks);
        let ticks = if end.reading[CPU_NS] == 0 { ticks } else { ticks.min(on_cpu as u64) };
        self.overhead.add(ticks);
        self.stamp(mark, &ledger.lanes, now);
        ticks
    }

    pub fn source(&self) -> &std::sync::Arc<dyn crate::counters::Source> {
        &self.source
    }

    pub fn own_cost(&self) -> OwnCost {
        let ledger = self.ledger.lock();
        let steps = self.steps_taken();
        let lanes = ledger.lanes.iter().zip(&self.costs.lanes);
        let lanes = lanes.map(|(state, cost)| {
            state.spent as f64 + cost.of_steps(&ledger.identity.first_steps, &steps)
        });
        OwnCost { ticks: self.overhead.get(), lanes: lanes.collect() }
    }
}
