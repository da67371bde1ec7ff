//! Where text is shown: how wide that is, and whether it takes colour.

use std::io::IsTerminal;

use super::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Screen {
    /// In terminal columns.
    pub width: usize,
    pub has_colour: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emphasis {
    None,
    Strong,
    Faint,
    Notable,
}

impl Screen {
    /// For a file or a pipe.
    pub const PLAIN: Self = Self { width: 100, has_colour: false };

    pub fn of_stdout() -> Self {
        if std::io::stdout().is_terminal() { Self::of_terminal(1) } else { Self::PLAIN }
    }

    pub fn of_stderr() -> Self {
        if std::io::stderr().is_terminal() { Self::of_terminal(2) } else { Self::PLAIN }
    }

    #[cfg(posix)]
    fn of_terminal(descriptor: libc::c_int) -> Self {
        let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: the request writes one `winsize`, or nothing if it fails.
        unsafe { libc::ioctl(descriptor, libc::TIOCGWINSZ as _, &raw mut size) };
        let is_refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        // No table fits a narrower one, and the eye loses its row in a wider one.
        let width = if size.ws_col == 0 {
            Self::PLAIN.width
        } else {
            usize::from(size.ws_col).clamp(60, 160)
        };
        Self { width, has_colour: !is_refused && !is_dumb }
    }

    /// A Windows console may show escape sequences as text.
    #[cfg(not(posix))]
    fn of_terminal(_: i32) -> Self {
        Self::PLAIN
    }

    /// `lines` must be printable already. Each is styled on its own, so that a pager can start at any.
    pub fn styled(self, lines: &str, emphasis: Emphasis) -> String {
        let code = match emphasis {
            Emphasis::Strong if self.has_colour => 1,
            Emphasis::Faint if self.has_colour => 2,
            Emphasis::Notable if self.has_colour => 33,
            _ => return lines.to_owned(),
        };
        lines.lines().map(|line| format!("\x1b[{code}m{line}\x1b[0m\n")).collect()
    }

    /// Any text, made printable and wrapped, with a final newline.
    pub fn paragraph(self, text: &str, emphasis: Emphasis) -> String {
        self.styled(&text::paragraph(text, self.width), emphasis)
    }
}
