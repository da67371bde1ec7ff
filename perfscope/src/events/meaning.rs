//! What the kernel maps a generic name to, where that differs between CPUs.

use super::cpu::{Cpu, Vendor};

/// Completes "On this CPU `name` counts ...".
pub fn of(cpu: Cpu, name: &str) -> Option<&'static str> {
    Some(match (cpu.vendor, name) {
        (Vendor::Zen, "cache-misses") => "L2 misses",
        (Vendor::Zen, "cache-references") => "L2 requests",
        (Vendor::Zen, "L1-dcache-load-misses") => "L2 requests from L1D, stores included",
        (Vendor::Zen, "dTLB-loads") => "L1 dTLB misses",
        (Vendor::Zen | Vendor::Intel, "dTLB-load-misses") => "page walks",
        (Vendor::Zen, "stalled-cycles-frontend") if cpu.model != Some("zen1") => {
            "cycles with an empty op queue"
        }
        (Vendor::Intel, "cache-misses") => "last-level cache misses",
        (Vendor::Intel, "cache-references") => "last-level cache requests",
        (Vendor::Arm, "cache-misses") => "L1D refills",
        (Vendor::Arm, "cache-references") => "L1D accesses",
        (Vendor::Arm, "dTLB-load-misses") => "L1 dTLB refills",
        _ => return None,
    })
}
