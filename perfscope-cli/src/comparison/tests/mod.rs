mod diagnoses;
mod error_rates;
mod rules;
mod verdicts;

use perfscope::__private::profile::{Data, Metric, Run as Conditions, ScopeRecord};
use perfscope::__private::report::screen::Screen;

use super::{Comparison, Look, Rule, Side};
use crate::saved::{Run, Runs};

const CALLS: u64 = 1000;

/// With each metric's exact cost per call.
fn scope(name: &str, costs: &[(&str, f64)]) -> ScopeRecord {
    let metric = |&(name, cost): &(&str, f64)| {
        let total = (cost * CALLS as f64).round() as u64;
        (
            name.to_owned(),
            Metric {
                total,
                own: total,
                low: total,
                high: total,
                samples: CALLS,
                ..Metric::default()
            },
        )
    };
    ScopeRecord {
        name: name.into(),
        calls: CALLS,
        metrics: costs.iter().map(metric).collect(),
        ..ScopeRecord::default()
    }
}

fn profile(scopes: Vec<ScopeRecord>) -> Data {
    let elapsed_ns = scopes.iter().filter_map(|scope| scope.total("time")).sum();
    Data { run: Conditions { elapsed_ns, ..Conditions::default() }, scopes, ..Data::default() }
}

fn side(profiles: impl IntoIterator<Item = Data>) -> Side {
    let runs = profiles.into_iter().map(|profile| Run { profile, ..Run::default() });
    Side { runs: Runs(runs.collect()), source: "./program --size 3".into(), is_command: true }
}

/// Runs of `app::enforce`, in which the figures that depend on timing wobble by up to 1%.
fn runs<'a>(count: u32, costs: &[(&'a str, f64)]) -> Vec<Data> {
    let run = |number: u32| {
        let wobble = |&(name, cost): &(&'a str, f64)| {
            let is_steady = ["instructions", "allocs"].contains(&name);
            (name, if is_steady { cost } else { cost * (1.0 + f64::from(number % 3) / 200.0) })
        };
        let costs = costs.iter().map(wobble);
        profile(vec![scope("app::enforce", &costs.collect::<Vec<_>>())])
    };
    (0..count).map(run).collect()
}

fn compare(before: Vec<Data>, after: Vec<Data>, rules: &[&str]) -> Comparison {
    let rules: Vec<Rule> = rules.iter().map(|rule| Rule::parse(rule).unwrap()).collect();
    Comparison::new(&[side(before), side(after)], &rules, Look::Only).unwrap()
}

/// The text report, as one line.
fn words(comparison: &Comparison) -> String {
    comparison.document().text(Screen::PLAIN).split_whitespace().collect::<Vec<_>>().join(" ")
}
