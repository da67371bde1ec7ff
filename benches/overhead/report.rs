//! The figures, with their spread, against the targets.

use std::collections::BTreeMap;

use crate::comparisons::{self, Operator, Target};
use crate::rows::Row;

/// Each row's samples, by round.
pub type Samples = BTreeMap<&'static str, Vec<f64>>;

struct Spread {
    median: f64,
    low: f64,
    high: f64,
}

impl Spread {
    /// The median, with its 95% interval from the order statistics. That assumes no distribution,
    /// which suits a machine that is now quiet and now busy. Few samples give their whole range.
    fn of(mut values: Vec<f64>) -> Self {
        values.sort_by(f64::total_cmp);
        let count = values.len();
        let outside = ((count as f64 - 1.0) / 2.0 - 0.98 * (count as f64).sqrt()).max(0.0) as usize;
        Self {
            median: values[(count - 1) / 2].midpoint(values[count / 2]),
            low: values[outside],
            high: values[count - 1 - outside],
        }
    }

    fn verdict(&self, target: Target) -> String {
        let verdict = if target.is_met_by(self.median) { "met" } else { "MISSED" };
        let is_clear = target.is_met_by(self.low) == target.is_met_by(self.high);
        let doubt = if is_clear { "" } else { ", within noise" };
        match target {
            Target::AtMost(limit) => format!("<= {limit}: {verdict}{doubt}"),
            Target::AtLeast(limit) => format!(">= {limit}: {verdict}{doubt}"),
            Target::Within(low, high) => format!("{low} to {high}: {verdict}{doubt}"),
        }
    }
}

fn print_line(label: &str, values: Vec<f64>, unit: &str, target: Option<Target>) {
    let spread = Spread::of(values);
    let digits = if spread.median.abs() < 10.0 { 3 } else { 1 };
    let range = format!("{:.digits$} to {:.digits$}", spread.low, spread.high);
    let verdict = target.map(|target| spread.verdict(target)).unwrap_or_default();
    let line = format!("{label:<46}{:>9.digits$} {unit:<4}{range:>18}  {verdict}", spread.median);
    println!("{}", line.trim_end());
}

fn print_heading(label: &str) {
    println!("\n{label:<46}{:>9}{:>23}  target", "median", "95% interval");
}

pub fn print(rows: &[Row], samples: &Samples) {
    print_heading("row");
    for row in rows {
        let limit = comparisons::LIMITS.iter().find(|(name, _)| *name == row.name);
        print_line(row.name, samples[row.name].clone(), row.unit(), limit.map(|limit| limit.1));
    }

    print_heading("within each round");
    for comparison in comparisons::ALL {
        let row = rows.iter().find(|row| row.name == comparison.row);
        let (Some(row), Some(baseline)) = (row, samples.get(comparison.baseline)) else { continue };
        let pairs = samples[row.name].iter().zip(baseline);
        let (sign, unit, values) = match comparison.operator {
            Operator::Over => (':', "x", pairs.map(|(ours, base)| ours / base).collect()),
            Operator::Minus => ('-', row.unit(), pairs.map(|(ours, base)| ours - base).collect()),
        };
        let label = format!("{} {sign} {}", row.name, comparison.baseline);
        print_line(&label, values, unit, comparison.target);
    }
    if !cfg!(feature = "peers") {
        println!("\nThe other profilers were left out; add `--features peers`.");
    }
}
