//! Other people's text on a terminal: made harmless, measured in columns, and cut to fit.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// The terminal columns that printable `text` takes.
pub fn width(text: &str) -> usize {
    text.width()
}

/// Spells out what would move the cursor, start an escape sequence or reverse the line.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        let steers_layout = matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        );
        if character.is_control() || steers_layout {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

/// Cuts out the middle, since a name's ends tell most.
pub fn elide(text: &str, columns: usize) -> String {
    if width(text) <= columns {
        return text.to_owned();
    }
    // An emoji sequence can be wider than the sum of its characters, hence the retries.
    let attempts = (0..columns).rev().map(|room| {
        let head = &text[..fitting(text.chars(), room / 2)];
        let tail = fitting(text[head.len()..].chars().rev(), room.saturating_sub(width(head)));
        format!("{head}…{}", &text[text.len() - tail..])
    });
    attempts.into_iter().find(|short| width(short) <= columns).unwrap_or_default()
}

/// The bytes of as many characters as fit.
fn fitting(characters: impl Iterator<Item = char>, columns: usize) -> usize {
    let mut used = 0;
    let fit = characters.take_while(|character| {
        used += character.width().unwrap_or(0);
        used <= columns
    });
    fit.map(char::len_utf8).sum()
}

/// Printable lines, each with its newline. All but the first are indented.
pub fn paragraph(text: &str, columns: usize) -> String {
    const INDENT: &str = "  ";
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(['\n', ' ']).filter(|word| !word.is_empty()) {
        let word = elide(&printable(word), columns.saturating_sub(INDENT.len()));
        match lines.last_mut() {
            Some(line) if width(line) + 1 + width(&word) <= columns => *line += &format!(" {word}"),
            Some(_) => lines.push(format!("{INDENT}{word}")),
            None => lines.push(word),
        }
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelt_out() {
        assert_eq!(printable("a\x1b[2J\n\u{9b}\u{202e}é"), r"a\u{1b}[2J\n\u{9b}\u{202e}é");
    }

    #[test]
    fn eliding_keeps_both_ends_within_any_width() {
        assert_eq!(elide("Prover::enforce", 15), "Prover::enforce");
        assert_eq!(elide("Prover::enforce", 10), "Prov…force");
        for text in ["解析する関数の名前", "❤️❤️❤️❤️❤️❤️❤️❤️", "e\u{301}e\u{301}e\u{301}e\u{301}"]
        {
            for columns in 0..20 {
                assert!(width(&elide(text, columns)) <= columns, "{text} in {columns}");
            }
        }
    }

    #[test]
    fn a_paragraph_breaks_between_words() {
        assert_eq!(paragraph("one two three\nfour", 9), "one two\n  three\n  four\n");
        assert_eq!(paragraph("", 9), "");
    }
}
