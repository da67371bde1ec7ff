//! pprof's gzipped protocol buffer, with a sample type for each metric.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use perfscope::__private::profile::{Data, Metric, SourceFrame, metric};
use perfscope::__private::report::caveats;
use perfscope::__private::report::text::printable;
use prost::Message;

use super::stacks::{self, CALLS, Stacks, chosen_metric};
use crate::exit::Outcome;
use crate::metrics::metrics_of;
use crate::saved::listed;

/// The fields of pprof's `profile.proto` that we fill. A text is an index into `strings`.
#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(int64, tag = "9")]
    time_nanos: i64,
    #[prost(int64, tag = "10")]
    duration_nanos: i64,
    #[prost(int64, repeated, tag = "13")]
    comments: Vec<i64>,
    #[prost(int64, tag = "14")]
    default_sample_type: i64,
}

#[derive(Message)]
struct ValueType {
    #[prost(int64, tag = "1")]
    name: i64,
    #[prost(int64, tag = "2")]
    unit: i64,
}

#[derive(Message)]
struct Sample {
    /// The innermost first.
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "5")]
    file: i64,
    #[prost(int64, tag = "6")]
    build_id: i64,
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping: u64,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
    #[prost(int64, tag = "2")]
    line: i64,
}

/// With no system name, pprof leaves the name as it is, and does not take `<A as B>` for C++.
#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "2")]
    name: i64,
    #[prost(int64, tag = "4")]
    file: i64,
}

const MAPPING: u64 = 1;

fn signed(value: u64) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}

impl Profile {
    fn text(&mut self, text: &str) -> i64 {
        self.strings.push(printable(text));
        self.strings.len() as i64 - 1
    }
}

/// The ids of the functions, by name and file, and of the locations, by function and line.
#[derive(Default)]
struct Ids<'a> {
    functions: HashMap<(&'a str, &'a str), u64>,
    locations: HashMap<(u64, u32), u64>,
}

impl<'a> Ids<'a> {
    fn location(
        &mut self,
        profile: &mut Profile,
        name: &'a str,
        source: Option<&'a SourceFrame>,
    ) -> u64 {
        let source = source.and_then(|frame| frame.file.as_deref().zip(frame.line));
        let (file, line) = source.unwrap_or_default();
        let function = *self.functions.entry((name, file)).or_insert_with(|| {
            let (id, name, file) =
                (profile.functions.len() as u64 + 1, profile.text(name), profile.text(file));
            profile.functions.push(Function { id, name, file });
            id
        });
        *self.locations.entry((function, line)).or_insert_with(|| {
            let (id, lines) =
                (profile.locations.len() as u64 + 1, vec![Line { function, line: line.into() }]);
            profile.locations.push(Location { id, mapping: MAPPING, lines });
            id
        })
    }
}

pub fn write(data: &Data, first_metric: Option<&str>, out: &mut dyn Write) -> Outcome {
    let first_metric = chosen_metric(first_metric, data)?;
    let mut profile = Profile {
        strings: vec![String::new()],
        time_nanos: signed(data.run.started_unix_ms.saturating_mul(1_000_000)),
        duration_nanos: signed(data.run.elapsed_ns),
        ..Profile::default()
    };
    let metrics: Vec<&str> = stacks::metrics(data).into_iter().chain([CALLS]).collect();
    for &name in &metrics {
        let unit = match name {
            metric::ALLOC_BYTES | metric::FREED_BYTES | metric::KEPT_BYTES => "bytes",
            _ if metric::is_duration(name) => "nanoseconds",
            _ => "count",
        };
        let sample_type = ValueType { name: profile.text(name), unit: profile.text(unit) };
        if name == first_metric {
            profile.default_sample_type = sample_type.name;
        }
        profile.sample_types.push(sample_type);
    }
    let file = profile.text(&data.program.name);
    let build_id = profile.text(data.program.build_id.as_deref().unwrap_or_default());
    profile.mappings.push(Mapping { id: MAPPING, file, build_id, has_functions: true });

    let stacks = Stacks::of(data);
    let mut ids = Ids::default();
    let of_frames: Vec<u64> =
        stacks.frames.iter().map(|frame| ids.location(&mut profile, frame.name, None)).collect();
    let values = |own: &BTreeMap<&str, u64>| {
        metrics.iter().map(|name| own.get(name).copied().map_or(0, signed)).collect()
    };
    for (at, frame) in stacks.frames.iter().enumerate() {
        let locations = stacks.path(at).map(|at| of_frames[at]).collect();
        profile.samples.push(Sample { locations, values: values(&frame.own) });
    }
    for below in &stacks.below {
        let callees =
            below.chain.callees.iter().rev().map(|&callee| (&*callee.function, Some(callee)));
        let with_lines = callees.chain([(stacks.frames[below.frame].name, below.chain.in_scope)]);
        let with_lines = with_lines.map(|(name, source)| ids.location(&mut profile, name, source));
        let locations =
            with_lines.chain(stacks.path(below.frame).skip(1).map(|at| of_frames[at])).collect();
        profile.samples.push(Sample { locations, values: values(&below.own) });
    }
    for comment in doubts(data).into_iter().chain(caveats::all(data)).chain(data.notes.clone()) {
        let comment = profile.text(&comment);
        profile.comments.push(comment);
    }
    let mut zipped = GzEncoder::new(out, Compression::default());
    zipped.write_all(&profile.encode_to_vec())?;
    zipped.finish()?;
    Ok(())
}

/// The format has no ranges, and no way to leave a value out.
fn doubts(data: &Data) -> Vec<String> {
    let mut lines = Vec::new();
    for name in metrics_of(data).into_iter().filter(|&name| name != metric::LATENCY) {
        let scopes = |is: fn(Option<&Metric>) -> bool| {
            let found = data.whole_scopes().filter(|scope| is(scope.metrics.get(name)));
            Some(listed(found.map(|scope| scope.name.clone()))).filter(|names| !names.is_empty())
        };
        let absent = scopes(|metric| metric.is_none());
        lines.extend(
            absent.map(|scopes| format!("{name} was not counted, and stands as 0, for {scopes}.")),
        );
        let uncertain = scopes(|metric| {
            metric.is_some_and(|metric| metric.uncertain || metric.is_self_uncertain())
        });
        lines.extend(uncertain.map(|scopes| format!("{name} is uncertain for {scopes}.")));
    }
    lines
}
