//! Names the targets that have `perf_event_open`, and passes on how this build was made.

use std::env;

fn main() {
    let var = |name| env::var(name).unwrap_or_default();
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(perf)");
    let arch = var("CARGO_CFG_TARGET_ARCH");
    if var("CARGO_CFG_TARGET_OS") == "linux" && ["x86_64", "aarch64", "riscv64"].contains(&&*arch) {
        println!("cargo::rustc-cfg=perf");
    }
    // Not PERFSCOPE_*: cargo also sets these when it runs our own tests.
    for name in ["PROFILE", "OPT_LEVEL", "TARGET"] {
        println!("cargo::rustc-env=BUILD_{name}={}", var(name));
    }
}
