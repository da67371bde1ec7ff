//! The scopes that are open on one thread.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::node::Node;
use super::word::Word;
use crate::record::metric::Allocated;
use crate::sync::shared::{AtomicPtr, AtomicU64};

pub const MAX_DEPTH: usize = 262_144;
const FIRST_DEPTH: usize = if cfg!(loom) { 2 } else { 32 };

/// Names one call. A thread's tokens rise in steps of [`Token::STEP`], and 0 names none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Token(pub u64);

impl Token {
    pub const NONE: Self = Self(0);
    pub const STEP: u64 = 4;
}

/// How a call is measured. It is stored in the low bits of the frame's token. For any kind but
/// `Counted`, that token then differs from the guard's, which sends the exit off the hot path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Counted,
    /// Its start is in its frame.
    Timed,
    /// It has a [`Timing`](super::timing::Timing) behind the thread's lock.
    Slow,
}

pub struct Frame {
    node: AtomicPtr<Node>,
    token: AtomicU64,
    /// The program clock at the call's start, as the bits of an `f64`.
    start: Word,
    allocated: [Word; 3],
}

impl Frame {
    fn new(node: *mut Node, token: u64) -> Self {
        Self {
            node: AtomicPtr::new(node),
            token: AtomicU64::new(token),
            start: Word::new(0),
            allocated: Default::default(),
        }
    }

    #[inline(always)]
    pub fn node(&self) -> &Node {
        // SAFETY: by the contracts of `Stack::new` and `Stack::push`, each node outlives the frames.
        unsafe { &*self.node.load(Acquire) }
    }

    #[inline(always)]
    pub fn token(&self) -> Token {
        Token(self.token.load(Relaxed) & !(Token::STEP - 1))
    }

    #[inline(always)]
    pub fn kind(&self) -> Kind {
        match self.token.load(Acquire) % Token::STEP {
            0 => Kind::Counted,
            1 => Kind::Timed,
            _ => Kind::Slow,
        }
    }

    #[inline(always)]
    pub fn mark(&self, kind: Kind) {
        self.token.store(self.token().0 | kind as u64, Release);
    }

    #[inline(always)]
    pub fn start_timing(&self, allocated: Allocated, clock: impl FnOnce() -> f64) {
        self.allocated.iter().zip(allocated).for_each(|(word, count)| word.set(count));
        self.start.set(clock().to_bits());
        self.mark(Kind::Timed);
    }

    /// The program's clock and the thread's allocations, at the start of a [`Kind::Timed`] call.
    #[inline(always)]
    pub fn start(&self) -> (f64, Allocated) {
        (f64::from_bits(self.start.get()), self.allocated.each_ref().map(Word::get))
    }
}

/// The first frame stands for no scope.
pub struct Stack {
    top: AtomicPtr<Frame>,
    last: AtomicPtr<Frame>,
}

/// The memory of a [`Stack`]. It stands behind the thread's lock, so it never moves under a reporter.
pub struct Frames(Vec<Frame>);

impl Frames {
    /// How many calls fit.
    pub fn room(&self) -> usize {
        self.0.len() - 1
    }
}

impl Stack {
    /// # Safety
    /// `root` must outlive the frames.
    pub unsafe fn new(root: &Node) -> (Self, Frames) {
        let stack = Self { top: AtomicPtr::default(), last: AtomicPtr::default() };
        let mut frames =
            Frames(vec![Frame::new(ptr::from_ref(root).cast_mut(), Kind::Slow as u64)]);
        stack.resize(&mut frames, 0, FIRST_DEPTH);
        (stack, frames)
    }

    /// # Safety
    /// Only the recording thread may call it, while the frames live, and it must not keep the
    /// reference across [`grow`](Self::grow).
    #[inline(always)]
    pub unsafe fn top(&self) -> &Frame {
        // SAFETY: `top` always points into the frames.
        unsafe { &*self.top.load(Relaxed) }
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.top.load(Relaxed) == self.last.load(Relaxed)
    }

    /// Gives `false`, and does not call `token`, if the stack is full.
    ///
    /// # Safety
    /// As for [`top`](Self::top), and `node` must outlive the frames.
    #[inline(always)]
    pub unsafe fn push(&self, node: &Node, token: impl FnOnce() -> Token) -> bool {
        let top = self.top.load(Relaxed);
        if top == self.last.load(Relaxed) {
            return false;
        }
        let above = top.wrapping_add(1);
        // SAFETY: the old top was not the last frame.
        let frame = unsafe { &*above };
        frame.token.store(token().0, Relaxed);
        frame.node.store(ptr::from_ref(node).cast_mut(), Release);
        self.top.store(above, Release);
        true
    }

    /// Pops the top frame if it is the call `token`, and is only counted.
    ///
    /// # Safety
    /// As for [`top`](Self::top).
    #[inline(always)]
    pub unsafe fn pop_counted(&self, token: Token) -> bool {
        let top = self.top.load(Relaxed);
        // SAFETY: as in `top`. The first frame is of another kind, so it is never popped.
        let is_match = unsafe { &*top }.token.load(Relaxed) == token.0;
        if is_match {
            self.top.store(top.wrapping_sub(1), Release);
        }
        is_match
    }

    /// # Safety
    /// As for [`top`](Self::top), and a call must be open.
    #[inline(always)]
    pub unsafe fn below_top(&self) -> &Frame {
        // SAFETY: the top is not the first frame.
        unsafe { &*self.top.load(Relaxed).sub(1) }
    }

    /// # Safety
    /// As for [`below_top`](Self::below_top).
    #[inline(always)]
    pub unsafe fn pop(&self) {
        self.top.store(self.top.load(Relaxed).wrapping_sub(1), Release);
    }

    /// The open calls, outermost first. On any thread but the recording one, only the frames up to
    /// the innermost [`Kind::Slow`] one are stable. The rest can change at any time.
    #[inline]
    pub fn open<'a>(&self, frames: &'a Frames) -> &'a [Frame] {
        let bytes = self.top.load(Acquire).addr().wrapping_sub(frames.0.as_ptr().addr());
        &frames.0[1..=bytes / size_of::<Frame>()]
    }

    /// # Safety
    /// As for [`top`](Self::top).
    pub unsafe fn grow(&self, frames: &mut Frames) {
        let depth = self.open(frames).len();
        self.resize(frames, depth, 2 * depth);
    }

    fn resize(&self, frames: &mut Frames, depth: usize, room: usize) {
        let root = frames.0[0].node.load(Relaxed);
        frames.0.resize_with(room + 1, || Frame::new(root, 0));
        let first = frames.0.as_ptr().cast_mut();
        self.top.store(first.wrapping_add(depth), Release);
        self.last.store(first.wrapping_add(room), Relaxed);
    }
}
