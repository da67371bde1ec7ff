//! Profiles that earlier releases saved open whole, in every format.

use std::fs;

use perfscope_tests::{Named, named};
use serde_json::Value;

use crate::{assert_says, exits, perfscope};

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/format-1");
const KINDS: [&str; 4] = ["async", "hybrid", "series", "synthesis"];

pub fn tests() -> Vec<Named> {
    named![format_1_keeps_every_field, format_1_opens_in_every_format]
}

/// `now` may have more fields than `saved`.
#[track_caller]
fn assert_holds(now: &Value, saved: &Value, place: &str) {
    match (now, saved) {
        (Value::Object(now), Value::Object(saved)) => saved.iter().for_each(|(key, saved)| {
            assert_holds(now.get(key).unwrap_or(&Value::Null), saved, &format!("{place}.{key}"));
        }),
        (Value::Array(now), Value::Array(saved)) => {
            assert_eq!(now.len(), saved.len(), "{place}");
            now.iter().zip(saved).for_each(|(now, saved)| assert_holds(now, saved, place));
        }
        (Value::Number(_), Value::Number(_)) => assert_eq!(now.as_f64(), saved.as_f64(), "{place}"),
        _ => assert_eq!(now, saved, "{place}"),
    }
}

fn format_1_keeps_every_field() {
    for kind in KINDS {
        let path = format!("{FORMAT_1}/{kind}/profile.json");
        let now = exits(0, perfscope(["report", &path, "--format", "json"])).stdout;
        let [now, saved] = [now, fs::read_to_string(path).unwrap()]
            .map(|text| serde_json::from_str(&text).unwrap());
        assert_holds(&now, &saved, kind);
    }
}

fn format_1_opens_in_every_format() {
    for kind in KINDS {
        let folder = format!("{FORMAT_1}/{kind}");
        for format in ["text", "csv", "folded", "html", "pprof"] {
            let outcome = exits(0, perfscope(["report", &folder, "--format", format, "-o", "out"]));
            assert!(
                fs::metadata(outcome.folder().join("out")).unwrap().len() > 20,
                "{kind} as {format}"
            );
        }
        assert_says(
            &exits(0, perfscope(["report", &folder, "--table", "tree"])).stdout,
            "call path",
        );
    }
    let rows =
        exits(0, perfscope(["report", &format!("{FORMAT_1}/series"), "--format", "csv"])).stdout;
    assert!(rows.lines().any(|row| row.starts_with("interval,")), "{rows}");
}
