//! A process's saved profile and time series. Each appears whole, and overwrites nothing foreign.

use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::claim::{self, Holder};
use super::system;
use crate::config::Output;
use crate::profile::{
    Data, Interval, Origin, Program, Run, first_json_value, intervals_beside, to_json,
};

pub struct Files {
    out: Output,
    /// The name of the `.json` path, if another process of this run has that.
    beside: Option<String>,
    /// Chosen at the first save, and kept for the later ones.
    profile: Option<PathBuf>,
    /// The bytes of whole lines in the series.
    series_length: u64,
    /// Lines for the user.
    pub complaints: Vec<String>,
}

impl Files {
    pub fn new(out: Output) -> Self {
        Self { out, beside: None, profile: None, series_length: 0, complaints: Vec::new() }
    }

    /// The next interval will be the first in the file.
    pub fn restart_series(&mut self) {
        self.series_length = 0;
    }

    /// Whether the interval reached the file.
    pub fn save(&mut self, data: &mut Data, interval: Option<&Interval>) -> bool {
        let _quiet = system::QuietWrites::begin();
        let mut is_appended = false;
        if let Err(error) = self.try_save(data, interval, &mut is_appended) {
            let (Output::Folder(given) | Output::File(given)) = &self.out;
            self.complain(format!("cannot save the profile to {}: {error}", given.display()));
        }
        is_appended
    }

    /// After the last save.
    pub fn release(&self) {
        if let Output::File(path) = &self.out {
            claim::release(path);
        }
    }

    fn complain(&mut self, line: String) {
        if !self.complaints.contains(&line) {
            self.complaints.push(line);
        }
    }

    fn try_save(
        &mut self,
        data: &mut Data,
        interval: Option<&Interval>,
        is_appended: &mut bool,
    ) -> io::Result<()> {
        let wanted = self.profile.clone().unwrap_or_else(|| self.wanted(data));
        let folder = wanted.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let holder = match &self.out {
            Output::File(given) if self.profile.is_none() => claim::holder(given, &data.run.id),
            _ => None,
        };
        if self.profile.is_none() && self.is_second_in_run(&wanted, holder, data) {
            self.beside = wanted.file_name().map(|name| name.to_string_lossy().into_owned());
        }
        data.run.beside.clone_from(&self.beside);
        let draft = folder.join(format!(".perfscope-{:016x}.tmp", super::setup::random()));
        let saved = (|| {
            File::create_new(&draft)?.write_all(to_json(data)?.as_bytes())?;
            // Other processes of this run may be choosing their names too.
            let _turn = self.profile.is_none().then(|| system::lock_folder(folder));
            let path = self.profile.clone().unwrap_or_else(|| self.choose(&wanted, holder, data));
            // Append just before the rename, so that a killed process leaves the series and the
            // profile consistent.
            let appended = interval.map(|interval| self.append(&intervals_beside(&path), interval));
            *is_appended = matches!(appended, Some(Ok(())));
            fs::rename(&draft, self.profile.insert(path))?;
            appended.unwrap_or(Ok(()))
        })();
        saved.inspect_err(|_| _ = fs::remove_file(&draft))
    }

    fn wanted(&self, data: &Data) -> PathBuf {
        match &self.out {
            Output::Folder(folder) => {
                folder.join(format!("{}-{}.json", data.program.name, std::process::id()))
            }
            // Resolve a symbolic link, so that we write to its target and do not replace the link.
            Output::File(file) => file
                .canonicalize()
                .ok()
                .filter(|file| file.is_file())
                .unwrap_or_else(|| file.clone()),
        }
    }

    /// Whether a `.json` path is for another process of this run, or another copy of this library.
    fn is_second_in_run(&self, wanted: &Path, holder: Option<Holder>, data: &Data) -> bool {
        let has_same_run =
            || first_value(wanted).is_some_and(|saved: Saved| saved.run.id == data.run.id);
        matches!(self.out, Output::File(_)) && (holder == Some(Holder::ThisRun) || has_same_run())
    }

    fn choose(&mut self, wanted: &Path, holder: Option<Holder>, data: &Data) -> PathBuf {
        let is_free = |path: &Path| is_absent(path) && is_absent(&intervals_beside(path));
        let is_one_file = matches!(self.out, Output::File(_));
        let is_replaceable = || {
            let saved = from_earlier_run(wanted, data);
            is_one_file && saved.is_some_and(|saved| saved.program.name == data.program.name)
        };
        if holder.is_none() && self.beside.is_none() && (is_free(wanted) || is_replaceable()) {
            if is_one_file {
                _ = fs::remove_file(intervals_beside(wanted));
                remove_earlier_children(wanted, data);
            }
            return wanted.to_owned();
        }
        let mut beside = (2..).map(|number| numbered(wanted, number));
        let path = beside.find(|path| is_free(path)).unwrap_or_default();
        if is_one_file {
            let cause = match (&self.beside, holder) {
                (Some(_), _) => "is for the first profile of this run",
                (None, Some(_)) => "is in use by another run",
                (None, None) => "is not from an earlier run of this program",
            };
            let (path, wanted) = (path.display(), wanted.display());
            self.complain(format!("saved the profile as {path}, since {wanted} {cause}"));
        }
        path
    }

    fn append(&mut self, path: &Path, interval: &Interval) -> io::Result<()> {
        let line = (to_json(interval)? + "\n").into_bytes();
        let mut file = File::options().append(true).create(true).open(path)?;
        // It is shorter if someone has moved the old lines away.
        let length = file.metadata()?.len().min(self.series_length);
        file.set_len(length)?;
        file.write_all(&line).inspect_err(|_| _ = file.set_len(length))?;
        self.series_length = length + line.len() as u64;
        Ok(())
    }
}

fn is_absent(path: &Path) -> bool {
    path.symlink_metadata().is_err()
}

fn first_value<T: DeserializeOwned>(path: &Path) -> Option<T> {
    // Opening a pipe would block.
    let file = path.is_file().then(|| File::open(path).ok())??;
    first_json_value(BufReader::new(file))
}

#[derive(Deserialize)]
struct Saved {
    #[serde(rename = "format")]
    _format: u32,
    run: Run,
    program: Program,
}

/// The profile at `path`, if its run had ended before ours began, and any series beside it is its own.
fn from_earlier_run(path: &Path, ours: &Data) -> Option<Saved> {
    first_value(path).filter(|Saved { run, .. }| {
        let ended_ms = run.started_unix_ms.saturating_add(run.elapsed_ns / 1_000_000);
        let runs_on =
            run.ended_by == "interval" && run.pids.iter().copied().any(system::is_other_process);
        let series = intervals_beside(path);
        let owns_series = |line: Origin| line.run == run.id;
        run.id != ours.run.id
            && ended_ms <= ours.run.started_unix_ms
            && !runs_on
            && (is_absent(&series) || first_value(&series).is_some_and(owns_series))
    })
}

fn numbered(wanted: &Path, number: u32) -> PathBuf {
    let stem = wanted.file_stem().unwrap_or_default().to_string_lossy();
    wanted.with_file_name(format!("{stem}-{number}.json"))
}

/// Deletes the profiles that the earlier run's child processes saved beside `wanted`. A user's own
/// copy under such a name has no `beside` field, and is kept.
fn remove_earlier_children(wanted: &Path, ours: &Data) {
    let name = wanted.file_name().unwrap_or_default().to_string_lossy();
    let has_childs_name = |path: &PathBuf| {
        let number = || path.file_stem()?.to_str()?.rsplit_once('-')?.1.parse().ok();
        number().is_some_and(|number| *path == numbered(wanted, number))
    };
    let entries = wanted.parent().into_iter().flat_map(fs::read_dir).flatten().flatten();
    for path in entries.map(|entry| entry.path()).filter(has_childs_name) {
        if from_earlier_run(&path, ours)
            .is_some_and(|saved| saved.run.beside.as_deref() == Some(&name))
        {
            _ = fs::remove_file(intervals_beside(&path));
            _ = fs::remove_file(path);
        }
    }
}
