//! Files with a line for each interval. They can be days long, so they are never held whole.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::path::Path;

use perfscope::__private::profile::{
    Data, FORMAT, INTERVALS_SUFFIX, Interval, Metric, Origin, Program, Run, ScopeRecord,
};
use serde::de::DeserializeOwned;

use super::text::{LARGEST_MIB, open_text};
use crate::exit::{Error, Outcome};
use crate::output::tell;

/// Calls `take` with each line. It ignores an incomplete last line, as a killed process leaves.
fn visit<T: DeserializeOwned>(
    path: &Path,
    mut take: impl FnMut(T) -> ControlFlow<Outcome>,
) -> Outcome {
    let (mut reader, mut line) = (BufReader::new(open_text(path)?), Vec::new());
    for number in 1_u64.. {
        line.clear();
        let read = reader.by_ref().take(LARGEST_MIB << 20).read_until(b'\n', &mut line);
        match read.map_err(|error| Error::in_file(path, error))? as u64 {
            0 => break,
            length if length == LARGEST_MIB << 20 => {
                return Err(Error::in_file(
                    path,
                    format!("line {number} is over the limit of {LARGEST_MIB} MiB"),
                ));
            }
            _ if line.trim_ascii().is_empty() => continue,
            _ => {}
        }
        match serde_json::from_slice(line.trim_ascii_end()) {
            Ok(value) => {
                if let ControlFlow::Break(outcome) = take(value) {
                    return outcome;
                }
            }
            Err(error)
                if (error.is_eof() || is_cut_off(&line))
                    && reader.fill_buf().is_ok_and(<[u8]>::is_empty) =>
            {
                break;
            }
            Err(error) => {
                return Err(Error::in_file(
                    path,
                    format!("line {number} is not an interval: {error}"),
                ));
            }
        }
    }
    Ok(())
}

/// A crash of the machine can leave zeros where the end of the line should be.
fn is_cut_off(line: &[u8]) -> bool {
    !line.trim_ascii_end().ends_with(b"}")
}

pub fn for_each<T: DeserializeOwned>(path: &Path, mut take: impl FnMut(T) -> Outcome) -> Outcome {
    visit(path, |value| match take(value) {
        Ok(()) => ControlFlow::Continue(()),
        failure => ControlFlow::Break(failure),
    })
}

/// `None` for a series with no whole line.
pub fn origin(path: &Path) -> Result<Option<Origin>, Error> {
    let mut first = None;
    visit(path, |origin| {
        first = Some(origin);
        ControlFlow::Break(Ok(()))
    })?;
    Ok(first)
}

pub fn belongs(origin: &Origin, run: &Run) -> bool {
    origin.process.is_empty() || run.processes.contains(&origin.process)
}

/// Where a file's time 0 is on the axis of `run`, in nanoseconds.
pub fn offset_ns(started_unix_ms: u64, run: &Run) -> f64 {
    if started_unix_ms == 0 {
        0.0
    } else {
        (started_unix_ms as f64 - run.started_unix_ms as f64) * 1e6
    }
}

/// A process's intervals, each with its start and end on the axis of `run`.
pub fn intervals(
    path: &Path,
    run: &Run,
    mut take: impl FnMut([f64; 2], Interval) -> Outcome,
) -> Outcome {
    let mut last_end_ns = 0;
    for_each(path, |interval: Interval| {
        let start_ns = interval.start_ns.max(last_end_ns).min(interval.end_ns);
        last_end_ns = interval.end_ns;
        let offset = offset_ns(interval.origin.started_unix_ms, run);
        take([start_ns, interval.end_ns].map(|ns| ns as f64 + offset), interval)
    })
}

/// What can be told from a series alone. `None` if it has no whole line.
pub fn sum(path: &Path) -> Result<Option<Data>, Error> {
    let mut scopes: BTreeMap<String, ScopeRecord> = BTreeMap::new();
    let mut last = None;
    for_each(path, |interval: Interval| {
        for scope in interval.scopes {
            let open = scope.open;
            match scopes.get_mut(&scope.name) {
                Some(sum) => {
                    sum.absorb(scope);
                    sum.open = open;
                }
                None => _ = scopes.insert(scope.name.clone(), scope),
            }
        }
        last = Some((interval.origin, interval.end_ns));
        Ok(())
    })?;
    let Some((origin, elapsed_ns)) = last else {
        tell(&format!("{}: left out, as it has no whole interval", path.display()));
        return Ok(None);
    };
    scopes.values_mut().flat_map(|scope| scope.metrics.values_mut()).for_each(Metric::derive);
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = file.trim_end_matches(INTERVALS_SUFFIX);
    let name = stem.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '-');
    Ok(Some(Data {
        format: FORMAT,
        run: Run {
            id: origin.run,
            processes: Some(origin.process).filter(|id| !id.is_empty()).into_iter().collect(),
            started_unix_ms: origin.started_unix_ms,
            elapsed_ns,
            ended_by: "interval".to_owned(),
            ..Run::default()
        },
        program: Program { name: name.to_owned(), ..Program::default() },
        scopes: scopes.into_values().collect(),
        notes: vec![format!(
            "{file} has no profile beside it. These are its intervals added up, without percentiles, \
             the call tree or the run's conditions."
        )],
        ..Data::default()
    }))
}
