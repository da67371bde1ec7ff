//! The annotated code that the checks measure. It runs in a child, which records as any program does.
//!
//! Each scope's items are what its counts are divided by: calls, instructions, loads or nanoseconds.

use std::hint::black_box;
use std::time::{Duration, Instant};

use perfscope::{perfscope, scope};
use serde::{Deserialize, Serialize};

use crate::known_code::{CHAIN, add_in_a_chain, branch_on_a_generator, exactly, spin};

pub const SHORT: u64 = 200;
pub const LONG: u64 = 1_000_000;
pub const CALLEES: u64 = 10;
pub const CACHE_LINE: usize = 64;
pub const NAP: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Workload {
    Instructions { cpu: Option<u32> },
    HotInstructions,
    Chain,
    Branches,
    Chase { bytes: usize },
    Faults,
    LongLoops,
    Clock,
}

impl Workload {
    pub fn run(self) {
        // Start-up is then over before a workload warms the caches, or changes its core type.
        drop(scope!("start"));
        match self {
            Self::Instructions { cpu } => instructions(cpu),
            Self::HotInstructions => (0..200_000).for_each(|_| short()),
            Self::Chain => (0..10).for_each(|_| chain(20_000)),
            Self::Branches => (0..4).for_each(|_| (predictable(250_000), random(250_000)).0),
            Self::Chase { bytes } => chase(bytes),
            Self::Faults => faults(),
            Self::LongLoops => long_loops(),
            Self::Clock => clock(),
        }
    }
}

#[perfscope(name = "empty")]
#[inline(never)]
fn empty() {}

#[perfscope(name = "short")]
#[inline(never)]
fn short() {
    exactly::<SHORT>();
}

#[perfscope(name = "long")]
#[inline(never)]
fn long() {
    spin(LONG / 2);
}

#[inline(never)]
fn bare_short() {
    exactly::<SHORT>();
}

/// One loop for both callers, so that they differ only in the annotation on their callees.
#[inline(never)]
fn call_repeatedly(callee: fn()) {
    (0..CALLEES).for_each(|_| black_box(callee)());
}

#[perfscope(name = "around scopes")]
#[inline(never)]
fn around_scopes() {
    call_repeatedly(short);
}

#[perfscope(name = "around functions")]
#[inline(never)]
fn around_functions() {
    call_repeatedly(bare_short);
}

fn instructions(cpu: Option<u32>) {
    #[cfg(target_os = "linux")]
    if let Some(cpu) = cpu {
        // SAFETY: all zeros is an empty set, and the call reads no more than its size.
        let status = unsafe {
            let mut set: libc::cpu_set_t = std::mem::zeroed();
            libc::CPU_SET(cpu as usize, &mut set);
            libc::sched_setaffinity(0, size_of_val(&set), &set)
        };
        assert_eq!(status, 0, "cannot move to CPU {cpu}");
    }
    _ = cpu;
    for _ in 0..200 {
        [empty, short, around_scopes, around_functions]
            .iter()
            .for_each(|function| black_box(function)());
    }
    (0..5).for_each(|_| long());
}

#[perfscope(name = "chain", items = turns * CHAIN)]
fn chain(turns: u64) {
    add_in_a_chain(turns);
}

#[perfscope(name = "predictable", items = turns)]
fn predictable(turns: u64) {
    branch_on_a_generator(turns, 0);
}

#[perfscope(name = "random", items = turns)]
fn random(turns: u64) {
    branch_on_a_generator(turns, 6_364_136_223_846_793_005);
}

/// One cycle through all lines in random order, which no prefetcher can follow.
fn chase(bytes: usize) {
    const WORDS: usize = CACHE_LINE / size_of::<usize>();
    const LOADS: usize = 500_000;
    let (lines, mut random) = (bytes / CACHE_LINE, fastrand::Rng::with_seed(1));
    let mut next: Vec<usize> = (0..lines * WORDS).collect();
    // Sattolo's algorithm.
    (1..lines).rev().for_each(|line| next.swap(line * WORDS, random.usize(..line) * WORDS));
    let walk = |from: usize| (0..LOADS).fold(from, |at, _| next[at]);
    let warm = walk(0);
    let _scope = scope!("chase", items = LOADS);
    black_box(walk(warm));
}

#[cfg(unix)]
fn faults() {
    const PAGES: usize = 2_000;
    // SAFETY: the mapping is new and ours, each write is within it, and the process ends with it.
    unsafe {
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let (access, kind) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
        let start = libc::mmap(std::ptr::null_mut(), PAGES * page, access, kind, -1, 0);
        assert_ne!(start, libc::MAP_FAILED, "cannot map memory");
        #[cfg(target_os = "linux")]
        libc::madvise(start, PAGES * page, libc::MADV_NOHUGEPAGE);
        let touch =
            || (0..PAGES).for_each(|index| start.cast::<u8>().add(index * page).write_volatile(1));
        let mut _phase = scope!("new pages", items = PAGES);
        touch();
        _phase = scope!("the same pages", items = PAGES);
        touch();
    }
}

/// No faults are counted there.
#[cfg(not(unix))]
fn faults() {
    drop(scope!("new pages"));
}

/// Runs long enough for the kernel to rotate multiplexed counters many times.
fn long_loops() {
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(600) {
        let _scope = scope!("long loops", items = 20 * LONG);
        spin(10 * LONG);
    }
}

#[perfscope(name = "hot")]
#[inline(never)]
fn hot() {
    add_in_a_chain(20);
}

fn clock() {
    let nap = scope!("nap");
    let start = Instant::now();
    std::thread::sleep(NAP);
    nap.add_items(start.elapsed().as_nanos());
    drop(nap);

    let busy = scope!("busy");
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(500) {
        (0..1_000).for_each(|_| hot());
    }
    busy.add_items(start.elapsed().as_nanos());
}
