//! One entry to the numbers that perf would give the kernel, whatever is to be counted with them.

use super::encoded::{Encoded, Kind};
use super::generic::{self, Generic, TYPE_SOFTWARE, TYPE_TRACEPOINT};
use super::refusal::Refusal;
use super::syntax::{self, Body, Term};
use super::vocabulary::{Vocabulary, raw_code};
use super::{Encoding, terms, tracepoint, unknown};
use crate::machine::Pmu;

/// `imc` and `uncore_imc` both stand for `uncore_imc_0`, `uncore_imc_1` and so on.
fn is_instance(pmu: &str, family: &str) -> bool {
    let stem = pmu.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix('_').unwrap_or(pmu);
    stem == family || stem.strip_prefix("uncore_") == Some(family)
}

fn by_kernel(pmu: &str, type_id: u32, config: u64) -> Vec<Encoding> {
    vec![Encoding { pmu: pmu.to_owned(), type_id, config, ..Encoding::default() }]
}

pub fn encode(known: &Vocabulary<'_>, body: &Body) -> Result<Encoded, Refusal> {
    match body {
        Body::Name(name) => named(known, name, &[]),
        Body::Preset(_) => {
            Err(Refusal::request("a preset is for counting threads").with_hint("name its events"))
        }
        Body::Terms(head, terms) => with_terms(known, head, terms),
        Body::Tracepoint(system, event) => {
            let id = tracepoint::id(known.machine, system, event)
                .map_err(|why| unknown::not_a_tracepoint(known, system, event).unwrap_or(why))?;
            let encodings = by_kernel("tracepoint", TYPE_TRACEPOINT, id);
            Ok(Encoded { name: body.to_string(), base: None, kind: Kind::Tracepoint, encodings })
        }
    }
}

fn with_terms(known: &Vocabulary<'_>, head: &str, terms: &[Term]) -> Result<Encoded, Refusal> {
    let is_idle = |term: &&Term| match term {
        Term::Label(_) => true,
        Term::Number(key, _) => terms::FOR_SAMPLING.contains(&&**key),
        Term::Word(_) => false,
    };
    let terms: Vec<_> = terms.iter().filter(|term| !is_idle(term)).cloned().collect();
    let mut pmus: Vec<_> = known.pmus().filter(|pmu| pmu.name.eq_ignore_ascii_case(head)).collect();
    if pmus.is_empty() {
        pmus = known.pmus().filter(|pmu| is_instance(&pmu.name, head)).collect();
    }
    match &terms[..] {
        _ if pmus.is_empty() && known.is_event(head) => named(known, head, &terms),
        _ if pmus.is_empty() => Err(unknown::pmu(known, head)),
        [] => Err(Refusal::request(format!(
            "no event stands between the slashes, as in `{head}/event=0xc0/`"
        ))),
        [Term::Word(name)] if head == "software" && generic::software(name).is_some() => {
            named(known, name, &[])
        }
        _ => on_pmus(known, &pmus, &terms, Body::Terms(head.to_owned(), terms.clone())),
    }
}

fn named(known: &Vocabulary<'_>, name: &str, terms: &[Term]) -> Result<Encoded, Refusal> {
    if let Some(Generic { name, type_id, config }) = generic::software(name) {
        if !terms.is_empty() {
            return Err(Refusal::request(
                "a software event takes no terms but `name`, and `period` when it is sampled",
            ));
        }
        let (base, encodings) = (Some(name.clone()), by_kernel("software", type_id, config));
        return Ok(Encoded { name, base, kind: Kind::Software, encodings });
    }
    let pmus = known.pmus_with(name);
    if pmus.is_empty() {
        return Err(unknown::name(known, name));
    }
    let all_terms = [&[Term::Word(name.to_owned())], terms].concat();
    let body = match terms {
        [] => Body::Name(name.to_owned()),
        _ => Body::Terms(name.to_owned(), terms.to_vec()),
    };
    on_pmus(known, &pmus, &all_terms, body)
}

fn on_pmus(
    known: &Vocabulary<'_>,
    pmus: &[&Pmu],
    terms: &[Term],
    body: Body,
) -> Result<Encoded, Refusal> {
    let first = pmus.first().ok_or(Refusal::request("no PMU has this event"))?;
    let kind = match first.type_id {
        _ if first.is_core() => Kind::Core,
        TYPE_SOFTWARE => Kind::Software,
        TYPE_TRACEPOINT => Kind::Tracepoint,
        _ if first.file("cpumask").is_some() => Kind::Uncore,
        _ if first.name == "msr" => Kind::Register,
        _ => {
            return Err(Refusal::request(format!(
                "the PMU `{}` samples or traces, and gives no count",
                first.name
            )));
        }
    };
    let names_pmu = matches!(&body, Body::Terms(head, _) if !known.is_event(head));
    let encodings = pmus.iter().map(|pmu| on_pmu(known, pmu, terms, names_pmu));
    let encodings = encodings.collect::<Result<Vec<_>, _>>().map_err(|fault| {
        let has_no_formats = kind == Kind::Core && known.machine.cores.is_empty();
        if has_no_formats { Refusal::no_pmu(known.machine) } else { fault }
    })?;
    let base = terms.iter().find_map(|term| match term {
        Term::Word(word) if !terms::exists(first, word) => Some(canonical(word)),
        _ => None,
    });
    if let (Kind::Software, [encoding]) = (kind, &encodings[..]) {
        let number = usize::try_from(encoding.config).ok();
        if let Some(names) = number.and_then(|number| generic::SOFTWARE.get(number)) {
            return named(known, names[0], &[]);
        }
    }
    // `cpu/cycles/` is `cycles`, but `cpu_atom/cycles/` is only a part of it.
    let is_whole = matches!(body, Body::Name(_)) || kind == Kind::Core && known.cores.len() == 1;
    let name = match (&base, terms) {
        (Some(base), [_]) if is_whole => base.clone(),
        (Some(base), [_]) if kind == Kind::Core => format!("{}/{base}/", first.name),
        _ => body.to_string(),
    };
    Ok(Encoded { name, base, kind, encodings })
}

/// For each core type, the first of `choices` that it has. A choice is a list of terms.
pub fn first_of(known: &Vocabulary<'_>, name: &str, choices: &[&str]) -> Result<Encoded, Refusal> {
    let on = |pmu: &Pmu, choice: &str| {
        let terms: Vec<_> = choice.split(',').map(syntax::term).collect::<Result<_, _>>().ok()?;
        let is_absent =
            matches!(&terms[..], [Term::Word(word)] if known.alias(pmu, word).is_none());
        if is_absent { None } else { on_pmu(known, pmu, &terms, true).ok() }
    };
    let first = |pmu| choices.iter().find_map(|choice| on(pmu, choice));
    let encodings: Vec<_> = known.cores.iter().filter_map(first).collect();
    if encodings.is_empty() {
        return Err(Refusal::not_on_this_cpu());
    }
    Ok(Encoded { name: name.to_owned(), base: None, kind: Kind::Core, encodings })
}

/// Where the user `names_pmu`, its own name for an event wins over the generic one, as in perf.
fn on_pmu(
    known: &Vocabulary<'_>,
    pmu: &Pmu,
    terms: &[Term],
    names_pmu: bool,
) -> Result<Encoding, Refusal> {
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
            return Err(unknown::second_event(known, pmu, word));
        }
        let is_its_own = || names_pmu && pmu.file(&format!("events/{word}")).is_some();
        if let Some(generic) = generic::hardware(word).filter(|_| pmu.is_core() && !is_its_own()) {
            set_generic(known, &mut encoding, pmu, &generic, terms.len() > 1)?;
        } else if let Some(code) = raw_code(word, true) {
            encoding.config |= code;
        } else {
            let alias = known.alias(pmu, word).ok_or_else(|| unknown::word(known, pmu, word))?;
            set_alias(&mut encoding, pmu, &alias)?;
        }
    }
    Ok(encoding)
}

fn set_generic(
    known: &Vocabulary<'_>,
    encoding: &mut Encoding,
    pmu: &Pmu,
    generic: &Generic,
    has_terms: bool,
) -> Result<(), Refusal> {
    // Only the CPU's own code can take further terms. On big.LITTLE it also works with
    // kernels that cannot aim a generic event at one PMU.
    if has_terms || known.machine.is_hybrid() && pmu.name.starts_with("armv") {
        let mut files = generic::sysfs_names(generic);
        if let Some(alias) = files.find_map(|name| pmu.file(&format!("events/{name}"))) {
            return set_alias(encoding, pmu, &alias);
        }
    }
    if has_terms {
        let name = &generic.name;
        return Err(Refusal::request(format!("sysfs has no code for `{name}` to add terms to"))
            .with_hint("give `event=`"));
    }
    // Otherwise the kernel sends it to the P-cores, even if they are all offline.
    let aim = if known.machine.is_hybrid() || pmu.name == "cpu_atom" {
        u64::from(pmu.type_id) << 32
    } else {
        0
    };
    (encoding.type_id, encoding.config) = (generic.type_id, generic.config | aim);
    Ok(())
}

fn canonical(word: &str) -> String {
    let raw = || raw_code(word, true).map(|code| format!("r{code:x}"));
    generic::hardware(word).map(|generic| generic.name).or_else(raw).unwrap_or(word.to_owned())
}

fn set_alias(encoding: &mut Encoding, pmu: &Pmu, alias: &str) -> Result<(), Refusal> {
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
