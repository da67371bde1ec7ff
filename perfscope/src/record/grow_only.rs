//! A hash table that is read with no lock, and from which nothing is ever removed or freed.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const CHAINS: usize = 64;

struct Link<T: 'static> {
    value: T,
    next: Option<&'static Self>,
}

/// It takes one word until the first insertion.
pub struct GrowOnly<T: Sync + 'static>(AtomicPtr<[AtomicPtr<Link<T>>; CHAINS]>);

fn chain_of(hash: u64) -> usize {
    (hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - CHAINS.ilog2())) as usize
}

impl<T: Sync> GrowOnly<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline(always)]
    pub fn find(&self, hash: u64, is_wanted: impl Fn(&T) -> bool) -> Option<&'static T> {
        // SAFETY: tables and links are leaked, and are whole before a `Release` store shows them.
        let mut link: Option<&'static Link<T>> =
            unsafe { self.0.load(Acquire).as_ref()?[chain_of(hash)].load(Acquire).as_ref() };
        while let Some(Link { value, next }) = link {
            if is_wanted(value) {
                return Some(value);
            }
            link = *next;
        }
        None
    }

    /// By one thread at a time. Otherwise an insertion can be lost.
    pub fn insert(&self, hash: u64, value: T) -> &'static T {
        if self.0.load(Relaxed).is_null() {
            let chains = [const { AtomicPtr::new(ptr::null_mut()) }; CHAINS];
            self.0.store(Box::into_raw(Box::new(chains)), Release);
        }
        // SAFETY: as in `find`, and the table exists now.
        let (chain, next) = unsafe {
            let chain = &(*self.0.load(Acquire))[chain_of(hash)];
            (chain, chain.load(Acquire).as_ref())
        };
        let link: &'static Link<T> = Box::leak(Box::new(Link { value, next }));
        chain.store(ptr::from_ref(link).cast_mut(), Release);
        &link.value
    }
}
