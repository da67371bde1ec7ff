//! One budget of a thread, for timing or for reading, and how its busy nodes divide it.

/// The time that the first thread may spend, beyond each budget, on measuring every early call of
/// its nodes.
const WARM_UP_NS: f64 = 1_000_000.0;
/// The decay factor of a node's recent call rate, for each plan.
pub const MEMORY: f64 = 0.75;
/// A node that takes much of the time needs more samples than an even split of the budget gives it.
/// It may instead use the budget times its share of the time, divided by this. The divisor allows
/// for nested scopes, which all claim the same time.
const USUAL_DEPTH: f64 = 4.0;
const LONGEST_PERIOD: f64 = (1 << 24) as f64;

pub struct Terms {
    pub share_of_cpu: f64,
    /// How many of a node's first calls are all measured, as they are often unlike the rest.
    pub warm_up_calls: f64,
    /// After the warm-up, the period is at most the number of calls so far divided by this. A short
    /// run then still gets samples.
    pub ramp: f64,
    /// How many of those early samples the first thread may take. It is a count and not a time, so
    /// a machine with slow counter reads gets as many.
    pub ramp_samples: f64,
    /// How many measurements a node can save up, for a burst of calls.
    pub burst_calls: f64,
    /// The fraction of its share of the budget that a node uses once it is sampled.
    pub when_sampled: f64,
}

/// One node's use of one budget.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// A token bucket: the node has spent its share of the budget up to this point in the thread's
    /// CPU time.
    spent_until: f64,
    last_plan: f64,
    pub recent_ns: f64,
    round: u32,
}

impl Usage {
    pub fn new(now: f64) -> Self {
        Self { last_plan: now, ..Self::default() }
    }
}

pub struct Budget {
    terms: &'static Terms,
    pub share_of_cpu: f64,
    /// The cost of measuring one call.
    pub cost_ns: f64,
    /// What is left for first calls, in nanoseconds, and for the ramp, in samples.
    warm_up_credit: f64,
    ramp_credit: f64,
    /// The budget is split among the nodes that were active in the current or the previous round. A
    /// round is long enough for each of them to be measured.
    round: u32,
    round_start: f64,
    busy_now: u32,
    busy_before: u32,
}

impl Budget {
    /// The second thread gets half the credit, the third a third, and so on, as their samples are pooled.
    pub fn new(terms: &'static Terms, cost_ns: f64, earlier_threads: u64) -> Self {
        Self {
            warm_up_credit: WARM_UP_NS / (1 + earlier_threads) as f64,
            ramp_credit: terms.ramp_samples / (1 + earlier_threads) as f64,
            terms,
            share_of_cpu: terms.share_of_cpu,
            cost_ns,
            round: 1,
            round_start: 0.0,
            busy_now: 0,
            busy_before: 1,
        }
    }

    pub fn refill(&mut self, ns: f64) {
        self.warm_up_credit = (self.warm_up_credit + ns).min(WARM_UP_NS);
        self.ramp_credit =
            (self.ramp_credit + ns / self.cost_ns.max(1.0)).min(self.terms.ramp_samples);
    }

    /// The time that each busy node must leave between two measurements.
    fn spacing(&self) -> f64 {
        let busy = f64::from(self.busy_now.max(self.busy_before));
        self.cost_ns.max(1.0) * busy / self.share_of_cpu
    }

    fn count_as_busy(&mut self, usage: &mut Usage, now: f64) {
        if now - self.round_start > 2.0 * self.spacing() / self.terms.when_sampled {
            (self.round, self.round_start) = (self.round.wrapping_add(1), now);
            self.busy_before = std::mem::take(&mut self.busy_now).max(1);
        }
        self.busy_now += u32::from(std::mem::replace(&mut usage.round, self.round) != self.round);
    }

    /// The next period of a node whose last one was `period`.
    pub fn period(&mut self, usage: &mut Usage, period: u32, calls: Calls, now: f64) -> u32 {
        self.count_as_busy(usage, now);
        usage.recent_ns = usage.recent_ns * MEMORY + (now - usage.last_plan);
        usage.last_plan = now;
        // Clamped, because nested recursive calls can add up to more than the elapsed time, and
        // subtracting our overhead can make a length negative.
        let share_of_time =
            (calls.typical_ns * calls.recent / usage.recent_ns.max(1.0)).clamp(0.0, 1.0);
        let spacing =
            self.spacing().min(self.cost_ns * USUAL_DEPTH / (self.share_of_cpu * share_of_time));
        let measured = calls.new / f64::from(period);
        let oldest_savings = now - self.terms.burst_calls * spacing;
        usage.spent_until = match period {
            1 => usage.spent_until.max(oldest_savings) + measured * spacing,
            _ => now,
        };
        let affordable = spacing * calls.recent / usage.recent_ns.max(1.0);
        if affordable <= 1.0 || (period == 1 && usage.spent_until <= now) {
            return 1;
        }
        let period = (affordable / self.terms.when_sampled).ceil().min(LONGEST_PERIOD);
        if calls.all < self.terms.warm_up_calls && self.warm_up_credit > 0.0 {
            self.warm_up_credit -= measured * self.cost_ns;
            return 1;
        }
        let early = (calls.all / self.terms.ramp).max(1.0);
        if early < period && self.ramp_credit > 0.0 {
            self.ramp_credit -= measured;
            return early as u32;
        }
        period as u32
    }
}

#[derive(Clone, Copy)]
pub struct Calls {
    pub all: f64,
    /// Since the node's last plan.
    pub new: f64,
    pub recent: f64,
    pub typical_ns: f64,
}
