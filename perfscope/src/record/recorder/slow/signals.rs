//! What a thread does when it finds that it has had a tick or an address sample, or has been reset.

use super::SlowPath;
use crate::record::thread::stack::{Kind, Token};
use crate::record::thread::timing::Span;

impl SlowPath<'_> {
    /// Within a pause.
    #[cold]
    pub(super) fn handle_signals(&mut self) {
        let (recorder, thread) = (self.recorder, &self.recorder.thread);
        let tick = {
            let mut pending = thread.pending_tick.lock();
            recorder.handled_signals.set(thread.signals());
            pending.take()
        };
        let records = &mut *self.records;
        thread.drain_samples(records);
        if std::mem::take(&mut records.was_reset) {
            recorder.reset_clock.set(records.origin.clock);
            recorder.restart_sampling(records);
        }
        let Some(tick) = tick else { return };
        recorder.ticker.acknowledge();
        let instruments = &mut records.instruments;
        let hit = instruments.weights.weigh(tick, &instruments.meter);
        let open = thread.stack.open(&records.frames).iter().zip(&mut records.timings).rev();
        // Walk outward, and stop at a frame that an earlier tick marked. All frames outside it are
        // marked already.
        let new = open
            .take_while(|(frame, timing)| frame.kind() != Kind::Slow || timing.choice().is_some());
        for (frame, timing) in new.filter(|(frame, _)| frame.kind() == Kind::Counted) {
            *timing =
                instruments.ticked(frame.node().index as usize, frame.token(), Span::Call, hit);
            frame.mark(Kind::Slow);
        }
        let top = recorder.current_node().index as usize;
        records.tree.nodes[top].measured.self_ticks.merge(instruments.weights.since(&hit), 1.0);
        if records.segment.is_none() && recorder.current_node().needs_self_cost {
            let token = Token(thread.serial.get() + 1);
            records.segment = Some(instruments.ticked(top, token, Span::Segment, hit));
        }
        recorder.end_ticks_if_idle(records);
    }
}
