//! The library's own JSON writer and reader, against serde_json.

use std::collections::BTreeMap;

use perfscope::__private::profile::{Data, first_json_value, to_json};
use serde_json::{Value, json};

fn read(text: &str) -> Option<Value> {
    first_json_value(text.as_bytes())
}

fn random_text(random: &mut fastrand::Rng) -> String {
    let ranges = ['\0'..='\x7f', '"'..='"', '\\'..='\\', '\u{80}'..=char::MAX];
    (0..random.usize(..8))
        .map(|_| {
            let range = ranges[random.usize(..ranges.len())].clone();
            random.char(range)
        })
        .collect()
}

fn random_value(random: &mut fastrand::Rng, depth: u32) -> Value {
    let members = 0..random.usize(..4);
    match random.u8(..if depth == 0 { 6 } else { 8 }) {
        0 => Value::Null,
        1 => random.bool().into(),
        2 => random.u64(..).into(),
        3 => random.i64(..0).into(),
        4 => ((random.f64() - 0.5) * 10_f64.powi(random.i32(-30..4))).into(),
        5 => random_text(random).into(),
        6 => members.map(|_| random_value(random, depth - 1)).collect(),
        _ => members.map(|_| (random_text(random), random_value(random, depth - 1))).collect(),
    }
}

#[test]
fn each_reads_what_the_other_writes() {
    let random = &mut fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let value = random_value(random, 4);
        assert_eq!(serde_json::from_str::<Value>(&to_json(&value).unwrap()).unwrap(), value);
        assert_eq!(read(&format!("{value}")).as_ref(), Some(&value));
        assert_eq!(read(&format!("{value:#}")), Some(value));
    }
}

#[test]
fn a_profile_survives_both_ways() {
    for name in ["async", "hybrid", "series", "synthesis"] {
        let folder = env!("CARGO_MANIFEST_DIR");
        let text = std::fs::read(format!("{folder}/tests/data/format-1/{name}/profile.json"));
        let text = text.unwrap();
        let profile: Data = serde_json::from_slice(&text).unwrap();
        assert_eq!(first_json_value::<Data>(&*text).as_ref(), Some(&profile));
        assert_eq!(serde_json::from_str::<Data>(&to_json(&profile).unwrap()).unwrap(), profile);
    }
}

#[test]
fn escapes_and_exponents_are_read_and_later_lines_are_not() {
    let text = concat!(r#"["\ud83d\ude00\u00e9\/", 1.5E+3]"#, "\n{torn");
    assert_eq!(read(text), Some(json!(["😀é/", 1500.0])));
}

#[test]
fn what_is_not_json_is_refused() {
    let whole = r#"{"a":[1,null,"b\n"],"c":{}}"#;
    let truncated = (0..whole.len()).map(|length| &whole[..length]);
    let deep = "[".repeat(100_000);
    let wrong = ["[1,]", "[,1]", "[1 2]", "[1}", "{1:2}", "{\"a\"}", "+1", "NaN", "-inf", "nul"];
    let strings = [r#""\ud83d""#, r#""\ude00""#, r#""\ud83dabcd""#, r#""\x""#, "\"\n\""];
    for text in truncated.chain(wrong).chain(strings).chain([&*deep]) {
        assert!(serde_json::from_str::<Value>(text).is_err() && read(text).is_none(), "{text:.20}");
    }
}

#[test]
fn what_json_cannot_hold_is_not_written() {
    assert!(to_json(&f64::NAN).is_err());
    assert!(to_json(&BTreeMap::from([(1, 2)])).is_err());
    assert!(to_json(&Ok::<u8, u8>(1)).is_err());
}
