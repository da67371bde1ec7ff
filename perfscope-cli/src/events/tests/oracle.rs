//! Every answer that was recorded from perf, against ours.

use std::collections::BTreeMap;
use std::fs;

use perfscope::__private::events::{Encoding, Refusal, resolve};
use perfscope::__private::machine::Machine;

use super::{folder, machine};
use crate::events::resolve_for_cpus;

/// Type, config, config1, and whether user space, the kernel and the hypervisor are excluded.
type Attribute = (u32, u64, u64, [bool; 3]);

#[derive(Default)]
struct Answer {
    /// Empty where perf refuses.
    attributes: Vec<Attribute>,
    for_whole_cpus: bool,
}

fn answers(machine: &str, file: &str) -> BTreeMap<String, Answer> {
    let mut answers = BTreeMap::<_, Answer>::new();
    for line in fs::read_to_string(folder(machine).join(file)).unwrap().lines().skip(1) {
        let cells: Vec<_> = line.split('\t').collect();
        let answer = answers.entry(cells[0].to_owned()).or_default();
        if cells[11] == "-" {
            let hex = |cell: &str| u64::from_str_radix(&cell[2..], 16).unwrap();
            let flags = [5, 6, 7].map(|column| cells[column] == "1");
            answer.attributes.push((
                cells[2].parse().unwrap(),
                hex(cells[3]),
                hex(cells[4]),
                flags,
            ));
            answer.for_whole_cpus |= cells[10] == "cpu";
        }
    }
    answers
}

fn attribute(encoding: &Encoding) -> Attribute {
    let flags = [encoding.exclude_user, encoding.exclude_kernel, encoding.exclude_hv];
    (encoding.type_id, encoding.config, encoding.config1, flags)
}

/// perf's attributes, with our default in place of perf's where no mode is named.
fn with_our_modes(spec: &str, answer: &Answer) -> Vec<Attribute> {
    let needs_kernel = spec.contains("migrations") || spec == "cgroup-switches";
    let ours = |&(type_id, config, config1, flags): &Attribute| {
        let is_default = flags == [false; 3] && !spec.ends_with(":ukh") && !answer.for_whole_cpus;
        (type_id, config, config1, if is_default { [false, !needs_kernel, true] } else { flags })
    };
    let mut attributes: Vec<_> = answer.attributes.iter().map(ours).collect();
    attributes.sort_unstable();
    attributes
}

/// The differences that the manual lists: what perf encodes and we refuse, with a word of
/// the reason that we must give.
fn deliberate_refusal(machine: &str, spec: &str) -> Option<&'static str> {
    let is_zen_with_pmu = machine.starts_with("zen4") && machine != "zen4-vm-no-pmu";
    Some(match spec {
        "dummy" => "counts nothing",
        "cycles:h" | "cycles:G" => "the modifier",
        "cycles:" => "nothing follows",
        "{cycles" => "no closing",
        "cpu//" => "no event",
        "cpu/event=-1/" => "needs a number",
        "L2-loads" | "L2-load-misses" => "the last level and not L2",
        _ if is_zen_with_pmu && spec.to_lowercase().contains("llc-") => "no last-level",
        _ if is_zen_with_pmu && spec.contains("cycles-backend") => "means nothing",
        _ if machine == "zen4-linux6.1" && spec.contains("cycles-frontend") => "means nothing",
        _ if machine == "alder-lake" && spec.contains("topdown-") => "not a counter",
        _ => return None,
    })
}

/// And what perf refuses and we take.
const STRAY_COMMAS: [&str; 2] = ["cycles,", ",cycles"];

fn our_answer(spec: &str, machine: &Machine, for_cpus: bool) -> Result<Vec<Attribute>, Refusal> {
    let mut attributes = Vec::new();
    for event in resolve(spec, machine).events {
        if for_cpus {
            assert!(
                event.counting.unwrap_err().to_string().contains("cannot count a thread"),
                "{spec}"
            );
        } else {
            event.counting.clone()?;
            attributes.extend(event.encodings().iter().map(attribute));
        }
    }
    for event in if for_cpus { resolve_for_cpus(spec, machine) } else { Vec::new() } {
        attributes.extend(event.counters?.iter().map(|counter| attribute(&counter.encoding)));
    }
    attributes.sort_unstable();
    Ok(attributes)
}

fn agrees_with_perf(name: &str) {
    let (machine, older) = (machine(name), answers(name, "differs-in-perf-6.12.tsv"));
    let (expected, mut faults) = (answers(name, "expected.tsv"), Vec::new());
    assert!(expected.len() > 200);
    for (spec, answer) in &expected {
        let ours = our_answer(spec, &machine, answer.for_whole_cpus);
        let perfs = with_our_modes(spec, answer);
        // perf 7.3 prefers the sysfs alias of a generic name. We send the generic number, as 6.12
        // does, which knows no capitals.
        let in_6_12 = [spec.clone(), spec.to_lowercase()]
            .into_iter()
            .filter_map(|spec| older.get(&spec).map(|answer| with_our_modes(&spec, answer)));
        let agrees = match (&ours, deliberate_refusal(name, spec)) {
            _ if STRAY_COMMAS.contains(&&**spec) => ours == our_answer("cycles", &machine, false),
            _ if perfs.is_empty() => ours.is_err(),
            (Ok(ours), None) => in_6_12.chain([perfs.clone()]).any(|perfs| perfs == *ours),
            (Err(reason), Some(word)) => reason.to_string().contains(word),
            _ => false,
        };
        if !agrees {
            faults.push(format!("{spec}: perf {perfs:x?}, we {ours:x?}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn zen4() {
    agrees_with_perf("zen4");
}

#[test]
fn zen4_with_an_old_kernel() {
    agrees_with_perf("zen4-linux6.1");
}

#[test]
fn zen4_without_its_uncore_driver() {
    agrees_with_perf("zen4-no-uncore");
}

#[test]
fn zen4_in_a_vm() {
    agrees_with_perf("zen4-vm-no-pmu");
}

#[test]
fn skylake_x() {
    agrees_with_perf("skylake-x");
}

#[test]
fn alder_lake() {
    agrees_with_perf("alder-lake");
}
