//! Random programs, whose totals and self costs a plain stack can work out too.

use std::collections::BTreeMap;

use super::script::{INSTRUCTIONS, Random, Script, TIME, Thread, World, assert_consistent, metric};
use crate::config::Sampling;
use crate::profile::Data;
use crate::record::path::MAX_PATHS;
use crate::record::scope::{MAX_SCOPES, OTHER_SCOPES};
use crate::record::thread::stack::MAX_DEPTH;
use crate::record::{Site, current};

const BYTES: &str = "alloc-bytes";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Truth {
    calls: u64,
    total: u64,
    own: u64,
}

struct Program<'a> {
    thread: &'a Thread<'a>,
    world: &'static World,
    random: Random,
    sites: &'a [(String, Site)],
    open: Vec<String>,
    truth: BTreeMap<String, Truth>,
}

impl Program<'_> {
    /// Gives the call's nanoseconds. Each one holds three instructions, and allocates two bytes.
    fn call(&mut self, depth: u64) -> u64 {
        let number = self.random.below(self.sites.len() as u64) as usize;
        let (name, site) = &self.sites[number];
        let by = (number == 0).then(|| ["A", "B"][self.random.below(2) as usize]);
        let rows: Vec<String> =
            [name.clone()].into_iter().chain(by.map(|label| format!("{name} [{label}]"))).collect();
        let guard = self.thread.enter(site, by);
        let own = 1 + self.random.below(500);
        self.world.run(own, own * 3, 0);
        current::count_allocation(own as usize * 2);
        let outside = self.open.len();
        self.open.extend(rows.clone());
        let callees = if depth == 0 { 0 } else { self.random.below(4) };
        let total = own + (0..callees).map(|_| self.call(depth - 1)).sum::<u64>();
        self.open.truncate(outside);
        drop(guard);
        for row in rows {
            let is_first = !self.open.contains(&row);
            let truth = self.truth.entry(row).or_default();
            *truth = Truth {
                calls: truth.calls + 1,
                total: truth.total + if is_first { total } else { 0 },
                own: truth.own + own,
            };
        }
        total
    }
}

fn sites(count: usize) -> Vec<(String, Site)> {
    (0..count)
        .map(|number| format!("s{number}"))
        .map(|name| (name.clone(), Site::named(name.leak())))
        .collect()
}

/// The profile, what it should say of each scope, and the time in all scopes.
fn run(
    seed: u64,
    sampling: Sampling,
    scopes: usize,
    calls: usize,
    depth: u64,
) -> (Data, BTreeMap<String, Truth>, u64) {
    let (script, sites) = (Script::new(sampling, seed), sites(scopes));
    let (mut truth, mut all) = (BTreeMap::new(), 0);
    for number in 0..3 {
        let (thread, random) = (script.thread(), Random(seed * 3 + number));
        let mut program = Program {
            thread: &thread,
            world: script.world,
            random,
            sites: &sites,
            open: Vec::new(),
            truth,
        };
        thread.run(|| all += (0..calls).map(|_| program.call(depth)).sum::<u64>());
        truth = program.truth;
        // The scripted threads share one CPU clock, which only exact figures are safe from.
        if number > 0 || sampling == Sampling::Auto {
            thread.registration.retire();
        }
    }
    (script.profile(), truth, all)
}

fn found(profile: &Data, name: &str, per_ns: u64) -> BTreeMap<String, Truth> {
    let row = |scope: &crate::profile::ScopeRecord| {
        let metric = &scope.metrics[name];
        (
            scope.name.clone(),
            Truth { calls: scope.calls, total: metric.total / per_ns, own: metric.own / per_ns },
        )
    };
    profile.scopes.iter().map(row).collect()
}

#[track_caller]
fn assert_tree_adds_up(profile: &Data, all: u64) {
    let mut within = vec![0; profile.tree.len()];
    let mut at_top = 0;
    for (index, node) in profile.tree.iter().enumerate().rev() {
        let share = node.metrics[TIME];
        assert_eq!(share.total, share.own + within[index], "{}", node.name);
        *node.parent.map_or(&mut at_top, |parent| &mut within[parent]) += share.total;
    }
    assert_eq!(at_top, all);
}

#[test]
fn totals_count_recursion_once_and_self_costs_add_up() {
    for seed in 0..100 {
        let sampling = if seed % 2 == 0 { Sampling::All } else { Sampling::Time };
        let (profile, truth, all) = run(seed, sampling, 1 + seed as usize % 6, 20, 6);
        assert_eq!(found(&profile, TIME, 1), truth, "seed {seed}");
        assert_eq!(found(&profile, BYTES, 2), truth, "seed {seed}");
        if sampling == Sampling::All {
            assert_eq!(found(&profile, INSTRUCTIONS, 3), truth, "seed {seed}");
        }
        assert_eq!(profile.whole_scopes().map(|scope| scope.metrics[TIME].own).sum::<u64>(), all);
        assert_tree_adds_up(&profile, all);
    }
}

#[test]
fn past_the_limit_on_paths_the_scopes_stay_exact() {
    let (profile, truth, _) = run(5, Sampling::Time, 30, 600, 11);
    assert!(
        profile.notes.iter().any(|note| note.contains(&MAX_PATHS.to_string())),
        "{:?}",
        profile.notes
    );
    assert_eq!(found(&profile, TIME, 1), truth);
    assert_eq!(found(&profile, BYTES, 2), truth);
}

#[test]
fn sampled_recursion_keeps_exact_counts_and_a_tree_that_adds_up() {
    let (mut held, mut figures) = (0, 0);
    for seed in 0..20 {
        let (profile, truth, _) = run(seed, Sampling::Auto, 6, 3_000, 7);
        assert_eq!(found(&profile, BYTES, 2), truth, "seed {seed}");
        assert_consistent(&profile);
        assert_tree_adds_up(
            &profile,
            profile.whole_scopes().map(|scope| scope.metrics[TIME].own).sum(),
        );
        for (scope, truth) in truth {
            let time = metric(&profile, &scope, TIME);
            assert!(time.high - time.low < truth.total * 3 / 2, "{truth:?}: {time:?}");
            held += u32::from((time.low..=time.high).contains(&truth.total));
            held += u32::from((time.self_low..=time.self_high).contains(&truth.own));
            figures += 2;
        }
    }
    assert!(held * 100 >= figures * 93, "{held} of {figures}");
}

#[test]
fn past_the_limit_on_scopes_they_fold_into_one() {
    let (script, sites) = (Script::new(Sampling::Auto, 1), sites(MAX_SCOPES + 10));
    let thread = script.thread();
    thread.run(|| {
        sites.iter().for_each(|(_, site)| thread.call(site, || script.world.run(100, 0, 0)))
    });
    let profile = script.profile();
    assert_eq!(
        (profile.scopes.len(), profile.scope(OTHER_SCOPES).unwrap().calls),
        (MAX_SCOPES + 1, 10)
    );
    assert!(profile.notes.iter().any(|note| note.contains(OTHER_SCOPES)));
}

#[test]
fn past_the_limit_on_depth_calls_are_still_counted() {
    let script = Script::new(Sampling::Auto, 1);
    let (thread, site) = (script.thread(), Site::named("deep"));
    let descend = |_| {
        let guard = thread.enter(&site, None);
        script.world.run(10, 0, 0);
        guard
    };
    thread.run(|| {
        (0..MAX_DEPTH + 7).map(descend).collect::<Vec<_>>().into_iter().rev().for_each(drop)
    });
    let (profile, calls) = (script.profile(), MAX_DEPTH as u64 + 7);
    assert_eq!(
        found(&profile, TIME, 1)["deep"],
        Truth { calls, total: calls * 10, own: calls * 10 }
    );
    assert!(profile.notes.iter().any(|note| note.starts_with("7 calls")));
}

#[test]
fn reset_forgets_all_but_the_open_calls_which_start_anew() {
    let script = Script::new(Sampling::Auto, 1);
    let (thread, world) = (script.thread(), script.world);
    let [main, warm_up, hot] = ["main", "warm-up", "hot"].map(Site::named);
    thread.run(|| {
        std::mem::forget(thread.enter(&main, None));
        thread.call(&warm_up, || world.run(9_000, 9_000, 0));
        (0..100_000).for_each(|_| thread.call(&hot, || world.run(900, 900, 0)));
        script.recording.reset();
        (0..50).for_each(|_| thread.call(&hot, || world.run(400, 1_200, 0)));
    });

    let profile = script.profile();
    let expected = [
        ("hot", Truth { calls: 50, total: 20_000, own: 20_000 }),
        ("main", Truth { calls: 1, total: 20_000, own: 0 }),
    ];
    let expected = BTreeMap::from(expected.map(|(name, truth)| (name.to_owned(), truth)));
    assert_eq!(
        (found(&profile, TIME, 1), found(&profile, INSTRUCTIONS, 3)),
        (expected.clone(), expected)
    );
    let time = metric(&profile, "hot", TIME);
    assert_eq!((time.samples, time.min, time.max), (50, Some(400), Some(400)));
    assert_eq!(profile.scope("main").unwrap().open, 1);
}
