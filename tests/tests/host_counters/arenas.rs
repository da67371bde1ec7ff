//! glibc caches a small block on the thread that frees it. If that is not the thread that allocated
//! it, the program's threads can end up contending for one arena for the rest of the run.

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use perfscope::scope;
use perfscope_tests::{Child, spin};

const LARGEST_CACHED: usize = 1032;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Idle,
    First,
    Second,
}

thread_local! {
    static ROLE: Cell<Role> = const { Cell::new(Role::Idle) };
}

/// The first thread's small blocks that are still in use.
static BLOCKS: Mutex<[usize; 8192]> = Mutex::new([0; 8192]);
static FREED_BY_SECOND: AtomicU64 = AtomicU64::new(0);

pub fn allocated(block: *mut u8, size: usize) {
    if ROLE.get() == Role::First && size <= LARGEST_CACHED {
        *BLOCKS.lock().unwrap().iter_mut().find(|slot| **slot == 0).unwrap() = block.addr();
    }
}

pub fn freed(block: *mut u8) {
    if ROLE.get() != Role::Idle
        && let Some(slot) = BLOCKS.lock().unwrap().iter_mut().find(|slot| **slot == block.addr())
    {
        *slot = 0;
        FREED_BY_SECOND.fetch_add(u64::from(ROLE.get() == Role::Second), Relaxed);
    }
}

fn varied_calls(count: u64) {
    for call in 0..count {
        let _scope = scope!("shared");
        spin(1 + call * 7 % 3000);
    }
}

pub fn two_threads_in_turn() {
    ROLE.set(Role::First);
    varied_calls(100);
    let control = std::hint::black_box(Box::new(0_u8));
    ROLE.set(Role::Idle);
    let second = move || {
        ROLE.set(Role::Second);
        drop(control);
        varied_calls(20_000);
        let _more = (scope!("a"), scope!("b"), scope!("c"), scope!("d"), scope!("e"));
        ROLE.set(Role::Idle);
    };
    std::thread::spawn(second).join().unwrap();
    println!("freed={}", FREED_BY_SECOND.load(Relaxed));
}

pub fn no_thread_frees_a_small_block_of_another() {
    let outcome = Child::scenario("arenas::two_threads_in_turn").profiled().run().succeeded();
    assert_eq!(outcome.printed("freed"), 1, "only the control\n{outcome}");
}
