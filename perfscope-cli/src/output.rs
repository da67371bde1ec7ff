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

/// Stdout that ignores a closed pipe, as under `| head`. The exit status then still gives the
/// verdict.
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

/// Prints one line on stderr. A failure is ignored, as there is nowhere to report it.
pub fn tell(line: &str) {
    _ = writeln!(io::stderr(), "perfscope: {}", printable(line));
}
