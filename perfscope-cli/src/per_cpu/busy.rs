//! How busy each CPU is. A per-CPU `task-clock` or `cpu-clock` cannot tell, since both also run
//! while the CPU is idle.

use std::collections::BTreeMap;

use super::Count;

/// The name under which a CPU's busy time is saved, beside its events.
pub const BUSY: &str = "busy";

/// Each CPU's busy and total time since boot, in the units of `/proc/stat` (10 ms).
pub struct CpuTimes(BTreeMap<u32, [u64; 2]>);

impl CpuTimes {
    pub fn now() -> Self {
        Self::parse(&std::fs::read_to_string("/proc/stat").unwrap_or_default())
    }

    fn parse(stat: &str) -> Self {
        let of_line = |line: &str| {
            let (cpu, times) = line.strip_prefix("cpu")?.split_once(' ')?;
            let times: Vec<u64> = times.split(' ').map_while(|time| time.parse().ok()).collect();
            // The fields after these are a guest's time, which `user` and `nice` already hold.
            let [user, nice, system, idle, iowait, irq, softirq, steal] = *times.first_chunk()?;
            let busy = user + nice + system + irq + softirq;
            Some((cpu.parse().ok()?, [busy, busy + idle + iowait + steal]))
        };
        Self(stat.lines().filter_map(of_line).collect())
    }

    /// Each CPU's busy time in the `elapsed_ns` since `before`.
    pub fn since(&self, before: &Self, elapsed_ns: u64) -> impl Iterator<Item = Count> {
        self.0.iter().filter_map(move |(&cpu, now)| {
            let then = before.0.get(&cpu)?;
            let [busy, total] = [0, 1].map(|at| now[at].saturating_sub(then[at]) as f64);
            (total > 0.0).then(|| Count {
                event: BUSY.to_owned(),
                cpu,
                shared: None,
                unit: Some("ns".to_owned()),
                count: Some((busy / total).min(1.0) * elapsed_ns as f64),
                coverage: 1.0,
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::CpuTimes;

    #[test]
    fn idle_time_is_not_busy_and_a_cpu_without_a_tick_has_no_figure() {
        let before = "cpu  9 9 9 9 9 9 9 9\ncpu0 10 0 5 100 0 0 0 0 7 0\ncpu2 1 0 0 9 0 0 0 0\n";
        let after = "cpu  9 9 9 9 9 9 9 9\ncpu0 12 0 6 108 1 0 0 0 9 0\ncpu2 1 0 0 9 0 0 0 0\n";
        let [before, after] = [before, after].map(CpuTimes::parse);
        let busy: Vec<_> = after.since(&before, 120).map(|busy| (busy.cpu, busy.count)).collect();
        assert_eq!(busy, [(0, Some(30.0))]);
    }
}
