//! The conditions of a run that the profile keeps.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use super::{Machine, cpu_list, field, read};
use crate::profile::Host;

impl Machine {
    pub fn host(&self) -> Host {
        let count = |file: &str| {
            let list = self.sys(&format!("devices/system/cpu/{file}"))?;
            Some(cpu_list(&list).count() as u64)
        };
        let cpus = count("online");
        let per_socket = count("cpu0/topology/core_siblings_list").filter(|&cpus| cpus > 0);
        let load = self.proc("loadavg");
        Host {
            os: std::env::consts::OS.to_owned(),
            arch: std::env::consts::ARCH.to_owned(),
            kernel: self.proc("sys/kernel/osrelease"),
            cpu_model: self.cpu_model(),
            cpuid: self.cpuid.clone(),
            cpus,
            threads_per_core: count("cpu0/topology/thread_siblings_list"),
            sockets: cpus.zip(per_socket).map(|(cpus, per_socket)| cpus.div_ceil(per_socket)),
            core_pmus: self.cores.iter().map(|pmu| (pmu.name.clone(), pmu.cpus.clone())).collect(),
            hypervisor: self.hypervisor.clone(),
            container: self.container(),
            perf_event_paranoid: self.paranoid(),
            nmi_watchdog: self.nmi_watchdog(),
            governor: self.sys("devices/system/cpu/cpu0/cpufreq/scaling_governor"),
            affinity: self.status("Cpus_allowed_list"),
            cgroup_cpu_quota: self.cpu_quota(),
            load_average: load.and_then(|load| load.split(' ').next()?.parse().ok()),
            simulator: None,
        }
    }

    fn cpu_model(&self) -> Option<String> {
        // The first CPU only: the kernel takes its time over each.
        let lines = BufReader::new(File::open(self.proc.join("cpuinfo")).ok()?).lines();
        let first: Vec<_> =
            lines.map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let first = first.join("\n");
        let arm_part = || {
            let (implementer, part) =
                (field(&first, "CPU implementer")?, field(&first, "CPU part")?);
            Some(format!("Arm implementer {implementer}, part {part}"))
        };
        field(&first, "model name").map(str::to_owned).or_else(arm_part)
    }

    pub fn container(&self) -> Option<String> {
        let root = self.proc.parent()?;
        let marks = [(".dockerenv", "docker"), ("run/.containerenv", "podman")];
        let marked = marks.into_iter().find(|(file, _)| root.join(file).exists());
        let kubernetes = || root.join("run/secrets/kubernetes.io").exists().then_some("kubernetes");
        let name = marked.map(|(_, name)| name).or_else(kubernetes).map(str::to_owned);
        name.or_else(|| read(root.join("run/systemd/container")))
    }

    /// The tightest quota of this process's cgroup and its ancestors, in CPUs.
    fn cpu_quota(&self) -> Option<f64> {
        let cgroups = self.proc("self/cgroup")?;
        let mut quotas = Vec::new();
        for line in cgroups.lines() {
            let mut parts = line.splitn(3, ':').skip(1);
            let (Some(controllers), Some(path)) = (parts.next(), parts.next()) else { continue };
            if !controllers.is_empty() && !controllers.split(',').any(|name| name == "cpu") {
                continue;
            }
            let mount = self.sys.join("fs/cgroup").join(controllers);
            let ancestors = Path::new(path.trim_start_matches('/')).ancestors();
            quotas.extend(ancestors.filter_map(|group| quota_of(&mount.join(group))));
        }
        quotas.into_iter().reduce(f64::min)
    }
}

fn quota_of(group: &Path) -> Option<f64> {
    let version_1 = || {
        let [quota, period] =
            ["cpu.cfs_quota_us", "cpu.cfs_period_us"].map(|f| read(group.join(f)));
        Some(format!("{} {}", quota?, period?))
    };
    let limit = read(group.join("cpu.max")).or_else(version_1)?;
    let (quota, period) = limit.split_once(' ')?;
    let (quota, period): (u64, u64) = (quota.parse().ok()?, period.parse().ok()?);
    (period > 0).then(|| quota as f64 / period as f64)
}
