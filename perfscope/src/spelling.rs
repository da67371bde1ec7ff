//! Help with what a user typed: the nearest valid word, and a quotation that stays on one line.

/// Longer than any name that we know.
const LONGEST: usize = 100;

/// The choice that `typed` most likely stands for, if one is close.
pub fn nearest<'a>(typed: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if typed.len() > 2 * LONGEST {
        return None;
    }
    let typed = typed.to_lowercase();
    let tolerance = (typed.len() / 3).max(1);
    choices
        .into_iter()
        .filter(|choice| choice.len().abs_diff(typed.len()) <= tolerance)
        .map(|choice| (strsim::osa_distance(&typed, &choice.to_lowercase()), choice))
        .filter(|&(distance, _)| distance <= tolerance && distance < typed.len())
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, choice)| choice)
}

/// `text` made fit for a message: trimmed, free of control characters, and cut if long.
pub fn excerpt(text: &str) -> String {
    let mut letters = text.trim().chars().map(|c| if c.is_control() { ' ' } else { c });
    let mut excerpt: String = letters.by_ref().take(LONGEST).collect();
    if letters.next().is_some() {
        excerpt.push_str("...");
    }
    excerpt
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_is_matched_and_a_stranger_is_not() {
        let choices = ["cycles", "instructions", "cs"];
        assert_eq!(nearest("CYLCES", choices), Some("cycles"));
        assert_eq!(nearest("instrucions", choices), Some("instructions"));
        assert_eq!(nearest("bananas", choices), None);
        assert_eq!(nearest("x", ["y"]), None);
    }

    #[test]
    fn an_excerpt_is_one_short_line() {
        assert_eq!(excerpt(" a\nb\x1b[0m "), "a b [0m");
        assert_eq!(excerpt(&"é".repeat(500)).chars().count(), LONGEST + 3);
    }
}
