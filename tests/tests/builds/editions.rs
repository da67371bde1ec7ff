//! In each edition, a program behaves and lints as it does without its annotations.

use std::collections::BTreeSet;

use perfscope_tests::Outcome;

use crate::package::{Package, fixture, unannotated};

const EDITIONS: [&str; 3] = ["2018", "2021", "2024"];
const PROGRAMS: [&str; 2] = ["usage", "drops"];

const LINTS: [&str; 12] = [
    "clippy::pedantic",
    "clippy::nursery",
    "clippy::restriction",
    "future-incompatible",
    "let-underscore",
    "rust-2018-idioms",
    "rust-2021-compatibility",
    "rust-2024-compatibility",
    "trivial-casts",
    "unreachable-pub",
    "unused-qualifications",
    "unused-results",
];

type Test = (String, Box<dyn FnOnce() + Send>);

fn in_each_edition(name: &str, test: fn(&str)) -> [Test; 3] {
    EDITIONS.map(|edition| -> Test {
        (format!("{name}_in_{edition}"), Box::new(move || test(edition)))
    })
}

pub fn behaviour_tests() -> [Test; 3] {
    in_each_edition("behaviour_and_drop_order_are_unchanged", behaviour_is_unchanged)
}

pub fn lint_tests() -> [Test; 3] {
    in_each_edition("no_lint_is_added", no_lint_is_added)
}

/// Each program as `NAME`, and without annotations as `NAME_plain`.
pub fn twins(name: &str, edition: &str) -> Package {
    PROGRAMS.iter().fold(Package::new(name, edition), |package, program| {
        let source = fixture(program);
        package
            .program(program, &source)
            .program(&format!("{program}_plain"), &unannotated(&source))
    })
}

#[track_caller]
pub fn prints_as_its_twin(package: &Package, program: &str) -> Outcome {
    let plain = package.start(&format!("{program}_plain")).run().succeeded();
    assert!(plain.stdout.lines().count() > 10, "{plain}");
    let off = package.start(program).run().succeeded();
    assert_eq!((&off.stdout, &*off.stderr), (&plain.stdout, ""), "{program}, not recording");
    let on = package.start(program).profiled().run().succeeded();
    assert_eq!(on.stdout, plain.stdout, "{program}, recording");
    on
}

fn behaviour_is_unchanged(edition: &str) {
    let package = twins(&format!("run{edition}"), edition).build(&[]);
    prints_as_its_twin(&package, "drops");
    let outcome = prints_as_its_twin(&package, "usage");
    let prefix = format!("{}::", package.binary("usage"));
    let rows = outcome.profile().scopes.iter().map(|scope| {
        assert_eq!(scope.calls, 1, "{}", scope.name);
        (scope.name.replace(&prefix, ""), scope.items, scope.futures.map_or(0, |f| f.polls))
    });
    let expected = USAGE_ROWS.map(|(name, items, polls)| (name.to_owned(), items, polls));
    let (rows, expected): (BTreeSet<_>, BTreeSet<_>) = (rows.collect(), expected.into());
    let (extra, missing) = (&rows - &expected, &expected - &rows);
    assert!(extra.is_empty() && missing.is_empty(), "extra: {extra:?}\nmissing: {missing:?}");
}

/// Name, items and polls.
const USAGE_ROWS: [(&str, u64, u64); 49] = [
    ("empty", 0, 0),
    ("one_line", 0, 0),
    ("generic", 2, 0),
    ("generic [str]", 2, 0),
    ("opaque", 0, 0),
    ("borrowed", 0, 0),
    ("never", 0, 0),
    ("caller", 0, 0),
    ("inner_attribute", 0, 0),
    ("with_items_inside", 3, 0),
    ("foreign_abi", 1 << 40, 0),
    ("match", 0, 0),
    ("async_one_line", 0, 1),
    ("async_empty", 0, 1),
    ("async_opaque", 2, 1),
    ("async_coerces", 0, 1),
    ("async_closure", 0, 1),
    ("async_gives_future", 0, 1),
    ("async_patterns", 2, 1),
    ("async_explicit_return", 0, 1),
    ("returns_future", 2, 1),
    ("returns_boxed", 0, 1),
    ("returns_early", 0, 1),
    ("passes_on", 0, 1),
    ("delegates", 0, 1),
    ("returns_pinned", 0, 1),
    ("async_borrows", 0, 2),
    ("async_recurses", 0, 1),
    ("<u8 as Native>::declared_async", 0, 1),
    ("<u8 as Native>::declared_send", 0, 1),
    ("<u8 as Native>::call", 0, 1),
    ("Native::provided", 0, 1),
    ("Grid::run", 0, 0),
    ("own name", 0, 0),
    ("Grid::despite_condition", 0, 0),
    ("Grid::replace", 0, 1),
    ("Shape::provided", 0, 0),
    ("Shape::provided [Grid<u8, 2>]", 0, 0),
    ("<Grid as Shape>::run", 0, 0),
    ("<Server as Service>::inside", 3, 2),
    ("<Proxy as Service>::before", 0, 2),
    ("module::free", 0, 0),
    ("Server::elsewhere", 0, 0),
    ("module::nested::deep", 255, 0),
    ("made by_macro", 1, 1),
    ("Proxy::from_item", 0, 0),
    ("Proxy::from_block", 0, 0),
    ("with_closures", 0, 0),
    ("with_closures [3]", 0, 0),
];

fn no_lint_is_added(edition: &str) {
    assert_no_lint_is_added(&twins(&format!("lint{edition}"), edition), &[]);
}

pub fn assert_no_lint_is_added(package: &Package, options: &[&str]) {
    let mut arguments =
        [&["clippy", "--message-format=json"], options, &["--", "--cap-lints=warn"]].concat();
    arguments.extend(LINTS.iter().flat_map(|lint| ["-W", lint]));
    let outcome = package.cargo(&arguments).run().succeeded();
    for program in PROGRAMS {
        let before = package.warnings(&outcome, &format!("{program}_plain"));
        assert!(before.iter().any(|(lint, _)| lint == "clippy::print_stdout"), "clippy was idle");
        let source = fixture(program);
        let mut added = package.warnings(&outcome, program);
        added.retain(|warning| !before.contains(warning));
        let text = |line: u64| source.lines().nth(line as usize - 1).unwrap_or_default();
        // The twin lacks the fixture's own imports of the library.
        added.retain(|&(_, line)| !text(line).contains("use "));
        let describe =
            |(lint, line): &(String, u64)| format!("{lint} at {line}: {}\n", text(*line));
        assert!(
            added.is_empty(),
            "{program} gains\n{}",
            added.iter().map(describe).collect::<String>()
        );
    }
}
