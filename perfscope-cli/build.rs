fn main() {
    let is = |name: &str, values: &[&str]| {
        std::env::var(format!("CARGO_CFG_TARGET_{name}"))
            .is_ok_and(|value| values.contains(&&*value))
    };
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(perf)");
    println!("cargo::rustc-check-cfg=cfg(optimised)");
    if std::env::var("OPT_LEVEL").is_ok_and(|level| level != "0") {
        println!("cargo::rustc-cfg=optimised");
    }
    // Where perf-event2 is a dependency.
    if is("OS", &["linux"]) && is("ARCH", &["x86_64", "aarch64", "riscv64"]) {
        println!("cargo::rustc-cfg=perf");
    }
}
