//! A future that is measured poll by poll.

use std::pin::Pin;
use std::task::{Context, Poll};

use crate::lifecycle::{self, attach};
use crate::record::Site;
use crate::record::current::{Call, with_recorder};
use crate::record::future::{Account, Ending, Polling};

/// Enters the future as cancelled if it is dropped between its first poll and its last.
struct Tracker {
    call: Call<'static>,
    account: Account,
}

impl Tracker {
    #[inline(never)]
    fn begin_poll(&mut self) -> Polling<'_> {
        let items = std::mem::take(&mut self.call.items);
        Polling::begin(Call { items, ..self.call }, &mut self.account, attach)
    }

    #[inline]
    fn end(&mut self, ending: Ending) {
        if self.account.has_begun() {
            self.record_end(ending);
        }
    }

    #[inline(never)]
    fn record_end(&mut self, ending: Ending) {
        let mut end = || with_recorder(|recorder| recorder.end_future(&mut self.account, ending));
        // It may be dropped on a thread that has never polled.
        if end().is_none() {
            attach();
            end();
        }
    }
}

impl Drop for Tracker {
    #[inline]
    fn drop(&mut self) {
        self.end(Ending::Cancelled);
    }
}

pin_project_lite::pin_project! {
    pub struct Timed<F> {
        #[pin]
        future: F,
        tracker: Tracker,
    }
}

impl<F> Timed<F> {
    #[inline]
    pub fn new(site: &'static Site, by: Option<&'static str>, items: u64, future: F) -> Self {
        Self {
            future,
            tracker: Tracker { call: Call { site, by, items }, account: Account::default() },
        }
    }
}

impl<F: Future> Future for Timed<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let polling = (!lifecycle::is_off()).then(|| this.tracker.begin_poll());
        let poll = this.future.poll(context);
        drop(polling);
        if poll.is_ready() {
            this.tracker.end(Ending::Ready);
        }
        poll
    }
}
