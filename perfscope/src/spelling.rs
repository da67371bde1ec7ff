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
        .map(|choice| (edit_distance(&typed, &choice.to_lowercase()), choice))
        .filter(|&(distance, _)| distance <= tolerance && distance < typed.len())
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, choice)| choice)
}

/// The insertions, deletions, substitutions and swaps of neighbours that turn `a` into `b`: the
/// optimal string alignment distance.
fn edit_distance(a: &str, b: &str) -> usize {
    let [a, b] = [a, b].map(|text| text.chars().collect::<Vec<_>>());
    let mut row: Vec<usize> = (0..=b.len()).collect();
    let (mut above, mut two_above) = (row.clone(), row.clone());
    for i in 0..a.len() {
        (two_above, above, row) = (above, row, two_above);
        row[0] = i + 1;
        for j in 0..b.len() {
            let substituted = above[j] + usize::from(a[i] != b[j]);
            row[j + 1] = substituted.min(row[j] + 1).min(above[j + 1] + 1);
            if i > 0 && j > 0 && (a[i], a[i - 1]) == (b[j - 1], b[j]) {
                row[j + 1] = row[j + 1].min(two_above[j - 1] + 1);
            }
        }
    }
    row[b.len()]
}

/// The Jaro-Winkler similarity: 0 for texts with nothing in common, and 1 for equal ones.
pub fn similarity(a: &str, b: &str) -> f64 {
    let [a, b] = [a, b].map(|text| text.chars().collect::<Vec<_>>());
    let reach = (a.len().max(b.len()) / 2).saturating_sub(1);
    let (mut matched_in_a, mut is_matched_in_b) = (Vec::new(), vec![false; b.len()]);
    for (i, &letter) in a.iter().enumerate() {
        let mut window = i.saturating_sub(reach)..b.len().min(i + reach + 1);
        if let Some(j) = window.find(|&j| b[j] == letter && !is_matched_in_b[j]) {
            is_matched_in_b[j] = true;
            matched_in_a.push(letter);
        }
    }
    if matched_in_a.is_empty() {
        return if a == b { 1.0 } else { 0.0 };
    }
    let matched_in_b = (0..b.len()).filter(|&j| is_matched_in_b[j]).map(|j| b[j]);
    let swaps = matched_in_b.zip(&matched_in_a).filter(|(b, a)| b != *a).count() / 2;
    let matches = matched_in_a.len() as f64;
    let in_order = (matches - swaps as f64) / matches;
    let jaro = (matches / a.len() as f64 + matches / b.len() as f64 + in_order) / 3.0;
    let prefix = a.iter().zip(&b).take(4).take_while(|(a, b)| a == b).count();
    if jaro > 0.7 { jaro + 0.1 * prefix as f64 * (1.0 - jaro) } else { jaro }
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
    fn both_measures_give_their_textbook_values() {
        let pairs = [("kitten", "sitting"), ("ab", "ba"), ("ca", "abc"), ("", "éé"), ("a", "")];
        assert_eq!(pairs.map(|(a, b)| edit_distance(a, b)), [3, 1, 3, 2, 1]);
        let pairs = [("martha", "marhta"), ("dixon", "dicksonx"), ("a", "b"), ("a", ""), ("", "")];
        let thousandths = pairs.map(|(a, b)| (similarity(a, b) * 1000.0).round());
        assert_eq!(thousandths, [961.0, 813.0, 0.0, 0.0, 1000.0]);
    }

    #[test]
    fn an_excerpt_is_one_short_line() {
        assert_eq!(excerpt(" a\nb\x1b[0m "), "a b [0m");
        assert_eq!(excerpt(&"é".repeat(500)).chars().count(), LONGEST + 3);
    }
}
