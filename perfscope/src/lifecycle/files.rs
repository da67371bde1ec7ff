//! A process's saved profile and time series. Each appears whole, and overwrites nothing foreign.

use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::system;
use crate::config::Output;
use crate::profile::{
    Data, Interval, Origin, Program, Run, first_json_value, intervals_beside, to_json,
};

pub struct Files {
    out: Output,
    /// Chosen at the first save, and kept for the later ones.
    profile: Option<PathBuf>,
    /// The bytes of whole lines in the series.
    series_length: u64,
    /// Lines for the user.
    pub complaints: Vec<String>,
}

impl Files {
    pub fn new(out: Output) -> Self {
        Self { out, profile: None, series_length: 0, complaints: Vec::new() }
    }

    /// The next interval will be the first in the file.
    pub fn restart_series(&mut self) {
        self.series_length = 0;
    }

    /// Whether the interval reached the file.
    pub fn save(&mut self, data: &Data, interval: Option<&Interval>) -> bool {
        let _quiet = system::QuietWrites::begin();
        let _reserved = system::StandardDescriptors::reserve();
        let mut is_appended = false;
        if let Err(error) = self.try_save(data, interval, &mut is_appended) {
            let (Output::Folder(given) | Output::File(given)) = &self.out;
            self.complain(format!("cannot save the profile to {}: {error}", given.display()));
        }
        is_appended
    }

    fn complain(&mut self, line: String) {
        if !self.complaints.contains(&line) {
            self.complaints.push(line);
        }
    }

    fn try_save(
        &mut self,
        data: &Data,
        interval: Option<&Interval>,
        is_appended: &mut bool,
    ) -> io::Result<()> {
        let wanted = self.profile.clone().unwrap_or_else(|| self.wanted(data));
        let folder = wanted.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let draft = folder.join(format!(".perfscope-{:016x}.tmp", super::setup::random()));
        let saved = (|| {
            File::create_new(&draft)?.write_all(to_json(data)?.as_bytes())?;
            // Other processes of this run may be choosing their names too.
            let _turn = self.profile.is_none().then(|| system::lock_folder(folder));
            let path = self.profile.clone().unwrap_or_else(|| self.choose(&wanted, data));
            // Just before the rename, so that a kill leaves the two in step.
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
            // Through a link, not over it.
            Output::File(file) => file
                .canonicalize()
                .ok()
                .filter(|file| file.is_file())
                .unwrap_or_else(|| file.clone()),
        }
    }

    fn choose(&mut self, wanted: &Path, data: &Data) -> PathBuf {
        let is_free = |path: &Path| is_absent(path) && is_absent(&intervals_beside(path));
        let is_one_file = matches!(self.out, Output::File(_));
        if is_free(wanted) {
            return wanted.to_owned();
        }
        if is_one_file && is_from_earlier_run(wanted, data) {
            _ = fs::remove_file(intervals_beside(wanted));
            return wanted.to_owned();
        }
        let stem = wanted.file_stem().unwrap_or_default().to_string_lossy();
        let mut beside = (2..).map(|number| wanted.with_file_name(format!("{stem}-{number}.json")));
        let path = beside.find(|path| is_free(path)).unwrap_or_default();
        if is_one_file {
            self.complain(format!(
                "saved the profile as {}, since {} is not from an earlier run of this program",
                path.display(),
                wanted.display()
            ));
        }
        path
    }

    /// The file is opened each time, as a program may close descriptors that it does not know.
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

/// Whether the profile at `path`, and any series beside it, may be replaced.
fn is_from_earlier_run(path: &Path, ours: &Data) -> bool {
    #[derive(Deserialize)]
    struct Saved {
        #[serde(rename = "format")]
        _format: u32,
        run: Run,
        program: Program,
    }
    let Some(Saved { run, program, .. }) = first_value(path) else { return false };
    let ended_ms = run.started_unix_ms.saturating_add(run.elapsed_ns / 1_000_000);
    let runs_on =
        run.ended_by == "interval" && run.pids.iter().copied().any(system::is_other_process);
    let series = intervals_beside(path);
    let owns_series = |line: Origin| line.run == run.id;
    program.name == ours.program.name
        && run.id != ours.run.id
        && ended_ms <= ours.run.started_unix_ms
        && !runs_on
        && (is_absent(&series) || first_value(&series).is_some_and(owns_series))
}
