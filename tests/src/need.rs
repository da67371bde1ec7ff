//! Why a test cannot run on this machine, and whether that was expected.

/// The kinds of skip that are expected, with commas between them. Any other skip then fails its
/// test. If the variable is not set, every skip is accepted.
pub const MAY_SKIP_VARIABLE: &str = "TESTS_MAY_SKIP";

/// A kind of thing that a machine can lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// A program that can be installed or built, such as Valgrind.
    Tool,
    /// A kernel feature, such as seccomp or `perf_event_open`.
    Kernel,
    /// Root, with its usual capabilities.
    Root,
    /// A certain level of `kernel.perf_event_paranoid`.
    Paranoid,
    Pmu,
    Architecture,
    /// One version of rustc.
    Compiler,
    /// `tools/pmu-vm`.
    ArmVm,
    /// Certain machines of `tools/x86-pmu-vm`.
    X86Vm,
}

#[derive(Clone, Debug)]
pub struct Lack {
    pub need: Need,
    pub reason: String,
}

/// Whether the machine has what some tests need.
pub type Met = Result<(), Lack>;

impl Need {
    pub fn lacking(self, reason: impl Into<String>) -> Lack {
        Lack { need: self, reason: reason.into() }
    }

    /// `what` completes "needs ...".
    pub fn check(self, is_there: bool, what: &str) -> Met {
        if is_there { Ok(()) } else { Err(self.lacking(format!("needs {what}"))) }
    }

    /// As [`MAY_SKIP_VARIABLE`] spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::Kernel => "kernel",
            Self::Root => "root",
            Self::Paranoid => "paranoid",
            Self::Pmu => "pmu",
            Self::Architecture => "architecture",
            Self::Compiler => "compiler",
            Self::ArmVm => "arm-vm",
            Self::X86Vm => "x86-vm",
        }
    }

    pub fn may_be_lacking(self) -> bool {
        let expected = std::env::var(MAY_SKIP_VARIABLE).ok();
        expected.is_none_or(|kinds| kinds.split(',').any(|kind| kind == self.name()))
    }
}
