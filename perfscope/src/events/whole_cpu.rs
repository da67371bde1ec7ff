//! An event list as the things to count for whole CPUs, where shared PMUs can count too.

use super::encode::Encoder;
use super::syntax::{self, Entry, with_modifiers};
use super::{Encoding, Modes, modes, pitfalls};
use crate::machine::{Machine, cpu_list};

#[derive(Clone, Debug, PartialEq)]
pub struct CpuEvent {
    pub name: String,
    pub requested: String,
    /// One for each PMU, or one line with the cause of the refusal.
    pub counters: Result<Vec<CpuCounter>, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CpuCounter {
    pub encoding: Encoding,
    /// Open it once on each, with no process. A shared PMU names one CPU for each of its domains.
    pub cpus: Vec<u32>,
    /// What turns a count into `unit`, where sysfs gives one.
    pub scale: f64,
    pub unit: Option<String>,
}

/// As in perf, user space and the kernel both count unless a modifier says otherwise.
pub fn resolve_for_cpus(text: &str, machine: &Machine) -> Vec<CpuEvent> {
    let encoder = Encoder::new(machine);
    let resolve = |entry: Entry| {
        let (name, counters) = match for_cpus(&encoder, &entry) {
            Ok((name, counters)) => (name, Ok(counters)),
            Err(reason) => (entry.text.clone(), Err(reason)),
        };
        CpuEvent { name, requested: entry.text, counters }
    };
    syntax::parse(text).into_iter().map(resolve).collect()
}

fn for_cpus(encoder: &Encoder<'_>, entry: &Entry) -> Result<(String, Vec<CpuCounter>), String> {
    let (machine, spec) = (encoder.machine, entry.spec.as_ref().map_err(String::clone)?);
    let mut encoded = encoder.encode(&spec.body)?;
    if let Some(reason) = pitfalls::for_anything(encoder, &encoded) {
        return Err(reason);
    }
    let modes = modes::asked_for(spec.modifiers)?.unwrap_or(Modes::Both);
    if modes != Modes::Both && !encoded.kind.tells_modes_apart() {
        return Err("this PMU cannot tell user space from the kernel; drop the modifier".to_owned());
    }
    modes::apply(&mut encoded, modes, spec.modifiers);
    let counter = |encoding: &Encoding| {
        let pmu = machine.pmu(&encoding.pmu);
        let about = |what| pmu.as_ref()?.file(&format!("events/{}.{what}", encoded.base.as_ref()?));
        let own = pmu.as_ref().and_then(|pmu| pmu.file("cpumask").or(pmu.cpus.clone()));
        let cpus = own.or_else(|| machine.sys("devices/system/cpu/online"));
        Ok(CpuCounter {
            encoding: encoding.clone(),
            cpus: cpu_list(&cpus.ok_or("sysfs does not say which CPUs are online")?).collect(),
            scale: about("scale").and_then(|scale| scale.parse().ok()).unwrap_or(1.0),
            unit: about("unit"),
        })
    };
    let counters = encoded.encodings.iter().map(counter).collect::<Result<_, String>>()?;
    let letters = if modes == Modes::Both { "" } else { modes.letters() };
    Ok((with_modifiers(spec.label().unwrap_or(&encoded.name), letters), counters))
}
