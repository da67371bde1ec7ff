//! A label or a note: the user's text, cut to a length that needs no allocation.

use std::fmt::{self, Display, Write};

/// In bytes of UTF-8, with the ellipsis of a text that was cut.
pub const LONGEST_TEXT: usize = 120;
const ELLIPSIS: &str = "…";

#[derive(Clone, Copy)]
pub struct Text {
    bytes: [u8; LONGEST_TEXT],
    length: u8,
    is_cut: bool,
}

impl Text {
    /// A value whose formatting fails gives what it wrote until then.
    pub fn of(value: &dyn Display) -> Self {
        let mut text = Self { bytes: [0; LONGEST_TEXT], length: 0, is_cut: false };
        _ = write!(text, "{value}");
        text
    }

    pub fn as_str(&self) -> &str {
        // SAFETY: only whole characters are ever written.
        unsafe { std::str::from_utf8_unchecked(&self.bytes[..self.length.into()]) }
    }

    fn push(&mut self, text: &str) {
        self.bytes[self.length.into()..][..text.len()].copy_from_slice(text.as_bytes());
        self.length += text.len() as u8;
    }
}

/// The longest start of `text` within this many bytes.
fn start_of(text: &str, bytes: usize) -> &str {
    (0..=bytes).rev().find_map(|end| text.get(..end)).unwrap_or_default()
}

impl Write for Text {
    /// It never fails, as some `Display` impls panic if their writer does.
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let room = LONGEST_TEXT - usize::from(self.length);
        if self.is_cut {
            return Ok(());
        }
        if text.len() <= room {
            self.push(text);
        } else {
            self.push(start_of(text, room));
            self.length = start_of(self.as_str(), LONGEST_TEXT - ELLIPSIS.len()).len() as u8;
            self.push(ELLIPSIS);
            self.is_cut = true;
        }
        Ok(())
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_whole_up_to_the_limit_and_then_cut_between_characters() {
        let fits = "a".repeat(LONGEST_TEXT);
        assert_eq!(Text::of(&fits).as_str(), fits);
        assert_eq!(Text::of(&format_args!("{fits}{}{fits}", 1)).as_str(), "a".repeat(117) + "…");
        assert_eq!(Text::of(&"𝄞".repeat(1 << 18)).as_str(), "𝄞".repeat(29) + "…");
    }
}
