//! One thread's records as estimates, taken from any thread, and forgetting them again.

use std::collections::BTreeMap;

use super::column::{ALLOCS, BYTES, FIRST_LANE, TIME, WAIT};
use super::distribution::{Distributions, Series};
use super::estimate::Estimate;
use super::hot::Recorder;
use super::ledger::{Ledger, Standing, add_to_samples, observe};
use super::marks::Mark;
use super::node::Figure;
use super::recording::Identity;
use super::sampler::Pace;
use super::samples::{Population, Samples};
use super::scopes::ScopeId;
use super::stack::Kind;
use super::tree::{Baseline, Branch, Edge};
use crate::alloc::Allocated;
use crate::clock::Clock;
use crate::counters::{CPU_NS, Delta};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Calls {
    pub calls: u64,
    pub items: u64,
    pub futures: u64,
    pub open: u64,
    pub cut_short: u64,
}

impl std::ops::AddAssign for Calls {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.items = self.items.saturating_add(other.items);
        self.futures += other.futures;
        self.open += other.open;
        self.cut_short += other.cut_short;
    }
}

pub struct EdgeSurvey {
    pub edge: Edge,
    pub calls: Calls,
    /// `None` where nothing was counted.
    pub columns: Vec<Option<Estimate>>,
}

/// A thread's count of one event, inside scopes or not.
#[derive(Clone, Debug, Default)]
pub struct LaneSurvey {
    pub whole: Delta,
    pub parts: Vec<Delta>,
}

pub struct Survey {
    pub identity: Identity,
    pub has_ended: bool,
    /// In the order of the thread's tree.
    pub edges: Vec<EdgeSurvey>,
    pub too_deep: BTreeMap<ScopeId, u64>,
    pub lanes: Vec<Option<LaneSurvey>>,
    pub cpu_ns: Option<u64>,
    pub overhead_ticks: u64,
}

/// What the open calls of one node have used so far.
struct Open {
    calls: u64,
    ticks: i64,
    allocated: Allocated,
    samples: Box<[Samples]>,
}

impl<C: Clock> Recorder<C> {
    fn mark_from_afar(&self, ledger: &Ledger) -> Mark {
        let mut mark = Mark::new(&self.common.rules.layout);
        self.stamp(&mut mark, &ledger.lanes, self.clock.ticks());
        // A late thread may be gone, and its id taken by another.
        if !ledger.identity.is_late {
            self.source.read_from_afar(&mut mark.reading);
        }
        mark
    }

    fn allocated_from_afar(&self, ledger: &Ledger) -> Option<Allocated> {
        (!ledger.identity.is_late).then(|| self.counts().of_program())
    }

    fn open_calls(&self, ledger: &Ledger, now: &Mark, ticks_per_ns: f64) -> BTreeMap<usize, Open> {
        let mut open: BTreeMap<usize, Open> = BTreeMap::new();
        let mut seen = ledger.seen.clone();
        for frame in self.stack.open(&ledger.frames) {
            let index = frame.node().index;
            let samples = || ledger.tree.branches[index].samples.clone();
            let sums = open.entry(index).or_insert_with(|| Open {
                calls: 0,
                ticks: 0,
                allocated: [0; 2],
                samples: samples(),
            });
            sums.calls += 1;
            if let Some(allocated) = self.allocated_from_afar(ledger) {
                // The frame may have been filled again since the counts were read.
                let allocated =
                    frame.allocated_until(allocated).map(|count| (count as i64).max(0) as u64);
                sums.allocated = [0, 1].map(|which| sums.allocated[which] + allocated[which]);
            }
            if frame.kind() != Kind::Counted {
                let (from, _) = ledger.marks.serving(frame.token());
                let (ticks, gap) = self.span(frame, from, now);
                sums.ticks += ticks.max(0);
                if frame.kind() == Kind::Read || ticks >= self.long_ticks {
                    let stretch = self.stretch(from, now, gap, ticks_per_ns);
                    observe(&stretch, ticks.max(0), &mut seen);
                    add_to_samples(
                        &mut sums.samples,
                        &seen,
                        Standing::Itself,
                        stretch.cpu_ns().unwrap_or(0),
                    );
                }
            }
        }
        open
    }

    pub(super) fn survey(&self, ledger: &Ledger, has_ended: bool) -> Survey {
        let (layout, ticks_per_ns) = (&self.common.rules.layout, self.clock.ticks_per_ns());
        let now = self.mark_from_afar(ledger);
        // Sums before frames: a call that ends in between is left for next time, not counted twice.
        let sums = |branch: &Branch| {
            Figure::ALL.map(|figure| branch.books[figure as usize].sum(branch.node.tally(figure)))
        };
        let sums: Vec<[i64; 3]> = ledger.tree.branches.iter().map(sums).collect();
        let open = self.open_calls(ledger, &now, ticks_per_ns);

        let (first, last) = (&ledger.first.reading, &now.reading);
        let lanes = layout.lanes.iter().map(|lane| {
            let parts =
                lane.parts.iter().map(|part| part.between(first, last)).collect::<Option<_>>()?;
            Some(LaneSurvey { whole: layout.between(lane, first, last)?, parts })
        });
        let lanes: Vec<Option<LaneSurvey>> = lanes.collect();
        let elapsed = (now.ticks.wrapping_sub(ledger.first.ticks) as i64).max(0) as f64;

        let edges =
            ledger.tree.branches.iter().zip(sums).enumerate().map(|(index, (branch, sums))| {
                self.survey_edge(branch, sums, open.get(&index), elapsed, ticks_per_ns)
            });
        let mut edges: Vec<EdgeSurvey> = edges.collect();
        if has_ended {
            edges
                .iter_mut()
                .for_each(|edge| edge.calls.cut_short += std::mem::take(&mut edge.calls.open));
        }
        confine(&mut edges, TIME, elapsed);
        for (column, lane) in (FIRST_LANE..).zip(&lanes) {
            let total = lane
                .as_ref()
                .filter(|lane| lane.whole.missed_ns == 0)
                .map(|lane| lane.whole.count as f64);
            confine(&mut edges, column, total.unwrap_or(f64::INFINITY));
        }
        Survey {
            identity: ledger.identity.clone(),
            has_ended,
            edges,
            too_deep: ledger.too_deep.clone(),
            lanes,
            cpu_ns: (last[CPU_NS] != 0).then(|| last[CPU_NS].saturating_sub(first[CPU_NS])),
            overhead_ticks: (now.overhead.wrapping_sub(ledger.first.overhead) as i64).max(0) as u64,
        }
    }

    fn survey_edge(
        &self,
        branch: &Branch,
        sums: [i64; 3],
        open: Option<&Open>,
        elapsed: f64,
        ticks_per_ns: f64,
    ) -> EdgeSurvey {
        let (node, layout) = (&branch.node, &self.common.rules.layout);
        let calls = Calls {
            calls: node.calls.get().saturating_sub(branch.baseline.calls),
            items: node.items.get().wrapping_sub(branch.baseline.items),
            futures: node.futures.get().saturating_sub(branch.baseline.futures),
            open: open.map_or(0, |open| open.calls),
            cut_short: branch.cut_short,
        };
        let samples = open.map_or(&branch.samples, |open| &open.samples);
        let total = |column: usize, ceiling, tail_share, tail_ceiling| {
            samples[column - TIME].total(Population {
                calls: calls.calls,
                ceiling,
                tail_share,
                tail_ceiling,
                is_wait: column == WAIT,
                are_all_timed: self.unread == Kind::Timed,
            })
        };
        let [ticks, allocs, bytes] = sums;
        let allocated = open.map_or([0; 2], |open| open.allocated);
        let mut columns = vec![None; FIRST_LANE + layout.lanes.len()];
        columns[ALLOCS] = Some(Estimate::exact(allocs as f64 + allocated[0] as f64));
        columns[BYTES] = Some(Estimate::exact(bytes as f64 + allocated[1] as f64));
        columns[TIME] = match self.unread {
            Kind::Timed => {
                Some(Estimate::exact((ticks + open.map_or(0, |open| open.ticks)) as f64))
            }
            _ => total(TIME, elapsed, 0.0, 0.0),
        };
        // Counts hold what our own cost left in them, so even an empty call has some room.
        let slack = calls.calls as f64 * self.step_ticks[0] as f64;
        let most_ticks = columns[TIME].map_or(elapsed, |time| time.range().1.max(0.0)) + slack;
        let tail_ticks = branch.pace.tail_ticks as f64;
        let tail_share =
            tail_ticks / ((ticks - branch.long_ticks) as f64).max(tail_ticks + slack).max(1.0);
        columns[WAIT] = total(WAIT, most_ticks, 0.0, tail_ticks);
        for (column, lane) in (FIRST_LANE..).zip(&layout.lanes) {
            let most_in = |ticks: f64| ticks / ticks_per_ns * lane.ceiling_per_ns;
            let tail_share = tail_share * lane.burstiness;
            columns[column] = total(column, most_in(most_ticks), tail_share, most_in(tail_ticks));
        }
        EdgeSurvey { edge: branch.edge, calls, columns }
    }

    /// Adds the values that only this thread holds.
    pub(super) fn share_histograms(&self, ledger: &Ledger, shared: &mut Distributions) {
        shared.record(&ledger.spill);
        for branch in ledger.tree.branches.iter().filter(|branch| !branch.is_async) {
            for (book, series) in
                branch.books.iter().zip([Series::Time, Series::Allocs, Series::Bytes])
            {
                if let Some((extremes, counts)) = book.contents() {
                    shared.of(branch.edge.scope, series).add_counts(extremes, counts);
                }
            }
        }
    }

    /// Ends an interval of the time series.
    pub(super) fn settle(&self, ledger: &mut Ledger) {
        for branch in &mut ledger.tree.branches {
            let calls = branch.node.calls.get().saturating_sub(branch.baseline.calls);
            branch.samples.iter_mut().for_each(|samples| samples.settle(calls));
        }
    }

    /// Open calls begin anew.
    pub(super) fn reset(&self, ledger: &mut Ledger) {
        for branch in &mut ledger.tree.branches {
            let node = &branch.node;
            for figure in Figure::ALL {
                branch.books[figure as usize].reset(node.tally(figure));
            }
            branch.baseline = Baseline {
                calls: node.calls.get(),
                items: node.items.get(),
                futures: node.futures.get(),
            };
            (branch.pace, branch.long_ticks, branch.cut_short) = (Pace::default(), 0, 0);
            branch.samples.fill(Samples::default());
            node.next_read.set(0);
            node.outlier_ticks.set(i64::MAX as u64);
        }
        ledger.spill.clear();
        ledger.too_deep.clear();
        let open = self.stack.open(&ledger.frames);
        let starts: Vec<_> = open
            .iter()
            .map(|frame| (frame.start.get(), frame.allocated.each_ref().map(|count| count.get())))
            .collect();
        let (allocated, now) = (self.allocated_from_afar(ledger), self.mark_from_afar(ledger));
        for (frame, (start, before)) in open.iter().zip(starts) {
            let calls = &mut ledger.tree.branches[frame.node().index].baseline.calls;
            *calls = calls.saturating_sub(1);
            frame.start.replace(start, now.own_ticks());
            for (which, count) in allocated.into_iter().flatten().enumerate() {
                frame.allocated[which].replace(before[which], count);
            }
        }
        ledger.marks.restart(now.clone());
        ledger.first = now;
    }
}

/// A call holds its callees, and the thread holds all calls. That narrows the estimates.
fn confine(edges: &mut [EdgeSurvey], column: usize, thread_total: f64) {
    let anchor_of = |edge: &Edge| edge.anchor.filter(|_| !edge.reenters);
    let least = |edge: &EdgeSurvey| {
        edge.columns[column].map_or(0.0, |estimate| estimate.range().0.max(0.0))
    };
    let mut least_within = vec![0.0; edges.len()];
    for index in (1..edges.len()).rev() {
        if let Some(estimate) =
            edges[index].columns[column].as_mut().filter(|_| least_within[index] > 0.0)
        {
            estimate.confine(least_within[index], f64::INFINITY);
        }
        if let Some(anchor) = anchor_of(&edges[index].edge) {
            least_within[anchor] += least(&edges[index]);
        }
    }
    let mut most = vec![thread_total; edges.len()];
    for (index, edge) in edges.iter_mut().enumerate().skip(1) {
        let Some(anchor) = anchor_of(&edge.edge) else { continue };
        let own_least = least(edge);
        most[index] = (most[anchor] - least_within[anchor] + own_least).max(own_least);
        if let Some(estimate) = &mut edge.columns[column] {
            estimate.confine(f64::NEG_INFINITY, most[index]);
            most[index] = estimate.range().1;
        }
    }
}
