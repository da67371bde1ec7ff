//! Entering a call on the slow path.

use super::SlowPath;
use crate::config::Sampling;
use crate::record::costs::Step;
use crate::record::metric::Allocated;
use crate::record::recorder::{Call, Recorder};
use crate::record::sampling::Bounds;
use crate::record::sampling::policy::{Choice, FirstCalls};
use crate::record::scope::ScopeId;
use crate::record::stats::Count;
use crate::record::thread::stack::{Kind, MAX_DEPTH, Token};
use crate::record::thread::timing::{Reason, Span, Timing};
use crate::record::thread::tree::Entry;

impl SlowPath<'_> {
    /// Opens the call. `forced` is for a poll of a future whose earlier polls were measured.
    #[inline(always)]
    pub fn enter(
        mut self,
        call: Call<'_>,
        is_async: bool,
        forced: Option<Choice>,
        allocated: Allocated,
    ) -> (Token, Option<Choice>) {
        let recorder = self.recorder;
        let known = recorder.child(call).filter(|_| !recorder.thread.stack.is_full());
        let Some(index) =
            known.map(|node| node.index as usize).or_else(|| self.make_room(call, is_async))
        else {
            self.end(Step::InsideSampled);
            return (Token::NONE, None);
        };
        let choice = recorder.choose(&mut self.records, index, forced);
        let is_read = choice.is_some_and(|choice| choice.is_read);
        if is_read {
            self.pause();
            let node = &self.records.tree.nodes[index].node;
            let calls = node.count(Count::Calls).get() + 1;
            if (1..=calls).contains(&node.next_read.get()) {
                Recorder::draw_next_read(&mut self.records, index, calls);
            }
            let instruments = &mut self.records.instruments;
            instruments.usual.learn(instruments.baselines.latest(), &instruments.meter.sums);
        }
        // The pause may have made the kernel preempt the thread. That wait belongs to whoever used
        // up the time slice. We assume the caller did, unless this node's calls take most of the
        // time.
        if self.is_paused {
            let sampling = &self.records.tree.nodes[index].sampling;
            if sampling.periods.timing > 1 || !sampling.takes_most_time() {
                self.records.instruments.meter.take_wait();
            }
        }
        let node = &*self.records.tree.nodes[index].node;
        let token =
            recorder.push(node, node.count(Count::Calls).get() + 1, call).unwrap_or_default();
        self.next_segment = choice;
        if let Some(choice) = choice {
            node.count(Count::TimedCalls).add(1);
            recorder.sampled_calls.set(recorder.sampled_calls.get() + 1);
            let depth = self.open().len() - 1;
            recorder.top().mark(Kind::Slow);
            let (span, reason) = (Span::Call, Reason::Chosen(choice));
            let timing = &mut self.records.timings[depth];
            *timing = Timing {
                node: index,
                token,
                span,
                reason,
                allocated: Some(allocated),
                ..Timing::UNUSED
            };
            self.at = None;
            self.records.timings[depth].start = Bounds::exact(self.now());
        }
        let (at, has_paused) = (self.at, self.is_paused);
        let paused_at = self.records.instruments.meter.scheduler.at;
        recorder.last_entry.set(at.filter(|_| !has_paused).unwrap_or(paused_at));
        self.end(if is_read { Step::InsideRead } else { Step::InsideSampled });
        (token, choice)
    }

    /// Finds or makes the call's node, and room for its frame. `None` if the call is not recorded.
    #[cold]
    #[inline(never)]
    fn make_room(&mut self, call: Call<'_>, is_async: bool) -> Option<usize> {
        let (recorder, thread, began) = (self.recorder, &self.recorder.thread, self.at());
        let (shared, is_too_deep) = (&thread.shared, self.open().len() >= MAX_DEPTH);
        // Past the depth or path limit every call comes here, and a pause for each would be too
        // slow. So pause only where memory may be allocated.
        let (tree, is_new) = (&self.records.tree, call.site.id(call.by) == ScopeId::NONE);
        let has_room = (tree.is_full || tree.has_spares()) && !thread.stack.is_full();
        if is_new || !(is_too_deep || has_room) {
            self.pause();
            if shared.rules.sampling != Sampling::All {
                self.records.tree.make_spares(&shared.paths);
            }
        }
        let known = Some(call.site.id(call.by)).filter(|&id| id != ScopeId::NONE);
        let scope = known.unwrap_or_else(|| shared.scopes.register(call.site, call.by, is_async));
        let records = &mut *self.records;
        if thread.stack.is_full() && !is_too_deep {
            // SAFETY: this is the recording thread, and it holds no reference to a frame.
            unsafe { thread.stack.grow(&mut records.frames) };
            records.timings.resize(records.frames.room(), Timing::UNUSED);
        }
        let index = if scope == ScopeId::EXCLUDED {
            None
        } else if is_too_deep {
            *records.too_deep.entry(scope).or_default() += 1;
            None
        } else if let Some(node) = recorder.child(call) {
            Some(node.index as usize)
        } else {
            let token = Token(thread.serial.get() + Token::STEP);
            let entry = Entry { scope, kind: shared.scopes.kind(scope), token };
            let (policy, now) = (&records.policy, records.instruments.cpu_ns());
            let is_one_of_many = records.tree.is_large() && !is_new;
            let sampling = |is_leaf| {
                let first_calls = match (is_one_of_many, is_leaf && records.wants_ticks) {
                    (false, _) => FirstCalls::Read,
                    (true, false) => FirstCalls::Timed,
                    (true, true) => FirstCalls::Sampled,
                };
                policy.new_node(now, first_calls)
            };
            let open = thread.stack.open(&records.frames);
            if entry.kind.is_work {
                let parent = shared.scopes.path_of_parent(scope);
                records.tree.add_work(entry, &parent, open, &shared.paths, sampling)
            } else {
                Some(records.tree.find_or_add(entry, open, &shared.paths, sampling))
            }
        };
        if !self.is_paused {
            let now = shared.rules.clock.now();
            records.instruments.meter.exclude(began, now);
            self.at = Some(now);
        }
        index
    }
}
