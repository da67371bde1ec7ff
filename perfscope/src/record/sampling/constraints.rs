//! Makes the estimates of a call tree agree: a call holds its callees, and the threads hold all calls.

use super::Estimate;

/// Adjusts `totals` until no node's children add up to more than it does, and narrows each range to
/// what its parent and children allow. Node 0 is the root, and a parent stands before its children.
/// A node with no parent is left alone.
///
/// An excess is taken from the estimates in proportion to how far each may be off.
pub fn fit(totals: &mut [Estimate], parents: &[Option<usize>]) {
    let low = |estimate: &Estimate| estimate.range().0.max(0.0);
    let mut children = vec![Children::default(); totals.len()];
    for (index, total) in totals.iter_mut().enumerate().rev() {
        let Children { values, lows, .. } = children[index];
        if index > 0 && !total.is_exact() {
            let (room, excess) = (total.range().1 - total.value, values - total.value);
            if excess > 0.0 && room > 0.0 {
                total.move_to(
                    total.value + (excess * room / (room + values - lows)).min(room).round(),
                );
            }
            total.clamp(lows.floor(), f64::INFINITY);
        }
        total.clamp(0.0, f64::INFINITY);
        if let Some(siblings) = parents[index].map(|parent| &mut children[parent]) {
            siblings.values += total.value;
            siblings.lows += low(total);
            siblings.exact += if total.is_exact() { total.value } else { 0.0 };
        }
    }
    for (index, parent) in parents.iter().enumerate() {
        let Some(parent) = *parent else { continue };
        let (Children { values, lows, exact }, whole) = (children[parent], totals[parent]);
        let total = &mut totals[index];
        let own_low = low(total);
        let value = match total.is_exact() {
            _ if values <= whole.value => total.value,
            // Exact children can exceed their parent only through error in the subtracted overhead.
            // Scale them down to fit.
            true => total.value * (whole.value / exact.max(1.0)).min(1.0),
            false if lows <= whole.value => {
                own_low + (total.value - own_low) * (whole.value - lows) / (values - lows)
            }
            false => own_low * ((whole.value - exact) / (lows - exact).max(1.0)).max(0.0),
        };
        total.move_to(value.floor());
        total.limit(0.0, (whole.range().1 - lows + own_low).max(total.value));
    }
}

/// Sums over the children of a node.
#[derive(Clone, Copy, Default)]
struct Children {
    values: f64,
    lows: f64,
    /// The values of those that are exact.
    exact: f64,
}
