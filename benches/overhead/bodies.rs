//! The code inside the measured function.

use std::collections::HashMap;
use std::hint::black_box;

pub trait Body {
    fn new() -> Self;
    fn run(&mut self);
}

pub struct Empty;

impl Body for Empty {
    fn new() -> Self {
        Self
    }

    #[inline(always)]
    fn run(&mut self) {
        black_box(());
    }
}

/// A chain of dependent arithmetic, of about 300 ns.
pub struct Compute(u64);

impl Body for Compute {
    fn new() -> Self {
        Self(1)
    }

    #[inline(always)]
    fn run(&mut self) {
        for _ in 0..black_box(200) {
            self.0 = scramble(self.0);
        }
    }
}

/// One load from a table far larger than the caches. No load waits for the one before, so a bare
/// loop overlaps their misses, and whatever stands between two calls takes that away.
pub struct CacheMiss {
    table: Vec<u64>,
    state: u64,
    sum: u64,
}

impl CacheMiss {
    const ENTRIES: u64 = (256 << 20) / 8;
}

impl Body for CacheMiss {
    fn new() -> Self {
        Self { table: (0..Self::ENTRIES).collect(), state: 1, sum: 0 }
    }

    #[inline(always)]
    fn run(&mut self) {
        self.state = scramble(self.state);
        self.sum = self.sum.wrapping_add(self.table[(self.state % Self::ENTRIES) as usize]);
    }
}

/// One lookup in a hash map far larger than the caches. No key depends on an earlier value.
pub struct Lookup {
    map: HashMap<u64, u64>,
    state: u64,
    sum: u64,
}

impl Lookup {
    const KEYS: u64 = 1 << 22;
}

impl Body for Lookup {
    fn new() -> Self {
        Self { map: (0..Self::KEYS).map(|key| (key, key)).collect(), state: 1, sum: 0 }
    }

    #[inline(always)]
    fn run(&mut self) {
        self.state = scramble(self.state);
        self.sum ^= self.map[&(self.state % Self::KEYS)];
    }
}

/// One step of xorshift64.
#[inline(always)]
pub fn scramble(mut x: u64) -> u64 {
    x ^= x << 13;
    x ^= x >> 7;
    x ^ (x << 17)
}
