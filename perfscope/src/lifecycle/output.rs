//! Writing to stderr and to files, so that no failure reaches the program.

use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::system;
use crate::config::Output;
use crate::profile::{Data, Program, Run};
use crate::report::text::printable;

pub fn print(text: &str) {
    let _quiet = system::QuietWrites::begin();
    _ = system::write_to_stderr(text.as_bytes());
}

pub fn complain(lines: &[String]) {
    if !lines.is_empty() {
        print(
            &lines
                .iter()
                .map(|line| format!("perfscope: {}\n", printable(line)))
                .collect::<String>(),
        );
    }
}

/// The error is a line for the user.
pub fn save(data: &Data, out: &Output) -> Result<(), String> {
    let _quiet = system::QuietWrites::begin();
    let (Output::Folder(given) | Output::File(given)) = out;
    let wanted = match out {
        Output::Folder(folder) => {
            folder.join(format!("{}-{}.json", data.program.name, std::process::id()))
        }
        // Through a link, not over it.
        Output::File(file) => {
            file.canonicalize().ok().filter(|file| file.is_file()).unwrap_or_else(|| file.clone())
        }
    };
    let may_replace =
        |path: &Path| matches!(out, Output::File(_)) && is_from_earlier_run(path, data);
    match save_as(data, &wanted, may_replace) {
        Ok(path) if path != wanted && matches!(out, Output::File(_)) => Err(format!(
            "saved the profile as {}, since {} is not from an earlier run of this program",
            path.display(),
            given.display()
        )),
        Ok(_) => Ok(()),
        Err(error) => Err(format!("cannot save the profile to {}: {error}", given.display())),
    }
}

fn save_as(data: &Data, wanted: &Path, may_replace: impl Fn(&Path) -> bool) -> io::Result<PathBuf> {
    let folder = wanted.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let _reserved = system::StandardDescriptors::reserve();
    let draft = folder.join(format!(".perfscope-{:016x}.tmp", super::setup::random()));
    let saved = (|| {
        File::create_new(&draft)?.write_all(&serde_json::to_vec(data)?)?;
        // Other processes of this run may be choosing their names too.
        let _turn = system::lock_folder(folder);
        let stem = wanted.file_stem().unwrap_or_default().to_string_lossy();
        let is_free = |path: &Path| path.symlink_metadata().is_err();
        let mut path = wanted.to_owned();
        if !is_free(&path) && !may_replace(&path) {
            let mut beside = (2..).map(|number| folder.join(format!("{stem}-{number}.json")));
            path = beside.find(|path| is_free(path)).unwrap_or(path);
        }
        fs::rename(&draft, &path)?;
        Ok(path)
    })();
    saved.inspect_err(|_| _ = fs::remove_file(&draft))
}

fn is_from_earlier_run(path: &Path, ours: &Data) -> bool {
    #[derive(Deserialize)]
    struct Saved {
        #[serde(rename = "format")]
        _format: u32,
        run: Run,
        program: Program,
    }
    // Opening a pipe would block.
    let file = path.is_file().then(|| File::open(path).ok()).flatten();
    let saved =
        file.and_then(|file| serde_json::from_reader::<_, Saved>(BufReader::new(file)).ok());
    saved.is_some_and(|Saved { run, program, .. }| {
        let ended_ms = run.started_unix_ms.saturating_add(run.elapsed_ns / 1_000_000);
        program.name == ours.program.name
            && run.id != ours.run.id
            && ended_ms <= ours.run.started_unix_ms
    })
}
