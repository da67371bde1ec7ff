//! Names the kinds of target, and passes on how this build was made.

use std::env;

/// The Unix systems, besides Apple's, that have all the calls we make. Keep in step with Cargo.toml.
const POSIX: [&str; 7] =
    ["linux", "android", "freebsd", "netbsd", "openbsd", "dragonfly", "illumos"];

fn main() {
    let var = |name| env::var(name).unwrap_or_default();
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=BUILD_WITH_LOOM");
    let (os, arch) = (var("CARGO_CFG_TARGET_OS"), var("CARGO_CFG_TARGET_ARCH"));
    let is_posix = POSIX.contains(&&*os) || var("CARGO_CFG_TARGET_VENDOR") == "apple";
    let conditions = [
        // It has `perf_event_open`, and perf-event2 has correct bindings for it.
        ("perf", os == "linux" && ["x86_64", "aarch64", "riscv64"].contains(&&*arch)),
        // Valgrind runs there, and we know its client requests.
        ("valgrind", os == "linux" && ["x86_64", "aarch64"].contains(&&*arch)),
        ("posix", is_posix),
        // std may have no clock, environment or process id there, so recording stays off.
        ("inert", !is_posix && os != "windows"),
        // For the model checker's tests. RUSTFLAGS would also turn on the loom builds of our dependencies.
        ("loom", env::var_os("BUILD_WITH_LOOM").is_some()),
    ];
    for (name, holds) in conditions {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if holds {
            println!("cargo::rustc-cfg={name}");
        }
    }
    // Not PERFSCOPE_*: cargo also sets these when it runs our own tests.
    for name in ["PROFILE", "OPT_LEVEL", "TARGET"] {
        println!("cargo::rustc-env=BUILD_{name}={}", var(name));
    }
}
