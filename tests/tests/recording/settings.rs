//! The environment's variables, as a program meets them.

use std::fs;
use std::path::Path;

use perfscope::perfscope;
use perfscope_tests::profile::Data;
use perfscope_tests::{Child, Named, Outcome, named};

use crate::allocations::allocate;

pub fn scenarios() -> Vec<Named> {
    named![pipeline]
}

pub fn tests() -> Vec<Named> {
    named![
        only_a_plain_yes_turns_recording_on,
        a_filter_chooses_scopes_and_their_parents_take_the_rest,
        each_table_is_printed_on_request,
        a_bad_setting_gets_one_line_and_the_program_runs_on,
        a_folder_is_made_and_fixed_at_start_up,
        a_json_path_replaces_only_an_earlier_profile_of_the_program,
        runs_are_unique_unless_named,
        a_profile_holds_no_secrets,
    ]
}

#[perfscope]
mod stages {
    pub fn load() {
        parse_header();
        parse_body();
    }

    fn parse_header() {
        super::allocate(1);
    }

    fn parse_body() {
        super::allocate(1);
    }
}

fn pipeline() {
    stages::load();
    std::env::set_current_dir("profiles").unwrap();
    println!("done");
}

fn with(variable: &str, value: impl AsRef<std::ffi::OsStr>) -> Outcome {
    let outcome = Child::scenario("pipeline").profiled().env(variable, value).run().succeeded();
    assert_eq!(outcome.stdout, "done\n");
    outcome
}

fn only_a_plain_yes_turns_recording_on() {
    for value in ["1", "ON", "True", "yes"] {
        assert_eq!(with("PERFSCOPE", value).scope("load").calls, 1);
    }
    for value in ["", "0", "off"] {
        let outcome = with("PERFSCOPE", value);
        assert!(outcome.stderr.is_empty() && outcome.profiles.is_empty(), "{outcome}");
    }
    let outcome = with("PERFSCOPE", "ture");
    assert!(outcome.stderr.contains("`true`") && outcome.profiles.is_empty(), "{outcome}");
    assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
}

fn a_filter_chooses_scopes_and_their_parents_take_the_rest() {
    for (filter, expected) in [
        ("parse", &["parse_body", "parse_header"][..]),
        ("*_body, load", &["load", "parse_body"]),
        ("parse,-header", &["parse_body"]),
    ] {
        let outcome = with("PERFSCOPE_FILTER", filter);
        let names = outcome.profile().scopes.iter().filter_map(|s| s.name.rsplit("::").next());
        let mut names: Vec<_> = names.collect();
        names.sort();
        assert_eq!(names, expected, "for {filter}");
    }
    assert_eq!(with("PERFSCOPE_FILTER", "-header").metric("load", "allocs").own, 1);
}

fn each_table_is_printed_on_request() {
    for (table, heading, row) in [
        ("flat", "\nscope ", "\nparse_body "),
        ("tree", "\ncall path ", "\n  parse_body "),
        ("threads", "\nthread ", "\n  load "),
    ] {
        let outcome = with("PERFSCOPE_TABLE", table);
        assert!(outcome.stderr.contains(heading) && outcome.stderr.contains(row), "{outcome}");
        assert!(outcome.stderr.lines().all(|line| line.chars().count() <= 100), "{outcome}");
    }
    let silent = with("PERFSCOPE_TABLE", "0");
    assert_eq!((&*silent.stderr, silent.profiles.len()), ("", 1));
}

fn a_bad_setting_gets_one_line_and_the_program_runs_on() {
    for (variable, value, cause, choice) in [
        ("PERFSCOPE_TABLE", "tre", "`tre`", "`tree`"),
        ("PERFSCOPE_SAMPLE", "al", "`al`", "`all`"),
        ("PERFSCOPE_SAMPLE", "0", "`0`", "auto"),
        ("PERFSCOPE_SIGNALS", "maybe", "`maybe`", "0"),
        ("PERFSCOPE_EVENT", "cycles", "PERFSCOPE_EVENT ", "PERFSCOPE_EVENTS"),
        ("PERFSCOPE_FILTER", "load,prase_body", "`prase_body`", "parse_body`"),
        ("PERFSCOPE_EVENTS", "page-fualts,minor-faults", "page-fualts", "page-faults"),
    ] {
        let outcome = with(variable, value);
        let lines: Vec<_> = outcome.stderr.lines().filter(|line| line.contains(cause)).collect();
        assert!(matches!(lines[..], [line] if line.contains(choice)), "{variable}\n{outcome}");
        assert_eq!(outcome.scope("load").calls, 1);
    }
}

fn files(folder: &Path) -> Vec<String> {
    let name = |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string();
    fs::read_dir(folder).unwrap().map(|entry| name(entry).unwrap()).collect()
}

fn read(path: &Path) -> Data {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn a_folder_is_made_and_fixed_at_start_up() {
    let outcome = with("PERFSCOPE_OUT", "new/folder");
    let folder = outcome.folder().join("new/folder");
    let [file] = &files(&folder)[..] else { panic!("expected one file\n{outcome}") };
    assert_eq!(read(&folder.join(file)).scopes.len(), 3);
}

fn a_json_path_replaces_only_an_earlier_profile_of_the_program() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.json");
    let run = |id: &str| {
        let child = Child::scenario("pipeline").profiled().env("PERFSCOPE_OUT", &path);
        child.env("PERFSCOPE_RUN", id).run().succeeded();
        files(folder.path()).len()
    };
    assert_eq!((run("first"), run("second")), (1, 1));
    assert_eq!(read(&path).run.id, "second");
    assert_eq!(run("second"), 2, "another process of the same run goes beside it");

    let mut foreign = read(&path);
    foreign.program.name = "another program".into();
    for (index, precious) in
        [serde_json::to_string(&foreign).unwrap(), "{}".into()].iter().enumerate()
    {
        fs::write(&path, precious).unwrap();
        assert_eq!(run("third"), 3 + index);
        assert_eq!(&fs::read_to_string(&path).unwrap(), precious);
    }
}

fn runs_are_unique_unless_named() {
    let id = |variable, value| with(variable, value).profile().run.id.clone();
    assert_ne!(id("PERFSCOPE_RUN", ""), id("PERFSCOPE_RUN", ""));
    assert_eq!(id("NEXTEST_RUN_ID", "from nextest"), "from nextest");
    // The name must not steer the file out of its folder.
    assert_eq!(id("PERFSCOPE_RUN", "../a/b"), "../a/b");
}

fn a_profile_holds_no_secrets() {
    let child = Child::scenario("pipeline").profiled().env("API_TOKEN", "hunter2");
    let outcome = child.env("PERFSCOPE_TOKEN", "hunter2").arg("--key=hunter2").run().succeeded();
    let folder = outcome.folder().join("profiles");
    let saved = fs::read_to_string(folder.join(&files(&folder)[0])).unwrap();
    assert!(!saved.contains("hunter2") && !outcome.stderr.contains("hunter2"));
}
