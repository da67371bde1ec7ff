//! The `main` of a test binary: one scenario in a child, otherwise the tests.

use std::fmt::Debug;
use std::process::ExitCode;
use std::str::FromStr;

use libtest_mimic::{Arguments, Completion, Trial};

/// Outside the `PERFSCOPE` prefix, under which the library reports unknown names.
pub const SCENARIO_VARIABLE: &str = "TEST_SCENARIO";

/// A scenario or a test, with its name.
pub type Named = (&'static str, fn());

/// Pairs each function with its name.
#[macro_export]
macro_rules! named {
    ($($function:path),* $(,)?) => {
        ::std::vec![$((stringify!($function), $function as fn())),*]
    };
}

/// In a scenario, the value of the `index`th [`Child::arg`](crate::Child::arg), from 0.
#[track_caller]
pub fn argument<T: FromStr<Err: Debug>>(index: usize) -> T {
    let text = std::env::args().nth(index + 1).expect("the scenario lacks an argument");
    text.parse().expect("the scenario's argument is malformed")
}

pub struct Suite {
    arguments: Option<Arguments>,
    trials: Vec<Trial>,
}

impl Suite {
    /// In a child, runs its scenario at once. Everything else on the suite then does nothing,
    /// so that the process ends by returning from `main`.
    pub fn new(scenarios: impl IntoIterator<Item = Named>) -> Self {
        let Ok(wanted) = std::env::var(SCENARIO_VARIABLE) else {
            return Self { arguments: Some(Arguments::from_args()), trials: Vec::new() };
        };
        match scenarios.into_iter().find(|(name, _)| *name == wanted) {
            Some((_, scenario)) => scenario(),
            None => panic!("no scenario is named `{wanted}`"),
        }
        Self { arguments: None, trials: Vec::new() }
    }

    pub fn tests(self, tests: impl IntoIterator<Item = Named>) -> Self {
        self.tests_needing(|| Ok(()), tests)
    }

    /// Where `need` gives a reason, the tests are shown as ignored with it.
    pub fn tests_needing<N, T>(
        mut self,
        need: impl FnOnce() -> Result<(), String>,
        tests: impl IntoIterator<Item = (N, T)>,
    ) -> Self
    where
        N: Into<String>,
        T: FnOnce() + Send + 'static,
    {
        let Some(arguments) = &self.arguments else { return self };
        let need = need();
        // nextest learns of ignored tests from the listing alone, and takes any exit status of 0
        // for a pass. So a skipped test is listed as ignored, and fails if it is forced to run.
        let by_flag = arguments.list || arguments.ignored || arguments.include_ignored;
        self.trials.extend(tests.into_iter().map(|(name, test)| match need.clone() {
            Ok(()) => Trial::test(name, move || {
                test();
                Ok(())
            }),
            Err(reason) if by_flag => {
                Trial::test(name, move || Err(reason.into())).with_ignored_flag(true)
            }
            Err(reason) => Trial::ignorable_test(name, || Ok(Completion::ignored_with(reason))),
        }));
        self
    }

    /// For tests that compete for something of the machine's, such as its counters.
    pub fn one_at_a_time(mut self) -> Self {
        if let Some(arguments) = &mut self.arguments {
            arguments.test_threads = Some(1);
        }
        self
    }

    pub fn run(self) -> ExitCode {
        match self.arguments {
            Some(arguments) => libtest_mimic::run(&arguments, self.trials).exit_code(),
            None => ExitCode::SUCCESS,
        }
    }
}
