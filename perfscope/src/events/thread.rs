//! An event list as the things to count for one thread.

use std::collections::{HashMap, HashSet};

use super::encode::{encode, first_of};
use super::encoded::{Encoded, Kind};
use super::generic::{self, TYPE_SOFTWARE};
use super::presets::{self, Member};
use super::ratios::{self, Formula};
use super::refusal::Refusal;
use super::syntax::{self, Body, Entry, Modifiers, with_modifiers};
use super::vocabulary::Vocabulary;
use super::{Counting, Event, Modes, Selection, Usage, meaning, modes, pitfalls};
use crate::machine::Machine;
use crate::profile::metric;

/// Each event fails alone: one that is refused stays in the list, with the reason.
pub fn resolve(text: &str, machine: &Machine) -> Selection {
    let mut list = List {
        known: Vocabulary::new(machine),
        selection: Selection::default(),
        places: HashMap::new(),
        labels: HashSet::new(),
        formulas: Vec::new(),
    };
    for entry in syntax::parse(text) {
        list.add_entry(&entry);
    }
    list.selection.ratios = ratios::of(&list.selection.events, &list.formulas);
    list.selection
}

/// What `getrusage` can supply if the event cannot be opened. It also counts the faults that
/// are taken inside system calls.
pub fn usage_stand_in(event: &Event) -> Option<Usage> {
    let Ok(Counting::Software(encoding)) = &event.counting else { return None };
    let names = generic::SOFTWARE.get(usize::try_from(encoding.config).ok()?)?;
    match names[0] {
        _ if encoding.type_id != TYPE_SOFTWARE || encoding.exclude_user => None,
        "page-faults" => Some(Usage::Faults),
        "minor-faults" => Some(Usage::MinorFaults),
        "major-faults" => Some(Usage::MajorFaults),
        _ => None,
    }
}

struct List<'a> {
    known: Vocabulary<'a>,
    selection: Selection,
    /// Where each name stands in the selection.
    places: HashMap<String, usize>,
    /// The names that the user chose. Any other name stands for one event.
    labels: HashSet<String>,
    formulas: Vec<Formula>,
}

fn refused(entry: &Entry, name: String, reason: Refusal) -> Event {
    let asked = entry.spec.as_ref().ok().and_then(|spec| modes::asked_for(spec.modifiers).ok()?);
    Event {
        name,
        requested: entry.text.clone(),
        modes: asked.unwrap_or(Modes::User),
        meaning: None,
        group: entry.group,
        counting: Err(reason),
        perf_encoding: None,
    }
}

/// Metrics of a profile that are no events.
fn is_ours(name: &str) -> bool {
    [metric::TIME, metric::LATENCY].contains(&name) || metric::is_from_allocator(name)
}

impl List<'_> {
    fn note(&mut self, note: String) {
        if !self.selection.notes.contains(&note) {
            self.selection.notes.push(note);
        }
    }

    fn add_entry(&mut self, entry: &Entry) {
        let spec = match &entry.spec {
            Ok(spec) => spec,
            Err(fault) => return self.add(refused(entry, entry.text.clone(), fault.clone())),
        };
        match &spec.body {
            Body::Name(name) if is_ours(name) => self.note(format!(
                "`{name}` need not be listed: time is always measured, and allocations wherever \
                 perfscope::Alloc is the global allocator"
            )),
            Body::Preset(name) => {
                if let Err(reason) = self.add_preset(entry, name, spec.modifiers) {
                    self.add(refused(entry, entry.text.clone(), reason));
                }
            }
            body => {
                let event = encode(&self.known, body).and_then(|encoded| {
                    self.for_thread(entry, encoded, spec.modifiers, spec.label())
                });
                self.add(event.unwrap_or_else(|why| refused(entry, entry.text.clone(), why)));
            }
        }
        if let Some(note) = modes::ignored(spec) {
            self.note(note.to_owned());
        }
    }

    fn add_preset(
        &mut self,
        entry: &Entry,
        name: &str,
        modifiers: Modifiers,
    ) -> Result<(), Refusal> {
        let machine = self.known.machine;
        let preset = presets::find(name, self.known.cpu, machine)?;
        modes::asked_for(modifiers)?;
        if name != "sched" && machine.cores.is_empty() {
            return Err(Refusal::no_pmu(machine));
        }
        for member in preset.members {
            let (name, encoded, meaning) = match member {
                Member::Plain(name) => {
                    (name, encode(&self.known, &Body::Name(name.to_lowercase())), None)
                }
                Member::Named { name, terms, meaning } => {
                    (name, first_of(&self.known, name, terms), Some(meaning))
                }
                Member::Missing { name, cause, hint } => {
                    (name, Err(Refusal::request(cause).with_hint(hint)), None)
                }
            };
            let event =
                encoded.and_then(|encoded| self.for_thread(entry, encoded, modifiers, None));
            let mut event = event.unwrap_or_else(|why| refused(entry, name.to_owned(), why));
            event.meaning = meaning.map(str::to_owned).or(event.meaning);
            self.add(event);
        }
        if let Some(note) = preset.note {
            self.note(format!("@{name} {note}"));
        }
        self.formulas.extend(preset.formulas);
        Ok(())
    }

    fn add(&mut self, mut event: Event) {
        if let Some(&place) = self.places.get(&event.name) {
            let first = &mut self.selection.events[place];
            let may_differ = self.labels.contains(&event.name) && event.counting.is_ok();
            if first.counting == event.counting || !may_differ {
                first.group = first.group.or(event.group);
                return;
            }
            let reason =
                Refusal::request(format!("another event is already named `{}`", event.name));
            if self.places.contains_key(&event.requested) {
                return self.note(format!("`{}` is left out: {reason}", event.requested));
            }
            (event.name, event.counting) = (event.requested.clone(), Err(reason));
        }
        self.places.insert(event.name.clone(), self.selection.events.len());
        self.selection.events.push(event);
    }

    fn for_thread(
        &mut self,
        entry: &Entry,
        mut encoded: Encoded,
        modifiers: Modifiers,
        label: Option<&str>,
    ) -> Result<Event, Refusal> {
        let asked = modes::asked_for(modifiers)?;
        if label.is_some_and(|label| is_ours(label) || label == metric::CPU_TIME) {
            return Err(Refusal::request("the profile has a metric of that name")
                .with_hint("choose another"));
        }
        let software = if encoded.kind == Kind::Software { &*encoded.name } else { "" };
        let elsewhere = match software {
            "task-clock" | "cpu-clock" => Some((metric::CPU_TIME, Counting::CpuTime)),
            "context-switches" => Some(("context-switches", Counting::Usage(Usage::Switches))),
            _ => None,
        };
        // These happen in the kernel. With it left out they open, and read 0.
        let needs_kernel = ["cpu-migrations", "cgroup-switches"].contains(&software)
            || matches!(encoded.kind, Kind::Tracepoint | Kind::Register);
        let usual = if needs_kernel { Modes::Both } else { Modes::User };
        // A `:u` on a whole group or preset is ignored for such an event, which would otherwise
        // read 0.
        let is_member = entry.group.is_some() || entry.text.starts_with('@');
        let asked = asked.filter(|_| !(needs_kernel && is_member));
        let modes = asked.unwrap_or(usual);
        if needs_kernel && modes == Modes::User {
            return Err(Refusal::request("it is counted in the kernel, so `:u` would read 0")
                .with_hint("leave that out"));
        }
        modes::apply(&mut encoded, modes, modifiers);
        let suffix = if needs_kernel { "" } else { modes.suffix() };
        let name = with_modifiers(label.unwrap_or(&encoded.name), suffix);
        self.labels.extend(label.map(|_| name.clone()));
        if let Some(reason) = pitfalls::for_a_thread(&self.known, &encoded) {
            return Ok(refused(entry, name, reason));
        }
        if let Some(caveat) = pitfalls::caveat(&self.known, &encoded) {
            self.note(format!("{name} {caveat}"));
        }
        let meaning = encoded.base.as_deref().and_then(|base| meaning::of(self.known.cpu, base));
        let first = encoded.encodings.first().cloned().unwrap_or_default();
        let mut event = Event {
            name,
            requested: entry.text.clone(),
            modes,
            meaning: meaning.map(str::to_owned),
            group: entry.group,
            counting: Ok(match encoded.kind {
                Kind::Core => Counting::Hardware(encoded.encodings),
                _ => Counting::Software(first.clone()),
            }),
            perf_encoding: None,
        };
        if let Some((name, counting)) = elsewhere {
            if asked.is_some_and(|modes| modes != Modes::Both) && counting == Counting::CpuTime {
                self.note(format!("{name} always covers both user space and the kernel"));
            }
            (event.name, event.modes) = (name.to_owned(), Modes::Both);
            (event.counting, event.perf_encoding) = (Ok(counting), Some(first));
        }
        Ok(event)
    }
}
