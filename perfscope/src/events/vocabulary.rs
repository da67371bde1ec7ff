//! The event names and PMUs that one machine knows, each read when it is first needed.

use std::cell::{Cell, OnceCell};

use super::cpu::Cpu;
use super::tables::{self, Row};
use super::{generic, syntax};
use crate::machine::{Machine, Pmu};

pub struct Vocabulary<'a> {
    pub machine: &'a Machine,
    pub cpu: Cpu,
    /// Never empty: where sysfs shows no PMU, the kernel still gets asked.
    pub cores: Vec<Pmu>,
    rows: OnceCell<Vec<Row>>,
    others: OnceCell<Vec<Pmu>>,
    /// Searches for a near name are slow, so one list gets only so many.
    pub searches_left: Cell<u32>,
}

/// The names in a PMU's `events` folder, without the files that only describe them.
pub fn sysfs_events(pmu: &Pmu) -> Vec<String> {
    let describes = |name: &str| {
        [".scale", ".unit", ".per-pkg", ".snapshot"].iter().any(|end| name.ends_with(end))
    };
    pmu.list("events").into_iter().filter(|name| !describes(name)).collect()
}

/// `r1a8`. Between slashes perf also takes `r0x1a8`.
pub fn raw_code(word: &str, between_slashes: bool) -> Option<u64> {
    let hex = word.strip_prefix('r')?;
    syntax::digits(hex.strip_prefix("0x").filter(|_| between_slashes).unwrap_or(hex), 16)
}

impl<'a> Vocabulary<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        let cores =
            if machine.cores.is_empty() { vec![Pmu::assumed()] } else { machine.cores.clone() };
        let (rows, others) = (OnceCell::new(), OnceCell::new());
        Self { machine, cpu: Cpu::of(machine), cores, rows, others, searches_left: Cell::new(32) }
    }

    pub fn rows(&self) -> &[Row] {
        self.rows.get_or_init(|| tables::rows(self.cpu.model))
    }

    pub fn rows_named(&self, name: &str) -> impl Iterator<Item = &Row> {
        let rows = self.rows();
        let first = rows.partition_point(|row| row.name < name);
        rows[first..].iter().take_while(move |row| row.name == name)
    }

    /// The PMUs outside the cores.
    pub fn others(&self) -> &[Pmu] {
        self.others.get_or_init(|| {
            let all = self.machine.pmu_names().into_iter();
            all.filter_map(|name| self.machine.pmu(&name)).filter(|pmu| !pmu.is_core()).collect()
        })
    }

    pub fn pmus(&self) -> impl Iterator<Item = &Pmu> {
        self.cores.iter().chain(self.others())
    }

    /// The terms that `name` stands for on this PMU, by sysfs or by the vendor's table.
    pub fn alias(&self, pmu: &Pmu, name: &str) -> Option<String> {
        let in_sysfs = sysfs_events(pmu).into_iter().find(|file| file.eq_ignore_ascii_case(name));
        let in_table = || self.rows_named(name).find(|row| row.is_for(&pmu.name));
        let in_sysfs = in_sysfs.and_then(|file| pmu.file(&format!("events/{file}")));
        in_sysfs.or_else(|| Some(in_table()?.terms.to_owned()))
    }

    pub fn is_event(&self, name: &str) -> bool {
        generic::software(name).is_some() || !self.pmus_with(name).is_empty()
    }

    /// The PMUs on which a bare name is counted.
    pub fn pmus_with(&self, name: &str) -> Vec<&Pmu> {
        if generic::hardware(name).is_some() {
            return self.cores.iter().collect();
        }
        if raw_code(name, false).is_some() {
            // Intel's core types differ in their codes, and `cpu_core` comes first. Arm's agree.
            let are_alike = self.cores.iter().all(|pmu| pmu.name.starts_with("armv"));
            return self.cores.iter().take(if are_alike { usize::MAX } else { 1 }).collect();
        }
        let has_it = |pmu: &&Pmu| self.alias(pmu, name).is_some();
        let cores: Vec<_> = self.cores.iter().filter(has_it).collect();
        if cores.is_empty() { self.others().iter().filter(has_it).collect() } else { cores }
    }
}
