use super::*;

fn with(vars: &[(&str, &str)]) -> Settings {
    let on = [("PERFSCOPE", "1")].into_iter().chain(vars.iter().copied());
    Settings::from_vars(on.map(|(name, value)| (name.into(), value.into())))
}

#[test]
fn the_switch_is_read_in_any_case() {
    for (value, enabled) in [("1", true), (" On ", true), ("YES", true), ("0", false), ("", false)]
    {
        let settings = with(&[("PERFSCOPE", value)]);
        assert_eq!((settings.enabled, settings.complaints), (enabled, vec![]), "{value}");
    }
}

#[test]
fn every_setting_is_read() {
    let settings = with(&[
        ("PERFSCOPE_EVENTS", " cycles, @cache "),
        ("PERFSCOPE_FILTER", "-parse"),
        ("PERFSCOPE_SAMPLE", "4096"),
        ("PERFSCOPE_TABLE", "Tree"),
        ("PERFSCOPE_OUT", "profiles"),
        ("PERFSCOPE_INTERVAL", "3s"),
        ("PERFSCOPE_SIGNALS", "0"),
        ("PERFSCOPE_LINES", " On "),
        ("SECRET", "kept out"),
    ]);
    assert_eq!(settings.events, EventChoice::List("cycles, @cache".into()));
    assert!(!settings.filter.allows("app::parse"));
    assert_eq!(settings.sampling.to_string(), "4096");
    assert_eq!(settings.table, Some(Table::Tree));
    assert_eq!((settings.interval, settings.signals), (Some(Duration::from_secs(3)), false));
    assert_eq!((settings.given.len(), settings.complaints), (9, vec![]));
    assert_eq!(settings.lines.as_deref(), Some("task-clock"));
    assert_eq!(with(&[("PERFSCOPE_SAMPLE", "1")]).sampling, Sampling::All);
    assert_eq!(with(&[("PERFSCOPE_EVENTS", "NONE,")]).events, EventChoice::None);
    assert_eq!(with(&[("PERFSCOPE_TABLE", "0")]).table, None);
}

#[test]
fn the_output_is_absolute_and_a_file_only_by_its_ending() {
    let here = std::env::current_dir().unwrap();
    let out = |path| with(&[("PERFSCOPE_OUT", path)]).out;
    assert_eq!(out("a.json"), Some(Output::File(here.join("a.json"))));
    assert_eq!(out("a.json/"), Some(Output::Folder(here.join("a.json"))));
    assert_eq!(out("runs"), Some(Output::Folder(here.join("runs"))));
    assert_eq!(out(""), None);
}

#[test]
fn nextest_names_the_run_unless_the_user_does() {
    let nextest = [("NEXTEST_RUN_ID", "theirs"), ("NEXTEST_TEST_NAME", "a::b")];
    let settings = with(&nextest);
    assert_eq!((settings.run.as_deref(), settings.test.as_deref()), (Some("theirs"), Some("a::b")));
    assert_eq!(with(&[nextest[0], ("PERFSCOPE_RUN", "mine")]).run.as_deref(), Some("mine"));
}

#[test]
fn a_mistake_gets_one_line_with_the_nearest_choice() {
    let cases = [
        ("PERFSCOPE", "ture", "did you mean `true`"),
        ("PERFSCOPE_TABLE", "tre", "did you mean `tree`"),
        ("PERFSCOPE_TABLE", "a\nb", "flat, all, tree, threads or 0"),
        ("PERFSCOPE_SAMPLE", "0", "a number from 1"),
        ("PERFSCOPE_SAMPLE", "99999999999", "a number from 1"),
        ("PERFSCOPE_INTERVAL", "3", "needs a unit"),
        ("PERFSCOPE_INTERVAL", "1us", "using 10ms"),
        ("PERFSCOPE_EVENT", "cycles", "did you mean PERFSCOPE_EVENTS?"),
        ("PERFSCOPE_OUTPUT", "x", "did you mean PERFSCOPE_OUT?"),
        ("PERFSCOPE_ZZZ", "x", "there are PERFSCOPE_EVENTS, _FILTER"),
    ];
    for (name, value, hint) in cases {
        let settings = with(&[("PERFSCOPE_OUT", "out"), (name, value)]);
        let [line] = &settings.complaints[..] else { panic!("{:?}", settings.complaints) };
        assert!(line.starts_with(name) && line.contains(hint) && !line.contains('\n'), "{line}");
        assert_eq!((settings.sampling, settings.table), (Sampling::Auto, Some(Table::Flat)));
    }
}

#[test]
fn nothing_is_said_while_off() {
    let settings = with(&[("PERFSCOPE", "0"), ("PERFSCOPE_TABLE", "?"), ("PERFSCOPE_X", "1")]);
    assert_eq!(settings.complaints, [""; 0]);
}

#[test]
fn intervals_need_a_place_to_go() {
    let settings = with(&[("PERFSCOPE_INTERVAL", "3s")]);
    assert_eq!(settings.interval, None);
    assert!(settings.complaints.concat().contains("set PERFSCOPE_OUT"));
}
