//! The slowest calls of each scope, over all threads.

use super::integer_map::IntegerMap;
use super::scope::ScopeId;
use super::text::Text;
use crate::profile::SlowCall;

/// The threshold while a list still has room. It is below 0, because subtracting our overhead can
/// make a call's length negative.
pub const NO_FLOOR: f32 = f32::NEG_INFINITY;

#[derive(Clone, Copy, Debug)]
pub struct RankedCall {
    pub ns: f64,
    /// A raw timestamp.
    pub ended_at: u64,
    pub thread: Text,
    pub note: Option<Text>,
}

#[derive(Clone, Debug, Default)]
pub struct Slowest {
    /// Each list is slowest first.
    calls: IntegerMap<ScopeId, Vec<RankedCall>>,
    /// The clock at the start, or the last `reset`.
    began: u64,
}

impl Slowest {
    pub fn since(began: u64) -> Self {
        // It starts large, because any thread may grow it and free the old buffer.
        // `sync::uncached_length` says why that matters.
        Self { calls: IntegerMap::with_capacity_and_hasher(56, Default::default()), began }
    }

    /// Gives the length that a call must now exceed to be kept.
    pub fn offer(&mut self, scope: ScopeId, call: RankedCall) -> f64 {
        let calls =
            self.calls.entry(scope).or_insert_with(|| Vec::with_capacity(SlowCall::KEPT + 1));
        if call.ended_at >= self.began {
            calls.insert(calls.partition_point(|kept| kept.ns >= call.ns), call);
            calls.truncate(SlowCall::KEPT);
        }
        calls.get(SlowCall::KEPT - 1).map_or(NO_FLOOR.into(), |last| last.ns)
    }

    pub fn of(&self, scopes: impl IntoIterator<Item = ScopeId>) -> Vec<SlowCall> {
        let saved = |call: &RankedCall| SlowCall {
            time_ns: call.ns.round() as u64,
            start_ns: (call.ended_at - self.began).saturating_sub(call.ns as u64),
            thread: call.thread.as_str().to_owned(),
            note: call.note.map(|note| note.as_str().to_owned()),
        };
        let mut calls = scopes
            .into_iter()
            .filter_map(|scope| self.calls.get(&scope))
            .flatten()
            .map(saved)
            .collect();
        SlowCall::keep_slowest(&mut calls);
        calls
    }
}
