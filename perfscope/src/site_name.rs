//! Scope names, from what `core::any::type_name` gives.
//!
//! That text is not specified, so any input yields some name and none panics.

const CLOSURE: &str = "{{closure}}";

/// The name of the function that holds the marker function of this type.
pub fn from_marker(type_name: &str) -> String {
    let plain = without_generics(type_name);
    let mut path = split(&plain, "::");
    if path.len() > 1 {
        path.pop();
    }
    function_path(&path)
}

/// The label of a `by` row. A closure has no name, so it goes by the function that holds it.
pub fn by_label(type_name: &str) -> String {
    if !type_name.ends_with(CLOSURE) {
        // `Vec<u8>` and `Vec<u16>` are the very difference that `by` asks for.
        return type_name.to_owned();
    }
    function_name(type_name)
}

/// A function's path as scopes have it: with no generic arguments, and no closures.
pub fn function_name(path: &str) -> String {
    function_path(&split(&without_generics(path), "::"))
}

fn function_path(segments: &[&str]) -> String {
    let mut path: Vec<String> = Vec::new();
    for &segment in segments.iter().filter(|&&segment| segment != CLOSURE) {
        let Some(block) = segment.strip_prefix("<impl ").and_then(|rest| rest.strip_suffix('>'))
        else {
            path.push(segment.to_owned());
            continue;
        };
        // The compiler names an `impl` by its module when that is not the type's. Which file a
        // method stands in should not change its name.
        path = vec![match split(block, " for ")[..] {
            [implemented, ty] => format!("<{ty} as {implemented}>"),
            _ if block.starts_with("dyn ") => format!("<{block}>"),
            _ => block.to_owned(),
        }];
    }
    // A type that is declared within an async function has closures in its path too.
    path.join("::").replace(&format!("::{CLOSURE}"), "")
}

/// Each character with the number of angle brackets around it. A bracket counts as inside itself.
fn with_depth(text: &str) -> impl Iterator<Item = (usize, char, usize)> {
    let (mut depth, mut previous) = (0_usize, ' ');
    text.char_indices().map(move |(index, character)| {
        // Neither the arrow of `fn() -> T` nor a const argument `'<'` is a bracket.
        let is_quoted = previous == '\'' && text[index..].chars().nth(1) == Some('\'');
        depth += usize::from(character == '<' && !is_quoted);
        let here = depth;
        if character == '>' && previous != '-' && !is_quoted {
            depth = depth.saturating_sub(1);
        }
        previous = character;
        (index, character, here)
    })
}

/// Splits at each `separator` outside angle brackets.
pub fn split<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for (index, _, depth) in with_depth(text) {
        if depth == 0 && index >= start && text[index..].starts_with(separator) {
            parts.push(&text[start..index]);
            start = index + separator.len();
        }
    }
    parts.push(&text[start..]);
    parts
}

/// Drops brackets that follow a name, and keeps those of `<Type as Trait>`.
fn without_generics(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut dropping_from = None;
    for (_, character, depth) in with_depth(text) {
        if dropping_from.is_some_and(|from| depth >= from) {
            continue;
        }
        let follows_name =
            plain.ends_with(|last: char| last.is_alphanumeric() || "_}".contains(last));
        dropping_from = (character == '<' && follows_name).then_some(depth);
        if dropping_from.is_none() {
            plain.push(character);
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use std::any::type_name_of_val;

    use super::*;

    #[test]
    fn a_type_within_an_async_function_loses_its_closures() {
        let marker = "<io::copy::{{closure}}::{{closure}}::Copying as Future>::poll::marker";
        assert_eq!(from_marker(marker), "<io::copy::Copying as Future>::poll");
    }

    #[test]
    fn a_marker_names_its_function() {
        for (function, name) in [
            ("app::parse", "app::parse"),
            ("app::parse::{{closure}}::{{closure}}", "app::parse"),
            ("app::Prover<_>::eval", "app::Prover::eval"),
            ("app::Map<alloc::vec::Vec<u8>, fn(u8) -> u8>::get", "app::Map::get"),
            ("app::Tag<'>'>::get", "app::Tag::get"),
            ("<app::Prover<S> as cs::System<S>>::enforce", "<app::Prover as cs::System>::enforce"),
            ("<&[T] as app::Sum>::sum::inner", "<&[T] as app::Sum>::sum::inner"),
            ("<fn(u8) -> u8 as app::Run>::run", "<fn(u8) -> u8 as app::Run>::run"),
            ("app::io::<impl app::Prover<S>>::save", "app::Prover::save"),
            ("app::io::<impl dyn app::Shape>::save", "<dyn app::Shape>::save"),
            ("app::_::<impl ser::Save<W> for app::Key<T>>::save", "<app::Key as ser::Save>::save"),
            ("größe::Maß<T>::wert", "größe::Maß::wert"),
        ] {
            assert_eq!(from_marker(&format!("{function}::__perfscope_marker")), name);
        }
    }

    #[test]
    fn this_compiler_gives_the_expected_text() {
        struct Prover<T>(T);
        impl<T> Prover<T> {
            fn eval(&self) -> &'static str {
                fn marker() {}
                type_name_of_val(&marker)
            }
        }
        let test = concat!(module_path!(), "::this_compiler_gives_the_expected_text");
        assert_eq!(from_marker(Prover(1).eval()), format!("{test}::Prover::eval"));
        assert_eq!(by_label(type_name_of_val(&|| ())), test);
    }

    #[test]
    fn a_closure_is_labelled_by_its_function_and_a_type_in_full() {
        for (ty, label) in [
            ("gadgets::Bit::xor<Fr, &mut cs::Namespace<'_, Fr>>::{{closure}}", "gadgets::Bit::xor"),
            (
                "<cs::MultiEq<Fr> as ops::Drop>::drop::{{closure}}",
                "<cs::MultiEq as ops::Drop>::drop",
            ),
            ("app::main::{{closure}}::{{closure}}", "app::main"),
            ("alloc::vec::Vec<u8>", "alloc::vec::Vec<u8>"),
            ("u32", "u32"),
        ] {
            assert_eq!(by_label(ty), label);
        }
    }

    #[test]
    fn unexpected_text_still_gives_a_name() {
        for (text, name) in
            [("", ""), ("f", "f"), ("a>>::b::m", "a>>::b"), ("a:::b", "a"), ("<a::b", "<a::b")]
        {
            assert_eq!(from_marker(text), name);
        }
    }
}
