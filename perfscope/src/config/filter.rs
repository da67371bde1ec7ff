//! Which scopes are recorded.

use crate::report::names;
use crate::spelling::{excerpt, nearest, similarity};

/// With no pattern that includes, every scope is included. An exclusion always wins.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    patterns: Vec<Pattern>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Pattern {
    /// As typed, without the `-`.
    text: String,
    excludes: bool,
}

impl Filter {
    /// Comma-separated substrings or globs, in any case. Only `*` and `?` are wild, since names
    /// hold brackets.
    pub fn parse(text: &str) -> Self {
        // A comma within `<A, B>` or `(A, B)` is part of a name, unless they are never closed.
        let is_balanced = text.chars().fold(0, |depth, c| depth + nesting(c)) == 0;
        let mut depth = 0;
        let parts = text.split(|c| {
            depth += nesting(c);
            c == ',' && (depth <= 0 || !is_balanced)
        });
        let pattern = |part: &str| {
            let excluded = part.trim().strip_prefix('-');
            Pattern {
                text: excluded.unwrap_or(part).trim().to_owned(),
                excludes: excluded.is_some(),
            }
        };
        Self { patterns: parts.map(pattern).filter(|pattern| !pattern.text.is_empty()).collect() }
    }

    pub fn allows(&self, name: &str) -> bool {
        if self.patterns.is_empty() {
            return true;
        }
        let forms = forms_of(name);
        let of_kind = |excludes| self.patterns.iter().filter(move |p| p.excludes == excludes);
        let any_matches = |excludes| of_kind(excludes).any(|pattern| pattern.matches(&forms));
        !any_matches(true) && (of_kind(false).next().is_none() || any_matches(false))
    }

    /// A line for each pattern that matches none of `names`, which are all scopes that ran.
    pub fn complaints(&self, names: &[&str]) -> Vec<String> {
        let forms: Vec<_> = names.iter().map(|name| forms_of(name)).collect();
        let is_idle = |pattern: &&Pattern| !forms.iter().any(|forms| pattern.matches(forms));
        let complain = |pattern: &Pattern| {
            let hint = match pattern.nearest(&forms).and_then(|index| names.get(index)) {
                Some(name) => format!("; the nearest is `{name}`"),
                None => String::new(),
            };
            format!("PERFSCOPE_FILTER: `{}` matches no scope{hint}", excerpt(&pattern.text))
        };
        self.patterns.iter().filter(is_idle).map(complain).collect()
    }
}

fn nesting(letter: char) -> i64 {
    match letter {
        '<' | '(' | '[' => 1,
        '>' | ')' | ']' => -1,
        _ => 0,
    }
}

/// The ways to write a name, in lower case. `<app::Prover as Trait>::enforce` is shown as
/// `Prover::enforce`, or as `<Prover as Trait>::enforce`, so those must match too.
fn forms_of(name: &str) -> Vec<String> {
    let shown = names::forms(name).into_iter().map(|form| form.to_lowercase());
    let name = name.to_lowercase();
    let without_trait = || {
        let (before, rest) = name.split_once('<')?;
        let (owner, rest) = rest.split_once(" as ")?;
        Some(format!("{before}{owner}::{}", rest.split_once(">::")?.1))
    };
    let short = without_trait();
    [name].into_iter().chain(short).chain(shown).collect()
}

/// A path, and what is left of it as each leading module is dropped.
fn tails(path: &str) -> impl Iterator<Item = &str> {
    [path].into_iter().chain(path.match_indices("::").map(|(at, _)| &path[at + 2..]))
}

impl Pattern {
    fn matches(&self, forms: &[String]) -> bool {
        let text = self.text.to_lowercase();
        if !text.contains(['*', '?']) {
            return forms.iter().any(|form| form.contains(&text));
        }
        let glob: Vec<_> = text.chars().collect();
        let mut tails = forms.iter().flat_map(|form| tails(form));
        tails.any(|tail| glob_matches(&glob, &tail.chars().collect::<Vec<_>>()))
    }

    /// The index of the name that was probably meant.
    fn nearest(&self, names: &[Vec<String>]) -> Option<usize> {
        fn pieces(forms: &[String]) -> impl Iterator<Item = &str> {
            forms.iter().flat_map(|form| tails(form).chain(form.split([':', '<', '>', ' '])))
        }
        let bare = self.text.replace(['*', '?'], "").to_lowercase();
        let bare = bare.trim_matches(':');
        if let Some(piece) = nearest(bare, names.iter().flat_map(|forms| pieces(forms))) {
            return names.iter().position(|forms| pieces(forms).any(|other| other == piece));
        }
        let bare = excerpt(bare);
        let likeness = |index: &usize| {
            let each = pieces(&names[*index]).map(|piece| similarity(&bare, piece));
            each.fold(0.0, f64::max)
        };
        (0..names.len()).max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
    }
}

/// Goes back to the last `*` only, so no pattern takes exponential time.
fn glob_matches(glob: &[char], name: &[char]) -> bool {
    let (mut at_glob, mut at_name, mut retry) = (0, 0, None);
    while let Some(letter) = name.get(at_name) {
        match (glob.get(at_glob), retry) {
            (Some('*'), _) => (at_glob, retry) = (at_glob + 1, Some((at_glob, at_name))),
            (Some(wanted), _) if wanted == letter || *wanted == '?' => {
                (at_glob, at_name) = (at_glob + 1, at_name + 1);
            }
            (_, Some((star, from))) => (at_glob, at_name) = (star, from + 1),
            (_, None) => return false,
        }
    }
    glob.iter().skip(at_glob).all(|&rest| rest == '*')
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMES: [&str; 5] = [
        "app::parse",
        "app::io::parse_header",
        "<app::Prover as cs::System>::enforce",
        "app::sum[(u8, u16)]",
        "inner loop",
    ];

    #[track_caller]
    fn check(filter: &str, allowed: &[usize]) {
        let filter = Filter::parse(filter);
        let found: Vec<_> = (0..NAMES.len()).filter(|&i| filter.allows(NAMES[i])).collect();
        assert_eq!(found, allowed);
    }

    #[test]
    fn substrings_include_and_exclude() {
        check("", &[0, 1, 2, 3, 4]);
        check(" PARSE , inner loop,", &[0, 1, 4]);
        check("-parse", &[2, 3, 4]);
        check("- header,parse", &[0]);
    }

    #[test]
    fn a_glob_matches_the_whole_name_or_its_last_segments() {
        check("app::*", &[0, 1, 2, 3]);
        check("*::parse", &[0]);
        check("parse_*", &[1]);
        check("p?rse", &[0]);
        check("*a*a*a*a*a*a*a*a*a*a*a*a*z", &[]);
    }

    #[test]
    fn a_name_can_be_pasted_in_full_or_as_it_is_shown() {
        for (index, name) in NAMES.iter().enumerate() {
            assert!(Filter::parse(name).allows(NAMES[index]), "{name}");
        }
        check("Prover::enforce", &[2]);
        check("Prover::*", &[2]);
        check("sum[(u8, u16)],loop", &[3, 4]);
        check("<app::Prover,loop", &[2, 4]);
    }

    #[test]
    fn a_pattern_that_matches_nothing_is_told_the_nearest_name() {
        assert_eq!(
            Filter::parse("parse,enfroce,-parse_hdr*").complaints(&NAMES),
            [
                "PERFSCOPE_FILTER: `enfroce` matches no scope; the nearest is \
                 `<app::Prover as cs::System>::enforce`",
                "PERFSCOPE_FILTER: `parse_hdr*` matches no scope; the nearest is \
                 `app::io::parse_header`"
            ][..]
        );
        assert_eq!(Filter::parse("x").complaints(&[]), ["PERFSCOPE_FILTER: `x` matches no scope"]);
    }

    #[test]
    fn a_name_matches_as_the_summary_shows_it() {
        let filter = Filter::parse("<Key as Display>::fmt");
        assert!(filter.allows("<app::Key as core::fmt::Display>::fmt"));
        assert!(!filter.allows("<app::Key as core::fmt::Debug>::fmt"));
    }
}
