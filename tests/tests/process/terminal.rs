//! The summary on a terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;
use std::ptr::null_mut;

use perfscope::perfscope;
use perfscope_tests::{Child, Named, named};

pub fn scenarios() -> Vec<Named> {
    named![has_a_long_name]
}

pub fn tests() -> Vec<Named> {
    named![the_summary_fits_the_terminal_and_obeys_no_color]
}

#[perfscope(name = "a scope whose name is long enough that a narrow terminal has to shorten it")]
fn has_a_long_name() {}

/// What the scenario prints on a terminal with this many columns.
fn shown(columns: u16, no_color: &str) -> String {
    let (mut ours, mut theirs) = (0, 0);
    let mut size = libc::winsize { ws_row: 24, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: the pointers are live or null, and on success the two descriptors are ours alone.
    let (mut screen, terminal) = unsafe {
        assert_eq!(libc::openpty(&mut ours, &mut theirs, null_mut(), null_mut(), &raw mut size), 0);
        (File::from_raw_fd(ours), File::from_raw_fd(theirs))
    };
    let redirect = move || {
        // SAFETY: `dup2` may be called after a fork, and `terminal` keeps the descriptor open.
        unsafe { libc::dup2(theirs, 2) };
        Ok(())
    };
    let child = Child::scenario("has_a_long_name").profiled().env("TERM", "xterm");
    // SAFETY: `redirect` makes one system call.
    let child = child.configure(|command| _ = unsafe { command.pre_exec(redirect) });
    child.env("NO_COLOR", no_color).run().succeeded();

    // Other tests' children may have inherited the terminal, so its end cannot be waited for.
    (&terminal).write_all(b"\0").unwrap();
    let mut shown = Vec::new();
    while shown.last() != Some(&0) {
        let mut chunk = [0; 4096];
        let length = screen.read(&mut chunk).unwrap();
        shown.extend(&chunk[..length]);
    }
    String::from_utf8(shown).unwrap()
}

fn the_summary_fits_the_terminal_and_obeys_no_color() {
    let narrow = shown(70, "1");
    assert!(narrow.lines().all(|line| line.chars().count() <= 70), "{narrow}");
    assert!(narrow.contains('…') && !narrow.contains('\x1b'), "{narrow}");
    let wide = shown(150, "");
    assert!(wide.contains("narrow terminal has to shorten it") && wide.contains('\x1b'), "{wide}");
}
