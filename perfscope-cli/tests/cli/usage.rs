//! What all subcommands share.

use crate::{Ran, perfscope, run};

#[test]
fn help_and_completions_name_every_subcommand() {
    for arguments in [&["--help"][..], &["completions", "bash"], &["completions", "ZSH"]] {
        let ran = run(arguments).exits(0);
        assert!(
            ["run", "compare", "diff", "report", "doctor", "list", "explain"]
                .iter()
                .all(|name| ran.stdout.contains(name))
        );
    }
    assert!(run(&["docter"]).exits(2).stderr.contains("doctor"));
    assert!(run(&[]).exits(2).stderr.contains("Usage"));
}

#[test]
fn colour_is_for_those_who_want_it() {
    let is_coloured = |variables: &[&str]| {
        let mut command = perfscope(&["explain", "page-faults"]);
        let ran = Ran::of(command.envs(variables.iter().map(|name| (name, "1")))).exits(0);
        ran.stdout.contains('\x1b')
    };
    assert!(is_coloured(&["CLICOLOR_FORCE"]));
    assert!(!is_coloured(&["CLICOLOR_FORCE", "NO_COLOR"]));
    assert!(!is_coloured(&[]));
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_verdict() {
    let into_closed_pipe = |arguments: &[&str]| {
        let (_, writer) = std::io::pipe().unwrap();
        Ran::of(perfscope(arguments).stdout(writer))
    };
    for arguments in [&["list"][..], &["doctor"], &["completions", "bash"], &["--help"]] {
        assert_eq!(into_closed_pipe(arguments).exits(0).stderr, "");
    }
    into_closed_pipe(&["explain", "page-faults,nonsense"]).exits(1);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error() {
    let full = std::fs::File::create("/dev/full").unwrap();
    let ran = Ran::of(perfscope(&["explain", "page-faults"]).stdout(full)).exits(2);
    assert!(ran.stderr.contains("cannot write the output"), "{ran:?}");
}
