//! Runs as each of the formats that people and their tools read.

pub mod csv;
pub mod folded;
pub mod html;
pub mod json;
pub mod pprof;
mod stacks;
pub mod summary;

use std::io::{self, Write};

use serde::Serialize;

use crate::exit::Outcome;

pub fn write_json(value: &impl Serialize, out: &mut dyn Write) -> Outcome {
    serde_json::to_writer(&mut *out, value).map_err(io::Error::from)?;
    Ok(writeln!(out)?)
}
