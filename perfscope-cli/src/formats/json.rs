//! The merged profile. Repeated runs give their medians, and each run too, so that nothing is lost.

use std::collections::BTreeMap;
use std::io::Write;

use perfscope::__private::profile::Data;
use serde::Serialize;
use serde_json::json;

use super::write_json;
use crate::exit::Outcome;
use crate::lines::{Breakdown, Breakdowns};
use crate::saved::{Runs, Spread};

#[derive(Serialize)]
struct Repeated<'a> {
    #[serde(flatten)]
    median: &'a Data,
    spread: BTreeMap<&'a str, BTreeMap<&'a str, Spread>>,
    runs: Vec<&'a Data>,
}

pub fn write(runs: &Runs, out: &mut dyn Write) -> Outcome {
    let median = runs.median();
    match &runs.0[..] {
        [only] => with_breakdowns(&only.profile, &median, out),
        _ => {
            let all = Repeated {
                median: &median,
                spread: runs.spreads(),
                runs: runs.profiles().collect(),
            };
            with_breakdowns(&all, &median, out)
        }
    }
}

/// If `median` has address samples, each scope gets `functions` and `lines`, and so does `outside_scopes`.
fn with_breakdowns(written: &impl Serialize, median: &Data, out: &mut dyn Write) -> Outcome {
    if median.address_samples.as_ref().is_none_or(|samples| samples.reason.is_some()) {
        return write_json(written, out);
    }
    let (mut profile, breakdowns, none) =
        (json!(written), Breakdowns::of(median), Breakdown::default());
    for (at, scope) in median.scopes.iter().enumerate() {
        let breakdown = breakdowns.get(Some(&scope.name)).unwrap_or(&none);
        profile["scopes"][at]["functions"] = json!(breakdown.functions);
        profile["scopes"][at]["lines"] = json!(breakdown.lines);
    }
    profile["outside_scopes"] = json!(breakdowns.outside);
    write_json(&profile, out)
}
