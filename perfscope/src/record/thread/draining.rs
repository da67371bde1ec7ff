//! Moves a thread's address samples from its ring buffer to its records.
//!
//! When the ring's head moves, the next entry or exit takes the slow path, which drains the ring
//! under the thread's lock. The stack of scopes therefore cannot change between a sample and its
//! draining. Whoever holds the lock can attribute all waiting samples to the innermost open call.

use super::records::Records;
use super::state::ThreadState;
use crate::counters::RingRecord;
use crate::record::addresses::{MOST_IN_THREAD, Origin};
use crate::record::path::{PathId, ROOT};

impl ThreadState {
    /// Gives the waiting samples to the innermost open call. It returns the ring's head.
    pub fn drain_samples(&self, records: &mut Records) -> u64 {
        let innermost = self.stack.open(&records.frames).last();
        let path =
            innermost.map_or(ROOT, |frame| records.tree.nodes[frame.node().index as usize].path_id);
        self.drain_to(records, Some(path))
    }

    /// At the end of a pause, when the waiting samples are of our own work.
    pub fn drain_overhead_samples(&self, records: &mut Records) -> u64 {
        self.drain_to(records, None)
    }

    fn drain_to(&self, records: &mut Records, path: Option<PathId>) -> u64 {
        let Some(ring) = &self.info.ring else { return 0 };
        let (table, awaits_lost) = (&mut records.addresses, &mut records.awaits_lost_count);
        if ring.filled_share() == 0.0 {
            return ring.drained_head();
        }
        let (is_full, mut epoch) = (ring.is_full(), self.shared.remapped.lock().epoch());
        let head = ring.drain(|record| {
            // The kernel's next record says how many samples were lost, so the gap that was counted
            // when the ring filled up is now accounted for.
            table.counts.gaps -= u64::from(std::mem::take(awaits_lost));
            match (record, path) {
                (RingRecord::Sample(chain), Some(path)) => {
                    table.add(Origin { path: path as u32, epoch }, chain, 1, MOST_IN_THREAD)
                }
                (RingRecord::Sample(_), None) => table.counts.overhead += 1,
                (RingRecord::Lost(samples), _) => table.counts.lost += samples,
                (RingRecord::Throttled, _) => table.counts.gaps += 1,
                (RingRecord::Mapped(addresses), _) => {
                    let mut remapped = self.shared.remapped.lock();
                    remapped.add(addresses);
                    epoch = remapped.epoch();
                }
            }
        });
        if is_full {
            *awaits_lost = true;
            table.counts.gaps += 1;
        }
        head
    }
}
