//! Seeded properties of the parser.

use super::machine;
use crate::events::resolve;
use crate::events::syntax::{Entry, MAX_BYTES, Spec, parse};

/// SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % bound as u64) as usize
    }

    /// One of the choices between bars.
    fn pick(&mut self, choices: &'static str) -> &'static str {
        choices.split('|').nth(self.below(choices.split('|').count())).unwrap()
    }

    fn several(&mut self, most: usize, each: impl Fn(&mut Self) -> String) -> Vec<String> {
        (0..=self.below(most)).map(|_| each(self)).collect()
    }

    fn event(&mut self) -> String {
        let name = self.pick("cycles|Instructions|cs|LLC-misses|r1A8|ex_ret_ops|cpu|cpu_atom|x");
        let letters = self.pick("u|K|ku|ppp|uD|ukh");
        let term = |random: &mut Self| {
            random.pick("event=0xC0|umask = 010|inv|name='A.b'|period=9|cycles|config1=1").into()
        };
        match self.below(7) {
            0 => format!("{name}:{letters}"),
            1 => format!("{name}/{}/", self.several(3, term).join(",")),
            2 => format!("{name}/ {} /{letters}", self.several(3, term).join(" , ")),
            3 => format!("sched:sched_switch{}", self.pick("|:k")),
            4 => format!("@{}", self.pick("cache|TLB|stalls:k")),
            _ => name.to_owned(),
        }
    }

    fn list(&mut self) -> String {
        let item = |random: &mut Self| match random.below(4) {
            0 => format!("{{{}}}{}", random.several(3, Self::event).join(","), random.pick("|:u")),
            _ => random.event(),
        };
        self.several(4, item).join(self.pick(",|, | ,\n"))
    }

    /// A good list with a few letters struck out or put in.
    fn damaged(&mut self) -> String {
        let mut text: Vec<_> = self.list().chars().map(String::from).collect();
        for _ in 0..=self.below(4) {
            let at = self.below(text.len());
            text[at] =
                self.pick("||{|}|/|:|,|=|@| |0x|-|..|é|\0|\n|B|r|99999999999999999999").into();
        }
        text.concat()
    }
}

type Parsed = Vec<(Option<usize>, Spec)>;

fn parsed(text: &str) -> Option<Parsed> {
    parse(text).into_iter().map(|Entry { group, spec, .. }| Some((group, spec.ok()?))).collect()
}

fn printed(list: &Parsed) -> String {
    let items = list.chunk_by(|a, b| a.0.is_some() && a.0 == b.0).map(|members| {
        let text = members.iter().map(|(_, spec)| spec.to_string()).collect::<Vec<_>>().join(",");
        if members[0].0.is_some() { format!("{{{text}}}") } else { text }
    });
    items.collect::<Vec<_>>().join(",")
}

#[test]
fn printing_then_parsing_is_the_identity() {
    let mut random = Random(1);
    for _ in 0..10_000 {
        let (good, damaged) = (random.list(), random.damaged());
        assert!(parsed(&good).is_some(), "{good}");
        for list in [parsed(&good), parsed(&damaged)].into_iter().flatten() {
            assert_eq!(parsed(&printed(&list)).as_ref(), Some(&list), "{good} or {damaged}");
        }
    }
}

#[test]
fn any_text_gives_distinct_names_and_one_line_reasons() {
    let machines = ["zen4", "alder-lake", "zen4-vm-no-pmu", "neoverse-n1"].map(machine);
    let mut random = Random(2);
    for machine in machines.iter().cycle().take(600) {
        let text = random.damaged();
        let events = resolve(&text, machine).events;
        for (index, event) in events.iter().enumerate() {
            assert!(events[..index].iter().all(|other| other.name != event.name), "{text}");
            let reason = event.counting.as_ref().err().map(ToString::to_string).unwrap_or_default();
            assert!(!format!("{}{reason}", event.name).contains(char::is_control), "{text:?}");
            assert_eq!(event.encodings().is_empty(), event.counting.is_err(), "{text}");
        }
    }
}

#[test]
fn a_list_over_64_kib_is_refused_whole() {
    let longest = "cycles,".repeat(MAX_BYTES / 7) + &" ".repeat(MAX_BYTES % 7);
    assert_eq!(parse(&longest).len(), MAX_BYTES / 7);
    let [event] = resolve(&(longest + " "), &machine("zen4")).events.try_into().unwrap();
    assert!(event.counting.unwrap_err().to_string().contains("64 KiB") && event.name.len() < 200);
}
