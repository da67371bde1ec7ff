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
    let metrics =
        [("time".to_owned(), Share { total, own, low: total, high: total, self_range: None })]
            .into();
    TreeNode { name: name.into(), parent, recursive: false, calls: 1, metrics }
}

/// Also checks what holds for every summary.
#[track_caller]
fn shown(data: &Data, table: Table) -> String {
    let text = summary(data, table, Screen::PLAIN);
    for line in text.lines() {
        assert!(text::width(line) <= Screen::PLAIN.width, "too wide: {line}\n{text}");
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

/// `[total, self]` of elapsed time and of CPU time, in milliseconds.
fn spent(name: &str, calls: u64, time: [u64; 2], cpu: [u64; 2]) -> ScopeRecord {
    let metric =
        |[total, own]: [u64; 2]| Metric { own: own * MS, samples: calls, ..exact(total * MS) };
    scope(name, calls, [("time", metric(time)), ("task-clock", metric(cpu))])
}

fn with<const N: usize>(mut scope: ScopeRecord, metrics: [(&str, Metric); N]) -> ScopeRecord {
    scope.metrics.extend(metrics.map(|(name, metric)| (name.to_owned(), metric)));
    scope
}

fn run_of(elapsed_ms: u64, cpu_ms: u64, scopes: impl IntoIterator<Item = ScopeRecord>) -> Data {
    let (user_ns, system_ns) = (Some(cpu_ms * MS), Some(0));
    Data {
        run: Run { elapsed_ns: elapsed_ms * MS, user_ns, system_ns, ..Run::default() },
        ..profile(scopes)
    }
}

/// A hot scope with every counter, under its caller.
fn synthesis() -> Data {
    let about = |total: u64, percent: u64| Metric {
        self_low: total - total / 100 * percent,
        self_high: total + total / 100 * percent,
        p99: Some(780),
        ..ranged(total - total / 100 * percent, total, total + total / 100 * percent)
    };
    let enforce = scope(
        "<app::Prover as cs::System>::enforce",
        100_000_000,
        [
            ("time", about(30_000 * MS, 3)),
            ("task-clock", about(30_000 * MS, 3)),
            ("instructions", about(221_000_000_000, 1)),
            ("cycles", about(91_700_000_000, 4)),
            ("cache-misses", about(31_000_000, 12)),
            ("allocs", exact(300_000_000)),
        ],
    );
    let mut data = run_of(
        26_000,
        50_000,
        [enforce, spent("app::synthesize", 8, [48_000, 18_000], [48_000, 18_000])],
    );
    data.program.name = "synthesis".into();
    (data.run.threads, data.overhead.total_ns) = (2, 500 * MS);
    data
}

#[test]
fn a_run_with_counters_is_one_table_whose_shares_add_up() {
    let expected = "\
perfscope: synthesis used 50.0 s of CPU in 26.0 s on 2 threads, from its first scope to its exit.
Self leaves out nested scopes; other figures include them. p99: 99% of calls take at most this. IPC:
  instructions per cycle. Misses: cache misses. ~ is an estimate. ±, ranges and < (at most) have 95%
  confidence. More: PERFSCOPE_TABLE=all or --table all.

scope               calls  self CPU   share   time/call      p99  instr/call    IPC  misses/call
Prover::enforce      100M   ~30.0 s  58–62%  300 ns ±3%  ~780 ns   2,210 ±1%  ~2.41    0.31 ±12%
synthesize              8    18.0 s     36%      6.00 s        -           -      -            -
(outside scopes)            ~1.50 s   ~3.0%
(perfscope itself)          ~500 ms   ~1.0%
";
    let text = shown(&synthesis(), Table::Flat);
    assert_eq!(text, expected, "\n{text}");
}

#[test]
fn our_own_share_reaches_up_to_the_cost_of_counting_the_calls() {
    let row = |total_ms: u64, counting_ms: u64| {
        let mut data = synthesis();
        (data.overhead.total_ns, data.overhead.hot_path_ns) =
            (total_ms * MS, Some(counting_ms * MS));
        cells(&shown(&data, Table::Flat), "(perfscope itself)").join(" | ")
    };
    assert_eq!(row(500, 600), "~500 ms | 1.0–2.2%");
    assert_eq!(row(500, 1), "~500 ms | ~1.0%");
    assert_eq!(row(10, 190), "~10.0 ms | <0.4%");
}

#[test]
fn a_self_cost_with_no_lower_end_keeps_its_estimate_unless_that_is_near_0() {
    let own = |ms: u64| {
        let mut cpu = Metric { self_low: 0, self_high: 400 * MS, ..ranged(0, ms * MS, 400 * MS) };
        cpu.derive();
        let data = run_of(1000, 1000, [scope("poll", 1000, [("task-clock", cpu)])]);
        cells(&shown(&data, Table::Flat), "poll")[1..3].join(" | ")
    };
    assert_eq!(own(100), "~100 ms | <40%");
    assert_eq!(own(10), "<400 ms | <40%");
}

#[test]
fn a_terminal_gets_the_columns_that_fit_and_colour_only_where_it_is_wanted() {
    let on = |width, has_colour| summary(&synthesis(), Table::Flat, Screen { width, has_colour });
    let (narrow, wide) = (on(80, false), on(140, false));
    assert!(
        narrow.lines().all(|line| text::width(line) <= 80)
            && ["self CPU", "58–62%", "instr/call", "IPC", "misses/call"]
                .iter()
                .all(|part| narrow.contains(part)),
        "{narrow}"
    );
    assert!(
        wide.contains("allocs/call") && wide.contains("100,000,000") && !wide.contains('\x1b'),
        "{wide}"
    );
    let coloured = on(140, true);
    assert_has(&coloured, "\x1b[1mscope ");
    let plain = ["\x1b[0m", "\x1b[1m", "\x1b[2m"]
        .iter()
        .fold(coloured, |text, code| text.replace(code, ""));
    assert_eq!(plain, wide);
}

#[test]
fn an_uncertain_figure_shows_its_range_or_only_its_upper_end() {
    let metrics = [
        ("instructions", ranged(1000, 2000, 9000)),
        ("cycles", exact(1000)),
        ("cache-misses", ranged(0, 1, 40)),
    ];
    let text = shown(&profile([scope("rehash", 100, metrics)]), Table::Flat);
    assert!(cells(&text, "rehash").ends_with(&["10.0–90.0", "1.00–9.00", "<0.40"]), "{text}");
}

#[test]
fn a_counted_zero_differs_from_no_count() {
    let data = profile([scope("a", 1, [("page-faults", exact(0))]), timed("b", 5)]);
    let text = shown(&data, Table::All);
    assert_eq!([cells(&text, "a").pop(), cells(&text, "b").pop()], [Some("0"), Some("-")]);
}

#[test]
fn without_counters_allocations_take_their_place_unless_there_are_none() {
    let summary = |allocs| {
        let metrics =
            [("time", exact(MS)), ("allocs", exact(allocs)), ("alloc-bytes", exact(410 * allocs))];
        shown(&profile([scope(&"long_".repeat(30), 100, metrics)]), Table::Flat)
    };
    for part in ["allocs/call", "bytes/call", " 3.01 ", " 1.23 kB", "…"] {
        assert_has(&summary(301), part);
    }
    assert!(!summary(0).contains("alloc"));
}

#[test]
fn scopes_rank_by_cpu_and_one_that_sleeps_is_said_to() {
    let wait = with(spent("wait", 1, [900, 900], [1, 1]), [("blocked", exact(890 * MS))]);
    let mut data = run_of(1000, 100, [wait, spent("work", 1, [60, 60], [60, 60])]);
    let text = shown(&data, Table::Flat);
    assert!(text.find("\nwork ") < text.find("\nwait "), "{text}");
    assert_eq!(cells(&text, "work")[1..3], ["60.0 ms", "60%"]);
    assert_eq!(cells(&text, rows::OUTSIDE), ["39.0 ms", "39%"]);
    assert_has(&text, "wait was blocked, as on a lock, a sleep or input, for 99% of its 900 ms.");

    data.scopes[0].metrics.remove("task-clock");
    assert_eq!(cells(&shown(&data, Table::Flat), rows::OUTSIDE), ["-", "-"]);
}

#[test]
fn an_async_scope_leads_with_latency() {
    let latency = Metric { p99: Some(40 * MS), ..exact(460 * MS) };
    let handler = with(timed("handle", MS), [("latency", latency)]);
    let handler =
        ScopeRecord { calls: 25, futures: Some(Futures { polls: 75, cancelled: 2 }), ..handler };
    let data = profile([handler, ScopeRecord { items: 4000, ..timed("sum", 2 * MS) }]);
    let text = shown(&data, Table::Flat);
    assert_eq!(cells(&text, "handle (async)")[3..5], ["20.0 ms", "40.0 ms"], "{text}");
    assert_has(&shown(&profile([data.scopes[0].clone()]), Table::Flat), "latency/call");

    let all = shown(&data, Table::All);
    assert!(cells(&all, "sum").ends_with(&["4,000", "500 ns"]), "{all}");
    assert!(
        cells(&all, "handle (async)").ends_with(&["75", "2", "20.0 ms", "-", "40.0 ms", "-"]),
        "{all}"
    );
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
    assert!(rows[1].starts_with("  Bit::op20 ") && rows[6].starts_with("z "), "{text}");
    assert_eq!(cells(&text, "  (16 more)"), ["16", "136 ns", "44%"]);
    assert_eq!(cells(&text, "enforce")[2], "68%", "parts must not count twice");
}

#[test]
fn each_mark_is_a_word_that_the_key_explains() {
    let marked = ScopeRecord { open: 1, cut_short: 2, too_short: true, ..timed("main", 1) };
    let text = shown(&profile([marked]), Table::Flat).replace("\n  ", " ");
    for part in ["main (open, cut short, too short)", "Open: ", "Cut short: ", "loop around it"] {
        assert_has(&text, part);
    }
    assert!(!shown(&profile([timed("main", 1)]), Table::Flat).contains(['(', '~']));
}

#[test]
fn waits_that_may_have_been_sleeps_do_not_make_the_machine_busy() {
    let findings = |most_blocked_ms| {
        let blocked = Metric { self_high: most_blocked_ms * MS, ..exact(0) };
        let scope = with(spent("serve", 1000, [2000, 2000], [1000, 1000]), [("blocked", blocked)]);
        Summary::new(&run_of(2000, 1000, [scope]), Table::All, 100).findings.concat()
    };
    assert!(findings(100).contains("waited for a CPU 50% of the time"));
    assert_eq!(findings(900), "");
}

#[test]
fn at_most_three_findings_stand_below_the_default_table() {
    let counts = [
        ("instructions", exact(1000 * MS)),
        ("cycles", exact(4000 * MS)),
        ("cache-misses", exact(30 * MS)),
    ];
    let lookup = with(
        with(spent("lookup", 1000, [2000, 2000], [1000, 1000]), counts),
        [("blocked", exact(0))],
    );
    let mut tail = spent("tail", 1000, [500, 500], [500, 500]);
    tail.metrics
        .entry("time".into())
        .and_modify(|time| (time.p50, time.p99) = (Some(1000), Some(MS)));
    let leak = with(spent("leak", 2, [1, 1], [1, 1]), [("kept-bytes", exact(8_000_000))]);
    let data = run_of(3000, 1501, [lookup, tail, leak]);
    let expected = [
        "The machine was busy (threads waited for a CPU 50% of the time), so trust CPU time over elapsed time.",
        "lookup probably waits for memory: it runs only 0.25 instructions per cycle, with 30.0 cache misses per 1,000 instructions.",
        "leak allocated 8.00 MB more than it freed (4.00 MB per call).",
        "tail has a long tail: half of its calls take at most 1.00 µs, but 1 in 100 takes 1.00 ms or more.",
    ];
    assert_eq!(Summary::new(&data, Table::All, 100).findings, expected);
    assert_eq!(Summary::new(&data, Table::Flat, 100).findings, expected[..3]);
    assert_eq!(findings::of(&synthesis()), [""; 0]);
}

#[test]
fn a_high_load_is_said_even_if_no_wait_was_measured() {
    let mut data = synthesis();
    (data.machine.load_average, data.machine.cpus) = (Some(11.2), Some(2));
    assert_has(&findings::of(&data)[0], "busy (a load average of 11 on 2 CPUs)");
}

#[test]
fn events_that_the_user_named_are_never_left_out() {
    let mut data = synthesis();
    data.run.settings.insert("PERFSCOPE_EVENTS".into(), "@tlb".into());
    data.scopes[0].metrics.insert("dtlb-walks".into(), exact(700_000_000));
    assert_eq!(cells(&shown(&data, Table::Flat), "Prover::enforce").pop(), Some("7.00"));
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
    assert_eq!(Summary::new(&data, Table::Flat, 100).caveats.len(), 1);
    let text = shown(&data, Table::All);
    for part in [
        "ended by SIGTERM",
        "debug build",
        " ~500\n",
        "branches: counted for 40% of the time, and scaled up.",
        "cache-misses: 75% on cpu_core, 25% on cpu_atom.",
        "branches: user space only.",
        "cache-misses: L2 misses.",
        "cycles, instructions not counted: no PMU.",
        "500 of 2,000 threads (25%) had counters.",
        "A limit was reached.",
    ] {
        assert_has(&text, part);
    }
}

#[test]
fn no_scopes_is_said_plainly() {
    for table in [Table::Flat, Table::All, Table::Tree, Table::Threads] {
        let text = shown(&Data::default(), table);
        assert_eq!(
            text,
            "perfscope: the program ran, from its first scope to its exit.\n\nNo scope was recorded.\n"
        );
    }
}

#[test]
fn of_a_thousand_scopes_the_costliest_are_shown() {
    let text = shown(&profile((1..=1000).map(|n| timed(&format!("app::f{n}"), n))), Table::Flat);
    assert_eq!(cells(&text, "(992 more)"), ["992", "493 µs", "98%"]);
    assert!(text.contains("\nf1000 ") && text.lines().count() < 20, "{text}");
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
        scopes: [(
            "app::work".to_owned(),
            ThreadScope { calls: 7, time: Some(4 * MS), instructions: None },
        )]
        .into(),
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
    for table in [Table::Flat, Table::All, Table::Tree, Table::Threads] {
        assert_has(&shown(&data, table), r"\u{1b}[2J\r\n\u{202e}");
    }
}
