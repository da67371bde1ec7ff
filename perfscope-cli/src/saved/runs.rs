//! Saved profiles as the runs of one build: a run's processes add up, and runs stay apart.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use perfscope::__private::profile::{Data, Program, ScopeRecord};
use perfscope::__private::report::format::counted;

use super::files::{self, Saved};
use super::merge::merge;
use crate::exit::Error;
use crate::lines::{self, Symbolizer};
use crate::output::tell;

const MOST_NAMED: usize = 6;

/// Which of the files' profiles to take, and how.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Choice {
    /// Add all profiles up as one run, as for many hosts or the programs of `cargo test`
    #[arg(long)]
    pub sum: bool,
    /// Take only the program of this name, or else those whose names hold it
    #[arg(long, value_name = "NAME")]
    pub program: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Run {
    pub profile: Data,
    /// The time series of its processes.
    pub series: Vec<PathBuf>,
    /// The machine's counters, from `run --per-cpu`.
    pub cpus: BTreeSet<PathBuf>,
}

/// One or more, the earliest first.
#[derive(Clone, Debug)]
pub struct Runs(pub Vec<Run>);

impl Runs {
    /// `files` are what [`files::find`] gave.
    pub fn load(files: &[PathBuf], choice: &Choice) -> Result<Self, Error> {
        let mut all = Vec::new();
        for path in files {
            all.extend(files::read(path)?);
        }
        if let Some(wanted) = &choice.program {
            let names = listed(all.iter().map(|saved| saved.profile.program.name.clone()));
            let part = wanted.trim().to_lowercase();
            let name = |saved: &Saved| saved.profile.program.name.to_lowercase();
            let is_whole_name = all.iter().any(|saved| name(saved) == part);
            all.retain(|saved| {
                if is_whole_name { name(saved) == part } else { name(saved).contains(&part) }
            });
            if all.is_empty() {
                return Err(Error::BadInput(format!(
                    "no program is named `{wanted}`; there are {names}"
                )));
            }
        }
        check_not_mixed(&all)?;
        let mut symbolizer = Symbolizer::default();
        for samples in all.iter_mut().filter_map(|saved| saved.profile.address_samples.as_mut()) {
            symbolizer.add_names(samples);
        }
        let mut groups: BTreeMap<(String, usize), Vec<Saved>> = BTreeMap::new();
        for (index, saved) in without_repeats(all)?.into_iter().enumerate() {
            let key = match &*saved.profile.run.id {
                _ if choice.sum => (String::new(), 0),
                "" => (String::new(), index),
                id => (id.to_owned(), 0),
            };
            groups.entry(key).or_default().push(saved);
        }
        let mut runs: Vec<(PathBuf, Run)> = groups.into_values().map(add_up).collect();
        runs.sort_by_key(|(_, run)| run.profile.run.started_unix_ms);
        check_one_build(&runs)?;
        Ok(Self(runs.into_iter().map(|(_, run)| run).collect()))
    }

    pub fn profiles(&self) -> impl Iterator<Item = &Data> + Clone {
        self.0.iter().map(|run| &run.profile)
    }

    /// Either all the runs are simulated, or none is.
    pub fn is_simulated(&self) -> bool {
        self.profiles().any(Data::is_simulated)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

/// Up to `most` whole scopes, by falling self cost.
pub fn costliest(profile: &Data, most: usize) -> Vec<&ScopeRecord> {
    let mut scopes: Vec<_> = profile.whole_scopes().collect();
    scopes.sort_by_key(|scope| {
        std::cmp::Reverse(scope.metrics.get(profile.main_metric()).map(|cost| cost.own))
    });
    scopes.truncate(most);
    scopes
}

/// The distinct texts, or the first few of them.
pub fn listed(texts: impl IntoIterator<Item = String>) -> String {
    let texts: Vec<String> = texts.into_iter().collect::<BTreeSet<_>>().into_iter().collect();
    match texts.split_at_checked(MOST_NAMED) {
        Some((shown, rest @ [_, _, ..])) => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => texts.join(", "),
    }
}

/// Drops profiles whose processes are already in another file: a copy, an earlier snapshot, or a
/// part beside its merged file.
fn without_repeats(mut all: Vec<Saved>) -> Result<Vec<Saved>, Error> {
    all.sort_by_key(|saved| {
        std::cmp::Reverse((saved.profile.run.processes.len(), saved.profile.run.elapsed_ns))
    });
    let mut kept: Vec<Saved> = Vec::new();
    let mut holders: HashMap<String, usize> = HashMap::new();
    let mut repeats = Vec::new();
    for saved in all {
        let run = &saved.profile.run;
        let keys = || run.processes.iter().map(|process| with_its_run(process, &run.id));
        let held: Vec<usize> = keys().filter_map(|key| holders.get(&key).copied()).collect();
        let Some(&holder) = held.first() else {
            holders.extend(keys().map(|key| (key, kept.len())));
            kept.push(saved);
            continue;
        };
        if held.len() < run.processes.len() {
            let other = kept[holder].path.display();
            let cause = format!("some of its processes are in {other} too, and would count twice");
            return Err(Error::in_file(&saved.path, cause));
        }
        repeats.push(saved.path.display().to_string());
        let holder = &mut kept[holder];
        // A merged file has no series of its own, and a copy has the same one.
        if holder.series.len() < holder.profile.run.processes.len() {
            holder.series.extend(saved.series);
        }
    }
    if !repeats.is_empty() {
        tell(&format!("{}: counted once, as other files hold the same processes", listed(repeats)));
    }
    Ok(kept)
}

/// A process's id, qualified by its run's. An id that comes from a sum of several runs is qualified
/// already.
fn with_its_run(process: &str, run: &str) -> String {
    if process.contains('@') { process.to_owned() } else { format!("{process}@{run}") }
}

fn build_of(program: &Program) -> String {
    let id: Option<String> = program.build_id.as_ref().map(|id| id.chars().take(32).collect());
    id.map_or(program.full_name(), |id| format!("{} (build {id})", program.full_name()))
}

/// Gives one of the run's files too, for messages.
fn add_up(mut parts: Vec<Saved>) -> (PathBuf, Run) {
    let path = parts[0].path.clone();
    let series = parts.iter_mut().flat_map(|part| std::mem::take(&mut part.series)).collect();
    let cpus = parts.iter().filter_map(|part| files::cpus_beside(&part.path, &part.profile.run.id));
    let cpus = cpus.filter(|file| file.is_file()).collect();
    let mut profiles: Vec<Data> = parts.into_iter().map(|part| part.profile).collect();
    let profile = if profiles.len() == 1 { profiles.remove(0) } else { sum_of(profiles) };
    (path, Run { profile, series, cpus })
}

/// The sum, with a note on each way in which the parts are unlike.
fn sum_of(mut parts: Vec<Data>) -> Data {
    if parts.iter().any(|part| part.run.id != parts[0].run.id) {
        for run in parts.iter_mut().map(|part| &mut part.run) {
            run.processes.iter_mut().for_each(|process| *process = with_its_run(process, &run.id));
        }
    }
    let distinct = |of: fn(&Data) -> String| parts.iter().map(of).collect::<BTreeSet<_>>();
    let names = distinct(|part| part.program.name.clone());
    let modules = distinct(|part| part.program.full_name());
    let libraries: BTreeSet<String> =
        parts.iter().filter_map(|part| part.program.library.clone()).collect();
    let builds = distinct(|part| build_of(&part.program));
    let ids = distinct(|part| part.program.build_id.clone().unwrap_or_default());
    let models = distinct(|Data { machine, .. }| {
        machine.simulator.clone().or(machine.cpu_model.clone()).unwrap_or("unknown".into())
    });
    let scopes = parts.iter().flat_map(|part| &part.scopes);
    let measured: BTreeSet<(&str, &str)> =
        scopes.flat_map(|scope| scope.metrics.keys().map(|name| (&*scope.name, &**name))).collect();
    let measured: Vec<(String, String)> =
        measured.into_iter().map(|(scope, name)| (scope.into(), name.into())).collect();

    let (address_samples, mut notes) = lines::of_processes(&parts);
    let mut sum = Data { address_samples, ..merge(parts).unwrap_or_default() };
    if builds.len() > modules.len() {
        notes.push(format!("Different builds of one program are added up: {}.", listed(builds)));
    } else if names.len() > 1 {
        notes.push(format!("Different programs are added up: {}.", listed(names.clone())));
    }
    if names.len() > 1 {
        sum.program.name = counted(names.len() as u64, "program", "programs");
    }
    sum.program.library = (!libraries.is_empty()).then(|| listed(libraries));
    if ids.len() > 1 {
        sum.program.build_id = Some(ids.into_iter().collect::<Vec<_>>().join("+"));
    }
    if models.len() > 1 {
        notes.push(format!("Processes from different CPUs are added up: {}.", listed(models)));
    }
    let summed: HashMap<_, _> =
        sum.scopes.iter().map(|scope| (&scope.name, &scope.metrics)).collect();
    let lost = measured.into_iter().filter(|(scope, name)| !summed[scope].contains_key(name));
    let names = listed(lost.map(|(_, name)| name));
    if !names.is_empty() {
        notes.push(format!(
            "{names}: absent for scopes where only some of the processes counted it."
        ));
    }
    sum.notes.extend(notes);
    sum
}

fn check_not_mixed(all: &[Saved]) -> Result<(), Error> {
    let find = |is_simulated| all.iter().find(|saved| saved.profile.is_simulated() == is_simulated);
    let Some((simulated, real)) = find(true).zip(find(false)) else { return Ok(()) };
    Err(Error::BadInput(format!(
        "{} is simulated and {} is not, so their figures cannot go together. Give files of one kind",
        simulated.path.display(),
        real.path.display()
    )))
}

fn check_one_build(runs: &[(PathBuf, Run)]) -> Result<(), Error> {
    let mut builds = BTreeMap::new();
    for (path, Run { profile: Data { program, .. }, .. }) in runs {
        let described = || format!("{} in {}", build_of(program), path.display());
        builds.entry((&program.name, &program.build_id)).or_insert_with(described);
    }
    match builds.len() {
        0 => Err(Error::BadInput("the files hold no profile".to_owned())),
        1 => Ok(()),
        _ => Err(Error::BadInput(format!(
            "these runs are of different programs or builds: {}. Give the files of one build, choose \
             with --program NAME, add all up with --sum, or compare two with `perfscope diff`",
            listed(builds.into_values())
        ))),
    }
}
