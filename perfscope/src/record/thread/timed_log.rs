//! The calls of nodes that are timed on every call, until the next pause adds them to the sums.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::stack::Token;
use super::word::Word;
use crate::record::metric::Allocated;
use crate::sync::shared::AtomicU64;

const TIMED_LOG_LENGTH: usize = if cfg!(loom) { 2 } else { 512 };

#[derive(Clone, Copy, Debug)]
pub struct TimedCall {
    pub node: u32,
    /// In nanoseconds.
    pub length: f64,
    pub allocated: Allocated,
    pub token: Token,
    /// A raw timestamp.
    pub ended_at: u64,
}

/// The recording thread appends without a lock. Whoever holds the thread's lock may read it.
pub struct TimedLog {
    length: AtomicU64,
    entries: Box<[[Word; 7]]>,
}

impl TimedLog {
    /// It is written once now, so that its page faults fall within no scope.
    pub fn new() -> Self {
        let entries = (0..TIMED_LOG_LENGTH).map(|_| [1, 0, 0, 0, 0, 0, 0].map(Word::new));
        Self { length: AtomicU64::new(0), entries: entries.collect() }
    }

    /// Only for the recording thread. It does nothing if the log is full.
    #[inline(always)]
    pub fn push(&self, call: TimedCall) {
        let length = self.length.load(Relaxed);
        let Some(entry) = self.entries.get(length as usize) else { return };
        let TimedCall { node, length: ns, allocated: [allocs, bytes, freed], token, ended_at } =
            call;
        let words = [node.into(), ns.to_bits(), allocs, bytes, freed, token.0, ended_at];
        entry.iter().zip(words).for_each(|(word, value)| word.set(value));
        self.length.store(length + 1, Release);
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.length.load(Relaxed) as usize >= TIMED_LOG_LENGTH
    }

    /// Yields the calls after the first `taken`, and advances `taken` past them.
    pub fn take<'a>(&'a self, taken: &mut usize) -> impl Iterator<Item = TimedCall> + use<'a> {
        let length = self.length.load(Acquire) as usize;
        self.entries[..length].iter().skip(std::mem::replace(taken, length)).map(|entry| {
            let [node, length, allocs, bytes, freed, token, ended_at] =
                entry.each_ref().map(Word::get);
            TimedCall {
                node: node as u32,
                length: f64::from_bits(length),
                allocated: [allocs, bytes, freed],
                token: Token(token),
                ended_at,
            }
        })
    }

    /// Only for the recording thread, under the lock.
    pub fn clear(&self, taken: &mut usize) {
        self.length.store(0, Relaxed);
        *taken = 0;
    }
}
