//! The scopes that are open on one thread.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::node::Node;
use super::word::Word;
use crate::alloc::Allocated;

pub const MAX_DEPTH: usize = 262_144;
const FIRST_DEPTH: usize = 32;

/// Names one call. A thread's tokens rise in steps of [`Token::STEP`], and 0 names none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Token(pub u64);

impl Token {
    pub const NONE: Self = Self(0);
    pub const STEP: u64 = 4;
}

/// What is known of a call's start. It stands in the low bits of the frame's token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Timed,
    /// Not even the time was taken.
    Counted,
    /// Counters were read.
    Read,
}

#[derive(Default)]
pub struct Frame {
    node: AtomicPtr<Node>,
    pub tagged_token: Word,
    /// On the thread's own clock, which stands still while we work.
    pub start: Word,
    pub allocated: [Word; 2],
}

impl Frame {
    #[inline(always)]
    pub fn node(&self) -> &Node {
        // SAFETY: every frame always points to a node of its recorder, which frees none early.
        unsafe { &*self.node.load(Relaxed) }
    }

    #[inline(always)]
    pub fn fill(&self, node: &Node, token: Token, kind: Kind, allocated: Allocated) {
        self.node.store(ptr::from_ref(node).cast_mut(), Relaxed);
        self.tagged_token.set(token.0 | kind as u64);
        self.allocated[0].set(allocated[0]);
        self.allocated[1].set(allocated[1]);
    }

    pub fn token(&self) -> Token {
        Token(self.tagged_token.get() & !(Token::STEP - 1))
    }

    pub fn kind(&self) -> Kind {
        match self.tagged_token.get() % Token::STEP {
            0 => Kind::Timed,
            1 => Kind::Counted,
            _ => Kind::Read,
        }
    }

    #[inline(always)]
    pub fn allocated_until(&self, now: Allocated) -> Allocated {
        [0, 1].map(|which| now[which].wrapping_sub(self.allocated[which].get()))
    }
}

/// Only the thread that records may push, pop or grow it. The first frame stands for no scope.
pub struct Stack {
    top: AtomicPtr<Frame>,
    last: AtomicPtr<Frame>,
}

/// The memory of a [`Stack`]. Outgrown blocks stay, so a reference to a frame never dangles.
pub struct Frames(Vec<Vec<Frame>>);

impl Stack {
    /// # Safety
    /// The frames, `root`, and every node that is put into a frame must outlive the stack's use.
    pub unsafe fn new(root: &Node) -> (Self, Frames) {
        let stack = Self { top: AtomicPtr::default(), last: AtomicPtr::default() };
        let mut frames = Frames(Vec::new());
        let base = Frame::default();
        base.fill(root, Token::NONE, Kind::Read, [0; 2]);
        stack.install(&mut frames, copy_of(&[base], FIRST_DEPTH), 0);
        (stack, frames)
    }

    #[inline(always)]
    pub fn top(&self) -> &Frame {
        // SAFETY: `top` always points into the newest block.
        unsafe { &*self.top.load(Relaxed) }
    }

    /// Whether there was room. The reporter sees the frame only once it is filled.
    #[inline(always)]
    pub fn push(&self, fill: impl FnOnce(&Frame)) -> bool {
        let top = self.top.load(Relaxed);
        if top == self.last.load(Relaxed) {
            return false;
        }
        let above = top.wrapping_add(1);
        // SAFETY: the old top was not the block's last frame.
        fill(unsafe { &*above });
        self.top.store(above, Release);
        true
    }

    pub fn is_full(&self) -> bool {
        self.top.load(Relaxed) == self.last.load(Relaxed)
    }

    /// # Safety
    /// There must be a call's frame on top.
    #[inline(always)]
    pub unsafe fn pop(&self) {
        // SAFETY: there is a frame below.
        self.top.store(unsafe { self.top.load(Relaxed).sub(1) }, Relaxed);
    }

    /// The open calls, outermost first.
    pub fn open<'a>(&self, frames: &'a Frames) -> &'a [Frame] {
        let block = frames.0.last().map_or(&[][..], Vec::as_slice);
        let depth = (self.top.load(Acquire).addr() - block.as_ptr().addr()) / size_of::<Frame>();
        &block[1..=depth]
    }

    pub fn make_room(&self, frames: &mut Frames) {
        if let Some(block) =
            frames.0.last().filter(|block| self.is_full() && block.len() <= MAX_DEPTH)
        {
            let depth = block.len() - 1;
            self.install(frames, copy_of(block, depth * 2), depth);
        }
    }

    fn install(&self, frames: &mut Frames, block: Vec<Frame>, depth: usize) {
        let first = block.as_ptr().cast_mut();
        self.top.store(first.wrapping_add(depth), Relaxed);
        self.last.store(first.wrapping_add(block.len() - 1), Relaxed);
        frames.0.push(block);
    }
}

/// With room for `depth` calls. The spare frames repeat the first, so that each has a node.
fn copy_of(frames: &[Frame], depth: usize) -> Vec<Frame> {
    let copy = |index| {
        let (old, new): (&Frame, _) = (frames.get(index).unwrap_or(&frames[0]), Frame::default());
        new.fill(old.node(), old.token(), old.kind(), old.allocated.each_ref().map(Word::get));
        new.start.set(old.start.get());
        new
    };
    (0..=depth).map(copy).collect()
}
