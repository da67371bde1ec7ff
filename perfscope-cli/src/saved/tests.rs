//! Merging, on profiles that the library has saved.

use std::collections::BTreeMap;

use perfscope::__private::profile::Data;
use perfscope::__private::profile::metric::TIME;

use super::merge::merge;

/// A released profile as process `number`, which starts later and made more calls than the last.
fn process(name: &str, number: u64) -> Data {
    let path = format!("{}/tests/data/format-1/{name}/profile.json", env!("CARGO_MANIFEST_DIR"));
    let mut data: Data = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    (data.run.started_unix_ms, data.run.processes) = (1000 * number, vec![number.to_string()]);
    data.run.os_process = None;
    data.scopes.iter_mut().for_each(|scope| scope.calls += number);
    data.tree.iter_mut().for_each(|node| node.calls += number);
    data
}

/// The calls, total time and self time of each call path.
fn by_path(profiles: &[Data]) -> BTreeMap<String, [u64; 3]> {
    let mut sums = BTreeMap::<_, [u64; 3]>::new();
    for profile in profiles {
        let mut paths: Vec<String> = Vec::new();
        for node in &profile.tree {
            let path = format!("{}/{}", node.parent.map_or("", |parent| &paths[parent]), node.name);
            let (sum, time) = (sums.entry(path.clone()).or_default(), node.metrics[TIME]);
            *sum = [sum[0] + node.calls, sum[1] + time.total, sum[2] + time.own];
            paths.push(path);
        }
    }
    sums
}

#[test]
fn merging_adds_up_in_any_order() {
    let parts = [process("synthesis", 1), process("async", 2), process("synthesis", 3)];
    let merged = |order: &[usize]| merge(order.iter().map(|&part| parts[part].clone())).unwrap();
    let whole = merged(&[0, 1, 2]);
    assert_eq!(by_path(std::slice::from_ref(&whole)), by_path(&parts));
    assert_eq!(whole.scopes.len(), parts[0].scopes.len() + parts[1].scopes.len());
    for scope in &whole.scopes {
        let figures = |profile: &Data| {
            let scope = profile.scope(&scope.name)?;
            let buckets = scope.metrics[TIME].histogram.buckets().iter();
            Some([scope.calls, scope.metrics[TIME].total, buckets.map(|bucket| bucket.1).sum()])
        };
        let add = |a: [u64; 3], b: [u64; 3]| [0, 1, 2].map(|at| a[at] + b[at]);
        assert_eq!(figures(&whole), parts.iter().filter_map(figures).reduce(add));
    }

    assert_eq!(merged(&[2, 1, 0]), whole);
    assert_eq!(merged(&[1, 0, 2]), whole);
    let in_two_steps = merge([parts[1].clone(), merged(&[2, 0])]).unwrap();
    assert_eq!(in_two_steps.scopes, whole.scopes);
    assert_eq!(by_path(&[in_two_steps]), by_path(&parts));
}
