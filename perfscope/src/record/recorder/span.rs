//! A `tracing` span, which is recorded as a future is: each time that it is entered is a poll.

use std::sync::OnceLock;

use super::current::{Attach, ReentrancyGuard, exit, with_recorder};
use super::future::{Ending, FutureStats, Polling};
use super::hot::{Call, Recorder};
use super::{parent, simulated};
use crate::record::costs::After;
use crate::record::integer_map::IntegerMap;
use crate::record::sampling::policy::SHORTEST_OUTLIER_NS;
use crate::record::scope::Site;
use crate::record::stats::Count;
use crate::record::text::Text;
use crate::record::thread::stack::Token;
use crate::sync::Lock;

/// The layer's number and the span's id. Ids are unique only within one subscriber.
pub type SpanKey = (u32, u64);

/// The spans that have not closed. The registry's own extensions could hold them, but looking one up
/// there takes twice the atomic operations, and an allocation for each span.
#[derive(Default)]
pub struct SpanTable(OnceLock<Box<[Shard]>>);

/// On a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
struct Shard(Lock<IntegerMap<SpanKey, TracedSpan>>);

impl SpanTable {
    fn shard(&self, (_, id): SpanKey) -> Option<&Lock<IntegerMap<SpanKey, TracedSpan>>> {
        const SHARDS: usize = 256;
        // The top bits of a span id are a generation, which changes each time the registry reuses a
        // slot. Leaving them out of the hash keeps each thread on a few shards.
        const GENERATION_BITS: u32 = 13;
        // Our own code may hold a shard's lock and then allocate. If the program's allocator has
        // spans, locking again would deadlock.
        if ReentrancyGuard::is_held() {
            return None;
        }
        let shards = self.0.get_or_init(|| {
            let _guard = ReentrancyGuard::enter();
            (0..SHARDS).map(|_| Shard::default()).collect()
        });
        let hash = (id << GENERATION_BITS).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Some(&shards[(hash >> (64 - SHARDS.ilog2())) as usize].0)
    }

    /// Adds a new span. It is built in the map, and closed there, as copying it in and out would add
    /// a fifth to the cost of recording it.
    #[inline]
    pub fn open(&self, key: SpanKey, site: &'static Site, parent: Option<&'static Site>) {
        if let Some(shard) = self.shard(key) {
            let mut spans = shard.lock();
            let _guard = (spans.len() == spans.capacity()).then(ReentrancyGuard::enter);
            let new = || TracedSpan::new(site, parent);
            // A span that closed under a `ReentrancyGuard` could not lock its shard. It is still here
            // when its id is reused.
            let replace = |stale: &mut TracedSpan| {
                stale.stats.free_buffers();
                *stale = new();
            };
            spans.entry(key).and_modify(replace).or_insert_with(new);
        }
    }

    #[inline]
    pub fn with<T>(&self, key: SpanKey, work: impl FnOnce(&mut TracedSpan) -> T) -> Option<T> {
        self.shard(key)?.lock().get_mut(&key).map(work)
    }

    #[inline]
    pub fn close(&self, key: SpanKey, attach: Attach) {
        let Some(mut spans) = self.shard(key).map(Lock::lock) else { return };
        if let Some(span) = spans.get_mut(&key) {
            span.close(attach);
            spans.remove(&key);
        }
    }

    /// Leaves a span. `tracing` allows that while inner spans are still entered, so those are left
    /// first and then entered again.
    #[inline]
    pub fn exit(&self, key: SpanKey, attach: Attach) {
        let is_open = |open: &mut Vec<OpenSpan>| open.iter().rev().any(|span| span.key == key);
        let Some(top) = with_open_spans(|open| is_open(open).then(|| open.pop())?).flatten() else {
            return;
        };
        self.with(top.key, |span| {
            if top.poll != Token::NONE {
                span.left_at = with_recorder(Recorder::now).unwrap_or(span.left_at);
                drop(Polling::resume(top.poll, &mut span.stats));
            }
        });
        exit(top.work, false);
        if top.key != key {
            self.exit(key, attach);
            self.with(top.key, |span| span.enter(top.key, attach));
        }
    }
}

/// Those of the calling thread, outermost first.
#[inline]
fn with_open_spans<T>(work: impl FnOnce(&mut Vec<OpenSpan>) -> T) -> Option<T> {
    with_recorder(|recorder| Some(work(&mut *recorder.open_spans.try_borrow_mut().ok()?)))?
}

/// One entry of a span that has not been left. Each thread keeps its own.
pub struct OpenSpan {
    key: SpanKey,
    work: Token,
    poll: Token,
}

pub struct TracedSpan {
    call: Call<'static>,
    stats: FutureStats,
    /// Its parent in the call tree. For a span with an explicit parent span, this is looked up at
    /// its first entry.
    pub parent: Option<&'static Site>,
    /// The parent for its own child spans. It is known once the span has been entered.
    pub as_parent: Option<&'static Site>,
    /// When it was last exited. Its latency ends there, because child spans can delay its closing
    /// for far longer.
    left_at: u64,
}

impl TracedSpan {
    #[inline]
    fn new(site: &'static Site, parent: Option<&'static Site>) -> Self {
        let call = Call { site, by: None, items: 0 };
        Self { call, stats: FutureStats::default(), parent, as_parent: None, left_at: 0 }
    }

    /// It has no effect once the span has been entered.
    pub fn set_label(&mut self, label: &Text) {
        if !self.stats.has_begun() {
            let _guard = ReentrancyGuard::enter();
            self.call.by = Some(self.call.site.label(label.as_str()));
        }
    }

    pub fn set_note(&mut self, note: &Text) {
        self.stats.set_note(Some(note));
    }

    /// `None` if its parent has yet to be found.
    pub fn enter(&mut self, key: SpanKey, attach: Attach) -> Option<()> {
        let open =
            with_open_spans(|open| open.iter().rev().position(|span| span.key == key)).flatten();
        let (work, poll) = match (open, self.as_parent) {
            // The span is already entered on this thread, as under `in_current_span`, so no new
            // poll begins. If another span is in between, what follows is recorded as work for this
            // one.
            (Some(0), _) => (Token::NONE, Token::NONE),
            (Some(_), Some(own)) => (parent::enter(own, attach), Token::NONE),
            _ => (parent::enter(self.parent?, attach), self.begin_poll(attach)),
        };
        with_open_spans(|open| {
            let _guard = (open.len() == open.capacity()).then(ReentrancyGuard::enter);
            open.push(OpenSpan { key, work, poll });
        });
        Some(())
    }

    fn begin_poll(&mut self, attach: Attach) -> Token {
        // `tracing` does not say whether an exit is the last, so every span needs its start time.
        if !self.stats.has_begun() {
            self.stats.began = with_recorder(Recorder::now).unwrap_or(0);
        }
        let poll = Polling::begin(self.call, &mut self.stats, attach).suspend();
        self.as_parent.get_or_insert_with(|| parent::current(attach));
        poll
    }

    fn close(&mut self, attach: Attach) {
        if self.stats.has_begun() && !self.count_as_ready() {
            let end = || self.stats.end_at(Some(self.left_at), Ending::Ready, attach);
            simulated::step(end, |()| After::Exit);
        }
        self.stats.free_buffers();
    }

    /// Counts a short, unsampled span that was entered once, without the slow path. Returns whether
    /// it did.
    fn count_as_ready(&self) -> bool {
        let is_short = (self.left_at.saturating_sub(self.stats.began) as f64) < SHORTEST_OUTLIER_NS;
        let count = |recorder: &Recorder| {
            let node = recorder.child(self.call)?;
            node.count(Count::UntimedFutures).add(1);
            Some(node.count(Count::ReadyFutures).add(1))
        };
        is_short && self.stats.has_one_untimed_poll() && with_recorder(count).flatten().is_some()
    }
}
