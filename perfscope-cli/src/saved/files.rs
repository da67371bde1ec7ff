//! Finding and reading saved files. Each fault names its file.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use perfscope::__private::profile::{Data, FORMAT, INTERVALS_SUFFIX, intervals_beside};
use serde::Deserialize;
use serde_json::error::Category;
use walkdir::{DirEntry, WalkDir};

use super::series;
use super::text::{LARGEST_MIB, open_text};
use crate::exit::Error;
use crate::lines;
use crate::output::tell;

/// Where `run` and `compare` put the profiles of a run that failed. It is read only if named.
pub const FAILED_RUNS: &str = "failed-runs";

pub struct Saved {
    pub path: PathBuf,
    pub profile: Data,
    pub series: Vec<PathBuf>,
}

/// The profile that a file of this name is the series of.
fn profile_of_series(path: &Path) -> Option<PathBuf> {
    let stem = path.file_name()?.to_str()?.strip_suffix(INTERVALS_SUFFIX)?;
    Some(path.with_file_name(format!("{stem}.json")))
}

/// Where the per-CPU counts of run `id` are, if the profile at `path` is of it.
pub fn cpus_beside(path: &Path, id: &str) -> Option<PathBuf> {
    // Only a run id that we generated has such a file. An id from `PERFSCOPE_RUN` could contain
    // anything, such as a slash.
    let is_ours = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_ours.then(|| cpus_in(path.parent().unwrap_or(path), id))
}

pub fn cpus_in(folder: &Path, id: &str) -> PathBuf {
    folder.join(format!("{id}.cpus.jsonl"))
}

/// The files that `paths` name or hold, each once. A series stands here only if it has no profile.
pub fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    let (mut files, mut seen) = (Vec::new(), BTreeSet::new());
    for path in paths {
        let is_folder = path.metadata().map_err(|error| Error::in_file(path, error))?.is_dir();
        let found = if is_folder { in_folder(path)? } else { vec![path.clone()] };
        if found.is_empty() {
            return Err(Error::in_file(
                path,
                "this folder holds no profiles; save some with PERFSCOPE_OUT",
            ));
        }
        for file in found {
            let file = profile_of_series(&file).filter(|profile| profile.is_file()).unwrap_or(file);
            if seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())) {
                files.push(file);
            }
        }
    }
    Ok(files)
}

fn in_folder(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let is_visited = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == FAILED_RUNS)
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_visited)
    {
        let path = entry.map_err(|error| Error::in_file(folder, error))?.into_path();
        let is_json =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        if path.is_file() && (is_json || profile_of_series(&path).is_some()) {
            files.push(path);
        }
    }
    Ok(files)
}

/// A profile, the runs in what `report` wrote, or the sum of a series that has lost its profile.
pub fn read(path: &Path) -> Result<Vec<Saved>, Error> {
    let saved = |profile, series| Saved { path: path.to_owned(), profile, series };
    if profile_of_series(path).is_some() {
        return Ok(series::sum(path)?
            .map(|sum| saved(sum, vec![path.to_owned()]))
            .into_iter()
            .collect());
    }
    let profiles = parse(&read_within_limit(path)?).map_err(|cause| Error::in_file(path, cause))?;
    let beside = intervals_beside(path);
    let origin = if beside.is_file() { series::origin(&beside)? } else { None };
    let with_series = |profile: Data| {
        let is_its = |origin: &_| series::belongs(origin, &profile.run);
        let series =
            origin.iter().filter(|origin| is_its(origin)).map(|_| beside.clone()).collect();
        saved(profile, series)
    };
    let all: Vec<Saved> = profiles.into_iter().map(with_series).collect();
    if origin.is_some() && all.iter().all(|saved| saved.series.is_empty()) {
        tell(&format!(
            "{}: left out, as it is from another run than its profile",
            beside.display()
        ));
    }
    Ok(all)
}

fn read_within_limit(path: &Path) -> Result<Vec<u8>, Error> {
    let limit = LARGEST_MIB << 20;
    let mut bytes = Vec::new();
    // A pipe tells no size.
    let size = path.metadata().map_or(0, |file| file.len());
    if size <= limit {
        let mut text = open_text(path)?.take(limit + 1);
        text.read_to_end(&mut bytes).map_err(|error| Error::in_file(path, error))?;
    }
    if size.max(bytes.len() as u64) > limit {
        return Err(Error::in_file(
            path,
            format!("too large: the limit for a profile is {LARGEST_MIB} MiB"),
        ));
    }
    Ok(bytes)
}

fn parse(bytes: &[u8]) -> Result<Vec<Data>, String> {
    #[derive(Deserialize)]
    struct Version {
        format: Option<serde_json::Value>,
        runs: Option<serde::de::IgnoredAny>,
    }
    #[derive(Deserialize)]
    struct Repeated {
        runs: Vec<Data>,
    }
    if bytes.trim_ascii().is_empty() {
        return Err("the file is empty".to_owned());
    }
    let version: Version =
        serde_json::from_slice(bytes).map_err(|error| match error.classify() {
            Category::Eof => format!("the file is truncated: {error}"),
            Category::Data => {
                "not a perfscope profile: it is not a JSON object with a `format`".to_owned()
            }
            Category::Io | Category::Syntax => {
                format!("not a perfscope profile, or damaged: invalid JSON ({error})")
            }
        })?;
    match version.format.and_then(|format| format.as_u64()) {
        None | Some(0) => {
            return Err("not a perfscope profile: it has no `format` number".to_owned());
        }
        Some(format) if format > FORMAT.into() => {
            return Err(format!(
                "it has format {format}, which is newer than the {FORMAT} that this command reads; upgrade perfscope"
            ));
        }
        Some(_) => {}
    }
    let profiles = match version.runs {
        Some(_) => serde_json::from_slice(bytes).map(|Repeated { runs }| runs),
        None => serde_json::from_slice(bytes).map(|profile| vec![profile]),
    };
    let profiles =
        profiles.map_err(|error| format!("not a perfscope profile, or damaged: {error}"))?;
    profiles.iter().try_for_each(check).map_err(|fault| format!("a damaged profile: {fault}"))?;
    Ok(profiles)
}

/// What the rest of the command relies on.
fn check(profile: &Data) -> Result<(), String> {
    profile.address_samples.iter().try_for_each(lines::check)?;
    let mut names = BTreeSet::new();
    if let Some(scope) = profile.scopes.iter().find(|scope| !names.insert(&scope.name)) {
        return Err(format!("the scope `{}` stands twice", scope.name));
    }
    match profile.tree.iter().enumerate().find(|(index, node)| node.parent >= Some(*index)) {
        Some((index, _)) => Err(format!("node {index} of the tree stands before its parent")),
        None => Ok(()),
    }
}
