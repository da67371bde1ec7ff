//! Shortens scope names for display, as far as they stay unique.

use std::collections::{BTreeMap, BTreeSet};

use crate::profile::{Data, ScopeRecord};
use crate::site_name::split;

/// Names that differ only further up than this are shown in full.
const MOST_SEGMENTS: usize = 8;

/// The short form of each name, by its full form.
pub struct ShortNames<'a>(BTreeMap<&'a str, String>);

impl<'a> ShortNames<'a> {
    pub fn new(names: impl IntoIterator<Item = &'a str>) -> Self {
        let names: BTreeSet<&str> = names.into_iter().collect();
        let mut choices: Vec<Vec<String>> = names.iter().map(|name| forms(name)).collect();
        while lengthen_clashes(&mut choices) {}
        let shortest = choices.into_iter().map(|mut forms| forms.pop().unwrap_or_default());
        Self(names.into_iter().zip(shortest).collect())
    }

    /// For a profile's scopes, and the labels of their rows. Each kind is shortened on its own.
    pub fn of(data: &'a Data) -> Self {
        let mut names = Self::of_rows(&data.scopes);
        names.0.extend(Self::new(data.whole_scopes().map(|scope| &*scope.name)).0);
        names
    }

    /// For the types of those `scopes` that are `by` rows.
    pub fn of_rows(scopes: impl IntoIterator<Item = &'a ScopeRecord>) -> Self {
        let by_rows = scopes.into_iter().filter(|scope| !scope.is_label);
        Self::new(by_rows.filter_map(|scope| Some(by_label(&scope.name, scope.part_of.as_ref()?))))
    }

    /// What a row is called under its summed row. `None` for any other scope.
    pub fn of_row<'s>(&'s self, scope: &'s ScopeRecord) -> Option<&'s str> {
        Some(match by_label(&scope.name, scope.part_of.as_ref()?) {
            "" => "(empty)",
            label if scope.is_label => label,
            type_name => self.get(type_name),
        })
    }

    /// A name that was not among those given stays as it is.
    pub fn get<'s>(&'s self, name: &'s str) -> &'s str {
        self.0.get(name).map_or(name, String::as_str)
    }

    /// For a row that stands without its summed row: `request [/search]`.
    pub fn with_label(&self, scope: &ScopeRecord) -> String {
        match scope.part_of.as_ref().zip(self.of_row(scope)) {
            Some((whole, label)) => format!("{} [{label}]", self.get(whole)),
            None => self.get(&scope.name).to_owned(),
        }
    }
}

/// The label in a `by` row's name, `base [label]`.
fn by_label<'a>(name: &'a str, base: &str) -> &'a str {
    let label = || name.strip_prefix(base)?.strip_prefix(" [")?.strip_suffix(']');
    label().unwrap_or(name)
}

/// Drops each shortest form that is another name's too, and tells whether any was.
fn lengthen_clashes(choices: &mut [Vec<String>]) -> bool {
    let mut uses: BTreeMap<Option<String>, usize> = BTreeMap::new();
    for forms in choices.iter() {
        *uses.entry(forms.last().cloned()).or_default() += 1;
    }
    let mut changed = false;
    for forms in choices.iter_mut().filter(|forms| forms.len() > 1) {
        if uses[&forms.last().cloned()] > 1 {
            forms.pop();
            changed = true;
        }
    }
    changed
}

/// The ways to write a name, from the full one to the shortest.
pub fn forms(name: &str) -> Vec<String> {
    let segments = split(name, "::");
    let mut forms = Vec::new();
    if segments.iter().all(|segment| is_segment(segment)) {
        // A method keeps its type: `Prover::new` says what `new` does not.
        let is_method = segments.iter().rev().nth(1).is_some_and(|parent| {
            parent.starts_with(|first: char| first.is_uppercase() || first == '<')
        });
        for keep in 1 + usize::from(is_method)..=segments.len().min(MOST_SEGMENTS) {
            let tail = &segments[segments.len() - keep..];
            let joined = |form: &dyn Fn(&str) -> String| {
                tail.iter().map(|segment| form(segment)).collect::<Vec<_>>().join("::")
            };
            forms.push(joined(&|segment| trim_paths(without_trait(segment), 1)));
            forms.extend([1, 2].map(|keep| joined(&|segment| trim_paths(segment, keep))));
        }
    } else if name.starts_with(['&', '(', '[', '*']) {
        // A type such as `(a::B, c::D)`. Anything else is the user's own wording.
        forms.extend([1, 2].map(|keep| trim_paths(name, keep)));
    }
    forms.push(name.to_owned());
    forms.dedup();
    forms.reverse();
    forms
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// `name`, `Name<..>` or `<..>`.
fn is_segment(segment: &str) -> bool {
    let rest = segment.trim_start_matches(is_word);
    !segment.is_empty() && (rest.is_empty() || (rest.starts_with('<') && rest.ends_with('>')))
}

/// `Prover` for `<Prover as Trait>`. A blanket `impl`, for `T` or `_`, is known by its trait.
fn without_trait(segment: &str) -> &str {
    let inner = segment.strip_prefix('<').and_then(|rest| rest.strip_suffix('>'));
    match inner.map(|inner| split(inner, " as ")).as_deref() {
        Some(&[ty, _]) if ty.len() > 1 && ty.chars().all(|c| is_word(c) || c == ':') => ty,
        _ => segment,
    }
}

/// Keeps the last `keep` segments of each path within `text`.
fn trim_paths(text: &str, keep: usize) -> String {
    let pieces = text.split_inclusive(|character| !is_word(character) && character != ':');
    let trimmed = pieces.map(|piece| match piece.rmatch_indices("::").nth(keep - 1) {
        Some((cut, separator)) if !piece.starts_with(':') => &piece[cut + separator.len()..],
        _ => piece,
    });
    trimmed.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check<const N: usize>(names: [&str; N], expected: [&str; N]) {
        let short = ShortNames::new(names);
        assert_eq!(names.map(|name| short.get(name)), expected);
    }

    #[test]
    fn a_name_alone_keeps_its_function_and_type() {
        check(["app::io::parse", "app::Prover::eval"], ["parse", "Prover::eval"]);
        check(["<app::Prover as cs::System>::enforce"], ["Prover::enforce"]);
        check(["<T as app::Sum>::sum"], ["<T as Sum>::sum"]);
        check(["<&[T] as app::Sum>::sum"], ["<&[T] as Sum>::sum"]);
    }

    #[test]
    fn clashing_names_grow_until_they_differ() {
        check(["a::x::run", "a::y::run", "b::y::run"], ["x::run", "a::y::run", "b::y::run"]);
        check(["run", "app::run"], ["run", "app::run"]);
        check(
            ["<a::Key as fmt::Debug>::fmt", "<a::Key as fmt::Display>::fmt", "a::Key::fmt"],
            ["<Key as Debug>::fmt", "<Key as Display>::fmt", "a::Key::fmt"],
        );
        check(["<a::Key as T>::f", "<b::Key as T>::f"], ["<a::Key as T>::f", "<b::Key as T>::f"]);
    }

    #[test]
    fn types_lose_their_modules() {
        check(["alloc::vec::Vec<alloc::string::String>", "u8"], ["Vec<String>", "u8"]);
        check(["(a::B, &c::D)"], ["(B, &D)"]);
    }

    #[test]
    fn the_users_own_wording_stays() {
        let names = ["inner loop", "GET db::users", "::", "", "a::"];
        check(names, names);
    }

    #[test]
    fn a_by_row_gives_its_label() {
        assert_eq!(by_label("app::sum [[u8; 4]]", "app::sum"), "[u8; 4]");
        assert_eq!(by_label("other", "app::sum"), "other");
    }
}
