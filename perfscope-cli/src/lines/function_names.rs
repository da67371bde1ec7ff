//! A symbol's name in the form that scopes have: demangled, with no generic arguments, and with a
//! closure named after its function. All instantiations of a function then add up, and match
//! between two builds.

use perfscope::__private::profile::SourceFrame;
use perfscope::__private::report::names::ShortNames;
use perfscope::__private::site_name::{function_name, split};

/// It is empty for a closure of which the debug info has only `{closure#0}`.
pub fn plain(symbol: &str) -> String {
    let name = addr2line::demangle_auto(symbol.into(), None);
    // The v0 mangling gives `f::<T>`, `{closure#0}` and `<Type>::method`, where the other has
    // `f<T>`, `{{closure}}` and `Type::method`.
    let is_named = |segment: &&str| {
        !segment.starts_with('{') && (!segment.starts_with('<') || segment.starts_with("<impl "))
    };
    let segments = split(&name, "::");
    let first = match segments[0].strip_prefix('<').and_then(|rest| rest.strip_suffix('>')) {
        Some(ty) if split(ty, " as ").len() == 1 && ty.starts_with(char::is_alphabetic) => ty,
        _ if segments[0].starts_with('{') => "",
        _ => segments[0],
    };
    let path: Vec<&str> =
        [first].into_iter().chain(segments[1..].iter().copied().filter(is_named)).collect();
    function_name(&path.join("::"))
}

/// Gives each frame that has no name that of the nearest function around it in the same file.
pub fn name_closures(frames: &mut [SourceFrame]) {
    for at in (0..frames.len()).rev() {
        if let [frame, around @ ..] = &mut frames[at..]
            && frame.function.is_empty()
        {
            let holder = around.iter().find(|outer| outer.file == frame.file);
            frame.function =
                holder.map_or("{closure}".to_owned(), |holder| holder.function.clone());
        }
    }
}

/// Whether a frame of this name is the function that holds a scope. A `tracing` span gives only the
/// last part of that function's path, and so do line tables for an inlined frame. A symbol with no
/// path is a C function, such as `main` or `read`.
pub fn is_function_of_scope(frame: &str, is_inlined: bool, function: &str) -> bool {
    let is_end_of = |short: &str, long: &str| {
        !short.contains("::") && long.strip_suffix(short).is_some_and(|path| path.ends_with("::"))
    };
    frame == function || is_end_of(function, frame) || (is_inlined && is_end_of(frame, function))
}

/// Follows the name of the function that entered the kernel, for samples that were taken there.
pub const IN_KERNEL: &str = " [kernel]";

/// Each name as short as it can be among these.
pub fn shortened<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Vec<String> {
    let parts = |name: &'a str| {
        name.strip_suffix(IN_KERNEL).map_or((name, ""), |function| (function, IN_KERNEL))
    };
    let short = ShortNames::new(names.clone().map(|name| parts(name).0));
    names.map(parts).map(|(function, suffix)| format!("{}{suffix}", short.get(function))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_manglings_and_line_tables_give_the_name_that_a_scope_has() {
        for (symbol, name) in [
            ("_ZN3app4eval28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE", "app::eval"),
            ("_RINvCs1234_3app4evalhEB2_", "app::eval"),
            ("<app::Prover<Fr>>::new::{closure#0}", "app::Prover::new"),
            (
                "<app::Prover<F> as cs::System<F>>::enforce::<A>",
                "<app::Prover as cs::System>::enforce",
            ),
            ("app::io::<impl cs::Read for app::Key>::read", "<app::Key as cs::Read>::read"),
            ("push<(usize, u8), alloc::alloc::Global>", "push"),
            ("{closure#2}<u8>", ""),
            ("malloc", "malloc"),
        ] {
            assert_eq!(plain(symbol), name, "{symbol}");
        }
    }

    #[test]
    fn only_a_bare_name_matches_the_end_of_a_path() {
        assert!(is_function_of_scope("new", true, "app::Prover::new"));
        assert!(is_function_of_scope("app::eval", false, "eval"));
        assert!(!is_function_of_scope("main", false, "app::main"));
        assert!(!is_function_of_scope("alloc::Vec::new", true, "app::Prover::new"));
        assert!(!is_function_of_scope("val", true, "app::eval"));
    }
}
