//! `perfscope explain`: encodes an event list, and opens nothing.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use perfscope::__private::events::{self, Counting, Cpu, Encoding, Event, Modes};
use perfscope::__private::machine::Machine;
use perfscope::__private::profile::{Ratio, RatioUnit, Term};
use perfscope::__private::report::screen::Screen;
use perfscope::__private::report::table::{Column, Label, TextTable};
use serde::Serialize;

use crate::events::resolve_for_cpus;
use crate::exit::{Error, Outcome};
use crate::output::{Stdout, tell};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  perfscope explain cycles,instructions:k,@cache
  perfscope explain --json 'cpu/event=0x64,umask=0x08/'
  perfscope explain --sysfs copy-of-sys --cpuid AuthenticAMD-25-11-1 l3_misses")]
pub struct Args {
    /// Events in perf's syntax, and presets, as PERFSCOPE_EVENTS takes them
    #[arg(required = true)]
    events: Vec<String>,
    /// Print an array with an object for each event that would be opened
    #[arg(long)]
    json: bool,
    /// Encode for whole CPUs, for which shared PMUs such as amd_l3 can count too
    #[arg(long)]
    per_cpu: bool,
    /// A copy of another machine's /sys
    #[arg(long, value_name = "DIR")]
    sysfs: Option<PathBuf>,
    /// That machine's CPU, as `perfscope doctor` prints it [default: the file DIR/cpuid]
    #[arg(long, value_name = "ID", requires = "sysfs")]
    cpuid: Option<String>,
}

/// One event on one PMU.
#[derive(Serialize)]
struct Row {
    name: String,
    pmu: String,
    #[serde(rename = "type")]
    type_id: u32,
    config: u64,
    config1: u64,
    config2: u64,
    exclude_user: bool,
    exclude_kernel: bool,
    exclude_hv: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cpus: Option<Vec<u32>>,
}

#[derive(Default)]
struct Explanation {
    rows: Vec<Row>,
    ratios: Vec<Ratio>,
    notes: Vec<String>,
    refusals: Vec<String>,
}

pub fn run(args: &Args, out: &mut Stdout) -> Outcome {
    let machine = match &args.sysfs {
        Some(sysfs) => described(sysfs, args.cpuid.clone()).map_err(Error::BadInput)?,
        None => Machine::this(),
    };
    let list = args.events.join(",");
    let Explanation { rows, ratios, notes, refusals } =
        if args.per_cpu { for_cpus(&list, &machine) } else { for_a_thread(&list, &machine) };
    if rows.is_empty() && notes.is_empty() && refusals.is_empty() {
        return Err(Error::BadInput("the list names no event; try `cycles,instructions`".into()));
    }
    if args.json {
        out.json(&rows)?;
        notes.iter().for_each(|note| tell(note));
    } else {
        print(&rows, &ratios, &notes, out)?;
    }
    if refusals.is_empty() { Ok(()) } else { Err(Error::Refused(refusals)) }
}

fn described(sysfs: &Path, cpuid: Option<String>) -> Result<Machine, String> {
    let devices = sysfs.join("bus/event_source/devices");
    devices.read_dir().map_err(|error| {
        format!("--sysfs needs a copy of /sys, and {} cannot be read: {error}", devices.display())
    })?;
    let cpuid = cpuid.or_else(|| std::fs::read_to_string(sysfs.join("cpuid")).ok());
    let cpuid = cpuid.map(|cpuid| cpuid.trim().to_owned());
    if let Some(cpuid) = cpuid.as_ref().filter(|cpuid| Cpu::from_cpuid(cpuid).is_none()) {
        return Err(format!(
            "{cpuid:?} is no CPU id; write vendor, family, then model and stepping in hex, as in \
             AuthenticAMD-25-11-1, or an Arm MIDR such as 0x413fd0c1"
        ));
    }
    Ok(Machine::at(sysfs, &sysfs.join("proc"), cpuid))
}

fn for_a_thread(list: &str, machine: &Machine) -> Explanation {
    let selection = events::resolve(list, machine);
    let mut explanation = Explanation { ratios: selection.ratios, ..Explanation::default() };
    for event in &selection.events {
        let row = |encoding| Row { group: event.group, ..Row::new(&event.name, encoding) };
        explanation.rows.extend(event.encodings().iter().map(row));
        match &event.counting {
            Ok(_) => explanation.notes.extend(remark(event)),
            Err(reason) => {
                let is_member = event.requested.starts_with('@');
                let name = if is_member { &event.name } else { &event.requested };
                explanation.refusals.push(format!("`{name}`: {reason}"));
            }
        }
    }
    explanation.notes.extend(selection.notes);
    let needs_pmu = |event: &Event| matches!(event.counting, Ok(Counting::Hardware(_)));
    if machine.cores.is_empty() && selection.events.iter().any(needs_pmu) {
        explanation.notes.push("sysfs shows no PMU, so the hardware events will not open".into());
    }
    explanation
}

fn remark(event: &Event) -> Option<String> {
    let name = &event.name;
    match &event.counting {
        Ok(Counting::CpuTime) => {
            Some(format!("{name} is read from the thread's CPU clock, kernel included"))
        }
        Ok(Counting::Usage(_)) => Some(format!("{name} is read from getrusage, kernel included")),
        Ok(Counting::Software(_)) if event.modes == Modes::Both && !name.ends_with("uk") => {
            Some(format!("{name} has to include the kernel, which may need CAP_PERFMON"))
        }
        _ => Some(format!("on this CPU {name} counts {}", event.meaning.as_ref()?)),
    }
}

fn for_cpus(list: &str, machine: &Machine) -> Explanation {
    let mut explanation = Explanation::default();
    for event in resolve_for_cpus(list, machine) {
        match event.counters {
            Ok(counters) => explanation.rows.extend(counters.into_iter().map(|counter| Row {
                cpus: Some(counter.cpus),
                ..Row::new(&event.name, &counter.encoding)
            })),
            Err(reason) => explanation.refusals.push(format!("`{}`: {reason}", event.requested)),
        }
    }
    explanation
}

impl Row {
    fn new(name: &str, encoding: &Encoding) -> Self {
        Self {
            name: name.to_owned(),
            pmu: encoding.pmu.clone(),
            type_id: encoding.type_id,
            config: encoding.config,
            config1: encoding.config1,
            config2: encoding.config2,
            exclude_user: encoding.exclude_user,
            exclude_kernel: encoding.exclude_kernel,
            exclude_hv: encoding.exclude_hv,
            group: None,
            cpus: None,
        }
    }

    fn cells(&self) -> [String; 4] {
        let more =
            [(1, self.config1), (2, self.config2)].into_iter().filter(|&(_, bits)| bits != 0);
        let more: String =
            more.map(|(number, bits)| format!(" config{number}={bits:#x}")).collect();
        let modes = match (self.exclude_user, self.exclude_kernel) {
            (false, false) => "user and kernel",
            (false, true) => "user",
            (true, _) => "kernel",
        };
        let place = match (&self.cpus, self.group) {
            (Some(cpus), _) => format!(", opened on {} CPUs", cpus.len()),
            (None, Some(group)) => format!(", in group {}", group + 1),
            (None, None) => String::new(),
        };
        let config = format!("{:#x}{more}", self.config);
        [self.pmu.clone(), self.type_id.to_string(), config, modes.to_owned() + &place]
    }
}

fn print(rows: &[Row], ratios: &[Ratio], notes: &[String], out: &mut Stdout) -> io::Result<()> {
    if !rows.is_empty() {
        let column = |(at, header): (usize, &str)| {
            Column::new(header, rows.iter().map(|row| row.cells()[at].clone())).left_aligned()
        };
        let table = TextTable {
            heading: "event".to_owned(),
            labels: rows.iter().map(|row| Label::new(0, &row.name)).collect(),
            leading: ["pmu", "type", "config", "counts"]
                .into_iter()
                .enumerate()
                .map(column)
                .collect(),
            ..TextTable::default()
        };
        // Codes must not be elided or wrapped. `Stdout` drops the colours where they are not wanted.
        write!(out, "{}", table.render(Screen { width: usize::MAX, has_colour: true }))?;
    }
    for paragraph in [&ratios.iter().map(formula).collect::<Vec<_>>(), notes] {
        if !paragraph.is_empty() {
            writeln!(out, "\n{}", paragraph.join("\n"))?;
        }
    }
    Ok(())
}

fn formula(ratio: &Ratio) -> String {
    let sum = |terms: &[Term]| {
        let term = |term: &Term| {
            let sign = if term.factor < 0.0 { '-' } else { '+' };
            match term.factor.abs() {
                1.0 => format!(" {sign} {}", term.metric),
                factor => format!(" {sign} {factor:?} x {}", term.metric).replace(".0 x", " x"),
            }
        };
        let text: String = terms.iter().map(term).collect();
        let text = text.trim_start_matches([' ', '+']);
        if text.contains(' ') { format!("({text})") } else { text.to_owned() }
    };
    let scale = match ratio.unit {
        RatioUnit::Plain => "",
        RatioUnit::Percent => "100% x ",
        RatioUnit::PerThousand => "1000 x ",
    };
    format!("{} = {scale}{} / {}", ratio.name, sum(&ratio.numerator), sum(&ratio.denominator))
}
