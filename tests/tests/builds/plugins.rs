//! As a shared library in a C program, which may unload us, hold us twice, or end by `pthread_exit`.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use perfscope_tests::profile::Data;
use perfscope_tests::{Child, Named, Outcome, named};

use crate::package::{Package, fixture};

const CALLS: u64 = 200_000;

pub fn tests() -> Vec<Named> {
    named![
        every_ending_is_the_hosts_own_and_saves_each_plugin,
        two_plugins_add_up_to_one_process,
        a_file_that_takes_the_place_of_stderr_gets_no_summary,
    ]
}

fn plugin(name: &str) -> Package {
    let package = Package::new(name, "2024").file("src/lib.rs", &fixture("plugin"));
    package.cargo(&["rustc", "--lib", "--crate-type", "cdylib"]).run().succeeded();
    package
}

/// The C program, with the plugin under as many names as it is to have `copies`.
fn host(name: &str, ending: &str, copies: usize) -> Child {
    let package = plugin(name);
    let (source, program) = (
        concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/plugin_host.c"),
        package.built(&format!("{name}_host")),
    );
    let compile = Child::program("cc").arg(source).arg("-pthread").arg("-ldl").arg("-o");
    compile.arg(program.display()).run().succeeded();
    (0..copies).fold(Child::program(program).arg(ending).profiled(), |child, copy| {
        let library = format!("./lib{copy}.so");
        fs::copy(package.built(&format!("lib{name}.so")), child.folder().join(&library)).unwrap();
        child.arg(library)
    })
}

fn merged(outcome: &Outcome) -> Data {
    crate::merge::merge(outcome.profiles.clone()).unwrap()
}

fn every_ending_is_the_hosts_own_and_saves_each_plugin() {
    let endings =
        ["return", "unload", "signal", "unload,signal", "leave", "leave,on-main", "leave,signal"];
    for (ending, copies) in endings.into_iter().flat_map(|ending| [(ending, 1), (ending, 2)]) {
        let outcome = host("endings", ending, copies).env("PERFSCOPE_INTERVAL", "20ms").run();
        let context = format!("{ending}, {copies} copies: {outcome}");
        if ending.contains("signal") {
            assert_eq!(outcome.status.signal(), Some(libc::SIGTERM), "{context}");
        } else {
            assert_eq!(
                (outcome.status.code(), &*outcome.stdout),
                (Some(0), "started\n"),
                "{context}"
            );
        }
        assert_eq!(outcome.profiles.len(), copies, "{context}");
        for profile in &outcome.profiles {
            let ended_by = if ending.contains("signal") { "SIGTERM" } else { "exit" };
            assert_eq!(
                (&*profile.run.ended_by, &*profile.program.name),
                (ended_by, "endings_host"),
                "{context}"
            );
            assert_eq!(profile.run.id, outcome.profiles[0].run.id, "{context}");
        }
        assert_eq!(
            merged(&outcome).scope("step").unwrap().calls,
            CALLS * copies as u64,
            "{context}"
        );
    }
}

fn two_plugins_add_up_to_one_process() {
    let outcome = host("twice", "on-main", 2).run().succeeded();
    let (sum, parts) = (merged(&outcome), &outcome.profiles);
    let mut libraries: Vec<_> = parts.iter().map(|part| part.program.library.as_deref()).collect();
    libraries.sort();
    assert_eq!(libraries, [Some("lib0.so"), Some("lib1.so")]);
    assert_eq!((sum.run.pids.len(), sum.run.threads), (1, 1));
    let largest = |of: fn(&Data) -> Option<u64>| (of(&sum), parts.iter().filter_map(of).max());
    for (summed, largest) in [
        largest(|profile| profile.run.user_ns),
        largest(|profile| profile.threads[0].totals.get("task-clock").copied()),
    ] {
        assert!(summed.is_some() && summed == largest, "{summed:?} against {largest:?}");
    }
}

fn a_file_that_takes_the_place_of_stderr_gets_no_summary() {
    let outcome = host("reuse", "reuse-stderr", 1).run().succeeded();
    assert_eq!(fs::read_to_string(outcome.folder().join("data")).unwrap(), "");
    assert_eq!(outcome.scope("step").calls, CALLS);
}

pub fn python_gets_one_report_however_it_ends() {
    let library = plugin("python").built("libpython.so");
    for (ending, code, signal) in [
        ("sys.exit(3)", Some(3), None),
        ("raise KeyboardInterrupt", None, Some(libc::SIGINT)),
        ("os.kill(os.getpid(), 15); time.sleep(600)", None, Some(libc::SIGTERM)),
    ] {
        let script = format!(
            "import ctypes, os, sys, time; ctypes.CDLL(sys.argv[1]).plugin_work(); {ending}"
        );
        let outcome =
            Child::program("python3").arg("-c").arg(script).arg(library.display()).profiled().run();
        assert_eq!((outcome.status.code(), outcome.status.signal()), (code, signal), "{outcome}");
        assert_eq!(
            (outcome.scope("step").calls, outcome.stderr.matches(" of CPU in ").count()),
            (CALLS, 1)
        );
    }
}
