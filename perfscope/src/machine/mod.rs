//! What this host is: CPU, PMUs, kernel and permissions, read from a root that tests can replace.

#[cfg(target_arch = "x86_64")]
mod cpuid;
mod elf;
mod host;
mod library;
mod mappings;
mod pmu;
pub mod process;
mod program;

use std::fs;
use std::path::{Path, PathBuf};

pub use elf::Elf;
pub use library::Library;
pub use mappings::Mappings;
pub use pmu::{Pmu, names_in};
pub use program::this_program;

const CAP_SYS_ADMIN: u32 = 21;
const CAP_PERFMON: u32 = 38;

#[derive(Clone, Debug)]
pub struct Machine {
    sys: PathBuf,
    proc: PathBuf,
    /// In perf's form: `AuthenticAMD-25-11-1`, or on Arm the MIDR, `0x00000000413fd0c1`.
    pub cpuid: Option<String>,
    /// The PMUs that count inside the cores: none in most VMs, two or more on a hybrid CPU.
    pub cores: Vec<Pmu>,
    pub hypervisor: Option<String>,
}

/// The trimmed text of a small kernel file.
fn read(path: impl AsRef<Path>) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned())
}

/// The value of `key` in text made of `key: value` lines.
fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim())
}

/// The CPUs of a list such as `0-3,8`.
pub fn cpu_list(list: &str) -> impl Iterator<Item = u32> {
    let ranges = list.split(',').filter_map(|part| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.trim().parse().ok()?..=last.trim().parse().ok()?)
    });
    ranges.flatten()
}

impl Machine {
    pub fn this() -> Self {
        let mut machine = Self::at(Path::new("/sys"), Path::new("/proc"), None);
        #[cfg(target_arch = "x86_64")]
        {
            (machine.cpuid, machine.hypervisor) = (Some(cpuid::id()), cpuid::hypervisor());
        }
        #[cfg(not(target_arch = "x86_64"))]
        {
            machine.cpuid = machine.sys("devices/system/cpu/cpu0/regs/identification/midr_el1");
            machine.hypervisor = machine.hypervisor_from_firmware();
        }
        machine
    }

    /// A machine described by stand-ins for `/sys` and `/proc`.
    pub fn at(sys: &Path, proc: &Path, cpuid: Option<String>) -> Self {
        let mut machine =
            Self { sys: sys.into(), proc: proc.into(), cpuid, cores: Vec::new(), hypervisor: None };
        let pmus = machine.pmu_names().into_iter().filter_map(|name| machine.pmu(&name));
        machine.cores = pmus.filter(Pmu::is_core).collect();
        machine.cores.sort_by_key(|pmu| pmu.type_id);
        machine
    }

    pub fn sys(&self, path: &str) -> Option<String> {
        read(self.sys.join(path))
    }

    /// The names in a folder of sysfs, or why it cannot be read.
    pub fn sys_folder(&self, path: &str) -> std::io::Result<Vec<String>> {
        let folder = self.sys.join(path);
        fs::read_dir(&folder).map(|_| names_in(&folder))
    }

    pub fn proc(&self, path: &str) -> Option<String> {
        read(self.proc.join(path))
    }

    fn status(&self, key: &str) -> Option<String> {
        Some(field(&self.proc("self/status")?, key)?.to_owned())
    }

    pub fn pmu_names(&self) -> Vec<String> {
        names_in(&self.sys.join("bus/event_source/devices"))
    }

    pub fn pmu(&self, name: &str) -> Option<Pmu> {
        Pmu::read(&self.sys.join("bus/event_source/devices"), name)
    }

    pub fn is_hybrid(&self) -> bool {
        self.cores.len() > 1
    }

    /// How long the kernel leaves a multiplexed group on the PMU.
    pub fn multiplexing_slice_ns(&self) -> f64 {
        let ms = |pmu: &Pmu| pmu.file("perf_event_mux_interval_ms")?.parse::<u32>().ok();
        // The longest that a kernel has by default, at 100 Hz.
        f64::from(self.cores.iter().filter_map(ms).max().unwrap_or(10)) * 1e6
    }

    pub fn paranoid(&self) -> Option<i32> {
        self.proc("sys/kernel/perf_event_paranoid")?.parse().ok()
    }

    pub fn nmi_watchdog(&self) -> Option<bool> {
        Some(self.proc("sys/kernel/nmi_watchdog")? != "0")
    }

    pub fn has_seccomp_filter(&self) -> bool {
        self.status("Seccomp").is_some_and(|mode| mode != "0")
    }

    /// Which of the capabilities that lift `perf_event_paranoid` this process has.
    pub fn perf_capabilities(&self) -> Vec<&'static str> {
        let mask = self.status("CapEff").and_then(|hex| u64::from_str_radix(&hex, 16).ok());
        [(CAP_PERFMON, "CAP_PERFMON"), (CAP_SYS_ADMIN, "CAP_SYS_ADMIN")]
            .into_iter()
            .filter(|(bit, _)| mask.unwrap_or(0) >> bit & 1 == 1)
            .map(|(_, name)| name)
            .collect()
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn hypervisor_from_firmware(&self) -> Option<String> {
        const MARKS: [&str; 7] =
            ["QEMU", "KVM", "VMware", "Amazon EC2", "Google", "Virtual Machine", "dummy-virt"];
        let files = ["class/dmi/id/sys_vendor", "class/dmi/id/product_name"];
        let files = files.into_iter().chain(["firmware/devicetree/base/compatible"]);
        let firmware: String = files.filter_map(|file| self.sys(file)).collect();
        let mark = MARKS.into_iter().find(|mark| firmware.contains(mark));
        let mark = mark.filter(|_| !firmware.contains(".metal")).map(str::to_owned);
        // The name of QEMU's board in the device tree.
        self.sys("hypervisor/type").or(mark.map(|mark| mark.replace("dummy-virt", "QEMU")))
    }
}
