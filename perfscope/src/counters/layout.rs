//! Where each event stands in a reading, and what two readings say of it.
//!
//! A reading is the thread's CPU time, then each group as the kernel writes it: the number of
//! members, `time_enabled`, `time_running` and the counts. A group that was not read has 0 members.

/// The word for the thread's CPU time, or 0 if that is unknown. Whoever takes a reading fills it.
pub const CPU_NS: usize = 0;
/// The words of a group before its counts.
pub const HEADER: usize = 3;
const ENABLED: usize = 1;
const RUNNING: usize = 2;

/// The core types' groups are read one after another, so their times disagree by up to this.
const HYBRID_SKEW_NS: u64 = 20_000;
/// How much more time a hardware count may cover than its two readings show. The slack is small
/// enough that a register read at the wrong width, which is off by 2³¹ or more, is still caught.
const UNTIMED_NS: u64 = 10_000_000;
/// A count is rejected as faulty only if it exceeds its `ceiling_per_ns` by this factor.
const IMPOSSIBLE_CEILINGS: f64 = 4.0;

#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub words: usize,
    pub counters: Vec<Counter>,
    /// With reads from user space, `time_enabled` and `time_running` advance only at context
    /// switches. Their difference is still right.
    pub frozen_times: bool,
    /// How long the kernel leaves a multiplexed group on the PMU.
    pub slice_ns: f64,
}

/// One event that counts.
#[derive(Clone, Debug)]
pub struct Counter {
    pub name: String,
    /// One, or one for each core type of a hybrid CPU.
    pub parts: Vec<Part>,
    /// The number of its hardware group.
    pub group: Option<usize>,
    /// It was seen to count when it was tried, so a count of 0 is a true one.
    pub is_proven: bool,
    /// No code can cause more of these in a nanosecond.
    pub ceiling_per_ns: f64,
}

#[derive(Clone, Debug)]
pub struct Part {
    pub pmu: String,
    /// The group's first word.
    pub group: usize,
    /// Absent if this core type lacks the event.
    pub count: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Delta {
    pub count: u64,
    pub running_ns: u64,
    /// CPU time for which the event was off the PMU.
    pub missed_ns: u64,
}

impl Part {
    /// `None` if the group was not read, or its count ran backwards.
    pub fn between(&self, before: &[u64], after: &[u64]) -> Option<Delta> {
        if before[self.group] == 0 || after[self.group] == 0 {
            return None;
        }
        let missed = |reading: &[u64]| {
            reading[self.group + ENABLED].wrapping_sub(reading[self.group + RUNNING])
        };
        Some(Delta {
            count: self.count.map_or(Some(0), |word| after[word].checked_sub(before[word]))?,
            running_ns: after[self.group + RUNNING].saturating_sub(before[self.group + RUNNING]),
            missed_ns: missed(after).saturating_sub(missed(before)),
        })
    }
}

impl Layout {
    pub fn reading(&self) -> Box<[u64]> {
        vec![0; self.words].into()
    }

    /// `None` if it was not read, or its count is one that no CPU could give.
    pub fn between(&self, counter: &Counter, before: &[u64], after: &[u64]) -> Option<Delta> {
        let cpu_ns = after[CPU_NS].saturating_sub(before[CPU_NS]);
        let (first, others) = counter.parts.split_first()?;
        let mut sum = first.between(before, after)?;
        if others.is_empty() && self.frozen_times && sum.missed_ns > 0 && sum.running_ns > 0 {
            sum.running_ns = cpu_ns.saturating_sub(sum.missed_ns).max(1);
        }
        // Time on another core type looks like multiplexing to this group, but that type's group
        // did count it. Use the shortest enabled time, which is that of the group that was read
        // innermost.
        let mut enabled_ns = sum.running_ns + sum.missed_ns;
        for part in others {
            let delta = part.between(before, after)?;
            sum.count += delta.count;
            sum.running_ns += delta.running_ns;
            enabled_ns = enabled_ns.min(delta.running_ns + delta.missed_ns);
        }
        if !others.is_empty() {
            let missed_ns = enabled_ns.saturating_sub(sum.running_ns);
            sum.missed_ns =
                if missed_ns > HYBRID_SKEW_NS.min(enabled_ns / 4) { missed_ns } else { 0 };
        }
        let most_ns = (cpu_ns.max(sum.running_ns) + UNTIMED_NS) as f64;
        let most = IMPOSSIBLE_CEILINGS * counter.ceiling_per_ns * most_ns;
        (counter.group.is_none() || sum.count as f64 <= most).then_some(sum)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counter(groups: &[usize]) -> Counter {
        let part = |&group: &usize| Part { pmu: String::new(), group, count: Some(group + HEADER) };
        let parts = groups.iter().map(part).collect();
        Counter {
            name: "instructions".into(),
            parts,
            group: Some(0),
            is_proven: true,
            ceiling_per_ns: 25.0,
        }
    }

    #[test]
    fn time_on_the_other_core_type_is_not_missed() {
        let before = [0, 1, 0, 0, 0, 1, 0, 0, 0];
        let after = [0, 1, 1_000_900, 600_000, 70, 1, 1_000_000, 399_000, 30];
        let delta = Layout::default().between(&counter(&[1, 5]), &before, &after);
        assert_eq!(delta, Some(Delta { count: 100, running_ns: 999_000, missed_ns: 0 }));
    }

    #[test]
    fn time_on_neither_core_type_is_missed() {
        let before = [0, 1, 0, 0, 0, 1, 0, 0, 0];
        let after = [0, 1, 2_000, 0, 0, 1, 1_000, 0, 0];
        let delta = Layout::default().between(&counter(&[1, 5]), &before, &after);
        assert_eq!(delta, Some(Delta { count: 0, running_ns: 0, missed_ns: 1_000 }));
    }

    #[test]
    fn frozen_times_give_way_to_the_cpu_clock() {
        let layout = Layout { frozen_times: true, ..Layout::default() };
        let delta =
            layout.between(&counter(&[1]), &[900, 1, 10, 10, 0], &[1_900, 1, 1_900, 1_300, 7]);
        assert_eq!(delta, Some(Delta { count: 7, running_ns: 400, missed_ns: 600 }));
    }

    #[test]
    fn an_unread_group_or_an_impossible_count_gives_nothing() {
        let between = |after| Layout::default().between(&counter(&[1]), &[0, 1, 5, 5, 50], after);
        assert_eq!(between(&[0, 0, 9, 9, 60]), None);
        assert_eq!(between(&[0, 1, 9, 9, 40]), None);
        assert_eq!(between(&[0, 1, 9, 9, 1 << 31]), None);
        assert!(between(&[1_000_000_000, 1, 9, 9, 1 << 31]).is_some());
    }
}
