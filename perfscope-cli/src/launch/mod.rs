//! Runs the user's commands, with recording on or off.

mod folder;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "other.rs")]
mod system;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

pub use folder::Folder;
use indicatif::{ProgressBar, ProgressStyle};
use perfscope::__private::config::{EventChoice, Settings};
use perfscope::__private::events;
use perfscope::__private::machine::Machine;
use perfscope::__private::report::text::printable;
pub use system::interruption;

use crate::exit::{Error, Outcome};
use crate::output::tell;
use crate::trial::is_lacking;

/// Of a failing command's output, this much is shown, from its end.
const SHOWN_OUTPUT: u64 = 64 << 10;
/// For processes that outlive the command. A server that it started may never end.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Options {
    /// Runs to make first, and not count [default: 1]
    #[arg(short, long, value_name = "N")]
    pub warmup: Option<u32>,
    /// The events to count, as in PERFSCOPE_EVENTS
    #[arg(short, long, value_name = "EVENTS")]
    events: Option<String>,
    /// Pass the program's output on to stderr. Otherwise it is shown only if the program fails
    #[arg(long)]
    show_output: bool,
}

pub struct Program {
    arguments: Vec<OsString>,
    /// As a shell would take it.
    pub shown: String,
}

impl Program {
    pub fn from_words(words: &[OsString]) -> Self {
        let quoted: Vec<_> = words.iter().map(|word| quote(&word.to_string_lossy())).collect();
        Self { arguments: words.to_vec(), shown: quoted.join(" ") }
    }

    pub fn in_shell(line: &str) -> Self {
        let arguments = system::SHELL.into_iter().chain([line]).map(OsString::from).collect();
        Self { arguments, shown: line.to_owned() }
    }
}

/// One word for a shell.
pub fn quote(text: &str) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    quoter.quote(text).map_or_else(|_| text.to_owned(), Into::into)
}

/// What a whole command took, seen from outside.
#[derive(Clone, Copy)]
pub struct Usage {
    pub elapsed: Duration,
    pub cpu: Option<Duration>,
}

/// One run with recording on.
pub struct Recording<'a> {
    pub folder: &'a mut Folder,
    pub id: String,
    pub interval: Option<Duration>,
    /// Ctrl-C is how a service ends, so the run counts.
    pub may_be_interrupted: bool,
}

impl<'a> Recording<'a> {
    pub fn to(folder: &'a mut Folder) -> Self {
        Self {
            folder,
            id: format!("{:016x}", fastrand::u64(..)),
            interval: None,
            may_be_interrupted: false,
        }
    }
}

pub struct Launcher<'a> {
    options: &'a Options,
    progress: ProgressBar,
    /// So that each run does not repeat the last one's lines.
    told: BTreeSet<String>,
}

impl<'a> Launcher<'a> {
    pub fn new(options: &'a Options, launches: u64) -> Result<Self, Error> {
        options.events.as_deref().map_or(Ok(()), check_events)?;
        system::watch_for_interruption()?;
        if system::has_lost_variables() {
            tell(
                "this command has a capability, so any LD_PRELOAD, LD_LIBRARY_PATH or TMPDIR does not reach the program; give them as `env NAME=VALUE PROGRAM`",
            );
        }
        let progress =
            if options.show_output { ProgressBar::hidden() } else { ProgressBar::new(launches) };
        if let Ok(style) =
            ProgressStyle::with_template("{msg:8} {wide_bar} {pos}/{len}, {eta} left")
        {
            progress.set_style(style);
        }
        Ok(Self { options, progress, told: BTreeSet::new() })
    }

    /// With recording on, so that a program that saves no profile is found out at once.
    pub fn warm_up(&mut self, program: &Program, times: u32) -> Outcome {
        self.progress.set_message("warm-up");
        for _ in 0..times {
            self.launch(program, Some(Recording::to(&mut Folder::new(None)?)))?;
        }
        self.progress.set_message("running");
        Ok(())
    }

    pub fn launch(
        &mut self,
        program: &Program,
        recording: Option<Recording>,
    ) -> Result<Usage, Error> {
        interruption()?;
        self.progress.tick();
        let failure = |error| Error::BadInput(format!("cannot run `{}`: {error}", program.shown));
        let mut output = tempfile::tempfile().map_err(failure)?;
        let mut command = self.command(program, recording.as_ref(), &output).map_err(failure)?;
        let (start, cpu_before) = (Instant::now(), system::cpu_of_children());
        let (status, has_ended) = system::wait_for(&mut command, PATIENCE).map_err(failure)?;
        if !has_ended {
            self.tell_once(&format!(
                "`{}` left processes running, which are not waited for past {PATIENCE:?}",
                program.shown
            ));
        }
        let cpu = system::cpu_of_children().zip(cpu_before).map(|(after, before)| after - before);
        let usage = Usage { elapsed: start.elapsed(), cpu };
        self.progress.inc(1);

        let output = last_of(&mut output).map_err(failure)?;
        let ended = match interruption() {
            Err(_) if recording.as_ref().is_some_and(|run| run.may_be_interrupted) => Ok(()),
            Err(interrupted) => Err(interrupted),
            Ok(()) if status.success() => Ok(()),
            Ok(()) => Err(self.failed(program, status, &output)),
        };
        let Some(Recording { folder, id, .. }) = recording else { return ended.map(|()| usage) };
        let files = folder.files_of(&id)?;
        ended.inspect_err(|_| self.progress.suspend(|| folder.set_aside(&files)))?;
        self.pass_on_complaints(&output);
        if !folder.keep(files) {
            return Err(Error::BadInput(format!(
                "`{}` saved no profile. It must run a #[perfscope] function, be built without the \
                 feature `off`, and keep its environment",
                program.shown
            )));
        }
        Ok(usage)
    }

    fn command(
        &self,
        program: &Program,
        recording: Option<&Recording>,
        output: &File,
    ) -> io::Result<Command> {
        let mut command = Command::new(&program.arguments[0]);
        command.args(&program.arguments[1..]).stdin(Stdio::null());
        if self.options.show_output {
            command.stdout(io::stderr());
        } else {
            command.stdout(output.try_clone()?).stderr(output.try_clone()?);
        }
        let Some(Recording { folder, id, interval, .. }) = recording else {
            command.env("PERFSCOPE", "0");
            return Ok(command);
        };
        command.env("PERFSCOPE", "1").env("PERFSCOPE_TABLE", "0");
        command.env("PERFSCOPE_OUT", &folder.path).env("PERFSCOPE_RUN", id);
        command.envs(self.options.events.iter().map(|events| ("PERFSCOPE_EVENTS", events)));
        command.envs(
            interval.map(|length| ("PERFSCOPE_INTERVAL", format!("{}ns", length.as_nanos()))),
        );
        Ok(command)
    }

    fn failed(&self, program: &Program, status: ExitStatus, output: &str) -> Error {
        self.progress.finish_and_clear();
        for line in output.lines() {
            _ = writeln!(io::stderr(), "{}", printable(&line.replace('\t', "    ")));
        }
        let whence = if output.is_empty() { "" } else { "; its output is above" };
        Error::BadInput(format!("`{}` failed with {status}{whence}", program.shown))
    }

    /// Those about settings and files. The report itself tells of events.
    fn pass_on_complaints(&mut self, output: &str) {
        let lines = output.lines().filter_map(|line| line.strip_prefix("perfscope: "));
        for line in lines.filter(|line| line.starts_with("PERFSCOPE") || line.starts_with("cannot"))
        {
            self.tell_once(line);
        }
    }

    fn tell_once(&mut self, line: &str) {
        if self.told.insert(line.to_owned()) {
            self.progress.suspend(|| tell(line));
        }
    }
}

impl Drop for Launcher<'_> {
    fn drop(&mut self) {
        self.progress.finish_and_clear();
    }
}

fn last_of(output: &mut File) -> io::Result<String> {
    let start = output.metadata()?.len().saturating_sub(SHOWN_OUTPUT);
    output.seek(SeekFrom::Start(start))?;
    let mut bytes = if start > 0 { b"[...]".to_vec() } else { Vec::new() };
    output.take(SHOWN_OUTPUT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// A mistyped name should not cost twenty runs. An event that this machine lacks is no mistake.
fn check_events(list: &str) -> Outcome {
    let setting = [("PERFSCOPE_EVENTS".into(), list.into())];
    let EventChoice::List(list) = Settings::from_vars(setting.into_iter()).events else {
        return Ok(());
    };
    let machine = Machine::this();
    let refusals = events::resolve(&list, &machine).events.into_iter().filter_map(|event| {
        let reason = event.counting.err()?;
        (!is_lacking(&event.name, &event.requested, &reason, &machine))
            .then(|| format!("{}: {reason}", event.requested))
    });
    let refusals: Vec<String> = refusals.collect();
    if refusals.is_empty() { Ok(()) } else { Err(Error::Refused(refusals)) }
}
