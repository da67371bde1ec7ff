//! A program of several processes, with one `.json` path.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::{self, Command};

use perfscope_tests::profile::Data;
use perfscope_tests::{Child, Named, argument, named};

use crate::forks::{fork, wait};
use crate::host::work;

pub fn scenarios() -> Vec<Named> {
    named![has_two_children]
}

pub fn tests() -> Vec<Named> {
    named![
        the_first_process_has_the_path_and_earlier_children_go,
        forks_from_before_the_first_scope_are_one_run,
        a_path_that_is_no_profiles_makes_no_folder,
    ]
}

/// Each child makes one call, and the parent as many as its second argument says.
fn has_two_children() {
    let (how, calls): (String, u32) = (argument(0), argument(1));
    (0..calls).for_each(|_| work());
    for _ in 0..2 {
        let status = match &*how {
            "fork" => wait(fork().unwrap_or_else(|| {
                work();
                process::exit(0)
            })),
            "exec" => Command::new("/proc/self/exe").args(["none", "1"]).status().unwrap(),
            _ => return,
        };
        assert!(status.success());
    }
}

fn run(how: &str, calls: u32, folder: &Path) {
    let child = Child::scenario("has_two_children").arg(how).arg(calls).profiled();
    child.env("PERFSCOPE_OUT", folder.join("p.json")).run().succeeded();
}

/// By name, hidden files too.
fn profiles(folder: &Path) -> Vec<(String, Data)> {
    let read = |entry: fs::DirEntry| {
        let profile = serde_json::from_slice(&fs::read(entry.path()).unwrap());
        (entry.file_name().into_string().unwrap(), profile.unwrap())
    };
    let mut all: Vec<_> = fs::read_dir(folder).unwrap().map(Result::unwrap).map(read).collect();
    all.sort_by(|a, b| a.0.cmp(&b.0));
    all
}

fn calls(profiles: &[(String, Data)]) -> Vec<u64> {
    profiles.iter().map(|(_, profile)| profile.scope("work").unwrap().calls).collect()
}

fn the_first_process_has_the_path_and_earlier_children_go() {
    for how in ["fork", "exec"] {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        run(how, 10, folder);
        fs::copy(folder.join("p.json"), folder.join("p-9.json")).unwrap();
        for parents_calls in [20, 30] {
            run(how, parents_calls, folder);
            let found = profiles(folder);
            assert_eq!(calls(&found), [1, 1, 10, parents_calls.into()], "{how}");
            assert_eq!(
                [&*found[2].0, &*found[3].0],
                ["p-9.json", "p.json"],
                "the user's copy stays"
            );
            let began = |at: usize| found[at].1.run.started_unix_ms;
            assert!(began(0).min(began(1)) >= began(3), "{how}: a child of an earlier run is left");
        }
    }
}

fn forks_from_before_the_first_scope_are_one_run() {
    let folder = tempfile::tempdir().unwrap();
    for _ in 0..3 {
        run("fork", 0, folder.path());
        let found = profiles(folder.path());
        assert_eq!(calls(&found), [1, 1]);
        assert_eq!(
            found.iter().map(|(_, profile)| &profile.run.id).collect::<BTreeSet<_>>().len(),
            1
        );
    }
}

fn a_path_that_is_no_profiles_makes_no_folder() {
    for (typed, saved, line) in [
        ("p.HTML", Some("p.json"), "`perfscope report p.json -o p.HTML` converts it"),
        ("~/p.json", Some("profiles/p.json"), ""),
        ("-", None, "give a folder or a .json path; nothing will be saved"),
        ("~someone/p", None, "no shell has expanded `~someone`"),
        ("$HOME/p", None, "no shell has expanded `$HOME`"),
    ] {
        let child = Child::scenario("returns").profiled().env("PERFSCOPE_OUT", typed);
        let home = child.folder().join("profiles");
        let outcome = child.env("HOME", home).run().succeeded();
        let first_part = typed.split('/').next().unwrap();
        assert!(
            outcome.stderr.contains(line) && !outcome.folder().join(first_part).exists(),
            "{outcome}"
        );
        assert!(saved.is_none_or(|path| outcome.folder().join(path).is_file()), "{typed}");
    }
}
