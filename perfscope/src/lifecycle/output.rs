//! Writing to stderr, so that no failure reaches the program.

use super::system;
use crate::report::text::printable;

pub fn print(text: &str) {
    let _quiet = system::QuietWrites::begin();
    _ = system::write_to_stderr(text.as_bytes());
}

pub fn complain(lines: &[String]) {
    if !lines.is_empty() {
        let lines = lines.iter().map(|line| format!("perfscope: {}\n", printable(line)));
        print(&lines.collect::<String>());
    }
}
