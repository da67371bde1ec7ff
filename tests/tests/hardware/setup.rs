//! How counters are read and by whom, and what this machine allows of that.

use std::process::Command;
use std::{fmt, fs};

use perf_event::events::Hardware;
use perfscope_tests::{Child, Outcome, is_root};

use perfscope_tests::spin;

const PARANOID: &str = "/proc/sys/kernel/perf_event_paranoid";
const USER_ACCESS: &str = "/proc/sys/kernel/perf_user_access";

#[derive(Clone, Copy)]
pub struct Setup {
    /// Only in the VM may we force one. Elsewhere perfscope takes the faster.
    read_path: Option<&'static str>,
    as_root: bool,
}

impl Setup {
    pub fn all() -> Vec<Self> {
        let paths: &[_] = if vm().is_ok() { &[Some("read"), Some("mrs")] } else { &[None] };
        let users = |&read_path| [true, false].map(|as_root| Self { read_path, as_root });
        paths.iter().flat_map(users).collect()
    }

    pub fn is_possible(self) -> Result<(), String> {
        // The VM is there to run these tests, so a broken PMU in it must fail them.
        if vm().is_ok() {
            return Ok(());
        }
        count_instructions()
            .map_err(|error| format!("no usable PMU ({error}); see tools/pmu-vm"))?;
        if self.as_root {
            return root();
        }
        match fs::read_to_string(PARANOID).unwrap().trim().parse().unwrap() {
            3.. if is_root() => Err("kernel.perf_event_paranoid shuts out ordinary users".into()),
            i32::MIN.. => Ok(()),
        }
    }

    /// Call it while no counter is open: taking user access away then kills a reader.
    pub fn child(self, scenario: &str) -> Child {
        if let Some(path) = self.read_path {
            set_in_vm(USER_ACCESS, u8::from(path == "mrs"));
            set_paranoid(2);
        }
        let child = Child::scenario(scenario);
        if self.as_root { child } else { child.ordinary_user() }
    }

    /// Runs it with recording on, and checks that counters were read as the test's name says.
    #[track_caller]
    pub fn profile(self, child: Child) -> Outcome {
        let outcome = child.profiled().run().succeeded();
        let used = outcome.profile().run.read_path.as_str();
        match self.read_path {
            Some(forced) => assert_eq!(used, forced, "{outcome}"),
            None => assert!(["read", "rdpmc", "mrs"].contains(&used), "{used}\n{outcome}"),
        }
        outcome
    }
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(path) = self.read_path {
            write!(f, "by_{path}_")?;
        }
        f.write_str(if self.as_root { "as_root" } else { "as_user" })
    }
}

/// Asks the kernel directly, so that a fault in perfscope cannot skip the tests that would show it.
fn count_instructions() -> std::io::Result<()> {
    let mut counter = perf_event::Builder::new(Hardware::INSTRUCTIONS).enabled(true).build()?;
    spin(1000);
    match counter.read()? {
        0 => Err(std::io::Error::other("instructions reads 0")),
        _ => Ok(()),
    }
}

fn set_in_vm(sysctl: &str, value: u8) {
    vm().expect("a real machine's settings are not ours to change");
    fs::write(sysctl, value.to_string()).unwrap();
}

pub fn set_paranoid(level: u8) {
    set_in_vm(PARANOID, level);
}

fn need(is_there: bool, what: &str) -> Result<(), String> {
    if is_there { Ok(()) } else { Err(format!("needs {what}")) }
}

pub fn vm() -> Result<(), String> {
    need(std::env::var_os("PMU_VM").is_some_and(|value| value == "1"), "tools/pmu-vm")
}

pub fn root() -> Result<(), String> {
    need(is_root(), "root")
}

pub fn perf() -> Result<(), String> {
    let runs = || Command::new("perf").arg("--version").output().is_ok_and(|o| o.status.success());
    vm().or_else(|_| need(runs(), "perf"))
}
