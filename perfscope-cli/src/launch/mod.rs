//! Runs the user's commands, with recording on or off.

mod folder;
mod input;
mod options;
mod program;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "other.rs")]
mod system;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

pub use folder::Folder;
use folder::is_profile;
use indicatif::{ProgressBar, ProgressStyle};
use input::Input;
pub use options::{Options, length_of_time};
use options::{check_events, check_sampled_event};
use perfscope::__private::report::text::printable;
pub use program::Program;
pub use system::interruption;

use crate::exit::{Error, Outcome};
use crate::lines::Symbolizer;
use crate::output::tell;
use crate::simulation::Simulator;

/// Of a failing command's output, this much is shown, from its end.
const SHOWN_OUTPUT: u64 = 64 << 10;
/// For processes that outlive the command. A server that it started may never end.
const PATIENCE: Duration = Duration::from_secs(5);

/// What a whole command took, seen from outside.
#[derive(Clone, Copy)]
pub struct Usage {
    pub elapsed: Duration,
    pub cpu: Option<Duration>,
}

/// How a command ended.
struct Ending {
    status: ExitStatus,
    has_timed_out: bool,
    has_left_processes: bool,
}

/// One run with recording on.
pub struct Recording<'a> {
    pub folder: &'a mut Folder,
    pub id: String,
    pub interval: Option<Duration>,
    /// Of the hardware events, only these are counted.
    pub subset: Option<&'a [String]>,
    /// The run still counts if Ctrl-C ends it, since that is how a service is stopped.
    pub may_be_interrupted: bool,
}

impl<'a> Recording<'a> {
    pub fn to(folder: &'a mut Folder) -> Self {
        Self {
            folder,
            id: format!("{:016x}", fastrand::u64(..)),
            interval: None,
            subset: None,
            may_be_interrupted: false,
        }
    }
}

pub struct Launcher<'a> {
    options: &'a Options,
    input: Input,
    simulator: Option<Simulator>,
    symbolizer: Symbolizer,
    progress: ProgressBar,
    /// So that each run does not repeat the last one's lines.
    told: BTreeSet<String>,
}

impl<'a> Launcher<'a> {
    pub fn new(options: &'a Options, launches: u64) -> Result<Self, Error> {
        let events = options.events.as_deref();
        let simulator = options.simulate.then(|| Simulator::new(events)).transpose()?;
        events.filter(|_| simulator.is_none()).map_or(Ok(()), check_events)?;
        options.lines.as_deref().map_or(Ok(()), check_sampled_event)?;
        let input = Input::new(options.input.as_deref())?;
        system::watch_for_interruption()?;
        if system::has_lost_variables() {
            tell(
                "this command has a capability, so any LD_PRELOAD, LD_LIBRARY_PATH or TMPDIR does not reach the program; give them as `env NAME=VALUE PROGRAM`",
            );
        }
        let progress =
            if options.show_output { ProgressBar::hidden() } else { ProgressBar::new(launches) };
        // One simulated run can take minutes, so there the bar must move while it lasts.
        let template = match simulator {
            Some(_) => "{spinner} {elapsed}, {pos} of {len} runs done",
            None => "{msg:8} {wide_bar} {pos}/{len}, {eta} left",
        };
        if let Ok(style) = ProgressStyle::with_template(template) {
            progress.set_style(style);
        }
        if simulator.is_some() {
            progress.enable_steady_tick(Duration::from_millis(200));
        }
        Ok(Self {
            options,
            input,
            simulator,
            symbolizer: Symbolizer::default(),
            progress,
            told: BTreeSet::new(),
        })
    }

    /// Lengthens the progress bar, for more launches than were planned.
    pub fn expect_more(&self, launches: u64) {
        self.progress.inc_length(launches);
    }

    /// With recording on, so that a program that saves no profile is found out at once.
    pub fn warm_up(&mut self, program: &Program, times: u32) -> Outcome {
        self.progress.set_message("warm-up");
        for _ in 0..times {
            self.prepare(program)?;
            self.launch(program, Some(Recording::to(&mut Folder::new(None)?)))?;
        }
        self.progress.set_message("running");
        Ok(())
    }

    /// Before each launch, and outside whatever measures it.
    pub fn prepare(&mut self, program: &Program) -> Outcome {
        let Some(program) = &program.preparation else { return Ok(()) };
        interruption()?;
        let failure = |error| cannot_run(program, &error);
        let mut output = tempfile::tempfile().map_err(failure)?;
        let mut command = self.command(program, None, &output).map_err(failure)?;
        // What it leaves running, such as a server, is there for the run.
        let ending =
            system::wait_for(command.stdin(Stdio::null()), self.options.timeout, Duration::ZERO);
        let ending = ending.map_err(failure)?;
        interruption()?;
        self.check(program, &ending, &last_of(&mut output).map_err(failure)?)
    }

    pub fn launch(
        &mut self,
        program: &Program,
        recording: Option<Recording>,
    ) -> Result<Usage, Error> {
        interruption()?;
        self.progress.tick();
        if self.simulator.is_some() {
            self.tell_once(&format!(
                "simulating `{}`, which takes about 100 times its usual CPU time",
                program.shown
            ));
        }
        let failure = |error| cannot_run(program, &error);
        let mut output = tempfile::tempfile().map_err(failure)?;
        let mut command = self.command(program, recording.as_ref(), &output).map_err(failure)?;
        command.stdin(self.input.for_next_run().map_err(failure)?);
        let (start, cpu_before) = (Instant::now(), system::cpu_of_children());
        let ending =
            system::wait_for(&mut command, self.options.timeout, PATIENCE).map_err(failure)?;
        if ending.has_left_processes && !ending.has_timed_out {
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
            Ok(()) => self.input.check().and_then(|()| self.check(program, &ending, &output)),
        };
        let Some(Recording { folder, id, .. }) = recording else { return ended.map(|()| usage) };
        let files = folder.files_of(&id)?;
        // At once, as the next run's command may build another binary at the same path.
        for file in files.iter().filter(|file| is_profile(file)) {
            if let Err(error) = self.symbolizer.add_names_to_file(file) {
                self.tell_once(&format!(
                    "cannot store the names of functions in {}: {error}",
                    file.display()
                ));
            }
        }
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
        command.args(&program.arguments[1..]);
        if let Some(simulator) = self.simulator.as_ref().filter(|_| recording.is_some()) {
            command = simulator.command(&program.arguments);
        }
        if self.options.show_output {
            command.stdout(io::stderr());
        } else {
            command.stdout(output.try_clone()?).stderr(output.try_clone()?);
        }
        let Some(Recording { folder, id, interval, subset, .. }) = recording else {
            command.env("PERFSCOPE", "0");
            return Ok(command);
        };
        command.env("PERFSCOPE", "1").env("PERFSCOPE_TABLE", "0");
        command.env("PERFSCOPE_OUT", &folder.path).env("PERFSCOPE_RUN", id);
        command.envs(self.options.events.iter().map(|events| ("PERFSCOPE_EVENTS", events)));
        command.envs(self.options.lines.iter().map(|event| ("PERFSCOPE_LINES", event)));
        command.envs(subset.map(|names| ("PERFSCOPE_SUBSET", names.join(" "))));
        command.envs(
            interval.map(|length| ("PERFSCOPE_INTERVAL", format!("{}ns", length.as_nanos()))),
        );
        Ok(command)
    }

    /// Shows the output of a command that has failed.
    fn check(&self, program: &Program, ending: &Ending, output: &str) -> Outcome {
        let from_valgrind = self.simulator.as_ref().and_then(Simulator::take_complaint);
        let fault = match self.options.timeout.filter(|_| ending.has_timed_out) {
            Some(limit) => format!("was ended, as it ran past the timeout of {limit:?}"),
            // Even after a zero status Valgrind may have killed one process of a pipeline, and the
            // others then ran on truncated input.
            None if ending.status.success() => match from_valgrind {
                Some(cause) => format!("did not run whole: {cause}"),
                None => return Ok(()),
            },
            None => {
                let cause = from_valgrind.map(|cause| format!(": {cause}")).unwrap_or_default();
                format!("failed with {}{cause}", ending.status)
            }
        };
        self.progress.finish_and_clear();
        for line in output.lines() {
            _ = writeln!(io::stderr(), "{}", printable(&line.replace('\t', "    ")));
        }
        let whence = if output.is_empty() { "" } else { "; its output is above" };
        Err(Error::BadInput(format!("`{}` {fault}{whence}", program.shown)))
    }

    /// Repeats the program's lines about settings and files. Refused events are left out, because
    /// the report lists them.
    fn pass_on_complaints(&mut self, output: &str) {
        let lines = output.lines().filter_map(|line| line.strip_prefix("perfscope: "));
        for line in lines.filter(|line| line.starts_with("PERFSCOPE") || line.starts_with("cannot"))
        {
            self.tell_once(line);
        }
    }

    pub fn tell_once(&mut self, line: &str) {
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

fn cannot_run(program: &Program, error: &io::Error) -> Error {
    Error::BadInput(format!("cannot run `{}`: {error}", program.shown))
}

fn last_of(output: &mut File) -> io::Result<String> {
    let start = output.metadata()?.len().saturating_sub(SHOWN_OUTPUT);
    output.seek(SeekFrom::Start(start))?;
    let mut bytes = if start > 0 { b"[...]".to_vec() } else { Vec::new() };
    output.take(SHOWN_OUTPUT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
