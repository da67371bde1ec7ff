//! Why an event is not counted, and what would help.

use std::fmt;

use crate::machine::Machine;

/// It displays as one line, "cause; fix". That line is what a profile saves as the event's `reason`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub cause: Cause,
    pub fix: Option<Fix>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The machine has no hardware counters at all.
    NoPmu { is_known_vm: bool },
    /// The PMU lacks this event.
    NotOnThisCpu,
    /// The event list is wrong, or asks for something that would give no true count.
    Request(String),
    /// The kernel, a sandbox or a hypervisor stands in the way.
    System(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fix {
    pub reach: Reach,
    pub text: String,
}

/// What a fix changes, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// The event list, or how the program is started.
    Invocation,
    /// The capabilities of one program.
    Program,
    /// The seccomp profile of one container or sandbox.
    Sandbox,
    /// A setting of the whole host.
    Host,
    /// It takes another machine.
    Machine,
}

impl Refusal {
    pub fn request(cause: impl Into<String>) -> Self {
        Cause::Request(cause.into()).into()
    }

    pub fn system(cause: impl Into<String>) -> Self {
        Cause::System(cause.into()).into()
    }

    pub fn no_pmu(machine: &Machine) -> Self {
        let is_known_vm = machine.hypervisor.is_some();
        let fix = match is_known_vm {
            true => "use bare metal or a VM with a virtual PMU",
            false => "if it is a VM, use bare metal or one with a virtual PMU",
        };
        Self::from(Cause::NoPmu { is_known_vm }).with_fix(Reach::Machine, fix)
    }

    pub fn not_on_this_cpu() -> Self {
        Self::from(Cause::NotOnThisCpu).with_hint("see `perfscope list`")
    }

    pub fn with_fix(self, reach: Reach, text: impl Into<String>) -> Self {
        Self { fix: Some(Fix { reach, text: text.into() }), ..self }
    }

    /// Adds a fix that needs no more than running the program differently.
    pub fn with_hint(self, text: impl Into<String>) -> Self {
        self.with_fix(Reach::Invocation, text)
    }

    pub fn is_no_pmu(&self) -> bool {
        matches!(self.cause, Cause::NoPmu { .. })
    }
}

impl From<Cause> for Refusal {
    fn from(cause: Cause) -> Self {
        Self { cause, fix: None }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoPmu { is_known_vm: true } => "this VM exposes no PMU",
            Self::NoPmu { is_known_vm: false } => "this machine exposes no PMU",
            Self::NotOnThisCpu => "not supported on this CPU",
            Self::Request(text) | Self::System(text) => text,
        })
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.cause)?;
        self.fix.iter().try_for_each(|fix| write!(f, "; {}", fix.text))
    }
}
