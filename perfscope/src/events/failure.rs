//! Why an event did not count, and the narrowest fix. No line names the event, so that events
//! with one cause can share it.

use super::cpu::Cpu;
use super::{Counting, Event, Failure, Modes, pitfalls};
use crate::machine::Machine;

// Linux's numbers, on the architectures where we open events. A machine that is described may
// not be the one that we run on.
const EPERM: i32 = 1;
const ENOENT: i32 = 2;
const E2BIG: i32 = 7;
const ENOMEM: i32 = 12;
const EACCES: i32 = 13;
const EBUSY: i32 = 16;
const ENODEV: i32 = 19;
const EINVAL: i32 = 22;
const ENFILE: i32 = 23;
const EMFILE: i32 = 24;
const ENOSYS: i32 = 38;
const EOPNOTSUPP: i32 = 95;

pub const NOT_ON_THIS_CPU: &str = "not supported on this CPU; see `perfscope list`";

const GRANT: &str = "grant the program CAP_PERFMON (`setcap cap_perfmon+ep PROGRAM`)";

/// One line.
pub fn explain_failure(event: &Event, failure: Failure, machine: &Machine) -> String {
    let errno = match failure {
        Failure::Open(errno) => errno,
        Failure::NeverScheduled => return never_scheduled(machine),
        Failure::NoKernelSupport => {
            return "counters need Linux on x86-64, aarch64 or riscv64".to_owned();
        }
    };
    let is_hardware = matches!(event.counting, Ok(Counting::Hardware(_)));
    let lacks_pmu = is_hardware && machine.cores.is_empty();
    match errno {
        // No grant would help, so none is advised.
        EPERM | EACCES | ENOSYS if lacks_pmu && machine.pmu("software").is_some() => {
            let refusal = not_permitted(errno, event.modes, machine);
            let cause = refusal.split("; ").next().unwrap_or_default();
            no_pmu(machine).replacen("; ", &format!(", and {cause}; "), 1)
        }
        EPERM | EACCES | ENOSYS => not_permitted(errno, event.modes, machine),
        ENOENT | ENODEV | EOPNOTSUPP | EINVAL if lacks_pmu => no_pmu(machine),
        ENOENT | ENODEV | EOPNOTSUPP | EINVAL if is_hardware => {
            let base = event.name.split(':').next().unwrap_or_default();
            match pitfalls::instead_of(Cpu::of(machine), base) {
                Some(instead) => format!("not supported on this CPU; use {instead}"),
                None if errno == EINVAL => {
                    format!("the kernel calls it invalid (EINVAL): {NOT_ON_THIS_CPU}")
                }
                None => NOT_ON_THIS_CPU.to_owned(),
            }
        }
        ENOENT | ENODEV | EOPNOTSUPP | EINVAL | E2BIG => {
            format!("this kernel does not support the event ({})", name(errno))
        }
        EMFILE => "the process is out of file descriptors; raise `ulimit -n`".to_owned(),
        ENFILE => "the system is out of file descriptors (fs.file-max)".to_owned(),
        EBUSY => "another program has the PMU to itself (EBUSY); stop that profiler".to_owned(),
        ENOMEM => "the kernel is out of memory for counters (ENOMEM)".to_owned(),
        _ => format!("perf_event_open failed: {}", std::io::Error::from_raw_os_error(errno)),
    }
}

fn name(errno: i32) -> &'static str {
    match errno {
        EPERM => "EPERM",
        ENOENT => "ENOENT",
        E2BIG => "E2BIG",
        EACCES => "EACCES",
        ENODEV => "ENODEV",
        ENOSYS => "ENOSYS",
        EOPNOTSUPP => "EOPNOTSUPP",
        _ => "EINVAL",
    }
}

pub fn no_pmu(machine: &Machine) -> String {
    match machine.hypervisor {
        Some(_) => "this VM exposes no PMU; use bare metal or a VM with a virtual PMU",
        None => {
            "this machine exposes no PMU; if it is a VM, use bare metal or one with a virtual PMU"
        }
    }
    .to_owned()
}

fn not_permitted(errno: i32, modes: Modes, machine: &Machine) -> String {
    let (code, capabilities) = (name(errno), machine.perf_capabilities());
    let paranoid = machine.paranoid().filter(|_| errno == EACCES || !machine.has_seccomp_filter());
    match paranoid {
        _ if errno != EACCES && machine.has_seccomp_filter() => match machine.container() {
            Some(container) => format!(
                "the {container} container's seccomp filter refuses perf_event_open ({code}); \
                 allow that one call in its profile, or run it with `--cap-add PERFMON`"
            ),
            None => format!(
                "a seccomp filter, as in a container or sandbox, refuses perf_event_open ({code}); \
                 allow that one call in its profile"
            ),
        },
        _ if errno == ENOSYS => "this kernel or sandbox has no perf_event_open (ENOSYS)".to_owned(),
        // Debian's level 3 heeds CAP_SYS_ADMIN only.
        Some(level @ 3..) if !capabilities.contains(&"CAP_SYS_ADMIN") => {
            let cause =
                format!("kernel.perf_event_paranoid is {level}, which forbids all counting");
            let lower = "set kernel.perf_event_paranoid=2";
            match (capabilities.is_empty(), modes) {
                (false, _) => format!("{cause}; this kernel ignores CAP_PERFMON there, so {lower}"),
                (true, Modes::User) => {
                    format!("{cause}; {GRANT}, or on Debian, which ignores that, {lower}")
                }
                (true, _) => format!("{cause}; {GRANT}, and on Debian also {lower}"),
            }
        }
        Some(2) if capabilities.is_empty() && modes != Modes::User => {
            format!(
                "kernel.perf_event_paranoid is 2, which forbids counting in the kernel; {GRANT}"
            )
        }
        _ => format!(
            "permission denied ({code}), though not by kernel.perf_event_paranoid alone: suspect a \
             security module, a user namespace, or an event that sees other threads; see \
             `perfscope doctor`"
        ),
    }
}

fn never_scheduled(machine: &Machine) -> String {
    let cause = "it opened but was never scheduled on a counter";
    if machine.nmi_watchdog() == Some(true) {
        format!(
            "{cause}: the NMI watchdog holds one and another user of the PMU may hold the rest; \
             ask for fewer events, or set kernel.nmi_watchdog=0"
        )
    } else {
        format!("{cause}: another user of the PMU holds them; stop it, or ask for fewer events")
    }
}
