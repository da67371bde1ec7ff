//! The surveys of many threads, added up in memory that does not grow with their number.

use std::collections::BTreeMap;

use super::column::TIME;
use super::estimate::Estimate;
use super::scopes::ScopeId;
use super::survey::{Calls, LaneSurvey, Survey};
use super::tree::{Edge, MAX_NODES};
use crate::counters::Delta;

pub const MAX_ENDED_NAMES: usize = 256;
pub const OTHER_THREADS: &str = "(other threads)";

/// One column of one edge.
#[derive(Clone, Copy, Debug, Default)]
pub struct Column {
    pub counted: Estimate,
    pub counted_calls: u64,
    /// Calls on threads that could not count it, and the most time that they took.
    pub uncounted_calls: u64,
    pub uncounted_ticks: f64,
}

#[derive(Clone, Debug, Default)]
pub struct EdgeTotals {
    pub calls: Calls,
    pub columns: Vec<Column>,
}

#[derive(Clone, Debug, Default)]
pub struct ThreadTotals {
    pub count: u64,
    /// Absent if any of the threads lacks it.
    pub cpu_ns: Option<u64>,
    pub lanes: Vec<Option<u64>>,
    /// Calls and ticks.
    pub scopes: BTreeMap<ScopeId, (u64, f64)>,
}

#[derive(Clone, Debug, Default)]
pub struct Totals {
    /// Each call path's parent and scope. Path `n` stands at `n - 1`, and path 0 is the top.
    pub paths: Vec<(usize, ScopeId)>,
    path_numbers: BTreeMap<(usize, ScopeId), usize>,
    /// Their anchors are paths.
    pub edges: BTreeMap<Edge, EdgeTotals>,
    pub too_deep: BTreeMap<ScopeId, u64>,
    pub live: Vec<(String, Option<u64>, ThreadTotals)>,
    pub ended: BTreeMap<String, ThreadTotals>,
    pub lanes: Vec<Option<LaneSurvey>>,
    pub threads: u64,
    pub threads_with_counters: u64,
    pub overhead_ticks: u64,
}

fn add_delta(sum: &mut Delta, delta: Delta) {
    sum.count += delta.count;
    sum.running_ns += delta.running_ns;
    sum.missed_ns += delta.missed_ns;
}

/// The count, as if the event had been on the PMU throughout.
fn scaled(delta: Delta) -> Option<u64> {
    if delta.missed_ns == 0 {
        return Some(delta.count);
    }
    let enabled = u128::from(delta.running_ns + delta.missed_ns);
    Some((u128::from(delta.count) * enabled).checked_div(delta.running_ns.into())? as u64)
}

impl Totals {
    pub fn path_number(&self, parent: usize, scope: ScopeId) -> Option<usize> {
        self.path_numbers.get(&(parent, scope)).copied()
    }

    fn add_path(&mut self, parent: usize, scope: ScopeId) -> Option<usize> {
        if self.paths.len() < MAX_NODES && self.path_number(parent, scope).is_none() {
            self.paths.push((parent, scope));
            self.path_numbers.insert((parent, scope), self.paths.len());
        }
        self.path_number(parent, scope)
    }

    pub fn add(&mut self, survey: Survey) {
        let mut thread = ThreadTotals {
            count: u64::from(!survey.identity.is_late),
            cpu_ns: survey.cpu_ns,
            lanes: survey.lanes.iter().map(|lane| scaled(lane.as_ref()?.whole)).collect(),
            scopes: BTreeMap::new(),
        };
        let mut paths = vec![Some(0); survey.edges.len()];
        for (index, found) in survey.edges.iter().enumerate().skip(1) {
            let mut edge =
                Edge { anchor: found.edge.anchor.and_then(|anchor| paths[anchor]), ..found.edge };
            if !edge.reenters {
                paths[index] = edge.anchor.and_then(|parent| self.add_path(parent, edge.scope));
                edge.anchor = edge.anchor.filter(|_| paths[index].is_some());
            }
            if found.calls.calls == 0 {
                continue;
            }
            let time = found.columns[TIME].unwrap_or_default();
            let on_thread = thread.scopes.entry(edge.scope).or_default();
            on_thread.0 += found.calls.calls;
            on_thread.1 += if edge.reenters { 0.0 } else { time.value };
            let sum = self.edges.entry(edge).or_default();
            sum.calls += found.calls;
            sum.columns.resize(found.columns.len(), Column::default());
            for (column, estimate) in sum.columns.iter_mut().zip(&found.columns) {
                if let Some(estimate) = estimate {
                    column.counted += *estimate;
                    column.counted_calls += found.calls.calls;
                } else {
                    column.uncounted_calls += found.calls.calls;
                    column.uncounted_ticks += time.range().1.max(0.0);
                }
            }
        }
        for (&scope, calls) in &survey.too_deep {
            *self.too_deep.entry(scope).or_default() += calls;
        }
        self.lanes.resize(survey.lanes.len(), None);
        for (sum, lane) in self.lanes.iter_mut().zip(&survey.lanes) {
            let Some(lane) = lane else { continue };
            let sum = sum.get_or_insert_default();
            sum.parts.resize(lane.parts.len(), Delta::default());
            add_delta(&mut sum.whole, lane.whole);
            sum.parts.iter_mut().zip(&lane.parts).for_each(|(sum, &part)| add_delta(sum, part));
        }
        self.threads += thread.count;
        self.threads_with_counters += thread.count * u64::from(survey.identity.has_counters);
        self.overhead_ticks += survey.overhead_ticks;
        self.add_thread(survey, thread);
    }

    fn add_thread(&mut self, survey: Survey, thread: ThreadTotals) {
        let mut name = survey.identity.name;
        if !survey.has_ended && !survey.identity.is_late {
            return self.live.push((name, survey.identity.tid, thread));
        }
        if self.ended.len() >= MAX_ENDED_NAMES && !self.ended.contains_key(&name) {
            OTHER_THREADS.clone_into(&mut name);
        }
        let Some(sum) = self.ended.get_mut(&name) else {
            self.ended.insert(name, thread);
            return;
        };
        // A late thread is one that was counted already, and it has no totals of its own.
        if thread.count > 0 {
            let add = |sum: &mut Option<u64>, value: Option<u64>| {
                *sum = sum.zip(value).map(|(sum, value)| sum + value)
            };
            sum.count += thread.count;
            add(&mut sum.cpu_ns, thread.cpu_ns);
            sum.lanes.iter_mut().zip(thread.lanes).for_each(|(sum, value)| add(sum, value));
        }
        for (scope, (calls, ticks)) in thread.scopes {
            let sum = sum.scopes.entry(scope).or_default();
            *sum = (sum.0 + calls, sum.1 + ticks);
        }
    }
}
