//! The variants of each experiment do equal work, and differ as their guide says.

#[path = "../branches.rs"]
mod branches;
#[path = "../chains.rs"]
mod chains;
#[path = "../layout.rs"]
mod layout;
#[path = "../terms.rs"]
mod terms;

use std::process::ExitCode;

use perfscope_tests::{Child, Outcome, Suite, named};

#[track_caller]
fn doing_equal_work<const N: usize>(
    example: &str,
    scope: &str,
    variants: [&str; N],
) -> [Outcome; N] {
    let outcomes =
        variants.map(|variant| Child::scenario(example).arg(variant).profiled().run().succeeded());
    let work = |outcome: &Outcome| {
        (outcome.stdout.clone(), outcome.scope(scope).calls, outcome.scope(scope).items)
    };
    outcomes.iter().for_each(|outcome| assert_eq!(work(outcome), work(&outcomes[0])));
    outcomes
}

fn terms_differ_in_their_allocations() {
    let outcomes =
        doing_equal_work("terms::main", "enforce_xor", ["vec", "smallvec", "temporaries"]);
    assert_eq!(outcomes[0].stdout, "1000000 of 1000000 constraints hold\n");
    let [vec, small, temporaries] =
        outcomes.map(|o| o.scope("enforce_xor").per_call("allocs").unwrap());
    assert!(small == 0.0 && vec > 0.0 && temporaries > vec, "{vec} {small} {temporaries}");
}

fn the_other_experiments_do_equal_work() {
    doing_equal_work("chains::main", "product", ["one", "eight"]);
    doing_equal_work("branches::main", "sum_of_large", ["sorted", "random"]);
    doing_equal_work("layout::main", "sum_of_line", ["rows", "columns"]);
}

fn an_unknown_variant_gets_the_choices() {
    let outcome = Child::scenario("chains::main").arg("two").run();
    assert_eq!((outcome.status.code(), &*outcome.stderr), (Some(2), "give one of: one, eight\n"));
}

fn main() -> ExitCode {
    Suite::new(named![terms::main, chains::main, branches::main, layout::main])
        .tests(named![
            terms_differ_in_their_allocations,
            the_other_experiments_do_equal_work,
            an_unknown_variant_gets_the_choices,
        ])
        .run()
}
