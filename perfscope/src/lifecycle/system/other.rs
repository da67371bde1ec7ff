//! The same services on systems that have no `fork` and no signals to mind.

use std::cell::Cell;
use std::io::{self, Write};
use std::path::Path;

use super::session::Seat;

pub fn leave_at_thread_exit(seat: Box<Seat>) {
    struct Held(Cell<Option<Box<Seat>>>);
    impl Drop for Held {
        fn drop(&mut self) {
            self.0.take().into_iter().for_each(Seat::leave);
        }
    }
    thread_local! {
        static HELD: Held = const { Held(Cell::new(None)) };
    }
    let mut seat = Some(seat);
    _ = HELD.try_with(|held| held.0.set(seat.take()));
    // Past its destructors, the thread keeps its seat for good.
    if let Some(seat) = seat {
        Box::leak(seat).will_not_leave();
    }
}

pub fn write_to_stderr(bytes: &[u8]) -> io::Result<()> {
    io::stderr().write_all(bytes)
}

pub struct QuietWrites;

impl QuietWrites {
    pub fn begin() -> Self {
        Self
    }
}

pub struct StandardDescriptors;

impl StandardDescriptors {
    pub fn reserve() -> Self {
        Self
    }
}

pub fn lock_folder(_: &Path) -> Option<std::fs::File> {
    None
}
