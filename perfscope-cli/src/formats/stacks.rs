//! The call tree, with self costs that add up to exactly those of the scopes.

use std::collections::{BTreeMap, HashMap};

use perfscope::__private::profile::{Data, ScopeRecord, metric};

/// Stands among the metrics of a frame.
pub const CALLS: &str = "calls";

pub struct Frame<'a> {
    pub name: &'a str,
    /// It stands before this frame.
    pub parent: Option<usize>,
    /// Without callees. A metric that the scope lacks is not here.
    pub own: BTreeMap<&'a str, u64>,
}

#[derive(Default)]
pub struct Stacks<'a> {
    pub frames: Vec<Frame<'a>>,
    places: HashMap<(Option<usize>, &'a str), usize>,
}

impl<'a> Stacks<'a> {
    pub fn of(profile: &'a Data) -> Self {
        let scopes: HashMap<&str, &ScopeRecord> =
            profile.scopes.iter().map(|s| (&*s.name, s)).collect();
        let mut stacks = Self::default();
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
        stacks
    }

    /// A `by` row stands under its summed row.
    fn place(&mut self, parent: Option<usize>, name: &'a str, whole: Option<&'a str>) -> usize {
        let parent = whole.map(|whole| self.place(parent, whole, None)).or(parent);
        *self.places.entry((parent, name)).or_insert_with(|| {
            self.frames.push(Frame { name, parent, own: BTreeMap::new() });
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
                let weights = [name, metric::TIME, CALLS].map(weights);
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
