//! The call tree, with self costs that add up to exactly those of the scopes. With address
//! samples, it goes on below each scope.

use std::collections::{BTreeMap, HashMap};

use perfscope::__private::profile::{AddressSamples, Data, ScopeRecord, metric};

use crate::exit::Error;
use crate::lines::{self, Chain, OUTSIDE};
use crate::metrics::{find_metric, metrics_of, usual_name};

/// Stands among the metrics of a frame.
pub const CALLS: &str = "calls";
/// Stands among the metrics where there are address samples.
pub const SAMPLES: &str = "samples";

pub struct Frame<'a> {
    pub name: &'a str,
    /// It is a function that was sampled, and no scope.
    pub is_function: bool,
    /// It stands before this frame.
    pub parent: Option<usize>,
    /// Without callees. A metric that the scope lacks is not here.
    pub own: BTreeMap<&'a str, u64>,
}

/// A part of a frame's self cost that was sampled in one chain of functions.
pub struct Below<'a> {
    pub frame: usize,
    pub chain: Chain<'a>,
    /// It has been taken from the frame's.
    pub own: BTreeMap<&'a str, u64>,
}

#[derive(Default)]
pub struct Stacks<'a> {
    pub frames: Vec<Frame<'a>>,
    pub below: Vec<Below<'a>>,
    places: HashMap<(Option<usize>, &'a str, bool), usize>,
    are_parts_nested: bool,
}

/// What stacks can hold.
pub fn metrics(profile: &Data) -> Vec<&str> {
    metrics_of(profile).into_iter().chain(lines::samples_of(profile).map(|_| SAMPLES)).collect()
}

/// The metric that a user typed. The default is one that goes on below the scopes.
pub fn chosen_metric<'a>(typed: Option<&str>, profile: &'a Data) -> Result<&'a str, Error> {
    match (typed, lines::samples_of(profile)) {
        (Some(typed), Some(_)) if usual_name(typed) == SAMPLES => Ok(SAMPLES),
        (None, Some(samples)) if samples.event != metric::CPU_TIME => Ok(SAMPLES),
        _ => find_metric(typed.unwrap_or(profile.main_metric()), profile).map_err(Error::BadInput),
    }
}

impl<'a> Stacks<'a> {
    /// A row by label or type stands under a frame of its whole scope, by which other tools add up.
    pub fn of(profile: &'a Data) -> Self {
        Self::new(profile, true)
    }

    /// Such rows stand side by side in their scope's place, so that none looks like its callee.
    pub fn with_parts_side_by_side(profile: &'a Data) -> Self {
        Self::new(profile, false)
    }

    fn new(profile: &'a Data, are_parts_nested: bool) -> Self {
        let scopes: HashMap<&str, &ScopeRecord> =
            profile.scopes.iter().map(|s| (&*s.name, s)).collect();
        let mut stacks = Self { are_parts_nested, ..Self::default() };
        let mut placed: Vec<usize> = Vec::new();
        for node in &profile.tree {
            let whole = scopes.get(&*node.name).and_then(|scope| scope.part_of.as_deref());
            let at = stacks.place(node.parent.map(|parent| placed[parent]), &node.name, whole);
            let costs = node.metrics.iter().map(|(name, share)| (&**name, share.own));
            for (name, cost) in costs.chain([(CALLS, node.calls)]) {
                let sum = stacks.frames[at].own.entry(name).or_default();
                *sum = sum.saturating_add(cost);
            }
            placed.push(at);
        }
        stacks.fit_to(profile);
        if let Some(samples) = lines::samples_of(profile) {
            stacks.add_samples(samples, &scopes);
        }
        stacks
    }

    /// Each chain gets what its samples stand for, as far as its scope's self cost has that much.
    /// The rest, such as time spent waiting, stays with the scope.
    fn add_samples(
        &mut self,
        samples: &'a AddressSamples,
        scopes: &HashMap<&str, &'a ScopeRecord>,
    ) {
        let mut placed: Vec<usize> = Vec::new();
        for path in &samples.paths {
            let whole = scopes.get(&*path.scope).and_then(|scope| scope.part_of.as_deref());
            placed.push(self.place(path.parent.map(|parent| placed[parent]), &path.scope, whole));
        }
        let mut by_frame: BTreeMap<usize, Vec<Chain>> = BTreeMap::new();
        for chain in lines::chains(samples) {
            let frame =
                chain.path.map_or_else(|| self.place(None, OUTSIDE, None), |path| placed[path]);
            by_frame.entry(frame).or_default().push(chain);
        }
        let also_time = (samples.event == metric::CPU_TIME).then_some(metric::TIME);
        for (frame, chains) in by_frame {
            let weights = [chains.iter().map(|chain| chain.samples).collect::<Vec<_>>()];
            let cost =
                weights[0].iter().sum::<u64>().saturating_mul(samples.period) / samples.runs.max(1);
            let is_outside = chains[0].path.is_none();
            let below =
                |chain: Chain<'a>| Below { frame, own: [(SAMPLES, chain.samples)].into(), chain };
            let mut below: Vec<Below> = chains.into_iter().map(below).collect();
            for name in [&*samples.event].into_iter().chain(also_time) {
                let taken = match self.frames[frame].own.get_mut(name) {
                    Some(own) => std::mem::replace(own, own.saturating_sub(cost)).min(cost),
                    None if is_outside => cost,
                    None => continue,
                };
                for (below, share) in below.iter_mut().zip(divide(taken, &weights)) {
                    below.own.insert(name, share);
                }
            }
            self.below.append(&mut below);
        }
    }

    /// Turns the chains below the scopes into frames, one for each function whatever its line.
    pub fn with_functions_as_frames(mut self) -> Self {
        for Below { frame, chain, own } in std::mem::take(&mut self.below) {
            let callees = chain.callees.iter();
            let at = callees
                .fold(frame, |caller, callee| self.frame(Some(caller), &callee.function, true));
            for (name, cost) in own {
                let sum = self.frames[at].own.entry(name).or_default();
                *sum = sum.saturating_add(cost);
            }
        }
        self
    }

    fn place(&mut self, parent: Option<usize>, name: &'a str, whole: Option<&'a str>) -> usize {
        let whole = whole.filter(|_| self.are_parts_nested);
        let parent = whole.map(|whole| self.place(parent, whole, None)).or(parent);
        self.frame(parent, name, false)
    }

    fn frame(&mut self, parent: Option<usize>, name: &'a str, is_function: bool) -> usize {
        *self.places.entry((parent, name, is_function)).or_insert_with(|| {
            self.frames.push(Frame { name, is_function, parent, own: BTreeMap::new() });
            self.frames.len() - 1
        })
    }

    /// The tree may be folded, be of one run among several, or be missing. The scopes are right.
    fn fit_to(&mut self, profile: &'a Data) {
        let costs = |scope: &'a ScopeRecord| {
            scope
                .metrics
                .iter()
                .map(|(name, metric)| (&**name, metric.own))
                .chain([(CALLS, scope.calls)])
        };
        let mut in_parts: HashMap<(&str, &str), u64> = HashMap::new();
        for (part, whole) in profile.scopes.iter().filter_map(|s| Some((s, s.part_of.as_deref()?)))
        {
            for (name, cost) in costs(part) {
                let sum = in_parts.entry((whole, name)).or_default();
                *sum = sum.saturating_add(cost);
            }
        }
        let mut by_name: HashMap<&str, Vec<usize>> = HashMap::new();
        self.frames
            .iter()
            .enumerate()
            .for_each(|(at, frame)| by_name.entry(frame.name).or_default().push(at));
        let hints: Vec<_> =
            self.frames.iter_mut().map(|frame| std::mem::take(&mut frame.own)).collect();
        for scope in &profile.scopes {
            let frames = by_name.remove(&*scope.name);
            let frames = frames
                .unwrap_or_else(|| vec![self.place(None, &scope.name, scope.part_of.as_deref())]);
            for (name, cost) in costs(scope) {
                let cost =
                    cost.saturating_sub(in_parts.get(&(&scope.name, name)).copied().unwrap_or(0));
                let hint = |at: usize, name| hints.get(at).and_then(|hint| hint.get(name)).copied();
                let weights = |name| frames.iter().map(|&at| hint(at, name).unwrap_or(0)).collect();
                let weights = [name, profile.main_metric(), CALLS].map(weights);
                for (&at, share) in frames.iter().zip(divide(cost, &weights)) {
                    self.frames[at].own.insert(name, share);
                }
            }
        }
    }

    /// From the frame up to its root.
    pub fn path(&self, at: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(at), |&at| self.frames[at].parent)
    }
}

/// Shares of `total` by the first of `choices` that is not all 0. They add up to it exactly.
fn divide(total: u64, choices: &[Vec<u64>]) -> Vec<u64> {
    let even = vec![1; choices[0].len()];
    let weights =
        choices.iter().find(|weights| weights.iter().any(|&weight| weight > 0)).unwrap_or(&even);
    let (mut left, mut weight_left) =
        (u128::from(total), weights.iter().map(|&w| u128::from(w)).sum::<u128>());
    let share = |&weight: &u64| {
        let share = (left * u128::from(weight)).checked_div(weight_left).unwrap_or(0);
        (left, weight_left) = (left - share, weight_left - u128::from(weight));
        share as u64
    };
    weights.iter().map(share).collect()
}

#[cfg(test)]
mod tests {
    use super::divide;

    #[test]
    fn shares_keep_exact_weights_and_lose_nothing_to_rounding() {
        assert_eq!(divide(12, &[vec![5, 0, 7]]), [5, 0, 7]);
        assert_eq!(divide(10, &[vec![0; 3], vec![1, 1, 1]]), [3, 3, 4]);
        assert_eq!(divide(u64::MAX, &[vec![0]]), [u64::MAX]);
    }
}
