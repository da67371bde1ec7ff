//! How much of the thread's time each tick stands for.
//!
//! When no CPU is idle, the ticker tends to run just when the program blocks, so ticks are not
//! uniform in time. They are therefore weighted in two groups. A tick that finds the thread running
//! stands for the CPU time since the last such tick. One that finds it blocked stands for the
//! blocked time since the last such tick.

use super::meter::Meter;
use crate::record::sampling::estimator::Ticks;

/// If a thread was off its CPU for less than this after a tick, we assume that the ticker preempted
/// it.
const LONGEST_DISPLACEMENT_NS: f64 = 50_000.0;

/// What the ticker saw when it signalled the thread.
#[derive(Clone, Copy, Debug)]
pub struct Tick {
    pub at: u64,
    /// The thread's CPU time, or 0 if that is unknown.
    pub cpu_ns: u64,
    pub is_running: bool,
    /// Since the ticker's last round.
    pub period_ns: f64,
}

/// A tick after it has been weighted, as it applies to the calls that were open.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hit {
    /// On the program's clock.
    pub clock: f64,
    /// A bound on the estimated start of the open call. If the thread blocked several times in the
    /// window, only the last wait is likely to be this call's.
    pub earliest_likely_start: f64,
    /// The thread's sums of ticks before this one.
    pub earlier_ticks: Ticks,
    pub weight_ns: f64,
    pub period_ns: f64,
}

impl Hit {
    /// The Horvitz-Thompson weight of a call of this length that the tick found.
    pub fn outlier_weight(&self, length_ns: f64) -> f64 {
        if length_ns >= self.period_ns { 1.0 } else { (self.weight_ns / length_ns).max(1.0) }
    }
}

/// Each pair is for CPU time and for blocked time.
#[derive(Clone, Copy, Debug, Default)]
pub struct TickWeights {
    /// All that found the thread on a CPU.
    pub ticks: Ticks,
    pub displaced: u64,
    /// The thread's totals when it handled the last tick.
    handled: [f64; 2],
    handled_at: u64,
    /// What it used between the sending of that tick and its handling.
    lag: [f64; 2],
    /// Time that no tick has accounted for yet.
    carried: [f64; 2],
}

fn used(meter: &Meter) -> [f64; 2] {
    [meter.sums.times.cpu_ns, meter.sums.times.blocked_ns.value]
}

impl TickWeights {
    /// When the thread asks for ticks.
    pub fn begin(&mut self, meter: &Meter) {
        (self.handled, self.handled_at) = (used(meter), meter.window.ended);
        (self.lag, self.carried) = Default::default();
    }

    /// The ticks from `hit` on.
    #[inline]
    pub fn since(&self, hit: &Hit) -> Ticks {
        let mut ticks = self.ticks;
        ticks.merge(hit.earlier_ticks, -1.0);
        ticks
    }

    /// The CPU time and the blocked time that no tick stands for yet.
    pub fn unticked_ns(&self, meter: &Meter) -> [f64; 2] {
        [0, 1].map(|kind| self.carried[kind] + (used(meter)[kind] - self.handled[kind]).max(0.0))
    }

    /// Within the first pause after `tick`.
    pub fn weigh(&mut self, tick: Tick, meter: &Meter) -> Hit {
        let (window, ns) = (meter.window, |from: u64, to: u64| to.saturating_sub(from) as f64);
        let since_ns = ns(tick.at.max(window.began), window.ended);
        let cpu_since = meter.scheduler.cpu_ns.saturating_sub(tick.cpu_ns) as f64;
        let off_since = (since_ns - cpu_since).max(0.0);
        let lag = [since_ns - off_since, off_since.min(window.blocked_ns)];
        // A tick stands for the period before it, which can overlap the previous tick's lag. The
        // rest of a long lag is left out: the same calls were open throughout it, and they are
        // measured directly.
        let reach_ns = (tick.period_ns - ns(self.handled_at, tick.at)).max(0.0);
        let now = used(meter);
        for kind in 0..2 {
            let until_tick = (now[kind] - lag[kind] - self.handled[kind]).max(0.0);
            self.carried[kind] += self.lag[kind].min(reach_ns) + until_tick;
        }
        (self.handled, self.handled_at, self.lag) = (now, window.ended, lag);

        let was_displaced = !tick.is_running
            && window.switches.involuntary > 0
            && off_since < LONGEST_DISPLACEMENT_NS;
        let was_blocked = !tick.is_running && window.switches.voluntary > 0 && !was_displaced;
        self.displaced += u64::from(was_displaced);
        // A tick that came during one of our pauses says nothing of the program.
        let is_fair = tick.at >= window.began;
        let weight_ns =
            if is_fair { std::mem::take(&mut self.carried[usize::from(was_blocked)]) } else { 0.0 };
        let waits = window.switches.voluntary as f64;
        let longest_ns =
            if was_blocked && waits > 1.0 { window.blocked_ns / waits } else { f64::INFINITY };
        let hit = Hit {
            earliest_likely_start: meter.sums.times.clock - longest_ns,
            clock: meter.sums.times.clock - since_ns,
            earlier_ticks: self.ticks,
            weight_ns,
            period_ns: tick.period_ns,
        };
        self.ticks.merge(Ticks::one(if was_blocked { 0.0 } else { weight_ns }), 1.0);
        hit
    }
}
