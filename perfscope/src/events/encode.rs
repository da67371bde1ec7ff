//! One entry to the numbers that perf would give the kernel, whatever is to be counted with them.

use std::cell::{Cell, OnceCell};

use super::cpu::Cpu;
use super::generic::{self, Generic, TYPE_SOFTWARE, TYPE_TRACEPOINT};
use super::syntax::{self, Body, Term};
use super::tables::{self, Row};
use super::{Encoding, failure, terms, tracepoint, unknown};
use crate::machine::{Machine, Pmu};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Core,
    Software,
    Tracepoint,
    /// On a PMU that serves several CPUs at once, and says which to ask in `cpumask`.
    Uncore,
    /// The `msr` PMU: it follows a thread, but cannot tell user space from the kernel.
    Register,
}

impl Kind {
    /// The other PMUs answer EINVAL to any `exclude` flag.
    pub fn tells_modes_apart(self) -> bool {
        !matches!(self, Self::Uncore | Self::Register)
    }
}

#[derive(Clone, Debug)]
pub struct Encoded {
    /// Canonical, without modifiers.
    pub name: String,
    /// The canonical name of the event that it is built on, if it is built on one.
    pub base: Option<String>,
    pub kind: Kind,
    /// One for each PMU, and never none. The `exclude` flags are left to the caller.
    pub encodings: Vec<Encoding>,
}

pub struct Encoder<'a> {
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
fn raw_code(word: &str, between_slashes: bool) -> Option<u64> {
    let hex = word.strip_prefix('r')?;
    syntax::digits(hex.strip_prefix("0x").filter(|_| between_slashes).unwrap_or(hex), 16)
}

/// `imc` and `uncore_imc` both stand for `uncore_imc_0`, `uncore_imc_1` and so on.
fn is_instance(pmu: &str, family: &str) -> bool {
    let stem = pmu.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix('_').unwrap_or(pmu);
    stem == family || stem.strip_prefix("uncore_") == Some(family)
}

fn by_kernel(pmu: &str, type_id: u32, config: u64) -> Vec<Encoding> {
    vec![Encoding { pmu: pmu.to_owned(), type_id, config, ..Encoding::default() }]
}

impl<'a> Encoder<'a> {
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
    fn pmus_with(&self, name: &str) -> Vec<&Pmu> {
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

    pub fn encode(&self, body: &Body) -> Result<Encoded, String> {
        match body {
            Body::Name(name) => self.named(name, &[]),
            Body::Preset(_) => Err("a preset is for counting threads; name its events".to_owned()),
            Body::Terms(head, terms) => self.with_terms(head, terms),
            Body::Tracepoint(system, event) => {
                let id = tracepoint::id(self.machine, system, event)
                    .map_err(|why| unknown::not_a_tracepoint(self, system, event).unwrap_or(why))?;
                let encodings = by_kernel("tracepoint", TYPE_TRACEPOINT, id);
                Ok(Encoded {
                    name: body.to_string(),
                    base: None,
                    kind: Kind::Tracepoint,
                    encodings,
                })
            }
        }
    }

    fn with_terms(&self, head: &str, terms: &[Term]) -> Result<Encoded, String> {
        let is_idle = |term: &&Term| match term {
            Term::Label(_) => true,
            Term::Number(key, _) => terms::FOR_SAMPLING.contains(&&**key),
            Term::Word(_) => false,
        };
        let terms: Vec<_> = terms.iter().filter(|term| !is_idle(term)).cloned().collect();
        let mut pmus: Vec<_> =
            self.pmus().filter(|pmu| pmu.name.eq_ignore_ascii_case(head)).collect();
        if pmus.is_empty() {
            pmus = self.pmus().filter(|pmu| is_instance(&pmu.name, head)).collect();
        }
        match &terms[..] {
            _ if pmus.is_empty() && self.is_event(head) => self.named(head, &terms),
            _ if pmus.is_empty() => Err(unknown::pmu(self, head)),
            [] => Err(format!("no event stands between the slashes, as in `{head}/event=0xc0/`")),
            [Term::Word(name)] if head == "software" && generic::software(name).is_some() => {
                self.named(name, &[])
            }
            _ => self.on_pmus(&pmus, &terms, Body::Terms(head.to_owned(), terms.clone())),
        }
    }

    fn named(&self, name: &str, terms: &[Term]) -> Result<Encoded, String> {
        if let Some(Generic { name, type_id, config }) = generic::software(name) {
            if !terms.is_empty() {
                return Err("a software event takes no terms but `name`".to_owned());
            }
            let (base, encodings) = (Some(name.clone()), by_kernel("software", type_id, config));
            return Ok(Encoded { name, base, kind: Kind::Software, encodings });
        }
        let pmus = self.pmus_with(name);
        if pmus.is_empty() {
            return Err(unknown::name(self, name));
        }
        let all_terms = [&[Term::Word(name.to_owned())], terms].concat();
        let body = match terms {
            [] => Body::Name(name.to_owned()),
            _ => Body::Terms(name.to_owned(), terms.to_vec()),
        };
        self.on_pmus(&pmus, &all_terms, body)
    }

    fn on_pmus(&self, pmus: &[&Pmu], terms: &[Term], body: Body) -> Result<Encoded, String> {
        let first = pmus.first().ok_or("no PMU has this event")?;
        let kind = match first.type_id {
            _ if first.is_core() => Kind::Core,
            TYPE_SOFTWARE => Kind::Software,
            TYPE_TRACEPOINT => Kind::Tracepoint,
            _ if first.file("cpumask").is_some() => Kind::Uncore,
            _ if first.name == "msr" => Kind::Register,
            _ => {
                return Err(format!(
                    "the PMU `{}` samples or traces, and gives no count",
                    first.name
                ));
            }
        };
        let names_pmu = matches!(&body, Body::Terms(head, _) if !self.is_event(head));
        let encodings = pmus.iter().map(|pmu| self.on_pmu(pmu, terms, names_pmu));
        let encodings = encodings.collect::<Result<Vec<_>, _>>().map_err(|fault| {
            let has_no_formats = kind == Kind::Core && self.machine.cores.is_empty();
            if has_no_formats { failure::no_pmu(self.machine) } else { fault }
        })?;
        let base = terms.iter().find_map(|term| match term {
            Term::Word(word) if !terms::exists(first, word) => Some(canonical(word)),
            _ => None,
        });
        if let (Kind::Software, [encoding]) = (kind, &encodings[..]) {
            let known = usize::try_from(encoding.config).ok();
            if let Some(names) = known.and_then(|number| generic::SOFTWARE.get(number)) {
                return self.named(names[0], &[]);
            }
        }
        // `cpu/cycles/` is `cycles`, but `cpu_atom/cycles/` is only a part of it.
        let is_whole = matches!(body, Body::Name(_)) || kind == Kind::Core && self.cores.len() == 1;
        let name = match (&base, terms) {
            (Some(base), [_]) if is_whole => base.clone(),
            (Some(base), [_]) if kind == Kind::Core => format!("{}/{base}/", first.name),
            _ => body.to_string(),
        };
        Ok(Encoded { name, base, kind, encodings })
    }

    /// For each core type, the first of `choices` that it has. A choice is a list of terms.
    pub fn first_of(&self, name: &str, choices: &[&str]) -> Result<Encoded, String> {
        let on = |pmu: &Pmu, choice: &str| {
            let terms: Vec<_> =
                choice.split(',').map(syntax::term).collect::<Result<_, _>>().ok()?;
            let is_absent =
                matches!(&terms[..], [Term::Word(word)] if self.alias(pmu, word).is_none());
            if is_absent { None } else { self.on_pmu(pmu, &terms, true).ok() }
        };
        let first = |pmu| choices.iter().find_map(|choice| on(pmu, choice));
        let encodings: Vec<_> = self.cores.iter().filter_map(first).collect();
        if encodings.is_empty() {
            return Err(failure::NOT_ON_THIS_CPU.to_owned());
        }
        Ok(Encoded { name: name.to_owned(), base: None, kind: Kind::Core, encodings })
    }

    /// Where the user `names_pmu`, its own name for an event wins over the generic one, as in perf.
    fn on_pmu(&self, pmu: &Pmu, terms: &[Term], names_pmu: bool) -> Result<Encoding, String> {
        let mut encoding =
            Encoding { pmu: pmu.name.clone(), type_id: pmu.type_id, ..Encoding::default() };
        let mut has_event = false;
        for term in terms {
            let word = match term {
                Term::Label(_) => continue,
                Term::Number(key, value) => {
                    terms::set(&mut encoding, pmu, key, *value)?;
                    continue;
                }
                Term::Word(word) if terms::exists(pmu, word) => {
                    terms::set(&mut encoding, pmu, word, 1)?;
                    continue;
                }
                Term::Word(word) => word,
            };
            if std::mem::replace(&mut has_event, true) {
                return Err(unknown::second_event(self, pmu, word));
            }
            let is_its_own = || names_pmu && pmu.file(&format!("events/{word}")).is_some();
            if let Some(generic) =
                generic::hardware(word).filter(|_| pmu.is_core() && !is_its_own())
            {
                self.set_generic(&mut encoding, pmu, &generic, terms.len() > 1)?;
            } else if let Some(code) = raw_code(word, true) {
                encoding.config |= code;
            } else {
                let alias = self.alias(pmu, word).ok_or_else(|| unknown::word(self, pmu, word))?;
                set_alias(&mut encoding, pmu, &alias)?;
            }
        }
        Ok(encoding)
    }

    fn set_generic(
        &self,
        encoding: &mut Encoding,
        pmu: &Pmu,
        generic: &Generic,
        has_terms: bool,
    ) -> Result<(), String> {
        // Only the CPU's own code can take further terms. On big.LITTLE it also works with
        // kernels that cannot aim a generic event at one PMU.
        if has_terms || self.machine.is_hybrid() && pmu.name.starts_with("armv") {
            let mut files = generic::sysfs_names(generic);
            if let Some(alias) = files.find_map(|name| pmu.file(&format!("events/{name}"))) {
                return set_alias(encoding, pmu, &alias);
            }
        }
        if has_terms {
            let name = &generic.name;
            return Err(format!("sysfs has no code for `{name}` to add terms to; give `event=`"));
        }
        let aim = if self.machine.is_hybrid() { u64::from(pmu.type_id) << 32 } else { 0 };
        (encoding.type_id, encoding.config) = (generic.type_id, generic.config | aim);
        Ok(())
    }
}

fn canonical(word: &str) -> String {
    let raw = || raw_code(word, true).map(|code| format!("r{code:x}"));
    generic::hardware(word).map(|generic| generic.name).or_else(raw).unwrap_or(word.to_owned())
}

fn set_alias(encoding: &mut Encoding, pmu: &Pmu, alias: &str) -> Result<(), String> {
    // `key=?` leaves the value to the user, whose own term is ORed in.
    for text in alias.split(',').filter(|text| !text.ends_with('?')) {
        match syntax::term(text)? {
            Term::Number(key, _) if terms::FOR_SAMPLING.contains(&&*key) => {}
            Term::Number(key, value) => terms::set(encoding, pmu, &key, value)?,
            Term::Word(key) => terms::set(encoding, pmu, &key, 1)?,
            Term::Label(_) => {}
        }
    }
    Ok(())
}
