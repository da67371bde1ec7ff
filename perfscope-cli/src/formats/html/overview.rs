//! The page's data on a run as a whole.

use perfscope::__private::profile::Data;
use perfscope::__private::report::format::{bytes, duration, integer, percent};
use perfscope::__private::report::whole::Whole;
use perfscope::__private::report::{caveats, findings, header};
use serde::Serialize;

use crate::formats::summary;
use crate::lines;
use crate::saved::Runs;

#[derive(Serialize)]
pub struct Overview {
    lines: Vec<String>,
    /// Each is a name and a figure.
    tiles: Vec<(&'static str, String)>,
    findings: Vec<String>,
    not_counted: Option<String>,
    caveats: Vec<String>,
}

impl Overview {
    pub fn of(runs: &Runs, profile: &Data, is_compared: bool) -> Self {
        let (run, whole) = (&profile.run, Whole::of(profile));
        let cpu_ns = run.cpu_ns().filter(|&ns| ns > 0).map(|ns| ns as f64);
        let share = |ns: f64| Some(percent((ns / cpu_ns?).min(1.0)));
        let tiles = [
            ("elapsed time", (run.elapsed_ns > 0).then(|| duration(run.elapsed_ns as f64))),
            ("CPU time, of all threads", cpu_ns.map(duration)),
            ("CPU outside scopes", whole.outside_ns.filter(|&ns| ns > 0.0).and_then(share)),
            ("CPU in perfscope", cpu_ns.and(whole.overhead_share())),
            ("kernel's part of all CPU", run.system_ns.and_then(|ns| share(ns as f64))),
            ("threads with scopes", (run.threads > 0).then(|| integer(run.threads))),
            ("peak memory", run.peak_rss_bytes.map(|peak| bytes(peak as f64))),
        ];
        let repeats = match is_compared && runs.len() > 1 {
            true => Some(format!(
                "Figures are averages over {} runs, as in the comparison.",
                runs.len()
            )),
            false => summary::repeats(runs),
        };
        let span = format!("The program was measured {}.", header::span(run));
        Self {
            lines: [span].into_iter().chain(repeats).chain(header::conditions(profile)).collect(),
            tiles: tiles.into_iter().filter_map(|(name, figure)| Some((name, figure?))).collect(),
            findings: findings::of(profile),
            not_counted: caveats::in_one_line(profile),
            caveats: [lines::advice(profile), caveats::all(profile), header::details(profile)]
                .concat(),
        }
    }
}
