//! A command to run.

use std::ffi::OsString;

use super::system;
use crate::shell::quote;

pub struct Program {
    pub(super) arguments: Vec<OsString>,
    /// As a shell would take it.
    pub shown: String,
    /// What runs before each of its runs.
    pub(super) preparation: Option<Box<Self>>,
}

impl Program {
    pub fn from_words(words: &[OsString]) -> Self {
        let quoted: Vec<_> = words.iter().map(|word| quote(&word.to_string_lossy())).collect();
        Self { arguments: words.to_vec(), shown: quoted.join(" "), preparation: None }
    }

    pub fn in_shell(line: &str) -> Self {
        let arguments = system::SHELL.into_iter().chain([line]).map(OsString::from).collect();
        Self { arguments, shown: line.to_owned(), preparation: None }
    }
}
