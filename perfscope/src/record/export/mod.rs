//! Turns the raw sums into a profile, or into one interval of a time series.

mod addresses;
mod events;
mod figures;
mod histograms;
mod rows;
mod strata;
mod threads;
mod tree;
mod work;

use super::collect::{Recording, Totals};
use super::path::MAX_PATHS;
use super::scope::{MAX_SCOPES, OTHER_SCOPES};
use super::thread::stack::MAX_DEPTH;
use crate::profile::{Data, Histogram, Interval};
pub use addresses::export_addresses;
use figures::Figures;
use rows::Rows;
use tree::TreeExport;

/// Adds the scopes, tree, threads and overhead to `data`, and completes its events.
pub fn export_profile(recording: &Recording, totals: &Totals, data: &mut Data) {
    let rules = &recording.shared.rules;
    let figures = Figures::new(totals, totals, rules);
    let (mut rows, mut tree) = (Rows::new(totals, None), TreeExport::new(&figures));
    rows.mark_moved_work(&figures.transfers);
    for column in figures.columns() {
        rows.add(&figures, &column);
        tree.add(&column);
    }
    data.scopes = rows.records(&figures);
    data.threads = threads::records(totals, rules, &data.scopes);
    (data.run.threads, data.run.threads_with_counters) =
        (totals.threads, totals.threads_with_counters);

    let too_deep: u64 = totals.too_deep.values().sum();
    let notes = [
        (totals.missed_threads > 0).then(|| {
            format!("{} threads did not answer in time and are left out.", totals.missed_threads)
        }),
        totals.was_refused_ticks.then(|| {
            "Every call was timed, as sampling them needs a helper thread and there was none. Short \
             calls run slower for it, and those whose cache misses overlap read too long."
                .to_owned()
        }),
        data.scope(OTHER_SCOPES)
            .map(|_| format!("Scopes past the first {MAX_SCOPES} are folded into {OTHER_SCOPES}.")),
        totals.paths.last().filter(|path| path.is_folded()).map(|_| {
            format!(
                "Call paths past the first {MAX_PATHS} are folded into their callers in the tree. The \
                 table of scopes has them all, but their callers' counters hold some of our own cost."
            )
        }),
        tree.note(),
        (too_deep > 0).then(|| {
            format!(
                "{too_deep} calls were more than {MAX_DEPTH} scopes deep. They are counted, and their \
                 cost is folded into the deepest scope."
            )
        }),
    ];
    data.notes.extend(notes.into_iter().flatten());
    data.tree = tree.nodes;
    events::complete(totals, rules, data);
    data.derive_kept_bytes();
}

/// The scopes and threads after `earlier`, estimated from that time's own samples.
pub fn export_interval(recording: &Recording, totals: &Totals, earlier: &Totals) -> Interval {
    let rules = &recording.shared.rules;
    let mut change = totals.since(earlier);
    let threads = threads::records_since(totals, earlier, rules, &mut change);
    let figures = Figures::new(&change, totals, rules);
    let mut rows = Rows::new(&change, Some(earlier));
    rows.mark_moved_work(&figures.transfers);
    figures.columns().for_each(|column| rows.add(&figures, &column));
    let mut scopes = rows.records(&figures);
    for metric in scopes.iter_mut().flat_map(|scope| scope.metrics.values_mut()) {
        metric.histogram = Histogram::default();
    }
    Interval {
        start_ns: earlier.elapsed_ns,
        end_ns: totals.elapsed_ns,
        scopes,
        threads,
        ..Interval::default()
    }
}
