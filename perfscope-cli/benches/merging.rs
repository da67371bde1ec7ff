//! Whether `perfscope report` grows linearly from 100 to 1,000 profiles of 200 scopes.
//!
//! ```sh
//! cargo bench -p perfscope-cli --bench merging
//! ```

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use perfscope::__private::profile::{
    Data, FORMAT, Histogram, Metric, ScopeRecord, Share, TreeNode,
};

const SCOPES: usize = 200;
const COUNTS: [usize; 2] = [100, 1000];
const ROUNDS: usize = 3;

fn metric(random: &mut fastrand::Rng) -> Metric {
    let values: Vec<u64> = (0..30).map(|_| random.u64(200..2000)).collect();
    let total = values.iter().sum();
    Metric {
        total,
        own: total,
        low: total,
        high: total,
        samples: values.len() as u64,
        min: values.iter().copied().min(),
        max: values.iter().copied().max(),
        histogram: Histogram::from_counts(values.iter().map(|&value| (value, 1))),
        ..Metric::default()
    }
}

fn profile(number: usize) -> Data {
    let random = &mut fastrand::Rng::with_seed(number as u64);
    let mut data = Data { format: FORMAT, ..Data::default() };
    (data.run.id, data.run.processes) = (format!("run {number}"), vec![number.to_string()]);
    for scope in 0..SCOPES {
        let name = format!("app::module{}::function{scope}", scope / 10);
        let metrics =
            ["time", "instructions", "cycles"].map(|name| (name.to_owned(), metric(random)));
        let share = |(name, metric): &(String, Metric)| (name.clone(), Share::of(metric));
        let shares = metrics.iter().map(share).collect();
        data.tree.push(TreeNode {
            name: name.clone(),
            calls: 30,
            metrics: shares,
            ..TreeNode::default()
        });
        data.scopes.push(ScopeRecord {
            name,
            calls: 30,
            metrics: metrics.into(),
            ..ScopeRecord::default()
        });
    }
    data
}

fn seconds(folder: &Path, options: &[&str]) -> f64 {
    let mut command = Command::new(env!("CARGO_BIN_EXE_perfscope"));
    command.arg("report").arg(folder).args(options).stdout(Stdio::null());
    let start = Instant::now();
    assert!(command.status().unwrap().success());
    start.elapsed().as_secs_f64()
}

fn main() {
    let folders = COUNTS.map(|count| {
        let folder = tempfile::tempdir().unwrap();
        for number in 0..count {
            let bytes = serde_json::to_vec(&profile(number)).unwrap();
            fs::write(folder.path().join(format!("{number}.json")), bytes).unwrap();
        }
        folder
    });
    println!("{:<24}{:>10}{:>10}  for each profile, 1 is linear", "", COUNTS[0], COUNTS[1]);
    for (name, options) in [("processes of one run", &["--sum"][..]), ("repeated runs", &[])] {
        let mut best = [f64::INFINITY; 2];
        for _ in 0..ROUNDS {
            best = [0, 1].map(|at| best[at].min(seconds(folders[at].path(), options)));
        }
        let growth = best[1] / best[0] * COUNTS[0] as f64 / COUNTS[1] as f64;
        println!("{name:<24}{:>8.2} s{:>8.2} s  {growth:.2}", best[0], best[1]);
    }
}
