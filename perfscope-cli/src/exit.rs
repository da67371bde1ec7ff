//! How a subcommand ends.

use std::io;
use std::process::ExitCode;

use crate::output::tell;

pub type Outcome = Result<(), Error>;

#[derive(Debug)]
pub enum Error {
    /// Status 1: an event was refused, or a rule broken. A line for each.
    Refused(Vec<String>),
    /// Status 2: a wrong call or bad input.
    BadInput(String),
    /// Status 2. Only for stdout: an error in a file should be `BadInput`, with the path.
    Output(io::Error),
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
    };
    lines.iter().for_each(|line| tell(line));
    ExitCode::from(status)
}
