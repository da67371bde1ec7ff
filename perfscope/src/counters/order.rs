//! The order in which a thread reads its groups.
//!
//! A group also counts the reading of those that are read inside it. On a hybrid CPU the groups of
//! the core type that the thread is on therefore go innermost. Our own instructions are then the same
//! on either type, and a migration between two readings adds none.

use super::groups::GroupPlan;
use super::usage;
use crate::machine::{Machine, cpu_list};

#[derive(Debug)]
pub struct ReadingOrder {
    /// For each core type, the indices of all groups, outermost first.
    by_type: Vec<Vec<usize>>,
    /// Empty unless the CPU is hybrid.
    type_of_cpu: Vec<usize>,
}

impl Default for ReadingOrder {
    fn default() -> Self {
        Self { by_type: vec![Vec::new()], type_of_cpu: Vec::new() }
    }
}

impl ReadingOrder {
    /// Software groups come first in `groups`.
    pub fn new(groups: &[GroupPlan], machine: &Machine) -> Self {
        let planned: Vec<usize> = (0..groups.len()).collect();
        if !machine.is_hybrid() {
            return Self { by_type: vec![planned], type_of_cpu: Vec::new() };
        }
        let mut order = Self { by_type: Vec::new(), type_of_cpu: Vec::new() };
        for (core_type, core) in machine.cores.iter().enumerate() {
            let mut indices = planned.clone();
            indices.sort_by_key(|&index| groups[index].members[0].pmu == core.name);
            order.by_type.push(indices);
            for cpu in cpu_list(core.cpus.as_deref().unwrap_or_default()).map(|cpu| cpu as usize) {
                order.type_of_cpu.resize(order.type_of_cpu.len().max(cpu + 1), 0);
                order.type_of_cpu[cpu] = core_type;
            }
        }
        order
    }

    #[inline]
    pub fn on_this_cpu(&self) -> &[usize] {
        let cpu = if self.type_of_cpu.is_empty() { 0 } else { usage::current_cpu() };
        &self.by_type[self.type_of_cpu.get(cpu).copied().unwrap_or(0)]
    }
}
