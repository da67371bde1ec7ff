//! What the system says of itself.

use perfscope::__private::events::Cpu;
use perfscope::__private::machine::{Machine, Pmu};

use crate::findings::Finding;
use crate::findings::Verdict::{Bad, Doubtful, Good, Neutral};
use crate::trial::Trial;

pub fn machine(machine: &Machine) -> Vec<Finding> {
    let host = machine.host();
    let or = |fact: Option<String>, absent: &str| fact.unwrap_or(absent.to_owned());
    let system = format!("{} {} on {}", host.os, or(host.kernel, "(version unknown)"), host.arch);
    let names = match Cpu::of(machine).model {
        Some(model) => format!("generic, and the table for {model}"),
        None => "generic, and those in sysfs: there is no vendor table for this CPU".to_owned(),
    };
    let describe = |pmu: &Pmu| match &pmu.cpus {
        Some(cpus) => format!("{} (CPUs {cpus})", pmu.name),
        None => pmu.name.clone(),
    };
    let pmus: Vec<_> = machine.cores.iter().map(describe).collect();
    let watchdog = match host.nmi_watchdog {
        Some(true) if !pmus.is_empty() => "on: it usually holds one counter",
        Some(true) => "on",
        Some(false) => "off",
        None => "none",
    };
    vec![
        Neutral.on("system", system),
        Neutral.on("CPU", or(host.cpu_model, "unknown")),
        Neutral.on("cpuid", or(host.cpuid, "unknown")),
        Neutral.on(
            "CPUs",
            match (host.cpus, host.threads_per_core) {
                (Some(cpus), Some(threads)) => format!("{cpus} online, {threads} to a core"),
                _ => "unknown".to_owned(),
            },
        ),
        Neutral.on("event names", names),
        match pmus.is_empty() {
            true => Bad.on("PMU", "none"),
            false => Good.on("PMU", pmus.join(", ")),
        },
        Neutral.on("hypervisor", or(host.hypervisor, "none seen")),
        Neutral.on("container", or(host.container, "none seen")),
        Neutral.on("NMI watchdog", watchdog),
    ]
}

pub fn permissions(trial: &Trial) -> Vec<Finding> {
    let (machine, topic) = (&trial.machine, "perf_event_paranoid");
    let capabilities = machine.perf_capabilities();
    let paranoid = match machine.paranoid() {
        None => Doubtful.on(topic, "absent: this kernel or sandbox shows no perf events"),
        Some(level @ 3..) => {
            Doubtful.on(topic, format!("{level}: ordinary users may count nothing"))
        }
        Some(2) => Good.on(topic, "2: anyone may count their own threads, in user space"),
        Some(1) => Good.on(topic, "1: anyone may count their own threads, kernel included"),
        Some(level) => Good.on(topic, format!("{level}: anyone may count whole CPUs")),
    };
    let capabilities = match capabilities.is_empty() {
        true => "neither CAP_PERFMON nor CAP_SYS_ADMIN".to_owned(),
        false => capabilities.join(", "),
    };
    let seccomp = match (machine.has_seccomp_filter(), trial.may_open) {
        (false, _) => Neutral.on("seccomp", "no filter"),
        (true, true) => Neutral.on("seccomp", "a filter is on"),
        (true, false) => Bad.on("seccomp", "a filter is on, and kills on perf_event_open"),
    };
    vec![paranoid, Neutral.on("capabilities", capabilities), seccomp]
}
