//! What `run` and `compare` give each run: its input, its preparation and its time limit.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::process::Stdio;

use perfscope_tests::{Child, Named, Outcome, named};

use crate::{assert_says, exits, files_in, line, perfscope, this};

pub fn tests() -> Vec<Named> {
    named![
        each_run_gets_the_same_input,
        input_that_never_ends_holds_up_no_run,
        preparation_comes_before_each_run_and_is_not_recorded,
        a_run_past_its_timeout_is_ended_with_all_its_processes,
        paths_are_taken_as_they_were_meant,
    ]
}

/// More than a pipe holds.
const LINES: usize = 50_000;

fn with_stdin(child: Child, stdin: impl Into<Stdio>) -> Child {
    child.configure(|command| _ = command.stdin(stdin))
}

fn log(outcome: &Outcome) -> String {
    fs::read_to_string(outcome.folder().join("log")).unwrap()
}

fn each_run_gets_the_same_input() {
    let text = "line\n".repeat(LINES);
    let piped = || {
        let ((reader, mut writer), text) = (io::pipe().unwrap(), text.clone());
        std::thread::spawn(move || writer.write_all(text.as_bytes()));
        reader
    };
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    let (path, reads) = (crate::text(&file), line("reads 1000000"));
    let mut after_a_line = File::open(&path).unwrap();
    after_a_line.seek_relative(5).unwrap();
    let run = |options: &[&str]| {
        perfscope([&["run", "-r", "3"], options, &["sh", "-c", &reads]].concat())
    };
    for (child, lines, runs) in [
        (with_stdin(run(&[]), after_a_line), LINES - 1, 4),
        (with_stdin(run(&["--overhead"]), piped()), LINES, 7),
        (run(&["--input", &path]), LINES, 4),
        (run(&["--input", "made", "--prepare", "rm -f made; seq 7 > made"]), 7, 4),
        (with_stdin(run(&["--input", "null"]), piped()), 0, 4),
        (with_stdin(perfscope(["compare", "-r", "2", &reads, &reads]), piped()), LINES, 6),
    ] {
        assert_eq!(log(&exits(0, child)), format!("{lines} ").repeat(runs));
    }
    assert_says(&exits(2, run(&["--input", "missing"])).stderr, "missing: ");
    assert_says(&exits(2, run(&["--input", "profiles"])).stderr, "is a directory");
}

fn input_that_never_ends_holds_up_no_run() {
    let (reader, mut writer) = io::pipe().unwrap();
    writer.write_all(b"one\ntwo\n").unwrap();
    let outcome =
        exits(0, with_stdin(perfscope(["run", "-r", "2", &this(), "reads", "2"]), reader));
    assert_eq!(log(&outcome), "2 2 2 ");
}

fn preparation_comes_before_each_run_and_is_not_recorded() {
    let (a, b) = (line("logs A"), line("logs B"));
    let outcome =
        exits(0, perfscope(["run", "-r", "2", "-o", "profiles", "--prepare", &b, "sh", "-c", &a]));
    assert_eq!((&*log(&outcome), outcome.profiles.len()), ("-A-A-A", 2));

    let each = ["-p", "printf a >> log", "-p", "printf b >> log"];
    let logged =
        log(&exits(0, perfscope([&["compare", "-r", "2"], &each[..], &[&a, &b]].concat())));
    assert_eq!((logged.matches("aA").count(), logged.matches("bB").count()), (3, 3), "{logged}");

    assert_says(
        &exits(2, perfscope([&["run"], &each[..], &["true"]].concat())).stderr,
        "is given 2 times",
    );
    let outcome = exits(2, perfscope(["run", "-p", "echo no disk; exit 3", "sh", "-c", &a]));
    assert_says(&outcome.stderr, "no disk");
    assert!(!outcome.folder().join("log").exists(), "{outcome}");
}

fn a_run_past_its_timeout_is_ended_with_all_its_processes() {
    // The child ignores SIGTERM. It holds the pipe, whose end shows that it is gone.
    let (reader, writer) = io::pipe().unwrap();
    let command = "(trap '' TERM; exec sleep 600 >&2) &";
    let child = perfscope(["run", "--show-output", "--timeout", "1", "sh", "-c", command]);
    exits(2, child.configure(|command| _ = command.stderr(writer)));
    assert_says(&io::read_to_string(reader).unwrap(), "ran past the timeout of 1s");

    exits(0, perfscope(["run", "-r", "1", "--timeout", "1h", &this(), "allocates", "1"]));
    exits(2, perfscope(["run", "--timeout", "0", "true"]));
}

fn paths_are_taken_as_they_were_meant() {
    let run = |output| {
        let child = perfscope(["run", "-r", "1", output, &this(), "allocates", "1"]);
        let home = child.folder().to_owned();
        child.env("HOME", home)
    };
    assert_eq!(files_in(exits(0, run("--output=~/kept")).folder().join("kept"), ".json").len(), 1);
    for output in ["--output=p.html", "--output=-"] {
        assert_says(&exits(2, run(output)).stderr, "this takes a folder");
    }
}
