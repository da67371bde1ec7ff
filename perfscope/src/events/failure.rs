//! Why an event did not count, and the narrowest fix. No line names the event, so that events
//! with one cause can share it.

use super::cpu::Cpu;
use super::refusal::{Reach, Refusal};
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
pub const EOPNOTSUPP: i32 = 95;

const GRANT: &str = "grant the program CAP_PERFMON (`setcap cap_perfmon+ep PROGRAM`)";

pub fn explain_failure(event: &Event, failure: Failure, machine: &Machine) -> Refusal {
    let errno = match failure {
        Failure::Open(errno) => errno,
        Failure::NeverScheduled => return never_scheduled(machine),
        Failure::NoRing => {
            return Refusal::system("there is no locked memory left for a ring buffer").with_hint(
                "raise `ulimit -l` or \
                    kernel.perf_event_mlock_kb",
            );
        }
        Failure::NoKernelSupport => {
            return Refusal::system("counters need Linux on x86-64, aarch64 or riscv64");
        }
    };
    let is_hardware = matches!(event.counting, Ok(Counting::Hardware(_)));
    let lacks_pmu = is_hardware && machine.cores.is_empty();
    match errno {
        // No grant would help, so none is advised.
        EPERM | EACCES | ENOSYS if lacks_pmu && machine.pmu("software").is_some() => {
            let Refusal { cause, fix } = Refusal::no_pmu(machine);
            let denial = not_permitted(errno, event.modes, machine).cause;
            Refusal { fix, ..Refusal::system(format!("{cause}, and {denial}")) }
        }
        EPERM | EACCES | ENOSYS => not_permitted(errno, event.modes, machine),
        ENOENT | ENODEV | EOPNOTSUPP | EINVAL if lacks_pmu => Refusal::no_pmu(machine),
        ENOENT | ENODEV | EOPNOTSUPP | EINVAL if is_hardware => {
            let base = event.name.split(':').next().unwrap_or_default();
            match pitfalls::instead_of(Cpu::of(machine), base) {
                Some(instead) => Refusal::not_on_this_cpu().with_hint(format!("use {instead}")),
                None if errno == EINVAL => {
                    let Refusal { cause, fix } = Refusal::not_on_this_cpu();
                    Refusal {
                        fix,
                        ..Refusal::system(format!("the kernel calls it invalid (EINVAL): {cause}"))
                    }
                }
                None => Refusal::not_on_this_cpu(),
            }
        }
        ENOENT | ENODEV | EOPNOTSUPP | EINVAL | E2BIG => {
            Refusal::system(format!("this kernel does not support the event ({})", name(errno)))
        }
        EMFILE => {
            Refusal::system("the process is out of file descriptors").with_hint("raise `ulimit -n`")
        }
        ENFILE => Refusal::system("the system is out of file descriptors (fs.file-max)"),
        EBUSY => Refusal::system("another program has the PMU to itself (EBUSY)")
            .with_hint("stop that profiler"),
        ENOMEM => Refusal::system("the kernel is out of memory for counters (ENOMEM)"),
        _ => Refusal::system(format!(
            "perf_event_open failed: {}",
            std::io::Error::from_raw_os_error(errno as _)
        )),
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

fn not_permitted(errno: i32, modes: Modes, machine: &Machine) -> Refusal {
    let (code, capabilities) = (name(errno), machine.perf_capabilities());
    let paranoid = machine.paranoid().filter(|_| errno == EACCES || !machine.has_seccomp_filter());
    match paranoid {
        _ if errno != EACCES && machine.has_seccomp_filter() => by_seccomp(code, machine),
        _ if errno == ENOSYS => {
            Refusal::system("this kernel or sandbox has no perf_event_open (ENOSYS)")
        }
        // Debian's level 3 heeds CAP_SYS_ADMIN only, as did Ubuntu's level 4 until late 2025.
        Some(level @ 3..) if !capabilities.contains(&"CAP_SYS_ADMIN") => {
            let cause =
                format!("kernel.perf_event_paranoid is {level}, which forbids all counting");
            let lower = "set kernel.perf_event_paranoid=2";
            let fix = match (capabilities.is_empty(), modes) {
                (false, _) => format!("this kernel ignores CAP_PERFMON there, so {lower}"),
                (true, Modes::User) => {
                    format!("{GRANT}, or on Debian and older Ubuntu, which ignore that, {lower}")
                }
                (true, _) => format!("{GRANT}, and on Debian and older Ubuntu also {lower}"),
            };
            Refusal::system(cause).with_fix(Reach::Host, fix)
        }
        Some(2) if capabilities.is_empty() && modes != Modes::User => {
            Refusal::system("kernel.perf_event_paranoid is 2, which forbids counting in the kernel")
                .with_fix(Reach::Program, GRANT)
        }
        _ => Refusal::system(format!(
            "permission denied ({code}), though not by kernel.perf_event_paranoid alone: suspect a \
             security module, a user namespace, or an event that sees other threads"
        ))
        .with_hint("see `perfscope doctor`"),
    }
}

fn by_seccomp(code: &str, machine: &Machine) -> Refusal {
    let (filter, or_else) = match machine.container() {
        Some(container) => (
            format!("the {container} container's seccomp filter"),
            ", or run it with `--cap-add PERFMON`",
        ),
        None => ("a seccomp filter, as in a container or sandbox,".to_owned(), ""),
    };
    Refusal::system(format!("{filter} refuses perf_event_open ({code})"))
        .with_fix(Reach::Sandbox, format!("allow that one call in its profile{or_else}"))
}

fn never_scheduled(machine: &Machine) -> Refusal {
    let because =
        |why| Refusal::system(format!("it opened but was never scheduled on a counter: {why}"));
    if machine.nmi_watchdog() == Some(true) {
        because("the NMI watchdog holds one and another user of the PMU may hold the rest")
            .with_fix(Reach::Host, "ask for fewer events, or set kernel.nmi_watchdog=0")
    } else {
        because("another user of the PMU holds them").with_hint("stop it, or ask for fewer events")
    }
}
