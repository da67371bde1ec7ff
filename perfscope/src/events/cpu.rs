//! Which CPU this is, as far as event names and meanings depend on it.

use crate::machine::Machine;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    /// AMD, from family 23.
    Zen,
    Intel,
    Arm,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cpu {
    pub vendor: Vendor,
    /// The name of its table. A model that we do not know has none: codes move between models.
    pub model: Option<&'static str>,
}

impl Cpu {
    pub fn of(machine: &Machine) -> Self {
        let cpuid = machine.cpuid.as_deref().unwrap_or_default();
        if machine.cores.iter().any(|pmu| pmu.name.starts_with("armv")) {
            return Self { vendor: Vendor::Arm, model: None };
        }
        Self::from_cpuid(cpuid).unwrap_or(Self { vendor: Vendor::Other, model: None })
    }

    /// `None` unless it has the form `AuthenticAMD-25-11-1`, or is an Arm MIDR in hex.
    pub fn from_cpuid(cpuid: &str) -> Option<Self> {
        let cpuid = cpuid.trim().to_ascii_lowercase();
        let hex = |text: &str| u64::from_str_radix(text, 16).ok();
        if let Some(midr) = cpuid.strip_prefix("0x") {
            return hex(midr).map(|_| Self { vendor: Vendor::Arm, model: None });
        }
        let mut parts = cpuid.split('-');
        let (maker, family, model) = (parts.next()?, parts.next()?.parse().ok()?, parts.next()?);
        let (model, stepping) = (hex(model)?, parts.next().and_then(hex));
        let (vendor, model) = match (maker, family) {
            ("authenticamd", 23..) => (Vendor::Zen, zen(family, model)),
            ("genuineintel", 6) => (Vendor::Intel, intel(model, stepping)),
            ("genuineintel", _) => (Vendor::Intel, None),
            _ => (Vendor::Other, None),
        };
        Some(Self { vendor, model })
    }

    /// 4 for Zen 4.
    pub fn zen_generation(self) -> Option<u32> {
        self.model?.strip_prefix("zen")?.parse().ok()
    }
}

/// The ranges in which the kernel recognises each generation. perf gives every other model the
/// family's newest table.
fn zen(family: u32, model: u64) -> Option<&'static str> {
    Some(match (family, model) {
        (23, 0x00..=0x2f | 0x50..=0x5f) => "zen1",
        (23, 0x30..=0x4f | 0x60..=0x7f | 0x90..=0x91 | 0xa0..=0xaf) => "zen2",
        (25, 0x00..=0x0f | 0x20..=0x5f) => "zen3",
        (25, 0x10..=0x1f | 0x60..=0xaf) => "zen4",
        (26, 0x00..=0x2f | 0x40..=0x4f | 0x60..=0x7f | 0xd0..=0xd7) => "zen5",
        (26, 0x50..=0x5f | 0x80..=0xaf | 0xc0..=0xcf | 0xd8..=0xef) => "zen6",
        _ => return None,
    })
}

fn intel(model: u64, stepping: Option<u64>) -> Option<&'static str> {
    Some(match model {
        0x55 if stepping? < 5 => "skylake-x",
        0x55 => "cascadelake-x",
        0x6a | 0x6c => "icelake-x",
        0x8f => "sapphire-rapids",
        0xcf => "emerald-rapids",
        0xad | 0xae => "granite-rapids",
        0x4e | 0x5e | 0x8e | 0x9e | 0xa5 | 0xa6 => "skylake",
        0x7d | 0x7e => "icelake",
        0x8c | 0x8d => "tigerlake",
        0x97 | 0x9a | 0xb7 | 0xba | 0xbf => "alder-lake",
        0xaa | 0xac | 0xb5 => "meteor-lake",
        _ => return None,
    })
}
