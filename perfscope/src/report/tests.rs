//! The whole summary, on profiles built by hand.

use super::*;
use crate::profile::*;

const MS: u64 = 1_000_000;

fn exact(total: u64) -> Metric {
    ranged(total, total, total)
}

fn ranged(low: u64, total: u64, high: u64) -> Metric {
    let mut metric = Metric { total, own: total, low, high, samples: 25, ..Metric::default() };
    metric.derive();
    metric
}

fn scope<const N: usize>(name: &str, calls: u64, metrics: [(&str, Metric); N]) -> ScopeRecord {
    let metrics = metrics.into_iter().map(|(name, metric)| (name.to_owned(), metric)).collect();
    ScopeRecord { name: name.into(), calls, metrics, ..ScopeRecord::default() }
}

fn timed(name: &str, ns: u64) -> ScopeRecord {
    scope(name, 1, [("time", exact(ns))])
}

fn event(name: &str, status: Status) -> EventRecord {
    EventRecord { name: name.into(), status, modifiers: "u".into(), ..EventRecord::default() }
}

fn ipc() -> Ratio {
    let term = |metric: &str| vec![Term { metric: metric.into(), factor: 1.0 }];
    let (numerator, denominator) = (term("instructions"), term("cycles"));
    Ratio { name: "IPC".into(), numerator, denominator, unit: RatioUnit::Plain }
}

fn profile(scopes: impl IntoIterator<Item = ScopeRecord>) -> Data {
    Data { scopes: scopes.into_iter().collect(), ratios: vec![ipc()], ..Data::default() }
}

fn node(name: &str, parent: Option<usize>, total: u64, own: u64) -> TreeNode {
    let metrics = [("time".to_owned(), Share { total, own, low: total, high: total })].into();
    TreeNode { name: name.into(), parent, recursive: false, calls: 1, metrics }
}

/// Also checks what holds for every summary.
#[track_caller]
fn shown(data: &Data, table: Table) -> String {
    let text = summary(data, table);
    for line in text.lines() {
        assert!(text::width(line) <= WIDTH, "too wide: {line}\n{text}");
        assert!(!line.contains(char::is_control) && !line.ends_with(' '), "{line:?}");
    }
    text
}

/// The cells of a row, through all blocks.
fn cells<'a>(text: &'a str, name: &str) -> Vec<&'a str> {
    let rows = text.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix("  "));
    rows.flat_map(|row| row.split("  ")).map(str::trim).filter(|cell| !cell.is_empty()).collect()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in\n{text}");
}

#[test]
fn a_typical_run_reads_in_order() {
    let time =
        |total, own, p50, p99| Metric { own, p50: Some(p50), p99: Some(p99), ..exact(total) };
    let mut data = profile([
        scope(
            "<app::Prover as cs::System>::enforce",
            1000,
            [
                ("time", time(1020 * MS, 1020 * MS, 200, 780)),
                ("instructions", ranged(2_200_000, 2_210_000, 2_220_000)),
                ("cycles", ranged(910_000, 917_000, 924_000)),
            ],
        ),
        scope("app::synthesize", 8, [("time", time(2210 * MS, 1190 * MS, 288 * MS, 301 * MS))]),
    ]);
    data.program.name = "synthesis".into();
    data.events = vec![event("cycles", Status::Counted), event("instructions", Status::Counted)];
    data.overhead.total_ns = 100 * MS;
    data.run = Run {
        elapsed_ns: 1310 * MS,
        user_ns: Some(2200 * MS),
        system_ns: Some(320 * MS),
        voluntary_switches: Some(39),
        involuntary_switches: Some(2),
        migrations: Some(3),
        threads: 2,
        ..Run::default()
    };
    let expected = "\
perfscope: synthesis, 1.31 s elapsed, 2.52 s CPU (2.20 s user, 320 ms system), 2 threads
41 context switches (2 forced), 3 migrations; our overhead, at least 4.0% of CPU, is subtracted

scope                 calls   total  self     mean     p50     p99  instr/call  cycles/call    IPC
synthesize                8  2.21 s   49%   276 ms  288 ms  301 ms           -            -      -
Prover::enforce       1,000  1.02 s   42%  1.02 ms  200 ns  780 ns  ~2,210 ±1%     ~917 ±1%  ~2.41
(CPU outside scopes)         210 ms  8.7%

~ Estimated from as few as 1 call in 40; ± is the 95% range.
Events count user space only.
";
    let text = shown(&data, Table::Flat);
    assert_eq!(text, expected, "\n{text}");
}

#[test]
fn an_uncertain_figure_and_its_ratio_show_only_ranges() {
    let metrics = [("instructions", ranged(1000, 2000, 9000)), ("cycles", exact(1000))];
    let text = shown(&profile([scope("rehash", 100, metrics)]), Table::Flat);
    assert!(cells(&text, "rehash").ends_with(&["10.0–90.0", "10.0", "1.00–9.00"]), "{text}");
    assert_has(&text, "too wide");
}

#[test]
fn a_counted_zero_differs_from_no_count() {
    let data = profile([scope("a", 1, [("page-faults", exact(0))]), timed("b", 5)]);
    let text = shown(&data, Table::Flat);
    assert_eq!([cells(&text, "a").pop(), cells(&text, "b").pop()], [Some("0"), Some("-")]);
}

#[test]
fn allocations_stay_in_the_first_block_with_decimals() {
    let metrics = [("time", exact(MS)), ("allocs", exact(301)), ("alloc-bytes", exact(123_450))];
    let text = shown(&profile([scope(&"long_".repeat(30), 100, metrics)]), Table::Flat);
    let first_block = text.split("\n\n").nth(1).unwrap();
    for part in ["allocs/call", "alloc-bytes/call", " 3.01 ", " 1,234.50", "…"] {
        assert_has(first_block, part);
    }
}

#[test]
fn sleeping_shows_as_off_cpu_and_takes_nothing_from_the_cpu_outside() {
    let mut data =
        profile([scope("nap", 1, [("time", exact(100 * MS)), ("task-clock", exact(MS))])]);
    (data.run.user_ns, data.run.system_ns) = (Some(11 * MS), Some(0));
    let text = shown(&data, Table::Flat);
    assert!(cells(&text, "nap").ends_with(&["1.00 ms", "99%"]), "{text}");
    assert_eq!(cells(&text, columns::OUTSIDE)[0], "10.0 ms");

    data.scopes[0].metrics.remove("task-clock");
    assert_eq!(cells(&shown(&data, Table::Flat), columns::OUTSIDE), ["-", "-"]);
}

#[test]
fn items_and_futures_get_tables_of_their_own() {
    let futures = Some(Futures { polls: 75, cancelled: 2 });
    let handler = scope("handle", 25, [("time", exact(MS)), ("latency", exact(500 * MS))]);
    let data = profile([
        ScopeRecord { items: 4000, ..timed("sum", 2 * MS) },
        ScopeRecord { futures, ..handler },
    ]);
    let text = shown(&data, Table::Flat);
    assert!(cells(&text, "sum").ends_with(&["4,000", "500 ns"]), "{text}");
    assert!(cells(&text, "handle").ends_with(&["75", "2", "20.0 ms", "-", "-"]), "{text}");
}

#[test]
fn by_rows_stand_under_their_sum_and_are_capped() {
    let part = |n| ScopeRecord {
        part_of: Some("app::enforce".into()),
        ..timed(&format!("app::enforce [gadgets::Bit::op{n}]"), n)
    };
    let data =
        profile((1..=20).map(part).chain([timed("app::enforce", 210), timed("app::z", 100)]));
    let text = shown(&data, Table::Flat);
    let rows: Vec<_> = text.lines().skip_while(|line| !line.starts_with("enforce")).collect();
    assert!(rows[1].starts_with("  Bit::op20 ") && rows[14].starts_with("z "), "{text}");
    assert_eq!(cells(&text, "  (8 more)"), ["8", "12%"]);
    assert_eq!(cells(&text, "enforce")[2], "68%", "parts must not count twice");
}

#[test]
fn each_mark_has_its_footnote() {
    let marked = ScopeRecord { open: 1, cut_short: 2, too_short: true, ..timed("main", 1) };
    let text = shown(&profile([marked]), Table::Flat);
    for part in ["main *^!", "\n* 1 call still open", "\n^ 2 calls cut short", "loop around it"] {
        assert_has(&text, part);
    }
    assert!(!shown(&profile([timed("main", 1)]), Table::Flat).contains(['*', '^', '!', '~']));
}

#[test]
fn what_qualifies_the_figures_is_stated() {
    let missing =
        |name| EventRecord { reason: Some("no PMU".into()), ..event(name, Status::Unavailable) };
    let pmu = |pmu: &str, count| PmuShare { pmu: pmu.into(), count, running_ns: 1 };
    let mut data = profile([scope("f", 1, [("branches", exact(500))])]);
    data.events = vec![
        missing("cycles"),
        EventRecord {
            enabled_ns: Some(10),
            running_ns: Some(4),
            ..event("branches", Status::Scaled)
        },
        missing("instructions"),
        EventRecord {
            meaning: Some("L2 misses".into()),
            modifiers: "uk".into(),
            by_pmu: vec![pmu("cpu_core", 3), pmu("cpu_atom", 1)],
            ..event("cache-misses", Status::Counted)
        },
    ];
    (data.run.threads, data.run.threads_with_counters) = (2000, 500);
    data.run.ended_by = "SIGTERM".into();
    data.program.profile = "debug".into();
    data.notes = vec!["A limit was reached.".into()];
    let text = shown(&data, Table::Flat);
    for part in [
        "ended by SIGTERM",
        "debug build",
        " ~500\n",
        "branches: scaled, as counted for 40% of the time.",
        "cache-misses: 75% on cpu_core, 25% on cpu_atom.",
        "branches: user space only.",
        "cache-misses: L2 misses.",
        "cycles, instructions unavailable: no PMU.",
        "500 of 2,000 threads (25%) had counters.",
        "A limit was reached.",
    ] {
        assert_has(&text, part);
    }
}

#[test]
fn no_scopes_is_said_plainly() {
    for table in [Table::Flat, Table::Tree, Table::Threads] {
        let text = shown(&Data::default(), table);
        assert_eq!(text, "perfscope: a profile\n\nNo scope was recorded.\n");
    }
}

#[test]
fn of_a_thousand_scopes_the_costliest_are_shown() {
    let text = shown(&profile((1..=1000).map(|n| timed(&format!("app::f{n}"), n))), Table::Flat);
    assert_eq!(cells(&text, "(950 more)"), ["950", "90%"]);
    assert!(text.contains("\nf1000 ") && text.lines().count() < 60, "{text}");
}

#[test]
fn the_tree_nests_and_sorts_by_cost() {
    let mut data = profile(["a::main", "a::cheap", "a::dear"].map(|name| timed(name, 1)));
    data.tree = vec![
        node("a::main", None, 100, 10),
        node("a::cheap", Some(0), 20, 20),
        node("a::dear", Some(0), 70, 40),
        TreeNode { recursive: true, ..node("a::dear", Some(2), 30, 30) },
    ];
    let text = shown(&data, Table::Tree);
    let rows = text.lines().skip_while(|line| !line.starts_with("main")).take(4);
    let labels: Vec<_> = rows.map(|row| row[..20].trim_end()).collect();
    assert_eq!(labels, ["main", "  dear", "    dear (recursive)", "  cheap"], "{text}");
}

#[test]
fn a_very_deep_path_leaves_room_for_the_others() {
    let mut data = profile([timed("deep", 50_000), timed("other", 1)]);
    data.tree = (0..50_000_usize).map(|n| node("deep", n.checked_sub(1), 1, 1)).collect();
    data.tree.push(node("other", None, 1, 1));
    let text = shown(&data, Table::Tree);
    assert_has(&text, "(49,976 more)");
    assert_has(&text, "\nother ");
}

#[test]
fn threads_show_their_totals_and_scopes() {
    let mut data = profile([timed("app::work", 1)]);
    data.threads = vec![ThreadRecord {
        name: "worker".into(),
        tid: None,
        count: 3,
        totals: [("task-clock", 5 * MS), ("instructions", 3000), ("cycles", 2000)]
            .map(|(name, total)| (name.to_owned(), total))
            .into(),
        scopes: [("app::work".to_owned(), ThreadScope { calls: 7, time: 4 * MS })].into(),
    }];
    let text = shown(&data, Table::Threads);
    assert_eq!(cells(&text, "worker (3 threads)"), ["5.00 ms", "3,000", "2,000", "1.50"]);
    assert_eq!(cells(&text, "  work"), ["7", "4.00 ms"]);
}

#[test]
fn hostile_text_and_extreme_figures_stay_harmless_and_in_width() {
    let names =
        ["\x1b[2J\r\n\u{202e}".to_owned(), "解析".repeat(90), "a::".repeat(500), String::new()];
    let mut data = profile([]);
    for (index, name) in names.iter().enumerate() {
        let metrics = names.iter().map(|event| (&**event, ranged(0, 1, u64::MAX)));
        let mut scope = scope(name, [0, u64::MAX][index % 2], [("time", exact(u64::MAX))]);
        scope.metrics.extend(metrics.map(|(event, metric)| (event.to_owned(), metric)));
        data.scopes.push(ScopeRecord { items: 1, ..scope });
        // The node names itself as its parent.
        data.tree.push(node(name, Some(index), u64::MAX, u64::MAX));
        data.threads.push(ThreadRecord { name: name.clone(), ..ThreadRecord::default() });
        data.events
            .push(EventRecord { reason: Some(name.clone()), ..event(name, Status::Unavailable) });
        data.notes.push(name.clone());
    }
    data.program.name = names.concat();
    for table in [Table::Flat, Table::Tree, Table::Threads] {
        assert_has(&shown(&data, table), r"\u{1b}[2J\r\n\u{202e}");
    }
}
