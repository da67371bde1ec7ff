//! The open counters of one thread.

use std::ops::Range;

use super::plan::{GroupPlan, Plan};
use super::{CPU_NS, Group, Source, usage};

/// How a thread reaches the kernel's counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Not at all, as it got no descriptors. CPU time and `getrusage` still work.
    None,
    SystemCall,
    UserSpace,
}

struct OpenGroup {
    group: Group,
    words: Range<usize>,
    number: Option<usize>,
}

pub struct Counters {
    thread: usage::Thread,
    usage: Option<Range<usize>>,
    /// Software first.
    groups: Vec<OpenGroup>,
    access: Access,
}

impl Counters {
    /// For the calling thread, with the best access up to `wanted` that it can get.
    pub fn open(plan: &Plan, wanted: Access) -> Self {
        let open = |planned: &GroupPlan| {
            let user_reads = wanted == Access::UserSpace && planned.number.is_some();
            let group = Group::open(&planned.members, user_reads).ok()?;
            Some(OpenGroup { group, words: planned.words.clone(), number: planned.number })
        };
        let groups: Option<Vec<_>> =
            if wanted == Access::None { None } else { plan.groups.iter().map(open).collect() };
        let access = match &groups {
            None => Access::None,
            Some(groups) if groups.iter().any(|open| open.group.is_mapped()) => Access::UserSpace,
            Some(_) => Access::SystemCall,
        };
        let groups = groups.unwrap_or_default();
        Self { thread: usage::Thread::current(), usage: plan.usage.clone(), groups, access }
    }

    pub fn access(&self) -> Access {
        self.access
    }

    pub fn reads_in_user_space(&self) -> bool {
        self.groups.iter().any(|open| open.group.reads_in_user_space())
    }

    /// Runs `work` once for each hardware group, with the PMU left to that group.
    pub fn with_each_group_alone(&self, mut work: impl FnMut(usize)) {
        let last = self.groups.iter().filter_map(|open| open.number).max();
        let Some(last @ 1..) = last else { return work(0) };
        let enable = |wanted: Option<usize>| {
            let hardware = || self.groups.iter().filter(|open| open.number.is_some());
            hardware().for_each(|open| open.group.set_enabled(false));
            let chosen = hardware().filter(|open| wanted.is_none() || open.number == wanted);
            chosen.for_each(|open| open.group.set_enabled(true));
        };
        for number in 0..=last {
            enable(Some(number));
            work(number);
        }
        enable(None);
    }
}

impl Source for Counters {
    fn read_before(&self, reading: &mut [u64]) {
        reading[CPU_NS] = usage::cpu_ns();
        if let Some(words) = &self.usage {
            usage::read(&mut reading[words.clone()]);
        }
        for open in &self.groups {
            open.group.read_own(&mut reading[open.words.clone()]);
        }
    }

    fn read_after(&self, reading: &mut [u64]) {
        for open in self.groups.iter().rev() {
            open.group.read_own(&mut reading[open.words.clone()]);
        }
        if let Some(words) = &self.usage {
            usage::read(&mut reading[words.clone()]);
        }
        reading[CPU_NS] = usage::cpu_ns();
    }

    fn read_from_afar(&self, reading: &mut [u64]) {
        for open in self.groups.iter().rev() {
            open.group.read(&mut reading[open.words.clone()]);
        }
        if let Some(words) = &self.usage {
            self.thread.read(&mut reading[words.clone()]);
        }
        reading[CPU_NS] = self.thread.cpu_ns();
    }
}
