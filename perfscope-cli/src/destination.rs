//! Where a report goes: to stdout, or to a file that appears whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use perfscope::__private::report::screen::Screen;

use crate::exit::{Error, Outcome};

#[derive(clap::Args)]
pub struct Destination {
    /// Write to this file. Its extension picks the format, unless --format does
    #[arg(short, long, value_name = "FILE", value_parser = crate::paths::any())]
    output: Option<PathBuf>,
}

impl Destination {
    pub fn path(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| *path != Path::new("-"))
    }

    pub fn screen(&self) -> Screen {
        if self.path().is_some() { Screen::PLAIN } else { Screen::of_stdout() }
    }

    /// The one that was asked for, or else the one that the file's extension names.
    pub fn format<F: ValueEnum + Default>(&self, asked: Option<F>) -> Result<F, Error> {
        let named = self.path().and_then(|path| Some((path, path.extension()?.to_string_lossy())));
        match (asked, named) {
            (None, Some((path, extension))) => F::from_str(&extension, true).map_err(|_| {
                Error::in_file(
                    path,
                    format!("no format here is named `{extension}`; give --format"),
                )
            }),
            (asked, _) => Ok(asked.unwrap_or_default()),
        }
    }

    /// Checks that the file can be written, before any work that a wrong path would waste.
    pub fn check(&self, inputs: &[PathBuf]) -> Outcome {
        let Some(path) = self.path() else { return Ok(()) };
        let same = |input: &PathBuf| input.canonicalize().is_ok_and(|input| input == target(path));
        if inputs.iter().any(same) {
            return Err(Error::in_file(path, "this is an input too; write to another file"));
        }
        if path.is_dir() {
            return Err(Error::in_file(path, "this is a folder; give a file's name"));
        }
        if !folder_of(path).is_dir() {
            return Err(Error::in_file(path, "there is no such folder"));
        }
        Ok(())
    }

    pub fn write(&self, fill: impl FnOnce(&mut dyn Write) -> Outcome) -> Outcome {
        let buffered = |sink: &mut dyn Write| -> Outcome {
            let mut sink = BufWriter::new(sink);
            fill(&mut sink)?;
            Ok(sink.flush()?)
        };
        let Some(path) = self.path() else {
            return match buffered(&mut io::stdout()) {
                Err(Error::Output(error)) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
                outcome => outcome,
            };
        };
        let to_file = || -> Outcome {
            // A device or a pipe, such as /dev/stdout, must not be replaced.
            if path.exists() && (!path.is_file() || path.starts_with("/dev")) {
                return buffered(&mut File::options().append(true).open(path)?);
            }
            let target = target(path);
            let create = |draft: &Path| File::create_new(draft);
            let mut draft = tempfile::Builder::new().make_in(folder_of(&target), create)?;
            buffered(&mut draft)?;
            draft.persist(&target).map_err(io::Error::from)?;
            Ok(())
        };
        to_file().map_err(|error| match error {
            Error::Output(cause) => Error::in_file(path, format!("cannot write it: {cause}")),
            other => other,
        })
    }
}

/// Resolves a symbolic link, so that we write to its target and do not replace the link.
fn target(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
