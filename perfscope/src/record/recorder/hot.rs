//! The hot path: a call that is only counted. It has no lock, clock, allocation or system call.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use crate::counters::{HeadWatch, SimulatedCounts};
use crate::record::costs::Step;
use crate::record::metric::Allocated;
use crate::record::scope::Site;
use crate::record::stats::Count;
use crate::record::thread::ThreadState;
use crate::record::thread::meter::ProgramClock;
use crate::record::thread::node::Node;
use crate::record::thread::stack::{Frame, Token};
use crate::record::ticker::Ticker;

/// What a call brings to its scope.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub site: &'a Site,
    /// A type's name, or a label.
    pub by: Option<&'static str>,
    pub items: u64,
}

/// The cost of [`Step::Timed`] in nanoseconds: all of it, and the part between the two timestamps.
pub(super) struct TimingTerms {
    pub all: f64,
    pub inside: f64,
}

/// The recording thread's handle. There is one for each [`ThreadState`], and it is not `Sync`, so
/// whoever has it is the only writer of the stack and the nodes.
pub struct Recorder {
    pub(in crate::record) thread: Arc<ThreadState>,
    ring_head: HeadWatch,
    /// Calls may take the hot path only while this equals [`signals`](Self::signals).
    pub(super) expected_signals: Cell<u64>,
    /// The thread's signal count and the ring's head, when the slow path last handled each.
    pub(super) handled_signals: Cell<u64>,
    pub(super) drained_head: Cell<u64>,
    /// A copy of the meter's clock, for calls that are timed without the lock.
    pub(super) program_clock: Cell<ProgramClock>,
    /// The program clock's reading at the last `reset` that this thread has handled.
    pub(super) reset_clock: Cell<f64>,
    pub(super) timing: TimingTerms,
    /// The raw timestamp at which the last timed call began.
    pub(super) last_entry: Cell<u64>,
    pub(super) ticker: Arc<Ticker>,
    pub(super) simulated: Option<Arc<SimulatedCounts>>,
    #[cfg(feature = "tracing")]
    pub(super) open_spans: RefCell<Vec<super::span::OpenSpan>>,
    #[cfg(feature = "tracing")]
    pub(super) root: Arc<Node>,
    /// How many calls the slow path has chosen to measure.
    pub(super) sampled_calls: Cell<u64>,
    /// The number of untimed calls at the last tick, and for how many ticks it has not changed.
    pub(super) idle_ticks: Cell<(u64, u32)>,
    /// The last call that was given `items` at its entry, and that number.
    pub(super) last_items: Cell<(Token, u64)>,
    /// The newest call's token at the time of the last allocation or `add_items`.
    pub(super) last_working_call: Cell<Token>,
    /// A buffer for the counter reading that starts a pause. It is outside the lock, because that
    /// reading must come before any wait for the lock.
    pub(super) words: RefCell<Box<[u64]>>,
}

impl Recorder {
    pub fn new(thread: ThreadState, ticker: Arc<Ticker>) -> Self {
        let clock = thread.records.lock().instruments.meter.clock;
        #[cfg(feature = "tracing")]
        let root = thread.records.lock().tree.nodes[0].node.clone();
        Self {
            #[cfg(feature = "tracing")]
            root,
            program_clock: Cell::new(clock),
            last_entry: Cell::new(0),
            reset_clock: Cell::new(f64::NEG_INFINITY),
            timing: TimingTerms {
                all: thread.info.costs.time[Step::Timed as usize],
                inside: thread.info.costs.time_inside_timed,
            },
            words: RefCell::new(thread.shared.rules.layout.reading()),
            simulated: thread.info.source.clone().simulated(),
            // SAFETY: the recorder keeps the thread's state, which owns the ring.
            ring_head: thread
                .info
                .ring
                .as_ref()
                .map_or(HeadWatch::none(), |ring| unsafe { ring.watch() }),
            drained_head: Cell::new(0),
            thread: Arc::new(thread),
            expected_signals: Cell::new(0),
            handled_signals: Cell::new(0),
            ticker,
            #[cfg(feature = "tracing")]
            open_spans: RefCell::default(),
            sampled_calls: Cell::new(0),
            idle_ticks: Cell::default(),
            last_items: Cell::default(),
            last_working_call: Cell::default(),
        }
    }

    /// Ticks and resets add to the first term, and address samples to the second. Both only grow, so
    /// one comparison of their sum notices any of them.
    #[inline(always)]
    pub(super) fn signals(&self) -> u64 {
        self.thread.signals().wrapping_add(self.ring_head.head())
    }

    /// What [`signals`](Self::signals) gives if nothing new has come.
    #[inline(always)]
    pub(super) fn known_signals(&self) -> u64 {
        self.handled_signals.get().wrapping_add(self.drained_head.get())
    }

    #[inline(always)]
    pub(super) fn has_no_signal(&self) -> bool {
        self.signals() == self.expected_signals.get()
    }

    /// The innermost frame. Growing the stack would invalidate the reference, but only the slow
    /// path does that, and it holds none at the time.
    #[inline(always)]
    pub(super) fn top(&self) -> &Frame {
        // SAFETY: this is the recording thread, and `self.thread` owns the frames.
        unsafe { self.thread.stack.top() }
    }

    /// The node of the innermost open call, or the root.
    #[inline(always)]
    pub(super) fn current_node(&self) -> &Node {
        // SAFETY: this is the recording thread. The node lives as long as `self.thread`, which owns
        // the tree, so the reference may outlast the frame.
        unsafe { &*std::ptr::from_ref(self.thread.stack.top().node()) }
    }

    #[inline(always)]
    pub(super) fn child(&self, call: Call<'_>) -> Option<&Node> {
        // SAFETY: this is the recording thread, and `self.thread` owns the tree.
        unsafe { self.current_node().child(call.site.id(call.by)) }
    }

    /// Counts the call and opens its frame, unless the stack is full.
    #[inline(always)]
    pub(super) fn push(&self, node: &Node, calls: u64, call: Call<'_>) -> Option<Token> {
        let (thread, mut token) = (&*self.thread, Token::NONE);
        let count = || {
            node.count(Count::Calls).set(calls);
            token = Token(thread.serial.add(Token::STEP));
            token
        };
        // SAFETY: this is the recording thread, and the node is of its tree.
        if !unsafe { thread.stack.push(node, count) } {
            return None;
        }
        if call.items != 0 {
            node.count(Count::Items).add(call.items);
            self.last_items.set((token, call.items));
        }
        if call.by.is_some() {
            thread.keyed_calls.add(1);
        }
        Some(token)
    }

    /// `None` if the call must take the slow path. Nothing has changed then.
    #[inline(always)]
    pub fn try_enter(&self, call: Call<'_>) -> Option<Token> {
        let node = self.child(call)?;
        if !self.has_no_signal() {
            return None;
        }
        let calls = node.count(Count::Calls).get() + 1;
        if calls >= node.next_timed.get() {
            return None;
        }
        self.push(node, calls, call)
    }

    /// `false` if the exit must take the slow path. Nothing has changed then.
    #[inline(always)]
    pub fn try_exit(&self, token: Token) -> bool {
        // SAFETY: this is the recording thread.
        self.has_no_signal() && unsafe { self.thread.stack.pop_counted(token) }
    }

    /// The node of the call `token`, if that is the innermost.
    #[inline(always)]
    pub(super) fn node_on_top(&self, token: Token) -> Option<&Node> {
        (self.top().token() == token).then(|| self.current_node())
    }

    /// Notes that the innermost call has allocated or added items, so `phase` must not undo it.
    #[inline(always)]
    pub(super) fn note_work(&self) {
        self.last_working_call.set(Token(self.thread.serial.get()));
    }

    #[inline(always)]
    pub(super) fn add_allocated(node: &Node, allocated: Allocated) {
        for (count, amount) in Count::ALLOCATED.into_iter().zip(allocated) {
            node.count(count).add(amount);
        }
    }
}
