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

/// We cannot tell, and must not replace what may be in use.
pub fn is_other_process(pid: u32) -> bool {
    pid != std::process::id()
}

pub fn spawn_quietly(work: fn()) -> bool {
    let run = move || {
        let _inside = crate::record::current::Inside::enter();
        work();
    };
    std::thread::Builder::new().name("perfscope".into()).spawn(run).is_ok()
}
