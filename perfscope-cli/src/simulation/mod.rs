//! `--simulate`: runs the user's commands under Valgrind's Callgrind.

mod events;
mod probe;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use events::Events;
use perfscope::__private::config::Simulation;
use perfscope::__private::valgrind;
pub use probe::serve;
use tempfile::TempDir;

use crate::exit::Error;

const VALGRIND: &str = "valgrind";
/// Size, associativity and line size. Left alone, Valgrind would copy the host's caches.
const CACHES: [&str; 3] = ["--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"];
const CACHES_IN_WORDS: &str = "32 KiB first-level caches and an 8 MiB last level";
/// These run natively, with all that they start. Cargo and nextest then start the user's binaries
/// through a target runner, which is Valgrind again.
const COMPILERS: [&str; 11] = [
    "cargo",
    "cargo-nextest",
    "rustup",
    "rustc",
    "rustdoc",
    "cc",
    "c++",
    "gcc",
    "g++",
    "clang",
    "clang++",
];
const MOST_LOG_LINES: usize = 3;

pub struct Simulator {
    options: Vec<String>,
    simulation: Simulation,
    /// Valgrind writes a file here for each process, so that the program's stderr stays its own.
    logs: TempDir,
}

impl Simulator {
    /// Tries Valgrind out. `events` is the value of `-e`.
    pub fn new(events: Option<&str>) -> Result<Self, Error> {
        let events = Events::parse(events)?;
        let version = version().map_err(Error::BadInput)?;
        // Cargo splits a runner at spaces, and Valgrind expands `%` in a path.
        let is_plain =
            |path: &Path| path.to_str().is_some_and(|path| !path.contains([' ', '\t', '%']));
        let parent = Some(std::env::temp_dir()).filter(|path| path.is_absolute() && is_plain(path));
        let parent = parent.unwrap_or("/tmp".into());
        let logs = TempDir::with_prefix_in("perfscope-valgrind-", &parent)
            .map_err(|error| Error::in_file(&parent, error))?;
        let caches =
            if events.needs_caches() { format!(", with {CACHES_IN_WORDS}") } else { String::new() };
        let machine = format!("Valgrind {version} on {}{caches}", std::env::consts::ARCH);
        let mut simulator = Self {
            options: options(&events, logs.path()),
            simulation: Simulation { address: 0, events: events.words(), machine },
            logs,
        };
        simulator.simulation.address = simulator.probe(&events).map_err(|cause| {
            Error::BadInput(format!(
                "cannot simulate with Valgrind {version}: {cause}. Versions 3.19 and 3.27 are known to work"
            ))
        })?;
        Ok(simulator)
    }

    fn probe(&self, events: &Events) -> Result<usize, String> {
        let this = std::env::current_exe().map_err(|error| error.to_string())?;
        let mut child = Command::new(VALGRIND);
        child
            .args(&self.options)
            .arg(this)
            .arg(probe::FLAG)
            .arg(self.logs.path())
            .args(events.array());
        let output = child.stdin(Stdio::null()).output().map_err(|error| error.to_string())?;
        let logged = self.take_complaint();
        let [answer, errors] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        if !output.status.success() {
            let said = errors.lines().next().map(str::to_owned).or(logged);
            return Err(said.unwrap_or_else(|| format!("it failed with {}", output.status)));
        }
        answer.trim().parse().map_err(|_| answer.trim().to_owned())
    }

    /// The command that runs `words` under Valgrind, with all its child processes except compilers.
    pub fn command(&self, words: &[OsString]) -> Command {
        let name = Path::new(&words[0]).file_name().unwrap_or_default();
        let is_compiler = COMPILERS.iter().any(|compiler| name == *compiler);
        let mut command = Command::new(if is_compiler { &*words[0] } else { VALGRIND.as_ref() });
        if is_compiler {
            command.args(&words[1..]);
        } else {
            command.args(&self.options).arg("--").args(words);
        }
        let arch = std::env::consts::ARCH.to_uppercase();
        for libc in ["GNU", "MUSL"] {
            let runner = format!("{VALGRIND} {}", self.options.join(" "));
            command.env(format!("CARGO_TARGET_{arch}_UNKNOWN_LINUX_{libc}_RUNNER"), runner);
        }
        command.env("PERFSCOPE_SIMULATE", self.simulation.to_string());
        command.env_remove("PERFSCOPE_SUBSET");
        command
    }

    /// Why Valgrind gave up on a process since the last call, if it did. It empties the logs.
    pub fn take_complaint(&self) -> Option<String> {
        let files = std::fs::read_dir(self.logs.path()).ok()?.flatten().map(|file| file.path());
        let take = |path| {
            let log = std::fs::read(&path).unwrap_or_default();
            _ = std::fs::remove_file(&path);
            complaint_in(&String::from_utf8_lossy(&log))
        };
        files.filter_map(take).min()
    }
}

/// Valgrind's, or why there is none.
pub fn version() -> Result<String, String> {
    if !valgrind::IS_SUPPORTED {
        return Err("--simulate needs Linux on x86-64 or aarch64".to_owned());
    }
    let output = Command::new(VALGRIND).args(["--command-line-only=yes", "--version"]).output();
    let output = output.map_err(|error| match error.kind() {
        ErrorKind::NotFound => "--simulate needs Valgrind; install it with `sudo apt-get install \
            valgrind`, `sudo dnf install valgrind` or `conda install -c conda-forge valgrind`"
            .to_owned(),
        _ => format!("cannot run {VALGRIND}: {error}"),
    })?;
    Ok(String::from_utf8_lossy(&output.stdout).trim().trim_start_matches("valgrind-").to_owned())
}

fn options(events: &Events, logs: &Path) -> Vec<String> {
    let fixed = [
        "--tool=callgrind",
        // Otherwise a `.valgrindrc` could change the simulated machine.
        "--command-line-only=yes",
        "--quiet",
        "--sigill-diagnostics=yes",
        "--vgdb=no",
        // The library starts the simulation at its first scope.
        "--instr-atstart=no",
        "--separate-threads=yes",
        // With Valgrind's usual lock, a thread that spins can starve the others.
        "--fair-sched=try",
        "--trace-children=yes",
        // Without this, Callgrind adds each thread's number to the name below.
        "--combine-dumps=yes",
        "--callgrind-out-file=/dev/null",
    ];
    let yes = |is_on| if is_on { "yes" } else { "no" };
    let skipped = COMPILERS.map(|name| format!("*/{name}")).join(",");
    let caches = CACHES.into_iter().filter(|_| events.needs_caches());
    let mut options: Vec<String> = fixed.into_iter().chain(caches).map(str::to_owned).collect();
    options.extend([
        format!("--cache-sim={}", yes(events.needs_caches())),
        format!("--branch-sim={}", yes(events.needs_branches())),
        format!("--trace-children-skip={skipped}"),
        format!("--log-file={}/%p", logs.display()),
    ]);
    options
}

fn complaint_in(log: &str) -> Option<String> {
    // A program may try an instruction on purpose, and catch the signal.
    let was_killed = log.contains("default action of signal 4");
    if let Some((_, rest)) = log.rsplit_once("unhandled instruction").filter(|_| was_killed) {
        let bytes = rest.lines().next().unwrap_or_default().trim_start_matches(" bytes:").trim();
        let kind =
            if bytes.starts_with("0x62 ") { "an AVX-512 instruction" } else { "an instruction" };
        return Some(format!(
            "a process has {kind} that Valgrind lacks ({bytes}); build it without `-C target-cpu=native` \
             or such features, as with `-C target-cpu=x86-64-v3`"
        ));
    }
    // Valgrind begins a fatal error's lines with its name, after the process id or in place of it.
    let fatal = log.lines().filter_map(|line| {
        let (_, said) = line.split_once("valgrind: ").or_else(|| line.split_once("Valgrind: "))?;
        Some(said.trim())
    });
    let fatal: Vec<&str> = fatal.take(MOST_LOG_LINES).collect();
    (!fatal.is_empty()).then(|| format!("Valgrind gave up: {}", fatal.join(" ")))
}
