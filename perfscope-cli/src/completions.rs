//! `perfscope completions`

use std::io::Write;

use clap_complete::Shell;

use crate::exit::Outcome;
use crate::output::Stdout;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(perfscope completions bash)")]
pub struct Args {
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: &Args, mut command: clap::Command, out: &mut Stdout) -> Outcome {
    // Through a buffer, since `generate` panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "perfscope", &mut script);
    Ok(out.write_all(&script)?)
}
