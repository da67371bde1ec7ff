//! An event list as the things to count for whole CPUs, where shared PMUs can count too.

use perfscope::__private::events::syntax::{self, Body, Entry, Spec, with_modifiers};
use perfscope::__private::events::{
    Encoding, Event, Modes, Refusal, Vocabulary, encode, modes, pitfalls, resolve,
};
use perfscope::__private::machine::{Machine, cpu_list};
use perfscope::__private::profile::Ratio;

#[derive(Clone, Debug, PartialEq)]
pub struct CpuEvent {
    pub name: String,
    pub requested: String,
    /// One for each PMU.
    pub counters: Result<Vec<CpuCounter>, Refusal>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CpuCounter {
    pub encoding: Encoding,
    /// Open it once on each, with no process. A shared PMU names one CPU for each of its domains.
    pub cpus: Vec<u32>,
    /// What turns a count into `unit`, where sysfs gives one.
    pub scale: f64,
    pub unit: Option<String>,
    /// It counts for many cores at once, as an L3 or a memory controller does.
    pub is_shared: bool,
}

/// As in perf, user space and the kernel both count unless a modifier says otherwise.
pub fn resolve_for_cpus(text: &str, machine: &Machine) -> Vec<CpuEvent> {
    let known = Vocabulary::new(machine);
    let resolve = |entry: Entry| {
        if let Ok(Spec { body: Body::Preset(name), modifiers, .. }) = &entry.spec
            && let Ok(asked) = modes::asked_for(*modifiers)
        {
            return members(name, asked.unwrap_or(Modes::Both), &entry.text, machine);
        }
        let (name, counters) = match for_cpus(&known, &entry) {
            Ok((name, counters)) => (name, Ok(counters)),
            Err(reason) => (entry.text.clone(), Err(reason)),
        };
        vec![CpuEvent { name, requested: entry.text, counters }]
    };
    syntax::parse(text).into_iter().flat_map(resolve).collect()
}

/// The figures that follow from the events of [`resolve_for_cpus`], by their names.
pub fn ratios_for_cpus(text: &str, machine: &Machine) -> Vec<Ratio> {
    // A thread's plain names mean user space, which a CPU's spell out.
    let in_user_space = |mut ratio: Ratio| {
        let terms = ratio.numerator.iter_mut().chain(&mut ratio.denominator);
        for name in terms.map(|term| &mut term.metric).chain([&mut ratio.name]) {
            *name = with_modifiers(name, Modes::User.letters());
        }
        ratio
    };
    let events = resolve_for_cpus(text, machine);
    let of_thread = resolve(text, machine).ratios.into_iter();
    let mut ratios: Vec<_> = of_thread.flat_map(|r| [r.clone(), in_user_space(r)]).collect();
    ratios.retain(|ratio| ratio.operands().all(|name| events.iter().any(|e| e.name == name)));
    ratios
}

fn name_in(name: &str, modes: Modes) -> String {
    with_modifiers(name, if modes == Modes::Both { "" } else { modes.letters() })
}

/// A preset's events are the ones that it has for a thread.
fn members(preset: &str, modes: Modes, requested: &str, machine: &Machine) -> Vec<CpuEvent> {
    let member = |event: Event| {
        let counters = event.encodings().iter().map(|encoding| counter(encoding, None, machine));
        CpuEvent {
            name: name_in(event.name.split(':').next().unwrap_or_default(), modes),
            requested: requested.to_owned(),
            counters: event.counting.clone().and_then(|_| counters.collect()),
        }
    };
    let events = resolve(&format!("@{preset}:{}", modes.letters()), machine).events;
    events.into_iter().map(member).collect()
}

fn counter(
    encoding: &Encoding,
    alias: Option<&str>,
    machine: &Machine,
) -> Result<CpuCounter, Refusal> {
    let pmu = machine.pmu(&encoding.pmu);
    let about = |what| pmu.as_ref()?.file(&format!("events/{}.{what}", alias?));
    let own = pmu.as_ref().and_then(|pmu| pmu.file("cpumask").or(pmu.cpus.clone()));
    let cpus = own.or_else(|| machine.sys("devices/system/cpu/online"));
    Ok(CpuCounter {
        encoding: encoding.clone(),
        cpus: cpu_list(&cpus.ok_or(Refusal::request("sysfs does not say which CPUs are online"))?)
            .collect(),
        scale: about("scale").and_then(|scale| scale.parse().ok()).unwrap_or(1.0),
        unit: about("unit"),
        is_shared: pmu.is_some_and(|pmu| pmu.file("cpumask").is_some()),
    })
}

fn for_cpus(known: &Vocabulary<'_>, entry: &Entry) -> Result<(String, Vec<CpuCounter>), Refusal> {
    let (machine, spec) = (known.machine, entry.spec.as_ref().map_err(Refusal::clone)?);
    let mut encoded = encode(known, &spec.body)?;
    if let Some(reason) = pitfalls::for_anything(known, &encoded) {
        return Err(reason);
    }
    let modes = modes::asked_for(spec.modifiers)?.unwrap_or(Modes::Both);
    if modes != Modes::Both && !encoded.kind.tells_modes_apart() {
        return Err(Refusal::request("this PMU cannot tell user space from the kernel")
            .with_hint("drop the modifier"));
    }
    modes::apply(&mut encoded, modes, spec.modifiers);
    let counter = |encoding| counter(encoding, encoded.base.as_deref(), machine);
    let counters = encoded.encodings.iter().map(counter).collect::<Result<_, Refusal>>()?;
    Ok((name_in(spec.label().unwrap_or(&encoded.name), modes), counters))
}
