//! A future that is measured poll by poll.

use std::pin::Pin;
use std::task::{Context, Poll};

use crate::lifecycle::{self, attach};
use crate::record::recorder::Call;
use crate::record::recorder::future::{Ending, FutureStats, Polling};
use crate::record::{Site, Text, current};

/// Records one future. If the future is dropped between its first poll and its last, it is recorded
/// as cancelled.
pub struct Tracker {
    call: Call<'static>,
    stats: FutureStats,
    /// A plain function has returned it, and that call has not been counted.
    owes_a_call: bool,
    /// We boxed the future without counting the allocation, so the freeing of that box must not be
    /// counted either.
    pub(super) is_boxed_by_us: bool,
}

impl Tracker {
    /// For an `async fn`, whose first poll is its call.
    #[inline]
    pub fn new(
        site: &'static Site,
        by: Option<&'static str>,
        items: u64,
        note: Option<&Text>,
    ) -> Self {
        let mut stats = FutureStats::default();
        stats.set_note(note);
        Self { call: Call { site, by, items }, stats, owes_a_call: false, is_boxed_by_us: false }
    }

    /// For a plain function that does nothing but return an `async` block. To cost no more than an
    /// `async fn`, the call is counted at the first poll, or else when the future is dropped.
    #[inline]
    pub fn returned(
        site: &'static Site,
        by: Option<&'static str>,
        items: u64,
        note: Option<&Text>,
    ) -> Self {
        let mut tracker = Self::new(site, by, items, note);
        tracker.owes_a_call = !lifecycle::is_off();
        tracker
    }

    /// Measures the call that creates the future, until the result is dropped.
    #[inline]
    pub(super) fn begin_creation(&mut self) -> Option<Polling<'_>> {
        let items = std::mem::take(&mut self.call.items);
        (!lifecycle::is_off())
            .then(|| Polling::creating(Call { items, ..self.call }, &mut self.stats, attach))
    }

    #[inline]
    fn begin_poll(&mut self) -> Polling<'_> {
        let items = std::mem::take(&mut self.call.items);
        Polling::begin(Call { items, ..self.call }, &mut self.stats, attach)
    }

    #[inline]
    fn end(&mut self, ending: Ending) {
        if self.stats.has_begun() {
            self.stats.end(ending, attach);
        }
    }
}

impl Drop for Tracker {
    #[inline]
    fn drop(&mut self) {
        if self.owes_a_call {
            drop(self.begin_creation());
        }
        self.end(Ending::Cancelled);
        self.stats.set_note(None);
        if self.is_boxed_by_us {
            current::count_free(-(size_of::<Timed<Pin<Box<dyn Future<Output = ()>>>>>() as isize));
        }
    }
}

/// The macro writes it as a literal, since in a debug build each call would copy the future.
pub struct Timed<F> {
    /// The program's future.
    pub future: F,
    /// What it has used so far.
    pub tracker: Tracker,
}

/// Only `future` is ever pinned.
impl<F: Unpin> Unpin for Timed<F> {}

impl<F: Future> Future for Timed<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        // SAFETY: `future` stays pinned. It is not moved here, `Timed` has no `Drop`, and it is
        // `Unpin` only if `F` is.
        let (future, tracker) = unsafe {
            let this = self.get_unchecked_mut();
            (Pin::new_unchecked(&mut this.future), &mut this.tracker)
        };
        tracker.owes_a_call = false;
        let mut polling = (!lifecycle::is_off()).then(|| tracker.begin_poll());
        let poll = future.poll(context);
        polling.iter_mut().for_each(|polling| polling.is_ready = poll.is_ready());
        drop(polling);
        if poll.is_ready() {
            tracker.end(Ending::Ready);
        }
        poll
    }
}
