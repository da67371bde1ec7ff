//! How counters are read and by whom, and what this machine allows of that.

use std::process::Command;
use std::{fmt, fs};

use perf_event::events::Hardware;
use perfscope_tests::{Child, Met, Need, Outcome, emulated_machine, is_root};

use perfscope_tests::spin;

const PARANOID: &str = "/proc/sys/kernel/perf_event_paranoid";
/// What allows reads from user space: on Arm, on x86, and on Intel's hybrid CPUs.
const USER_ACCESS: [&str; 3] = [
    "/proc/sys/kernel/perf_user_access",
    "/sys/bus/event_source/devices/cpu/rdpmc",
    "/sys/bus/event_source/devices/cpu_core/rdpmc",
];

#[derive(Clone, Copy)]
pub struct Setup {
    /// Only in the VM may we force one. Elsewhere perfscope takes the faster.
    read_path: Option<&'static str>,
    as_root: bool,
}

impl Setup {
    pub fn all() -> Vec<Self> {
        let users = |read_path| [true, false].map(|as_root| Self { read_path, as_root });
        match emulated_machine().as_deref() {
            None => users(None).into(),
            Some("arm") => [users(Some("read")), users(Some("mrs"))].concat(),
            // A hybrid CPU's groups are always read by system call.
            Some("alder-lake") => vec![Self { read_path: Some("read"), as_root: false }],
            Some(_) => vec![
                Self { read_path: Some("read"), as_root: true },
                Self { read_path: Some("rdpmc"), as_root: false },
            ],
        }
    }

    pub fn is_possible(self) -> Met {
        // The VM is there to run these tests, so a broken PMU in it must fail them.
        if let Some(machine) = emulated_machine() {
            return Need::X86Vm.check(machine != "dead-vm", "a PMU that counts");
        }
        count_instructions().map_err(|error| {
            Need::Pmu.lacking(format!("no usable PMU ({error}); see tools/pmu-vm"))
        })?;
        if self.as_root {
            return root();
        }
        match fs::read_to_string(PARANOID).unwrap().trim().parse().unwrap() {
            3.. if is_root() => {
                Err(Need::Paranoid.lacking("kernel.perf_event_paranoid shuts out ordinary users"))
            }
            i32::MIN.. => Ok(()),
        }
    }

    /// Call it while no counter is open: taking user access away then kills a reader.
    pub fn child(self, scenario: &str) -> Child {
        if let Some(path) = self.read_path {
            let switches = USER_ACCESS.into_iter().filter(|switch| fs::exists(switch).unwrap());
            switches.for_each(|switch| set_in_vm(switch, u8::from(path != "read")));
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

pub fn vm() -> Met {
    Need::ArmVm.check(emulated_machine().is_some(), "tools/pmu-vm or tools/x86-pmu-vm")
}

pub fn arm_vm() -> Met {
    Need::ArmVm.check(emulated_machine().is_some_and(|machine| machine == "arm"), "tools/pmu-vm")
}

/// Sampled and scaled figures rest on time. QEMU can run two CPUs only in the host's time, in which
/// a timer interrupt takes as long as a thousand short calls.
pub fn steady_clock() -> Met {
    Need::X86Vm.check(
        emulated_machine().is_none_or(|machine| machine != "alder-lake"),
        "an emulator with one CPU",
    )
}

pub fn root() -> Met {
    Need::Root.check(is_root(), "root")
}

pub fn perf() -> Met {
    let runs = || Command::new("perf").arg("--version").output().is_ok_and(|o| o.status.success());
    arm_vm().or_else(|_| Need::Tool.check(runs(), "perf"))
}
