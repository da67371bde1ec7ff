//! The merged profile. Repeated runs give their medians, and each run too, so that nothing is lost.

use std::collections::BTreeMap;
use std::io::Write;

use perfscope::__private::profile::Data;
use serde::Serialize;

use super::write_json;
use crate::exit::Outcome;
use crate::saved::{Runs, Spread};

#[derive(Serialize)]
struct Repeated<'a> {
    #[serde(flatten)]
    median: Data,
    spread: BTreeMap<&'a str, BTreeMap<&'a str, Spread>>,
    runs: Vec<&'a Data>,
}

pub fn write(runs: &Runs, out: &mut dyn Write) -> Outcome {
    match &runs.0[..] {
        [only] => write_json(&only.profile, out),
        _ => {
            let (median, spread) = (runs.median(), runs.spreads());
            write_json(&Repeated { median, spread, runs: runs.profiles().collect() }, out)
        }
    }
}
