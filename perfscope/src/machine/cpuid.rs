//! What an x86 CPU says of itself.

use std::arch::x86_64::{__cpuid, CpuidResult};

#[allow(unused_unsafe, reason = "`__cpuid` is unsafe in the oldest Rust that we support")]
fn leaf(number: u32) -> CpuidResult {
    // SAFETY: every x86-64 CPU has `cpuid`, and answers any leaf.
    unsafe { __cpuid(number) }
}

fn text(registers: [u32; 3]) -> String {
    let bytes = registers.map(u32::to_le_bytes);
    String::from_utf8_lossy(bytes.as_flattened()).trim_matches(['\0', ' ']).to_owned()
}

/// Vendor, family in decimal, model and stepping in hex, as perf writes them.
pub fn id() -> String {
    let (vendor, signature) = (leaf(0), leaf(1).eax);
    let (mut family, mut model) = (signature >> 8 & 0xf, signature >> 4 & 0xf);
    if family == 0xf {
        family += signature >> 20 & 0xff;
    }
    if family >= 6 {
        model |= (signature >> 16 & 0xf) << 4;
    }
    let vendor = text([vendor.ebx, vendor.edx, vendor.ecx]);
    format!("{vendor}-{family}-{model:X}-{:X}", signature & 0xf)
}

pub fn hypervisor() -> Option<String> {
    if leaf(1).ecx >> 31 == 0 {
        return None;
    }
    let vendor = leaf(0x4000_0000);
    let signature = text([vendor.ebx, vendor.ecx, vendor.edx]);
    let name = match &*signature {
        "KVMKVMKVM" => "KVM",
        "Microsoft Hv" => "Hyper-V",
        "VMwareVMware" => "VMware",
        "XenVMMXenVMM" => "Xen",
        "TCGTCGTCGTCG" => "QEMU",
        "" => "unknown",
        other => other,
    };
    Some(name.to_owned())
}
