//! perf's event syntax: text to entries and back. It knows no event's name.

use std::fmt;

use super::refusal::Refusal;
use crate::spelling::excerpt;

/// The longest list that is read.
pub const MAX_BYTES: usize = 64 * 1024;

/// Every modifier of perf's, in the order in which they are printed.
const MODIFIERS: &str = "ukhpPGHIDSWebR";

/// One event of a list. A fault in it leaves the others alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// As typed.
    pub text: String,
    /// Which pair of braces it stood in.
    pub group: Option<usize>,
    pub spec: Result<Spec, Refusal>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spec {
    pub body: Body,
    /// Its own, and those of its group.
    pub modifiers: Modifiers,
}

impl Spec {
    /// What `name=` calls it.
    pub fn label(&self) -> Option<&str> {
        let Body::Terms(_, terms) = &self.body else { return None };
        terms.iter().rev().find_map(|term| match term {
            Term::Label(label) => Some(&**label),
            _ => None,
        })
    }
}

/// Names are in lower case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Body {
    /// `cycles`, `r1a8`
    Name(String),
    /// `@cache`
    Preset(String),
    /// `cpu/event=0xc0/`, `cycles/name=clock/`
    Terms(String, Vec<Term>),
    /// `sched:sched_switch`
    Tracepoint(String, String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Term {
    /// `inv`, or an event's name.
    Word(String),
    Number(String, u64),
    /// `name=...`, which keeps its case.
    Label(String),
}

/// A set of the letters in `MODIFIERS`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modifiers(u16);

impl Modifiers {
    pub fn has(self, letter: char) -> bool {
        MODIFIERS.find(letter).is_some_and(|bit| self.0 >> bit & 1 == 1)
    }

    /// perf tells `h` from `H`, but has no `U` or `K`.
    fn bit(letter: char) -> Option<usize> {
        MODIFIERS.find(if matches!(letter, 'U' | 'K') {
            letter.to_ascii_lowercase()
        } else {
            letter
        })
    }

    pub fn parse(text: &str) -> Result<Self, Refusal> {
        let mut set = Self::default();
        for letter in text.chars() {
            let bit = Self::bit(letter).ok_or_else(|| {
                let letter = letter.escape_debug();
                Refusal::request(format!("`{letter}` is not a modifier"))
                    .with_hint("use u (user space), k (kernel) or uk")
            })?;
            let most = if letter == 'p' { 3 } else { 1 };
            if text.chars().filter(|&other| Self::bit(other) == Some(bit)).count() > most {
                return Err(Refusal::request(format!(
                    "the modifier `{letter}` is given too often"
                )));
            }
            set.0 |= 1 << bit;
        }
        Ok(set)
    }

    fn after_colon(text: &str) -> Result<Self, Refusal> {
        match text.trim() {
            "" => Err(Refusal::request("nothing follows the colon")
                .with_hint("add u, k or uk, or remove it")),
            letters => Self::parse(letters),
        }
    }
}

pub fn parse(list: &str) -> Vec<Entry> {
    if list.len() > MAX_BYTES {
        let fault =
            Refusal::request(format!("the list has {} bytes, and the limit is 64 KiB", list.len()));
        return vec![Entry { text: excerpt(list), group: None, spec: Err(fault) }];
    }
    let entry = |text, group, spec| Entry { text: excerpt(text), group, spec };
    let (mut entries, mut groups) = (Vec::new(), 0);
    for item in split(list) {
        match item.strip_prefix('{').map(group) {
            None => entries.push(entry(item, None, spec(item))),
            Some(Err(fault)) => entries.push(entry(item, None, Err(fault))),
            Some(Ok((members, shared))) => {
                for member in members {
                    let spec = spec(member).map(|Spec { body, modifiers }| Spec {
                        body,
                        modifiers: Modifiers(modifiers.0 | shared.0),
                    });
                    entries.push(entry(member, Some(groups), spec));
                }
                groups += 1;
            }
        }
    }
    entries
}

/// Splits at the commas that stand outside braces and slashes, and drops empty parts.
fn split(list: &str) -> impl Iterator<Item = &str> {
    let (mut braces, mut in_terms) = (0_usize, false);
    let parts = list.split(move |letter| {
        match letter {
            '{' => braces += 1,
            '}' => (braces, in_terms) = (braces.saturating_sub(1), false),
            '/' => in_terms = !in_terms,
            _ => {}
        }
        letter == ',' && braces == 0 && !in_terms
    });
    parts.map(str::trim).filter(|part| !part.is_empty())
}

/// The members and modifiers of a group, from the text after its opening brace.
fn group(text: &str) -> Result<(Vec<&str>, Modifiers), Refusal> {
    if text.contains('{') {
        return Err(
            Refusal::request("a group cannot hold a group").with_hint("close it with `}` first")
        );
    }
    let (inside, after) =
        text.split_once('}').ok_or(Refusal::request("the group has no closing `}`"))?;
    let modifiers = match after.trim().strip_prefix(':') {
        Some(letters) => Modifiers::after_colon(letters)?,
        None if after.trim().is_empty() => Modifiers::default(),
        None => return Err(Refusal::request("a comma, or a colon and modifiers, must follow `}`")),
    };
    let members: Vec<_> = split(inside).collect();
    if members.is_empty() {
        return Err(Refusal::request("the group is empty"));
    }
    Ok((members, modifiers))
}

fn spec(text: &str) -> Result<Spec, Refusal> {
    if let Some((head, rest)) = text.split_once('/') {
        let (terms, letters) =
            rest.split_once('/').ok_or(Refusal::request("the terms have no closing `/`"))?;
        if letters.trim().starts_with(':') {
            return Err(Refusal::request("after a slash, modifiers take no colon: write `.../u`"));
        }
        let terms = terms.split(',').filter(|term| !term.trim().is_empty()).map(term);
        let body = Body::Terms(name(head)?, terms.collect::<Result<_, _>>()?);
        return Ok(Spec { body, modifiers: Modifiers::parse(letters.trim())? });
    }
    let single = |text: &str| match text.trim().strip_prefix('@') {
        Some(preset) => name(preset).map(Body::Preset),
        None => name(text).map(Body::Name),
    };
    let tracepoint =
        |system, event| Ok::<_, Refusal>(Body::Tracepoint(name(system)?, name(event)?));
    let are_modifiers = |text: &str| text.trim().chars().all(|c| Modifiers::bit(c).is_some());
    let (body, letters) = match text.splitn(3, ':').collect::<Vec<_>>()[..] {
        [first, last] if are_modifiers(last) || first.starts_with('@') => {
            (single(first)?, Some(last))
        }
        [system, event] => (tracepoint(system, event)?, None),
        [_, middle, _] if are_modifiers(middle) => {
            return Err(Refusal::request(
                "modifiers go together after one colon, as in `cycles:uk`",
            ));
        }
        [system, event, letters] => (tracepoint(system, event)?, Some(letters)),
        _ => (single(text)?, None),
    };
    let modifiers = letters.map(Modifiers::after_colon).transpose()?.unwrap_or_default();
    // In lower case `a:Bu` would read back as a name with modifiers.
    match &body {
        Body::Tracepoint(_, event) if are_modifiers(event) => Err(Refusal::request(format!(
            "`{}` is neither modifiers nor a tracepoint's name",
            excerpt(event)
        ))),
        _ => Ok(Spec { body, modifiers }),
    }
}

fn name(text: &str) -> Result<String, Refusal> {
    word(text).map(str::to_ascii_lowercase)
}

fn word(text: &str) -> Result<&str, Refusal> {
    let text = text.trim();
    match text.chars().find(|&c| !c.is_ascii_alphanumeric() && !"_.-".contains(c)) {
        None if text.is_empty() => Err(Refusal::request("a name is missing")),
        None => Ok(text),
        Some('}') => Err(Refusal::request("there is a `}` with no `{`")),
        Some('*' | '?') => {
            Err(Refusal::request("wildcards are not expanded").with_hint("name each event"))
        }
        Some('=') => Err(Refusal::request("terms go between slashes, as in `cpu/event=0xc0/`")),
        Some(c) if c.is_whitespace() || c == ';' => {
            Err(Refusal::request("separate events with commas"))
        }
        Some(c) => Err(Refusal::request(format!("a name cannot hold `{}`", c.escape_debug()))),
    }
}

pub fn term(text: &str) -> Result<Term, Refusal> {
    let Some((key, value)) = text.split_once('=') else { return name(text).map(Term::Word) };
    let (key, value) = (name(key)?, value.trim());
    if value.is_empty() {
        return Err(Refusal::request(format!("`{}=` has no value", excerpt(&key))));
    }
    if key == "name" {
        return Ok(Term::Label(word(value.trim_matches(['\'', '"']))?.to_owned()));
    }
    let number = match value.get(..2) {
        Some("0x" | "0X") => digits(&value[2..], 16),
        _ => digits(value, 10),
    };
    let fault = || {
        let text = excerpt(text);
        Refusal::request(format!(
            "`{text}` needs a number of at most 64 bits, in decimal or as 0x and hex digits"
        ))
    };
    number.map(|number| Term::Number(key, number)).ok_or_else(fault)
}

/// Unlike `from_str_radix`, this takes no sign.
pub fn digits(text: &str, radix: u32) -> Option<u64> {
    u64::from_str_radix(text, radix).ok().filter(|_| !text.starts_with('+'))
}

impl fmt::Display for Modifiers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        MODIFIERS.chars().filter(|&letter| self.has(letter)).try_for_each(|c| write!(f, "{c}"))
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(word) => f.write_str(word),
            Self::Number(key, value) => write!(f, "{key}={value:#x}"),
            Self::Label(label) => write!(f, "name={label}"),
        }
    }
}

impl fmt::Display for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Preset(name) => write!(f, "@{name}"),
            Self::Tracepoint(system, event) => write!(f, "{system}:{event}"),
            Self::Terms(head, terms) => {
                let terms: Vec<_> = terms.iter().map(Term::to_string).collect();
                write!(f, "{head}/{}/", terms.join(","))
            }
        }
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&with_modifiers(&self.body.to_string(), &self.modifiers.to_string()))
    }
}

/// `cycles:k`, but `cpu/event=0xc0/k`.
pub fn with_modifiers(name: &str, letters: &str) -> String {
    let colon = if letters.is_empty() || name.ends_with('/') { "" } else { ":" };
    format!("{name}{colon}{letters}")
}
