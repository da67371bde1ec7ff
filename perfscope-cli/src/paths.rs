//! Parsers for the paths in options. A shell leaves the `~` in `--output=~/p` as it is.

use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, TypedValueParser};
use perfscope::__private::config::{expand_home, names_a_report};

pub fn any() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| expand_home(&path))
}

/// A folder for profiles, which is made if it is missing.
pub fn folder() -> impl TypedValueParser<Value = PathBuf> {
    any().try_map(|path| match path == Path::new("-") || names_a_report(&path) {
        true => Err("this takes a folder for the profiles; `perfscope report FOLDER -o FILE` then writes a report"),
        false => Ok(path),
    })
}
