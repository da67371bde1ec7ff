//! The folder in which one program's runs save their profiles.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use perfscope::__private::profile::{INTERVALS_SUFFIX, Run, intervals_beside};
use serde::Deserialize;
use tempfile::TempDir;

use crate::exit::Error;
use crate::output::tell;
use crate::saved::{self, Choice, FAILED_RUNS, Runs};

pub struct Folder {
    pub path: PathBuf,
    /// What was there before, or came from runs that have ended.
    known: BTreeSet<PathBuf>,
    ours: Vec<PathBuf>,
    temporary: Option<TempDir>,
}

impl Folder {
    /// A temporary one, unless the user wants the profiles kept.
    pub fn new(kept: Option<&Path>) -> Result<Self, Error> {
        let temporary = kept.is_none().then(TempDir::new).transpose();
        let temporary = temporary.map_err(|error| Error::in_file(&std::env::temp_dir(), error))?;
        let path = kept.or(temporary.as_ref().map(TempDir::path)).unwrap_or(Path::new("."));
        let prepare = || {
            fs::create_dir_all(path)?;
            tempfile::tempfile_in(path)?;
            // The trailing slash keeps a name that ends in `.json` a folder.
            std::path::absolute(path.join(""))
        };
        let unusable = |error| Error::in_file(path, format!("cannot save profiles there: {error}"));
        let path = prepare().map_err(unusable)?;
        let mut folder = Self { path, known: BTreeSet::new(), ours: Vec::new(), temporary };
        if folder.new_files()?.iter().any(|file| is_profile(file)) {
            tell(&format!(
                "{} holds earlier profiles, which stay and are not counted now",
                folder.path.display()
            ));
        }
        Ok(folder)
    }

    /// What run `id` has saved. The program, and other runs, may write to this folder too.
    pub(super) fn files_of(&mut self, id: &str) -> Result<Vec<PathBuf>, Error> {
        #[derive(Deserialize)]
        struct Saved {
            run: Run,
        }
        let is_of_run = |path: &PathBuf| {
            let read =
                || serde_json::from_reader(io::BufReader::new(fs::File::open(path).ok()?)).ok();
            is_profile(path) && read().is_some_and(|saved: Saved| saved.run.id == id)
        };
        let mut files: Vec<PathBuf> = self.new_files()?.into_iter().filter(is_of_run).collect();
        let mut series: Vec<PathBuf> =
            files.iter().map(|profile| intervals_beside(profile)).collect();
        series.push(saved::cpus_in(&self.path, id));
        files.extend(series.into_iter().filter(|path| path.is_file()));
        Ok(files)
    }

    fn new_files(&mut self) -> Result<Vec<PathBuf>, Error> {
        let entries = fs::read_dir(&self.path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let paths = entries
            .map_err(|error| Error::in_file(&self.path, error))?
            .into_iter()
            .map(|e| e.path());
        Ok(paths.filter(|path| path.is_file() && self.known.insert(path.clone())).collect())
    }

    /// Moves a failed run's files to a subfolder. They must not enter the results, but may hold
    /// hours of data.
    pub(super) fn set_aside(&mut self, files: &[PathBuf]) {
        let aside = self.path.join(FAILED_RUNS);
        for (file, name) in files.iter().filter_map(|file| Some((file, file.file_name()?))) {
            let to = aside.join(name);
            if !to.exists() {
                _ = fs::create_dir_all(&aside).and_then(|()| fs::rename(file, to));
            }
        }
        if files.iter().any(|file| file.to_string_lossy().ends_with(INTERVALS_SUFFIX)) {
            _ = self.temporary.take().map(TempDir::keep);
        }
        if !files.is_empty() && self.temporary.is_none() {
            tell(&format!("what the unfinished run saved is in {}", aside.display()));
        }
    }

    /// Adds a run's profiles to the results, and returns whether there were any.
    pub(super) fn keep(&mut self, mut files: Vec<PathBuf>) -> bool {
        files.retain(|file| is_profile(file));
        let has_profile = !files.is_empty();
        self.ours.append(&mut files);
        has_profile
    }

    pub fn is_empty(&self) -> bool {
        self.ours.is_empty()
    }

    pub fn runs(&self, choice: &Choice) -> Result<Runs, Error> {
        Runs::load(&saved::find(&self.ours)?, choice)
    }
}

pub(super) fn is_profile(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "json")
}
