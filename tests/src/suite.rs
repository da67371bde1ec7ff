//! The `main` of a test binary: one scenario in a child, otherwise the tests.

use std::fmt::Debug;
use std::process::ExitCode;
use std::str::FromStr;

use libtest_mimic::{Arguments, Completion, Trial};

use crate::need::{Lack, MAY_SKIP_VARIABLE, Met, Need};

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

/// The machine of `tools/x86-pmu-vm` that this is, or `arm` under `tools/pmu-vm`.
pub fn emulated_machine() -> Option<String> {
    std::env::var("PMU_VM").ok()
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

    /// Where `need` is not met, the tests are shown as ignored with the reason. They fail instead if
    /// [`MAY_SKIP_VARIABLE`] is set and does not name that kind of need.
    pub fn tests_needing<N, T>(
        mut self,
        need: impl FnOnce() -> Met,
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
            Err(Lack { need, reason }) if !need.may_be_lacking() => Trial::test(name, move || {
                Err(format!("{reason}, and {MAY_SKIP_VARIABLE} lacks `{}`", need.name()).into())
            }),
            Err(Lack { reason, .. }) if by_flag => {
                Trial::test(name, move || Err(reason.into())).with_ignored_flag(true)
            }
            Err(Lack { reason, .. }) => {
                Trial::ignorable_test(name, || Ok(Completion::ignored_with(reason)))
            }
        }));
        self
    }

    /// Each list of tests is for the named machines of `tools/x86-pmu-vm`.
    pub fn tests_on_machines(self, lists: Vec<(&'static [&'static str], Vec<Named>)>) -> Self {
        lists.into_iter().fold(self, |suite, (machines, tests)| {
            let is_here = emulated_machine().is_some_and(|machine| machines.contains(&&*machine));
            let need = || {
                Need::X86Vm.check(is_here, &format!("tools/x86-pmu-vm {}", machines.join(" or ")))
            };
            suite.tests_needing(need, tests)
        })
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
