//! How a subcommand ends.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::process::ExitCode;

use crate::output::tell;

pub type Outcome = Result<(), Error>;

#[derive(Debug)]
pub enum Error {
    /// Status 1: an event was refused, a rule broken, or a check failed. A line for each.
    Refused(Vec<String>),
    /// Status 2: a wrong call or bad input.
    BadInput(String),
    /// Status 2. Only for stdout: an error in a file should be `BadInput`, with the path.
    Output(io::Error),
    /// Status 128 and this signal's number, as a shell would give.
    #[cfg_attr(not(unix), expect(dead_code))]
    Interrupted(u8),
}

impl Error {
    pub fn in_file(path: &Path, cause: impl Display) -> Self {
        Self::BadInput(format!("{}: {cause}", path.display()))
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

pub fn status(outcome: Outcome) -> ExitCode {
    let (lines, status) = match outcome {
        Ok(()) => (Vec::new(), 0),
        Err(Error::Refused(lines)) => (lines, 1),
        Err(Error::BadInput(line)) => (vec![line], 2),
        Err(Error::Output(error)) => (vec![format!("cannot write the output: {error}")], 2),
        Err(Error::Interrupted(signal)) => (vec!["interrupted".to_owned()], 128 + signal),
    };
    lines.iter().for_each(|line| tell(line));
    ExitCode::from(status)
}
