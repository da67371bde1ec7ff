//! Address samples by call path and call chain, in bounded memory.
//!
//! Chains that begin alike share entries: a sample's first entry is its own address, and each
//! further one adds a caller. So a table that is nearly full can drop the outer callers of a new
//! chain, and still keep the address that was sampled.

use std::ops::Range;

use super::integer_map::IntegerMap;
use crate::sync::push_shared;

/// The most entries in one thread's table, and in the table of all threads. Each takes about 80
/// bytes.
pub const MOST_IN_THREAD: usize = 1 << 14;
pub const MOST_IN_ALL: usize = 1 << 17;
/// Stands for an address that a full table had no room for.
pub const NOT_KEPT: u64 = u64::MAX - 1;

/// Past this many, new mappings are merged into the last one.
const MOST_REMAPPED: usize = 1024;

/// Where code was mapped while threads were sampled, in order. A library that is loaded after
/// another was unloaded often gets its addresses, and must not be credited with its samples.
#[derive(Clone, Debug, Default)]
pub struct Remapped(Vec<Range<u64>>);

impl Remapped {
    pub fn add(&mut self, new: Range<u64>) {
        match self.0.get_mut(MOST_REMAPPED - 1) {
            Some(last) => *last = last.start.min(new.start)..last.end.max(new.end),
            None => push_shared(&mut self.0, new),
        }
    }

    /// The [`Origin::epoch`] of a sample that is taken now.
    pub fn epoch(&self) -> u32 {
        self.0.len().min(MOST_REMAPPED - 1) as u32
    }

    /// Whether `address` may hold other code now than in that epoch.
    pub fn has_changed(&self, address: u64, epoch: u32) -> bool {
        self.0.iter().skip(epoch as usize).any(|range| range.contains(&address))
    }
}

/// Where and when a sample was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub path: u32,
    /// How many mappings of code had been made before it.
    pub epoch: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Key {
    origin: Origin,
    /// The entry of the frame that this one called. `None` for the sampled address itself.
    callee: Option<u32>,
    address: u64,
}

#[derive(Clone, Debug, Default)]
pub struct AddressTable {
    /// Each entry, with the number of samples whose chain ends at it.
    entries: Vec<(Key, u64)>,
    places: IntegerMap<Key, u32>,
    pub counts: SampleCounts,
}

/// What became of the samples that are in no entry.
#[derive(Clone, Copy, Debug, Default)]
pub struct SampleCounts {
    /// Samples that hit perfscope's own code.
    pub overhead: u64,
    pub lost: u64,
    /// How often an unknown number of samples went missing. Either the kernel throttled the event,
    /// or the ring was full and the kernel has not yet said how many it dropped.
    pub gaps: u64,
    pub sampled_threads: u64,
}

impl AddressTable {
    /// `chain` begins with the sampled address.
    pub fn add(&mut self, origin: Origin, chain: &[u64], samples: u64, most_entries: usize) {
        let mut end = None;
        for &address in chain {
            let room = if end.is_none() { most_entries } else { most_entries / 4 * 3 };
            match self.place(Key { origin, callee: end, address }, room) {
                Some(place) => end = Some(place),
                None => break,
            }
        }
        let not_kept =
            Key { origin: Origin { epoch: 0, ..origin }, callee: None, address: NOT_KEPT };
        if let Some(end) = end.or_else(|| self.place(not_kept, usize::MAX)) {
            self.entries[end as usize].1 += samples;
        }
    }

    fn place(&mut self, key: Key, room: usize) -> Option<u32> {
        let known = self.places.get(&key).copied();
        known.or_else(|| {
            let place = Some(self.entries.len()).filter(|&place| place < room)? as u32;
            // Start with a large table, because another thread may be the one to grow it and free
            // the old one. `sync::uncached_length` says why that matters.
            self.places.reserve(if place == 0 { 56 } else { 0 });
            self.places.insert(key, place);
            push_shared(&mut self.entries, (key, 0));
            Some(place)
        })
    }

    /// Each chain that has samples.
    pub fn chains(&self) -> impl Iterator<Item = (Origin, Vec<u64>, u64)> {
        self.entries.iter().filter(|entry| entry.1 > 0).map(|&(key, samples)| {
            let callee = |key: &Key| Some(self.entries[key.callee? as usize].0);
            let mut chain: Vec<u64> =
                std::iter::successors(Some(key), callee).map(|key| key.address).collect();
            chain.reverse();
            (key.origin, chain, samples)
        })
    }

    /// Adds a thread's table to that of all.
    pub fn absorb(&mut self, other: &Self) {
        other
            .chains()
            .for_each(|(origin, chain, samples)| self.add(origin, &chain, samples, MOST_IN_ALL));
        self.counts.overhead += other.counts.overhead;
        self.counts.lost += other.counts.lost;
        self.counts.gaps += other.counts.gaps;
        self.counts.sampled_threads += other.counts.sampled_threads;
    }

    /// For a `reset`. The thread is still sampled.
    pub fn clear(&mut self) {
        self.entries.clear();
        self.places.clear();
        self.counts =
            SampleCounts { sampled_threads: self.counts.sampled_threads, ..Default::default() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_table_drops_callers_first_and_then_addresses_but_no_sample() {
        let mut table = AddressTable::default();
        for chain in [&[1, 2][..], &[1, 2], &[1, 3, 4], &[5, 6], &[7], &[1, 2], &[8, 2]] {
            table.add(Origin { path: 9, epoch: 0 }, chain, 1, 4);
        }
        let chains: Vec<_> = table.chains().map(|(_, chain, samples)| (chain, samples)).collect();
        assert_eq!(chains, [(vec![1, 2], 3), (vec![1, 3], 1), (vec![5], 1), (vec![NOT_KEPT], 2)]);
    }
}
