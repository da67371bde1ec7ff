//! One thread's counts under Callgrind, with our own work left out.
//!
//! Valgrind shares the program's address space, so the counts are read from its memory in a few
//! loads. Asking for them with a monitor command takes over 100 µs, which is too long for every call.
//! The command finds their address, and checks what is there against that monitor command's answer.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{CPU_NS, HEADER, Source, Switches};
use crate::config::Simulation;
use crate::sync::AtomicU64;
use crate::valgrind;

/// The first word of a reading's only group.
pub const GROUP: usize = CPU_NS + 1;

/// In the order of the simulation's events, with zeros after them.
pub type EventCounts = [u64; Simulation::MOST_EVENTS];
type SharedCounts = [AtomicU64; Simulation::MOST_EVENTS];

/// Only the counted thread writes it. Valgrind runs one thread at a time.
pub struct SimulatedCounts {
    /// For each event, the addresses of the words that add up to it. Unused ones are of a static 0.
    words: [[usize; Simulation::MOST_TERMS]; Simulation::MOST_EVENTS],
    is_paused: AtomicBool,
    /// Callgrind's counts when the last pause ended.
    resumed: SharedCounts,
    /// The program's counts until the last pause.
    totals: SharedCounts,
}

impl SimulatedCounts {
    /// For the calling thread. It starts the simulation, unless that has begun.
    pub fn open(simulation: &Simulation) -> Self {
        valgrind::start_simulating();
        let counts = Self::find(simulation);
        counts.resume(&EventCounts::default());
        counts
    }

    /// Whether any copy of this library has started the simulation.
    pub fn has_begun(simulation: &Simulation) -> bool {
        Self::find(simulation).raw()[0] > 0
    }

    fn find(simulation: &Simulation) -> Self {
        static ZERO: u64 = 0;
        let pointer = std::ptr::with_exposed_provenance::<usize>(simulation.address);
        // SAFETY: the settings hold a simulation only under Valgrind. It is linked at a fixed address,
        // so its pointer to the running thread's array is where the command found it.
        let array = unsafe { pointer.read_volatile() };
        let address = |event: usize, term: usize| {
            let word = simulation.events.get(event).and_then(|(_, words)| words.get(term));
            word.map_or((&raw const ZERO).expose_provenance(), |word| {
                array + word * size_of::<u64>()
            })
        };
        Self {
            words: std::array::from_fn(|event| std::array::from_fn(|term| address(event, term))),
            is_paused: AtomicBool::new(true),
            resumed: Default::default(),
            totals: Default::default(),
        }
    }

    /// Callgrind's own counts.
    #[inline(always)]
    fn raw(&self) -> EventCounts {
        // SAFETY: the command has checked that the array has these words. Callgrind never frees it.
        let word =
            |address| unsafe { std::ptr::with_exposed_provenance::<u64>(address).read_volatile() };
        let mut counts = EventCounts::default();
        for (count, &[first, second, third]) in counts.iter_mut().zip(&self.words) {
            *count = word(first) + word(second) + word(third);
        }
        counts
    }

    /// The program's counts so far. Any thread may ask.
    #[inline(always)]
    pub fn totals(&self) -> EventCounts {
        let mut counts =
            if self.is_paused.load(Acquire) { EventCounts::default() } else { self.raw() };
        for (count, (resumed, total)) in
            counts.iter_mut().zip(self.resumed.iter().zip(&self.totals))
        {
            *count = total.load(Relaxed) + count.saturating_sub(resumed.load(Relaxed));
        }
        counts
    }

    /// What follows is our work, until [`resume`](Self::resume). It gives the program's counts so far,
    /// or `None` within a pause.
    #[inline(always)]
    pub fn pause(&self) -> Option<EventCounts> {
        if self.is_paused.load(Relaxed) {
            return None;
        }
        let totals = self.totals();
        self.is_paused.store(true, Release);
        self.totals.iter().zip(totals).for_each(|(word, total)| word.store(total, Relaxed));
        Some(totals)
    }

    /// `own` is what our code will add to the counts before the next pause has begun.
    #[inline(always)]
    pub fn resume(&self, own: &EventCounts) {
        for (word, (count, own)) in self.resumed.iter().zip(self.raw().into_iter().zip(own)) {
            word.store(count + own, Relaxed);
        }
        self.is_paused.store(false, Release);
    }
}

impl Source for SimulatedCounts {
    fn read_before(&self, reading: &mut [u64]) {
        self.read_from_afar(reading);
    }

    fn read_after(&self, reading: &mut [u64]) {
        self.read_from_afar(reading);
    }

    fn read_from_afar(&self, reading: &mut [u64]) {
        reading[GROUP] = 1;
        reading[GROUP + HEADER..]
            .iter_mut()
            .zip(self.totals())
            .for_each(|(word, total)| *word = total);
    }

    fn cpu_ns(&self) -> u64 {
        0
    }

    fn switches(&self) -> Option<Switches> {
        None
    }

    fn simulated(self: Arc<Self>) -> Option<Arc<Self>> {
        Some(self)
    }
}
