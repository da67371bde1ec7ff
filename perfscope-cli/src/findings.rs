//! The lines that `doctor` and `selftest` print: a topic, and what was found.

use std::io::{self, Write};

use crate::output::{BAD, DOUBTFUL, GOOD, HEADING, Stdout};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Neutral,
    Good,
    Doubtful,
    Bad,
}

pub struct Finding {
    topic: String,
    pub verdict: Verdict,
    text: String,
}

impl Verdict {
    pub fn on(self, topic: &str, text: impl Into<String>) -> Finding {
        Finding { topic: topic.to_owned(), verdict: self, text: text.into() }
    }
}

pub fn section(
    title: &str,
    findings: impl IntoIterator<Item = Finding>,
    out: &mut Stdout,
) -> io::Result<()> {
    const LEAST_WIDTH: usize = 21;
    let findings: Vec<Finding> = findings.into_iter().collect();
    let width = findings
        .iter()
        .map(|finding| finding.topic.chars().count() + 2)
        .fold(LEAST_WIDTH, usize::max);
    writeln!(out, "{HEADING}{title}{HEADING:#}")?;
    for Finding { topic, verdict, text } in findings {
        let style = match verdict {
            Verdict::Neutral => anstyle::Style::new(),
            Verdict::Good => GOOD,
            Verdict::Doubtful => DOUBTFUL,
            Verdict::Bad => BAD,
        };
        writeln!(out, "  {topic:width$}{style}{text}{style:#}")?;
    }
    writeln!(out)
}
