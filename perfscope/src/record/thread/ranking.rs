//! Offers one thread's calls to the list of the slowest, with their notes.

use std::sync::Arc;

use super::stack::{Frame, Token};
use crate::record::integer_map::IntegerMap;
use crate::record::scope::ScopeId;
use crate::record::slowest::{NO_FLOOR, RankedCall, Slowest};
use crate::record::text::Text;
use crate::sync::{Lock, PATIENCE};

/// How many notes can be kept between two pauses.
const NOTES_ROOM: usize = 64;

/// Where a call's note is, if it has one.
#[derive(Clone, Copy, Debug)]
pub enum NoteOf {
    Call(Token),
    /// Its place among the notes.
    Future(Option<usize>),
}

pub struct Ranking {
    slowest: Arc<Lock<Slowest>>,
    thread: Text,
    /// The notes of open calls, and of calls that have ended since the last pause. A future's note
    /// has `Token::NONE`.
    notes: Vec<(Token, Text)>,
    /// For each async scope, the latency that a future must exceed to be among the slowest.
    latency_floors: IntegerMap<ScopeId, f32>,
}

impl Ranking {
    pub fn new(slowest: Arc<Lock<Slowest>>, thread: &str) -> Self {
        Self {
            slowest,
            thread: Text::of(&thread),
            notes: Vec::new(),
            latency_floors: IntegerMap::default(),
        }
    }

    /// Whether the next note needs a pause, as it would allocate.
    pub fn is_full(&self) -> bool {
        self.notes.len() == self.notes.capacity()
    }

    pub fn keep_note(&mut self, token: Token, note: &Text) -> usize {
        if self.is_full() {
            self.notes.reserve_exact(NOTES_ROOM);
        }
        self.notes.push((token, *note));
        self.notes.len() - 1
    }

    /// Once the logs have been added to the sums.
    pub fn forget_notes_of_ended_calls(&mut self, open: &[Frame]) {
        self.notes.retain(|(token, _)| open.binary_search_by_key(token, Frame::token).is_ok());
        self.notes.shrink_to(self.notes.len() + NOTES_ROOM);
    }

    /// Offers a call to the shared list. Calls no longer than `floor_ns` skip the shared lock, and
    /// `floor_ns` is updated to the list's new threshold.
    #[inline]
    pub fn offer(&self, scope: ScopeId, ns: f64, ended_at: u64, note: NoteOf, floor_ns: &mut f32) {
        if ns > f64::from(*floor_ns) {
            let note = match note {
                NoteOf::Call(token) => self.notes.iter().rfind(|(of, _)| *of == token),
                NoteOf::Future(place) => place.and_then(|place| self.notes.get(place)),
            };
            let call =
                RankedCall { ns, ended_at, thread: self.thread, note: note.map(|note| note.1) };
            if let Some(mut slowest) = self.slowest.lock_within(PATIENCE) {
                *floor_ns = slowest.offer(scope, call) as f32;
            }
        }
    }

    pub fn offer_future(&mut self, scope: ScopeId, ns: f64, ended_at: u64, note: Option<usize>) {
        let mut floor_ns = self.latency_floors.get(&scope).copied().unwrap_or(NO_FLOOR);
        if ns > f64::from(floor_ns) {
            self.offer(scope, ns, ended_at, NoteOf::Future(note), &mut floor_ns);
            self.latency_floors.insert(scope, floor_ns);
        }
    }

    pub fn reset(&mut self) {
        self.latency_floors.clear();
    }
}
