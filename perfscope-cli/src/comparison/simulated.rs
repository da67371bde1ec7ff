//! Which change of a simulated comparison matters most. With no time to go by, the counts are weighed.

use perfscope::__private::profile::{Data, metric};

use super::change::Change;

/// What each event is taken to cost, in cycles. These are the weights of KCachegrind's cycle
/// estimate. They only rank the changes, and no figure is made from them.
const WEIGHTS: [(&str, f64); 4] = [
    (metric::INSTRUCTIONS, 1.0),
    (metric::L1D_MISSES, 10.0),
    (metric::CACHE_MISSES, 100.0),
    (metric::BRANCH_MISSES, 10.0),
];
/// A change under this share of its scope's weighted cost explains nothing, as with a few stray misses.
const NEGLIGIBLE: f64 = 0.001;

/// The changes that matter in the scope whose own weighted cost moved most. Those that went the way
/// of the whole come first, the greatest of them foremost.
pub fn weightiest<'a>(changes: &'a [Change], after: &Data) -> Vec<&'a Change> {
    let of_scopes =
        changes.chunk_by(|a, b| a.scope == b.scope).filter(|of| of[0].part_of.is_none());
    let effects = of_scopes.map(|changes| weighted_effects(changes, after));
    let net = |effects: &[(&Change, f64)]| effects.iter().map(|(_, effect)| effect).sum::<f64>();
    let Some(mut effects) = effects.max_by(|a, b| net(a).abs().total_cmp(&net(b).abs())) else {
        return Vec::new();
    };
    let sign = net(&effects).signum();
    effects.sort_by(|a, b| (sign * b.1).total_cmp(&(sign * a.1)));
    effects.into_iter().map(|(change, _)| change).collect()
}

/// Of one scope's changes, those that matter, each with the weighted change of the scope's self cost.
fn weighted_effects<'a>(changes: &'a [Change], after: &Data) -> Vec<(&'a Change, f64)> {
    let Some(scope) = changes[0].scope.as_deref().and_then(|name| after.scope(name)) else {
        return Vec::new();
    };
    let own = |(name, weight): (&str, f64)| Some(weight * scope.metrics.get(name)?.own as f64);
    let cost: f64 = WEIGHTS.into_iter().filter_map(own).sum();
    let effect = |(name, weight): (&str, f64)| {
        let change = changes.iter().find(|change| change.metric == name && change.has_moved())?;
        Some((change, weight * change.own_effect))
    };
    let matters =
        |&(change, effect): &(&Change, f64)| effect * change.change.signum() > NEGLIGIBLE * cost;
    WEIGHTS.into_iter().filter_map(effect).filter(matters).collect()
}
