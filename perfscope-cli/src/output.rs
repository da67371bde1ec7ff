//! Stdout and stderr. Colours are dropped unless a terminal wants them and `NO_COLOR` is unset.

use std::io::{self, ErrorKind, StdoutLock, Write};

use anstream::AutoStream;
use anstyle::{AnsiColor, Style};
use perfscope::__private::report::text::printable;
use serde::Serialize;

pub const HEADING: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

/// Takes a closed pipe for a reader who has seen enough, so the exit status still gives the verdict.
pub struct Stdout {
    stream: AutoStream<StdoutLock<'static>>,
    closed: bool,
}

impl Stdout {
    pub fn new() -> Self {
        Self { stream: anstream::stdout().lock(), closed: false }
    }

    /// Work that only feeds the output may stop.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    pub fn json(&mut self, value: &impl Serialize) -> io::Result<()> {
        writeln!(self, "{}", serde_json::to_string_pretty(value)?)
    }

    /// Aligns the columns. The first row is the heading.
    pub fn table<const N: usize>(&mut self, rows: &[[String; N]]) -> io::Result<()> {
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
        let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
        for (index, row) in rows.iter().enumerate() {
            let cells = row.iter().zip(widths).map(|(cell, width)| {
                format!("{cell}{}", " ".repeat(width + 2 - cell.chars().count()))
            });
            let style = if index == 0 { HEADING } else { Style::new() };
            writeln!(self, "{style}{}{style:#}", cells.collect::<String>().trim_end())?;
        }
        Ok(())
    }

    fn unless_closed(&mut self, result: io::Result<()>) -> io::Result<()> {
        self.closed |= result.as_ref().is_err_and(|error| error.kind() == ErrorKind::BrokenPipe);
        if self.closed { Ok(()) } else { result }
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let result = if self.closed { Ok(()) } else { self.stream.write_all(bytes) };
        self.unless_closed(result).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let result = self.stream.flush();
        self.unless_closed(result)
    }
}

/// One line on stderr. If that fails there is nobody left to tell.
pub fn tell(line: &str) {
    _ = writeln!(io::stderr(), "perfscope: {}", printable(line));
}

/// The library's reasons have the form "cause; fix".
pub fn cause_and_fix(reason: &str) -> (&str, Option<&str>) {
    reason.split_once("; ").map_or((reason, None), |(cause, fix)| (cause, Some(fix)))
}
