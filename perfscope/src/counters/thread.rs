//! The open counters of one thread.

use std::ops::Range;
use std::sync::Arc;

use super::groups::{GroupPlan, hardware_sets};
use super::order::ReadingOrder;
use super::{Group, Opening, Source, Switches, usage};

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
    /// As in the plan, or none.
    groups: Vec<OpenGroup>,
    order: Arc<ReadingOrder>,
    access: Access,
}

impl Counters {
    /// For the calling thread, with the best access up to `wanted` that it can get.
    pub fn open(
        plans: &[GroupPlan],
        order: &Arc<ReadingOrder>,
        usage: Option<Range<usize>>,
        wanted: Access,
    ) -> Self {
        let open = |planned: &GroupPlan| {
            let is_hardware = planned.number.is_some();
            let opening = Opening {
                user_reads: is_hardware && wanted == Access::UserSpace,
                is_pinned: is_hardware && hardware_sets(plans) == 1,
            };
            let mut group = Group::open(&planned.members, opening).ok()?;
            // Other pinned events have the counters, such as those of a second copy of this library.
            if opening.is_pinned && group.has_stopped() {
                group =
                    Group::open(&planned.members, Opening { is_pinned: false, ..opening }).ok()?;
            }
            Some(OpenGroup { group, words: planned.words.clone(), number: planned.number })
        };
        let groups: Option<Vec<_>> =
            if wanted == Access::None { None } else { plans.iter().map(open).collect() };
        let access = match &groups {
            None => Access::None,
            Some(groups) if groups.iter().any(|open| open.group.is_mapped()) => Access::UserSpace,
            Some(_) => Access::SystemCall,
        };
        let groups = groups.unwrap_or_default();
        Self { thread: usage::Thread::current(), usage, groups, order: order.clone(), access }
    }

    #[inline]
    fn in_order(&self) -> impl DoubleEndedIterator<Item = &OpenGroup> {
        self.order.on_this_cpu().iter().filter_map(|&index| self.groups.get(index))
    }

    pub fn access(&self) -> Access {
        self.access
    }

    pub fn reads_in_user_space(&self) -> bool {
        self.groups.iter().any(|open| open.group.reads_in_user_space())
    }
}

impl Source for Counters {
    fn read_before(&self, reading: &mut [u64]) {
        if let Some(words) = &self.usage {
            usage::read(&mut reading[words.clone()]);
        }
        for open in self.in_order() {
            open.group.read_own(&mut reading[open.words.clone()]);
        }
    }

    fn read_after(&self, reading: &mut [u64]) {
        for open in self.in_order().rev() {
            open.group.read_own(&mut reading[open.words.clone()]);
        }
        if let Some(words) = &self.usage {
            usage::read(&mut reading[words.clone()]);
        }
    }

    fn read_from_afar(&self, reading: &mut [u64]) {
        for open in self.groups.iter().rev() {
            open.group.read(&mut reading[open.words.clone()]);
        }
        if let Some(words) = &self.usage {
            self.thread.read(&mut reading[words.clone()]);
        }
    }

    fn cpu_ns(&self) -> u64 {
        self.thread.cpu_ns()
    }

    fn switches(&self) -> Option<Switches> {
        self.thread.switches()
    }

    fn with_each_group_alone(&self, work: &mut dyn FnMut(usize)) {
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
