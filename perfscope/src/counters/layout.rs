//! Where each event stands in a reading, and what two readings say of it.
//!
//! A reading is the thread's CPU time, then each group as the kernel writes it: the number of
//! members, `time_enabled`, `time_running` and the counts. A group that was not read has 0 members.

/// The word that holds the thread's CPU time, or 0 if that is unknown.
pub const CPU_NS: usize = 0;
/// The words of a group before its counts.
pub const HEADER: usize = 3;
const ENABLED: usize = 1;
const RUNNING: usize = 2;

/// The core types' groups are read one after another, so their times disagree by up to this.
const HYBRID_SKEW_NS: u64 = 20_000;

#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub words: usize,
    pub lanes: Vec<Lane>,
    /// Mapped pages freeze both times between context switches. Their difference stays right.
    pub frozen_times: bool,
}

/// One event that counts.
#[derive(Clone, Debug)]
pub struct Lane {
    pub name: String,
    /// One, or one for each core type of a hybrid CPU.
    pub parts: Vec<Part>,
    /// The number of its hardware group.
    pub group: Option<usize>,
    /// No code can cause more of these in a nanosecond.
    pub ceiling_per_ns: f64,
    /// How many times the usual rate an unusually long call may have.
    pub burstiness: f64,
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

    pub fn between(&self, lane: &Lane, before: &[u64], after: &[u64]) -> Option<Delta> {
        let (innermost, others) = lane.parts.split_last()?;
        let mut sum = innermost.between(before, after)?;
        if others.is_empty() {
            if self.frozen_times && sum.missed_ns > 0 && sum.running_ns > 0 {
                let cpu_ns = after[CPU_NS].saturating_sub(before[CPU_NS]);
                sum.running_ns = cpu_ns.saturating_sub(sum.missed_ns).max(1);
            }
            return Some(sum);
        }
        // Time on another core type looks like multiplexing, but that type's group counted it.
        let enabled_ns = sum.running_ns + sum.missed_ns;
        for part in others {
            let delta = part.between(before, after)?;
            sum.count += delta.count;
            sum.running_ns += delta.running_ns;
        }
        let missed_ns = enabled_ns.saturating_sub(sum.running_ns);
        sum.missed_ns = if missed_ns > HYBRID_SKEW_NS.min(enabled_ns / 4) { missed_ns } else { 0 };
        Some(sum)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lane(groups: &[usize]) -> Lane {
        let part = |&group: &usize| Part { pmu: String::new(), group, count: Some(group + HEADER) };
        let parts = groups.iter().map(part).collect();
        Lane {
            name: "instructions".into(),
            parts,
            group: None,
            ceiling_per_ns: 25.0,
            burstiness: 2.0,
        }
    }

    #[test]
    fn time_on_the_other_core_type_is_not_missed() {
        let before = [0, 1, 0, 0, 0, 1, 0, 0, 0];
        let after = [0, 1, 1_000_900, 600_000, 70, 1, 1_000_000, 399_000, 30];
        let delta = Layout::default().between(&lane(&[1, 5]), &before, &after);
        assert_eq!(delta, Some(Delta { count: 100, running_ns: 999_000, missed_ns: 0 }));
    }

    #[test]
    fn time_on_neither_core_type_is_missed() {
        let before = [0, 1, 0, 0, 0, 1, 0, 0, 0];
        let after = [0, 1, 2_000, 0, 0, 1, 1_000, 0, 0];
        let delta = Layout::default().between(&lane(&[1, 5]), &before, &after);
        assert_eq!(delta, Some(Delta { count: 0, running_ns: 0, missed_ns: 1_000 }));
    }

    #[test]
    fn frozen_times_give_way_to_the_cpu_clock() {
        let layout = Layout { frozen_times: true, ..Layout::default() };
        let delta = layout.between(&lane(&[1]), &[900, 1, 10, 10, 0], &[1_900, 1, 1_900, 1_300, 7]);
        assert_eq!(delta, Some(Delta { count: 7, running_ns: 400, missed_ns: 600 }));
    }

    #[test]
    fn an_unread_group_or_a_backward_count_gives_nothing() {
        let between = |after| Layout::default().between(&lane(&[1]), &[0, 1, 5, 5, 50], after);
        assert_eq!(between(&[0, 0, 9, 9, 60]), None);
        assert_eq!(between(&[0, 1, 9, 9, 40]), None);
    }
}
